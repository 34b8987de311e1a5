//! What the routes of drafts take, and what they refuse from a client that is not ours.

use std::sync::Arc;

use attestory_dag::{Algorithm, B64Hash, Header, Literal};
use attestory_formats::{Input, ReadOptions};
use attestory_repo::{Author, CloneOptions, CommitId, ImportOptions, Location, Repo, Subject};
use attestory_store::storage::Memory;
use attestory_store::{Kind, Store};
use attestory_tree::Hash;
use attestory_tree::json::canonical;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::caller::{Caller, line};
use crate::hosting::hosted;

/// A clone of the drafts, with one more commit.
fn clone_with(writer: &Caller, csv: &'static str) -> (Memory, CommitId) {
    let login = format!("//token:{}@", writer.token.as_ref().unwrap());
    let drafts = Location::Web(writer.url().replace("//", &login) + "/drafts");
    let files = Memory::default();
    let repo = Repo::in_storage(Arc::new(files.clone()));
    repo.become_clone(&drafts, &CloneOptions::default()).unwrap();
    let input = Input::from_reader("T.csv", csv.as_bytes(), &ReadOptions::default()).unwrap();
    repo.import(&[input], &ImportOptions::default(), &Author::named("Tester")).unwrap();
    (files, repo.view().unwrap().head().unwrap().commit.id)
}

/// Uploads all of a store as a parcel, and offers `head` as a branch. Gives the status and the body.
fn offer(writer: &Caller, files: &Memory, branch: &str, head: CommitId) -> (u16, String) {
    let files = files.files().clone();
    for (path, bytes) in files.iter().filter(|(path, _)| path.starts_with("segments/")) {
        writer.expect(201, "PUT", &format!("drafts/{path}"), bytes.clone());
    }
    let layers = serde_json::from_slice::<Value>(&files["state"]).unwrap()["layers"].clone();
    let body = json!({"branches": {branch: head}, "parcel": {"epoch": 0, "layers": layers}});
    let response = writer.call("POST", "drafts/branches", body.to_string());
    (response.status, response.text())
}

/// Adds a commit after `parent` whose hashes are all sound, with these changes to its root and payload.
fn forge(files: &Memory, parent: CommitId, change: impl Fn(&mut Value, &mut Value)) -> CommitId {
    let store = Store::<Value>::new(files.clone());
    let transaction = store.begin(&store.snapshot().unwrap().unwrap());
    let staging = transaction.staging();
    let read = |kind: Kind, hash| {
        serde_json::from_slice::<Value>(&staging.objects().require(&kind.key(hash)).unwrap())
            .unwrap()
    };
    let mut payload = read(Kind::Payload, parent.0);
    let mut root = read(Kind::Root, payload["version"].as_str().unwrap()[5..].parse().unwrap());
    change(&mut root, &mut payload);
    staging.put_hashed(Kind::Schema, STRICT).unwrap();
    payload["version"] =
        format!("ulv2:{}", staging.put_hashed(Kind::Root, canonical(&root)).unwrap()).into();
    let parents = [B64Hash::from(parent)].into();
    let header = Header::new(Algorithm::Sha256, &Literal::deserialize(&payload).unwrap(), parents);
    let id = CommitId::from(header.hash(Algorithm::Sha256));
    let stored = json!({"height": 2, "payloadHash": header.payload_hash, "prevEntryHashes": header.predecessors});
    for (kind, value) in [(Kind::Header, stored), (Kind::Payload, payload)] {
        staging.put(kind.key(id.0), canonical(&value).as_bytes()).unwrap();
    }
    transaction.commit(|_| Ok::<_, attestory_store::Error>(())).unwrap();
    id
}

const STRICT: &str = r#"{"required":["absent"]}"#;

#[test]
fn no_branch_moves_to_what_is_damaged_forged_or_behind() {
    let (hosting, writer) = hosted();
    let branches = || writer.json("drafts/state")["refs"]["branches"].clone();
    let ((files, head), before) = (clone_with(&writer, "id,n\na,1\n"), branches());
    let (rival_files, rival) = clone_with(&writer, "id,n\na,2\n");
    let refused = |files: &Memory, branch: &str, head, status: u16, cause: &str| {
        let answer = offer(&writer, files, branch, head);
        assert!(answer.0 == status && answer.1.contains(cause), "{cause}: {answer:?}");
        assert_eq!(branches(), before);
    };

    let against_schema = forge(&files, head, |root, _| {
        root["public"]["types"]["T"]["schema"] = json!(Hash::of(STRICT));
    });
    let miscounted =
        forge(&files, head, |root, _| root["public"]["types"]["T"]["count"] = 2.into());
    let blind = forge(&files, head, |_, payload| payload["publicOnly"] = true.into());
    refused(&files, "main", against_schema, 422, "fails its schema");
    refused(&files, "main", miscounted, 422, "is refused");
    refused(&files, "main", blind, 422, "without sight of the private set");
    refused(&files, "main", rival, 422, "is missing");
    refused(&files, "push/own", head, 400, "branches of its own");
    refused(&files, "v1.0.0", head, 400, "cannot be a name");
    let (flipped, head_of_flipped) = clone_with(&writer, "id,n\na,3\n");
    for (_, bytes) in flipped.files().iter_mut().filter(|(path, _)| *path != "state") {
        *bytes.last_mut().unwrap() ^= 1;
    }
    refused(&flipped, "main", head_of_flipped, 422, "is refused");

    let sound = forge(&files, head, |_, payload| payload["message"] = "Sound".into());
    for _ in 0..2 {
        assert_eq!(offer(&writer, &files, "main", sound), (200, r#"{"needed":[]}"#.into()));
    }
    assert_eq!(offer(&writer, &rival_files, "main", rival).0, 409);
    assert_eq!(branches(), json!({"main": sound}));
    assert_eq!(hosting.data_set().fsck().unwrap().problems, [""; 0]);

    let too_long =
        json!({"createdAt": "2026-01-01T00:00:00Z", "hashes": [], "reason": "x".repeat(70_000)});
    writer.expect(400, "POST", "drafts/branches", json!({"withholdings": [too_long]}).to_string());
    writer.expect(422, "POST", "drafts/releases", r#"{"rev": "absent"}"#);
    writer.expect(400, "POST", "drafts/releases", r#"{"branch": "main"}"#);
    let released = writer.expect(200, "POST", "drafts/releases", r#"{"rev": "main"}"#);
    assert_eq!(released["semvers"], json!(["v1.0.0"]));
}

#[test]
fn a_withholding_reaches_the_site_and_the_uploads_of_an_open_push() {
    let (hosting, writer) = hosted();
    writer.push(
        &json!({"schemas": {"T": {}}}),
        &["a", "b"].map(|id| line(id, json!(format!("ERASED {id}")))),
    );
    assert!(hosting.has("site", "ERASED a") && hosting.has("site", "ERASED b"));
    let by_request = |id: &str| {
        let request = json!({"records": [{"type": "T", "id": id}], "reason": "Asked"});
        let withheld = writer.expect(200, "POST", "drafts/withholdings", request.to_string());
        assert!(withheld["isPublic"] == true && !hosting.has("site", &format!("ERASED {id}")));
    };
    let by_operator = |id: &str| {
        let subject = Subject::Record { slug: "T".into(), id: id.into() };
        hosting.data_set().withhold(&subject, "Asked").unwrap();
    };
    for (id, withhold) in
        [("a", &by_request as &dyn Fn(&str)), ("b", &by_operator), ("b", &by_operator)]
    {
        let push = writer.open(&json!({}));
        writer.expect(
            200,
            "POST",
            &format!("{push}/records"),
            line(id, json!("UPLOADED")).to_string(),
        );
        writer.put_file("UPLOADED file");
        assert!(hosting.has("", "\"UPLOADED\"") && hosting.has("", "UPLOADED file"));
        withhold(id);
        assert!(!hosting.has("", "UPLOADED"));
        let refusal = writer.expect(409, "POST", &format!("{push}/commit"), "");
        assert!(refusal["error"].as_str().unwrap().contains("withholding"));
    }
    assert_eq!(writer.stranger().get("versions/latest/records/T/a").status, 451);
    let unknown = json!({"records": [{"type": "T", "id": "absent"}], "reason": "Asked"});
    writer.expect(422, "POST", "drafts/withholdings", unknown.to_string());
    writer.expect(400, "POST", "drafts/withholdings", r#"{"reason": "Asked"}"#);
}

#[test]
fn a_retracted_release_keeps_its_name_and_is_passed_over() {
    let (_hosting, writer) = hosted();
    for n in [1, 2] {
        writer.push(&json!({"schemas": {"T": {}}}), &[line("a", json!(n))]);
    }
    let (reader, request) = (writer.stranger(), r#"{"semver": "v1.1.0", "reason": "<Wrong>"}"#);
    let semver_of = |name: &str| reader.json(&format!("versions/{name}"))["semver"].clone();
    assert_eq!(reader.call("POST", "drafts/retractions", request).status, 403);
    assert_eq!(["latest", "2999-01-01"].map(semver_of), ["v1.1.0"; 2]);

    writer.expect(200, "POST", "drafts/retractions", request);
    assert_eq!(["latest", "2999-01-01"].map(semver_of), ["v1.0.0"; 2]);
    assert_eq!(reader.json("versions/v1.1.0")["retracted"]["reason"], "<Wrong>");
    assert_eq!(reader.json("versions/2999-01-01/records/T/a")["data"], 1);
    assert_eq!(reader.get("versions/1999-01-01/records/T/a").status, 404);
    writer.expect(422, "POST", "drafts/retractions", request.replace("v1.1.0", "v7.0.0"));
    writer.push(&json!({}), &[line("a", json!(3))]);
    assert_eq!(semver_of("latest"), "v1.2.0");
}
