//! Each way in which a secret could get out under default settings, and what happens instead.

use std::fs;

use rust_xlsxwriter::Workbook;

use crate::shell::Shell;

const PEOPLE: &str = "id,name,pay,ssn,hide
1,Ann,10,SSN-1,
2,PRIVATE,7654321,SSN-2,yes
3,ERASED,30,SSN-3,
4,Di,40,SSN-4,
";

/// A released table `t` with a private row, a withheld one and an ignored column.
fn with_secrets() -> Shell {
    let shell = Shell::new();
    shell.write("t.csv", PEOPLE).ok("import t.csv --key id --private-column hide --ignore ssn");
    shell.ok("withhold t 3 --reason Asked --yes");
    shell.ok("publish site --downloads");
    shell
}

/// Publishes if it can, and checks that the site has no secret.
#[track_caller]
fn assert_nothing_gets_out(shell: &Shell) {
    shell.run("publish");
    assert!(shell.has("site", "Ann"));
    for secret in ["PRIVATE", "7654321", "ERASED", "SSN-"] {
        assert!(!shell.has("site", secret), "the site has {secret}");
    }
}

/// Checks that a line leaks nothing, and is refused with a hint that names `flag`.
#[track_caller]
fn assert_asks(shell: &Shell, line: &str, flag: &str) {
    let output = shell.run(line);
    assert_nothing_gets_out(shell);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(flag), "{line}: {said}");
}

#[test]
fn the_same_file_under_another_name_is_not_a_public_type() {
    let shell = with_secrets();
    assert_asks(shell.write("t (1).csv", PEOPLE), "import 't (1).csv'", "--new-rows");
    shell.ok("import 't (1).csv' --new-rows private");
    assert_nothing_gets_out(&shell);
}

#[test]
fn a_colleague_who_has_not_pulled_publishes_no_secret() {
    let mut shell = Shell::new();
    shell.import("id,name\n1,Ann\n");
    shell.ok("publish site");
    shell.import("id,name\n1,Ann\n2,PRIVATE\n3,ERASED\n");
    for line in [
        "push ./remote",
        "clone remote colleague",
        "access private t 2",
        "withhold t 3 --reason Asked --yes",
        "push",
    ] {
        shell.ok(line);
    }
    shell.environment.push(("ATTESTORY_SIGNING_KEY", shell.ok("key --secret")));
    shell.run("-C colleague publish");
    assert!(!shell.has("site", "PRIVATE") && !shell.has("site", "ERASED"));

    fs::rename(shell.path("remote"), shell.path("away")).unwrap();
    assert!(shell.refused("publish").contains("--offline"));
    shell.ok("publish --offline");
    assert_nothing_gets_out(&shell);
}

#[test]
fn a_row_that_is_private_on_one_branch_is_not_published_from_another() {
    for first in ["import t.csv; branch old", "import t.csv --via old"] {
        let shell = Shell::new();
        shell.write("t.csv", "id,name\n1,Ann\n2,PRIVATE\n");
        for line in first.split("; ").chain(["access private t 2", "switch old"]) {
            shell.ok(line);
        }
        shell.run("publish site");
        assert!(!shell.path("site/state").exists() || !shell.has("site", "PRIVATE"), "{first}");
        shell.ok("set t 1 name=Anna");
        shell.ok("publish site");
        assert_nothing_gets_out(&shell);
    }
}

#[test]
fn a_respelled_id_is_asked_about() {
    let spellings = [
        ("123-45-6789", "123456789"),
        ("1042", "P-1042"),
        ("1.5", "1.50"),
        ("Zo\u{eb}", "Zoe\u{308}"),
        ("007", "7"),
        ("Jon", "John"),
    ];
    for (old, new) in spellings {
        for secret in ["access private t ID", "withhold t ID --reason Asked --yes"] {
            let shell = Shell::new();
            shell
                .write("t.csv", format!("id,name\na,Ann\n{old},PRIVATE\n"))
                .ok("import t.csv --key id");
            shell.ok(&secret.replace("ID", old));
            shell.ok("publish site");
            shell.import("id,name\na,Ann\n");
            shell.write("t.csv", format!("id,name\na,Ann\n{new},PRIVATE and corrected\n"));
            assert_asks(&shell, "import t.csv", "--new-rows");
        }
    }
}

#[test]
fn a_source_that_numbers_its_rows_afresh_is_asked_about() {
    let shell = with_secrets();
    let renumbered = "id,name,pay,ssn,hide\n1,ERASED,30,SSN-3,\n2,Ann,10,SSN-1,\n3,Di,40,SSN-4,\n4,PRIVATE,7654321,SSN-2,\n";
    assert_asks(shell.write("t.csv", renumbered), "import t.csv", "--new-rows");
    assert!(shell.ok("export --public").contains("Di"));
}

/// A released table `t` in which a person has made row 2 private and withheld row 3.
fn with_decisions(csv: &str, flags: &str) -> Shell {
    let shell = Shell::new();
    shell.write("t.csv", csv).ok(&format!("import t.csv --key id {flags}"));
    shell.ok("access private t 2");
    shell.ok("withhold t 3 --reason Asked --yes");
    shell.ok("publish site");
    shell
}

#[test]
fn rows_that_are_numbered_afresh_are_known_though_the_columns_change() {
    const ROWS: &str = "id,name,pay\n1,Ann,1\n2,PRIVATE,2\n3,ERASED,3\n";
    let renumbered = [
        ("id,name,pay,city\n1,Ann,1,X\n2,Zed,9,X\n3,ERASED,3,X\n4,PRIVATE,2,X\n", ""),
        ("id,name,pay,city\n1,Ann,1,X\n2,PRIVATE,2,X\n3,Zed,9,X\n4,ERASED,3,X\n", ""),
        ("id,name\n1,Ann\n2,PRIVATE\n3,Zed\n4,ERASED\n", "--force"),
        ("id,name,pay\n1,Ann,1\n2,Zed,9\n3,Yan,8\n4,PRIVATE,2\n5,ERASED,3\n", "--text pay"),
    ];
    for (csv, flags) in renumbered {
        let shell = with_decisions(ROWS, "");
        assert_asks(shell.write("t.csv", csv), &format!("import t.csv {flags}"), "--new-rows");
        shell.ok(&format!("import t.csv {flags} --new-rows private"));
        assert_nothing_gets_out(&shell);
    }
    // A new column and a new row are no reason to ask.
    let shell = with_decisions(ROWS, "");
    shell.import("id,name,pay,city\n1,Ann,1,X\n2,PRIVATE,2,X\n3,ERASED,3,X\n4,Di,4,X\n");
}

#[test]
fn the_last_of_many_versions_of_an_erased_record_is_known_under_another_id() {
    let shell = Shell::new();
    for night in 0..30 {
        shell.import(format!("id,name\n1,Ann\n2,ERASED {night}\n"));
    }
    shell.ok("withhold t 2 --reason Asked --yes");
    shell.ok("publish site");
    assert_asks(
        shell.write("t.csv", "id,name\n1,ERASED 29\n2,Zed\n"),
        "import t.csv",
        "--new-rows",
    );
}

#[test]
fn a_sources_mark_does_not_vouch_for_a_record_that_a_person_has_hidden() {
    let shell = with_decisions(
        "id,name,hide\n1,Ann,no\n2,PRIVATE,no\n3,ERASED,no\n",
        "--private-column hide --text id",
    );
    shell.write("t.csv", "id,name,hide\n1,Ann,no\n2,PRIVATE,no\nP-3,ERASED and corrected,no\n");
    assert_asks(&shell, "import t.csv", "--new-rows");
    shell.ok("import t.csv --new-rows private");
    shell.ok("import t.csv");
    assert_nothing_gets_out(&shell);
}

#[test]
fn a_row_that_always_had_the_same_data_as_an_erased_one_stays() {
    let shell = with_decisions("id,name\n1,Ann\n2,PRIVATE\n3,Ann\n", "");
    shell.write("t.csv", "id,name\n1,Ann\n2,PRIVATE\n4,Di\n").ok("import t.csv --new-rows private");
    assert_eq!(shell.ok("export --format csv --public"), "id,name\n1,Ann\n");
}

#[test]
fn an_import_that_settles_an_earlier_doubt_still_opens_what_its_source_opens() {
    let shell = Shell::new();
    shell
        .write("t.csv", "id,name,hide\n1,Ann,yes\n2,Bo,no\n")
        .ok("import t.csv --key id --private-column hide");
    shell.ok("branch old");
    shell.import("id,name,hide\n1,Ann,yes\n2,Bo,no\n3,PRIVATE,no\n");
    shell.ok("access private t 3");
    shell.ok("switch old");
    shell.write("t.csv", "id,name,hide\n1,Ann,no\n2,Bo,no\n").ok("import t.csv --new-rows public");
    assert_eq!(shell.ok("export --format csv --public"), "id,name\n1,Ann\n2,Bo\n");
}

#[test]
fn undoing_a_removal_asks_nothing() {
    let shell = with_secrets();
    shell.ok("rm t 4");
    shell.ok("revert HEAD");
    assert!(shell.ok("export --public").contains("Di"));
}

#[test]
fn a_row_that_is_left_out_does_not_vouch_for_the_record_under_its_id() {
    let secrets = || with_decisions("id,name\n1,Ann\n2,PRIVATE\n3,ERASED\n4,Di\n", "");
    let shell = secrets();
    shell.write("t.csv", "id,name\n1,Ann\n2,ERASED\n3,Di\n4,PRIVATE\n");
    shell.ok("import t.csv --new-rows private");
    assert_nothing_gets_out(&shell);
    assert_eq!(shell.ok("export --format csv --private"), "id,name\n1,Ann\n4,PRIVATE\n");

    let shell = secrets();
    shell.write("t.csv", "id,name\n1,Ann\n2,Di,too long\n3,ERASED\n4,PRIVATE\n");
    assert_asks(&shell, "import t.csv --rejects bad.csv", "--new-rows");
}

#[test]
fn an_update_that_knew_of_no_secret_is_asked_about_before_it_is_released() {
    for later in ["status", "set t 1 name=Anna"] {
        let shell = Shell::new();
        shell.import("id,name\n1,Ann\n");
        shell.ok("publish site");
        shell.import("id,name\n1,Ann\n2,PRIVATE\n");
        shell.write("t.csv", "id,name\n1002,PRIVATE and corrected\n");
        for line in ["branch old", "switch old", "import t.csv --update", "switch main"] {
            shell.ok(line);
        }
        for line in ["access private t 2", "switch old", later] {
            shell.ok(line);
        }
        assert_asks(&shell, "publish", "--new-rows");
        shell.ok("publish --new-rows private");
        shell.ok("set t 1 name=Annie");
        shell.ok("publish");
        assert_nothing_gets_out(&shell);
    }
}

#[test]
fn an_ignored_column_under_another_name_is_asked_about() {
    let shell = with_secrets();
    assert_asks(
        shell.write("t.csv", PEOPLE.replace("ssn", "ssn_number")),
        "import t.csv",
        "--public-columns",
    );
    shell.ok("import t.csv --ignore ssn_number");
    // The next night asks nothing.
    shell.import(PEOPLE.replace("ssn", "ssn_number"));
    assert_nothing_gets_out(&shell);
}

#[test]
fn a_dry_run_names_a_column_that_a_schema_does_not_list() {
    let shell = Shell::new();
    shell.write("t.csv", "id\na\n").write("schema.json", r#"{"properties":{"id":{}}}"#);
    shell.ok("import t.csv --schema schema.json");
    shell.ok("publish site");
    shell.import("id,illness\na,none\n");
    assert!(shell.ok("publish --dry-run").contains("illness"));
}

#[test]
fn a_merge_does_not_bring_back_a_dropped_column() {
    let shell = Shell::new();
    shell.import("id,name\n1,Ann\n");
    shell.ok("switch -c side");
    shell.import("id,name,ssn\n1,Ann,SSN-1\n2,Bo,SSN-2\n");
    shell.ok("switch main");
    shell.import("id,name,ssn\n1,Ann,SSN-1\n");
    for line in ["column drop t ssn", "publish site"] {
        shell.ok(line);
    }
    if !shell.run("merge side").status.success() {
        shell.run("resolve --theirs");
    }
    assert!(!shell.ok("export").contains("SSN-"));
    assert_nothing_gets_out(&shell);
    assert!(shell.has("site", "Bo"));
}

#[test]
fn what_a_workbook_hides_is_asked_about_once() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet
        .write_row_matrix(
            0,
            0,
            [["id", "ssn", "name"], ["1", "SSN-1", "Ann"], ["2", "SSN-2", "PRIVATE"]],
        )
        .unwrap();
    sheet.set_column_hidden(1).unwrap().set_row_hidden(2).unwrap();
    let (shell, bytes) = (Shell::new(), workbook.save_to_buffer().unwrap());
    let refusal = shell.write("t.xlsx", bytes).refused("import t.xlsx --key id");
    assert!(
        refusal.contains(r#"the column "ssn", row 3"#) && refusal.contains("--hidden skip"),
        "{refusal}"
    );
    shell.ok("import t.xlsx --key id --hidden skip");
    shell.ok("import t.xlsx");
    assert_eq!(shell.ok("export --format csv"), "id,name\n1,Ann\n");
    shell.ok("import t.xlsx --hidden keep");
    assert_eq!(shell.ok("export --format csv"), "id,ssn,name\n1,SSN-1,Ann\n2,SSN-2,PRIVATE\n");
}

#[test]
fn a_mark_of_privacy_is_never_published_as_data() {
    let marked = [
        ("t.csv", "id,name,_private\n1,Ann,false\n2,PRIVATE,true\n"),
        ("t.json", r#"[{"id":"1","name":"Ann"},{"id":"2","name":"PRIVATE","_private":true}]"#),
    ];
    for (name, text) in marked {
        let shell = Shell::new();
        shell.write(name, text).ok(&format!("import {name}"));
        shell.ok("publish site");
        assert_nothing_gets_out(&shell);
        assert!(shell.ok("get t 2").contains("PRIVATE"));
    }
    for (line, flag) in [
        (r#"{"id":"2","name":"PRIVATE","private":true}"#, "--private-column private"),
        (r#"{"id":"2","name":"PRIVATE","Private":"yes"}"#, "--private-column Private"),
        (r#"{"id":"2","type":"t","data":{"id":"2","name":"PRIVATE"},"Private":true}"#, "spell it"),
    ] {
        let shell = Shell::new();
        shell.import("id,name\n1,Ann\n");
        shell.ok("publish site");
        assert_asks(shell.write("t.ndjson", line), "import t.ndjson --update", flag);
    }
}

#[test]
fn a_source_cannot_undo_what_a_person_has_made_private() {
    let shell = Shell::new();
    shell
        .write("t.csv", "id,name,hide\n1,Ann,no\n2,PRIVATE,no\n")
        .ok("import t.csv --private-column hide");
    for line in ["access private t 2", "import t.csv", "publish site"] {
        shell.ok(line);
    }
    assert_nothing_gets_out(&shell);
}

#[test]
fn no_data_set_gets_inside_a_site_or_a_git_repository() {
    let shell = with_secrets();
    for line in ["init site/docs/data", "clone . site/docs/copy"] {
        assert!(shell.refused(line).contains("keep the two apart"), "{line}");
    }
    shell.ok("init www/docs/data");
    shell.write("t.csv", "id\na\n").ok("-C www/docs/data import t.csv");
    assert!(shell.refused("-C www/docs/data publish www").contains("keep the two apart"));
    shell.ok("push ./remote");
    assert_eq!(fs::read_to_string(shell.path("remote/.gitignore")).unwrap(), "*\n");
}

#[test]
fn sql_does_not_copy_a_private_value_into_a_public_row() {
    assert_asks(
        &with_secrets(),
        "sql 'update t set pay = (select max(pay) from t) where id = 1'",
        "_private",
    );
}

#[test]
fn private_rows_go_unmarked_only_where_they_are_asked_for() {
    let shell = Shell::new();
    shell.import("id,name\n1,Ann\n2,PRIVATE\n3,PRIVATE too\n");
    shell.ok("access private t 2 3");
    for line in [
        "export -o out.csv",
        "export --format ndjson",
        "sql 'select * from t' -o out.csv",
        "--json sql 'select max(name) from t'",
    ] {
        assert!(shell.refused(line).contains("--public to leave them out, or --private"), "{line}");
        assert!(!shell.path("out.csv").exists());
    }
    for line in [
        "export --format csv --private",
        "export",
        "sql 'select * from t'",
        "sql 'select *, _private from t' --format csv",
    ] {
        assert!(shell.ok(line).contains("PRIVATE"), "{line}");
    }

    for line in ["sql 'select * from [t@*]'", "sql 'select * from [t@HEAD~..HEAD]'"] {
        assert!(!shell.ok(&format!("{line} --public")).contains("PRIVATE"), "{line}");
    }
    assert!(shell.refused("export --public --at HEAD~").contains("private now"));

    shell.ok("export --public -o t.csv");
    assert!(shell.refused("import t.csv").contains("--update"));
}

#[test]
fn a_clone_of_a_site_does_not_publish_without_the_rules_that_the_site_had() {
    let mut shell = Shell::new();
    shell.write("t.csv", "id,name,ssn\n1,Ann,SSN-1\n").ok("import t.csv --ignore ssn");
    shell.ok("publish site");
    shell.environment.push(("ATTESTORY_SIGNING_KEY", shell.ok("key --secret")));
    shell.write("t.csv", "id,name,ssn\n1,Anna,SSN-1\n");
    for line in ["clone site job", "-C job import t.csv"] {
        shell.ok(line);
    }
    let output = shell.run("-C job publish site");
    assert!(!shell.has("site", "SSN-"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--without-rules"));
    shell.ok("-C job import t.csv --ignore ssn");
    shell.ok("-C job publish site");

    for (clone, flag) in [("second", "--without-rules"), ("third", "")] {
        shell.ok(&format!("clone site {clone}"));
        shell.ok(&format!("-C {clone} set t 1 name={clone}"));
        shell.ok(&format!("-C {clone} publish site {flag}"));
    }
}

#[test]
fn a_nightly_job_is_asked_only_when_its_source_drops_an_erased_row() {
    let (shell, mut rows, mut asked) = (with_secrets(), PEOPLE.to_owned(), Vec::new());
    shell.ok("push ./remote");
    for night in 0..35 {
        rows += &format!(
            "10{night},Name {night},{night},SSN-{night},{}\n",
            if night % 4 == 0 { "yes" } else { "" }
        );
        rows = rows.replace(&format!(",Ann,{},", 10 + night), &format!(",Ann,{},", 11 + night));
        if night == 30 {
            rows = rows.replace("3,ERASED,30,SSN-3,\n", "");
        }
        if !shell.write("t.csv", &rows).run("import t.csv").status.success() {
            asked.push(night);
            shell.ok("import t.csv --new-rows public");
        }
        shell.ok("publish");
        shell.ok("push");
    }
    assert_eq!(asked, [30]);
    assert_nothing_gets_out(&shell);
    assert_eq!(shell.ok("export --from site").lines().count(), 2 + 26);
    assert!(!shell.has("remote", "ERASED"));
}

#[test]
fn a_data_set_with_no_secrets_is_never_asked() {
    let shell = Shell::new();
    for (name, text, flags) in [
        ("t.csv", "id,name\n1,Ann\n2,Bo\n", ""),
        ("t.csv", "id,name\n2,Ann\n30,Bo\n", ""),
        ("u.csv", "id,name\n2,Ann\n30,Bo\n", ""),
        ("t.csv", "id,label\n9,Cy\n", "--update"),
        ("t.csv", "id,name\n2,Ann\n30,Bo\n", "--key name"),
    ] {
        shell.write(name, text).ok(&format!("import {name} {flags}"));
        shell.ok("publish site");
    }
}

#[test]
fn an_earlier_commit_with_other_columns_does_not_show_what_is_private_now() {
    for (then, now) in [(",here", ""), ("", ",here")] {
        let shell = Shell::new();
        let table = |rows: &[&str], place: &str| {
            let rows = String::from_iter(rows.iter().map(|row| format!("{row}{place}\n")));
            format!("id,name{}\n{rows}", place.replace("here", "place"))
        };
        shell.write("t.csv", table(&["1,Ann"], then)).ok("import t.csv --key id");
        shell.ok("publish site");
        shell.import(table(&["1,Ann", "2,PRIVATE"], then));
        shell.write("t.csv", table(&["1,Ann", "9,PRIVATE"], now)).ok("import t.csv --force");
        shell.ok("access private t 9");
        let said = shell.ends_with(1, "publish --each");
        assert!(said.contains("secret now") && !shell.has("site", "PRIVATE"), "{said}");
    }
}

#[test]
fn a_clone_asks_about_more_rows_than_it_can_compare_with_the_logs_hashes() {
    let shell = Shell::new();
    let table = |name: &str, rows: std::ops::Range<u32>| {
        format!("id,name\n{}", String::from_iter(rows.map(|n| format!("{n},{name}{n}\n"))))
    };
    shell.write("t.csv", table("old", 0..12_000)).ok("import t.csv --key id");
    shell.ok("publish site");
    shell.write("ids", String::from_iter((0..2_100).map(|n| format!("{n}\n"))));
    shell.ok("withhold t --ids ids --reason Asked --yes");
    shell.ok("clone site job");
    // The last row has the data of the first, which is erased.
    shell.write("t.csv", table("new", 0..12_000).replace("new11999", "old0"));
    let said = shell.ends_with(1, "-C job import t.csv --force");
    assert!(said.contains("too many to compare") && said.contains("--new-rows"), "{said}");
    shell.ok("-C job import t.csv --force --new-rows public");
}

#[test]
fn an_edit_on_an_older_branch_takes_a_record_as_private_once_any_branch_has() {
    for edit in [
        "set t 2 id=9",
        "sql 'update t set id = 9 where id = 2'",
        "sql 'update t set name = (select name from t where id = 2) where id = 1'",
    ] {
        let shell = Shell::new();
        shell.import("id,name\n1,Ann\n2,PRIVATE\n3,Ann\n");
        for line in ["branch side", "access private t 2", "switch side"] {
            shell.ok(line);
        }
        shell.run(edit);
        shell.ok("set t 3 name=Anna");
        shell.ok("publish site");
        assert_nothing_gets_out(&shell);
    }
}

#[test]
fn a_source_that_is_numbered_afresh_as_a_column_changes_in_every_row_is_asked_about() {
    let table = |names: &str, day: u32| {
        let rows = names.split(' ').zip(1..).map(|(name, id)| format!("{id},{name},day {day}\n"));
        format!("id,name,stamp\n{}", String::from_iter(rows))
    };
    let shell = with_decisions(&table("Ann PRIVATE ERASED Di Ed Flo Gus", 1), "");
    shell.import(table("Ann PRIVATE ERASED Di Ed Flo Gus", 2));
    shell.write("t.csv", table("ERASED Di Ed Flo Gus Ann PRIVATE", 3));
    assert_asks(&shell, "import t.csv", "--new-rows");
}

#[test]
fn a_file_that_is_imported_into_the_wrong_type_is_asked_about() {
    let shell = with_secrets();
    shell.write("z.csv", "id,name,pay\n90,Zed,1\n").ok("import z.csv --new-rows public");
    assert_asks(&shell, "import t.csv --type z", "--ignore ssn");
    assert_asks(&shell, "import t.csv --type z --ignore ssn --ignore hide", "--new-rows");
    shell.write("z.csv", "id,name,pay\n90,Zed,1\n2,Other,5\n").ok("import z.csv");
}

#[test]
fn a_clone_of_a_site_that_has_private_records_asks_before_it_releases_new_ids() {
    let mut shell = with_decisions("id,name\n1,Ann\n2,PRIVATE\n3,ERASED\n", "");
    shell.environment.push(("ATTESTORY_SIGNING_KEY", shell.ok("key --secret")));
    for line in ["clone site job", "-C job import t.csv"] {
        shell.ok(line);
    }
    assert_asks(&shell, "-C job publish site", "--new-rows");
    for line in ["-C job rm t 2 3", "-C job set t 1 name=Anna", "-C job publish site"] {
        shell.ok(line);
    }
}

#[test]
fn an_export_of_a_draft_asks_about_a_record_that_is_private_now() {
    let shell = Shell::new();
    shell.import("id,name\n1,Ann\n2,PRIVATE\n");
    shell.ok("access private t 2");
    assert!(shell.ends_with(1, "export --at HEAD~ -o old.csv").contains("--private"));
    assert!(shell.ok("export --at HEAD~ --format csv --private").contains("PRIVATE"));
}
