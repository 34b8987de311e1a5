//! What a data set keeps in its state file.

use attestory_tree::Tree;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_store::{Snapshot, Store};
use attestory_tlog::{KeyChain, Policy, Verifier};
use attestory_tree::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::access::Access;
use super::commit::{CommitId, is_default};
use super::error::{Error, Result};
use super::log_leaf::LogLeaf;
use super::secrets::Secrets;

pub(crate) const FIRST_BRANCH: &str = "main";
pub(crate) const DEFAULT_REMOTE: &str = "origin";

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

/// The keys that a state names.
pub(crate) fn key_chain(first: &str, changes: &[String]) -> Result<KeyChain> {
    let first =
        first.parse().map_err(|_| Error::damaged("the state's verifier key", "is not valid"))?;
    Ok(KeyChain::new(first).with_changes(changes)?)
}

/// What a clone leaves out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extent {
    /// Of the commits that a pull brings, only so many behind each head come with their versions.
    pub(crate) depth: Option<u64>,
    /// The types whose records it has, unless it has all.
    pub(crate) types: BTreeSet<String>,
}

impl Extent {
    pub(crate) fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn has_type(&self, slug: &str) -> bool {
        // A tree of notes on ids has no type, and every clone has those.
        self.types.is_empty() || self.types.contains(slug) || slug.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Refs {
    pub(crate) role: Role,
    pub(crate) collection: String,
    /// The log's first verifier key.
    pub(crate) key: String,
    /// The log's changes of key, so that no reader need search it for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) key_changes: Vec<String>,
    /// The private set's salt. A clone of a site has none, and so has no private set.
    pub(crate) salt: Option<Hash>,
    pub(crate) branches: BTreeMap<String, CommitId>,
    /// The current branch.
    pub(crate) branch: String,
    /// How many leaves the log has. The last few may not be under a checkpoint yet.
    pub(crate) log_size: u64,
    pub(crate) checkpoint: Option<String>,
    /// The hash of the list of withholdings.
    #[serde(rename = "withheld")]
    pub(crate) withholdings: Option<Hash>,
    /// The rest of the list of secrets. A store of an older format has none until it is next written.
    #[serde(default)]
    pub(crate) secrets: Option<Secrets>,
    /// Whether it is a clone of a site whose last release was made under checks or shaping rules.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_made_under_rules: bool,
    /// Whether someone has said that such a clone is to publish without any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) wants_no_rules: bool,
    /// The sites besides the home that have been published to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) copies: BTreeSet<String>,
    /// The copies that are gone for good, and that are therefore not taken from a teammate again.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) forgotten: BTreeSet<String>,
    /// The remotes with no name that have been pushed to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) pushed_to: BTreeSet<String>,
    /// The places that a withholding made here has yet to reach.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) unerased: BTreeSet<String>,
    /// How many log leaves a publish has searched for withheld records. The log names each one that
    /// their releases show, so the next publish need not search them.
    #[serde(rename = "withheldChecked")]
    pub(crate) checked_leaves: u64,
    /// How many of the log's first leaves are known to have their commits held with payloads. A
    /// later release may have come from a site, which gives no payload and no private set.
    #[serde(default)]
    pub(crate) whole_leaves: u64,
    /// Whether the store is known to hold no data that its list of withholdings is about.
    #[serde(default)]
    pub(crate) is_swept: bool,
    /// The site that orders the releases.
    pub(crate) home: Option<String>,
    /// The witnesses that checkpoints need, as a tlog-policy.
    pub(crate) policy: Option<String>,
    /// The merge into the current branch that has conflicts.
    pub(crate) merging: Option<Merging>,
    /// Where to pull from and push to, by name.
    pub(crate) remotes: BTreeMap<String, String>,
    /// The remotes' branches as last seen, each called `remote/branch`.
    pub(crate) remote_branches: BTreeMap<String, CommitId>,
    /// For each place that has been used, whether its unsigned drafts are taken.
    pub(crate) takes_drafts: BTreeMap<String, bool>,
    pub(crate) extent: Extent,
    /// How far an interrupted clone or pull came.
    pub(crate) unfinished: Option<Unfinished>,
    /// In a clone of an Underlay repository, the raw keys that have signed its log.
    pub(crate) underlay_keys: BTreeSet<Hash>,
    /// Whether that repository said that even its public sets are for owners alone.
    #[serde(rename = "isPrivate")]
    pub(crate) is_private_upstream: bool,
}

impl Refs {
    /// With no branch yet.
    pub(crate) fn new(role: Role, collection: &str, key: &Verifier, salt: Option<Hash>) -> Self {
        Self {
            role,
            collection: collection.into(),
            key: key.to_string(),
            key_changes: Vec::new(),
            salt,
            branches: BTreeMap::new(),
            branch: FIRST_BRANCH.into(),
            log_size: 0,
            checkpoint: None,
            withholdings: None,
            secrets: Some(Secrets::default()),
            is_made_under_rules: false,
            wants_no_rules: false,
            copies: BTreeSet::new(),
            forgotten: BTreeSet::new(),
            pushed_to: BTreeSet::new(),
            unerased: BTreeSet::new(),
            checked_leaves: 0,
            whole_leaves: 0,
            is_swept: true,
            home: None,
            policy: None,
            merging: None,
            remotes: BTreeMap::new(),
            remote_branches: BTreeMap::new(),
            takes_drafts: BTreeMap::new(),
            extent: Extent::default(),
            unfinished: None,
            underlay_keys: BTreeSet::new(),
            is_private_upstream: false,
        }
    }

    pub(crate) fn may_have_leftovers(&self) -> bool {
        self.withholdings.is_some() && !self.is_swept
    }

    /// Puts `list` in the place of the one in `before`, unless someone else has changed that since.
    pub(crate) fn replace_secrets(&mut self, before: &Self, list: &Secrets) -> Result<()> {
        if before.secrets.as_ref() == Some(list) {
            return Ok(());
        } else if self.secrets != before.secrets {
            return Err(attestory_store::Error::Changed("the list of secrets".into()).into());
        }
        self.secrets = Some(list.clone());
        Ok(())
    }

    pub(crate) fn keys(&self) -> Result<KeyChain> {
        Ok(key_chain(&self.key, &self.key_changes)?.before(self.log_size))
    }

    /// Notes that the log has gone on with these leaves, which have been checked.
    pub(crate) fn extend_log(&mut self, texts: &[Arc<str>]) -> Result<()> {
        self.key_changes
            .extend(LogLeaf::key_changes(self.log_size, texts)?.iter().map(ToString::to_string));
        self.log_size += texts.len() as u64;
        Ok(())
    }

    /// The witnesses that checkpoints need, for the log that started with this copy's first key.
    pub(crate) fn policy(&self) -> Result<Policy> {
        let policy = self.policy.as_deref().map(str::parse::<Policy>).transpose()?;
        Ok(policy.unwrap_or_default().for_log(self.keys()?.first().clone()))
    }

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

    /// Moves branches to these heads, unless someone else has moved one since `before`.
    pub(crate) fn move_branches(
        &mut self,
        before: &Self,
        heads: &BTreeMap<String, CommitId>,
    ) -> Result<()> {
        let has_moved = |name: &&String| self.branches.get(*name) != before.branches.get(*name);
        if let Some(moved) = heads.keys().find(has_moved) {
            return Err(Error::BranchMoved(moved.clone()));
        }
        if heads.contains_key(&self.branch) {
            self.check_not_merging()?;
        }
        self.branches.extend(heads.clone());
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
        let missing = || {
            if self.branches.is_empty() {
                Error::CloneUnfinished
            } else {
                Error::NoBranch(branch.into())
            }
        };
        self.branches.get(branch).copied().ok_or_else(missing)
    }

    /// Whether a place has been pulled from or pushed to, so that something should be there.
    pub(crate) fn has_used(&self, place: &str) -> bool {
        self.takes_drafts.contains_key(place)
    }

    pub(crate) fn name_of(&self, remembered: &str) -> Option<String> {
        self.remotes.iter().find(|(_, place)| *place == remembered).map(|(name, _)| name.clone())
    }

    /// The remotes' branches of this name, each called `remote/branch`.
    pub(crate) fn namesakes_of(&self, name: &str) -> impl Iterator<Item = (&String, &CommitId)> {
        let branches = self.remote_branches.iter();
        branches.filter(move |(known, _)| known.split_once('/').is_some_and(|(_, it)| it == name))
    }

    /// Replaces all that is known of a remote's branches.
    pub(crate) fn set_remote_branches(&mut self, remote: &str, heads: &BTreeMap<String, CommitId>) {
        self.remote_branches.retain(|name, _| name.split('/').next() != Some(remote));
        self.remote_branches
            .extend(heads.iter().map(|(branch, head)| (format!("{remote}/{branch}"), *head)));
    }

    /// Owners share where and how they publish, so that a fresh clone of a remote can.
    pub(crate) fn adopt_publishing(&mut self, other: &Self) {
        if self.salt.is_some() && self.salt == other.salt {
            self.home = self.home.take().or(other.home.clone());
            self.policy = self.policy.take().or(other.policy.clone());
            self.copies.extend(other.copies.difference(&self.forgotten).cloned());
        }
    }
}

/// A merge or a revert. The refs keep it while it has conflicts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Merging {
    /// What is merged, or reverted.
    pub(crate) commit: CommitId,
    /// In a revert, the parent to go back to.
    pub(crate) revert_to: Option<CommitId>,
    pub(crate) public_columns: bool,
    /// The set that has been named for new rows that are in question.
    #[serde(default)]
    pub(crate) new_rows: Option<Access>,
    /// The message for its commit, if that has one.
    pub(crate) message: String,
    pub(crate) choices: Option<Hash>,
}

/// A tree that has been copied in part. The part is a valid tree too, so the copy goes on by
/// applying the difference between the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    pub(crate) whole: Tree,
    pub(crate) part: Tree,
}
