use attestory_repo::tree::Hash;
use serde_json::json;

use crate::shell::Shell;

#[test]
fn a_file_is_in_each_set_that_references_it_and_private_while_declared() {
    let shell = Shell::new();
    let hash = Hash::of("A SCANNED PAGE");
    let line = |id: &str, padding: usize| {
        format!(
            "{}\n",
            json!({"id": id, "type": "T", "data": [{"$file": format!("sha256:{hash}")}, "x".repeat(padding)]})
        )
    };
    let counts = || {
        let shown = shell.json("show --private");
        [&shown["root"]["public"], &shown["private"]]
            .map(|set| set["files"]["count"].as_u64().unwrap_or(0))
    };
    shell.write("page", "A SCANNED PAGE").write("lines", line("a", 0) + &line("b", 9000));
    let refusal = shell.refused("import lines");
    assert!(
        refusal.contains(&hash.to_string()) && refusal.contains("attestory file add"),
        "{refusal}"
    );

    let steps = [
        ("file add page", [0, 1]),
        ("import lines", [1, 1]),
        (&format!("file rm {hash:.8}"), [1, 0]),
        ("publish site", [1, 0]),
        ("access private T a", [1, 1]),
        ("rm T b", [0, 1]),
        ("rm T a", [0, 0]),
        ("import lines", [1, 1]),
    ];
    for (command, expected) in steps {
        shell.ok(command);
        assert_eq!(counts(), expected, "after {command}");
    }
    assert_eq!(shell.ok(&format!("file cat sha256:{hash}")), "A SCANNED PAGE");
    assert!(shell.has("site", "A SCANNED PAGE"));
    shell.ok("gc");
    shell.ok("fsck");
}

#[test]
fn a_declared_file_outlasts_snapshots_and_is_stored_once() {
    let shell = Shell::new();
    let bytes: Vec<u8> = (0..5000_u32).flat_map(|n| Hash::of(n.to_be_bytes()).0).collect();
    shell.write("one", &bytes).write("two", &bytes).ok("file add one two");
    shell.import("id\na\n");
    shell.ok("file add one");
    assert_eq!(shell.json("file ls")["size"], bytes.len());
    assert!(shell.json("gc")["before"]["bytes"].as_u64().unwrap() < bytes.len() as u64 * 11 / 10);
    assert!(shell.run(&format!("file cat {}", Hash::of(&bytes))).stdout == bytes);
}
