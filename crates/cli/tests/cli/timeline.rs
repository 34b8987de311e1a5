//! Dates for each table, retractions, bad nights and corrections.

use crate::shell::Shell;

/// Writes a snapshot of one row for each day of January 2020, whose `n` is that day.
fn write_series(shell: &Shell, folder: &str, stem: &str, days: &[u8]) {
    std::fs::create_dir_all(shell.path(folder)).unwrap();
    for day in days {
        shell.write(
            &format!("{folder}/{stem}_2020-01-{day:02}.csv"),
            format!("X,id,n\n1,a,{day}\n"),
        );
    }
}

#[track_caller]
fn n_at(shell: &Shell, slug: &str, at: &str, source: &str) -> String {
    let exported = shell.ok(&format!("export --type {slug} --at {at} --format csv {source}"));
    let sql = format!("sql 'select id, n from {slug}' --at {at} --format csv {source}");
    assert_eq!(shell.ok(&sql), exported);
    exported.trim().rsplit(',').next().unwrap().into()
}

#[test]
fn a_date_is_looked_up_for_each_type() {
    for is_together in [true, false] {
        let shell = Shell::new();
        write_series(&shell, "old", "wards", &[1, 8, 15]);
        write_series(&shell, if is_together { "old" } else { "more" }, "visits", &[8, 10]);
        let planned = shell.ok("import --each old --ignore X --dry-run");
        assert!(planned.contains("with the key id") && planned.contains("would add"), "{planned}");
        assert_eq!(shell.ok("log").lines().count(), 1);
        shell.ok("import --each old --ignore X");
        (!is_together).then(|| shell.ok("import --each more --ignore X"));
        shell.ok("publish site --each");
        assert_eq!(shell.ok("log").lines().count(), if is_together { 5 } else { 6 });
        for source in ["", "--from site"] {
            assert_eq!(n_at(&shell, "wards", "2020-01-09", source), "8");
            assert_eq!(n_at(&shell, "visits", "2020-01-09", source), "8");
            assert_eq!(n_at(&shell, "wards", "2020-01-20", source), "15");
            assert!(
                shell
                    .refused(&format!("get visits a --at 2020-01-07 {source}"))
                    .contains("2020-01-08")
            );
            let whole = shell.run(&format!("export --at 2020-01-09 {source}"));
            assert_eq!(whole.status.success(), is_together);
            assert_eq!(String::from_utf8_lossy(&whole.stderr).contains("--type"), !is_together);
            shell.ok(&format!("export --at 2020-01-20 {source}"));
        }
        assert!(shell.ok("import --each old").contains("Added 0 commits"));
    }
}

#[test]
fn a_release_of_two_archives_is_as_of_the_later() {
    let shell = Shell::new();
    write_series(&shell, "old", "wards", &[15]);
    write_series(&shell, "more", "visits", &[8]);
    shell.all_ok(&["import --each old", "import --each more", "publish site"]);
    shell.refused("export --from site --type wards --at 2020-01-09");
}

#[test]
fn an_ignored_column_that_only_counts_the_rows_is_no_secret() {
    for (cell, status) in [("1", 0), ("4711", 1)] {
        let shell = Shell::new();
        shell.write("t.csv", format!("X,id\n{cell},a\n")).ok("import t.csv --ignore X");
        shell.write("u.csv", "id\nb\n").ends_with(status, "import u.csv");
    }
}

#[test]
fn files_that_may_be_one_table_under_two_names_are_asked_about() {
    for (stem, days) in [("beds", [20].as_slice()), ("wards (1)", &[8])] {
        let shell = Shell::new();
        write_series(&shell, "old", "wards", &[1, 8, 15]);
        write_series(&shell, "old", stem, days);
        assert!(shell.refused("import --each old").contains("--type"));
    }
}

#[test]
fn a_commit_that_changes_no_record_keeps_the_date() {
    let shell = Shell::new();
    shell.write("t.csv", "id,n\na,1\n");
    shell.all_ok(&["import t.csv --date 2020-03-15", "meta set name X", "publish site"]);
    assert_eq!(n_at(&shell, "t", "2020-03-15", "--from site"), "1");
    assert!(shell.has("site/index.html", "Data as of 2020-03-15. Published"));
    assert!(shell.has("site/index.html", format!("Key <code>{}", shell.ok("key").trim())));
}

#[test]
fn a_key_that_is_new_each_night_is_not_chosen() {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("old")).unwrap();
    for day in 1..4 {
        let rows = String::from_iter((0..20).map(|n| format!("{day}{n:03},s{n},{}\n", n % 3)));
        shell.write(&format!("old/t-2020-01-0{day}.csv"), format!("id,shelter_id,beds\n{rows}"));
    }
    assert!(shell.ok("import --each old").contains("with the key shelter_id"));
}

#[test]
fn a_retracted_release_is_passed_over_and_shows_its_notice() {
    let shell = Shell::new();
    write_series(&shell, "old", "t", &[1, 2]);
    shell.all_ok(&[
        "import --each old --ignore X",
        "publish site --each --downloads",
        "publish copy",
    ]);
    shell.write("proof.json", shell.ok("prove t a")).ok("set t a n=77");
    assert!(
        shell.ok("retract v1.1.0 --reason 'Counted <twice>'").contains("latest release is v1.0.0")
    );
    shell.ok("retract v1.1.0 --reason Repeated-notice");
    shell.refused("retract HEAD --reason Draft");
    let says_it = |line: &str| {
        let output = shell.run(line);
        assert!(output.status.success(), "{line}");
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            .contains("Counted <twice>")
    };
    for source in ["--from site", "--from copy"] {
        for at in ["HEAD", "latest", "2020-01-05"] {
            assert_eq!(n_at(&shell, "t", at, source), "1");
        }
        assert_eq!(n_at(&shell, "t", "v1.1.0", source), "2");
        for line in [
            "log",
            "show v1.1.0",
            "get t a --at v1.1.0",
            "export --at v1.1.0",
            "verify proof.json",
            "sql 'select retracted from _log'",
            r#"sql 'select * from "t@v1.1.0"'"#,
        ] {
            assert!(says_it(&format!("{line} {source}")), "{line}");
        }
        shell.ok(&format!("fsck {source}"));
    }
    assert_eq!(n_at(&shell, "t", "2020-01-05", ""), "1");
    assert!(
        shell.has("site/latest/t.csv", "a,1") && shell.has("site/feed.xml", "v1.1.0 is retracted")
    );
    assert!(
        shell.has("site/index.html", "Counted &lt;twice&gt;")
            && !shell.has("site", "Repeated-notice")
    );

    shell.all_ok(&["publish", "clone site clone", "-C clone fsck"]);
    assert_eq!(n_at(&shell, "t", "latest", "--from site"), "77");
    assert!(says_it("-C clone log") && says_it("history t a --from site"));
    shell.all_ok(&["retract v1.0.0 --reason Also", "retract v1.2.0 --reason Also"]);
    assert!(shell.refused("export --from site").contains("every release has been retracted"));
}

#[test]
fn erasures_are_in_a_table_and_in_the_feed() {
    let shell = Shell::new();
    shell.import("id,n\nann,1\nbo,2\n");
    shell.ok("publish site");
    shell.import("id,n\nann,1\nbo,2\ncy,3\n");
    shell.all_ok(&["withhold t ann --reason Asked --yes", "withhold t cy --reason Asked --yes"]);
    let ids = |flags| shell.ok(&format!("sql 'select id from _withheld' --format csv {flags}"));
    assert_eq!([ids("--from site"), ids("--public")], ["id\nann\n"; 2]);
    assert_eq!(ids("--private"), "id\nann\ncy\n");
    shell.refused("sql 'select id from _withheld' --format csv");
    shell.ok("key rotate");
    assert!(
        shell.has("site/feed.xml", "1 record erased")
            && shell.has("site/feed.xml", "a change of key")
    );
    assert!(!shell.has("site/feed.xml", "ann"));
}

#[test]
fn a_nightly_archive_gets_over_a_bad_night() {
    let shell = Shell::new();
    write_series(&shell, "old", "t", &[1]);
    shell.ok("import --each old --ignore X");
    shell.all_ok(&["check add small --sql 'select _id from t where n = 4'", "publish site --each"]);
    shell.write("old/t_2020-01-02.csv", "<html>\n<p>Busy</p>\n").refused("import --each old");
    write_series(&shell, "old", "t", &[3, 4]);
    assert!(shell.ok("import --each old").contains("1 refused"));
    assert!(shell.refused("publish --each").contains("but not the newest"));
    assert_eq!(n_at(&shell, "t", "latest", "--from site"), "3");
    write_series(&shell, "old", "t", &[5, 6]);
    shell.all_ok(&["import --each old", "publish --each"]);
    let days = ["02", "04", "05", "06"]
        .map(|day| n_at(&shell, "t", &format!("2020-01-{day}"), "--from site"));
    assert_eq!(days, ["1", "3", "5", "6"]);
}

#[test]
fn a_snapshot_undoes_no_edit_unasked() {
    let source = |n: u8| format!("id,name,n\na,Alby Gren,{n}\nb,Brock,1\n");
    for (edit, kept) in [
        ("set t a name=Alby", "a,Alby,3\nb,Brock,1\n"),
        ("import fix.csv --type t --patch", "a,Alby,3\nb,Brock,1\n"),
        ("rm t b", "a,Alby Gren,3\n"),
        (
            "sql 'insert into t values (:a, :b, 1)' --param a=c --param b=Crag",
            "a,Alby Gren,3\nb,Brock,1\nc,Crag,1\n",
        ),
    ] {
        let shell = Shell::new();
        shell.import(source(1));
        shell.write("fix.csv", "id,name\na,Alby\n").all_ok(&[edit, "meta set name X"]);
        let said = shell.write("t.csv", source(2)).refused("import t.csv");
        assert!(said.contains("--via") && said.contains("--force"), "{said}");
        shell.ok("import t.csv --via upstream");
        shell.import(source(3));
        assert_eq!(shell.ok("export --format csv"), format!("id,name,n\n{kept}"));

        shell.ok("shaping t --forget via");
        shell.write("t.csv", source(4)).ok("import t.csv --force");
        shell.import(source(5));
        assert_eq!(shell.ok("export --format csv"), source(5));
    }
    let shell = Shell::new();
    shell.import(source(1));
    shell.ok("set t a name=Alby");
    shell.import(source(2).replace(" Gren", ""));
    shell.import(source(3));
}

#[test]
fn each_snapshot_that_comes_through_a_branch_gets_a_release() {
    let shell = Shell::new();
    write_series(&shell, "old", "t", &[1]);
    shell.ok("import --each old --ignore X --via upstream");
    shell.ok("sql 'insert into t values (:id, 0)' --param id=b --date 2020-01-01");
    shell.ok("publish site");
    write_series(&shell, "old", "t", &[2, 3]);
    shell.ok("import --each old");
    assert!(shell.ok("publish --each").contains("2 releases"));
    assert_eq!(shell.ok("export --from site --at 2020-01-02 --format csv"), "id,n\na,2\nb,0\n");
}

#[test]
fn snapshots_keep_their_dates_after_a_later_correction() {
    let shell = Shell::new();
    write_series(&shell, "old", "t", &[1]);
    shell.ok("import --each old --ignore X --via upstream");
    shell.ok("sql 'insert into t values (:id, 0)' --param id=b");
    write_series(&shell, "old", "t", &[2, 3]);
    shell.all_ok(&["import --each old", "publish site --each"]);
    for source in ["", "--from site"] {
        let at = |day| shell.ok(&format!("export --at 2020-01-0{day} --format csv {source}"));
        assert_eq!([1, 2, 3].map(at), ["id,n\na,1\n", "id,n\na,2\nb,0\n", "id,n\na,3\nb,0\n"]);
    }
}

#[test]
fn an_edit_is_not_dated_before_the_rows_that_it_keeps() {
    let shell = Shell::new();
    write_series(&shell, "old", "t", &[1, 9]);
    shell.all_ok(&["import --each old --ignore X", "set t a n=5"]);
    assert!(shell.ends_with(2, "set t a n=0 --date 2020-01-05").contains("2020-01-09"));
    assert!(
        shell.ends_with(2, "sql 'update t set n = 7' --date 2020-01-05").contains("2020-01-09")
    );
    shell.ok("set t a n=0 --date 2020-01-09");
}

#[test]
fn a_publisher_is_told_when_retracted_rows_are_still_the_latest() {
    let shell = Shell::new();
    write_series(&shell, "old", "t", &[1, 2]);
    shell.all_ok(&["import --each old --ignore X", "publish site --each"]);
    shell.ok("retract v1.1.0 --reason Wrong");
    assert!(shell.ok("publish").contains("is retracted"));
    for (edit, is_told) in [("meta set name X", true), ("set t a n=1", false)] {
        shell.ok(edit);
        let notes = shell.run("publish").stderr;
        assert_eq!(String::from_utf8_lossy(&notes).contains("same rows of t as v1.1.0"), is_told);
    }
}
