//! Underlay's repository layout and packs, against the specification's wording.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::sync::Arc;

use attestory_repo::{Access, Author, CloneOptions, Error, Repo, Subject};
use attestory_store::storage::Memory;
use attestory_tree::{Hash, LogEntry, Node, Record, Semver, TreeKind, VersionHash};
use base64::Engine;
use serde_json::json;

use crate::fixture::{at, export, new_repo, numbered_rows, publish, update};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn members(pack: &[u8]) -> Vec<(String, Vec<u8>)> {
    let read = |entry: std::io::Result<tar::Entry<'_, &[u8]>>| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    tar::Archive::new(pack).entries().unwrap().map(read).collect()
}

fn tar_of(members: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, bytes) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, path, &bytes[..]).unwrap();
    }
    tar.into_inner().unwrap()
}

/// A version of one leaf, written from the specification alone: a gzip member for each line, and
/// every other record out of line.
fn foreign_version(ids: &[&str]) -> (VersionHash, Vec<(String, Vec<u8>)>) {
    let records = Vec::from_iter(ids.iter().map(|id| {
        Record::parse(&format!(r#"{{"id":"{id}","type":"T","data":{{"n":1}}}}"#)).unwrap()
    }));
    let node = Node::Leaf(records.iter().map(Record::entry).collect()).encode();
    let (leaf, schema) = (Hash::of(&node), Hash::of("{}"));
    let mut objects = vec![
        (format!("schemas/{schema}.json"), "{}".into()),
        (format!("nodes/{leaf}"), gzip(&node)),
    ];
    let mut body = Vec::new();
    for (position, line) in records.iter().map(Record::canonical).enumerate() {
        let hash = Hash::of(&line);
        objects
            .extend((position % 2 == 1).then(|| (format!("records/{hash}.json.gz"), gzip(&line))));
        body.extend(gzip(&if position % 2 == 1 {
            format!("{{\"$ref\":\"{hash}\"}}\n")
        } else {
            line + "\n"
        }));
    }
    let bytes: usize = records.iter().map(|it| it.canonical().len()).sum();
    let types = json!({"T": {"schema": schema, "root": leaf, "count": ids.len(), "bytes": bytes}});
    let root = json!({"underlay": 2, "metadata": null, "private": null, "public": {"types": types, "files": {"root": null, "count": 0, "bytes": 0}}});
    let hash = Hash::of(root.to_string());
    objects.extend([
        (format!("bodies/{leaf}.ndjson.gz"), body),
        (format!("roots/{hash}.json"), root.to_string().into()),
    ]);
    (VersionHash(hash), objects)
}

#[test]
fn another_writers_repository_is_cloned_though_it_changed_its_key_and_kept_older_numbers() {
    let (storage, mut keys, mut previous) = (Memory::default(), Vec::new(), None::<LogEntry>);
    for (seq, ids) in [(1, &["a", "b"][..]), (2, &["a", "b", "c"])] {
        let (version, objects) = foreign_version(ids);
        let mut entry: LogEntry = serde_json::from_value(json!({
            "collectionId": "c1", "seq": seq, "semver": Semver { major: 3, minor: 0, patch: seq }, "versionHash": version,
            "baseSemver": previous.as_ref().map(|it| it.semver), "prev": previous.as_ref().map(LogEntry::hash),
            "createdAt": "2026-01-01T00:00:00.000Z", "message": null, "appId": null, "actorId": "someone", "keyId": "", "sig": "",
        })).unwrap();
        entry.sign(&[seq as u8; 32]);
        let key = attestory_tlog::Signer::from_seed("k", &[seq as u8; 32]).unwrap().verifier();
        keys.push(json!({"id": entry.key_id, "alg": "Ed25519", "publicKey": base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(key.public_key())}));
        let log = [
            (format!("log/{seq}.json"), entry.encode()),
            ("head.json".into(), entry.head()),
            ("collection.json".into(), format!("{:#}", json!({"keys": keys, "more": 1}))),
        ];
        storage.files().extend(
            objects
                .into_iter()
                .chain(log.map(|(name, text)| (format!("collections/c1/{name}"), text.into()))),
        );
        previous = Some(entry);
    }
    let repo = Repo::in_storage(Arc::new(Memory::default()));
    repo.become_clone(&at(storage), &CloneOptions::default()).unwrap();
    assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
    assert_eq!(
        ["v3.0.1", "HEAD"].map(|rev| export(&repo.view().unwrap(), rev).unwrap().lines().count()),
        [2, 3]
    );
}

#[test]
fn a_pack_has_what_its_base_lacks_and_is_received_to_the_same_version() {
    let ((sender, _), (receiver, _), author) = (new_repo(), new_repo(), Author::named("Tester"));
    let mut base = None;
    for (csv, most_bodies) in [(numbered_rows(9000), 99), ("id,n\nr7,70\n".into(), 1)] {
        update(&sender, &csv);
        let (version, mut pack) = (sender.view().unwrap().head().unwrap().version, Vec::new());
        version.write_underlay_pack(base.as_ref(), &mut pack).unwrap();

        let objects = BTreeMap::from_iter(members(&pack));
        assert!(
            (1..=most_bodies)
                .contains(&objects.keys().filter(|path| path.starts_with("bodies/")).count())
        );
        for (hash, bytes) in
            objects.iter().filter_map(|(path, bytes)| Some((path.strip_prefix("nodes/")?, bytes)))
        {
            let text = std::io::read_to_string(flate2::read::GzDecoder::new(&bytes[..])).unwrap();
            Node::decode(TreeKind::Records, text.as_bytes(), &hash.parse().unwrap()).unwrap();
        }
        assert!(
            base.is_none() || new_repo().0.receive_underlay_pack(&pack[..], &[], &author).is_err()
        );
        receiver.receive_underlay_pack(&pack[..], &[], &author).unwrap();
        assert_eq!(receiver.view().unwrap().head().unwrap().version.hash(), version.hash());
        base = Some(version);
    }
    sender.withhold(&Subject::Record { slug: "t".into(), id: "r7".into() }, "Asked").unwrap();
    let refusal = sender
        .view()
        .unwrap()
        .resolve("HEAD~")
        .unwrap()
        .version
        .write_underlay_pack(None, &mut Vec::new());
    assert!(refusal.unwrap_err().to_string().contains(r#"t "r7" is withheld"#));
}

#[test]
fn a_pack_that_fails_any_check_is_refused_whole() {
    let (_, sound) = foreign_version(&["a", "b"]);
    let mut packs = Vec::new();
    for position in 0..sound.len() {
        let (mut lacking, mut altered) = (sound.clone(), sound.clone());
        lacking.remove(position);
        altered[position].1 =
            if sound[position].0.ends_with(".json") { "[]".into() } else { gzip("{}\n{}\n") };
        packs.extend([lacking, altered]);
    }
    packs.push(sound.iter().rev().cloned().collect());
    // Every hash is right, and the leaf runs past a key that must end it.
    let boundary = (0..)
        .map(|n| format!("k{n}"))
        .find(|id| attestory_tree::shape::ends_node(0, id, 1))
        .unwrap();
    packs.push(foreign_version(&["a", &boundary, "z"]).1);

    let ((repo, storage), author) = (new_repo(), Author::named("Tester"));
    let before = storage.files().clone();
    for pack in packs {
        let error = repo.receive_underlay_pack(&tar_of(&pack)[..], &[], &author).unwrap_err();
        assert!(error.is_damage() && *storage.files() == before, "{error}");
    }
    repo.receive_underlay_pack(&tar_of(&sound)[..], &[], &author).unwrap();
}

#[test]
fn a_clone_keeps_the_visibility_and_the_private_sets_of_earlier_releases() {
    let ((repo, _), [site, archive]) = (new_repo(), <[Memory; 2]>::default());
    update(&repo, "id,n\na,1\nb,2\n");
    for access in [Access::Private, Access::Public] {
        repo.set_record_access(access, "t", &["a".into()], &Author::default()).unwrap();
        publish(&repo, site.clone()).unwrap();
    }
    let view = repo.view().unwrap();
    view.export_underlay(&at(archive.clone()), None, true).unwrap();
    let mut description = view.underlay_collection(None);
    description["visibility"] = "private".into();
    archive.files().insert(
        format!("collections/{}/collection.json", view.collection()),
        description.to_string().into(),
    );

    let copy = Repo::in_storage(Arc::new(Memory::default()));
    copy.become_clone(&at(archive), &CloneOptions::default()).unwrap();
    assert_eq!(export(&copy.view().unwrap(), "v1.0.0").unwrap(), export(&view, "v1.0.0").unwrap());
    assert_eq!(copy.view().unwrap().underlay_collection(None)["visibility"], "private");

    let mut pack = Vec::new();
    view.resolve("v1.0.0").unwrap().version.write_underlay_pack(None, &mut pack).unwrap();
    let refusal = new_repo().0.receive_underlay_pack(&pack[..], &[], &Author::default());
    assert!(matches!(refusal, Err(Error::OtherCollection(_))), "another salt");
}

#[test]
fn a_pack_cannot_bring_a_withheld_record_back() {
    let ((sender, _), (receiver, _)) = (new_repo(), new_repo());
    update(&receiver, "id,text\na,FIRST\nb,kept\n");
    receiver.withhold(&Subject::Record { slug: "t".into(), id: "a".into() }, "Asked").unwrap();
    update(&sender, "id,text\na,EDITED\nb,new\n");
    let mut pack = Vec::new();
    sender.view().unwrap().head().unwrap().version.write_underlay_pack(None, &mut pack).unwrap();

    receiver.receive_underlay_pack(&pack[..], &[], &Author::default()).unwrap();
    let records = export(&receiver.view().unwrap(), "HEAD").unwrap();
    assert!(records.contains("new") && !records.contains("EDITED"), "{records}");
    assert_eq!(receiver.fsck().unwrap().problems, [""; 0]);
}
