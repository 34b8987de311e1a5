use std::io;
use std::ops::Range;

use super::{Fetched, Storage, Tagged};
use crate::{Error, Result};

/// A call to a [`Storage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the method of that name")]
pub enum Call {
    Read,
    Write,
    Swap,
    Delete,
    List,
}

/// How a call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It has no effect.
    Refused,
    /// It takes effect, and reports failure all the same.
    ReplyLost,
}

/// Storage for tests, which asks a function about each call and its path before making it.
pub struct Faulty<S, F> {
    inner: S,
    decide: F,
}

impl<S: Storage, F: Fn(Call, &str) -> Option<Fault> + Send + Sync> Faulty<S, F> {
    /// Wraps `inner`.
    pub fn new(inner: S, decide: F) -> Self {
        Self { inner, decide }
    }

    fn attempt<T>(&self, call: Call, path: &str, action: impl FnOnce() -> Result<T>) -> Result<T> {
        match (self.decide)(call, path) {
            None => return action(),
            Some(Fault::ReplyLost) => drop(action()),
            Some(Fault::Refused) => {}
        }
        Err(Error::io(self.locate(path))(io::Error::other("injected fault")))
    }
}

impl<S: Storage, F: Fn(Call, &str) -> Option<Fault> + Send + Sync> Storage for Faulty<S, F> {
    fn locate(&self, path: &str) -> String {
        self.inner.locate(path)
    }

    fn bypass_caches(&self) -> bool {
        self.inner.bypass_caches()
    }

    fn purge(&self) -> Result<()> {
        self.inner.purge()
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn free_bytes(&self) -> Option<u64> {
        self.inner.free_bytes()
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>> {
        self.attempt(Call::Read, path, || self.inner.read(path, limit))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>> {
        self.attempt(Call::Read, path, || self.inner.read_range(path, range))
    }

    fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.attempt(Call::Write, path, || self.inner.write(path, bytes))
    }

    fn swap(&self, path: &str, expected: Option<&str>, bytes: &[u8]) -> Result<Option<String>> {
        self.attempt(Call::Swap, path, || self.inner.swap(path, expected, bytes))
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.attempt(Call::Delete, path, || self.inner.delete(path))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.attempt(Call::List, folder, || self.inner.list(folder))
    }
}
