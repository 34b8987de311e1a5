//! What a reader with no clone remembers of the sites that it has read, so that it notices a fork.
//!
//! A file for each place has the key and the size of the log that was last there. A file for each
//! collection has the hash of every leaf seen, against which a longer or a shorter copy is checked.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use attestory_disk::{Lock, make_private_folder, persist, secret_file_for};
use attestory_tlog::{KeyChain, Policy, TreeHead, Verifier};
use attestory_tree::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::location::Location;
use super::view::View;
use crate::model::{Error, Result, key_chain, without_password};

/// The sites and logs that one user has read.
#[derive(Clone, Debug)]
pub struct SiteMemory(PathBuf);

/// What was last seen at one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SeenSite {
    /// Its address or its path.
    pub site: String,
    /// Its collection id.
    pub collection: String,
    /// The verifier key that signed its checkpoint.
    pub key: String,
    /// How many leaves that covered.
    pub size: u64,
}

/// The longest copy of a log that has been seen anywhere.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SeenLog {
    key_changes: Vec<String>,
    leaves: Vec<Hash>,
}

/// A collection's logs, by their first keys. Anyone can start a log under another's collection id.
type SeenLogs = BTreeMap<String, SeenLog>;

impl SiteMemory {
    /// The memory in the folder `attestory` of the user's state folder. A user with no home has one
    /// in the system's temporary folder.
    pub fn of_user() -> Self {
        let state =
            std::env::var_os("XDG_STATE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        Self(state.unwrap_or_else(std::env::temp_dir).join("attestory"))
    }

    /// The memory in a folder, which is made when there is something to remember.
    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.into())
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Like [`View::of_site`], but it also refuses a log that does not agree with what has been seen
    /// of it. Unless the policy names a log, it refuses another key than a web address had before.
    ///
    /// It gives notes for the user too.
    pub fn open(&self, location: &Location, policy: &Policy) -> Result<(View, Vec<String>)> {
        // This is read first, since another reader may record a later checkpoint meanwhile.
        let (before, storage) = (read::<SeenSite>(&self.site_file(location))?, location.open()?);
        let open = || View::of_site(&Location::Storage(storage.clone()), policy);
        let mut view = open()?;
        if before.as_ref().is_some_and(|it| view.log.size() < it.size) && storage.bypass_caches() {
            view = open()?;
        }
        let refusal = |what: String| Error::NotAsRemembered { site: location.to_string(), what };
        let mut notes =
            Vec::from_iter(policy.logs().iter().filter_map(|key| view.keys.note_since(key)));
        let pinned = before.as_ref().map(|it| it.key.parse::<Verifier>()).transpose()?;
        let is_known = pinned.as_ref().is_some_and(|key| view.keys.has(key));
        let is_remote = matches!(location, Location::Web(_) | Location::Bucket(_));

        let (file, mut logs) = (self.log_file(&view.collection), SeenLogs::new());
        let lock = make_private_folder(&self.0)
            .and_then(|()| Lock::take(&self.0.join("trust.lock"), Lock::USUAL_WAIT));
        logs.extend(read::<SeenLogs>(&file)?.into_iter().flatten());
        let known_logs = logs.clone();
        let sight = add_log(&mut logs, &view).map_err(|error| match error {
            Error::Fork { what, .. } => refusal(what),
            error => error,
        })?;
        match before.as_ref().filter(|_| sight != Sight::Recovered) {
            Some(it) if is_known && it.collection != view.collection => {
                return Err(refusal("its key has started another log there".into()));
            }
            Some(it)
                if (is_known || sight == Sight::Known)
                    && it.collection == view.collection
                    && view.log.size() < it.size =>
            {
                return Err(refusal(format!(
                    "its log has gone back from {} leaves to {}, unless a cache is serving an old copy",
                    it.size,
                    view.log.size()
                )));
            }
            Some(it) if !is_known && is_remote && policy.logs().is_empty() => {
                return Err(refusal(format!(
                    "it had the key {}, and now has {}",
                    it.key,
                    view.key()
                )));
            }
            _ => {}
        }
        if policy.logs().is_empty() {
            notes.extend(pinned.filter(|_| is_known).and_then(|key| view.keys.note_since(&key)));
        }

        let (site, collection) = (location.to_string(), view.collection.clone());
        let now = SeenSite { site, collection, key: view.key().to_string(), size: view.log.size() };
        let saved = lock.and_then(|_lock| {
            (logs != known_logs).then(|| write(&file, &logs)).transpose()?;
            (before.as_ref() != Some(&now))
                .then(|| write(&self.site_file(location), &now))
                .transpose()
        });
        notes.extend(saved.err().map(|error| {
            format!(
                "this site cannot be remembered in {}, so a later fork would go unnoticed: {error}",
                self.0.display()
            )
        }));
        Ok((view, notes))
    }

    /// The places that it remembers, in order.
    pub fn sites(&self) -> Result<Vec<SeenSite>> {
        let mut sites = Vec::from_iter(self.site_files()?.into_iter().map(|(_, site)| site));
        sites.sort_by(|a, b| a.site.cmp(&b.site));
        Ok(sites)
    }

    /// Forgets a place and the logs of the collection that was there. Says whether it knew anything of it.
    pub fn forget(&self, location: &Location) -> Result<bool> {
        let mut files = Vec::new();
        for (file, seen) in
            self.site_files()?.into_iter().filter(|(_, it)| it.site == location.to_string())
        {
            files.extend([file, self.log_file(&seen.collection)]);
        }
        // A place that has only ever been refused has no file of its own.
        if let Ok(view) = View::of_site(location, &Policy::default()) {
            files.push(self.log_file(&view.collection));
        }
        let mut knew = false;
        for file in files {
            match fs::remove_file(&file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => knew = removed.map(|()| true).map_err(Error::io(file.display()))?,
            }
        }
        Ok(knew)
    }

    fn site_files(&self) -> Result<Vec<(PathBuf, SeenSite)>> {
        let files =
            fs::read_dir(self.0.join("sites")).into_iter().flatten().flatten().map(|it| it.path());
        let files = files.filter(|it| it.extension().is_some_and(|it| it == "json"));
        files.filter_map(|file| Some(read(&file).transpose()?.map(|site| (file, site)))).collect()
    }

    /// A query can be what tells two sites apart, so it goes into the name's hash.
    fn site_file(&self, location: &Location) -> PathBuf {
        let address = location.remembered();
        let query = address
            .split_once('?')
            .filter(|_| matches!(location, Location::Web(_)))
            .map_or("", |it| it.1);
        self.0.join(format!("sites/{:.32}.json", Hash::of(without_password(&address) + query)))
    }

    fn log_file(&self, collection: &str) -> PathBuf {
        self.0.join(format!("logs/{:.32}.json", Hash::of(collection)))
    }
}

/// How a site's log stands to those that have been seen.
#[derive(PartialEq)]
enum Sight {
    New,
    Known,
    /// A recovery key has taken it back from the keys that were seen.
    Recovered,
}

/// Adds a site's leaves to those that have been seen of its log, or fails with a fork.
fn add_log(logs: &mut SeenLogs, view: &View) -> Result<Sight> {
    let fork = |what: &str| Error::Fork { site: String::new(), what: what.into(), evidence: None };
    let (mut first, mut sight) = (view.keys.first().to_string(), Sight::New);
    for (key, log) in logs.iter_mut() {
        let keys: KeyChain = key_chain(key, &log.key_changes)?;
        if keys.signers().any(|it| view.keys.has(it)) {
            (first, sight) = (key.clone(), Sight::Known);
            if view.keys.outranks(&keys) {
                (*log, sight) = (SeenLog::default(), Sight::Recovered);
            }
        }
    }
    let (is_same_start, size) = (first == view.keys.first().to_string(), view.log.size() as usize);
    let log = logs.entry(first).or_default();
    let mut leaves = Vec::from_iter(log.leaves.iter().take(size).map(|it| it.0));
    let is_longer = size > leaves.len();
    if is_longer {
        leaves.extend(view.log.hashes_from(leaves.len() as u64)?);
    }
    let signed = view.log.checkpoint.as_ref().map(|note| note.checkpoint()).transpose()?;
    if signed.map(|it| it.head) != Some(TreeHead::of(&leaves)) {
        return Err(fork("its history has been rewritten"));
    }
    if is_longer && is_same_start {
        *log = SeenLog {
            key_changes: view.keys.texts(),
            leaves: leaves.into_iter().map(Hash).collect(),
        };
    }
    Ok(sight)
}

fn read<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let Ok(bytes) = fs::read(file) else { return Ok(None) };
    let malformed = |_| {
        Error::io(file.display())(io::Error::other(
            "it is malformed; delete it to forget what it had",
        ))
    };
    serde_json::from_slice(&bytes).map(Some).map_err(malformed)
}

fn write(file: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(attestory_disk::parent(file))?;
    persist(secret_file_for(file, &json!(value).to_string())?, file)
}
