use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Fetched, Storage, Tagged, check_size};
use crate::Result;

/// Files in memory. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Memory(Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

impl Memory {
    /// The files, to inspect or to tamper with.
    pub fn files(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Storage for Memory {
    fn locate(&self, path: &str) -> String {
        format!("memory:{path}")
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>> {
        let file = self.files().get(path).cloned();
        check_size(self, path, file.as_ref().map_or(0, Vec::len) as u64, limit)?;
        Ok(file.map(Tagged::by_hash))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>> {
        Ok(self.files().get(path).map(|bytes| {
            let [start, end] =
                [range.start, range.end].map(|at| at.min(bytes.len() as u64) as usize);
            Fetched::Range(bytes[start..end].into())
        }))
    }

    fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.files().insert(path.into(), bytes.into());
        Ok(())
    }

    fn swap(&self, path: &str, expected: Option<&str>, bytes: &[u8]) -> Result<Option<String>> {
        let mut files = self.files();
        if files.get(path).map(|old| Tagged::by_hash(old.clone()).tag).as_deref() != expected {
            return Ok(None);
        }
        files.insert(path.into(), bytes.into());
        Ok(Some(Tagged::by_hash(bytes.into()).tag))
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.files().remove(path);
        Ok(())
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let name = |path: &String| Some(path.strip_prefix(&prefix)?.split('/').next()?.to_owned());
        Ok(self.files().keys().filter_map(name).collect::<BTreeSet<_>>().into_iter().collect())
    }
}
