//! What format 1 stored must open, whole, in every later version.

use std::fs;

use crate::services::Service;
use crate::shell::Shell;

fn unpacked() -> Shell {
    Shell::unpacked(include_bytes!("../fixtures/format-1.tar.gz"))
}

fn read(shell: &Shell, name: &str) -> String {
    fs::read_to_string(shell.path(name)).unwrap()
}

#[test]
fn everything_stored_in_format_1_reads_as_it_did() {
    let shell = unpacked();
    let expected = |name: &str| read(&shell, &format!("expected/{name}"));
    let key = expected("key");
    for rev in ["v1.0.0", "v1.1.0", "main", "side", "clash"] {
        assert!(shell.ok(&format!("-C own export --at {rev}")) == expected(rev), "{rev}");
    }
    for (place, records) in [
        ("-C remote".into(), "v1.1.0"),
        ("-C copy".into(), "public"),
        (format!("--from site --key {key}"), "public"),
        (format!("--from site.pack --key {key}"), "public"),
    ] {
        shell.ok(&format!("fsck {place}"));
        assert!(shell.ok(&format!("export {place}")) == expected(records), "{place}");
    }
    shell.ok("-C own fsck");
    assert!(shell.refused("-C own get rows r9").contains("Asked"));
    let scan = shell.json("-C own file ls")["hash"].clone();
    assert_eq!(shell.ok(&format!("-C own file cat {}", scan.as_str().unwrap())), "A scan\n");
    shell.ok(&format!("verify proof.json --key {key}"));
    shell.ok(&format!("tlog audit log --key {key}"));
    assert_eq!(shell.ok("tlog get log 299"), "300\n");

    let server = Service::start("/health", |port| {
        shell.command(&format!("serve --root root --listen 127.0.0.1:{port}"))
    });
    let url = format!(
        "http://token:{}@127.0.0.1:{}/city/trees",
        read(&shell, "secret").trim(),
        server.port
    );
    assert!(shell.ok(&format!("get T oak --from {url}")).contains(":40"));
}

#[test]
fn work_goes_on_in_format_1() {
    let shell = unpacked();
    shell.write("gone.ndjson", r#"{"id":"gone","type":"notes","data":{"text":"Back"}}"#);
    for line in [
        "own resolve --ours",
        "own import gone.ndjson --update",
        "own publish site --home",
        "own push ./remote",
        "own gc",
        "copy pull ./site",
        "copy fsck",
    ] {
        shell.ok(&format!("-C {line}"));
    }
    assert_eq!(shell.json("-C copy show")["semver"], "v1.2.0");
    let notes = ["r1", "r2"]
        .map(|id| shell.json(&format!("-C copy get rows {id}"))["data"]["note"].clone());
    assert_eq!(notes, ["theirs", "ours"]);
    shell.refused("-C copy get notes gone");
}

#[test]
fn a_newer_format_is_refused_with_the_way_out() {
    let shell = unpacked();
    for (file, line) in [
        ("own/.attestory/state", "-C own show"),
        ("site/state", "clone site other"),
        ("remote/state", "clone remote other"),
        ("root/catalog", "collection ls --root root"),
    ] {
        let newer = serde_json::json!({"format": 2, "all else": "may differ"});
        let output = shell.write(file, newer.to_string()).run(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2)
                && message.contains("has format 2")
                && message.contains("upgrade"),
            "{line}: {message}"
        );
    }
}
