use std::fs;

use attestory_tree::Hash;
use attestory_tree::json::canonical;
use serde_json::Value;

use crate::shell::Shell;

/// A published data set with a recovery key in `recovery.key`, and its first verifier key.
fn published() -> (Shell, String) {
    let shell = Shell::new();
    shell.import("id,n\na,1\n");
    shell.ok("publish site");
    shell.write("recovery.key", shell.ok("key recovery"));
    let first = shell.ok("key").trim().into();
    (shell, first)
}

fn release(shell: &Shell, n: u8) {
    shell.import(format!("id,n\na,{n}\n"));
    shell.ok("publish");
}

/// Whoever has a copy of the data set's folder, and a host of their own.
fn thief_of(shell: &Shell) -> Shell {
    let thief = Shell::new();
    for name in [".attestory", "site"] {
        shell.copy(name, thief.path(name).to_str().unwrap());
    }
    thief.ok("publish site --home");
    thief
}

/// Makes a clone in `thief`, which has the signing key and the same home.
fn let_a_thief_reach_the_site(shell: &Shell) {
    shell.ok("clone . thief");
    fs::copy(shell.path(".attestory/signing-key"), shell.path("thief/.attestory/signing-key"))
        .unwrap();
}

#[track_caller]
fn says(output: &str, words: &str) {
    assert!(output.contains(words), "{output}");
}

#[test]
fn the_first_key_verifies_a_release_after_two_rotations_and_a_recovery() {
    let (shell, first) = published();
    shell.ok(&format!("clone site early --key {first}"));
    says(&shell.ok("prove t a"), "attestory-proof/1");
    for n in [2, 3] {
        shell.ok("key rotate");
        release(&shell, n);
    }
    fs::remove_file(shell.path(".attestory/signing-key")).unwrap();
    says(&shell.ends_with(2, "key rotate"), "--recovery");
    shell.ok("key rotate --recovery recovery.key");
    release(&shell, 4);

    let news = format!("has changed the key, which is now {}", shell.ok("key").trim());
    shell.write("proof", shell.ok("prove t a")).write("old", shell.ok("prove t a --at v1.0.0"));
    for line in [
        format!("verify proof --key {first}"),
        format!("verify old --key {first}"),
        format!("get t a --from site --key {first}"),
        format!("clone site late --key {first}"),
        "-C early pull".into(),
    ] {
        let output = shell.run(&line);
        assert!(output.status.success(), "{line}: {output:?}");
        says(&String::from_utf8_lossy(&output.stderr), &news);
    }
    says(&shell.ok("-C early get t a"), "4");
    for line in [
        "fsck",
        "-C early fsck",
        "-C late fsck",
        "publish copy.pack",
        "push ./remote",
        "clone remote colleague",
    ] {
        shell.ok(line);
    }
    says(&shell.ok(&format!("get t a --from copy.pack --key {first}")), "4");
    assert_eq!(shell.ok("-C colleague key ls"), shell.ok("key ls"));
    assert_eq!(shell.ok("key ls").matches("retired").count(), 3);
}

#[test]
fn a_retired_key_can_publish_nothing_and_its_fork_is_refused() {
    let (shell, first) = published();
    let thief = thief_of(&shell);
    shell.ok("key rotate");
    shell.ok(&format!("clone site reader --key {first}"));
    release(&thief, 6);
    let (theirs, current) = (thief.path("site"), shell.ok("key"));
    says(
        &shell.refused(&format!("-C reader pull {}", theirs.display())),
        "a retired key has signed it",
    );
    shell.refused(&format!("get t a --from {} --key {current}", theirs.display()));
    shell.write("proof", thief.ok("prove t a")).refused(&format!("verify proof --key {current}"));

    shell.ok("clone . colleague");
    fs::copy(thief.path(".attestory/signing-key"), shell.path("colleague/.attestory/signing-key"))
        .unwrap();
    shell.write("t.csv", "id,n\na,7\n").ok("-C colleague import t.csv");
    says(&shell.refused("-C colleague publish"), "the signing key has been retired");
}

#[test]
fn the_recovery_key_outranks_a_thiefs_rotation() {
    let (shell, first) = published();
    let thief = thief_of(&shell);
    let theirs = thief.path("site").display().to_string();
    thief.ok("key rotate");
    release(&thief, 6);
    says(&thief.refused("key recovery"), "needs the secret of the log's recovery key");
    shell.ok(&format!("clone {theirs} misled --key {first}"));

    shell.ok("key rotate --recovery recovery.key");
    shell.ok(&format!("clone site reader --key {first}"));
    says(&shell.refused(&format!("-C reader pull {theirs}")), "the recovery key has retired");
    says(&shell.refused("-C misled pull site"), "the recovery key has replaced the history");
    thief.ok("push ./team");
    for line in [format!("push {}", thief.path("team").display()), format!("publish {theirs}")] {
        says(&shell.refused(&line), "take nothing from it");
    }
}

#[test]
fn a_thiefs_rotation_on_the_home_site_is_undone_in_the_same_log() {
    let (shell, first) = published();
    let_a_thief_reach_the_site(&shell);
    shell.ok("-C thief key rotate");
    shell.ok(&format!("clone site reader --key {first}"));
    says(&shell.refused("publish"), "the signing key has been retired");
    shell.ok("key rotate --recovery recovery.key");
    says(&shell.refused("-C thief key rotate"), "the signing key has been retired");
    release(&shell, 2);
    shell.ok("-C reader pull");
    assert_eq!(shell.ok("-C reader key"), shell.ok("key"));
}

#[test]
fn a_forged_or_reordered_chain_is_refused_in_a_site_and_in_a_proof() {
    let (shell, first) = published();
    shell.ok("key rotate");
    shell.ok("key rotate");
    let state = |shell: &Shell| {
        serde_json::from_slice::<Value>(&fs::read(shell.path("site/state")).unwrap()).unwrap()
    };
    let (honest, proof) =
        (state(&shell), serde_json::from_str::<Value>(&shell.ok("prove t a")).unwrap());
    let change = |at: usize| honest["refs"]["keyChanges"][at].as_str().unwrap().to_owned();
    let forged = change(2).replace(shell.ok("key").trim(), &published().1);
    for (chain, cause) in [
        ([change(0), change(2), change(1)], "does not follow the one before"),
        ([change(0), change(1), forged], "is not signed by a key that may make it"),
        (
            [change(0), change(1), change(2).replace("index 3", "index 9")],
            "is not signed by a key that may make it",
        ),
    ] {
        let (mut state, mut proof) = (honest.clone(), proof.clone());
        (state["refs"]["keyChanges"], proof["keys"]) =
            (chain.to_vec().into(), chain.to_vec().into());
        state.as_object_mut().unwrap().remove("checksum");
        state["checksum"] = format!("{:.16}", Hash::of(canonical(&state))).into();
        shell.write("site/state", state.to_string()).write("proof", proof.to_string());
        for line in ["verify proof", "get t a --from site", "clone site reader"] {
            says(&shell.refused(&format!("{line} --key {first}")), cause);
        }
    }
}

#[test]
fn a_rotation_that_stops_before_its_key_file_is_renamed_leaves_a_key_that_signs() {
    let (shell, _) = published();
    let (path, old) = (shell.path(".attestory/signing-key"), shell.ok("key --secret"));
    shell.ok("key rotate");
    fs::rename(&path, shell.path(".attestory/signing-key.0123456789ab")).unwrap();
    fs::write(&path, old).unwrap();
    release(&shell, 2);
    assert_eq!(fs::read_to_string(&path).unwrap(), shell.ok("key --secret"));
    assert_eq!(key_files(&shell), 1);
}

fn key_files(shell: &Shell) -> usize {
    shell
        .files(".attestory")
        .iter()
        .filter(|it| it.to_string_lossy().contains("signing-key"))
        .count()
}

#[test]
fn rotations_that_overlap_leave_the_key_that_signs() {
    let (shell, _) = published();
    for n in 2..6 {
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| shell.run("key rotate"));
            }
        });
        release(&shell, n);
    }
}

#[test]
fn a_slip_neither_replaces_the_recovery_key_nor_leaves_it_in_the_folder() {
    let (shell, _) = published();
    let secret = fs::read(shell.path("recovery.key")).unwrap();
    says(&shell.ends_with(2, "key rotate --new recovery.key"), "has had already");
    assert_eq!(key_files(&shell), 1);
    shell.ends_with(2, "key recovery --recovery recovery.key -o recovery.key");
    assert_eq!(fs::read(shell.path("recovery.key")).unwrap(), secret);
    assert_eq!(shell.ok("key recovery --recovery recovery.key -o next.key"), "");
    shell.refused("key rotate --recovery recovery.key");
    shell.ok("key rotate --recovery next.key");
}

#[test]
fn a_recovery_does_not_obey_a_thiefs_withholding_and_only_a_recovery_leaves_the_home_behind() {
    let (shell, _) = published();
    let_a_thief_reach_the_site(&shell);
    shell.ok("-C thief withhold t a --yes --reason Spite --local");
    shell.ok("-C thief publish --no-release");
    says(&shell.refused("key rotate --recovery recovery.key"), "has not heard of (1)");
    says(&shell.refused("key rotate --site other"), "is longer than the one that this copy has");
    shell.ok("key rotate --recovery recovery.key --site other");
    shell.ok("get t a --from other");
}

#[test]
fn a_lost_state_is_rebuilt_with_its_keys() {
    let (shell, _) = published();
    shell.ok("key rotate");
    let keys = shell.ok("key ls");
    for path in shell
        .files(".attestory")
        .iter()
        .filter(|it| it.file_name().unwrap().to_string_lossy().starts_with("state"))
    {
        fs::remove_file(path).unwrap();
    }
    shell.ok("fsck --repair --from site");
    assert_eq!(shell.ok("key ls"), keys);
}
