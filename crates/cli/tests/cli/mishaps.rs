//! The real command when it is killed, runs out of room, may not write, or has company.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::shell::Shell;

/// A pull erases before it moves a branch, so no pull here brings both kinds of news.
const COMMANDS: [&str; 7] = [
    "-C own import next/t.csv",
    "-C own publish",
    "-C copy pull",
    "-C own withhold t r7 --reason Asked --yes",
    "-C own gc",
    "-C own publish",
    "-C copy pull",
];

fn table(step: usize) -> String {
    (0..4000).fold("id,n\n".into(), |csv: String, n| csv + &format!("r{n},{}\n", n * step % 9973))
}

/// A data set with a release, its site and a clone.
fn published() -> Shell {
    let shell = Shell::new();
    fs::create_dir(shell.path("next")).unwrap();
    shell.write("t.csv", table(1)).write("next/t.csv", table(7));
    for line in ["init own", "-C own import t.csv", "-C own publish site", "clone site copy"] {
        shell.ok(line);
    }
    shell
}

/// The records of each copy, once it has passed `fsck`.
fn records(shell: &Shell) -> [String; 3] {
    ["-C own", "-C copy", "--from site"].map(|place| {
        shell.ok(&format!("fsck {place}"));
        shell.ok(&format!("export {place}"))
    })
}

/// Runs each command under a mishap that comes later and later, until it gets through.
fn survive(mishap: impl Fn(&Shell, &str, u32) -> bool) {
    let (shell, undisturbed) = (published(), published());
    for line in COMMANDS {
        let old = records(&shell);
        undisturbed.ok(line);
        let new = records(&undisturbed);
        for attempt in 0.. {
            let is_done = mishap(&shell, line, attempt);
            for (copy, found) in records(&shell).iter().enumerate() {
                assert!(
                    *found == new[copy] || !is_done && *found == old[copy],
                    "{line}, {attempt}"
                );
            }
            if is_done {
                break;
            }
        }
    }
}

fn with_a_kill(shell: &Shell, line: &str, attempt: u32) -> bool {
    let mut process =
        shell.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    thread::sleep(Duration::from_millis(u64::from(attempt * attempt)));
    process.kill().unwrap();
    process.wait().unwrap().code().inspect(|&code| assert_eq!(code, 0, "{line}")).is_some()
}

#[test]
fn a_command_that_is_killed_leaves_the_old_state_or_the_new() {
    survive(with_a_kill);
}

/// A limit on the size of files fails writes part of the way through, as a full disk does.
fn with_little_room(shell: &Shell, line: &str, attempt: u32) -> bool {
    let script = format!("trap '' XFSZ; ulimit -f {}; attestory {line}", (1 << attempt) - 1);
    let output = shell.script(&script, "").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success()
            || output.status.code() == Some(2) && message.contains("File too large"),
        "{line}: {message}"
    );
    output.status.success()
}

#[test]
fn a_command_that_runs_out_of_room_says_so_and_can_be_run_again() {
    survive(with_little_room);
    let shell = published();
    for line in ["init new", "clone site other"] {
        assert!((0..20).find(|&attempt| with_little_room(&shell, line, attempt)) > Some(0));
    }
}

#[test]
fn an_upgrade_an_archive_a_repair_and_a_rotation_each_get_through_when_run_again() {
    for mishap in [with_a_kill, with_little_room] {
        let insist = |shell: &Shell, line: &str, holds: &dyn Fn()| {
            let is_done = |&attempt: &u32| (mishap(shell, line, attempt), holds()).0;
            assert!((0..).find(is_done) > Some(0), "{line}");
        };
        let old = Shell::unpacked(include_bytes!("../fixtures/format-1.tar.gz"));
        let before = old.ok("-C copy export");
        insist(&old, "upgrade copy", &|| assert!(old.ok("-C copy export") == before));
        old.ok("-C copy fsck");

        let shell = published();
        fs::create_dir(shell.path("old")).unwrap();
        for day in 1..4 {
            shell.write(&format!("old/2020-01-0{day}.csv"), table(10 + day));
        }
        insist(&shell, "-C own import --each old --type t", &|| drop(shell.ok("-C own fsck")));
        assert_eq!(shell.ok("-C own --json log").matches(r#""asOf":"2020"#).count(), 3);

        let key = shell.ok("-C own key");
        insist(&shell, "-C own key rotate", &|| drop(shell.ok("-C own key --secret")));
        shell.ok("-C own publish");
        assert!(shell.ok("-C own key") != key);
        shell.ok(&format!("fsck --from site --key {key}"));

        let (before, segments) =
            (shell.ok("-C copy export"), shell.files("copy/.attestory/segments"));
        shell.flip_a_byte(segments.iter().max_by_key(|it| it.metadata().unwrap().len()).unwrap());
        insist(&shell, "-C copy fsck --repair", &|| {});
        assert!(records(&shell)[1] == before);
    }
}

#[test]
#[ignore = "needs strace"]
fn an_init_or_a_clone_that_is_killed_at_any_sync_can_be_run_again() {
    let shell = published();
    for line in ["init new", "clone site new"] {
        let is_killed = |sync: &u32| {
            let script = format!(
                "rm -rf new; strace -fo trace -e inject=fsync:signal=KILL:when={sync} attestory {line}"
            );
            let is_killed = !shell.script(&script, "").output().unwrap().status.success();
            let again = String::from_utf8(shell.run(line).stderr).unwrap();
            assert!(!again.contains("error") || again.contains("is a data set already"), "{again}");
            assert!(shell.path("new/.attestory/state").exists());
            shell.ok("-C new fsck");
            is_killed
        };
        assert!((3..50).contains(&(1..=50).take_while(is_killed).count()));
    }
}

/// A power cut loses what has not been synced, so the order of these calls is what makes a commit last.
#[test]
#[ignore = "needs strace"]
fn each_file_is_synced_and_renamed_and_its_folder_synced_before_the_state_changes() {
    let shell = published();
    let script = format!("strace -fyo trace -e trace=fsync,/^rename attestory {}", COMMANDS[0]);
    assert!(shell.script(&script, "").output().unwrap().status.success());
    let trace = fs::read_to_string(shell.path("trace")).unwrap();
    let step = |line: &str| match (line.contains("fsync("), line.contains(".tmp")) {
        (true, true) => Some("file "),
        (true, false) => Some("folder "),
        _ => line.contains("rename").then_some(if line.contains("state") {
            "state "
        } else {
            "segment "
        }),
    };
    let steps = trace
        .replace(shell.path("").to_str().unwrap(), "")
        .lines()
        .filter(|it| !it.contains("resumed"))
        .filter_map(step)
        .collect::<String>();
    assert_eq!(steps, "file segment folder file segment folder file state folder ");
}

#[test]
fn a_read_only_data_set_can_be_read_and_refuses_changes() {
    let shell = published();
    let before = records(&shell);
    fs::copy(env!("CARGO_BIN_EXE_attestory"), shell.path("attestory")).unwrap();
    assert!(shell.script("chmod -R a+rX,a-w .", "").status().unwrap().success());
    let run = |line: &str| {
        let mut command = Command::new("sh");
        // Permissions do not bind root.
        if shell.path("").metadata().unwrap().uid() == 0 {
            command.uid(65534);
        }
        command
            .args(["-c", &format!("./attestory {line}")])
            .current_dir(shell.path(""))
            .output()
            .unwrap()
    };
    let reads = ["export", "diff", "log", "prove t r7", "history t r7", "fsck"]
        .map(|line| run(&format!("-C own {line}")));
    let writes = [COMMANDS[0], COMMANDS[3], COMMANDS[4]].map(run);
    shell.script("chmod -R u+w .", "").status().unwrap();

    assert!(reads.iter().all(|output| output.status.success()), "{reads:?}");
    for output in writes {
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && message.contains("Permission denied"),
            "{message}"
        );
    }
    assert!(records(&shell) == before);
}

#[test]
fn commands_that_run_at_once_all_succeed_and_lose_nothing() {
    let shell = &published();
    thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                for round in 0..5 {
                    shell
                        .write(&format!("{writer}.csv"), format!("id,n\nnew-{writer}-{round},1\n"));
                    shell.ok(&format!("-C own import {writer}.csv --type t --update"));
                }
            });
        }
        for line in [
            "-C own gc",
            "-C own publish",
            "-C own publish",
            "-C own export",
            "-C own fsck",
            "-C copy pull",
        ] {
            scope.spawn(move || (0..5).for_each(|_| drop(shell.ok(line))));
        }
    });
    shell.ok("-C own publish");
    shell.ok("-C copy pull");
    assert!(records(shell).iter().all(|lines| lines.matches(r#"{"id":"new-"#).count() == 2 * 20));
}
