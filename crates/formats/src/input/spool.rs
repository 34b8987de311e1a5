//! The text that a binary file, or one in another encoding, is turned into.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use super::text::{Text, check_expansion};
use crate::advice::Advice;
use crate::{Error, ReadOptions, Result};

const SCRATCH: &str = "a temporary file";

/// A binary file as text.
pub(super) struct Converted {
    pub(super) text: Text,
    pub(super) notes: Vec<Advice>,
}

impl Converted {
    pub(super) fn of(text: Text) -> Self {
        Self { text, notes: Vec::new() }
    }
}

pub(super) struct Spool {
    name: Arc<str>,
    out: BufWriter<File>,
    /// The original's size.
    stored: u64,
    written: u64,
}

impl Spool {
    pub(super) fn new(name: &Arc<str>, stored: u64, options: &ReadOptions) -> Result<Self> {
        let out = BufWriter::new(options.scratch_file().map_err(Error::io(SCRATCH))?);
        Ok(Self { name: name.clone(), out, stored, written: 0 })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len() as u64;
        check_expansion(&self.name, self.stored, self.written)?;
        self.out.write_all(bytes).map_err(Error::io(SCRATCH))
    }

    pub(super) fn finish(self) -> Result<Text> {
        let file = self.out.into_inner().map_err(|error| Error::io(SCRATCH)(error.into()))?;
        Text::of_utf8(&self.name, file)
    }
}
