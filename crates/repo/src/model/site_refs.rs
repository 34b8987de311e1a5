//! What a site keeps in its state file.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_store::{Layout, Store};
use attestory_tlog::{KeyChain, TreeHead};
use serde::{Deserialize, Serialize};

use super::error::Result;
use super::refs::{Role, key_chain};
use super::seal::open_seal;

/// What a site keeps in its state file. Readers trust none of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SiteRefs {
    pub(crate) role: Role,
    pub(crate) collection: String,
    /// The log's first verifier key, for a reader who has not been given one to pin.
    pub(crate) key: String,
    /// The log's changes of key, which lead a reader from any earlier key to the present one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) key_changes: Vec<String>,
    /// Whether this site orders the releases, rather than copies them.
    pub(crate) is_home: bool,
    /// The signed head of the log's leaves, which the tiles and the checkpoint follow.
    pub(crate) seal: Option<String>,
    /// How many leaves of the log have had their erasures applied to the segments.
    pub(crate) erased: u64,
    /// Whether those erasures reached every stored leaf. If not, the next publish applies them all again.
    #[serde(default)]
    pub(crate) is_swept: bool,
    /// The bundles of the log that have withholdings, so that a reader need not fetch the others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) withheld_in: Option<BTreeSet<u64>>,
    /// Whether its last release was made under any checks or shaping rules, which a clone of it lacks.
    #[serde(default)]
    pub(crate) is_made_under_rules: bool,
}

impl SiteRefs {
    /// The store of the site in `storage`, which is written so that browsers can read it.
    pub(crate) fn store(storage: Arc<dyn Storage>) -> Store<Self> {
        Store::shared(storage).with_layout(Layout::WebColumns)
    }

    /// The keys that the site claims. They follow from one another, and may all be a stranger's.
    pub(crate) fn keys(&self) -> Result<KeyChain> {
        key_chain(&self.key, &self.key_changes)
    }

    /// The head that its seal vouches for, if its keys start as `own` do.
    pub(crate) fn sealed_head(&self, own: &KeyChain) -> Option<TreeHead> {
        open_seal(self.seal.as_deref()?, &self.keys().ok().filter(|it| it.first() == own.first())?)
    }
}
