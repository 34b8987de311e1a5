//! A history from dated files and from git, and what its dates look like.

use insta::assert_snapshot;
use serde_json::Value;

use crate::shell::Shell;

/// Runs a script in the repository `scraper`, where `save DAY MESSAGE` commits all as of that day of January 2020.
fn in_git(shell: &Shell, script: &str) {
    let start = r#"mkdir -p scraper; cd scraper; git init -q -b main
        git config user.name Scraper; git config user.email scraper@example.org
        save() { git add -A; git commit -q --date "2020-01-$1T12:00:00Z" -m "$2"; }"#;
    let output = shell.script(&format!("{start}\n{script}"), "").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn shell_with_git() -> Shell {
    let mut shell = Shell::new();
    shell.environment.push(("PATH", std::env::var("PATH").unwrap()));
    shell
}

fn log(shell: &Shell) -> Vec<String> {
    let describe = |line: &str| {
        let commit: Value = line.parse().unwrap();
        Some(format!(
            "{:.10} {} {}",
            commit["asOf"].as_str()?,
            commit["author"].as_str()?,
            commit["message"].as_str()?
        ))
    };
    shell.ok("log --json").lines().rev().filter_map(describe).collect()
}

#[test]
fn dated_files_become_a_published_archive() {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("old")).unwrap();
    let files = [
        ("01", "id,n\na,1\n"),
        ("02", "id,n\na,1\n"),
        ("03", "id,n\na,1\na,2\n"),
        ("04", "id,n,m\na,2,x\n"),
    ];
    for (month, text) in files {
        shell.write(&format!("old/prices-2020-{month}-14.csv"), text);
    }
    assert_snapshot!(shell.transcript(
        "import --each old
         import --each old --skip-refused
         import --each old
         publish site --each --dry-run
         publish site --each
         log
         log --from site --key $KEY
         history prices a --from site --key $KEY
         export --from site --key $KEY --at 2020-03-31 --format csv
         export --at 2019-12-31
         prove prices a --at 2020-02-01 > proof.json
         verify proof.json --key $KEY
         rm prices a --date 14/05/2020"
    ));
    shell.ok("clone site copy");
    for command in ["log", "history prices a"] {
        assert!(
            shell
                .ok(&format!("-C copy --json {command}"))
                .contains(r#""asOf":"2020-01-14T00:00:00.000Z""#)
        );
    }
    assert!(shell.has("site/index.html", "As of 2020-01-14, says the publisher"));
}

#[test]
fn a_file_is_followed_through_renames_merges_and_a_deletion() {
    let shell = shell_with_git();
    in_git(
        &shell,
        r#"(echo id,n; seq -f 'row%g,1' 20) > ./--old.csv; save 01 'First'
        echo x > other; save 02 'Not ours'
        mkdir data; mv ./--old.csv data/t.csv; echo a,1 >> data/t.csv; save 03 'Moved'
        git switch -qc side; echo b,1 >> data/t.csv; save 04 'Draft'; echo c,1 >> data/t.csv; save 05 'Draft'
        git switch -q main; git merge -q --no-ff --no-commit side; save 06 'Merged'"#,
    );
    assert_eq!(shell.json("import --git scraper data/t.csv")["committed"], 3);
    assert_eq!(
        log(&shell),
        ["2020-01-01 Scraper First", "2020-01-03 Scraper Moved", "2020-01-06 Scraper Merged"]
    );

    in_git(
        &shell,
        "cp data/t.csv ../kept; rm data/t.csv; save 07 Lost; mv ../kept data/t.csv; echo d,1 >> data/t.csv; save 08 Back",
    );
    assert_eq!(shell.json("import --git scraper data/t.csv")["committed"], 1);
    in_git(
        &shell,
        r#"echo e,1 >> data/t.csv; save 09 Later; git clone -q --depth 1 "file://$PWD" ../shallow"#,
    );
    assert_eq!(
        [0, 1].map(|_| shell.json("import --git shallow data/t.csv")["committed"].clone()),
        [1, 0]
    );
    assert_eq!(shell.ok("export --at 2020-01-07 --format csv").lines().count(), 24);
    in_git(
        &shell,
        r#"echo f,1 >> data/t.csv; save 04 'Slow clock'; git clone -q --depth 1 "file://$PWD" ../slow"#,
    );
    let added =
        |clone| shell.json(&format!("import --git {clone} data/t.csv"))["committed"].clone();
    assert_eq!(["slow", "slow", "shallow"].map(added), [1, 0, 0]);
    for wrong in ["scraper data", "scraper missing.csv", "nowhere t.csv"] {
        assert_eq!(shell.run(&format!("import --git {wrong}")).status.code(), Some(2), "{wrong}");
    }
}

#[test]
fn nothing_in_a_repository_is_run_or_taken_as_an_option() {
    let shell = shell_with_git();
    in_git(
        &shell,
        r#"printf 'id\na\n' > './--output=ran*.csv'; echo '* diff=x filter=x' > .gitattributes; save 01 '$(touch ran)'
        for name in core.pager core.fsmonitor diff.external diff.x.textconv diff.x.command filter.x.smudge gpg.program; do
            git config "$name" 'touch ran; true'
        done
        git config log.showSignature true"#,
    );
    shell.ok("import --type t --git scraper -- --output=ran*.csv");
    assert_eq!(log(&shell), ["2020-01-01 Scraper $(touch ran)"]);
    assert!(
        !shell.files("").iter().any(|path| path
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with("ran"))
    );
}

#[test]
fn a_clone_of_the_site_does_not_import_the_archive_again() {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("old")).unwrap();
    let snapshot =
        |day| shell.write(&format!("old/2020-01-0{day}.csv"), format!("id,n\na,{day}\n"));
    snapshot(1);
    snapshot(2).ok("import --each old --type t");
    shell.ok("publish site --each");
    snapshot(3).ok("clone site copy");
    let imported = shell.json("-C copy import --each old --type t");
    assert!(imported["committed"] == 1 && imported["older"] == 2, "{imported}");
}

#[test]
fn several_files_in_git_make_one_timeline_through_returns_and_rewrites() {
    let shell = shell_with_git();
    in_git(
        &shell,
        r#"table() { (echo id,n; seq -f "row%g,$2" 20) > $1; }
        table first.csv 1; table beds.csv 1; save 01 One
        rm first.csv; table latest.csv 2000; save 02 'Rename, with every row changed'
        cp latest.csv 2020-01-02.csv; rm latest.csv; table beds.csv 3; save 03 Delete
        cp 2020-01-02.csv latest.csv; save 04 Restore
        table latest.csv 5; table beds.csv 5; save 05 Both
        rm beds.csv; printf 'code\nx\n' > wards.csv; save 06 Replace"#,
    );
    let import = "import --git scraper latest.csv beds.csv";
    assert!(shell.ok(&format!("{import} --dry-run")).contains("would add 4 commits"));
    shell.ok(import);
    let messages = Vec::from_iter(log(&shell).into_iter().map(|it| it[19..22].to_owned()));
    assert_eq!(messages, ["One", "Ren", "Del", "Bot"]);
    assert!(shell.ok("get latest row1 --at 2020-01-01").contains(r#""n":1}"#));
    let notes = String::from_utf8(shell.run("import --git scraper wards.csv").stderr).unwrap();
    assert!(notes.contains("which also deleted beds.csv"), "{notes}");
}
