//! Takes over the uploads that a root of format 1 kept beside each data set.

use attestory_repo::{Repo, Result, internal};
use attestory_store::storage::Storage;

use super::{FILE_BYTES, OPENING};

/// No withholding erased an upload in its old place. So if there has been any, the uploads are
/// only removed, and their push is told to send them again.
pub(super) fn move_uploads_into_transit(repo: &Repo, beside: &dyn Storage) -> Result<()> {
    for folder in ["batches", "files"] {
        for name in beside.list(folder)?.iter().filter(|name| !name.ends_with(OPENING)) {
            let (path, transit) = (format!("{folder}/{name}"), internal::transit(repo)?);
            if repo.view()?.withholdings()?.is_empty()
                && let Some(upload) = beside.read(&path, FILE_BYTES as u64)?
            {
                transit.write(&path, &upload.bytes)?;
            }
            beside.delete(&path)?;
        }
    }
    Ok(())
}
