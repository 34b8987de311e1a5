use std::fs;

use crate::shell::Shell;

fn published() -> Shell {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,2\n");
    shell.ok("publish site");
    shell.import("id,n\na,1\nb,3\n");
    shell
}

#[test]
fn a_damaged_file_of_the_store_is_named_and_gives_no_wrong_record() {
    let shell = published();
    let right = shell.ok("export");
    for path in
        shell.files(".attestory/segments").into_iter().chain([shell.path(".attestory/state")])
    {
        let (bytes, name) = (fs::read(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        let mut flipped = bytes.clone();
        flipped[bytes.len() / 2] ^= 1;
        for damaged in [&flipped[..], &bytes[..bytes.len() / 2]] {
            fs::write(&path, damaged).unwrap();
            assert!(shell.refused("fsck").contains(name));
            let export = shell.run("export");
            assert!(
                export.stdout == right.as_bytes()
                    || String::from_utf8(export.stderr).unwrap().contains(name)
            );
        }
        fs::write(&path, bytes).unwrap();
    }
}

#[test]
fn nothing_is_published_over_a_damaged_checkpoint() {
    let shell = published();
    let checkpoint = fs::read_to_string(shell.path("site/checkpoint")).unwrap();
    for damaged in [checkpoint.replacen("\n1\n", "\n2\n", 1), checkpoint[..40].into()] {
        assert!(
            shell.write("site/checkpoint", damaged).refused("publish").contains("site/checkpoint")
        );
    }
    assert!(shell.write("site/checkpoint", checkpoint).ok("publish").contains("v1.1.0"));
}

#[test]
fn a_changed_proof_or_another_key_is_a_no() {
    let shell = published();
    let proof = shell.ok("prove t a");
    assert!(shell.write("proof", &proof).verify("proof").status.success());
    shell.refused(&format!("verify proof --key {}", Shell::new().ok("key")));
    for damaged in
        [proof.replace(r#"\"n\":1"#, r#"\"n\":2"#).as_bytes(), &proof.as_bytes()[..200], b"\xFF"]
    {
        assert_eq!(shell.write("proof", damaged).verify("proof").status.code(), Some(1));
    }
}

#[test]
fn publish_mends_lost_tiles_and_names_a_lost_segment() {
    let shell = published();
    shell.ok("publish");
    fs::remove_dir_all(shell.path("site/tile")).unwrap();
    assert!(shell.refused("fsck --from site").contains("tile/0/000.p/2 is missing"));
    shell.ok("publish");
    assert_eq!(
        shell.ok(&format!("get t b --from site --key {}", shell.ok("key"))),
        shell.ok("get t b")
    );
    fs::remove_file(&shell.files("site/segments")[0]).unwrap();
    assert!(shell.refused("publish").contains("site/segments/"));
}

#[test]
fn no_command_overwrites_the_signing_key_or_the_state() {
    let shell = published();
    assert!(
        !["export -o .attestory/state", "publish .attestory/x"]
            .iter()
            .any(|line| shell.run(line).status.success())
    );
    let key = fs::read(shell.path(".attestory/signing-key")).unwrap();
    fs::remove_file(shell.path(".attestory/state")).unwrap();
    assert!(["log", "init"].iter().all(|line| shell.refused(line).contains("state is missing")));
    assert_eq!(fs::read(shell.path(".attestory/signing-key")).unwrap(), key);
}
