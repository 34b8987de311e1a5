//! Each way in which withheld data could come back, or never go.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;

use crate::shell::Shell;

const PEOPLE: &str = "id,code,email,seen\np1,c1,ADDRESS@example.org,1\np2,c2,other@example.org,1\n";

fn published() -> Shell {
    let shell = Shell::new();
    shell.write("t.csv", PEOPLE).ok("import t.csv --key id");
    shell.ok("publish site --downloads");
    assert_is_in(&shell, "ADDRESS", &[".attestory", "site"]);
    shell
}

/// Shows that the search can find what a test is about to erase.
#[track_caller]
fn assert_is_in(shell: &Shell, marker: &str, places: &[&str]) {
    for place in places {
        assert!(shell.has(place, marker), "{place} lacks {marker}");
    }
}

#[track_caller]
fn assert_is_nowhere(shell: &Shell, marker: &str, places: &[&str]) {
    for place in places {
        assert!(!shell.has(place, marker), "{place} has {marker}");
    }
}

/// A merge that mends an invalid record writes twice, and no version names its first leaves.
#[test]
fn a_leaf_that_is_only_the_base_of_a_patch_is_erased() {
    for id in ["r1", "new"] {
        let shell = Shell::new();
        let rows = String::from_iter((0..300).map(|n| format!("r{n},1,filler text number {n}\n")));
        shell.write("t.csv", format!("id,n,text\n{rows}"));
        shell.write("loose.json", r#"{"properties":{"n":{"type":"integer"}}}"#);
        shell.write("strict.json", r#"{"properties":{"n":{"type":"integer","maximum":100}}}"#);
        shell.ok("import t.csv --key id --schema loose.json");
        shell.ok("switch -c other");
        shell.update(format!("id,n,text\n{id},1,SECRET\nr2,500,x\n"));
        shell.ok("switch main");
        shell.update("id,n,text\nr3,2,ours\n");
        shell.ok("schema set t strict.json");
        shell.refused("merge other");
        shell.ok("resolve --ours");

        assert_is_in(&shell, "SECRET", &[".attestory"]);
        shell.ok(&format!("withhold t {id} --reason Asked --yes"));
        assert_is_nowhere(&shell, "SECRET", &[".attestory"]);
        assert!(shell.refused(&format!("get t {id}")).contains("is withheld"));
        assert!(shell.ok("get t r3").contains("ours"));
        ["fsck", "gc", "publish site --downloads"].iter().for_each(|line| drop(shell.ok(line)));
        assert_is_nowhere(&shell, "SECRET", &[".attestory", "site"]);
    }
}

#[test]
fn an_edit_by_someone_who_had_not_heard_is_erased_when_it_arrives() {
    for source in ["remote", "site"] {
        let shell = published();
        shell.ok("push ./remote");
        shell.ok(&format!("clone {source} colleague"));
        shell.write("edit.csv", "id,code,email,seen\np1,c1,ADDRESS@example.org,2\n");
        shell.ok("-C colleague import edit.csv --type t --update");
        assert_is_in(&shell, "ADDRESS", &["remote", "colleague"]);
        shell.ok("withhold t p1 --reason Asked --yes");
        if source == "remote" {
            shell.ok("-C colleague push");
            shell.ok("pull");
            shell.ok("push");
            assert_is_nowhere(&shell, "ADDRESS", &["remote"]);
        } else {
            shell.ok("pull colleague");
        }
        shell.ok("publish");
        shell.ok("-C colleague pull");
        assert_is_nowhere(&shell, "ADDRESS", &[".attestory", "site", "colleague"]);
        ["fsck", "fsck --from site", "-C colleague fsck"].iter().for_each(|it| drop(shell.ok(it)));
    }
}

#[test]
fn later_data_under_a_withheld_id_is_kept_out_until_the_owner_allows_it() {
    let shell = published();
    shell.ok("withhold t p1 --reason Asked --yes");
    shell.write("t.csv", PEOPLE.replace(",1\n", ",2\n"));
    let returned = json!([{"type": "t", "id": "p1", "fate": "keptOut"}]);
    assert_eq!(shell.json("import t.csv")["returned"], returned);
    shell.ok("publish");
    shell.ok("push ./remote");
    assert_is_nowhere(&shell, "ADDRESS", &["site", ".attestory", "remote"]);

    shell.write("t.csv", PEOPLE.replace(",1\n", ",3\n"));
    assert_snapshot!(shell.transcript(
        "access public t --all
         import t.csv
         get t p1
         access public t p1
         import t.csv
         publish"
    ));
    assert!(shell.ok("get t p1 --from site").contains("ADDRESS"));
    assert!(shell.refused("get t p1 --from site --at v1.0.0").contains("is withheld"));
}

#[test]
fn a_site_has_later_data_under_a_reopened_id_only_if_it_was_released_later() {
    for is_released_first in [true, false] {
        let shell = published();
        let release = |email: &str| {
            shell.add_public(format!("id,code,email,seen\np3,c3,{email},1\n"));
            shell.ok("publish");
        };
        shell.ok("push ./remote");
        shell.ok("clone remote colleague");
        if is_released_first {
            release("OLD@example.org");
        }
        // The colleague knows of no release with the record, so the withholding is not for the log.
        shell.write("edit.csv", "id,code,email,seen\np3,c3,OLD@example.org,2\n");
        shell.ok("-C colleague import edit.csv --type t --update");
        assert_is_in(&shell, "OLD@", &["colleague"]);
        shell.ok("-C colleague withhold t p3 --reason Asked --yes --local");
        shell.ok("-C colleague access public t p3");

        shell.ok("-C colleague push");
        if !is_released_first {
            shell.ok("pull remote");
            release("NEW@example.org");
        }

        // The site cannot say whether its release came before the erasure, but the owner knows.
        shell.ok("-C colleague pull site");
        assert_eq!(shell.has("colleague", "NEW@"), !is_released_first);
        shell.ok("-C colleague push");
        shell.ok("pull remote");
        shell.ok("publish");
        shell.ok("push");
        shell.ok("-C colleague pull site");
        assert_is_nowhere(&shell, "OLD@", &[".attestory", "site", "remote", "colleague"]);
        assert_eq!(shell.has("site", "NEW@"), !is_released_first);
    }
}

#[test]
fn a_row_that_is_kept_out_is_never_stored_again_under_any_key() {
    let shell = published();
    shell.ok("withhold t p1 --reason Asked --keep-out --yes");
    shell.write("t.csv", PEOPLE.replace(",1\n", ",2\n"));
    for (key, id) in [("id", "p1"), ("code", "c1")] {
        let imported = shell.json(&format!("import t.csv --key {key} --new-rows public"));
        assert_eq!(imported["returned"], json!([{"type": "t", "id": id, "fate": "keptOut"}]));
        shell.ok("publish");
        assert_is_nowhere(&shell, "ADDRESS", &[".attestory", "site"]);
    }
}

#[test]
fn a_row_is_followed_across_a_change_of_key() {
    for (named, other) in [("c1", "p1"), ("p1", "c1")] {
        let shell = published();
        shell.ok("import t.csv --key code");
        shell.ok("publish");
        let withheld = shell.json(&format!("withhold t {named} --reason Asked --yes"));
        shell.ok("publish");
        assert_is_nowhere(&shell, "ADDRESS", &[".attestory", "site"]);
        assert_eq!(withheld["otherIds"], json!([{"type": "t", "of": named, "id": other}]));
        assert!(shell.ok("get t p2 --from site --at v1.0.0").contains("other@"));
        shell.ok("fsck --from site");
    }
}

#[test]
fn a_private_row_stays_private_under_another_key() {
    let without_it = "id,code,email,seen\np2,c2,other@example.org,1\n";
    let scripts = [
        "rm t --all; import t.csv --key code",
        "import without.csv --type t --key code; import t.csv",
        "import without.csv --type t; import t.csv --key code",
        "rm t --all; import without.csv --type t --key code; import t.csv",
        "switch -c side; import without.csv --type t --key code; switch main; merge side; import t.csv",
    ];
    for script in scripts {
        let shell = Shell::new();
        shell.write("without.csv", without_it).write("t.csv", PEOPLE).ok("import t.csv --key id");
        shell.ok("access private t p1");
        shell.ok("publish site --downloads");
        for line in script.split("; ") {
            let output = shell.run(line);
            if !output.status.success() {
                assert!(String::from_utf8_lossy(&output.stderr).contains("--new-rows"), "{script}");
                shell.ok(&format!("{line} --new-rows private"));
            }
        }
        shell.ok("publish");
        assert!(!shell.has("site", "ADDRESS"), "{script}");
        assert!(shell.ok("get t c1").contains("ADDRESS"), "{script}");
    }
}

#[test]
fn an_erasure_is_not_finished_while_the_history_of_git_has_the_site() {
    let (shell, withhold) = (published(), "withhold t p1 --reason Asked --yes");
    let git = |script: &str| assert!(shell.script(script, "").output().unwrap().status.success());
    let commit = "git init -q && git add site && git -c user.name=T -c user.email=t@example.org commit -qm Site";
    git(commit);
    assert!(shell.refused(withhold).contains("git repository"));
    assert_is_nowhere(&shell, "ADDRESS", &["site"]);
    fs::remove_dir_all(shell.path(".git")).unwrap();
    git(commit);
    shell.ok(withhold);
}

#[test]
fn a_slow_export_learns_of_a_withholding_and_reports_no_damage() {
    let shell = Shell::new();
    let rows = String::from_iter((0..60_000).map(|n| format!("r{n:05},text number {n}\n")));
    shell.import(format!("id,text\n{rows}"));
    shell.ok("withhold t r00000 --reason Earlier --yes");
    let mut export = shell.command("export");
    export.env("RAYON_NUM_THREADS", "2").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut export = export.spawn().unwrap();
    export.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();

    shell.ok("withhold t r59999 --reason Asked --yes");
    let output = export.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("number 59998") && !text.contains("number 59999"));
}

#[test]
fn many_records_are_withheld_at_once_or_not_at_all() {
    let shell = Shell::new();
    shell.import("id,text\na,ONE\nb,TWO\nc d,THREE\né,FOUR\nkept,FIVE\n");
    shell.write("ids", "\u{feff}c d\r\n\r\né\r\n").write("wrong", "a\nx\ny\n");
    ["ONE", "TWO", "THREE", "FOUR"].iter().for_each(|it| assert!(shell.has(".attestory", it)));
    assert_snapshot!(shell.transcript(
        "withhold t --ids wrong --reason Asked --yes
         get t a
         withhold t a b --ids ids --reason Asked --yes
         export --format csv"
    ));
    ["ONE", "TWO", "THREE", "FOUR"].iter().for_each(|it| assert!(!shell.has(".attestory", it)));
}

#[test]
fn a_withhold_that_meets_damage_records_nothing() {
    let shell = published();
    shell.write("other.csv", "id\nx\n").ok("import other.csv");
    let state = fs::read(shell.path(".attestory/state")).unwrap();
    for path in shell.files(".attestory/segments") {
        let sound = shell.flip_a_byte(&path);
        shell.refused("withhold t p1 --reason Asked --yes");
        assert!(fs::read(shell.path(".attestory/state")).unwrap() == state);
        fs::write(path, sound).unwrap();
    }
}

#[test]
fn the_key_column_by_which_a_row_is_kept_out_keeps_its_name() {
    let shell = published();
    shell.ok("withhold t p1 --reason Asked --keep-out --yes");
    assert!(shell.refused("column rename t id pid").contains("recognised by \"id\""));
    let returned = &shell.json("import t.csv --key code --new-rows public")["returned"];
    assert_eq!(*returned, json!([{"type": "t", "id": "c1", "fate": "keptOut"}]));
    shell.ok("publish");
    assert_is_nowhere(&shell, "ADDRESS", &[".attestory", "site"]);
}

#[test]
fn a_row_is_followed_across_the_renaming_of_a_key_column() {
    for named in ["c1", "p1"] {
        let shell = Shell::new();
        shell.write("t.csv", "id,email\np1,ADDRESS\np2,other\n").ok("import t.csv --key id");
        shell.write("t.csv", PEOPLE.replacen("id", "pid", 1));
        ["pid", "code"].iter().for_each(|key| drop(shell.ok(&format!("import t.csv --key {key}"))));
        assert_is_in(&shell, "ADDRESS", &[".attestory"]);
        shell.ok(&format!("withhold t {named} --reason Asked --yes"));
        assert_is_nowhere(&shell, "ADDRESS", &[".attestory"]);
        assert!(shell.ok("get t p2 --at HEAD~2").contains("other"));
    }
}

#[test]
fn a_row_that_only_had_the_same_row_number_is_not_erased() {
    let shell = Shell::new();
    shell.write("t.csv", "n,name\n1,ANN\n2,BOB\n3,CY\n").ok("import t.csv --key n");
    shell.write("t.csv", "n,name\n1,BOB\n2,CY\n").ok("import t.csv --key name");
    shell.ok("withhold t BOB --reason Asked --yes");
    assert_eq!(shell.ok("export --at HEAD~2 --format csv"), "n,name\n1,ANN\n3,CY\n");
}

#[test]
fn what_an_erasure_could_not_reach_is_warned_of() {
    let shell = published();
    shell.write("t.csv", "uid,email\nu1,ADDRESS@example.org\n").ok("import t.csv --key uid");
    assert_snapshot!(shell.transcript(
        "withhold t u1 --reason Asked --yes
         withhold T p1 --reason Asked --yes
         withhold t p1 --reason Asked --yes --local
         fsck --from site --key $KEY
         publish --no-release
         fsck --from site --key $KEY"
    ));
}

#[test]
fn an_owner_can_pull_from_a_contributor_who_has_erased_its_own_edit() {
    let shell = published();
    shell.ok("clone site colleague");
    shell
        .write("edit.csv", PEOPLE.replace(",1\n", ",2\n"))
        .ok("-C colleague import edit.csv --type t");
    assert_is_in(&shell, "ADDRESS", &["colleague"]);
    for line in [
        "withhold t p1 --reason Asked --yes",
        "publish",
        "-C colleague pull",
        "pull colleague",
        "publish",
    ] {
        shell.ok(line);
    }
    assert!(shell.ok("get t p2 --from site").contains(r#""seen":2"#));
    assert_is_nowhere(&shell, "ADDRESS", &[".attestory", "site", "colleague"]);
}
