use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use attestory_tree::Semver;
use serde_json::{Value, json};

use super::{
    Caller, add_collection, eventually, hosted, line, operator, operator_of_a_bucket, serve,
};
use crate::services::Service;
use crate::shell::Shell;

#[test]
fn tokens_are_stored_hashed_and_can_be_revoked() {
    let (shell, _server, writer) = hosted();
    writer.push(&json!({"schemas": {"T": {}}}), &[line("a", json!(1))]);
    shell.ok("collection private city/trees");
    let secret = writer.token.as_ref().unwrap();
    assert!(!shell.has("root", secret) && !shell.ok("token ls").contains(secret));
    eventually(|| writer.stranger().get("versions/latest/records/T/a").status == 404);
    shell.ok(&format!("clone {} copy", writer.url().replace("//", &format!("//token:{secret}@"))));
    shell.ok(&format!("token rm {}", shell.json("token ls")["id"].as_str().unwrap()));
    eventually(|| writer.get("").status == 401);
    shell.refused("collection add city/trees");
    for name in ["api/x", "a/b/c", "../x", "A/b", "a-/b"] {
        assert_eq!(shell.run(&format!("collection add {name}")).status.code(), Some(2), "{name}");
    }
}

#[test]
fn requests_are_counted_and_limited() {
    let shell = operator();
    add_collection(&shell, "city/trees", "");
    let server = serve(&shell, "--root root --rate-limit 5");
    let caller = Caller::new(server.port, "no/such", None);
    let limited =
        (0..10_000).map(|_| caller.get("")).find(|response| response.status != 404).unwrap();
    assert!(limited.status == 429 && limited.headers.contains_key("retry-after"));
    assert!((0..20).all(|_| caller.get("/health").status == 200));
    eventually(|| {
        thread::sleep(Duration::from_millis(300));
        caller
            .get("/metrics")
            .text()
            .contains(r#"attestory_requests_total{route="getCollection",status="404"}"#)
    });
}

#[test]
fn a_root_that_is_missing_is_not_taken_for_an_empty_one() {
    let (shell, _server, writer) = hosted();
    assert_eq!(shell.run("serve --root typo --listen 127.0.0.1:0").status.code(), Some(2));
    std::fs::rename(shell.path("root"), shell.path("unmounted")).unwrap();
    eventually(|| writer.stranger().get("/health").status == 500);
}

#[test]
fn a_record_is_erased_from_a_hosted_collection_that_has_a_draft() {
    let (shell, _server, writer) = hosted();
    writer.push(&json!({"schemas": {"T": {}}}), &[line("a", json!("to be erased"))]);
    assert!(shell.has("root", "to be erased"));
    let data_set = format!("-C root/{}", writer.json("")["id"].as_str().unwrap());
    for command in
        ["meta set name Draft", "withhold T a --reason Asked --yes", "publish --no-release"]
    {
        shell.ok(&format!("{data_set} {command}"));
    }
    assert!(!shell.has("root", "to be erased"));
    eventually(|| writer.stranger().get("versions/latest/records/T/a").status == 451);
    assert_eq!(writer.json("")["versionCount"], 1);
}

#[test]
#[cfg(unix)]
fn a_shutdown_finishes_the_commit_under_way() {
    let (shell, mut server, writer) = hosted();
    let push = writer.open(&json!({"schemas": {"T": {}}}));
    writer.expect(
        200,
        "POST",
        &format!("{push}/records"),
        String::from_iter((0..50_000).map(|n| format!("{}\n", line(&n.to_string(), json!(n))))),
    );
    let id = writer.json("")["id"].as_str().unwrap().to_owned();
    writer.expect(202, "POST", &format!("{push}/commit?async=true"), "");
    shell.script(&format!("kill -TERM {}", server.process.id()), "").status().unwrap();
    assert!(server.process.wait().unwrap().success());
    assert_eq!(shell.json(&format!("-C root/{id} show"))["semver"], "v1.0.0");
}

/// Pushes one record, through whichever server answers, until that is acknowledged.
fn push_until_acknowledged(servers: &Mutex<[Caller; 2]>, first: usize, id: &str) -> Value {
    let call = |path: &str, body: String| {
        let answers = (first..).map(|turn| {
            let caller = servers.lock().unwrap()[turn % 2].clone();
            caller.try_call("POST", path, body.clone())
        });
        answers.take(1000).flatten().find(|response| response.status != 202).unwrap()
    };
    loop {
        let push =
            format!("push/{}", call("push", "{}".into()).json()["session_id"].as_str().unwrap());
        assert_eq!(call(&format!("{push}/records"), line(id, json!(1)).to_string()).status, 200);
        let response = call(&format!("{push}/commit"), String::new());
        if response.status == 201 {
            return response.json();
        }
        assert!(
            response.status == 409 && response.json()["currentVersion"].is_string(),
            "{}",
            response.text()
        );
    }
}

#[test]
#[ignore = "needs MinIO"]
fn two_servers_on_one_bucket_lose_no_release_though_one_is_killed_mid_commit() {
    let (shell, _minio, token) = operator_of_a_bucket();
    let start = || serve(&shell, "--root s3://bucket/root --rate-limit 0");
    let (steady, mut doomed) = (start(), start());
    let caller = |server: &Service| Caller::new(server.port, "city/trees", Some(&token));
    let servers = Mutex::new([caller(&steady), caller(&doomed)]);
    let mut acknowledged = vec![caller(&steady).push(&json!({"schemas": {"T": {}}}), &[])];

    // A kill lands at each of several points of a commit, and the other server finishes it.
    for delay in (0..200).step_by(20) {
        let (own, other) = (caller(&doomed), caller(&steady));
        let push = own.open(&json!({}));
        own.expect(
            200,
            "POST",
            &format!("{push}/records"),
            line(&format!("killed-{delay}"), json!(1)).to_string(),
        );
        own.expect(202, "POST", &format!("{push}/commit?async=true"), "");
        thread::sleep(Duration::from_millis(delay));
        doomed.process.kill().unwrap();
        acknowledged.push(other.expect(201, "POST", &format!("{push}/commit"), ""));
        doomed = start();
    }
    servers.lock().unwrap()[1] = caller(&doomed);
    thread::scope(|scope| {
        let servers = &servers;
        let clients = Vec::from_iter((0..4).map(|n| {
            scope.spawn(move || {
                Vec::from_iter(
                    (0..4)
                        .map(|round| push_until_acknowledged(servers, n, &format!("{n}-{round}"))),
                )
            })
        }));
        while !clients.iter().all(|client| client.is_finished()) {
            thread::sleep(Duration::from_millis(700));
            doomed.process.kill().unwrap();
            doomed = start();
            servers.lock().unwrap()[1] = caller(&doomed);
        }
        acknowledged.extend(clients.into_iter().flat_map(|client| client.join().unwrap()));
    });

    let reader = caller(&steady);
    let entries = reader.json("log")["entries"].as_array().unwrap().clone();
    assert!(
        entries
            .iter()
            .map(|it| it["semver"].as_str().unwrap().parse::<Semver>().unwrap())
            .is_sorted_by(|a, b| a < b)
    );
    assert_eq!(entries.len(), acknowledged.len());
    for result in acknowledged {
        assert!(
            entries
                .iter()
                .any(|it| (&it["semver"], &it["versionHash"])
                    == (&result["semver"], &result["hash"])),
            "{result}"
        );
    }
    shell.ok(&format!(
        "clone {} copy --key {}",
        reader.url(),
        reader.json("")["verifierKey"].as_str().unwrap()
    ));
    shell.ok(&format!("fsck --from {}", reader.url()));
    assert_eq!(shell.ok("-C copy export").lines().count(), 10 + 16);
}

#[test]
#[ignore = "needs curl and jq"]
fn the_push_in_the_docs_gives_the_same_trees_as_an_import() {
    let (shell, _server, writer) = hosted();
    let page = include_str!("../../../../../docs/server.md");
    let script = page
        .split("## Pushing")
        .nth(1)
        .unwrap()
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    shell.write(
        "trees.schema.json",
        r#"{"type": "object", "properties": {"height": {"type": "number"}}}"#,
    );
    let lines = (0..5000).map(|n| {
        format!("{{\"id\": \"t{n}\", \"type\": \"Tree\", \"data\": {{\"height\": {n}.50}}}}\n")
    });
    shell
        .write("trees.ndjson", String::from_iter(lines))
        .ok("import trees.ndjson --schema trees.schema.json");
    let output = shell
        .script(script, "")
        .env("URL", writer.url())
        .env("TOKEN", writer.token.as_ref().unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    shell.ok(&format!("clone {} copy", writer.url()));
    assert_eq!(shell.json("-C copy show")["root"]["public"], shell.json("show")["root"]["public"]);
    assert_eq!(writer.json("")["head"]["hash"], shell.version());
}

#[test]
fn a_push_survives_a_restart_and_expires() {
    let shell = operator();
    let token = add_collection(&shell, "city/trees", "");
    let [kept, forgotten] = {
        let server = serve(&shell, "--root root");
        let writer = Caller::new(server.port, "city/trees", Some(&token));
        [0, 1].map(|_| {
            let push = writer.open(&json!({"schemas": {"T": {}}}));
            writer.expect(
                200,
                "POST",
                &format!("{push}/records"),
                line("a", json!({})).to_string(),
            );
            push
        })
    };
    let files_of = |push: &str| {
        Vec::from_iter(
            shell
                .files("root")
                .into_iter()
                .filter(|path| path.to_str().unwrap().contains(&push[5..])),
        )
    };
    let state = files_of(&forgotten)
        .into_iter()
        .find(|path| path.parent().unwrap().ends_with("pushes"))
        .unwrap();
    let mut aged: Value = serde_json::from_slice(&fs::read(&state).unwrap()).unwrap();
    aged["touched"] = 0.into();
    fs::write(state, aged.to_string()).unwrap();

    let server = serve(&shell, "--root root");
    let writer = Caller::new(server.port, "city/trees", Some(&token));
    writer.expect(202, "POST", &format!("{kept}/commit?async=true"), "");
    eventually(|| writer.json(&kept)["result"]["recordCount"] == 1);
    eventually(|| files_of(&forgotten).is_empty() && files_of(&kept).len() == 1);
    writer.expect(404, "POST", &format!("{forgotten}/commit"), "");
}

#[test]
fn a_data_set_is_served_read_only_without_its_drafts_or_private_records() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nhidden,2\n");
    shell.ok("access private t hidden");
    let server = serve(&shell, "");
    let reader = Caller::new(server.port, "local/test", None);
    reader.expect(404, "GET", "versions/latest", "");
    shell.ok("publish site");
    shell.import("id,n\na,5\nhidden,2\n");
    eventually(|| reader.get("versions/latest/table/t").text() == "id,n\na,1\n");
    reader.expect(403, "POST", "push", "");
    shell.ok(&format!("clone {}/local/test copy", reader.server));
    shell.ok("publish");
    eventually(|| reader.json("versions/latest/records/t/a")["data"]["n"] == 5);
    shell.ok("-C copy pull");
    assert_eq!(shell.ok("-C copy export"), shell.ok("export --public"));
    for path in [
        "segments/..%2F..%2F.attestory%2Fstate",
        "tile/..%2F..%2F.attestory%2Fsigning-key",
        "tile/0",
        ".lock",
    ] {
        reader.expect(404, "GET", path, "");
    }
}

#[test]
fn a_partial_clone_has_pages_for_what_it_holds() {
    let shell = Shell::new();
    for n in 1..4 {
        shell.write("u.csv", format!("id,n\nb,{n}\n")).ok("import u.csv");
        shell.import(format!("id,n\na,{n}\n"));
        shell.ok("publish site");
    }
    shell.ok("clone site part --depth 2 --type t");
    let server = Service::start("/health", |port| {
        shell.command(&format!("-C part serve --listen 127.0.0.1:{port}"))
    });
    let reader = Caller::new(server.port, "local/test", None);
    for (path, status, text) in [
        ("", 200, "This copy leaves them out."),
        ("/releases/v1.2.0/changes", 200, "leaves out the records of u"),
        ("/releases/v1.2.0/record/t?id=a", 200, "Earlier releases are not shown."),
        ("/releases/v1.0.0", 404, "a partial copy"),
    ] {
        let page = reader.get(&format!("/local/test{path}"));
        assert!(page.status == status && page.text().contains(text), "{path}: {}", page.text());
    }
}

#[test]
fn past_its_memory_it_asks_clients_to_come_back_and_goes_on_with_small_answers() {
    let shell = operator();
    let token = add_collection(&shell, "city/trees", "");
    let server = serve(&shell, "--root root --rate-limit 0 --memory 128");
    let writer = Caller::new(server.port, "city/trees", Some(&token));
    let lines = [line("large", json!({"text": "x".repeat(7 << 20)})), line("small", json!({}))];
    writer.push(&json!({"schemas": {"T": {"type": "object"}}}), &lines);

    let (reader, mut stalled) = (writer.stranger(), Vec::new());
    let path = "versions/latest/records/T/large";
    let refused = (0..20).find_map(|_| {
        let mut client = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        write!(client, "GET /api/collections/city/trees/{path} HTTP/1.1\r\nHost: a\r\n\r\n")
            .unwrap();
        client.peek(&mut [0]).unwrap();
        stalled.push(client);
        Some(reader.get(path)).filter(|response| response.status != 200)
    });
    assert!(refused.is_some_and(|it| it.status == 503 && it.headers.contains_key("retry-after")));
    assert_eq!(reader.get("versions/latest/records/T/small").status, 200);
    drop(stalled);
    eventually(|| reader.get(path).status == 200);
}
