use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Lock, TileSource, TileStore, check_path, check_size, is_below, not_found};
use crate::{Error, Result};

/// Files in memory. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    files: BTreeMap<String, Vec<u8>>,
    locks: BTreeSet<String>,
}

impl MemoryStore {
    /// A store with no files.
    pub fn new() -> Self {
        Self::default()
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl TileSource for MemoryStore {
    fn get(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let file = self.contents().files.get(check_path(path)?).cloned();
        check_size(path, file.as_ref().map_or(0, Vec::len) as u64, limit)?;
        Ok(file)
    }
}

impl TileStore for MemoryStore {
    fn put(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.contents().files.insert(check_path(path)?.into(), bytes.into());
        Ok(())
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.contents().files.remove(check_path(path)?);
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let (files, to) = (&mut self.contents().files, check_path(to)?);
        let bytes = files.remove(from).ok_or_else(|| not_found(from))?;
        files.insert(to.into(), bytes);
        Ok(())
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.contents().files.keys().filter(|path| is_below(path, folder)).cloned().collect())
    }

    fn lock(&self, name: &str) -> Result<Lock> {
        struct Held(MemoryStore, String);
        impl Drop for Held {
            fn drop(&mut self) {
                self.0.contents().locks.remove(&self.1);
            }
        }
        if !self.contents().locks.insert(name.into()) {
            return Err(Error::Locked { path: name.into(), process: None });
        }
        Ok(Lock::new(Held(self.clone(), name.into())))
    }
}
