//! What a data set keeps in its state file.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_store::{Snapshot, Store};
use attestory_tree::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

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
}

impl Refs {
    /// Moves a branch, unless someone else has moved it first.
    pub(crate) fn advance(&mut self, branch: &str, from: CommitId, to: CommitId) -> Result<()> {
        let head = self.branches.get_mut(branch).filter(|head| **head == from);
        *head.ok_or_else(|| Error::BranchMoved(branch.into()))? = to;
        Ok(())
    }

    pub(crate) fn head(&self) -> Result<CommitId> {
        self.branches
            .get(&self.branch)
            .copied()
            .ok_or_else(|| Error::NoRevision(self.branch.clone()))
    }
}
