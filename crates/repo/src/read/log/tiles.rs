//! Reads a site's tiles from its storage.

use std::sync::Arc;

use attestory_store::Error as StoreError;
use attestory_store::storage::Storage;
use attestory_tlog::{self as tlog, TileSource};

/// A site's storage, as the source of its tiles.
#[derive(Clone)]
pub(crate) struct Tiles(pub(crate) Arc<dyn Storage>);

impl TileSource for Tiles {
    fn get(&self, path: &str, limit: u64) -> tlog::Result<Option<Vec<u8>>> {
        match self.0.read(path, limit) {
            Ok(file) => Ok(file.map(|file| file.bytes)),
            Err(StoreError::Io { path, source }) => Err(tlog::Error::Io { path, source }),
            Err(StoreError::Damaged { what, problem }) => {
                Err(tlog::Error::Damaged { path: what, problem })
            }
            Err(other) => Err(tlog::Error::io(path)(std::io::Error::other(other))),
        }
    }
}
