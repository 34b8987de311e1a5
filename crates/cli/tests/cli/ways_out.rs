//! States that backups, crashes and partial clones lead to, and the commands that get out of them.

use std::fs;

use insta::assert_snapshot;

use crate::shell::Shell;

fn restore(shell: &Shell, backup: &str) {
    fs::remove_dir_all(shell.path(".attestory")).unwrap();
    shell.copy(backup, ".attestory");
}

#[test]
fn a_restored_backup_catches_up_with_its_own_site() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,1\nhidden,HIDDEN\nleaver,LEAVER\n");
    shell.ok("access private t hidden");
    shell.ok("publish site");
    shell.update("id,n\nb,DRAFT\n");
    shell.copy(".attestory", "backup");
    shell.ok("revert HEAD");
    shell.update("id,n\na,LOST\n");
    shell.ok("publish");
    shell.ok("clone site reader");
    restore(&shell, "backup");
    shell.add_public("id,n\nnew,NEW\n");
    assert!(shell.has("site", "LEAVER") && shell.has(".attestory", "HIDDEN"));

    assert_snapshot!(shell.transcript(
        "withhold t leaver --reason Asked --yes
         publish
         pull site
         export
         publish
         -C reader pull
         fsck"
    ));
    assert!(!shell.has("site", "LEAVER") && !shell.has("site", "HIDDEN"));
    assert!(shell.ok("-C reader get t new").contains("NEW"));
}

#[test]
fn private_changes_that_a_restored_backup_missed_come_back_from_a_remote() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,LATER-PRIVATE\nhidden,OLD\n");
    shell.ok("access private t hidden");
    shell.ok("publish site");
    shell.copy(".attestory", "backup");
    shell.update("id,n\na,2\nhidden,NEWER\n");
    shell.ok("access private t b");
    shell.ok("publish");
    shell.ok("push ./remote");
    restore(&shell, "backup");

    shell.add_public("id,n\nc,3\n");
    shell.ok("pull site");
    // A merge of two branches that both missed those changes has still not seen them.
    shell.ok("branch other");
    shell.add_public("id,n\nc,4\n");
    shell.ok("switch other");
    shell.add_public("id,n\nd,5\n");
    shell.ok("switch main");
    shell.ok("merge other");
    shell.ok("publish");
    shell.ok("pull ./remote");
    assert!(shell.ok("get t hidden").contains("NEWER"));
    assert!(shell.ok("get t b").contains("LATER-PRIVATE"));
    shell.ok("publish");
    assert_eq!(shell.ok("export --from site --format csv"), "id,n\na,2\nc,4\nd,5\n");
}

#[test]
fn a_nightly_job_that_dies_at_any_step_is_put_right_by_the_next_night() {
    let page = include_str!("../../../../docs/nightly.md");
    let job = page.split("```sh\n").nth(2).unwrap().split("```").next().unwrap();
    let steps = Vec::from_iter(job.lines());
    for (first, second) in (2..steps.len()).flat_map(|a| (2..steps.len()).map(move |b| (a, b))) {
        let shell = Shell::new();
        shell.write("stations.csv", "id,bikes\na,0\n").ok("import stations.csv");
        shell.ok("publish site --downloads");
        shell.ok("push ./remote");
        for (night, done) in [(1, first), (2, second), (3, steps.len())] {
            let folder = format!("night{night}");
            fs::create_dir(shell.path(&folder)).unwrap();
            shell.write(&format!("{folder}/stations.csv"), format!("id,bikes\na,{night}\n"));
            let mut command = shell.script(&steps[..done].join("\n"), &folder);
            command.env("REMOTE", shell.path("remote")).env("SITE", shell.path("site"));
            let output = command.env("ATTESTORY_SIGNING_KEY", shell.ok("key --secret")).output();
            let output = output.unwrap();
            let remarks = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "after {first} and {second} steps: {remarks}");
        }
        let download = fs::read_to_string(shell.path("site/latest/stations.csv")).unwrap();
        assert_eq!(download, "id,bikes\na,3\n");
        shell.ok("fsck --from site");
    }
}

#[test]
fn a_clone_of_one_type_pulls_pushes_and_publishes_whatever_upstream_has_done() {
    let mut shell = Shell::new();
    shell.import("id,n\na,1\n");
    shell.write("other.csv", "id,n\nx,1\nhidden,1\n").ok("import other.csv");
    shell.ok("publish site");
    shell.ok("push ./remote");
    shell.ok("clone remote part --type t");
    shell.environment.push(("ATTESTORY_SIGNING_KEY", shell.ok("key --secret")));
    shell.write("edit.csv", "id,n\na,2\n").ok("-C part import edit.csv --type t");

    let file = shell.write("scan", "A SCAN").ok("file add scan");
    let file = file.split(' ').next().unwrap();
    let line =
        format!(r#"{{"id":"y","type":"other","data":{{"id":"y","scan":{{"$file":"{file}"}}}}}}"#);
    shell.write("scan.ndjson", line).ok("import scan.ndjson --update");
    shell.ok("access private other hidden");
    shell.ok("push");

    ["pull", "push", "publish", "fsck"]
        .iter()
        .for_each(|it| drop(shell.ok(&format!("-C part {it}"))));
    shell.ok("pull");
    assert_eq!(shell.ok("export --from site"), shell.ok("export --public"));
    assert!(shell.ok("get t a --from site").contains('2') && shell.has("site", "A SCAN"));
    shell.refused("get other hidden --from site");
    shell.ok("fsck --from site");
}

#[test]
fn a_removed_site_is_made_again_with_a_note_on_what_readers_will_see() {
    let shell = Shell::new();
    shell.import("id,n\na,1\n");
    shell.ok("publish site");
    shell.ok("clone site reader");
    fs::remove_dir_all(shell.path("site")).unwrap();
    shell.import("id,n\na,2\n");
    assert_snapshot!(shell.transcript("publish\npublish site\n-C reader pull"));
}

#[test]
fn private_records_that_a_release_came_without_reach_every_copy_once_they_are_found() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nhidden,OLD\n");
    shell.ok("access private t hidden");
    shell.ok("publish site");
    shell.copy(".attestory", "backup");
    shell.update("id,n\na,2\nhidden,NEWER\n");
    shell.ok("publish");
    shell.copy(".attestory", "lost/.attestory");
    restore(&shell, "backup");
    shell.add_public("id,n\nb,3\n");
    for line in ["pull site", "push ./remote", "clone remote colleague"] {
        shell.ok(line);
    }

    // Until then, the public records never pass for all of them.
    for line in
        ["export --at v1.1.0", "get t hidden --at v1.1.0", "sql --at v1.1.0 'select * from t'"]
    {
        assert!(shell.refused(&format!("-C colleague {line}")).contains("--public"), "{line}");
    }
    assert_eq!(shell.ok("export --at v1.1.0 --public --format csv"), "id,n\na,2\n");
    assert!(!shell.ok("diff v1.0.0 v1.1.0").contains("hidden"));
    assert!(shell.ends_with(0, "diff v1.0.0 v1.1.0").contains("private"));
    assert!(shell.ends_with(0, "-C colleague fsck").contains("v1.1.0 came from the site"));

    for line in ["pull ./lost", "push", "clone remote fresh", "-C colleague pull"] {
        shell.ok(line);
    }
    for copy in ["fresh", "colleague"] {
        assert!(shell.ok(&format!("-C {copy} get t hidden --at v1.1.0")).contains("NEWER"));
        assert_eq!(shell.ends_with(0, &format!("-C {copy} fsck")), "");
    }
}
