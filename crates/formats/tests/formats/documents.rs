//! JSON documents that wrap their rows.

use attestory_formats::{ReadOptions, Rule};

use crate::table::Table;

const ROWS: &str = r#"[{"id":1,"a":"x]\"}"},{"id":2,"a":"y","b":[{"c":[]}]}]"#;

fn with_path(path: &str) -> ReadOptions {
    let mut options = ReadOptions::default();
    options.shaping.extend([Rule::Rows(path.into())]);
    options
}

#[test]
fn the_only_array_of_objects_has_the_rows_however_the_document_is_laid_out() {
    let plain = Table::of(ROWS);
    let documents = [
        format!(r#"{{"count":2,"results":{ROWS}}}"#),
        format!(
            r#"{{"tags":["[{{"],"errors":[],"data":{{"a \"[name":{ROWS},"next":null}},"more":false}}"#
        ),
        format!("\u{feff} {{\r\n  \"results\": {ROWS},\r\n  \"id\": \"reply\"\r\n}}\r\n"),
    ];
    for document in documents {
        assert_eq!(Table::of(&document), plain, "{document}");
        assert_eq!(Table::read(&document, Some(&plain), ReadOptions::default()).unwrap(), plain);
        let cut = &document.trim_end()[..document.trim_end().len() - 1];
        assert!(
            Table::read(cut, None, ReadOptions::default())
                .unwrap_err()
                .to_string()
                .contains("cut short")
        );
    }
}

#[test]
fn one_of_several_arrays_must_be_chosen() {
    let document = format!(r#"{{"links":[{{"id":"next"}}],"data":{{"items":{ROWS}}}}}"#);
    let refusal = Table::read(&document, None, ReadOptions::default()).unwrap_err().to_string();
    assert!(refusal.contains("several arrays"), "{refusal}");
    assert_eq!(Table::read(&document, None, with_path("data.items")).unwrap(), Table::of(ROWS));
    assert!(
        Table::read(&document, None, with_path("items"))
            .unwrap_err()
            .to_string()
            .contains("no array")
    );
}

#[test]
fn a_single_line_that_has_an_id_is_still_one_row() {
    let row = r#"{"id":"a","parts":[{"id":"b"},{"id":"c"}]}"#;
    let table = Table::of(row);
    assert_eq!(Vec::from_iter(table.records.values()), [row]);
    assert_eq!(Table::read(row, Some(&table), ReadOptions::default()).unwrap(), table);
}

#[test]
fn a_fault_in_a_wrapped_row_has_the_line_of_the_file() {
    let document = "{\n\"n\": 2,\n\"rows\": [\n{\"id\":1},\n{\"id\":2,}\n]}";
    let refusal = Table::read(document, None, ReadOptions::default()).unwrap_err().to_string();
    assert!(refusal.contains("line 5"), "{refusal}");
}

#[test]
fn a_feature_gives_its_id_its_properties_and_its_geometry() {
    let point = r#"{"coordinates":[1,2.5],"type":"Point"}"#;
    let collection = format!(
        r#"{{"type":"FeatureCollection","features":[
            {{"type":"Feature","id":"a","properties":{{"type":"oak"}},"geometry":{point}}},
            {{"type":"Feature","id":9,"properties":{{"id":"b"}},"geometry":null}}]}}"#
    );
    let first = format!(r#"{{"geometry":{point},"id":"a","type":"oak"}}"#);
    let records = Vec::from_iter(Table::of(collection).records.into_values());
    assert_eq!(records, [&first, r#"{"feature_id":9,"geometry":null,"id":"b"}"#]);
}
