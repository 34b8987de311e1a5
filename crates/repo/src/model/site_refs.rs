//! What a site keeps in its state file.

use serde::{Deserialize, Serialize};

use super::refs::Role;

/// What a site keeps in its state file. Readers trust none of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SiteRefs {
    pub(crate) role: Role,
    pub(crate) collection: String,
    /// The verifier key, for a reader who has not been given one to pin.
    pub(crate) key: String,
    /// Whether this site orders the releases, rather than copies them.
    pub(crate) is_home: bool,
    /// The signed head of the log's leaves, which the tiles and the checkpoint follow.
    pub(crate) seal: Option<String>,
    /// How many leaves of the log have had their erasures applied to the segments.
    pub(crate) erased: u64,
    /// Whether those erasures reached every stored leaf. Version 0.1 could miss some, and it drops
    /// this member whenever it writes the state.
    #[serde(default)]
    pub(crate) is_swept: bool,
}
