//! Keeps private and withheld records so, whatever a draft does.

mod former_names;
mod hide;
mod intake;
mod reopen;
mod spellings;
mod succession;

use std::collections::BTreeMap;

use attestory_store::{Kind, Staging};
use attestory_tree::{AccessSet, Hash, PrivateSet, Tree};

pub(crate) use self::former_names::Namings;
pub(crate) use self::hide::{
    OtherSide, Predecessor, guard, guard_all, has_secrets, private_by_default,
};
pub(crate) use self::intake::{Intake, closed};
pub(crate) use self::reopen::reopen;
pub(crate) use self::succession::{guard_received_version, guard_successor};
use crate::model::{CommitId, Error, FormerKeys, Result, RowKey, Trees};
use crate::read::Revision;

/// What a draft knows of the data set's private and withheld records.
pub(crate) struct Secrets {
    /// The private set's salt. A clone of a site has none.
    pub(crate) salt: Option<Hash>,
    /// What a clone of a site carries over unchanged, in place of the private set.
    pub(crate) carried_commitment: Option<Hash>,
    /// The revisions whose private rows must stay private. The first is the draft's base.
    pub(crate) predecessors: Vec<Predecessor>,
    pub(crate) former_keys: BTreeMap<String, FormerKeys>,
    /// The next commit's [`unseen`](crate::model::Content::unseen) releases.
    pub(crate) unseen: BTreeMap<CommitId, CommitId>,
    /// Each type's key and trees when it was last guarded.
    guarded: BTreeMap<String, (Option<RowKey>, Trees<Tree>)>,
    pub(crate) namings: Namings,
    /// The list of withholdings, if the draft has reopened an id in it. No other draft can follow
    /// before that is committed.
    pub(crate) new_withholdings: Option<Hash>,
}

impl Secrets {
    pub(crate) fn of(base: &Revision, salt: Option<Hash>) -> Self {
        Self {
            salt,
            carried_commitment: base.version.root.private,
            predecessors: vec![Predecessor::new(base, None)],
            former_keys: base.content.former_keys.clone().unwrap_or_default(),
            unseen: base.content.unseen.clone(),
            guarded: BTreeMap::new(),
            namings: Namings::default(),
            new_withholdings: None,
        }
    }

    /// Stages the private set, and gives what the version's root says of it.
    pub(crate) fn commit_to(&self, set: AccessSet, staging: &Staging) -> Result<Option<Hash>> {
        Ok(match self.salt {
            Some(_) if set.is_empty() => None,
            Some(salt) => {
                Some(staging.put_hashed(Kind::PrivateSet, PrivateSet { set, salt }.encode())?)
            }
            None if set.is_empty() => self.carried_commitment,
            None => return Err(Error::PublicCopy),
        })
    }
}
