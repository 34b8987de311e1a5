//! Adds leaves to a store's copy of the log.

use std::sync::Arc;

use attestory_store::Staging;

use crate::model::Result;
use crate::read::leaf_key;

/// Stages `leaves` from index `start` on.
pub(crate) fn stage_leaves(staging: &Staging, start: u64, leaves: &[Arc<str>]) -> Result<()> {
    Ok(leaves
        .iter()
        .zip(start..)
        .try_for_each(|(leaf, index)| staging.put(leaf_key(index), leaf.as_bytes()))?)
}
