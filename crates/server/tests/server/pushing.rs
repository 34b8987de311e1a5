//! Pushes, and what they are refused for.

use attestory_repo::{Author, Check, Subject};
use attestory_server::Scope;
use attestory_sql::Checks;
use attestory_tree::Hash;
use serde_json::{Value, json};

use crate::caller::{line, private};
use crate::hosting::hosted;

fn schema() -> Value {
    json!({"schemas": {"T": {"type": "object", "properties": {"n": {"type": "integer"}, "scan": {}}}}})
}

#[test]
fn a_push_is_refused_with_the_status_that_the_specification_gives() {
    let (hosting, writer) = hosted();
    for (status, body) in [
        (400, "[]"),
        (400, "{"),
        (400, r#"{"metadata": 1}"#),
        (400, r#"{"metadata_patch": null}"#),
        (409, r#"{"base": "v1.0.0"}"#),
        (422, r#"{"schemas": {"T": {"type": 1}}}"#),
        (422, r#"{"schemas": {"a/b": {}}}"#),
        (422, r#"{"schemas": {"T": {"title": "a", "title": "b"}}}"#),
    ] {
        writer.expect(status, "POST", "push", body);
    }
    let opened = writer.expect(200, "POST", "push", schema().to_string());
    let push = format!("push/{}", opened["session_id"].as_str().unwrap());
    let (records, limit) =
        (format!("{push}/records"), |name: &str| opened["limits"][name].as_u64().unwrap() as usize);
    writer.expect(400, "POST", &records, "\n \n");
    writer.expect(413, "POST", &records, "{}\n".repeat(limit("batch_lines") + 1));
    assert!(
        writer
            .try_call("POST", &records, " ".repeat(limit("batch_bytes") + 1))
            .map_or(true, |it| it.status == 413)
    );
    let lines = [
        line("kept-out", json!({})),
        line("b", json!({"n": "x"})),
        line("c", json!({"other": 1})),
        json!({"id": "d", "type": "U", "data": 1}),
        line("", json!({})),
    ];
    let refusal = writer.expect(422, "POST", &records, lines.map(|it| it.to_string()).join("\n\n"));
    assert_eq!(
        Vec::from_iter(
            refusal["validationErrors"].as_array().unwrap().iter().map(|it| it["line"].clone())
        ),
        [2, 3, 4, 5]
    );
    writer.expect(422, "POST", &format!("{push}/deletes"), r#"{"type": "U", "id": "a"}"#);
    writer.expect(400, "PUT", &format!("files/{}", Hash::of("a")), "b");
    let other = hosting.caller("city/trees", Some(Scope::Write));
    other.expect(403, "GET", &push, "");

    let (rival, scan) =
        (writer.open(&schema()), json!({"$file": format!("sha256:{}", Hash::of("scan"))}));
    writer.expect(200, "POST", &records, line("a", json!({"scan": scan})).to_string());
    assert_eq!(
        writer.expect(422, "POST", &format!("{push}/commit"), "")["filesNeeded"],
        json!([Hash::of("scan")])
    );
    assert_eq!(writer.json(&push)["status"], "open");
    writer.put_file("scan");
    let result = writer.expect(201, "POST", &format!("{push}/commit"), "");
    assert_eq!(
        (&result["semver"], &result["recordCount"], &result["fileCount"]),
        (&json!("v1.0.0"), &json!(1), &json!(1))
    );
    assert_eq!(writer.expect(201, "POST", &format!("{push}/commit"), ""), result);
    writer.expect(409, "POST", &records, line("late", json!({})).to_string());
    assert_eq!(
        writer.expect(409, "POST", &format!("{rival}/commit"), "")["currentVersion"],
        "v1.0.0"
    );
    assert_eq!(
        writer.expect(409, "POST", &format!("{}/commit", writer.open(&json!({}))), "")["hash"],
        result["hash"]
    );
    let stricter = writer.open(&json!({"schemas": {"T": {"required": ["n"]}}}));
    assert_eq!(writer.expect(422, "POST", &format!("{stricter}/commit"), "")["totalErrors"], 1);
    writer.expect(409, "POST", &format!("{stricter}/commit"), "");

    let pushes = Vec::from_iter((0..limit("open_sessions")).map(|_| writer.open(&json!({}))));
    assert!(writer.call("POST", "push", "").headers.contains_key("retry-after"));
    writer.expect(200, "DELETE", &pushes[0], "");
    writer.expect(404, "GET", &pushes[0], "");
    writer.open(&json!({}));
}

#[test]
fn the_later_line_counts_and_the_server_gives_the_semver() {
    let (_hosting, writer) = hosted();
    let delete = |id: &str| json!({"type": "T", "id": id});
    let [one, two] = [1, 2].map(|n| json!({"n": n}));
    let mut request = schema();
    (request["strip_unknown_fields"], request["metadata"]) =
        (true.into(), json!({"name": "Trees", "licence": "CC0"}));
    writer.push(
        &request,
        &[
            line("a", one.clone()),
            line("b", one.clone()),
            delete("a"),
            delete("b"),
            line("b", json!({"n": 2, "x": 0})),
            private(line("c", one.clone())),
        ],
    );
    let state = || {
        let records = writer.json("versions/latest/records")["records"].as_array().unwrap().clone();
        json!([
            writer.json("")["head"]["semver"],
            Value::from_iter(records.iter().map(|it| json!([it["id"], it["data"], it["private"]])))
        ])
    };
    assert_eq!(state(), json!(["v1.0.0", [["b", two, null], ["c", one, true]]]));
    let mut public = line("c", one.clone());
    public["private"] = false.into();
    let moved = writer.push(&json!({"base": "1.0.0"}), &[public, delete("never-there")]);
    assert_eq!(moved["changes"], json!({"added": 0, "removed": 0, "updated": 1}));
    assert_eq!(state(), json!(["v1.1.0", [["b", two, null], ["c", one, null]]]));

    let patch = json!({"metadata_patch": {"name": "Oaks"}, "files": {"add": [Hash::of("notes")]}, "message": "Renamed", "app_id": "tests"});
    assert_eq!(
        writer.expect(200, "POST", "push", patch.to_string())["needed_files"],
        json!([Hash::of("notes")])
    );
    writer.put_file("notes");
    writer.push(&patch, &[]);
    let version = writer.json("versions/v1.1.1");
    assert_eq!(
        json!([version["metadata"], version["message"], version["appId"], version["fileCount"]]),
        json!([{"name": "Oaks", "licence": "CC0"}, "Renamed", "tests", 1])
    );

    writer.push(&json!({"schemas": {"T": {"private": true}}}), &[]);
    assert_eq!(state(), json!(["v2.0.0", [["b", two, true], ["c", one, true]]]));
    writer.push(&json!({"schemas": {"T": {"private": false}}}), &[private(line("b", one.clone()))]);
    assert_eq!(state(), json!(["v3.0.0", [["b", one, true], ["c", one, null]]]));
    writer.push(
        &json!({"schemas": {"U": {}}, "metadata": null, "files": {"remove": [Hash::of("notes")]}}),
        &[],
    );
    assert_eq!(state(), json!(["v4.0.0", []]));
}

#[test]
fn a_push_under_a_withheld_id_is_kept_out_and_the_reply_says_so() {
    let (hosting, writer) = hosted();
    let lines = |text: &str| ["a", "b"].map(|id| line(id, json!(format!("{text} of {id}"))));
    writer.push(&json!({"schemas": {"T": {}}}), &lines("EARLIER"));
    assert!(hosting.has("site", "EARLIER of a"));
    hosting
        .data_set()
        .withhold(&Subject::Record { slug: "T".into(), id: "a".into() }, "Asked")
        .unwrap();
    let returned = &writer.push(&json!({}), &lines("LATER"))["returned"];
    assert_eq!(*returned, json!([{"type": "T", "id": "a", "fate": "keptOut"}]));
    assert!(!hosting.has("", "EARLIER of a") && !hosting.has("", "LATER of a"));
}

#[test]
fn a_push_that_does_not_say_whether_a_record_is_private_is_refused() {
    let (hosting, writer) = hosted();
    writer.push(
        &json!({"schemas": {"T": {}}}),
        &[private(line("a", json!("SECRET"))), line("b", json!(1))],
    );
    for unsaid in [line("a", json!("SECRET, corrected")), line("A", json!("SECRET, respelled"))] {
        let push = writer.open(&json!({}));
        writer.expect(200, "POST", &format!("{push}/records"), unsaid.to_string());
        writer.expect(422, "POST", &format!("{push}/commit"), "");
    }
    writer.push(&json!({"new_rows": "private"}), &[line("A", json!("SECRET, respelled"))]);
    assert!(!hosting.has("site", "SECRET"));
}

#[test]
fn a_push_must_pass_the_collections_checks() {
    let (hosting, writer) = hosted();
    writer.push(&schema(), &[line("a", json!({"n": 1}))]);
    let data_set = hosting.data_set().with_check_runner(std::sync::Arc::new(Checks::default()));
    let check = Check::Sql("select _id from T where n < 0".into());
    data_set.add_check("signs", &check, &Author::named("Operator")).unwrap();
    writer.push(&json!({"base": "v1.0.0"}), &[line("b", json!({"n": 2}))]);

    let push = writer.open(&json!({"base": "v1.1.0"}));
    writer.expect(200, "POST", &format!("{push}/records"), line("c", json!({"n": -1})).to_string());
    let refusal = writer.expect(422, "POST", &format!("{push}/commit"), "");
    assert_eq!(refusal["failedChecks"][0]["rows"], json!([{"_id": "c"}]));
    let next = writer.push(&json!({"base": "v1.1.0"}), &[line("c", json!({"n": 3}))]);
    assert_eq!(next["semver"], "v1.2.0");
}
