//! What each format stored must open, whole, in every later version.

use std::collections::BTreeSet;
use std::fs;

use attestory_tree::Hash;
use serde_json::Value;

use crate::services::Service;
use crate::shell::Shell;

fn unpacked() -> Shell {
    Shell::unpacked(include_bytes!("../fixtures/format-1.tar.gz"))
}

fn read(shell: &Shell, name: &str) -> String {
    fs::read_to_string(shell.path(name)).unwrap()
}

const PLACES: [&str; 6] = ["own", "copy", "remote", "site", "site.pack", "root"];

/// The format that each state file and each catalog below `name` has.
fn formats(shell: &Shell, name: &str) -> BTreeSet<u64> {
    let files =
        shell.files(name).into_iter().filter(|it| it.ends_with("state") || it.ends_with("catalog"));
    let format = |path| {
        serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap()["format"].as_u64()
    };
    files.filter_map(format).collect()
}

#[test]
fn everything_stored_in_format_1_reads_as_it_did_before_an_upgrade_and_after() {
    let shell = unpacked();
    let seen = || {
        let lines = [
            "prove rows r1 --at v1.0.0",
            "prove notes large",
            "log",
            "conflicts",
            "export --type rows --format csv --private",
        ];
        let parquet = shell.run("-C own export --type rows --format parquet --private").stdout;
        (lines.map(|line| shell.run(&format!("-C own {line}")).stdout), parquet)
    };
    check_contents(&shell);
    let before = seen();
    assert!(before.0.iter().all(|output| !output.is_empty()) && !before.1.is_empty());
    for place in PLACES {
        assert!(shell.ok(&format!("upgrade {place}")).starts_with("Upgraded"), "{place}");
        assert!(shell.ok(&format!("upgrade {place}")).ends_with("is in format 3 already.\n"));
    }
    assert_eq!(formats(&shell, ""), [3].into());
    check_contents(&shell);
    assert!(seen() == before);
    go_on_working(&shell);
}

#[test]
fn everything_stored_in_format_2_reads_as_it_did_and_work_goes_on() {
    let mut shell = Shell::unpacked(include_bytes!("../fixtures/format-2.tar.gz"));
    assert_eq!(formats(&shell, ""), [2, 3].into(), "only the shell's own data set is new");
    check_contents(&shell);
    go_on_working(&shell);

    let site = format!("--from archive-site --key {}", read(&shell, "expected/first-key"));
    for place in ["-C archive", &site] {
        shell.ok(&format!("fsck {place}"));
        for (rev, name) in
            [("2020-03-14", "2020-03-14"), ("2021-03-14", "2021-03-14"), ("latest", "main")]
        {
            let expected = read(&shell, &format!("expected/archive-{name}"));
            assert!(shell.ok(&format!("export {place} --at {rev}")) == expected, "{place} {rev}");
        }
    }
    shell.ok(&format!("verify archive-proof.json --key {}", read(&shell, "expected/first-key")));
    assert_eq!(shell.ok("-C archive key ls").lines().count(), 4);

    // The rules of shaping, the renamed column, the checks and the withholding all still apply.
    shell.write("trees.csv", "code,height,seen,fetched,text\nc2,1,NA,3,Back\nnew,-1,NA,3,Low\n");
    shell.write("stations.csv", "id,name\nalby,Alby\nbrough,Brough\n");
    shell.ok("-C archive import trees.csv --update --new-rows public");
    shell.ok("-C archive import stations.csv --via upstream");
    let data = |record| shell.json(&format!("-C archive get {record}"))["data"].clone();
    assert_eq!(data("trees new"), serde_json::json!({"code": "new", "label": "Low", "metres": -1}));
    assert_eq!(data("stations alby")["name"], "Alby Green");
    assert!(!shell.has("archive", "Back"));
    assert!(shell.refused("-C archive publish archive-site --home").contains("signs"));
    shell.ok("-C archive key rotate --recovery recovery --site archive-site");
    shell.ok("-C archive publish --skip-checks");

    check_arrow_types_and_witness(&shell);

    shell.environment.push(("ATTESTORY_TOKEN", read(&shell, "secret")));
    let server = Service::start("/health", |port| {
        shell.command(&format!("serve --root root --listen 127.0.0.1:{port}"))
    });
    let drafts = format!("http://127.0.0.1:{}/api/collections/city/trees/drafts", server.port);
    assert!(shell.ok(&format!("-C team push {drafts}")).contains("has these commits already"));
    shell.environment.push(("ATTESTORY_SIGNING_KEY", read(&shell, "signer")));
    push_a_record(&shell);
}

#[test]
fn what_was_secret_in_format_2_stays_so_on_every_branch() {
    let shell = Shell::unpacked(include_bytes!("../fixtures/secrets.tar.gz"));
    let names = |set: &str| shell.ok(&format!("-C own export --type t --format csv {set}"));
    assert_eq!(names("--private"), "id,name\n1,Ann\n2,PRIVATE\n3,LATER\n9,Moved\n");

    shell.write("t.csv", "id,name,ssn\n1,Ann,SSN-1\n2,PRIVATE,SSN-2\n3,LATER on,SSN-6\n5,REMOVED,SSN-5\n9,Moved,SSN-4\n");
    shell.ok("-C own import t.csv");
    assert_eq!(names("--private"), "id,name\n1,Ann\n2,PRIVATE\n3,LATER on\n5,REMOVED\n9,Moved\n");
    assert_eq!(names("--public"), "id,name\n1,Ann\n9,Moved\n");

    shell
        .write("marked.csv", "id,hide\nlater,false\nalways,false\n")
        .ok("-C own import marked.csv");
    assert_eq!(shell.ok("-C own export --type marked --format csv --public"), "id\nalways\n");

    shell.ok("-C own switch old");
    shell.ok("-C own set t 1 name=Anna");
    assert_eq!(names("--public"), "id,name\n1,Anna\n4,Moved\n");
    shell.ok("-C own merge main");
    shell.ok("-C own publish site --home");
    assert!(shell.has("site", "Anna") && !shell.has("own", "ERASED"));
    for secret in ["PRIVATE", "ERASED", "LATER", "REMOVED", "SSN-"] {
        assert!(!shell.has("site", secret), "the site has {secret}");
    }
}

#[test]
fn an_id_that_changed_before_links_were_recorded_is_listed_as_a_candidate() {
    let shell = Shell::unpacked(include_bytes!("../fixtures/secrets.tar.gz"));
    let withheld = shell.json("-C own withhold t 9 --reason Asked --yes --local");
    assert_eq!(withheld["candidates"], serde_json::json!([{"type": "t", "of": "9", "id": "4"}]));
    assert!(shell.has("own", "Moved"));
    shell.ok("-C own withhold t 4 --reason Asked --yes --local");
    assert!(!shell.has("own", "Moved"));
}

fn check_arrow_types_and_witness(shell: &Shell) {
    // A value that does not fit is refused, which shows that the type was read.
    assert!(shell.ends_with(0, "-C typed set t 1 day=2020-03-15").is_empty());
    assert!(shell.ends_with(1, "-C typed set t 1 big=many").contains("the integer that"));

    let key = read(shell, "typed-key");
    // It counts as started once it gives the checkpoint that it last signed.
    let last = format!("/{}/checkpoint", Hash::of("example.org/typed"));
    let witness = Service::start(&last, |port| {
        let state = "--signer witness.key --state witnessed";
        shell.command(&format!("witness {state} --listen 127.0.0.1:{port} --log {key}"))
    });
    let policy = read(shell, "policy");
    let (start, _) = policy.split_once("http://").unwrap();
    shell.write("policy", format!("{start}http://127.0.0.1:{}\nquorum w\n", witness.port));
    shell.ok("-C typed publish typed-site --home --policy policy");
    shell.ok("get t 1 --from typed-site --policy policy");
}

fn check_contents(shell: &Shell) {
    let expected = |name: &str| read(shell, &format!("expected/{name}"));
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
        read(shell, "secret").trim(),
        server.port
    );
    assert!(shell.ok(&format!("get T oak --from {url}")).contains(":40"));
}

#[test]
fn the_first_write_takes_each_place_to_the_newest_format() {
    let mut shell = unpacked();
    check_contents(&shell);
    assert_eq!(formats(&shell, ""), [1, 3].into(), "only the shell's own data set is new");
    go_on_working(&shell);
    shell.environment.push(("ATTESTORY_SIGNING_KEY", read(&shell, "signer")));
    shell.ok("collection add city/parks --root root");
    push_a_record(&shell);
    for place in PLACES.into_iter().filter(|it| *it != "site.pack") {
        assert_eq!(formats(&shell, place), [3].into(), "{place}");
    }
    // A site is stored again at once, for browsers. The others keep their old objects until asked.
    assert!(shell.ok("upgrade site").ends_with("is in format 3 already.\n"));
    assert!(shell.ok("upgrade own").starts_with("Upgraded"));
}

/// Releases one more record of the collection in `root`, through a server.
fn push_a_record(shell: &Shell) {
    let server = Service::start("/health", |port| {
        shell.command(&format!("serve --root root --listen 127.0.0.1:{port}"))
    });
    let address = format!("http://127.0.0.1:{}/api/collections/city/trees", server.port);
    let as_member = |line: &str| {
        let output = shell.command(line).env("ATTESTORY_TOKEN", read(shell, "secret")).output();
        assert!(output.as_ref().unwrap().status.success(), "{line}: {output:?}");
    };
    shell.write("elm.ndjson", r#"{"id":"elm","type":"T","data":30}"#);
    as_member(&format!("clone {address}/drafts member"));
    as_member("-C member import elm.ndjson --update");
    as_member("-C member publish");
    assert_eq!(shell.json("-C member show")["semver"], "v1.1.0");
    assert!(shell.ok("-C member get T oak --at v1.0.0").contains("40"));
}

#[test]
fn no_feature_asks_for_an_upgrade_first() {
    let shell = unpacked();
    shell.write("t.csv", "id,mail\na,x\n");
    for line in [
        "merge --abort",
        "import t.csv --ignore mail --new-rows public",
        "column rename rows note remark",
        "check add size --max-removed 50",
        "push ./remote",
        "publish site --home --downloads=all --offline",
        "key rotate",
    ] {
        shell.ok(&format!("-C own {line}"));
    }
    assert!(shell.path("site/releases/v1.0.0").is_dir());
    shell.ok("fsck --from site");
}

#[test]
fn an_upgrade_names_what_is_wrong_with_its_place() {
    let shell = unpacked();
    assert!(shell.refused("upgrade nowhere").contains("there is no site, data set or remote at"));
    let segments = shell.files("own/.attestory/segments");
    shell.flip_a_byte(segments.iter().max_by_key(|path| path.metadata().unwrap().len()).unwrap());
    assert!(shell.refused("-C own upgrade").contains("fsck --repair"));
    assert_eq!(formats(&shell, "own"), [1].into());
}

fn go_on_working(shell: &Shell) {
    shell.write("gone.ndjson", r#"{"id":"gone","type":"notes","data":{"text":"Back"}}"#);
    for line in [
        "own resolve --ours",
        "own import gone.ndjson --update",
        "own publish site --home --offline",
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
        let newer = serde_json::json!({"format": 4, "all else": "may differ"});
        let output = shell.write(file, newer.to_string()).run(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2)
                && message.contains("has format 4")
                && message.contains("upgrade"),
            "{line}: {message}"
        );
    }
}
