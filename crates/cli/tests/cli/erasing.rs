//! One `withhold` does the whole job, and erases no one else.

use std::fs;

use serde_json::json;

use crate::services::{Service, get};
use crate::shell::Shell;

const WITHHOLD: &str = "withhold t 2 --reason Asked --yes";

fn released() -> Shell {
    let shell = Shell::new();
    shell.import("id,name\n1,Ann\n2,ERASED\n");
    shell.ok("publish site --downloads=all");
    assert!(shell.has("site", "ERASED"));
    shell
}

#[test]
fn a_record_is_followed_to_the_id_that_an_edit_gave_it() {
    for (flags, edit) in [
        ("--key id", "update t set id = 9 where id = 2"),
        ("--keyless", "update t set n = 1 where id = 2"),
    ] {
        let shell = Shell::new();
        shell
            .write("t.csv", "id,name,n\n1,Ann,0\n2,ERASED,0\n")
            .ok(&format!("import t.csv {flags}"));
        for line in ["publish site", &format!("sql '{edit}'"), "publish"] {
            shell.ok(line);
        }
        let id = shell.json("sql 'select _id from t where length(name) = 6'")["_id"].clone();
        shell.ok(&format!("withhold t {} --reason Asked --yes", id.as_str().unwrap()));
        shell.ok("publish");
        assert!(!shell.has("", "ERASED\"") && !shell.has("site", "ERASED"), "{flags}");
        assert!(shell.has("site", "Ann"));
    }
}

#[test]
fn a_record_is_followed_through_a_revert() {
    let shell = released();
    for line in ["set t 2 id=9", "publish", "revert HEAD", "publish", WITHHOLD] {
        shell.ok(line);
    }
    assert!(shell.has("site", "Ann") && !shell.has("site", "ERASED"));
}

#[test]
fn what_a_colleague_stored_under_another_key_before_hearing_is_erased() {
    let shell = Shell::new();
    shell.write("t.csv", "id,mail,note\n1,ann@x,\n").ok("import t.csv --key id");
    shell.ok("push ./remote");
    shell.ok("clone remote colleague");
    shell.import("id,mail,note\n1,ann@x,\n2,bo@x,ERASED\n");
    shell.write("t.csv", "id,mail,note\n1,ann@x,\n2,bo@x,ERASED too\n");
    shell.ok("-C colleague import t.csv --key mail");
    shell.ok(WITHHOLD);
    assert!(shell.has("colleague", "ERASED"));
    shell.run("-C colleague pull");
    assert!(shell.has("colleague", "ann@x") && !shell.has("colleague", "ERASED"));
}

#[test]
fn an_earlier_row_under_the_named_id_is_erased_though_the_key_has_changed_twice_since() {
    let shell = released();
    shell.import("id,name\n1,Ann\n");
    shell.write("t.csv", "id,name\n1,Ann\n2,ERASED again\n");
    for line in ["import t.csv --key name", "import t.csv --key id", WITHHOLD] {
        shell.ok(line);
    }
    assert!(shell.has("site", "Ann") && !shell.has("site", "ERASED"));
}

#[test]
fn a_row_that_no_link_leads_to_is_listed_and_not_erased() {
    let shell = released();
    shell.import("id,name\n1,Ann\n9,ERASED\n");
    let withheld = shell.json("withhold t 9 --reason Asked --yes");
    assert_eq!(withheld["candidates"], json!([{"type": "t", "of": "9", "id": "2"}]));
    assert!(shell.has("site", "ERASED"));
    shell.ok(WITHHOLD);
    assert!(!shell.has("site", "ERASED"));
}

#[test]
fn the_next_snapshot_does_not_store_the_person_again() {
    let shell = released();
    shell.ok(WITHHOLD);
    shell.import("id,name\n1,Ann\n2,ERASED and moved\n");
    shell.ok("push ./remote");
    assert!(!shell.has("remote", "ERASED") && !shell.has(".attestory", "ERASED"));
}

#[test]
fn the_files_of_a_record_go_with_it_unless_another_has_them() {
    let shell = Shell::new();
    let [own, shared] = ["ERASED scan", "A shared form"].map(|text| {
        shell.write("file", text).ok("file add file");
        json!({"$file": format!("sha256:{}", attestory_tree::Hash::of(text))})
    });
    let rows = json!([{"id": "1", "form": shared}, {"id": "2", "form": shared, "scan": own}]);
    shell.write("t.json", rows.to_string()).ok("import t.json");
    shell.ok("publish site");
    assert!(shell.has("site", "ERASED"));
    shell.ok(WITHHOLD);
    shell.ok("publish");
    assert!(!shell.has("site", "ERASED") && !shell.has(".attestory", "ERASED"));
    assert!(shell.has("site", "A shared form"));
}

#[test]
fn a_server_does_not_hand_out_a_site_that_still_has_the_row() {
    let shell = released();
    let segment = shell.files("site/segments")[0].file_name().unwrap().display().to_string();
    let away = |from: &str, to: &str| fs::rename(shell.path(from), shell.path(to)).unwrap();
    away("site", "away");
    shell.run(WITHHOLD);
    away("away", "site");
    let server = Service::start("/health", |port| {
        shell.command(&format!("serve --listen 127.0.0.1:{port}"))
    });
    let reply = get(server.port, &format!("/local/test/segments/{segment}"));
    assert!(reply.unwrap().starts_with("HTTP/1.1 451"));
}

#[test]
fn nothing_is_logged_of_a_row_that_was_never_released() {
    let shell = released();
    shell.write("t.csv", "id,name\n1,Anna\n2,ERASED\nUNRELEASED,Bo\n").ok("import t.csv --text id");
    shell.ok("withhold t UNRELEASED --reason A-REASON --yes");
    shell.ok("publish");
    assert!(
        shell.has("site", "Anna")
            && !shell.has("site", "UNRELEASED")
            && !shell.has("site", "A-REASON")
    );
}

#[test]
fn a_public_schema_has_no_name_that_only_a_secret_row_has() {
    for secret in ["access private t 2", WITHHOLD] {
        let shell = Shell::new();
        let rows = json!([{"id": "1", "visits": {"Ann": 1}}, {"id": "2", "visits": {"SECRET": 1}}]);
        shell.write("t.json", rows.to_string()).ok("import t.json");
        shell.ok(secret);
        shell.ok("publish site");
        assert!(shell.has("site", "Ann") && !shell.has("site", "SECRET"), "{secret}");
    }
}

#[test]
fn whoever_had_the_same_desk_before_is_not_erased() {
    let shell = Shell::new();
    for (name, key) in [("ann", "desk"), ("cy", "desk"), ("cy", "email")] {
        shell.write(
            "t.csv",
            format!("desk,email,note\n7,{name}@example.org,NOTE-{name}\n8,di@example.org,x\n"),
        );
        shell.ok(&format!("import t.csv --key {key}"));
        shell.ok("publish site");
    }
    shell.ok("withhold t cy@example.org --reason Asked --yes");
    shell.ok("publish");
    assert!(!shell.has("site", "NOTE-cy"));
    assert!(shell.ok("get t 7 --at v1.0.0 --from site").contains("NOTE-ann"));
}

#[test]
fn every_place_that_was_written_to_is_erased_and_no_draft_is_released() {
    let shell = released();
    for line in [
        "publish copy",
        "publish site.pack",
        "push ./remote",
        "push ./unnamed",
        "set t 1 name=DRAFT",
    ] {
        shell.ok(line);
    }
    let places = ["site", "copy", "site.pack", "remote", "unnamed"];
    fs::rename(shell.path("copy"), shell.path("away")).unwrap();
    assert!(shell.refused(WITHHOLD).contains("copy"));
    assert!(shell.refused("fsck --from away").contains("the site still has it"));
    assert_eq!(shell.json("status")["unerased"], json!([shell.path("copy")]));
    assert!(places.iter().all(|it| *it == "copy" || !shell.has(it, "ERASED")));

    fs::rename(shell.path("away"), shell.path("copy")).unwrap();
    shell.ok(WITHHOLD);
    assert!(places.iter().all(|it| !shell.has(it, "ERASED") && !shell.has(it, "DRAFT")));
    assert_eq!(shell.json("status")["unerased"], json!([]));
}

#[test]
fn a_place_that_is_gone_can_be_forgotten() {
    let shell = released();
    shell.ok("publish copy");
    fs::remove_dir_all(shell.path("copy")).unwrap();
    assert!(shell.refused(WITHHOLD).contains("remote rm"));
    shell.ok("remote rm copy");
    shell.ok(WITHHOLD);
}

#[test]
fn the_rejects_have_no_withheld_row_and_no_ignored_cell() {
    let shell = Shell::new();
    shell
        .write("t.csv", "id,name,n,ssn\n1,Ann,1,SSN-1\n2,ERASED,2,SSN-2\n")
        .ok("import t.csv --ignore ssn");
    shell.ok(&format!("{WITHHOLD} --keep-out"));
    shell.write("t.csv", "id,name,n,ssn\n1,Ann,many,SSN-1\n2,ERASED,few,SSN-2\n3,Cy,3,SSN-3\n2,ERASED,2,SSN-2,\"more\"\n");
    shell.run("import t.csv --rejects rejects.csv --new-rows public");
    shell.run("import t.csv --rejects rejects.csv");
    let rejects = fs::read_to_string(shell.path("rejects.csv")).unwrap();
    assert!(
        rejects.contains("1,Ann,many,") && !rejects.contains("ERASED") && !rejects.contains("SSN-"),
        "{rejects}"
    );
}

#[test]
fn releasing_each_commit_names_a_row_that_was_removed_before_any_release() {
    let shell = released();
    shell.import("id,name\n1,Ann\n2,ERASED\n777,Bo\n");
    shell.ok("rm t 777");
    shell.ok("set t 1 name=Anna");
    for line in ["publish --each --dry-run", "publish --each"] {
        assert!(shell.ends_with(0, line).contains(r#"("777")"#), "{line}");
    }
}

#[test]
fn status_says_what_is_left_to_do() {
    let shell = released();
    for line in [
        "push ./remote",
        "branch side",
        "set t 1 name=Anna",
        "switch side",
        "set t 1 name=Anne",
        "switch main",
    ] {
        shell.ok(line);
    }
    shell.refused("merge side");
    insta::assert_snapshot!(shell.transcript(
        "status
         resolve --ours
         withhold t 2 --reason Asked --yes --local
         status
         withhold t 2 --reason Asked --yes
         publish
         push
         status"
    ));
}

#[test]
fn an_erasure_reaches_a_site_that_only_a_colleague_has_published_to() {
    let mut shell = Shell::new();
    shell.import("id,name\n1,Ann\n2,ERASED\n");
    shell.environment.push(("ATTESTORY_SIGNING_KEY", shell.ok("key --secret")));
    for line in ["push ./remote", "clone remote job", "-C job publish site", "-C job push"] {
        shell.ok(line);
    }
    shell.ok("withhold t 2 --reason Asked --yes");
    assert!(shell.has("site", "Ann") && !shell.has("site", "ERASED"));
}

#[test]
fn status_names_an_erasure_that_a_colleague_could_not_finish() {
    let shell = released();
    for line in ["push ./remote", "clone remote colleague"] {
        shell.ok(line);
    }
    shell.ends_with(1, "-C colleague withhold t 2 --reason Asked --yes");
    shell.ok("pull");
    assert!(shell.ok("status --json").contains("site\"]"));
    shell.ok("withhold t 2 --reason Asked --yes");
    assert!(shell.ok("status --json").contains(r#""unerased":[]"#) && !shell.has("site", "ERASED"));
}
