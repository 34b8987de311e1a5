use attestory_tree::Hash;
use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn commands_say_withheld_and_go_on() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,2\n");
    shell.import("id,n\na,5\nb,2\n");
    shell.write("small.json", r#"{"properties": {"n": {"maximum": 2}}}"#);
    assert_snapshot!(shell.transcript(
        "publish site
         withhold t a --reason Mistake
         withhold t z --reason Mistake --yes
         withhold t a --reason Mistake --yes
         withhold t a --reason Mistake --yes
         get t a
         prove t a
         export
         diff
         import t.csv
         publish --dry-run
         publish
         schema set t small.json
         fsck"
    ));
}

#[test]
fn a_file_can_be_withheld() {
    let shell = Shell::new();
    let hash = Hash::of("A PHOTOGRAPH");
    shell.write("photo", "A PHOTOGRAPH").ok("file add photo");
    shell
        .write("t.ndjson", format!(r#"{{"id":"a","photo":{{"$file":"sha256:{hash}"}}}}"#))
        .ok("import t.ndjson");
    shell.ok("publish site");
    assert!(shell.has("site", "A PHOTOGRAPH") && shell.has(".attestory", "A PHOTOGRAPH"));
    shell.ok(&format!("withhold --file {hash:.8} --reason Consent --yes"));
    shell.ok("publish");
    assert!(!shell.has("site", "A PHOTOGRAPH") && !shell.has(".attestory", "A PHOTOGRAPH"));
    for command in [&format!("file cat {hash}"), "file add photo"] {
        assert!(shell.refused(command).contains("is withheld: Consent"));
    }
    shell.ok("fsck");
}
