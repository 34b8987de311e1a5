//! Clones that work together through a server.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::{Caller, add_collection, hosted, operator, operator_of_a_bucket, serve};
use crate::services::Service;
use crate::shell::Shell;

fn drafts(port: u16) -> String {
    format!("http://127.0.0.1:{port}/api/collections/city/trees/drafts")
}

/// Someone on another machine, with a token and no key, whose clone is in `copy`.
fn member(port: u16, token: &str) -> Shell {
    let mut shell = Shell::new();
    shell.environment.push(("ATTESTORY_TOKEN", format!("{token}\r\n")));
    shell.ok(&format!("clone {} copy", drafts(port)));
    shell
}

fn update(shell: &Shell, csv: &str) {
    shell.write("t.csv", csv).ok("-C copy import t.csv --update");
}

/// A relay to a server, which counts what clients send and can cut them off.
#[derive(Default)]
struct Link {
    target: AtomicUsize,
    /// Where to go if the target does not answer.
    spare: AtomicUsize,
    uploads: AtomicUsize,
    /// After so many uploads it drops every request, unless this is 0.
    limit: AtomicUsize,
}

impl Link {
    fn to(target: u16) -> (u16, Arc<Self>) {
        let (listener, link) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Self::default()));
        link.target.store(target.into(), SeqCst);
        let result = (listener.local_addr().unwrap().port(), link.clone());
        thread::spawn(move || listener.incoming().flatten().for_each(|client| link.relay(client)));
        result
    }

    fn relay(self: &Arc<Self>, client: TcpStream) {
        let connect =
            |port: &AtomicUsize| TcpStream::connect(("127.0.0.1", port.load(SeqCst) as u16));
        let Ok(server) = connect(&self.target).or_else(|_| connect(&self.spare)) else { return };
        let ends = [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)];
        for (mut from, mut to) in ends {
            let link = self.clone();
            thread::spawn(move || {
                let mut buffer = [0; 1 << 16];
                while let Ok(count @ 1..) = from.read(&mut buffer) {
                    let starts = |method: &str| buffer[..count].starts_with(method.as_bytes());
                    let is_cut = (starts("PUT ") || starts("POST "))
                        && (1..=link.uploads.load(SeqCst)).contains(&link.limit.load(SeqCst));
                    link.uploads.fetch_add(starts("PUT ").into(), SeqCst);
                    if is_cut || to.write_all(&buffer[..count]).is_err() {
                        break;
                    }
                }
                let _ = (to.shutdown(Shutdown::Both), from.shutdown(Shutdown::Both));
            });
        }
    }
}

#[test]
fn two_clones_correct_release_and_erase_with_only_their_tokens() {
    let shell = operator();
    let token = add_collection(&shell, "city/trees", "");
    let server = serve(&shell, "--root root");
    let [ann, bo] = [0, 1].map(|_| member(server.port, &token));
    update(&ann, "id,n\na,1\nb,ERASED\nc,PRIVATE\n");
    ann.ok("-C copy access private t c");
    assert!(ann.ok("-C copy push").starts_with("Pushed main, with 2 commits"));
    let reader = Caller::new(server.port, "city/trees", None);
    assert_eq!(reader.json("")["versionCount"], 0);

    bo.ok("-C copy pull");
    assert!(bo.ok("-C copy get t c").contains("PRIVATE"));
    for (member, value) in [(&ann, 2), (&bo, 3)] {
        member.ok(&format!("-C copy set t a n={value}"));
    }
    assert_eq!(ann.ok("-C copy publish"), format!("Published v1.0.0 to {}\n", reader.url()));
    assert!(bo.refused("-C copy publish").contains("has commits that this one lacks"));
    bo.refused("-C copy pull");
    bo.ok("-C copy resolve --ours");
    assert_eq!(bo.json("-C copy publish")["semver"], "v1.1.0");
    assert_eq!(reader.get("versions/latest/table/t").text(), "id,n\na,3\nb,ERASED\n");
    bo.write("proof", bo.ok("-C copy prove t a"));
    bo.ok(&format!("verify proof --key {}", reader.json("")["verifierKey"].as_str().unwrap()));

    // The other clone has not heard, and has a version of its own.
    ann.ok("-C copy switch -c late");
    ann.ok("-C copy set t b n=ERASED-TOO");
    assert!(shell.has("root", "ERASED") && ann.has("copy", "ERASED-TOO"));
    assert!(bo.ok("-C copy withhold t b --reason Asked --yes").contains("Erased from http"));
    assert!(!shell.has("root", "ERASED"));
    ann.ok("-C copy push");
    assert!(!shell.has("root", "ERASED") && !ann.has("copy", "ERASED"));
    assert_eq!(reader.get("versions/latest/records/t/b").status, 451);
    assert!(ann.refused("-C copy publish").contains("`attestory merge v1.1.0`"));

    ann.ok(&format!("clone {} public", reader.url()));
    assert!(!ann.has("public", "PRIVATE") && !ann.has("copy", &token));
    let (id, root) = (reader.json("")["id"].clone(), shell.path("root").display().to_string());
    assert!(!ann.has("copy", root));
    shell.ok(&format!("-C root/{} fsck", id.as_str().unwrap()));
}

#[test]
fn a_token_is_needed_and_is_never_shown() {
    let shell = operator();
    let writer = add_collection(&shell, "city/trees", "");
    let reader = shell.ok("token add city/trees --private").trim().to_owned();
    let server = Service::start_logging("/health", &shell.path("log"), |port| {
        shell.command(&format!("serve --root root --listen 127.0.0.1:{port}"))
    });
    let (mut ann, address) = (member(server.port, &reader), drafts(server.port));
    update(&ann, "id,n\na,1\n");
    let mut said = ann.refused("-C copy push") + &ann.refused("-C copy publish");
    assert!(said.contains("403") && said.contains("a write token"), "{said}");

    ann.environment.push(("ATTESTORY_TOKEN", format!("{writer}0")));
    said += &ann.refused("-C copy pull");
    assert!(said.contains("was not sent") && said.contains("revoked"), "{said}");
    // This collection has no release yet.
    ann.refused(&format!("clone {} site", address.trim_end_matches("/drafts")));
    ann.environment.clear();
    assert!(ann.refused("-C copy push").contains("set ATTESTORY_TOKEN"));

    let with_password = address.replace("//", &format!("//token:{writer}@"));
    said += &ann.transcript(&format!(
        "clone {with_password} second
         -C second import t.csv
         -C second publish
         -C second remote
         clone {} third
         clone {} third",
        with_password.replace("http", "htp"),
        with_password.replace("127.0.0.1", "[")
    ));
    assert!(said.contains("Published v1.0.0"), "{said}");
    let said = String::from_iter(said.lines().filter(|line| !line.starts_with('$')));
    assert!(shell.has("log", "/drafts/releases"));
    for token in [reader, writer] {
        assert!(!said.contains(&token[13..]) && !shell.has("log", &token[13..]), "{said}");
    }
}

#[test]
fn a_release_is_refused_through_a_server_as_it_would_be_without() {
    let (_shell, server, writer) = hosted();
    let ann = member(server.port, writer.token.as_ref().unwrap());
    assert!(ann.refused("-C copy publish").contains("there is nothing to publish"));
    update(&ann, "id,n\na,-1\n");
    ann.ok("-C copy check add signs --sql 'select _id from t where n < 0'");
    let refusal = ann.refused("-C copy publish");
    assert!(refusal.contains(r#"{"_id":"a"}"#) && refusal.contains("--skip-checks"), "{refusal}");
    for line in ["publish --downloads", "push --repair"] {
        assert!(
            ann.ends_with(2, &format!("-C copy {line}")).contains("only whoever runs the server")
        );
    }
    assert!(ann.refused(&format!("push {}", drafts(server.port))).contains("a history of its own"));
    update(&ann, "id,n\na,1\n");
    assert!(ann.ok("-C copy publish --each --skip-checks").starts_with("Published 2 releases"));
    assert!(ann.refused(&format!("-C copy push {}", writer.url())).contains("SLUG/drafts"));
}

#[test]
fn a_clone_publishes_through_whichever_server_is_its_origin_and_tells_no_other_copy() {
    let (shell, old, writer) = hosted();
    let ann = member(old.port, writer.token.as_ref().unwrap());
    update(&ann, "id,n\na,1\n");
    let data_set = shell.path("root").join(writer.json("")["id"].as_str().unwrap());
    ann.ok(&format!("-C copy push {}", data_set.display()));
    drop(old);
    let new = serve(&shell, "--root root");
    ann.ok("-C copy remote rm origin");
    ann.ok(&format!("-C copy remote add origin {}", drafts(new.port)));
    assert!(ann.ok("-C copy publish").starts_with("Published v1.0.0"));

    ann.ok("-C copy meta set name Draft");
    ann.ok("-C copy push");
    let writer = Caller::new(new.port, "city/trees", writer.token.as_deref());
    writer.push(&json!({}), &[json!({"type": "t", "id": "b", "data": {"id": "b", "n": 2}})]);
    assert!(ann.ends_with(0, "-C copy pull").contains("`attestory merge v1.1.0` brings it in"));
    ann.ok("-C copy merge v1.1.0");
    assert!(ann.ok(&format!("-C copy publish {}", writer.url())).starts_with("Published v1.1.1"));
}

#[test]
fn a_branch_that_is_behind_does_not_hold_back_an_erasure() {
    let (shell, server, writer) = hosted();
    let [ann, bo] = [0, 1].map(|_| member(server.port, writer.token.as_ref().unwrap()));
    update(&ann, "id,n\na,ERASED\n");
    ann.ok("-C copy publish");
    bo.ok("-C copy pull");
    update(&ann, "id,n\nb,Ann\n");
    ann.ok("-C copy push");
    update(&bo, "id,n\nc,Bo\n");
    assert!(shell.has("root", "ERASED"));
    bo.ok("-C copy withhold t a --reason Asked --yes");
    bo.refused("-C copy push");
    assert!(!shell.has("root", "ERASED"));
}

#[test]
fn a_push_of_nothing_new_finishes_an_erasure_that_has_not_reached_the_site() {
    let (shell, server, writer) = hosted();
    let ann = member(server.port, writer.token.as_ref().unwrap());
    update(&ann, "id,n\na,ERASED\n");
    ann.ok("-C copy publish");
    let id = writer.json("")["id"].as_str().unwrap().to_owned();
    shell.ok(&format!("-C root/{id} withhold t a --reason Asked --yes --local"));
    assert!(shell.has("root", "ERASED"));
    ann.ok("-C copy push");
    assert!(!shell.has("root", "ERASED"));
}

#[test]
fn a_push_that_is_cut_off_sends_only_the_rest() {
    let (shell, server, writer) = hosted();
    let (port, link) = Link::to(server.port);
    let ann = member(port, writer.token.as_ref().unwrap());
    let cut_off = |csv, uploads| {
        update(&ann, csv);
        link.uploads.store(0, SeqCst);
        link.limit.store(uploads, SeqCst);
        ann.ends_with(2, "-C copy push");
        link.uploads.store(0, SeqCst);
        link.limit.store(0, SeqCst);
    };
    // A parcel is a segment and an index.
    cut_off("id,n\na,one\n", 1);
    assert!(ann.ok("-C copy push").starts_with("Pushed main, with 1 commit"));
    assert_eq!(link.uploads.load(SeqCst), 1);

    cut_off("id,n\nb,ERASED\n", 2);
    assert!(shell.has("root", "ERASED") && ann.has("copy/.attestory/transit", "ERASED"));
    ann.ok("-C copy withhold t b --reason Asked --yes");
    assert!(!ann.has("copy", "ERASED"));
    ann.ok("-C copy push");
    assert!(!shell.has("root", "ERASED"));
    let is_in_transit = |path: &std::path::PathBuf| path.to_str().unwrap().contains("transit");
    assert!(!shell.files("root").iter().chain(&ann.files("copy")).any(is_in_transit));
}

#[test]
#[ignore = "needs MinIO"]
fn two_clones_lose_nothing_through_two_servers_though_one_is_killed() {
    let (shell, _minio, token) = operator_of_a_bucket();
    let start = || serve(&shell, "--root s3://bucket/root --rate-limit 0");
    let (steady, mut doomed) = (start(), start());
    let (port, link) = Link::to(doomed.port);
    link.spare.store(steady.port.into(), SeqCst);
    let members = [member(steady.port, &token), member(port, &token)];
    update(&members[0], "id,n\nshared,first\n");
    members[0].ok("-C copy publish");
    members[1].ok("-C copy pull");

    // Each sets the same cell before either pulls, so the first round has a conflict.
    let start_together = std::sync::Barrier::new(2);
    let work = |name: &str, member: &Shell| {
        let (mut released, mut conflicts) = (Vec::new(), 0);
        for round in 0..5 {
            update(member, &format!("id,n\nshared,{name}{round}\n{name}{round},own\n"));
            start_together.wait();
            let output = (0..50).find_map(|_| {
                let output = member.run("-C copy --json publish");
                if !output.status.success() && member.run("-C copy pull").status.code() == Some(1) {
                    conflicts += usize::from(member.run("-C copy resolve --ours").status.success());
                }
                output.status.success().then_some(output.stdout)
            });
            let result: serde_json::Value = serde_json::from_slice(&output.unwrap()).unwrap();
            released
                .push((format!("{name}{round}"), result["semver"].as_str().unwrap().to_owned()));
        }
        (released, conflicts)
    };
    let (outcomes, kills) = thread::scope(|scope| {
        let work = &work;
        let teams = [("ann", &members[0]), ("bo", &members[1])];
        let (threads, mut kills) = (teams.map(|(name, it)| scope.spawn(move || work(name, it))), 0);
        while !threads.iter().all(|it| it.is_finished()) {
            thread::sleep(Duration::from_millis(150 + kills % 5 * 130));
            doomed.process.kill().unwrap();
            (doomed, kills) = (start(), kills + 1);
            link.target.store(doomed.port.into(), SeqCst);
        }
        (threads.map(|it| it.join().unwrap()), kills)
    });
    assert!(kills > 0 && outcomes.iter().any(|(_, conflicts)| *conflicts > 0));

    let reader = Caller::new(steady.port, "city/trees", None);
    shell.ok(&format!("clone {} public", reader.url()));
    shell.ok(&format!("fsck --from {}", reader.url()));
    for (id, semver) in outcomes.iter().flat_map(|(released, _)| released) {
        shell.ok(&format!("-C public get t {id} --at {semver}"));
        shell.ok(&format!("-C public get t {id}"));
    }
    member(steady.port, &token).ok("-C copy fsck");
}
