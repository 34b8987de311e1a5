//! Logs that Tessera wrote: they are read, and written again to the same files.

use std::collections::BTreeMap;

use attestory_tlog::{
    Keys, MemoryStore, Note, Policy, Reader, Signer, TileSource, TileStore, TreeHead, Writer,
    merkle,
};
use attestory_tree::Hash;
use serde_json::Value;

use crate::report::{Outcome, Report, same};
use crate::vector::Vector;

const ENTRY_RULE: &str = "entry i is 100 bytes: i as a big-endian u64, then the first 92 bytes of SHA-256(those 8 bytes) repeated";

pub(crate) fn check(report: &mut Report, file: &str) -> Outcome {
    let file: Value = serde_json::from_str(file)?;
    let policy = Policy::of_log(file["verifierKey"].text()?.parse()?);
    for (section, value) in file.as_object().ok_or("it is not an object")? {
        match section.as_str() {
            "origin" | "verifierKey" | "testSignerKey" | "entries" | "entryRule" => {}
            "filesBase64" => check_files(report, &file, &policy)?,
            "sha256ByPath" => check_digests(report, &file, &policy)?,
            _ if section.starts_with("checkpoint") => report.case(section, || {
                let head = policy.verify(&value.text()?.parse()?)?.head;
                same("our tree", write(&entries(&file, head.size)?)?.head(), head)
            }),
            _ => report.case(section, || Err("no check reads this section".into())),
        }
    }
    Ok(())
}

fn entries(file: &Value, size: u64) -> Outcome<Vec<Vec<u8>>> {
    if let Some(listed) = file.get("entries") {
        return listed
            .list()?
            .iter()
            .take(size as usize)
            .map(|entry| Ok(entry.text()?.into()))
            .collect();
    }
    same("the rule for entries", &file["entryRule"], ENTRY_RULE)?;
    let entry = |index: u64| {
        index
            .to_be_bytes()
            .into_iter()
            .chain(Hash::of(index.to_be_bytes()).0.into_iter().cycle())
            .take(100)
            .collect()
    };
    Ok((0..size).map(entry).collect())
}

fn write(entries: &[Vec<u8>]) -> Outcome<Writer<MemoryStore>> {
    let mut writer = Writer::open(MemoryStore::new(), Keys::none())?;
    writer.append_batch(entries)?;
    Ok(writer)
}

/// The hash of each tile and bundle. Sidecars are this library's own.
fn digests(store: &MemoryStore) -> Outcome<BTreeMap<String, Hash>> {
    let paths = store.list("tile")?.into_iter().filter(|path| !path.starts_with("tile/index/"));
    paths
        .map(|path| Ok((path.clone(), Hash::of(store.get(&path, u64::MAX)?.unwrap_or_default()))))
        .collect()
}

fn check_files(report: &mut Report, file: &Value, policy: &Policy) -> Outcome {
    let theirs = MemoryStore::new();
    for (path, bytes) in file["filesBase64"].as_object().ok_or("the files are not an object")? {
        theirs.put(path, &bytes.base64()?)?;
    }
    for path in theirs.list("")?.into_iter().filter(|path| path.starts_with("checkpoint")) {
        report.case(&path, || {
            let note: Note =
                String::from_utf8(theirs.get(&path, Note::MAX_BYTES)?.unwrap_or_default())?
                    .parse()?;
            let head = policy.verify(&note)?.head;
            let entries = entries(file, head.size)?;
            read_whole(&Reader::at(&theirs, head, Keys::none())?, &entries)?;

            let mut ours = write(&entries)?;
            let known = digests(&theirs)?;
            digests(ours.store())?
                .iter()
                .try_for_each(|(path, digest)| same(path, Some(digest), known.get(path)))?;
            match file.get("testSignerKey") {
                Some(secret) => same(
                    "our checkpoint",
                    ours.checkpoint(&secret.text()?.parse::<Signer>()?)?,
                    note,
                ),
                None => same("our tree", ours.head(), head),
            }
        });
    }
    Ok(())
}

fn read_whole(reader: &Reader<&MemoryStore>, entries: &[Vec<u8>]) -> Outcome {
    let leaves: Vec<_> = entries.iter().map(|entry| merkle::leaf_hash(entry)).collect();
    reader.audit()?;
    same("the tree", reader.head(), TreeHead::of(&leaves))?;
    for (entry, index) in entries.iter().zip(0..).step_by(1 + entries.len() / 1000) {
        same("an entry", &reader.get(index)?, entry)?;
        same(
            "its inclusion proof",
            Some(reader.inclusion(index)?),
            merkle::inclusion_proof(&leaves, index),
        )?;
        same(
            "a consistency proof",
            Some(reader.consistency(index)?),
            merkle::consistency_proof(&leaves, index),
        )?;
    }
    Ok(())
}

fn check_digests(report: &mut Report, file: &Value, policy: &Policy) -> Outcome {
    let size = policy.verify(&file["checkpoint"].text()?.parse()?)?.head.size;
    let ours = digests(write(&entries(file, size)?)?.store())?;
    let theirs: BTreeMap<String, Hash> = serde_json::from_value(file["sha256ByPath"].clone())?;
    for path in ours.keys().chain(theirs.keys()).collect::<std::collections::BTreeSet<_>>() {
        report.case(path, || same("its hash", ours.get(path), theirs.get(path)));
    }
    Ok(())
}
