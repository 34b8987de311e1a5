//! A data set or a site at one moment.

use attestory_store::Cancel;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use attestory_store::Objects;
use attestory_tlog::{KeyChain, Verifier};
use attestory_tree::{Hash, VersionHash};

use super::history::KnownDates;
use super::lazy_withholdings::LazyWithholdings;
use super::location::Location;
use super::log::Log;
use super::version::Version;
use crate::model::{
    CommitId, Error, LogLeaf, Progress, Refs, Release, Result, Secrets, Withholding, Withholdings,
};

/// A data set or a site at one moment. It takes no lock, and is cheap to clone.
#[derive(Clone)]
pub struct View {
    pub(crate) objects: Objects,
    pub(crate) log: Arc<Log>,
    pub(crate) dates: KnownDates,
    pub(crate) withholdings: LazyWithholdings,
    /// The rest of the list of secrets, unless the store is from before there was one.
    pub(crate) secrets: Option<Secrets>,
    pub(crate) collection: String,
    pub(crate) keys: KeyChain,
    pub(crate) branches: BTreeMap<String, CommitId>,
    /// A site has no branches. Its head is its last release.
    pub(crate) branch: Option<String>,
    /// What a merge that has conflicts is bringing in.
    pub(crate) merging: Option<CommitId>,
    pub(crate) remote_branches: BTreeMap<String, CommitId>,
    /// Whether it is a clone that has left out versions or types.
    pub(crate) is_partial: bool,
    /// Whether it is an owner's copy, whose reads are expected to include private records.
    pub(crate) is_owners: bool,
    /// Whether it reads as if it held no private set.
    pub(crate) hides_private: bool,
    /// Other keys that may have signed releases, in a clone of an Underlay repository.
    pub(crate) other_keys: BTreeSet<Hash>,
    /// Whether it is a clone of an Underlay repository whose visibility is private.
    pub(crate) is_private_upstream: bool,
    pub(crate) progress: Arc<dyn Progress>,
    pub(crate) cancel: Cancel,
    /// In a partial clone, the places that may have what it left out.
    pub(crate) lenders: Vec<Location>,
    /// Whether it is a site, or a clone of one, whose last release was made under checks or shaping rules.
    pub(crate) is_made_under_rules: bool,
    /// Whether anything has been withheld here since this copy last published.
    pub(crate) has_new_withholdings: bool,
    /// Whether a release has any of that, once it has been looked for.
    pub(crate) is_site_behind: Arc<OnceLock<bool>>,
    /// On a site, how many leaves of the log have had their erasures applied.
    pub(crate) erased_leaves: Option<u64>,
    /// The data set's own folder, if it is on this machine.
    pub(crate) folder: Option<PathBuf>,
}

impl View {
    pub(crate) fn of_refs(
        refs: &Refs,
        objects: Objects,
        progress: Arc<dyn Progress>,
    ) -> Result<Self> {
        let (list, stored) = (refs.withholdings, objects.clone());
        Ok(Self {
            log: Log::stored(&objects, refs.log_size, refs.checkpoint.as_deref())?.into(),
            withholdings: LazyWithholdings::new(move || Withholdings::load(&stored, list)),
            dates: KnownDates::default(),
            secrets: refs.secrets.clone(),
            collection: refs.collection.clone(),
            keys: refs.keys()?,
            branches: refs.branches.clone(),
            remote_branches: refs.remote_branches.clone(),
            is_partial: !refs.extent.is_whole(),
            is_owners: refs.salt.is_some(),
            hides_private: false,
            other_keys: refs.underlay_keys.clone(),
            is_private_upstream: refs.is_private_upstream,
            branch: Some(refs.branch.clone()),
            merging: refs.merging.as_ref().map(|merging| merging.commit),
            objects,
            progress,
            cancel: Cancel::default(),
            lenders: Vec::new(),
            has_new_withholdings: list.is_some() && refs.checked_leaves == 0,
            erased_leaves: None,
            is_made_under_rules: refs.is_made_under_rules,
            is_site_behind: Arc::default(),
            folder: None,
        })
    }

    /// The same, with a transaction's objects as well.
    pub(crate) fn within(&self, objects: &Objects) -> Self {
        Self { objects: objects.clone(), ..self.clone() }
    }

    /// A nameless file on the data set's own disk, since the system's temporary folder can be small.
    /// If the data set's folder cannot be written, the file goes in the system's after all.
    pub(crate) fn scratch_file(&self) -> Result<File> {
        let beside = self.folder.as_ref().and_then(|folder| tempfile::tempfile_in(folder).ok());
        beside.map_or_else(tempfile::tempfile, Ok).map_err(Error::io("a temporary file"))
    }

    /// The same, with no way to any private set.
    #[must_use]
    pub fn public_only(&self) -> Self {
        Self { hides_private: true, ..self.clone() }
    }

    /// The same as a site has it: with no branch, so that `HEAD` and dates name releases.
    #[must_use]
    pub fn releases_only(&self) -> Self {
        let (branch, branches, remote_branches, merging, dates) = Default::default();
        Self { branch, branches, remote_branches, merging, dates, ..self.clone() }
    }

    /// Whether a reading of it can have private records.
    pub fn may_have_private(&self) -> bool {
        let has_any =
            |list: &Secrets| list.0.values().any(|it| it.whole.secret || it.marks.count > 0);
        self.is_owners && !self.hides_private && self.secrets.as_ref().is_none_or(has_any)
    }

    /// The version that there is before the first commit.
    pub fn empty_version(&self) -> Version {
        Version::empty(self)
    }

    /// The collection id.
    pub fn collection(&self) -> &str {
        &self.collection
    }

    /// The key that signs the log now. Its name is the log's origin.
    pub fn key(&self) -> &Verifier {
        self.keys.signer()
    }

    /// Every key that the log has had.
    pub fn keys(&self) -> &KeyChain {
        &self.keys
    }

    /// Whether it came from an Underlay repository whose `visibility` is private.
    pub fn is_private(&self) -> bool {
        self.is_private_upstream
    }

    /// The branches.
    pub fn branches(&self) -> &BTreeMap<String, CommitId> {
        &self.branches
    }

    /// The remotes' branches as last seen, each called `remote/branch`.
    pub fn remote_branches(&self) -> &BTreeMap<String, CommitId> {
        &self.remote_branches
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

    /// Like [`version`](Self::version), but there is none if this is a clone that left it out.
    pub(crate) fn version_if_held(&self, hash: VersionHash) -> Result<Option<Version>> {
        match self.version(hash) {
            Err(Error::NotHeld(_)) if self.is_partial => Ok(None),
            version => version.map(Some),
        }
    }

    /// The leaves of the log, oldest first.
    pub fn log_leaves(&self) -> impl DoubleEndedIterator<Item = Result<LogLeaf>> {
        self.log.leaves()
    }

    /// What this copy knows to be withheld, in the order in which it heard.
    pub fn withholdings(&self) -> Result<Vec<Withholding>> {
        Ok(self.withholdings.get()?.all().iter().cloned().map(Withholding::published).collect())
    }

    /// The withholdings that the log has, which are public.
    pub fn logged_withholdings(&self) -> Result<Vec<Withholding>> {
        Ok(self.log.withholdings()?.all().to_vec())
    }

    /// Whether it reads as if it held no private set.
    pub fn is_public_only(&self) -> bool {
        self.hides_private
    }

    /// The releases, oldest first. The newest are as quick to reach as the oldest.
    pub fn releases(&self) -> impl DoubleEndedIterator<Item = Result<Release>> {
        self.log.releases()
    }

    /// The last release, if there is one, even if it has been retracted.
    pub fn latest_release(&self) -> Result<Option<Release>> {
        self.releases().next_back().transpose()
    }

    /// The versions of the releases from this leaf of the log on, as far as they are held.
    pub(crate) fn released_versions(&self, from: u64) -> Result<Vec<Version>> {
        let releases = self
            .releases()
            .rev()
            .take_while(|release| release.as_ref().map_or(true, |it| it.index >= from));
        let versions = releases.map(|release| self.version(release?.entry.version_hash));
        versions.filter(|version| !matches!(version, Err(Error::NotHeld(_)))).collect()
    }

    /// Fails once its [`Cancel`] says so.
    pub fn check_cancel(&self) -> Result<()> {
        Ok(self.cancel.check()?)
    }

    /// Reports long work to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress, ..self }
    }

    /// Makes all that is read through it stop with an error, soon after `cancel` says so.
    #[must_use]
    pub fn with_cancel(self, cancel: &Cancel) -> Self {
        Self { objects: self.objects.with_cancel(cancel), cancel: cancel.clone(), ..self }
    }
}
