//! Clones a collection of an Underlay repository, whoever wrote it. Each release gets a commit.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::Arc;

use attestory_store::storage::{FileReader, Storage};
use attestory_tlog::Verifier;
use attestory_tree::json::{Rules, parse};
use attestory_tree::{Hash, LogEntry, PrivateSet, Root};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Object;
use super::check_for_withheld_ids;
use super::receive::{Open, Receiver, read_small};
use crate::model::{
    Authorship, Commit, CommitId, Content, Error, Refs, Release, Result, Role, Unit, Withholding,
    retry,
};
use crate::read::{DataSet, Version, check_leaves};
use crate::sync::receive::Fetched;
use crate::write::{Transfer, stage_leaves};

const MAX_JSON_BYTES: u64 = 1 << 20;

pub(super) fn log_path(collection: &str, seq: u64) -> String {
    format!("collections/{collection}/log/{seq}.json")
}

pub(crate) struct Repository {
    storage: Arc<dyn Storage>,
    /// The entry that `head.json` names.
    pub(super) last: LogEntry,
    /// The raw keys that `collection.json` lists.
    keys: BTreeSet<Hash>,
    is_private: bool,
}

fn read_json(storage: &dyn Storage, path: &str) -> Result<Option<Value>> {
    let read = |bytes: &[u8]| parse(str::from_utf8(bytes).ok()?, Rules::Document).ok();
    let file = storage.read(path, MAX_JSON_BYTES)?;
    file.map(|file| read(&file.bytes).ok_or_else(|| Error::damaged(path, "is not JSON")))
        .transpose()
}

fn read_entry(storage: &dyn Storage, collection: &str, seq: u64) -> Result<LogEntry> {
    let path = log_path(collection, seq);
    let value = read_json(storage, &path)?.ok_or_else(|| Error::damaged(&path, "is missing"))?;
    let entry = LogEntry::deserialize(&value)
        .ok()
        .filter(|it| json!(it) == value && it.seq == seq && it.collection_id == collection);
    entry.ok_or_else(|| Error::damaged(&path, "is not that entry of this collection's log"))
}

impl Repository {
    /// Opens a collection, or the only one, if it is there.
    pub(crate) fn open(
        storage: Arc<dyn Storage>,
        collection: Option<&str>,
    ) -> Result<Option<Self>> {
        let ids = match collection
            .map_or_else(|| storage.list("collections"), |id| Ok(vec![id.into()]))
        {
            Err(attestory_store::Error::Io { source, .. })
                if source.kind() == std::io::ErrorKind::Unsupported =>
            {
                Vec::new()
            }
            ids => Vec::from_iter(
                ids?.into_iter().filter(|id| !id.starts_with('.') && !id.contains(['/', '\\'])),
            ),
        };
        let id = match &ids[..] {
            [] => return Ok(None),
            [only] => only,
            _ => return Err(Error::ChooseCollection(ids)),
        };
        let (head_path, description) =
            (format!("collections/{id}/head.json"), format!("collections/{id}/collection.json"));
        let Some(head) = read_json(&*storage, &head_path)? else { return Ok(None) };
        let last = read_entry(&*storage, id, head["seq"].as_u64().unwrap_or(0))?;
        if (&head["entryHash"], &head["versionHash"])
            != (&json!(last.hash()), &json!(last.version_hash))
        {
            return Err(Error::damaged(head_path, "does not match the last entry of the log"));
        }
        let description = read_json(&*storage, &description)?
            .ok_or_else(|| Error::damaged(&description, "is missing"))?;
        let key = |listed: &Value| {
            let key =
                URL_SAFE_NO_PAD.decode(listed["publicKey"].as_str()?).ok()?.try_into().ok()?;
            (listed["alg"] == "Ed25519" && listed["id"] == LogEntry::key_id(&key))
                .then_some(Hash(key))
        };
        let keys = description["keys"].as_array().into_iter().flatten().filter_map(key).collect();
        Ok(Some(Self { storage, last, keys, is_private: description["visibility"] == "private" }))
    }

    /// The key that signed the last entry, and so vouches for those before it.
    pub(crate) fn key(&self) -> Result<Verifier> {
        let key = self.keys.iter().find(|key| self.last.is_signed_by(&key.0));
        let key = key.ok_or_else(|| {
            Error::damaged(
                "the last entry of the log",
                "is not signed by a key that collection.json lists",
            )
        })?;
        let name =
            self.last.collection_id.replace(|c: char| !c.is_ascii_graphic() || c == '+', "-");
        Ok(Verifier::new(&format!("underlay/{name}"), &key.0)?)
    }

    /// The refs of a clone that has fetched nothing yet. It is an owner's if the private set is there.
    pub(crate) fn first_refs(&self) -> Result<Refs> {
        let read = |path: String| {
            FileReader::open(&self.storage, &path)?.map(|file| read_small(file, &path)).transpose()
        };
        let (mut newest_commitment, mut salt) = (None, None);
        for seq in (1..=self.last.seq).rev() {
            let hash = read_entry(&*self.storage, &self.last.collection_id, seq)?.version_hash;
            let root =
                read(Object::Root.path(hash.0))?.and_then(|bytes| Root::decode(&bytes, &hash).ok());
            newest_commitment = root.and_then(|root| root.private);
            if newest_commitment.is_some() {
                break;
            }
        }
        if let Some(commitment) = newest_commitment
            && let Some(bytes) = read(Object::PrivateSet.path(commitment))?
        {
            let private = PrivateSet::decode(&bytes, &commitment);
            salt = Some(
                private
                    .map_err(|problem| {
                        Error::damaged(Object::PrivateSet.path(commitment), problem)
                    })?
                    .salt,
            );
        }
        Ok(Refs {
            underlay_keys: self.keys.clone(),
            is_private_upstream: self.is_private,
            ..Refs::new(Role::DataSet, &self.last.collection_id, &self.key()?, salt)
        })
    }

    /// The entries after `known`, which the last one vouches for through their hashes.
    fn entries_after(&self, known: Option<&LogEntry>) -> Result<Vec<LogEntry>> {
        let mut entries = vec![self.last.clone()];
        while let Some(next) =
            entries.last().filter(|it| it.seq > known.map_or(1, |known| known.seq))
        {
            let entry = read_entry(&*self.storage, &next.collection_id, next.seq - 1)?;
            if !next.follows(Some(&entry)) {
                return Err(Error::damaged(
                    log_path(&entry.collection_id, entry.seq),
                    "is not the entry that the next one follows",
                ));
            }
            entries.push(entry);
        }
        if known.is_some() && entries.pop().as_ref() != known {
            return Err(Error::Fork {
                site: self.storage.locate(""),
                what: "it has been rolled back or rewritten".into(),
                evidence: None,
            });
        }
        entries.reverse();
        Ok(entries)
    }
}

/// Takes the releases that this copy lacks, one commit each, and gives the last one's commit.
pub(crate) fn receive_releases(
    data_set: &DataSet,
    repository: &Repository,
    fetched: &mut Fetched,
) -> Result<CommitId> {
    let (view, place) = (data_set.view()?, repository.storage.locate(""));
    if view.other_keys.is_empty() {
        return Err(Error::WrongPlace {
            place,
            found: "an Underlay repository",
            expected: "a site or a remote, as this copy needs",
        });
    }
    if !repository.last.is_signed_by(view.key().public_key()) {
        return Err(Error::WrongKey { place, found: repository.key()?.to_string() });
    }
    let mut previous = view.latest_release()?;
    let entries = repository.entries_after(previous.as_ref().map(|it| &it.entry))?;
    data_set.progress.start("Fetching", entries.len() as u64, Unit::Items);
    for entry in entries {
        let release = retry(|| {
            receive_release(
                data_set,
                repository,
                entry.clone(),
                previous.as_ref(),
                &mut fetched.withholdings,
            )
        })?;
        fetched.releases.push(previous.insert(release).clone());
    }
    previous.map(|release| release.commit).ok_or(Error::NoSource(place))
}

fn receive_release(
    data_set: &DataSet,
    repository: &Repository,
    entry: LogEntry,
    previous: Option<&Release>,
    erased: &mut Vec<Withholding>,
) -> Result<Release> {
    let snapshot = data_set.snapshot()?;
    let (refs, transaction, scratch) =
        (snapshot.refs(), data_set.store.begin(&snapshot), data_set.store.begin(&snapshot));
    let staging = transaction.staging();
    let mut view = data_set.view_of(&snapshot)?.within(staging.objects());
    view.other_keys.extend(&repository.keys);

    let storage = repository.storage.clone();
    let open: Open = Arc::new(move |path| {
        Ok(FileReader::open(&storage, path)?.map(|it| Box::new(it) as Box<dyn Read>))
    });
    let open_file = |hash| {
        open(&Object::File.path(hash))?
            .ok_or_else(|| Error::damaged(Object::File.path(hash), "is missing"))
    };
    let mut content = Content::of_version(entry.version_hash, true);
    if refs.extent.depth.is_none_or(|depth| repository.last.seq - entry.seq < depth) {
        let base =
            previous.map(|it| view.version_if_held(it.entry.version_hash)).transpose()?.flatten();
        let mut transfer =
            Transfer::new(staging, view.withholdings.get()?, &view.objects, &data_set.progress);
        transfer.extent = refs.extent.clone();
        transfer.open_file = Some(&open_file);
        let receiver = Receiver { open: open.clone(), scratch: scratch.staging().clone() };
        content = receiver.receive(
            &view,
            entry.version_hash,
            &base.unwrap_or_else(|| Version::empty(&view)),
            refs.salt.is_some(),
            &mut transfer,
        )?;
    }

    let parent = previous
        .map_or_else(|| Commit::stage_first(staging, &refs.collection), |it| Ok(it.commit))?;
    let authorship = Authorship {
        author: entry.app_id.clone().unwrap_or("Underlay".into()),
        time: entry.created_at.clone(),
        message: entry.message.clone().unwrap_or(format!("Release {}", entry.semver)),
        nonce: Some(entry.hash()),
        ..Authorship::default()
    };
    let commit = Commit::stage(staging, &[view.commit(parent)?], &content, Some(authorship))?;
    check_for_withheld_ids(data_set, &view, commit, erased)?;
    let release = Release {
        last_retraction: None,
        index: refs.log_size,
        commit,
        entry,
        as_of: None,
        integer_ids: Default::default(),
    };
    let leaf = [release.encode().into()];
    check_leaves(&view, release.index, &leaf, previous.cloned())?;
    view.check_release(&release, previous)?;
    stage_leaves(staging, release.index, &leaf)?;
    transaction.commit(|now| {
        if now.log_size != previous.map_or(0, |it| it.index + 1) {
            return Err(attestory_store::Error::Changed("the log".into()));
        }
        (now.log_size, now.underlay_keys) = (release.index + 1, view.other_keys.clone());
        Ok(())
    })?;
    Ok(release)
}
