//! Reading records, versions and files.

use std::collections::BTreeSet;

use attestory_repo::{Proof, Subject};
use attestory_tlog::Policy;
use attestory_tree::{Hash, LogEntry, Record};
use serde_json::{Value, json};

use crate::caller::{Caller, eventually, line, private};
use crate::hosting::{clone_of, hosted};

/// Follows the cursors, and gives what `pointer` names in each page.
fn all_pages(caller: &Caller, path: &str, pointer: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(next) = cursor {
        let page = caller.json(&format!("{path}&cursor={next}"));
        items.extend(page.pointer(pointer).unwrap().as_array().unwrap().clone());
        cursor = page["pagination"]["nextCursor"].as_str().map(String::from);
        assert_eq!(page["pagination"]["hasMore"], cursor.is_some());
    }
    items
}

#[test]
fn every_way_of_listing_agrees_with_a_plain_sorted_list() {
    let (_hosting, writer) = hosted();
    let make = |n: usize| json!({"id": format!("r/{n} é"), "type": if n.is_multiple_of(9) { "U" } else { "T" }, "data": {"n": n}, "private": n % 3 == 1});
    let mut lines = Vec::from_iter((0..6000).map(make));
    writer.push(&json!({"schemas": {"T": {}, "U": {}}}), &lines);
    lines.sort_by_key(|it| [&it["type"], &it["id"]].map(|it| it.as_str().unwrap().to_owned()));
    for line in &mut lines {
        line["hash"] = json!(Hash::of(Record::parse(&line.to_string()).unwrap().canonical()));
        line.as_object_mut().unwrap().retain(|_, value| *value != false);
    }
    for caller in [writer.stranger(), writer] {
        let expected = Vec::from_iter(
            lines.iter().filter(|it| caller.token.is_some() || it["private"] != true).cloned(),
        );
        assert!(all_pages(&caller, "versions/1.0.0/records?limit=777", "/records") == expected);
        assert_eq!(
            all_pages(&caller, "versions/latest/manifest?limit=777", "/records").len(),
            expected.len()
        );
        assert_eq!(
            all_pages(&caller, "versions/latest/diff?limit=777", "/added").len(),
            expected.len()
        );
        for offset in [
            0,
            1,
            1500,
            expected.len() - 668,
            expected.len() - 667,
            expected.len() - 1,
            expected.len() + 5,
        ] {
            let page = caller.json(&format!("versions/latest/records?offset={offset}&limit=1"));
            assert_eq!(
                (page["records"].get(0), &page["pagination"]["total"]),
                (expected.get(offset), &json!(expected.len()))
            );
        }
        let after = expected[1234]["id"].as_str().unwrap();
        let of_type = expected.iter().filter(|it| it["type"] == "T").count();
        for (query, range) in [
            (String::new(), 0..expected.len()),
            (format!("after_type=T&after={after}"), 1235..expected.len()),
            (format!("type=T&after={after}"), 1235..of_type),
        ] {
            let response = caller.get(&format!("versions/latest/records.ndjson?{query}"));
            assert_eq!(response.headers["x-underlay-record-count"], range.len().to_string());
            assert!(
                Vec::from_iter(
                    response
                        .text()
                        .lines()
                        .map(|line| serde_json::from_str::<Value>(line).unwrap())
                ) == expected[range]
            );
        }
        assert_eq!(caller.get("versions/latest/records.ndjson.gz").text().lines().count(), 4000);
        assert_eq!(
            caller.json("versions/latest/records/T/r%2F2%20%C3%A9")["data"],
            json!({"n": 2})
        );
        for path in [
            "records.ndjson?after=a",
            "records?limit=0",
            "records?cursor=!",
            "records?offset=-1",
            "pack?sets=some",
            "pack?base=junk",
        ] {
            caller.expect(400, "GET", &format!("versions/latest/{path}"), "");
        }
    }
}

#[test]
fn versions_their_changes_and_their_log_are_as_the_specification_words_them() {
    let (hosting, writer) = hosted();
    assert_eq!(
        json!([writer.json("")["head"], writer.json("log")["head"], writer.json("versions")]),
        json!([null, null, []])
    );
    let scan = writer.put_file("scan");
    let first = writer.push(
        &json!({"schemas": {"T": {}}, "metadata": {"readme": "Hello"}}),
        &[line("a", json!(1)), line("b", json!(1)), line("c", json!({"scan": scan}))],
    );
    writer.push(
        &json!({}),
        &[
            line("a", json!(2)),
            private(line("b", json!(1))),
            line("d", json!(1)),
            json!({"type": "T", "id": "c"}),
        ],
    );
    let (stranger, id) = (writer.stranger(), writer.json("")["id"].as_str().unwrap().to_owned());
    let by_id = Caller { collection: format!("_/{id}"), ..stranger.clone() };
    assert_eq!(
        by_id.json(&format!("versions/{}", first["hash"].as_str().unwrap()))["semver"],
        "v1.0.0"
    );
    assert_eq!(by_id.get("versions/v9.0.0").headers["x-underlay-collection"], id);

    let ids = |list: &Value| {
        String::from_iter(list.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()))
    };
    let changed = |lists: &Value| ["added", "updated", "removed"].map(|name| ids(&lists[name]));
    assert_eq!(changed(&writer.json("versions/latest/diff")), ["d", "a", "c"]);
    assert_eq!(changed(&stranger.json("versions/latest/diff")), ["d", "a", "bc"]);
    assert_eq!(
        stranger.json("versions/latest/diff")["meta"],
        json!({"schemaChanged": false, "metadataChanged": false, "filesAdded": 0, "filesRemoved": 1})
    );
    let delta = &writer.json("versions/latest/manifest?since=v1.0.0")["delta"];
    assert_eq!(
        (changed(delta), &delta["updated"][1]["previousPrivate"]),
        (["d", "ab", "c"].map(String::from), &json!(false))
    );
    let history = |caller: &Caller, id| {
        Value::from_iter(
            caller.json(&format!("records/T/{id}/history"))["changes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["change"].clone()),
        )
    };
    assert_eq!(
        [history(&writer, "a"), history(&writer, "b"), history(&stranger, "b")],
        [json!(["added", "updated"]), json!(["added"]), json!(["added", "removed"])]
    );
    assert_eq!(stranger.json("versions?limit=1&offset=1")[0]["typeCounts"], json!({"T": 3}));
    assert_eq!(
        stranger.json("schemas?raw=true")["schemas"],
        json!([{"slug": "T", "schemaHash": Hash::of("{}"), "schema": {}}])
    );

    let (log, key) = (
        stranger.json("log?after=1"),
        stranger.json("")["verifierKey"].as_str().unwrap().to_owned(),
    );
    let entry: LogEntry = serde_json::from_value(log["entries"][0].clone()).unwrap();
    assert!(entry.is_signed_by(key.parse::<attestory_tlog::Verifier>().unwrap().public_key()));
    assert_eq!(
        (log["head"].to_string(), &log["collection"]["keys"][0]["id"]),
        (entry.head(), &json!(entry.key_id))
    );
    let proof = Proof::parse(&stranger.get("versions/latest/proof/T/a").text()).unwrap();
    proof.verify(&Policy::of_log(key.parse().unwrap())).unwrap();
    assert_eq!(stranger.json("versions/v1.0.0/files")[0]["referenceCount"], 1);
    let file = format!("files/{}", scan["$file"].as_str().unwrap());
    assert_eq!(
        (stranger.get(&file).text(), &stranger.call("HEAD", &file, "").headers["content-length"]),
        ("scan".into(), &4.into())
    );
    assert!(
        stranger.get(&file).headers["content-disposition"]
            .to_str()
            .unwrap()
            .starts_with("attachment")
    );
    let archive = stranger.get("export?version=v1.0.0&format=tar").bytes;
    let names = BTreeSet::from_iter(
        tar::Archive::new(&archive[..])
            .entries()
            .unwrap()
            .map(|it| it.unwrap().path().unwrap().display().to_string()),
    );
    assert_eq!(
        Vec::from_iter(names),
        ["README.md", &format!("files/{}", Hash::of("scan")), "manifest.json", "records/T.ndjson"]
    );
    let pack = writer.get("versions/latest/pack?base=v1.0.0&sets=all");
    assert!(
        pack.headers["x-underlay-base"] == first["hash"].as_str().unwrap()
            && pack.text().contains("private/")
    );
    stranger.expect(403, "GET", "versions/latest/pack?sets=all", "");

    // The operator erases a record and a file.
    let subjects =
        [Subject::Record { slug: "T".into(), id: "a".into() }, Subject::File(Hash::of("scan"))];
    hosting.data_set().withhold_all(&subjects, "Asked", &Default::default()).unwrap();

    eventually(|| stranger.get(&file).status == 451);
    for path in ["versions/latest/records/T/a", "versions/latest/pack"] {
        stranger.expect(451, "GET", path, "");
    }
    assert_eq!(
        stranger.get("versions/latest/records.ndjson").headers["x-underlay-record-count"],
        "1"
    );
    assert_eq!(
        writer.push(&json!({"new_rows": "public"}), &[line("e", json!(1))])["semver"],
        "v1.2.0"
    );
    clone_of(&stranger);
}

#[test]
fn a_wrong_method_is_told_apart_from_a_wrong_path() {
    let (_hosting, writer) = hosted();
    for (method, path, allowed) in [("GET", "push", "POST"), ("POST", "versions", "GET, HEAD")] {
        let response = writer.call(method, path, "");
        assert_eq!((response.status, response.headers["allow"].to_str().unwrap()), (405, allowed));
    }
    writer.expect(404, "POST", "nothing", "");
    writer.expect(200, "GET", "%76ersions/", "");
    for path in ["/api/collections/city", "/api/city/trees", "//trees", "/api/collections//trees"] {
        writer.expect(404, "GET", path, "");
    }
}
