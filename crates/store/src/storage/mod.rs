//! The one interface to the places where files are kept.

mod faulty;
mod folder;
mod memory;

use std::ops::Range;

pub use faulty::{Call, Fault, Faulty};
pub use folder::Folder;
pub use memory::Memory;

use crate::{Error, Result};

/// A whole file, and the tag that names this version of it to [`Storage::swap`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tagged {
    /// The contents.
    pub bytes: Vec<u8>,
    /// Opaque, like an ETag.
    pub tag: String,
}

impl Tagged {
    /// A file whose tag is its hash, for a back end that has no tags of its own.
    pub fn by_hash(bytes: Vec<u8>) -> Self {
        Self { tag: attestory_tree::Hash::of(&bytes).to_string(), bytes }
    }
}

/// The answer to a request for a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fetched {
    /// The range, or as much of it as the file has.
    Range(Vec<u8>),
    /// The whole file, from a back end that cannot give less.
    Whole(Vec<u8>),
}

/// Files under relative paths, with `/` between their parts.
///
/// A write is atomic, and durable once it returns. One that fails may still have taken effect.
pub trait Storage: Send + Sync {
    /// The place of a file, or with an empty path of the storage itself, for messages.
    fn locate(&self, path: &str) -> String;

    /// Whether each call costs a round trip, so that reading ahead pays.
    fn is_remote(&self) -> bool {
        false
    }

    /// Reads a file, if it is there. One of more than `limit` bytes is an error.
    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>>;

    /// Reads part of a file, if the file is there.
    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>>;

    /// Creates or replaces a file.
    fn write(&self, path: &str, bytes: &[u8]) -> Result<()>;

    /// Writes a file only if its tag is `expected`, where `None` means that it is absent.
    /// Gives the new tag if it did.
    fn swap(&self, path: &str, expected: Option<&str>, bytes: &[u8]) -> Result<Option<String>>;

    /// Removes a file, if it is there.
    fn delete(&self, path: &str) -> Result<()>;

    /// The names of the files and folders directly in `folder`, which is empty for the top.
    fn list(&self, folder: &str) -> Result<Vec<String>>;
}

/// Refuses a file of more than `limit` bytes.
pub fn check_size(storage: &dyn Storage, path: &str, size: u64, limit: u64) -> Result<()> {
    if size <= limit { Ok(()) } else { Err(Error::damaged(storage.locate(path), "is too large")) }
}
