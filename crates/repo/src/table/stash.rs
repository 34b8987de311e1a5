//! Keeps rows that may be read more than once: the first in memory, and the rest as columns in a temporary file.

use std::fs::File;
use std::sync::Arc;

use attestory_formats::ReadOptions;

use super::block::{Block, scratch_error};
use super::sorted::Sorted;
use crate::model::Result;

const MEMORY_BYTES: usize = 64 << 20;

pub(crate) struct Stash {
    options: ReadOptions,
    held_bytes: usize,
    file: Option<Arc<File>>,
}

impl Stash {
    pub(crate) fn new(options: ReadOptions) -> Self {
        Self { options, held_bytes: 0, file: None }
    }

    pub(crate) fn keep(&mut self, rows: Sorted) -> Result<Vec<Block>> {
        self.held_bytes += rows.bytes();
        if self.held_bytes <= MEMORY_BYTES {
            return Ok(Vec::from_iter(Block::new(rows)));
        }
        let start = || self.options.scratch_file().map(Arc::new);
        let file = self.file.take().map_or_else(start, Ok).map_err(scratch_error)?;
        let file = self.file.insert(file);
        Block::pack(rows)?.into_iter().map(|packed| packed.write(file)).collect()
    }
}
