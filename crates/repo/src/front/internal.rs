//! What only Attestory's own command, server, SQL and Python package need. It can change in any
//! release, so other programs should not use it.

use std::path::Path;
use std::sync::Arc;

use attestory_formats::Shaping;
use attestory_store::storage::Storage;

use super::Repo;
use crate::maintain;
use crate::maintain::{Subject, Withheld};
use crate::model::{CommitId, Result, Withholding};
pub use crate::model::{is_loopback, log_keys, now, path_name, token_proof};
use crate::publish;
use crate::publish::KeyOptions;
pub use crate::publish::RetractionRequest;
pub use crate::publish::{
    MAX_MESSAGE_BYTES, Overview, ReleaseFigures, cosign, grid_of, public_address, types_of,
};
pub use crate::read::{CellRows, Placed, TypeHistory, TypeStep};
use crate::read::{Location, View};
use crate::sync;
pub use crate::sync::{Cause, Offer, PUSH_BRANCHES, Receipt, ReleaseRequest, Released};
use crate::write;
use crate::write::Author;
pub use crate::write::{
    BadLine, CellEdits, CommittedPush, Delta, Transit, Upload, Uploads, new_collection_id,
};

/// Where temporary files belong: on the data set's own disk, and as private as it is.
pub fn scratch_folder(repo: &Repo) -> Option<&Path> {
    repo.0.folder.as_deref()
}

/// Makes a clone or a pull save its work after each so many bytes of records, which is the most
/// that an interruption can lose. The default is 96 MiB.
#[must_use]
pub fn saving_every(mut repo: Repo, bytes: u64) -> Repo {
    repo.0.bytes_per_commit = bytes.max(1);
    repo
}

/// The drafts of the server that makes this clone's releases, if one does.
pub fn server_of(repo: &Repo) -> Result<Option<Location>> {
    repo.0.server()
}

/// Finds what would stop [`Repo::name_recovery_key`], and changes nothing.
pub fn check_can_name_recovery_key(repo: &Repo, options: &KeyOptions) -> Result<()> {
    publish::check_can_name_recovery_key(&repo.0, options)
}

/// What this copy has withheld, and a `site` of the same data set still shows.
pub fn unheard_at(repo: &Repo, site: &View) -> Result<Vec<Withholding>> {
    maintain::unheard_at(&repo.0, site)
}

/// Whether a release has something that is withheld here, and that the log does not name yet.
pub fn is_site_behind(view: &View) -> Result<bool> {
    maintain::is_site_behind(view)
}

/// The columns of a type that any branch or copy is known to ignore, as rules.
pub fn ignored_columns(view: &View, slug: &str) -> Shaping {
    view.secrets.as_ref().map(|list| list.of_type(slug).ignoring()).unwrap_or_default()
}

/// The releases that are under the checkpoint, with no branch or draft. If `known` still has them
/// as they are, that is given back, with all that it has cached. It cannot be cancelled.
pub fn released(repo: &Repo, known: Option<&View>, cache_bytes: u64) -> Result<View> {
    repo.0.released(known, cache_bytes)
}

/// Commits a push of records on top of the commit `base`, or of the empty version, as a new branch.
/// If that branch is there already, it gives its commit, so that a push can be tried again.
pub fn commit_delta(
    repo: &Repo,
    branch: &str,
    base: Option<CommitId>,
    delta: &Delta,
    uploads: &impl Uploads,
    author: &Author,
) -> Result<CommittedPush> {
    write::commit_delta(&repo.0, branch, base, delta, uploads, author)
}

/// Removes the branch of a push of records, and brings the current branch up to the last release.
pub fn end_delta(repo: &Repo, branch: &str) -> Result<()> {
    write::end_delta(&repo.0, branch)
}

/// Erases from this store alone, and commits nothing. A server's branches are its team's, whose next commits remove the records.
pub fn erase(repo: &Repo, subjects: &[Subject], reason: &str) -> Result<Withheld> {
    Ok(maintain::erase_here(&repo.0, subjects, reason, &Default::default())?.0)
}

/// Finishes a publish to the home site `home` that was interrupted after its commit point.
pub fn finish_publishing(repo: &Repo, home: &Location) -> Result<()> {
    publish::finish_publishing(&repo.0, home)
}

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
