//! Every route, as every kind of caller.

use attestory_server::Scope;
use attestory_tree::json::{Parser, Rules};
use attestory_tree::{Hash, Schema};
use serde_json::{Value, json};

use crate::caller::{Caller, Response, line, private};
use crate::hosting::{Hosting, clone_of};
use crate::stored_bytes::holds;

/// Two releases. With `secrets`, they also have private records, a private type and private files.
fn fill(writer: &Caller, secrets: bool) {
    let shown = writer.put_file("a public file");
    let (mut request, mut lines) =
        (json!({"schemas": {"T": {}}}), vec![line("a", json!({"n": 1, "scan": shown}))]);
    if secrets {
        request["schemas"]["SecretType"] = json!({"private": true, "title": "secret"});
        lines.push(private(line(
            "secret-id",
            json!({"secret": writer.put_file("a secret file"), "scan": shown}),
        )));
        lines.push(json!({"id": "secret-id", "type": "SecretType", "data": {"secret": 1}}));
    }
    writer.push(&request, &lines);
    let change = secrets.then(|| {
        private(line("secret-id", json!({"secret": writer.put_file("another secret file")})))
    });
    writer.push(
        &json!({"new_rows": "public"}),
        &Vec::from_iter([line("b", json!({"n": 2}))].into_iter().chain(change)),
    );
}

/// Each route of the OpenAPI document, aimed at public and at private things, and with each parameter.
fn requests(caller: &Caller, push: &str, segment: &str) -> Vec<(String, String, Value)> {
    let mut requests = Vec::new();
    for (path, methods) in caller.json("/openapi.json")["paths"].as_object().unwrap() {
        // Anyone can post this, and it reads no collection.
        for (method, operation) in
            methods.as_object().unwrap().iter().filter(|_| path != "/api/token-proof")
        {
            for (slug, id, file) in [
                ("T", "a", "a public file"),
                ("T", "secret-id", "a secret file"),
                ("SecretType", "secret-id", "another secret file"),
            ] {
                let hash = Hash::of(file).to_string();
                let values = [
                    ("v", "latest"),
                    ("type", slug),
                    ("id", id),
                    ("hash", &hash),
                    ("sid", push),
                    ("rest", "manifest"),
                    ("name", segment),
                    ("from", if path.ends_with("diff") { "v1.0.0" } else { id }),
                    ("after", if path.ends_with("log") { "1" } else { id }),
                    ("after_type", slug),
                    ("since", "v1.0.0"),
                    ("base", "v1.0.0"),
                    ("version", "v1.0.0"),
                    ("sets", "all"),
                    ("offset", "1"),
                    ("limit", "1"),
                ];
                let filled = values
                    .iter()
                    .fold(path.replace("{owner}/{slug}", "NAME"), |path, (name, value)| {
                        path.replace(&format!("{{{name}}}"), value)
                    });
                let takes = |name: &str| {
                    operation["parameters"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .any(|it| it["name"] == name && it["in"] == "query")
                };
                let queries = Vec::from_iter(
                    values
                        .iter()
                        .filter(|(name, _)| takes(name))
                        .map(|(name, value)| format!("{name}={value}")),
                );
                requests.extend([String::new(), queries.join("&")].iter().chain(&queries).map(
                    |query| {
                        (
                            method.to_uppercase(),
                            format!("{filled}?{query}"),
                            operation["responses"].clone(),
                        )
                    },
                ));
            }
        }
    }
    requests.sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
    requests.dedup();
    requests
}

/// All of a response that does not differ between any two collections: no hashes, keys or times.
fn outline(response: &Response, name: &str) -> (u16, Vec<String>, String) {
    fn numbers(value: &Value) -> Value {
        match value {
            Value::Object(members) => {
                members.iter().map(|(name, it)| (name, numbers(it))).collect()
            }
            Value::Array(items) => items.iter().map(numbers).collect(),
            Value::String(text) if text.len() > 15 => "…".into(),
            other => other.clone(),
        }
    }
    let headers = response.headers.iter().map(|(name, value)| {
        format!("{name} {:?}", (name == "x-underlay-record-count").then_some(value))
    });
    let text = response.text();
    let body = match serde_json::from_str(&text.replace(name, "NAME")) {
        Ok(value) if response.status == 200 => numbers(&value).to_string(),
        _ if response.status != 200 => text,
        _ if text.starts_with("<!DOCTYPE") => text.matches('<').count().to_string(),
        _ => String::new(),
    };
    (response.status, headers.collect(), body)
}

fn check_against_the_document(response: &Response, responses: &Value, components: &Value) {
    let described = if response.status < 400 {
        &responses[response.status.to_string()]
    } else {
        &components["responses"]["Error"]
    };
    let media_type = response.headers["content-type"].to_str().unwrap().split(';').next().unwrap();
    let content = described["content"].get(media_type).or(described["content"].get("*/*"));
    assert!(content.is_some(), "{media_type} is not in {responses}");
    if let Some(schema) =
        content.unwrap().get("schema").filter(|_| media_type == "application/json")
    {
        let schema = json!({"allOf": [schema], "definitions": components["schemas"]}).to_string();
        let schema = Schema::new(
            serde_json::from_str(&schema.replace("components/schemas", "definitions")).unwrap(),
        )
        .unwrap();
        let verdict =
            schema.validate(Parser::default().parse(&response.text(), Rules::Stored).unwrap());
        assert!(verdict.is_ok(), "{verdict:?}: {}", response.text());
    }
}

#[test]
fn no_response_count_or_error_gives_away_what_is_private() {
    let collections =
        [("o/mixed", true), ("o/plain", true), ("o/closed", false), ("o/other", true)];
    let hosting = Hosting::of(&collections);
    let writers = collections.map(|(name, _)| hosting.caller(name, Some(Scope::Write)));
    writers
        .iter()
        .zip([true, false, true, false])
        .for_each(|(writer, secrets)| fill(writer, secrets));
    let [writer, .., of_other] = writers;
    let (stranger, reader) = (writer.stranger(), hosting.caller("o/mixed", Some(Scope::Read)));
    let segment = reader.json("drafts/state")["layers"][0]["segments"][0]["name"].clone();
    let requests = requests(&stranger, &writer.open(&json!({}))[5..], segment.as_str().unwrap());
    assert!(requests.len() > 100);

    let mut reveals_to_owners = 0;
    let components = &stranger.json("/openapi.json")["components"];
    for (method, path, responses) in &requests {
        let call = |caller: &Caller, handle: &str| {
            caller.call(method, &path.replace("NAME", &format!("o/{handle}")), "")
        };
        let is_counted = path.starts_with("/metrics");
        for outsider in [&stranger, &of_other] {
            let seen = call(outsider, "mixed");
            let is_for_anyone = method == "GET" && !path.contains("/drafts/");
            assert!(
                seen.status < 500 && (is_for_anyone || seen.status == 403),
                "{method} {path}: {}",
                seen.status
            );
            let asked_for = |word: &str| path.contains(word);
            let text = ["secret-id", "SecretType"]
                .into_iter()
                .filter(|it| asked_for(it))
                .fold(seen.text(), |text, it| text.replace(it, ""));
            // The API's description names the member in which a push sends its list of secrets.
            let text = if path.starts_with("/openapi.json") {
                text.replace("\"secrets\"", "")
            } else {
                text
            };
            assert!(
                !text.to_lowercase().contains("secret")
                    && !text.contains("o/closed")
                    && !text.contains("\"salt\""),
                "{path}"
            );
            if path.contains("NAME") {
                assert_eq!(
                    outline(&seen, "mixed"),
                    outline(&call(outsider, "plain"), "plain"),
                    "{method} {path}"
                );
                let [hidden, absent] = ["closed", "absent"].map(|handle| call(outsider, handle));
                assert_eq!(
                    (hidden.status, outline(&hidden, "closed")),
                    (404, outline(&absent, "absent")),
                    "{method} {path}"
                );
            }
        }
        let (read, written) = (call(&reader, "mixed"), call(&writer, "mixed"));
        assert!(read.status < 500 && written.status < 500, "{method} {path}");
        check_against_the_document(&written, responses, components);
        if method != "GET" || path.contains("/push") {
            assert!(read.status == 403 && written.status != 403, "{method} {path}");
        } else if !is_counted {
            assert!(read.bytes == written.bytes, "{path}");
            assert!(read.status == 200 || !path.contains("/drafts/"), "{path}");
            reveals_to_owners += usize::from(read.text().contains("\"secret\""));
        }
    }
    assert!(reveals_to_owners > 10, "{reveals_to_owners}");
    for bytes in clone_of(&stranger).files().values() {
        let text = String::from_utf8_lossy(bytes).replace(r#""secrets":{}"#, "");
        assert!(!holds(if text.len() < bytes.len() { text.as_bytes() } else { bytes }, "secret"));
    }
}
