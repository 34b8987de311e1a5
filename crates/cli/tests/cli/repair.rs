//! `fsck --repair`, `publish --repair` and `push --repair`.

use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;

use crate::shell::Shell;

/// Two releases on `site` and `remote`, with a private record, and then a commit that neither has.
fn shared() -> Shell {
    let shell = Shell::new();
    let rows = String::from_iter((0..3000).map(|n| format!("r{n},text number {n}\n")));
    shell.import(format!("id,text\n{rows}large,{}\nhidden,HIDDEN\n", "LARGE ".repeat(1000)));
    shell.ok("access private t hidden");
    shell.ok("publish site --downloads");
    shell.update("id,text\nr7,second\n");
    shell.ok("publish");
    shell.ok("push ./remote");
    shell
}

fn stored_files(shell: &Shell, place: &str) -> Vec<PathBuf> {
    let state = shell.path(&format!("{place}/state"));
    [shell.files(&format!("{place}/segments")), vec![state]].concat()
}

/// Runs `check` on each way to damage each of a place's files, starting from a sound place each time.
fn with_each_damage(shell: &Shell, place: &str, files: &[PathBuf], check: impl Fn()) {
    shell.copy(place, "sound");
    for (path, is_removed) in files.iter().flat_map(|path| [(path, false), (path, true)]) {
        println!("{} is {}", path.display(), if is_removed { "removed" } else { "changed" });
        if is_removed {
            fs::remove_file(path).unwrap()
        } else {
            drop(shell.flip_a_byte(path))
        }
        check();
        fs::remove_dir_all(shell.path(place)).unwrap();
        shell.copy("sound", place);
    }
}

#[test]
fn any_damaged_file_is_mended_and_the_key_and_the_unpushed_work_stay() {
    let shell = shared();
    let files = stored_files(&shell, ".attestory");
    shell.update("id,text\nr8,UNPUSHED\n");
    let (records, log, key) = (shell.ok("export"), shell.ok("log"), shell.ok("key --secret"));
    with_each_damage(&shell, ".attestory", &files, || {
        assert_eq!(shell.ok("key --secret"), key);
        assert!(shell.refused("fsck").contains("fsck --repair"));
        assert!(shell.ok("fsck --repair").contains("Mended"));
        assert_eq!((shell.ok("export"), shell.ok("log")), (records.clone(), log.clone()));
        shell.ok("fsck");
    });
}

#[test]
fn a_store_with_no_state_at_all_is_rebuilt_from_a_named_copy() {
    let shell = shared();
    shell.update("id,text\nr8,UNPUSHED\n");
    let records = shell.ok("export");
    for name in ["state", "state.spare"] {
        fs::remove_file(shell.path(".attestory").join(name)).unwrap();
    }
    assert!(shell.refused("fsck --repair").contains("--from PLACE"));
    shell.ok("fsck --repair --from ./remote");
    assert_eq!(shell.ok("export"), records);
    assert!(shell.ok("publish").contains("v1.2.0"));
}

#[test]
fn what_no_copy_has_is_listed_and_the_rest_stays_readable() {
    let shell = shared();
    let (before, records) = (shell.files(".attestory/segments"), shell.ok("export"));
    let rows = String::from_iter((0..500).map(|n| format!("n{n},{}\n", n * 7919)));
    shell.write("notes.csv", format!("id,text\n{rows}")).ok("import notes.csv --new-rows public");
    let new = shell.files(".attestory/segments").into_iter().filter(|it| !before.contains(it));
    shell.flip_a_byte(&new.max_by_key(|path| path.metadata().unwrap().len()).unwrap());

    let refusal = shell.refused("fsck --repair");
    assert!(refusal.contains("could not be mended") && refusal.contains("notes"), "{refusal}");
    assert_eq!(shell.ok("export --type t --format records"), records);
}

#[test]
fn a_pull_into_a_damaged_copy_names_that_copy_and_the_way_out() {
    let shell = shared();
    shell.ok("clone remote other");
    shell
        .write("edit.csv", "id,text\nr9,theirs\n")
        .ok("-C other import edit.csv --type t --update");
    shell.ok("-C other push");
    with_each_damage(&shell, ".attestory", &shell.files(".attestory/segments"), || {
        let remarks = String::from_utf8(shell.run("pull").stderr).unwrap();
        assert!(remarks.contains("fsck --repair") && !remarks.contains("is refused"), "{remarks}");
    });
}

#[test]
fn a_damaged_site_is_refused_and_then_written_again() {
    let shell = shared();
    shell.ok("clone site reader");
    with_each_damage(&shell, "site", &stored_files(&shell, "site"), || {
        assert!(shell.refused("publish site").contains("--repair"));
        shell.ok("publish site --repair");
        shell.ok("fsck --from site");
        shell.ok("-C reader pull");
        assert_eq!(shell.ok("export --from site"), shell.ok("export --public"));
    });
}

#[test]
fn a_damaged_remote_is_refused_and_then_mended() {
    let shell = shared();
    shell.update("id,text\nr8,third\n");
    with_each_damage(&shell, "remote", &stored_files(&shell, "remote"), || {
        shell.refused("push");
        shell.ok("push --repair");
        shell.ok("-C remote fsck");
        assert_eq!(shell.ok("-C remote export"), shell.ok("export"));
    });
}

/// Data sets and sites in which version 0.1.0 withheld a record and left its data, each in a folder.
fn leftovers() -> Shell {
    Shell::unpacked(include_bytes!("../fixtures/leftovers.tar.gz"))
}

#[test]
fn what_the_first_release_left_behind_is_found_and_erased() {
    let shell = leftovers();
    for case in ["patch-base", "broken-leaf", "colleague", "older-key"] {
        let (store, site) = (format!("{case}/.attestory"), format!("{case}/site"));
        assert!(shell.has(case, "SECRET"), "{case}");
        assert!(shell.refused(&format!("-C {case} fsck")).contains("--repair"), "{case}");
        shell.ok(&format!("-C {case} fsck --repair"));
        shell.ok(&format!("-C {case} publish {site} --downloads"));
        assert!(!shell.has(&store, "SECRET") && !shell.has(&site, "SECRET"), "{case}");
        shell.ok(&format!("fsck --from {site}"));
        assert!(shell.ok(&format!("export --from {site}")).contains("KEPT"), "{case}");
    }
}

#[test]
fn the_next_publish_erases_what_the_first_release_left_on_a_site() {
    let shell = leftovers();
    assert_snapshot!(shell.transcript("fsck --from patch-base/site\nfsck --from colleague/site"));
    for case in ["patch-base", "colleague", "older-key"] {
        assert!(shell.has(&format!("{case}/site"), "SECRET"), "{case}");
        shell.ok(&format!("-C {case} publish {case}/site"));
        assert!(!shell.has(case, "SECRET"), "{case}");
    }
}

#[test]
fn a_publish_refuses_by_name_what_an_earlier_version_let_into_a_draft() {
    let shell = leftovers();
    assert!(shell.has("next-snapshot/.attestory", "SECRET"));
    assert_snapshot!(shell.transcript(
        "-C next-snapshot publish --dry-run
         -C next-snapshot publish next-snapshot/site
         -C next-snapshot access private t p1
         -C next-snapshot publish next-snapshot/site"
    ));
    assert!(!shell.has("next-snapshot/site", "SECRET"));
}

#[test]
fn a_damaged_signing_key_is_reported_as_beyond_repair() {
    let shell = Shell::new();
    shell.write(".attestory/signing-key", b"PRIVATE+KEY+\xff");
    assert!(shell.refused("fsck").contains("is not a signing key"));
    assert!(shell.refused("fsck --repair").contains("only a backup"));
}
