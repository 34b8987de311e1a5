//! Adds leaves to a store's copy of the log.

use std::sync::Arc;

use attestory_store::{Layout, Staging};

use crate::model::{Error, LogLeaf, Result};
use crate::read::leaf_key;

/// Stages `leaves` from index `start` on.
pub(crate) fn stage_leaves(staging: &Staging, start: u64, leaves: &[Arc<str>]) -> Result<()> {
    // Version 0.1.0 would drop the changes of key from the state.
    if staging.layout() == Layout::Rows && !LogLeaf::key_changes(start, leaves)?.is_empty() {
        return Err(Error::NeedsUpgrade("changes of key"));
    }
    Ok(leaves
        .iter()
        .zip(start..)
        .try_for_each(|(leaf, index)| staging.put(leaf_key(index), leaf.as_bytes()))?)
}
