//! `clone`, `pull` and `push`, and the names of the places that they use.

mod clone;
mod log;
mod pull;
mod push;
mod receive;
mod source;

use std::collections::BTreeMap;

pub use clone::CloneOptions;
pub use pull::{PullOptions, Pulled};
pub use push::{PushOptions, Pushed};
pub(crate) use source::{Peer, Source};

use crate::branch::check_name;
use crate::refs::Refs;
use crate::{CommitId, Error, Location, Release, Repo, Result, Withholding};

const DEFAULT_REMOTE: &str = "origin";
/// What stands for the last place without a name that was pulled from.
const UNNAMED_REMOTE: &str = "pulled";

/// What one copy got from another.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fetched {
    /// How many commits.
    pub commits: u64,
    /// Whether they came from a remote or a data set, and so may be drafts that no one has signed.
    pub has_drafts: bool,
    /// The releases, oldest first.
    pub releases: Vec<Release>,
    /// What it has erased, because the other had.
    pub withholdings: Vec<Withholding>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

impl Refs {
    fn name_of(&self, location: &Location) -> Option<String> {
        self.remotes
            .iter()
            .find(|(_, place)| **place == location.remembered())
            .map(|(name, _)| name.clone())
    }

    /// Replaces all that is known of a remote's branches.
    fn set_remote_branches(&mut self, remote: &str, heads: &BTreeMap<String, CommitId>) {
        self.remote_branches.retain(|name, _| name.split('/').next() != Some(remote));
        self.remote_branches
            .extend(heads.iter().map(|(branch, head)| (format!("{remote}/{branch}"), *head)));
    }
}

impl Repo {
    /// The remotes, by name.
    pub fn remotes(&self) -> Result<BTreeMap<String, Location>> {
        self.snapshot()?
            .refs()
            .remotes
            .iter()
            .map(|(name, place)| Ok((name.clone(), place.parse()?)))
            .collect()
    }

    /// Gives a place a name.
    pub fn add_remote(&self, name: &str, location: &Location) -> Result<()> {
        check_name(name)?;
        if name.contains('/') || name == UNNAMED_REMOTE {
            return Err(Error::BadArgument(format!(
                "a remote's name has no / in it, and is not {UNNAMED_REMOTE}"
            )));
        }
        self.update_refs(|refs| match refs.remotes.insert(name.into(), location.remembered()) {
            Some(_) => Err(Error::RemoteExists(name.into())),
            None => Ok(()),
        })
    }

    /// Forgets a remote and its branches. Nothing changes there.
    pub fn remove_remote(&self, name: &str) -> Result<()> {
        self.update_refs(|refs| {
            let unknown = Error::NoRemote {
                name: Some(name.into()),
                known: refs.remotes.keys().cloned().collect(),
            };
            refs.set_remote_branches(name, &BTreeMap::new());
            refs.remotes.remove(name).map(drop).ok_or(unknown)
        })
    }

    /// The place that a remote's name, a path or an address stands for. The default is `origin`,
    /// or the only remote.
    pub fn find_remote(&self, text: Option<&str>) -> Result<Location> {
        let remotes = self.snapshot()?.refs().remotes.clone();
        let only = remotes.values().next().filter(|_| remotes.len() == 1 && text.is_none());
        // A misspelt name must not become a new folder of private data.
        let place = text
            .filter(|it| it.contains(std::path::is_separator) || std::path::Path::new(it).exists());
        let found =
            remotes.get(text.unwrap_or(DEFAULT_REMOTE)).or(only).map(String::as_str).or(place);
        found
            .ok_or_else(|| Error::NoRemote {
                name: text.map(String::from),
                known: remotes.keys().cloned().collect(),
            })?
            .parse()
    }
}
