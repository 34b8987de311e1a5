use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_store::{Objects, Snapshot};
use attestory_tlog::Verifier;
use attestory_tree::VersionHash;

use crate::log::Log;
use crate::refs::Refs;
use crate::withheld::{LazyWithheld, WithheldList};
use crate::{CommitId, Error, LogLeaf, Progress, Release, Result, Version};

/// A data set or a site at one moment. It takes no lock, and is cheap to clone.
#[derive(Clone)]
pub struct View {
    pub(crate) objects: Objects,
    pub(crate) log: Arc<Log>,
    pub(crate) withheld: LazyWithheld,
    pub(crate) collection: String,
    pub(crate) key: Verifier,
    pub(crate) branches: BTreeMap<String, CommitId>,
    /// A site has no branches. Its head is its last release.
    pub(crate) branch: Option<String>,
    /// What a merge that has conflicts is bringing in.
    pub(crate) merging: Option<CommitId>,
    pub(crate) progress: Arc<dyn Progress>,
}

impl View {
    pub(crate) fn of_data_set(
        snapshot: &Snapshot<Refs>,
        progress: Arc<dyn Progress>,
    ) -> Result<Self> {
        let (refs, objects) = (snapshot.refs(), snapshot.objects().clone());
        let (list, stored) = (refs.withheld, objects.clone());
        Ok(Self {
            log: Log::stored(&objects, refs.log_size, refs.checkpoint.as_deref())?.into(),
            withheld: LazyWithheld::new(move || WithheldList::load(&stored, list)),
            collection: refs.collection.clone(),
            key: refs
                .key
                .parse()
                .map_err(|_| Error::damaged("the state's verifier key", "is not valid"))?,
            branches: refs.branches.clone(),
            branch: Some(refs.branch.clone()),
            merging: refs.merging.as_ref().map(|merging| merging.commit),
            objects,
            progress,
        })
    }

    /// The same, with a transaction's objects as well.
    pub(crate) fn within(&self, objects: &Objects) -> Self {
        Self { objects: objects.clone(), ..self.clone() }
    }

    /// The collection id.
    pub fn collection(&self) -> &str {
        &self.collection
    }

    /// The key that checks the releases. Its name is the log's origin.
    pub fn key(&self) -> &Verifier {
        &self.key
    }

    /// The branches.
    pub fn branches(&self) -> &BTreeMap<String, CommitId> {
        &self.branches
    }

    /// The current branch. A site has none.
    pub fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    /// The commit that is being merged or reverted, while that has conflicts.
    pub fn merging(&self) -> Option<CommitId> {
        self.merging
    }

    /// The version with this hash.
    pub fn version(&self, hash: VersionHash) -> Result<Version> {
        Version::load(self, hash)
    }

    /// The leaves of the log, oldest first.
    pub fn log_leaves(&self) -> impl DoubleEndedIterator<Item = Result<LogLeaf>> {
        self.log.leaves()
    }

    /// The releases, oldest first. The newest are as quick to reach as the oldest.
    pub fn releases(&self) -> impl DoubleEndedIterator<Item = Result<Release>> {
        self.log.releases()
    }

    /// The last release, if there is one.
    pub fn latest_release(&self) -> Result<Option<Release>> {
        self.releases().next_back().transpose()
    }
}
