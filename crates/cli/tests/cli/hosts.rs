//! Sites and remotes on real hosts.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use crate::services::{Service, get, proxy_that_loses_replies, use_endpoint};
use crate::shell::Shell;

fn rows(count: usize, step: usize) -> String {
    (0..count).fold("id,n\n".into(), |csv, n| csv + &format!("r{n},{}\n", n * 7919 % step))
}

#[test]
#[ignore = "needs nginx"]
fn a_web_host_is_a_whole_source_even_if_it_ignores_ranges() {
    let shell = Shell::new();
    let key = shell.ok("key");
    for step in [100_003, 100_019] {
        shell.import(rows(60_000, step));
        shell.ok("publish site");
    }
    shell.ok("export --format underlay -o archive");
    let collection = shell.files("archive/collections")[0]
        .strip_prefix(shell.path("archive/collections"))
        .unwrap()
        .iter()
        .next()
        .unwrap()
        .to_owned();
    for (name, directives) in
        [("ranges", ""), ("whole", "max_ranges 0;"), ("gzip", "gzip on; gzip_types *;")]
    {
        let nginx = Service::nginx(&shell, directives);
        let host = format!("http://127.0.0.1:{}", nginx.port);
        shell.ok(&format!("clone {host}/site/ {name} --key {key}"));
        shell.ok(&format!(
            "clone {host}/archive {name}-archive --collection {}",
            collection.display()
        ));
        for line in [
            format!("-C {name} export"),
            format!("-C {name}-archive export"),
            format!("export --from {host}/site"),
        ] {
            assert!(shell.ok(&line) == shell.ok("export"), "{line}");
        }
        for line in ["get t r77", "diff v1.0.0 v1.1.0 --stat", "prove t r77"] {
            assert_eq!(shell.ok(&format!("{line} --from {host}/site --key {key}")), shell.ok(line));
        }
        assert!(shell.refused(&format!("clone {host}/nothing x")).contains("there is no site"));
        assert_eq!(shell.run(&format!("publish {host}/elsewhere")).status.code(), Some(2));
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_bucket_is_a_site_with_the_headers_that_the_web_needs() {
    let mut shell = Shell::new();
    let minio = Service::minio(&mut shell);
    shell.import("id,note\na,to-be-erased\nb,kept\n");
    shell.ok("publish s3://bucket/a/site --downloads");
    shell.ok("withhold t a --reason Asked --yes");
    shell.ok("publish");
    shell.ok("clone s3://bucket/a/site copy");
    shell.ok("fsck --from s3://bucket/a/site");
    assert_eq!(shell.ok("-C copy export"), shell.ok("export"));
    shell.refused("push s3://bucket/a/site");
    shell.refused("push s3://bucket/a/site/team");

    let head = |path: &str| {
        let url = format!("http://127.0.0.1:{}/bucket/a/site/{path}", minio.port);
        let script = format!(
            "curl -sfi --aws-sigv4 aws:amz:us-east-1:s3 -u tester:only-for-tests -H x-amz-content-sha256:UNSIGNED-PAYLOAD {url}"
        );
        String::from_utf8_lossy(&shell.script(&script, "").output().unwrap().stdout).to_lowercase()
    };
    for (path, expected) in [
        ("index.html", "content-type: text/html"),
        ("checkpoint", "cache-control: no-cache"),
        ("tile/0/000.p/2", "immutable"),
        ("latest/t.csv", "\r\n\r\nid,note\nb,kept\n"),
    ] {
        assert!(head(path).contains(expected), "{path}: {}", head(path));
    }
    assert!(
        get(minio.port, "/bucket/a/site/state").unwrap().contains("403"),
        "nothing was made public unasked"
    );
}

#[test]
#[ignore = "needs MinIO"]
fn racing_pushes_and_publishes_lose_nothing_though_stored_writes_are_reported_as_failed() {
    let mut shell = Shell::new();
    let minio = Service::minio(&mut shell);
    let (proxy, puts) = proxy_that_loses_replies(minio.port);
    use_endpoint(&mut shell, proxy);
    shell.environment.push(("ATTESTORY_SIGNING_KEY", shell.ok("key --secret")));
    shell.import("id\nfirst\n");
    shell.ok("publish s3://bucket/site");
    shell.ok("push s3://bucket/team");

    let work = |n: usize| {
        let until_accepted = |line: &str| {
            let is_accepted = |_| {
                shell.ok(&format!("-C w{n} pull"));
                shell.run(&format!("-C w{n} push")).status.success()
                    && shell.run(&format!("-C w{n} {line}")).status.success()
            };
            assert!((0..200).any(is_accepted), "{line} was never accepted");
        };
        shell.ok(&format!("clone s3://bucket/team w{n}"));
        let mut acknowledged = Vec::new();
        for round in 0..3 {
            shell
                .write(&format!("{n}.csv"), format!("id\nw{n}-{round}\n"))
                .ok(&format!("-C w{n} import {n}.csv --type t --update"));
            until_accepted(if n < 2 { "publish" } else { "show" });
            if n < 2 {
                acknowledged.push(shell.json(&format!("-C w{n} show latest")));
            }
        }
        acknowledged
    };
    let releases = thread::scope(|scope| {
        let workers = Vec::from_iter((0..8).map(|n| scope.spawn(move || work(n))));
        Vec::from_iter(workers.into_iter().flat_map(|worker| worker.join().unwrap()))
    });

    assert!(puts.load(SeqCst) > 100);
    shell.ok("clone s3://bucket/team all");
    assert_eq!(shell.ok("-C all export").lines().count(), 1 + 8 * 3);
    shell.ok("-C all fsck");
    shell.ok("clone s3://bucket/site reader");
    for release in releases {
        assert_eq!(
            shell.json(&format!("-C reader show {}", release["semver"].as_str().unwrap()))["version"],
            release["version"]
        );
    }
    // A pull compares the site's log with every checkpoint that these have signed.
    for n in 0..2 {
        shell.ok(&format!("-C w{n} pull"));
        shell.ok(&format!("-C w{n} pull s3://bucket/site"));
    }
}
