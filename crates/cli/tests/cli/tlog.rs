use std::fs::{self, File};

use attestory_tree::Hash;

use crate::shell::Shell;

fn append(shell: &Shell, log: &str, lines: &str) -> Option<i32> {
    let input = File::open(shell.write("lines", lines).path("lines")).unwrap();
    shell.command(&format!("tlog append {log}")).stdin(input).output().unwrap().status.code()
}

/// A log of 300 entries with checkpoints at 290 and 295, and its verifier key.
fn signed_log(shell: &Shell, log: &str) -> String {
    let keys = shell.ok("tlog keygen example.org/log");
    shell.write("keys", &keys);
    for range in [0..290, 290..295, 295..300] {
        assert_eq!(
            append(
                shell,
                log,
                &range.clone().map(|n| format!("entry {n}\r\n")).collect::<String>()
            ),
            Some(0)
        );
        if range.end < 300 {
            shell.ok(&format!("tlog checkpoint {log} --signer keys"));
        }
    }
    keys.lines().nth(1).unwrap().into()
}

#[test]
fn a_folder_and_a_pack_are_the_same_log() {
    for log in ["folder", "one.pack"] {
        let shell = Shell::new();
        let key = signed_log(&shell, log);
        assert_eq!(append(&shell, log, &format!("fine\n{}\n", "x".repeat(65_536))), Some(1));
        shell.ok(&format!("tlog compact {log}"));
        assert_eq!(
            shell.ok(&format!("tlog audit {log} --key {key}")),
            "No damage. The checkpoint covers 295 of 300.\n"
        );

        assert_eq!(shell.ok(&format!("tlog get {log} 299")), "entry 299\n");
        assert_eq!(shell.ok(&format!("tlog find {log} {}", Hash::of("entry 7"))), "7\n");
        shell
            .write("proof", shell.ok(&format!("tlog prove {log} 7")))
            .ok(&format!("tlog verify proof --key {key} --entry 'entry 7'"));
        shell.refused(&format!("tlog verify proof --key {key} --entry 'entry 8'"));
        for refused in ["get LOG 300", "prove LOG 295", "find LOG 00"] {
            shell.refused(&format!("tlog {}", refused.replace("LOG", log)));
        }
    }
}

#[test]
fn an_audit_finds_damage_in_any_file() {
    for log in ["folder", "one.pack"] {
        let shell = Shell::new();
        let key = signed_log(&shell, log);
        for path in shell.files(log) {
            let good = fs::read(&path).unwrap();
            for at in [0, good.len() / 2, good.len() - 1] {
                fs::write(&path, [&good[..at], &[good[at] ^ 0x10], &good[at + 1..]].concat())
                    .unwrap();
                let status = shell.run(&format!("tlog audit {log} --key {key}")).status.code();
                assert_eq!(status, Some(1), "byte {at} of {}", path.display());
            }
            fs::write(&path, good).unwrap();
        }
    }
}

#[test]
fn a_sites_log_can_be_searched_by_semver_and_not_appended_to() {
    let shell = Shell::new();
    shell.import("id\na\n");
    shell.ok("publish site");
    for key in ["v1.0.0", &shell.version()] {
        assert_eq!(shell.ok(&format!("tlog find site {}", const_hex::encode(key))), "0\n");
    }
    shell.ok(&format!("tlog audit site --key {}", shell.ok("key")));
    assert_eq!(append(&shell, "site", "forged\n"), Some(1));
}
