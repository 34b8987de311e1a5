//! What has been uploaded and is not committed yet.
//!
//! ```text
//! batches/SID-…       each upload of records or deletes
//! files/WEEK-HASH     files
//! parcels/WEEK/…      the files of clones' pushes
//! ```
//!
//! These are in the data set's transit, where any withholding erases them. In format 1 the batches
//! and files go beside the data set, since version 0.1.0 looks for them there.

use std::sync::Arc;

use attestory_repo::storage::Storage;
use attestory_repo::tree::Hash;
use attestory_repo::{Result, StoreFormat};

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

/// New uploads go to the first place. A push from before an upgrade has its own in the second.
pub(crate) struct Uploads([Arc<dyn Storage>; 2]);

impl Uploads {
    pub(super) fn new(
        transit: Arc<dyn Storage>,
        beside: Arc<dyn Storage>,
        format: StoreFormat,
    ) -> Self {
        Self(if format == StoreFormat::V1 { [beside, transit] } else { [transit, beside] })
    }

    fn read(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let found = self.0.iter().find_map(|place| place.read(path, limit as u64).transpose());
        Ok(found.transpose()?.map(|file| file.bytes))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok([self.0[0].list(folder)?, self.0[1].list(folder)?].concat())
    }

    fn remove(&self, path: &str) -> Result<()> {
        Ok(self.0.iter().try_for_each(|place| place.delete(path))?)
    }

    pub(super) fn put_batch(&self, push: &Push, name: &str, bytes: &[u8]) -> Result<()> {
        Ok(self.0[0].write(&format!("batches/{}-{name}", push.id), bytes)?)
    }

    pub(super) fn batch(&self, push: &Push, name: &str) -> Result<Option<Vec<u8>>> {
        self.read(&format!("batches/{}-{name}", push.id), BATCH_BYTES)
    }

    /// The names of all batches, each of which starts with its push's id.
    pub(super) fn batches(&self) -> Result<Vec<String>> {
        self.list("batches")
    }

    pub(super) fn has_batches_of(&self, push: &Push) -> Result<bool> {
        let stored = std::collections::HashSet::<_>::from_iter(self.batches()?);
        Ok(push.batches.iter().all(|name| stored.contains(&format!("{}-{name}", push.id))))
    }

    pub(super) fn remove_batches(&self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.remove(&format!("batches/{name}")))
    }

    pub(crate) fn put_file(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        Ok(self.0[0].write(&file_paths(hash)[0], bytes)?)
    }

    pub(crate) fn has_file(&self, hash: Hash) -> Result<bool> {
        let paths = file_paths(hash);
        let mut places =
            self.0.iter().flat_map(|place| paths.iter().map(move |path| (place, path)));
        Ok(places
            .find_map(|(place, path)| place.read_range(path, 0..1).transpose())
            .transpose()?
            .is_some())
    }

    pub(super) fn file(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        file_paths(hash).iter().find_map(|path| self.read(path, FILE_BYTES).transpose()).transpose()
    }

    pub(crate) fn remove_file(&self, hash: Hash) -> Result<()> {
        file_paths(hash).iter().try_for_each(|path| self.remove(path))
    }

    /// Removes the files and parcels that have waited for over a week.
    pub(super) fn remove_old_files(&self) -> Result<()> {
        let is_old = |name: &&String| {
            let week = name.split('-').next().and_then(|week| week.parse::<i64>().ok());
            week.is_some_and(|week| week + 1 < this_week())
        };
        ["files", "parcels"].iter().try_for_each(|folder| {
            let names = self.list(folder)?;
            names
                .iter()
                .filter(is_old)
                .try_for_each(|name| self.remove(&format!("{folder}/{name}")))
        })
    }
}
