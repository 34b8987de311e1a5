//! `attestory serve`, through HTTP alone.

#[allow(dead_code, reason = "the server's own tests use the rest")]
#[path = "../../../../server/tests/server/caller.rs"]
mod caller;
mod operating;
mod team;

use caller::{Caller, eventually, line};

use crate::services::Service;
use crate::shell::Shell;

/// A shell with a signing key, whose root is a folder.
fn operator() -> Shell {
    let mut shell = Shell::new();
    let key = shell.ok("tlog keygen data.example.org").lines().next().unwrap().to_owned();
    shell.environment.extend([("ATTESTORY_SIGNING_KEY", key), ("ATTESTORY_ROOT", "root".into())]);
    shell
}

/// Makes a collection, and gives a write token for it.
fn add_collection(shell: &Shell, name: &str, flags: &str) -> String {
    shell.ok(&format!("collection add {name} {flags}"));
    shell.ok(&format!("token add {name} --write")).trim().into()
}

fn serve(shell: &Shell, flags: &str) -> Service {
    Service::start("/health", |port| {
        shell.command(&format!("serve --listen 127.0.0.1:{port} {flags}"))
    })
}

/// A server of one public collection, and its writer.
fn hosted() -> (Shell, Service, Caller) {
    let shell = operator();
    let (token, server) =
        (add_collection(&shell, "city/trees", ""), serve(&shell, "--root root --rate-limit 0"));
    let writer = Caller::new(server.port, "city/trees", Some(&token));
    (shell, server, writer)
}

/// A shell whose root is on MinIO, with one collection and a write token for it.
fn operator_of_a_bucket() -> (Shell, Service, String) {
    let mut shell = operator();
    let minio = Service::minio(&mut shell);
    shell.environment.push(("ATTESTORY_ROOT", "s3://bucket/root".into()));
    let token = add_collection(&shell, "city/trees", "");
    (shell, minio, token)
}

#[test]
fn a_hosted_collection_goes_on_releasing_across_a_rotation_and_a_recovery() {
    let mut shell = operator();
    let token = add_collection(&shell, "city/trees", "");
    let old = shell.environment.iter().find(|(name, _)| name.ends_with("KEY")).unwrap().1.clone();
    let [next, last] = ["next", "last"].map(|name| {
        let keys = shell.ok("tlog keygen data.example.org");
        shell.write(name, &keys);
        keys.lines().next().unwrap().to_owned()
    });
    shell.write("recovery", shell.ok("key recovery --root root"));
    shell.environment.push(("ATTESTORY_SIGNING_KEY", format!("{old} {next} {last}")));
    let server = serve(&shell, "--root root --rate-limit 0");
    let writer = Caller::new(server.port, "city/trees", Some(&token));
    let push = |id| {
        let request = serde_json::json!({"schemas": {"T": {"type": "object"}}});
        writer.push(&request, &[line(id, serde_json::json!({}))])
    };
    push("ash");
    shell.ok(&format!("clone {} reader", writer.url()));
    for (flags, id) in [("--new next", "elm"), ("--new last --recovery recovery", "oak")] {
        let key = shell.json(&format!("key rotate --root root {flags}"))["key"].clone();
        push(id);
        shell.ok("-C reader pull");
        shell.ok(&format!("-C reader get T {id}"));
        assert_eq!(shell.json("-C reader key")["key"], key);
    }
}
