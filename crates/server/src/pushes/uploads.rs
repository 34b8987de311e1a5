//! What has been uploaded and is not committed yet.
//!
//! ```text
//! batches/SID-…       each upload of records or deletes
//! files/WEEK-HASH     files
//! parcels/WEEK/…      the files of clones' pushes
//! ```
//!
//! These are in the data set's transit, where any withholding erases them.

use attestory_repo::Result;
use attestory_repo::internal::Transit;
use attestory_store::storage::Storage;
use attestory_tree::Hash;

use super::{BATCH_BYTES, FILE_BYTES, Push, seconds_now};

const WEEK_SECONDS: i64 = 7 * 24 * 3600;

fn this_week() -> i64 {
    seconds_now() / WEEK_SECONDS
}

/// The folder of the transit that the files of clones' pushes go to this week.
pub(crate) fn parcels_folder() -> String {
    format!("parcels/{}", this_week())
}

/// An upload lasts for the rest of its week, and the next.
fn file_paths(hash: Hash) -> [String; 2] {
    [0, 1].map(|back| format!("files/{}-{hash}", this_week() - back))
}

pub(crate) struct Uploads(pub(super) Transit);

impl Uploads {
    fn read(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        Ok(self.0.read(path, limit as u64)?.map(|file| file.bytes))
    }

    pub(super) fn put_batch(&self, push: &Push, name: &str, bytes: &[u8]) -> Result<()> {
        Ok(self.0.write(&format!("batches/{}-{name}", push.id), bytes)?)
    }

    pub(super) fn batch(&self, push: &Push, name: &str) -> Result<Option<Vec<u8>>> {
        self.read(&format!("batches/{}-{name}", push.id), BATCH_BYTES)
    }

    pub(super) fn has_batches_of(&self, push: &Push) -> Result<bool> {
        let stored = std::collections::HashSet::<_>::from_iter(self.0.list("batches")?);
        Ok(push.batches.iter().all(|name| stored.contains(&format!("{}-{name}", push.id))))
    }

    pub(crate) fn put_file(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        Ok(self.0.write(&file_paths(hash)[0], bytes)?)
    }

    pub(crate) fn has_file(&self, hash: Hash) -> Result<bool> {
        let start_of = |path: &String| self.0.read_range(path, 0..1).transpose();
        Ok(file_paths(hash).iter().find_map(start_of).transpose()?.is_some())
    }

    pub(super) fn file(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        file_paths(hash).iter().find_map(|path| self.read(path, FILE_BYTES).transpose()).transpose()
    }

    pub(crate) fn remove_file(&self, hash: Hash) -> Result<()> {
        Ok(file_paths(hash).iter().try_for_each(|path| self.0.delete(path))?)
    }

    /// Removes the files and parcels that have waited for over a week.
    pub(super) fn remove_old_files(&self) -> Result<()> {
        let is_old = |name: &&String| {
            let week = name.split('-').next().and_then(|week| week.parse::<i64>().ok());
            week.is_some_and(|week| week + 1 < this_week())
        };
        ["files", "parcels"].iter().try_for_each(|folder| {
            let names = self.0.list(folder)?;
            names
                .iter()
                .filter(is_old)
                .try_for_each(|name| Ok(self.0.delete(&format!("{folder}/{name}"))?))
        })
    }
}
