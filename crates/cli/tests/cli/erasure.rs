use attestory_repo::tree::Hash;
use insta::assert_snapshot;

use crate::shell::Shell;

fn table(victim: &str, neighbour: &str) -> String {
    let filler: String =
        (0..2500).map(|n| format!("f{n},filler so that edits become patches\n")).collect();
    format!("id,text\n{filler}v,{victim}\nw,{neighbour}\n")
}

#[test]
fn withholding_erases_every_version_and_breaks_no_proof() {
    let shell = Shell::new();
    let large = "THIRD-LARGE ".repeat(500);
    for (victim, neighbour) in
        [("FIRST-TEXT", "1"), ("second_text", "1"), ("second_text", "2"), (&large, "2")]
    {
        shell.import(table(victim, neighbour));
        shell.ok("publish site");
    }
    shell.import(table("unreleased~text", "2"));
    shell.import(table(&large, "2"));
    let (version, unreleased) =
        (shell.version(), Hash::of(shell.ok("get t v --at HEAD~").trim_end()));
    shell.write("old-proof", shell.ok("prove t w --at v1.0.0"));
    let markers = ["FIRST-TEXT", "second_text", "THIRD-LARGE"];
    assert!(markers.iter().all(|marker| shell.has("site", marker)));

    shell.ok("withhold t v --reason 'A court order' --yes");
    assert!(
        !markers.iter().chain(&["unreleased~text"]).any(|marker| shell.has(".attestory", marker))
    );
    shell.ok("publish");
    assert!(!markers.iter().any(|marker| shell.has("site", marker)));
    assert!(
        shell.has("site/tile/entries", "A court order")
            && !shell.has("site", unreleased.to_string())
    );

    assert_eq!(shell.version(), version);
    shell.ok("fsck");
    shell.write("new-proof", shell.ok("prove t w --at v1.1.0"));
    assert!(["old-proof", "new-proof"].iter().all(|proof| shell.verify(proof).status.success()));

    for victim in ["FIRST-TEXT", &large] {
        shell.import(table(victim, "3"));
        shell.ok("publish");
    }
    assert!(
        !markers.iter().any(|marker| shell.has("site", marker) || shell.has(".attestory", marker))
    );
}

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
    shell.ok(&format!("withhold --file {hash:.8} --reason Consent --yes"));
    shell.ok("publish");
    assert!(!shell.has("site", "A PHOTOGRAPH") && !shell.has(".attestory", "A PHOTOGRAPH"));
    for command in [&format!("file cat {hash}"), "file add photo"] {
        assert!(shell.refused(command).contains("is withheld: Consent"));
    }
    shell.ok("fsck");
}

#[test]
fn a_record_that_was_never_published_stays_out_of_the_log_until_a_release_has_its_stub() {
    let shell = Shell::new();
    shell.import("id\na\nhidden\n");
    shell.ok("access private t hidden");
    shell.ok("withhold t hidden --reason ON-REQUEST --yes");
    shell.ok("publish site");
    assert!(!shell.has("site", r#""hidden""#) && !shell.has("site", "ON-REQUEST"));
    shell.ok("access public t hidden");
    shell.ok("publish");
    assert!(shell.has("site/tile/entries", "ON-REQUEST"));
}
