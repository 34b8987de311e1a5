use std::process::Stdio;

use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn import_diff_publish_and_prove() {
    let shell = Shell::new();
    shell.write(
        "march.csv",
        "tag,species,height,planted\nT1,oak,24.50,1911-03-14\nT2,lime,17,1962-11-02\nT3,ash,21,\n",
    );
    shell.write("august.csv", "tag,species,height,planted\nT1,oak,24.5,1911-03-14\nT2,lime,17.5,\nT4,rowan,2,2026-03-02\n");
    assert_snapshot!(shell.transcript(
        "publish site
         import march.csv --type trees -m March
         prove trees T1
         publish
         publish site
         import august.csv --type trees -m August
         import august.csv --type trees
         diff
         diff --json
         diff v1.0.0 --stat
         diff --stat --json
         prove trees T4 --at HEAD
         publish
         publish
         log
         show v1.0.0
         get trees T3
         get trees T3 --at HEAD~
         get shrubs T3
         get trees T3 --at v9.0.0
         export --format csv
         export --at 1.0.0
         prove trees T2 > lime.json
         verify lime.json --key $KEY
         verify lime.json
         prove trees T3 > ash.json
         verify ash.json --key $KEY
         fsck"
    ));
}

#[test]
fn a_revision_can_be_the_start_of_a_commit_id_or_version_hash() {
    let shell = Shell::new();
    shell.import("id\na\n");
    let first = shell.json("show");
    shell.import("id\nb\n");
    let (commit, version) = (first["commit"].as_str().unwrap(), first["version"].as_str().unwrap());
    for name in [&commit[..10], &version[..15], &version[5..15], "main~1", "HEAD~"] {
        assert_eq!(shell.json(&format!("show {name}")), first);
    }
    shell.refused("show HEAD~3");
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let shell = Shell::new();
    shell.import((0..30_000).fold("id\n".to_owned(), |csv, n| csv + &format!("row{n}\n")));
    for line in ["export", "diff"] {
        let mut child =
            shell.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
}

#[test]
fn a_diff_has_colour_only_where_it_is_wanted_and_never_the_control_characters_of_data() {
    let shell = Shell::new();
    shell.import("id,note\na\x1b[2J,x\n");
    shell.import("id,note\na\x1b[2J,\u{9b}y\n");
    assert_eq!(shell.ok("diff"), "~ t a\\u001b[2J\n    note: \"x\" → \"\\u009by\"\n");
    let coloured = shell.command("diff").env("CLICOLOR_FORCE", "1").output().unwrap().stdout;
    assert!(String::from_utf8(coloured).unwrap().contains("\x1b[31m\"x\"\x1b[0m"));
}

#[test]
fn concurrent_imports_all_land() {
    let shell = Shell::new();
    shell.import("id\nfirst\n");
    let start = |n| {
        shell
            .write(&format!("{n}.csv"), format!("id\nr{n}\n"))
            .command(&format!("import {n}.csv --type t --update"))
            .stdout(Stdio::null())
            .spawn()
    };
    let children: Vec<_> = (0..8).map(start).collect();
    children.into_iter().for_each(|child| assert!(child.unwrap().wait().unwrap().success()));
    assert_eq!(shell.ok("export").lines().count(), 9);
    shell.ok("fsck");
}
