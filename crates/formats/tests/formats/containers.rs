//! Sources with many tables, and the ways to pack one.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use attestory_formats::{Hidden, Input, ReadOptions, Reading, Result, Rule, Survey};
use rust_xlsxwriter::Workbook;

use crate::table::Table;

const TREES: &str = "id,height,planted\na,1.5,2026-03-14\nb,2,2026-01-02\n";

fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each record as `type id data`, and then the notes.
fn read_all(inputs: Result<Vec<Input>>, options: ReadOptions) -> Result<Vec<String>> {
    let (mut reading, mut survey, mut lines) =
        (Reading::new(inputs?, BTreeMap::new(), options)?, Survey::default(), Vec::new());
    for chunk in reading.chunks() {
        survey.absorb(reading.convert(&chunk?, &mut |it| {
            lines.push(format!("{} {} {}", it.slug, it.id, it.body.text()));
            Ok(())
        }));
    }
    assert!(!reading.revise(&survey)?);
    Ok([lines, reading.notes(&survey)].concat())
}

fn read(name: &str, bytes: &[u8]) -> Result<Vec<String>> {
    read_all(Input::all_from_reader(name, bytes, &ReadOptions::default()), ReadOptions::default())
}

#[test]
fn a_zip_file_and_a_folder_give_a_type_for_each_table() {
    let members: [(&str, &[u8]); 7] = [
        (".DS_Store", b"\0"),
        ("README.txt", b"a,b\n"),
        ("about.txt", b"These are our stops, as of May.\n"),
        ("logo.png", b"\x89PNG"),
        ("routes.json", br#"[{"id":7}]"#),
        ("stops.txt", b"stop_id,name\ns1,Quay\n"),
        ("transfers.txt", b"from,to\n"),
    ];
    let expected = |name: &str| {
        [
            r#"routes 7 {"id":7}"#.to_owned(),
            r#"stops s1 {"name":"Quay","stop_id":"s1"}"#.into(),
            format!("{name}: passed over what is not a table: README.txt, about.txt, logo.png"),
            format!("{name}/transfers.txt: passed it over, since it has no rows"),
        ]
    };
    assert_eq!(read("feed.zip", &zip_of(&members)).unwrap(), expected("feed.zip"));

    let (folder, options) = (tempfile::tempdir().unwrap(), ReadOptions::default());
    members
        .iter()
        .for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let lines = read_all(Input::open_all(folder.path(), &options), options).unwrap();
    assert_eq!(lines, expected(folder.path().to_str().unwrap()));
}

#[test]
fn a_zip_file_that_is_cut_unclear_or_past_a_limit_is_refused() {
    let refusal = |bytes: &[u8]| read("a.zip", bytes).unwrap_err().to_string();
    let whole = zip_of(&[("t.csv", TREES.as_bytes())]);
    assert!(refusal(&whole[..whole.len() - 9]).contains("cannot be read as a zip"));
    assert!(
        refusal(&zip_of(&[("2025/t.csv", b"id\n1\n"), ("2026/t.csv", b"id\n2\n")]))
            .contains("the same type")
    );
    assert!(refusal(&zip_of(&[("t.csv", &whole)])).contains("within another"));
    let names = Vec::from_iter((0..201).map(|number| format!("t{number}.csv")));
    let many = Vec::from_iter(names.iter().map(|name| (name.as_str(), &b"id\n1\n"[..])));
    assert!(refusal(&zip_of(&many)).contains("more than 200 tables"));
    assert_eq!(
        read("a.zip", &zip_of(&[("../../t.csv", b"id\n1\n")])).unwrap(),
        [r#"t 1 {"id":1}"#]
    );
}

#[test]
fn xz_and_bzip2_give_the_same_table_unless_they_are_cut() {
    let mut xz =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    xz.write_all(TREES.as_bytes()).and_then(|()| bzip2.write_all(TREES.as_bytes())).unwrap();
    for bytes in [xz.finish().unwrap(), bzip2.finish().unwrap()] {
        assert_eq!(Table::of(&bytes), Table::of(TREES));
        for cut in 8..bytes.len() {
            assert!(Table::read(&bytes[..cut], None, ReadOptions::default()).is_err(), "{cut}");
        }
    }
}

#[test]
fn a_database_gives_its_tables_with_their_primary_keys() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    let script = r#"PRAGMA journal_mode = WAL;
        CREATE TABLE "a ""b" (id, day, n, size, bytes, PRIMARY KEY (day, id));
        INSERT INTO "a ""b" VALUES (1, 'mon', 5, 1e20, x'00ff'), (1, 'tue', 9007199254740993, 0.1, NULL);
        CREATE VIEW endless AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n FROM c;"#;
    database.execute_batch(script).unwrap();
    let lines =
        read_all(Input::open_all(&path, &ReadOptions::default()), ReadOptions::default()).unwrap();
    let expected = [
        r#"a "b ["mon",1] {"bytes":"00ff","day":"mon","id":1,"n":5,"size":100000000000000000000}"#,
        r#"a "b ["tue",1] {"day":"tue","id":1,"n":"9007199254740993","size":0.1}"#,
    ];
    assert_eq!(lines[..2], expected);
    assert!(lines[2].ends_with("endless"), "{lines:?}");
}

#[test]
fn an_open_document_sheet_reads_as_its_csv_does() {
    let cell = |text: &str| match (text.parse::<f64>(), text.len()) {
        (Ok(number), _) => {
            format!(r#"<table:table-cell office:value-type="float" office:value="{number}"/>"#)
        }
        (_, 10) => {
            format!(r#"<table:table-cell office:value-type="date" office:date-value="{text}"/>"#)
        }
        _ => format!(
            r#"<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#
        ),
    };
    let row = |line: &str| {
        format!(
            "<table:table-row>{}</table:table-row>",
            String::from_iter(line.split(',').map(cell))
        )
    };
    let sheet = open_document(&String::from_iter(TREES.lines().map(row)));
    assert_eq!(Table::of(sheet), Table::of(TREES));
}

/// An OpenDocument spreadsheet whose one table has these elements.
fn open_document(elements: &str) -> Vec<u8> {
    let styles = r#"<office:automatic-styles><number:number-style style:name="N5"><number:number number:decimal-places="0" number:min-integer-digits="5"/></number:number-style><style:style style:name="zip" style:data-style-name="N5"/></office:automatic-styles>"#;
    let content = format!(
        r#"<office:document-content>{styles}<office:body><office:spreadsheet><table:table table:name="Trees">{elements}</table:table></office:spreadsheet></office:body></office:document-content>"#
    );
    zip_of(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", content.as_bytes()),
    ])
}

#[test]
fn what_an_open_document_hides_is_read_only_when_that_is_asked_for() {
    let row = |visibility: &str, cells: [&str; 3]| {
        let cells = String::from_iter(cells.map(|text| {
            format!(r#"<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#)
        }));
        format!(r#"<table:table-row table:visibility="{visibility}">{cells}</table:table-row>"#)
    };
    let sheet = open_document(&String::from_iter([
        r#"<table:table-column table:number-columns-repeated="2"/><table:table-column table:visibility="collapse"/>"#.into(),
        row("visible", ["id", "name", "warden"]),
        row("filter", ["a", "Ash", "Ann"]),
        row("visible", ["b", "Box", "Bo"]),
    ]));
    let read = |hidden: Option<Hidden>| {
        let mut options = ReadOptions::default();
        options.shaping.extend(hidden.map(Rule::Hidden));
        Table::read(&sheet, None, options).map(|table| table.csv())
    };
    let refusal = read(None).unwrap_err().to_string();
    assert!(refusal.contains(r#"the column "warden", row 2"#), "{refusal}");
    assert_eq!(
        read(Some(Hidden::Skip)).unwrap(),
        "id,name
b,Box
"
    );
    assert_eq!(
        read(Some(Hidden::Keep)).unwrap(),
        "id,name,warden
a,Ash,Ann
b,Box,Bo
"
    );
}

#[test]
fn each_sheet_can_be_a_type_and_a_formula_must_have_been_worked_out() {
    let workbook = |formula: rust_xlsxwriter::Formula| {
        let mut workbook = Workbook::new();
        for name in ["Oaks", "Elms"] {
            let sheet = workbook.add_worksheet().set_name(name).unwrap();
            sheet
                .write_row(0, 0, ["id", "n"])
                .unwrap()
                .write(1, 0, "a")
                .unwrap()
                .write(1, 1, formula.clone())
                .unwrap();
        }
        workbook.save_to_buffer().unwrap()
    };
    let mut options = ReadOptions::default();
    options.all_sheets = true;
    let read = |bytes: Vec<u8>| {
        read_all(Input::all_from_reader("trees.xlsx", &bytes[..], &options), options.clone())
    };
    let formula = rust_xlsxwriter::Formula::new("=2*2");
    let expected = ["Oaks", "Elms"].map(|it| format!(r#"{it} a {{"id":"a","n":4}}"#));
    assert_eq!(read(workbook(formula.clone().set_result("4"))).unwrap(), expected);
    assert!(read(workbook(formula)).unwrap_err().to_string().contains("never been calculated"));
}

#[test]
fn an_open_document_keeps_its_leading_zeros_and_needs_its_formulas_calculated() {
    let sheet = |column: &str, cell: &str| {
        let name = r#"<table:table-cell office:value-type="string"><text:p>id</text:p></table:table-cell>"#;
        let rows = format!(
            "<table:table-row>{name}</table:table-row><table:table-row><table:table-cell {cell}/></table:table-row>"
        );
        read("t.ods", &open_document(&format!("<table:table-column {column}/>{rows}")))
    };
    let number = r#"office:value-type="float" office:value="2134""#;
    let styled = format!(r#"table:style-name="zip" {number}"#);
    for (column, cell) in
        [("", styled.as_str()), (r#"table:default-cell-style-name="zip""#, number)]
    {
        assert_eq!(sheet(column, cell).unwrap()[0], r#"t 02134 {"id":"02134"}"#);
    }
    let uncalculated = sheet("", r#"table:formula="of:=1+1""#).unwrap_err();
    assert!(uncalculated.to_string().contains("never been calculated"), "{uncalculated}");
}

#[test]
fn a_zipped_database_has_the_rows_of_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let database = rusqlite::Connection::open(folder.path().join("app.db")).unwrap();
    let script = "CREATE TABLE t(id PRIMARY KEY); INSERT INTO t VALUES (1); PRAGMA journal_mode = WAL; INSERT INTO t VALUES (2)";
    database.execute_batch(script).unwrap();
    let [main, log] =
        ["app.db", "app.db-wal"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    let lines = read("a.zip", &zip_of(&[("app.db", &main), ("app.db-wal", &log)])).unwrap();
    assert_eq!(lines[..2], [r#"t 1 {"id":1}"#, r#"t 2 {"id":2}"#]);
}

#[test]
fn a_zip_file_from_windows_can_use_deflate64() {
    // So short a text has the same bytes in both methods, which differ only in their numbers.
    let mut zip = zip_of(&[("t.csv", b"id\na\n")]);
    let directory = zip.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    assert_eq!([zip[8], zip[directory + 10]], [8, 8]);
    (zip[8], zip[directory + 10]) = (9, 9);
    assert_eq!(read("a.zip", &zip).unwrap(), [r#"t a {"id":"a"}"#]);
}
