//! Files on their way into or out of a data set, which no search for a record would find.
//!
//! Each file's name starts with the hash of the list of withholdings that it was written under. So
//! once that list changes no one can read the file, and the amendment removes it.

use std::ops::Range;

use attestory_store::storage::{self, Fetched, Storage, Tagged};
use attestory_store::{Snapshot, Store};
use attestory_tree::Hash;

use crate::model::{Refs, Result};
use crate::read::DataSet;

const FOLDER: &str = "transit";

/// Storage for uploads that have not been committed. Any withholding erases all of it.
#[derive(Clone)]
pub struct Transit {
    store: Store<Refs>,
    withholdings: Option<Hash>,
    /// What the names of its files start with. Folders are part of a name, so one listing finds all.
    prefix: String,
}

impl Transit {
    pub(crate) fn of(data_set: &DataSet, snapshot: &Snapshot<Refs>) -> Self {
        let withholdings = snapshot.refs().withholdings;
        let prefix = withholdings.map_or("0-".into(), |hash| format!("{hash:.12}-"));
        Self { store: data_set.store.clone(), withholdings, prefix }
    }

    /// The files in one of its folders.
    #[must_use]
    pub fn below(&self, folder: &str) -> Self {
        Self { prefix: self.name(folder) + "-", ..self.clone() }
    }

    /// Removes all its files.
    pub(crate) fn clear(&self) -> Result<()> {
        Ok(self.list("")?.iter().try_for_each(|name| self.delete(name))?)
    }

    fn name(&self, path: &str) -> String {
        format!("{}{}", self.prefix, path.replace('/', "-"))
    }

    fn path(&self, path: &str) -> String {
        format!("{FOLDER}/{}", self.name(path))
    }
}

/// Removes the files that were written under an earlier list of withholdings.
pub(super) fn erase_stale_transit(data_set: &DataSet) -> Result<()> {
    let storage = data_set.store.storage();
    let names = storage.list(FOLDER)?;
    if names.is_empty() {
        return Ok(());
    }
    let current = Transit::of(data_set, &data_set.snapshot()?).prefix;
    let mut stale = names.iter().filter(|name| !name.starts_with(&current));
    Ok(stale.try_for_each(|name| storage.delete(&format!("{FOLDER}/{name}")))?)
}

impl Storage for Transit {
    fn locate(&self, path: &str) -> String {
        format!("the upload {path}")
    }

    fn is_remote(&self) -> bool {
        self.store.storage().is_remote()
    }

    fn read(&self, path: &str, limit: u64) -> storage::Result<Option<Tagged>> {
        self.store.storage().read(&self.path(path), limit)
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> storage::Result<Option<Fetched>> {
        self.store.storage().read_range(&self.path(path), range)
    }

    /// A withholding that came meanwhile may have looked for the file before it was there.
    fn write(&self, path: &str, bytes: &[u8]) -> storage::Result<()> {
        let written = self.store.storage().write(&self.path(path), bytes);
        if self.store.snapshot()?.is_some_and(|now| now.refs().withholdings == self.withholdings) {
            return written;
        }
        self.delete(path)?;
        Err(storage::Error::Changed("the list of withholdings".into()))
    }

    fn swap(&self, path: &str, _: Option<&str>, _: &[u8]) -> storage::Result<Option<String>> {
        Err(storage::Error::io(self.locate(path))(std::io::ErrorKind::Unsupported.into()))
    }

    fn delete(&self, path: &str) -> storage::Result<()> {
        self.store.storage().delete(&self.path(path))
    }

    fn list(&self, folder: &str) -> storage::Result<Vec<String>> {
        let prefix =
            if folder.is_empty() { self.prefix.clone() } else { self.below(folder).prefix };
        let names = self.store.storage().list(FOLDER)?;
        Ok(names.iter().filter_map(|name| name.strip_prefix(&prefix)).map(String::from).collect())
    }
}
