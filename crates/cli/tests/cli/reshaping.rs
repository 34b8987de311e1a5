//! Sources whose rows are not yet records: long tables of snapshots, wide tables, YAML and inner keys.

use crate::shell::Shell;

/// The same table in each kind of source, by the name of its file.
fn in_each_format(shell: &Shell, csv: &str) -> [&'static str; 3] {
    let maker = Shell::new();
    maker.write("t.csv", csv).ok("import t.csv --keyless");
    shell.write("t.csv", csv).write("t.ndjson", maker.ok("export --format ndjson"));
    maker.ok(&format!("export -o {}", shell.path("t.parquet").display()));
    ["t.csv", "t.ndjson", "t.parquet"]
}

#[test]
fn a_column_of_dates_makes_a_commit_for_each() {
    let long = "id,seen,n\na,2020-01-02,3\na,2020-01-01,1\nb,2020-01-01,2\na,2020-01-03,3\n";
    for at in 0..3 {
        let shell = Shell::new();
        let import =
            format!("import --each {} --date-column seen", in_each_format(&shell, long)[at]);
        assert!(shell.ok(&import).contains("Added 2 commits from 3 snapshots"));
        assert_eq!(shell.ok("export --at 2020-01-01 --format csv"), "id,n\na,1\nb,2\n");
        assert_eq!(shell.ok("export --format csv"), "id,n\na,3\n");
        assert!(shell.ok(&import).contains("Added 0 commits"));
        in_each_format(&shell, &format!("{long}a,2020-01-04,4\n"));
        assert!(shell.ok(&import).contains("Added 1 commit "));
        assert_eq!(shell.ok("shaping"), "");
    }
    let shell = Shell::new();
    shell.write("t.csv", "seen;id;n\n13/01/2020;a;1,5\n01/02/2020;a;2,5\n");
    shell.ok("import --each t.csv --date-column seen");
    assert_eq!(shell.ok("export --at 2020-01-31 --format csv"), "id,n\na,1.5\n");
    shell.write("t.csv", "seen,id\n2020-01-01,a\nsoon,b\n");
    assert!(shell.refused("import --each t.csv --date-column seen").contains("line 3"));
}

#[test]
fn a_wide_table_gives_a_row_for_each_cell() {
    let wide = "id,hidden,2020,2021\nAyr,false,1,2\nWick,true,3,\n";
    for at in 0..3 {
        let shell = Shell::new();
        let file = in_each_format(&shell, wide)[at];
        shell.ok(&format!("import {file} --unpivot year,n --keep id --private-column hidden"));
        let rows = || shell.ok("sql 'select id, year, n from t' --public --format csv");
        assert_eq!(rows(), "id,year,n\nAyr,2020,1\nAyr,2021,2\n");
        assert!(shell.ok("export").contains("Wick"));
        in_each_format(&shell, "id,hidden,2020,2021,2022\nAyr,false,1,2,5\nWick,true,3,,6\n");
        assert!(shell.ok(&format!("import {file}")).contains("2 added, 0 removed, 0 changed"));
        assert!(rows().ends_with("Ayr,2022,5\n"));
    }
    let shell = Shell::new();
    shell
        .write("t.csv", "id,note,may\na,x,1\nb,y,2\n")
        .ok("import t.csv --unpivot month,n --keep id --ignore note");
    assert!(
        shell
            .import(
                shell
                    .ok("export --format csv")
                    .replace("id,", "note,id,")
                    .replace("\na,", "\nx,a,")
                    .replace("\nb,", "\ny,b,")
            )
            .contains("Nothing changed")
    );
    assert!(
        shell
            .write("t.csv", "id,remark,may\na,7,1\nb,8,2\n")
            .refused("import t.csv")
            .contains("--ignore")
    );
    assert!(
        shell
            .write("t.csv", "id,note,may\na,x,1\nb,y,two\n")
            .refused("import t.csv")
            .contains("line 3")
    );
}

const PEOPLE: &str = "\
- id: {bioguide: B1, thomas: 007}
  party: &party {name: no, founded: 1854-03-20}
  terms: [1, 0x1F, 1e3, ~, true, 1_000]
- id: {bioguide: A2}
  party:
    <<: *party
    seats: 2
";

#[test]
fn yaml_is_read_as_the_json_that_it_stands_for() {
    let shell = Shell::new();
    assert!(shell.write("t.yml", PEOPLE).ok("import t.yml").contains("with the key id.bioguide"));
    assert_eq!(
        shell.ok("export --format ndjson"),
        r#"{"id":{"bioguide":"A2"},"party":{"founded":"1854-03-20","name":"no","seats":2}}
{"id":{"bioguide":"B1","thomas":"007"},"party":{"founded":"1854-03-20","name":"no"},"terms":[1,31,1000,null,true,"1_000"]}
"#
    );
    let laughs = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let laughs = laughs.fold("a0: &a0 x\n".to_owned(), |all, line| all + &line);
    for (yaml, cause) in [
        (laughs, "too complex"),
        ("[".repeat(100) + &"]".repeat(100), "epth"),
        ("- {id: 1}\n- {id: 2, id: 3}\n".into(), "line 2"),
        ("- {id: .inf}\n".into(), "line 1"),
    ] {
        let said = shell.write("u.yaml", yaml).refused("import u.yaml");
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_key_inside_an_object_works_like_any_other() {
    let shell = Shell::new();
    shell.write("t.yaml", PEOPLE).ok("import t.yaml --key id.bioguide");
    for file in ["t.csv", "t.parquet"] {
        shell.ok(&format!("export -o {file}"));
        assert!(shell.ok(&format!("import {file}")).contains("Nothing changed"), "{file}");
    }
    shell.ok(r#"set t A2 'id={"bioguide":"C3"}'"#);
    shell.refused("get t A2");
    shell.refused("column drop t id");
    shell.all_ok(&["column rename t id codes", "set t C3 terms=[2]", "publish site", "fsck"]);
    assert!(shell.ok("import t.yaml --force").contains("1 added, 1 removed"));

    shell
        .write("u.ndjson", r#"{"a.b": "own", "a": {"b": "inner"}}"#)
        .ok("import u.ndjson --key a.b");
    shell.ok("get u own");
}

#[test]
fn yaml_keeps_its_lines_and_the_spelling_of_its_numbers() {
    let shell = Shell::new();
    shell.write("t.yaml", "- {id: é, z: &z 3.10}\n- {id: b, z: *z}\n").ok("import t.yaml --text z");
    assert_eq!(shell.ok("export --format csv"), "id,z\nb,3.10\né,3.10\n");
    shell.write("u.yaml", "- {id: a, phone: +44123}\n");
    assert!(shell.refused("import u.yaml --all-text").contains("quotes"));
    shell.write("u.yaml", "# People\n- id: a\n  n: 1\n\n- id: a\n  n: 2\n");
    let said = shell.refused("import u.yaml --key id");
    assert!(said.contains("line 2") && said.contains("line 5"), "{said}");
    shell.write("u.yaml", "id: a\nof:\n- n: 1\n---\nid: b\nof:\n- n: 2\n");
    assert!(shell.ok("import u.yaml").contains("2 added"));
}
