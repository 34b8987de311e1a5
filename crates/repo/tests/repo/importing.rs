//! What an import does to the records that are there.

use attestory_formats::Format;
use attestory_repo::{Error, ErrorKind};
use serde_json::json;

use crate::desk::{Desk, schema};

#[test]
fn an_update_keeps_the_other_records_and_a_snapshot_does_not() {
    let desk = Desk::new();
    desk.import("id,n\na,1\nb,2\n");
    desk.import_with("id,n\nb,3\nc,4\n", |it| it.update = true);
    assert_eq!(desk.csv(), "id,n\na,1\nb,3\nc,4\n");
    desk.import("id,n\nb,3\nc,4\n");
    assert_eq!(desk.csv(), "id,n\nb,3\nc,4\n");
}

#[test]
fn the_same_table_in_any_order_makes_no_commit() {
    let desk = Desk::new();
    desk.import("id,a,b\n1,p,q\n2,r,s\n");
    for csv in
        ["\u{feff}id,a,b\n1,p,q\n2,r,s\n", "id,a,b\r\n2,r,s\r\n1,p,q", "b,id,a\nq,1,p\ns,2,r\n"]
    {
        assert_eq!(desk.import(csv).commit, None);
    }
}

#[test]
fn what_is_exported_imports_to_the_same_version() {
    let desk = Desk::new();
    let first = format!(r#"{{"n":1,"big":1e16,"list":[{{"a":"{}"}}]}}"#, "x".repeat(10_000));
    desk.import(&format!("{first}\n{{\"n\":2,\"big\":0.5}}\n"));
    desk.import(r#"{"id":"k","type":"lines","data":{"id":5,"big":1e20}}"#);
    let version = desk.head();
    for slug in ["t", "lines"] {
        for format in [Format::Records, Format::Ndjson, Format::Csv] {
            desk.import_with(&desk.export(&version, format, Some(slug)), |it| {
                it.read.slug = Some(slug.into())
            });
            assert_eq!(desk.head().hash(), version.hash(), "{slug} as {format:?}");
        }
    }
}

#[test]
fn a_schema_says_how_cells_are_read() {
    let given = schema(json!({"properties": {"seats": {"type": "integer"}}}));
    let refusal =
        Desk::new().try_import("id,seats\n1,12.0\n2,12.5\n", |it| it.schema = Some(given.into()));
    let Err(Error::Refused(problems)) = refusal else { panic!("it was not refused") };
    assert_eq!(Vec::from_iter(problems.first().iter().map(|it| it.place.line)), [3]);
}

#[test]
fn a_snapshot_that_looks_cut_short_needs_force() {
    let desk = Desk::new();
    let rows = |count| (0..count).fold("id\n".to_owned(), |csv, n| csv + &format!("r{n}\n"));
    desk.import(&rows(100));
    for count in [0, 49] {
        let refusal = desk.try_import(&rows(count), |_| {}).err().unwrap();
        assert!(refusal.kind() == ErrorKind::Unconfirmed && refusal.hints()[0].contains("force"));
    }
    desk.import(&rows(50));
    assert!(desk.try_import(&rows(4), |_| {}).is_err());
    desk.import(&rows(5));
    desk.import(&rows(1));
    desk.import_with(&rows(0), |it| it.force = true);
    assert_eq!(desk.lines(), "");
}

#[test]
fn a_schema_for_record_lines_is_stored_untouched() {
    let (desk, given) = (Desk::new(), json!({"required": ["n"]}));
    desk.import_with(r#"{"id":"a","type":"t","data":{"n":1}}"#, |it| {
        it.schema = Some(schema(given.clone()).into())
    });
    assert_eq!(desk.head().schema("t").unwrap(), given);
    let refusal = desk.try_import(r#"{"id":"a","type":"t","data":{}}"#, |_| {}).err().unwrap();
    assert!(refusal.to_string().contains("must have the field \"n\""));
}
