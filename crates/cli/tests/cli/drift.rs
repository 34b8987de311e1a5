//! Later imports that do not match the type.

use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn columns_come_and_go_and_a_change_of_type_needs_a_flag() {
    let shell = Shell::new();
    shell.import("id,kg\na,3\n");
    shell.write("new.csv", "id,kg,bin\na,,east\n").write("half.csv", "id,kg\na,3.5\n");
    shell
        .write("heavy.csv", "id,kg\na,heavy\n")
        .write("heavy.json", r#"[{"id":"a","kg":"heavy"}]"#);
    assert_snapshot!(shell.transcript(
        "import new.csv --type t
         --json schema t
         import half.csv --type t
         import heavy.csv --type t
         import heavy.json --type t
         import heavy.csv --type t --text kg --dry-run
         get t a
         import heavy.csv --type t --text kg"
    ));
}

#[test]
fn a_schema_says_how_cells_are_read() {
    let shell = Shell::new();
    shell.write("schema.json", r#"{"properties":{"seats":{"type":"integer"}}}"#);
    shell.write("t.csv", "id,seats\n1,12.0\n2,12.5\n");
    let message = shell.refused("import t.csv --schema schema.json");
    assert!(
        message.starts_with("error: t.csv, line 3") && !message.contains("line 2"),
        "{message}"
    );
}

#[test]
fn a_snapshot_that_looks_cut_short_needs_force() {
    let shell = Shell::new();
    let rows = |count| (0..count).fold("id\n".to_owned(), |csv, n| csv + &format!("r{n}\n"));
    shell.import(rows(100));
    for count in [0, 49] {
        assert!(shell.write("t.csv", rows(count)).refused("import t.csv").contains("--force"));
    }
    shell.import(rows(50));
    shell.import(rows(1));
    shell.write("t.csv", rows(0)).ok("import t.csv --force");
    assert_eq!(shell.ok("export"), "");
}

#[test]
fn a_declared_file_outlasts_a_snapshot() {
    let shell = Shell::new();
    shell.write("licence.txt", "free").ok("file add licence.txt");
    let files = shell.ok("file ls");
    shell.import("id\na\n");
    shell.import("id\nb\n");
    assert!(!files.is_empty() && shell.ok("file ls") == files);
}
