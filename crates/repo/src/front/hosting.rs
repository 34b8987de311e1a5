//! What the server needs to host a team's drafts. It is no part of the stable interface.

use std::sync::Arc;

use attestory_store::storage::Storage;

use super::Repo;
use crate::model::Result;
use crate::sync;
pub use crate::sync::{Cause, Offer, PUSH_BRANCHES, Receipt, ReleaseRequest, Released};
pub use crate::write::Transit;

/// The state file that the team's clones read.
pub fn state_for_team(repo: &Repo) -> Result<Vec<u8>> {
    sync::state_for_team(&repo.0)
}

/// Where the segments that it names are.
pub fn storage(repo: &Repo) -> Arc<dyn Storage> {
    repo.0.store.storage().clone()
}

/// Where uploads wait to be committed.
pub fn transit(repo: &Repo) -> Result<Transit> {
    Ok(Transit::of(&repo.0, &repo.0.snapshot()?))
}

/// Verifies and takes a push, whose files are in the folder `uploads` of the [`transit`].
pub fn accept(repo: &Repo, offer: &Offer, uploads: &str) -> Result<Receipt> {
    sync::accept(&repo.0, offer, uploads)
}
