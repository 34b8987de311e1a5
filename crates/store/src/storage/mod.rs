//! The one interface to the places where files are kept.

#[cfg(feature = "s3")]
mod aws_settings;
#[cfg(feature = "s3")]
mod bucket;
#[cfg(feature = "http")]
mod download;
mod faulty;
mod folder;
#[cfg(feature = "http")]
mod http;
mod memory;
#[cfg(any(feature = "s3", feature = "http"))]
mod network;
#[cfg(feature = "http")]
mod patience;
mod reader;

use std::fs::File;
use std::io::Read;
use std::ops::Range;

#[cfg(feature = "s3")]
pub use bucket::Bucket;
pub use faulty::{Call, Fault, Faulty};
pub use folder::Folder;
#[cfg(feature = "http")]
pub use http::Http;
pub use memory::Memory;
pub use reader::FileReader;

pub use crate::{Error, Result};

#[cfg(feature = "http")]
pub use download::{Download, download};
#[cfg(feature = "http")]
pub use http::{Answer, post};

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

    /// Makes later reads go past any cache on the way, and says whether there can be one.
    fn bypass_caches(&self) -> bool {
        false
    }

    /// Reads a file, if it is there. One of more than `limit` bytes is an error.
    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>>;

    /// Reads part of a file, if the file is there.
    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>>;

    /// Creates or replaces a file.
    fn write(&self, path: &str, bytes: &[u8]) -> Result<()>;

    /// Like [`write`](Self::write), with the rest of a local file, which may be too large for memory.
    fn write_file(&self, path: &str, mut file: File) -> Result<()> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(Error::io(path))?;
        self.write(path, &bytes)
    }

    /// Writes a file only if its tag is `expected`, where `None` means that it is absent.
    /// Gives the new tag if it did.
    fn swap(&self, path: &str, expected: Option<&str>, bytes: &[u8]) -> Result<Option<String>>;

    /// Removes a file, if it is there.
    fn delete(&self, path: &str) -> Result<()>;

    /// The names of the files and folders directly in `folder`, which is empty for the top.
    fn list(&self, folder: &str) -> Result<Vec<String>>;

    /// How many more bytes it can take, if it knows.
    fn free_bytes(&self) -> Option<u64> {
        None
    }

    /// Frees the bytes of removed and replaced files, if the storage still has them.
    fn purge(&self) -> Result<()> {
        Ok(())
    }
}

/// Refuses a file of more than `limit` bytes.
pub fn check_size(storage: &dyn Storage, path: &str, size: u64, limit: u64) -> Result<()> {
    if size <= limit { Ok(()) } else { Err(Error::damaged(storage.locate(path), "is too large")) }
}

/// The `Content-Type` and `Cache-Control` that a site's file is served with.
pub fn web_headers(path: &str) -> (&'static str, &'static str) {
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("xml") => "application/atom+xml; charset=utf-8",
        Some("parquet") => "application/vnd.apache.parquet",
        Some("csv") => "text/csv; charset=utf-8",
        Some("ndjson") => "application/x-ndjson",
        Some("json" | "state") => "application/json",
        Some("txt" | "checkpoint") => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    };
    let cache_control = match path.split('/').next() {
        Some("tile") => "public, max-age=31536000, immutable",
        // A segment never changes either, but a withholding removes it.
        Some("segments") => "public, max-age=86400, immutable",
        _ => "no-cache",
    };
    (content_type, cache_control)
}
