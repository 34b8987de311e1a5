//! Reads a site's tiles from its storage.

use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_store::{Error as StoreError, Objects};
use attestory_tlog::{self as tlog, TileSource};

use super::leaf_key;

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

/// The tiles of one checkpoint. A site that has gone past it may have removed its partial bundle,
/// which is then put together from the leaves in the site's store. The reader checks it like any other.
pub(super) struct TilesAt {
    pub(super) tiles: Tiles,
    pub(super) size: u64,
    pub(super) objects: Objects,
}

impl TilesAt {
    fn overtaken_bundle(&self, path: &str) -> Option<Vec<u8>> {
        let tile =
            tlog::Layout::new(self.size).partial_at(0).filter(|it| it.bundle_path() == path)?;
        self.objects.contains(&leaf_key(self.size)).ok().filter(|&is_overtaken| is_overtaken)?;
        let mut bundle = Vec::new();
        for index in self.size - u64::from(tile.width)..self.size {
            let leaf = self.objects.get(&leaf_key(index)).ok()??;
            bundle.extend(u16::try_from(leaf.len()).ok()?.to_be_bytes());
            bundle.extend(leaf);
        }
        Some(bundle)
    }
}

impl TileSource for TilesAt {
    fn get(&self, path: &str, limit: u64) -> tlog::Result<Option<Vec<u8>>> {
        Ok(self.tiles.get(path, limit)?.or_else(|| self.overtaken_bundle(path)))
    }
}
