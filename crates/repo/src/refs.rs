//! What a data set keeps in its state file.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_store::{Snapshot, Store};
use attestory_tree::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::merge::Merging;
use crate::{CommitId, Error, Result};

pub(crate) const FIRST_BRANCH: &str = "main";

/// What a store is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Role {
    DataSet,
    Remote,
    Site,
}

impl Role {
    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::DataSet => "a data set",
            Self::Remote => "a remote",
            Self::Site => "a site",
        }
    }

    /// The role of the store in `storage`, if there is one.
    pub(crate) fn of(storage: &Arc<dyn Storage>) -> Result<Option<Self>> {
        #[derive(Clone, Serialize, Deserialize)]
        struct OnlyRole {
            role: Role,
        }
        Ok(Store::<OnlyRole>::shared(storage.clone())
            .snapshot()?
            .map(|snapshot| snapshot.refs().role))
    }

    /// Reads a store that should have this role. Another role's state does not parse, and this
    /// says so rather than call it damaged.
    pub(crate) fn snapshot<R: Clone + Serialize + DeserializeOwned>(
        self,
        store: &Store<R>,
    ) -> Result<Option<Snapshot<R>>> {
        store.snapshot().map_err(|error| match Self::of(store.storage()) {
            Ok(Some(found)) if found != self => self.mismatch(found, store.storage()),
            _ => error.into(),
        })
    }

    pub(crate) fn mismatch(self, found: Self, storage: &Arc<dyn Storage>) -> Error {
        Error::WrongPlace {
            place: storage.locate(""),
            found: found.described(),
            expected: self.described(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Refs {
    pub(crate) role: Role,
    pub(crate) collection: String,
    /// The verifier key.
    pub(crate) key: String,
    /// A clone of a site has none, and so no private set.
    pub(crate) salt: Option<Hash>,
    pub(crate) branches: BTreeMap<String, CommitId>,
    /// The current branch.
    pub(crate) branch: String,
    /// How many leaves the log has. The last few may not be under a checkpoint yet.
    pub(crate) log_size: u64,
    pub(crate) checkpoint: Option<String>,
    /// The hash of the list of withholdings.
    pub(crate) withheld: Option<Hash>,
    /// The releases among so many leaves are known to show no withheld record that the log does
    /// not name.
    pub(crate) withheld_checked: u64,
    /// The site that orders the releases.
    pub(crate) home: Option<String>,
    /// The witnesses that checkpoints need, as a tlog-policy.
    pub(crate) policy: Option<String>,
    /// The merge into the current branch that has conflicts.
    pub(crate) merging: Option<Merging>,
}

impl Refs {
    /// Moves the branch that was current in `before`, and ends its merge, unless someone else has
    /// touched either since.
    pub(crate) fn advance(&mut self, before: &Self, to: CommitId) -> Result<()> {
        if self.branches.get(&before.branch) != Some(&before.head()?)
            || self.merging != before.merging
        {
            return Err(Error::BranchMoved(before.branch.clone()));
        }
        self.branches.insert(before.branch.clone(), to);
        self.merging = None;
        Ok(())
    }

    pub(crate) fn check_branch(&self, expected: &str) -> Result<()> {
        if self.branch == expected { Ok(()) } else { Err(Error::BranchMoved(expected.into())) }
    }

    pub(crate) fn check_not_merging(&self) -> Result<()> {
        self.merging.as_ref().map_or(Ok(()), |_| Err(Error::Merging))
    }

    pub(crate) fn head(&self) -> Result<CommitId> {
        self.head_of(&self.branch)
    }

    pub(crate) fn head_of(&self, branch: &str) -> Result<CommitId> {
        self.branches.get(branch).copied().ok_or_else(|| Error::NoBranch(branch.into()))
    }
}
