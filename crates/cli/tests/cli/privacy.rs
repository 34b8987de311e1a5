use insta::assert_snapshot;
use serde_json::json;

use crate::shell::Shell;

fn private_ids(shell: &Shell) -> Vec<String> {
    let lines = shell
        .ok("export")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect::<Vec<serde_json::Value>>();
    lines
        .iter()
        .filter(|line| line["private"] == true)
        .map(|line| line["id"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_site_holds_nothing_private_and_nothing_unreleased() {
    let shell = Shell::new();
    let line = |id: &str, slug: &str, text: &str, private: bool| {
        format!("{}\n", json!({"id": id, "type": slug, "data": {"text": text}, "private": private}))
    };
    let filler: String = (0..300)
        .map(|n| {
            line(&format!("f{n}"), "notes", "some filler, so that edits become patches", false)
        })
        .collect();
    let kept = filler
        + &line("open", "notes", "PUBLIC-MARKER", false)
        + &line("SECRET-ID", "notes", "SECRET-DATA", true);
    let kept = kept + &line("long", "notes", &"SECRET-LARGE ".repeat(500), true);
    shell
        .write("a.ndjson", kept.clone() + &line("draft", "notes", "SECRET-DRAFT-ROW", false))
        .ok("import a.ndjson -m SECRET-MESSAGE");
    shell.write("b.csv", "id,SECRET-COLUMN\n1,x\n").ok("import b.csv --type SECRET-TYPE --private");
    shell.write("scan", "SECRET-FILE ".repeat(50)).ok("file add scan");
    shell.write("a.ndjson", &kept).ok("import a.ndjson -m SECRET-MESSAGE");
    shell.ok("publish site");
    shell
        .write("a.ndjson", line("open", "notes", "SECRET-DRAFT-EDIT", false))
        .ok("import a.ndjson --update");
    shell
        .write("a.ndjson", line("open", "notes", "LATER-PUBLIC-ROW", false))
        .ok("import a.ndjson --update");
    shell.ok("publish");

    let salt = shell.json("show --private")["private"]["salt"].as_str().unwrap().to_owned();
    let secrets =
        ["ID", "DATA", "LARGE", "DRAFT-ROW", "DRAFT-EDIT", "MESSAGE", "COLUMN", "TYPE", "FILE"]
            .map(|name| format!("SECRET-{name}"));
    for secret in secrets.iter().chain([&salt, &shell.ok("key --secret")]) {
        assert_eq!(
            (shell.has(".attestory", secret), shell.has("site", secret)),
            (true, false),
            "{secret}"
        );
    }
    assert!(shell.has("site", "PUBLIC-MARKER") && shell.has("site", "LATER-PUBLIC-ROW"));
}

#[test]
fn a_record_stays_private_until_someone_says_otherwise() {
    let shell = Shell::new();
    shell
        .write("t.csv", "id,n,embargo\na,1,\nb,2,yes\nc,3,no\n")
        .ok("import t.csv --private-column embargo");
    for night in ["id,n\na,1\nb,5\nc,3\n", "id,n\na,1\nc,3\n", "id,n\na,1\nb,6\nc,3\n"] {
        shell.import(night);
        assert!(!shell.ok("export --public").contains(r#""b""#));
    }
    shell.ok("rm t");
    shell
        .write("t.csv", "id,n,embargo\na,1,\nb,2,\nc,3,\n")
        .ok("import t.csv --private-column embargo");
    assert_eq!(private_ids(&shell), ["b"]);
    shell.import("id,n,Embargo\na,1,true\nb,2,false\nc,3,\n");
    assert_eq!(private_ids(&shell), ["a"]);
    assert_eq!(shell.ok("export --format csv"), "embargo,id,n\ntrue,a,1\nfalse,b,2\nfalse,c,3\n");
}

#[test]
fn a_private_type_is_private_again_when_it_comes_back() {
    let shell = Shell::new();
    shell.write("t.csv", "id\na\n").ok("import t.csv --private");
    shell.ok("rm t");
    shell.import("id\nb\n");
    assert_eq!(shell.json("show")["root"]["public"]["types"], json!({}));
}

#[test]
fn an_unchanged_private_set_keeps_its_commitment() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,2\n");
    shell.ok("access private t b");
    shell.ok("publish site");
    shell.import("id,n\na,9\nb,2\n");
    shell.ok("publish");
    let commitment = |rev: &str| {
        shell.json(&format!("show {rev}"))["root"]["private"].as_str().unwrap().to_owned()
    };
    assert_eq!(commitment("v1.0.0"), commitment("v1.1.0"));

    shell.import("id,n\na,9\nb,3\n");
    assert_ne!(commitment("HEAD"), commitment("v1.1.0"));
    shell.import("id,n\na,9\nb,2\n");
    assert_eq!(shell.json("publish")["released"], false);
}

#[test]
fn access_and_the_four_rules_of_semver() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,2\n");
    shell.write("more.csv", "id,n,phone\nc,3,555\n").write("open.json", "{}");
    assert_snapshot!(shell.transcript(
        "publish --dry-run
         publish site
         access private t b
         diff
         publish --dry-run
         publish
         prove t b
         import more.csv --type t --update --private
         import more.csv --type t --update --private --public-columns
         access public t b
         publish --dry-run
         publish
         meta set licence CC0-1.0
         meta
         publish --dry-run
         publish
         access private t
         access public t a
         schema set t open.json
         show
         export --format csv
         rm t nobody"
    ));
}

#[test]
fn the_order_of_columns_in_a_given_schema_names_no_private_column() {
    let shell = Shell::new();
    shell.write("open.json", "{}").write("t.csv", "id,diagnosis,hide\na,,\nb,flu,true\n");
    assert!(
        shell
            .refused("import t.csv --schema open.json --private-column hide")
            .contains("diagnosis")
    );
}

#[test]
fn a_row_that_may_be_a_private_one_under_another_id_is_private() {
    for (first_flags, csv, flags) in [
        ("--key id", "id,name,hide\n1,ann,\n2,SECRET,\n", "--key name"),
        ("--keyless", "id,name,hide\n1,ann,\n2,SECRET edited,\n", ""),
        ("--key id", "id,name\n1,ann\n3,SECRET\n", ""),
    ] {
        let shell = Shell::new();
        shell.write("t.csv", "id,name,hide\n1,ann,\n2,SECRET,yes\n");
        shell.ok(&format!("import t.csv --private-column hide {first_flags}"));
        shell.write("t.csv", csv).ok(&format!("import t.csv {flags}"));
        let has_secret = |command| shell.ok(command).contains("SECRET");
        assert!(has_secret("export") && !has_secret("export --public"), "{csv}");
    }
}

#[test]
fn neither_a_schema_nor_a_key_makes_something_private_public() {
    let shell = Shell::new();
    shell.write("t.csv", "id\na\n").write("s.json", "{}");
    for command in [
        "import t.csv --private --schema s.json",
        "import t.csv --schema s.json",
        "rm t",
        "schema set t s.json",
    ] {
        shell.ok(command);
        assert_eq!(shell.json("show")["root"]["public"]["types"], json!({}), "{command}");
    }
    shell
        .write("u.ndjson", r#"{"id":"a","type":"u","data":1,"private":true}"#)
        .refused("import u.ndjson --key id");
}
