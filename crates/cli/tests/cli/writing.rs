//! What exports and diffs write.

use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn an_export_warns_of_what_its_format_cannot_say() {
    let shell = Shell::new();
    shell.write("blanks.ndjson", "{\"id\":\"a\",\"s\":\"\"}\n{\"id\":\"b\",\"s\":null}\n");
    shell.write("sums.csv", "id,sum,n\na,=1+1,-1\n").ok("import blanks.ndjson sums.csv");
    assert_snapshot!(shell.transcript(
        "export --type blanks --format csv
         export --type blanks -o blanks.parquet
         export --type sums --format csv
         export --type sums --format csv --escape-formulas
         export --format csv"
    ));
}

#[test]
fn a_diff_names_each_field_in_every_format() {
    let shell = Shell::new();
    let import = |rows: &str, other: &str| {
        shell.write("t.json", rows).write("other.csv", other).ok("import t.json other.csv");
    };
    import(r#"[{"id":"x","a..b":1,"a":{"b":1}},{"id":"y","a":{"b":2}}]"#, "id\np\n");
    import(r#"[{"id":"x","a..b":2,"a":{"b":1}},{"id":"=z","a":{"b":3}}]"#, "id\nq\n");
    assert_snapshot!(shell.transcript(
        "diff --type t
         diff --format csv --escape-formulas
         diff --format ndjson --type t
         diff --type none"
    ));
}

#[test]
fn control_characters_in_data_are_shown_as_escapes() {
    let shell = Shell::new();
    let steering = "\u{1b}[2J\u{9b}\u{202e}\u{7}";
    shell.write("t.csv", format!("id,{steering}\n{steering},{steering}!\n"));
    shell.write("twice.csv", format!("id\n{steering}\n{steering}\n"));
    let seen = shell.transcript(&format!(
        "import t.csv -m {steering}
         diff
         log
         show
         history t {steering}
         import twice.csv"
    ));
    for line in seen.lines().filter(|line| !line.starts_with("$ ")) {
        assert!(
            !line.contains(|c: char| c != '[' && c != '2' && c != 'J' && steering.contains(c)),
            "{line:?}"
        );
    }
    assert!(seen.matches(r"\u001b[2J").count() >= 5, "{seen}");
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let shell = Shell::new();
    for name in ["bash", "zsh", "fish", "powershell"] {
        let script = shell.ok(&format!("completions {name}"));
        assert!(script.contains("withhold") && script.contains("header-row"), "{name}");
    }
}

#[test]
fn a_name_or_flag_that_promises_what_an_export_does_not_do_is_refused() {
    let shell = Shell::new();
    shell.import("id\na\n");
    for line in ["export -o t.csv.gz", "export --private --public"] {
        assert_eq!(shell.run(line).status.code(), Some(2), "{line}");
    }
}

#[test]
fn a_refusal_under_json_is_json_too() {
    let shell = Shell::new();
    shell.import("id,n\na,1\n");
    shell.write("twice.csv", "id\na\na\n");
    assert_snapshot!(shell.transcript(
        "get t b --json
         --json get u a
         import twice.csv --key id --json
         import missing.csv --json
         get t --json
         merge 'it s' --json"
    ));
}

#[test]
fn a_file_is_never_written_under_the_ending_of_another_format() {
    let shell = Shell::new();
    shell.import("id,n\na,1\n");
    for name in ["out.sqlite", "out.geojson", "out.XLSX", "out.csv.gz", "out.pack"] {
        for line in [
            "export -o",
            "export --format csv -o",
            "sql 'select 1' --format csv -o",
            "import t.csv --rejects",
        ] {
            assert!(shell.ends_with(2, &format!("{line} {name}")).contains("cannot be written"));
            assert!(!shell.path(name).exists(), "{line} {name}");
        }
    }
    for line in
        ["export -o o.json", "export --format csv -o o.parquet", "import t.csv --rejects o.PARQUET"]
    {
        assert!(shell.ends_with(2, line).contains("cannot be written"), "{line}");
    }
    shell.ok("export -o backup.2026");
    shell.ok("sql 'select 1' --format table -o report.md");
}

#[test]
fn the_address_of_another_machine_never_becomes_a_folder_here() {
    let shell = Shell::new();
    shell.import("id,n\na,1\n");
    let before = shell.files("");
    for place in [
        "git@host:org/repo.git",
        "host:backup",
        "s3:/bucket/data",
        "example.org/data",
        "10.0.0.7/data",
        "localhost/data",
        "user@host/repo",
        "~/backup",
    ] {
        for command in [
            "push",
            "publish",
            "init",
            "clone .",
            "remote add origin",
            "export --format underlay -o",
        ] {
            let message = shell.ends_with(2, &format!("{command} {place}"));
            assert!(message.contains(&format!("./{place}")), "{command}: {message}");
        }
    }
    assert!(shell.ends_with(2, "publish www.example.org").contains("./www.example.org"));
    assert_eq!(shell.files(""), before);
    shell.ok("push ./example.org/data");
    shell.ok("publish v1.2/site");
}
