//! A tiled log on a web host, for the `attestory tlog` commands that only read.

use std::io;
use std::sync::Arc;

use attestory_repo::Location;
use attestory_store::storage::Storage;
use attestory_tlog::{Lock, TileSource, TileStore};

use crate::failure::{Failure, Result};

pub(crate) struct WebLog(Arc<dyn Storage>);

impl WebLog {
    pub(crate) fn open(address: &str) -> Result<Self> {
        let storage = address.parse::<Location>()?.open()?;
        if storage
            .read("checkpoint", attestory_tlog::Note::MAX_BYTES)
            .map_err(attestory_repo::Error::from)?
            .is_none()
        {
            return Err(Failure::from(attestory_repo::Error::SiteMissing(storage.locate(""))));
        }
        Ok(Self(storage))
    }

    fn read_only<T>(&self) -> attestory_tlog::Result<T> {
        Err(attestory_tlog::Error::io(self.0.locate(""))(io::ErrorKind::ReadOnlyFilesystem.into()))
    }
}

impl TileSource for WebLog {
    fn get(&self, path: &str, limit: u64) -> attestory_tlog::Result<Option<Vec<u8>>> {
        let file = self.0.read(path, limit);
        Ok(file
            .map_err(|error| attestory_tlog::Error::io(path)(io::Error::other(error)))?
            .map(|it| it.bytes))
    }
}

impl TileStore for WebLog {
    /// A web host lists nothing, so an audit sees only the files that the tree has.
    fn list(&self, _: &str) -> attestory_tlog::Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn put(&self, _: &str, _: &[u8]) -> attestory_tlog::Result<()> {
        self.read_only()
    }

    fn delete(&self, _: &str) -> attestory_tlog::Result<()> {
        self.read_only()
    }

    fn rename(&self, _: &str, _: &str) -> attestory_tlog::Result<()> {
        self.read_only()
    }

    fn lock(&self, _: &str) -> attestory_tlog::Result<Lock> {
        self.read_only()
    }
}
