use std::io::{self, Read};
use std::sync::Arc;

use super::{Fetched, Storage};
use crate::{Error, Result};

const PART_BYTES: u64 = 16 << 20;

/// Reads a file of any size from start to end. Its errors wrap an [`Error`].
pub struct FileReader {
    storage: Arc<dyn Storage>,
    path: String,
    part: io::Cursor<Vec<u8>>,
    part_bytes: u64,
    /// Where the next part starts, if there may be one.
    next: Option<u64>,
}

impl FileReader {
    /// Opens the file, if it is there.
    pub fn open(storage: &Arc<dyn Storage>, path: &str) -> Result<Option<Self>> {
        Self::open_in_parts(storage, path, PART_BYTES)
    }

    /// The same, for a caller who can hold only so many bytes of it at a time.
    pub fn open_in_parts(
        storage: &Arc<dyn Storage>,
        path: &str,
        part_bytes: u64,
    ) -> Result<Option<Self>> {
        let mut reader = Self {
            part_bytes: part_bytes.max(1),
            storage: storage.clone(),
            path: path.into(),
            part: io::Cursor::default(),
            next: None,
        };
        Ok(reader.fetch(0)?.map(|()| reader))
    }

    fn fetch(&mut self, start: u64) -> Result<Option<()>> {
        Ok(self.storage.read_range(&self.path, start..start + self.part_bytes)?.map(|fetched| {
            let (bytes, position, has_more) = match fetched {
                Fetched::Whole(bytes) => (bytes, start, false),
                Fetched::Range(bytes) if bytes.len() as u64 == self.part_bytes => (bytes, 0, true),
                Fetched::Range(bytes) => (bytes, 0, false),
            };
            (self.part, self.next) =
                (io::Cursor::new(bytes), has_more.then_some(start + self.part_bytes));
            self.part.set_position(position);
        }))
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match (self.part.read(buffer)?, self.next) {
            (0, Some(start)) if !buffer.is_empty() => {
                let missing = Error::damaged(self.storage.locate(&self.path), "is missing");
                self.fetch(start)
                    .and_then(|found| found.ok_or(missing))
                    .map_err(io::Error::other)?;
                self.part.read(buffer)
            }
            (count, _) => Ok(count),
        }
    }
}
