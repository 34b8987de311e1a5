//! Tokens, passwords, formulas, the modes of files, and what a reader remembers.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::services::Service;
use crate::shell::Shell;

/// A host that answers every request with `body`, and keeps all that it is sent.
fn eavesdropper(body: &'static str) -> (u16, Arc<Mutex<String>>) {
    let (listener, heard) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default());
    let result = (listener.local_addr().unwrap().port(), heard.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = [0; 8192];
            let length = client.read(&mut request).unwrap_or(0);
            heard.lock().unwrap().push_str(&String::from_utf8_lossy(&request[..length]));
            let _ = write!(
                client,
                "HTTP/1.1 200 OK\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    result
}

/// A root with the private collection `city/trees`, which has a release, a private row and a draft.
fn hosted() -> (Shell, Service, String) {
    let mut shell = Shell::new();
    shell.environment.push(("ATTESTORY_SIGNING_KEY", shell.ok("key --secret")));
    shell.ok("collection add city/trees --private --root root");
    let server = Service::start("/health", |port| {
        shell.command(&format!("serve --root root --listen 127.0.0.1:{port}"))
    });
    let address = format!("http://127.0.0.1:{}/api/collections/city/trees", server.port);
    shell
        .environment
        .push(("ATTESTORY_TOKEN", shell.ok("token add city/trees --write --root root")));
    shell.write("t.csv", "id,name\n1,Ann\n2,PRIVATE\n").ok(&format!("clone {address}/drafts team"));
    for line in ["import t.csv", "access private t 2", "publish", "set t 1 name=DRAFT", "push"] {
        shell.ok(&format!("-C team {line}"));
    }
    (shell, server, address)
}

#[test]
fn a_token_goes_only_to_its_own_server() {
    let (shell, server, _) = hosted();
    let (port, heard) = eavesdropper(r#"{"proof": "00"}"#);
    let output = shell
        .run(&format!("clone http://127.0.0.1:{port}/api/collections/city/trees/drafts other"));
    let token = shell.environment[1].1.trim();
    assert!(!heard.lock().unwrap().contains(&token[13..]));
    assert!(String::from_utf8_lossy(&output.stderr).contains("was not sent"));

    // The server does not answer for another host's address, so that host cannot pass the question on.
    let challenge = serde_json::json!({"token": &token[4..12], "origin": "https://elsewhere.example", "nonce": "0".repeat(64)});
    let url = format!("http://127.0.0.1:{}/api/token-proof", server.port);
    let answer = attestory_store::storage::post(
        &url,
        &challenge.to_string(),
        std::time::Duration::from_secs(5),
        4096,
    );
    assert_eq!(answer.unwrap().status, 403);
    // This is refused before the name is looked up.
    assert!(
        shell
            .refused("clone http://host.invalid/api/collections/city/trees/drafts other")
            .contains("plain HTTP")
    );
}

#[test]
fn a_new_token_reads_only_the_public_sets_of_releases() {
    let (mut shell, _server, address) = hosted();
    shell.environment.push(("ATTESTORY_TOKEN", shell.ok("token add city/trees --root root")));
    assert!(!shell.run(&format!("clone {address}/drafts drafts")).status.success());
    assert!(shell.ok(&format!("get t 1 --from {address}")).contains("Ann"));
    shell.refused(&format!("get t 2 --from {address}"));

    shell
        .environment
        .push(("ATTESTORY_TOKEN", shell.ok("token add city/trees --private --root root")));
    shell.ok(&format!("clone {address}/drafts drafts"));
    assert!(shell.has("drafts", "PRIVATE") && shell.has("drafts", "DRAFT"));
}

#[test]
fn csv_has_no_formula_and_imports_again_to_the_same_data() {
    let cells = ["=1+1", "'=1+1", "''@x", "'quoted'", "-5", "'-5", "+x", "-inf", "a=b"];
    let rows = Vec::from_iter(cells.iter().map(|it| serde_json::json!({"id": it, "=text": it})));
    let shell = Shell::new();
    shell.write("t.json", serde_json::json!(rows).to_string()).ok("import t.json --key id");
    for line in ["export --format csv", "sql 'select * from t' --format csv", "diff --format csv"] {
        let (escaped, exact) = (shell.ok(line), |cell: &str| cell.starts_with(['=', '+', '@']));
        assert!(!escaped.split([',', '\n']).any(exact), "{escaped}");
        assert!(
            escaped.contains(",-5\n")
                && escaped.contains(",'quoted'\n")
                && escaped.contains(",''=1+1\n")
        );
        assert!(shell.ok(&format!("{line} --exact")).contains(",=1+1\n"));
    }
    let version = shell.version();
    shell.import(shell.ok("export --format csv"));
    shell
        .write("t.csv", shell.ok("export --format csv --exact"))
        .ok("import t.csv --exact --dry-run");
    assert_eq!(shell.version(), version);
    assert_eq!(shell.json("import t.csv --exact")["changed"], 0);
    shell.import(shell.ok("export --format csv"));
    assert_eq!(shell.version(), version);
}

#[cfg(unix)]
#[test]
fn nothing_private_is_open_to_other_users_and_a_site_is() {
    use std::os::unix::fs::PermissionsExt;
    let (shell, _server, _) = hosted();
    shell.import("id,name\n1,Ann\n2,PRIVATE\n");
    fs::create_dir(shell.path("shared")).unwrap();
    fs::set_permissions(shell.path("shared"), PermissionsExt::from_mode(0o2775)).unwrap();
    for line in [
        "access private t 2",
        "push ./remote",
        "push ./shared",
        "publish site",
        "export -o all.ndjson",
        "export --public -o public.csv",
    ] {
        shell.ok(line);
    }
    let mode = |name: &str| shell.path(name).metadata().unwrap().permissions().mode() & 0o077;
    for name in [
        ".attestory",
        ".attestory/state",
        "team/.attestory",
        "remote",
        "remote/state",
        "root",
        "root/catalog",
        "all.ndjson",
    ] {
        assert_eq!(mode(name), 0, "{name}");
    }
    assert_eq!(mode("shared"), 0o070);
    let usual = mode("t.csv");
    assert_eq!([mode("site/state"), mode("public.csv")], [usual; 2]);
}

#[test]
fn no_address_is_shown_with_its_password_or_its_query() {
    let (shell, (port, _)) = (Shell::new(), eavesdropper("nothing"));
    let address = format!("http://user:SECRET@127.0.0.1:{port}/site?signature=SECRET");
    let said = shell.transcript(&format!(
        "remote add far {address}\nremote ls\npull far\nget t a --from {address}\nstatus"
    ));
    assert!(said.lines().all(|line| line.starts_with('$') || !line.contains("SECRET")), "{said}");
}

#[test]
fn a_reader_with_no_clone_refuses_a_rewritten_history() {
    let shell = Shell::new();
    shell.import("id,n\na,1\n");
    shell.ok("publish site");
    shell.copy("site", "old");
    shell.copy(".attestory", "rogue/.attestory");
    shell.import("id,n\na,2\n");
    shell.ok("publish");
    let get = |site: &str| format!("get t a --at v1.1.0 --from {site} --key {}", shell.ok("key"));
    shell.ok(&get("site"));
    // An older copy of the same log is no fork.
    shell.ok("get t a --from old");

    fs::remove_dir_all(shell.path("site")).unwrap();
    shell.copy("old", "site");
    let rolled_back = shell.run("get t a --from site");
    shell.ok("-C rogue set t a n=3");
    shell.ok("-C rogue publish site");
    shell.copy("site", "elsewhere");
    for site in ["site", "elsewhere"] {
        assert!(shell.refused(&get(site)).contains("rewritten"));
    }
    assert!(String::from_utf8_lossy(&rolled_back.stderr).contains("gone back"));
    assert_eq!(shell.ok("trust ls").lines().count(), 2);
    shell.ok("trust forget site");
    assert!(shell.ok(&get("site")).contains('3'));
}

#[test]
fn a_web_address_keeps_its_key_across_a_rotation_and_no_other() {
    let shell = Shell::new();
    shell.import("id,n\na,1\n");
    shell.ok("publish site");
    let host = Service::nginx(&shell, "");
    let get = format!("get t a --from http://127.0.0.1:{}/site", host.port);
    shell.ok(&get);
    shell.ok("key rotate");
    shell.ok(&get);

    fs::remove_dir_all(shell.path("site")).unwrap();
    for line in
        ["init other --origin example.org/test", "-C other import t.csv", "-C other publish site"]
    {
        shell.ok(line);
    }
    assert!(shell.refused(&get).contains("it had the key"));
    shell.ok(&format!("{get} --key {}", shell.ok("-C other key")));
    shell.ok(&get);
}
