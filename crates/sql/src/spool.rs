//! Rows that are kept to be read again: the first in memory, and the rest in a temporary file.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use attestory_repo::{Error, Result};

use crate::row::{Row, Value};

/// Rows go to the file in writes of about this size.
const WRITE_BYTES: usize = 256 << 10;
/// Most rows are read from the file with one call for this much.
const READ_BYTES: usize = 512;

/// A row is its length, and then a tag and the bytes of each value.
pub(crate) struct Spool {
    /// The rows that have been written out.
    file: Option<Mutex<File>>,
    written: u64,
    /// The rows after those.
    buffer: Vec<u8>,
    memory_bytes: usize,
}

pub(crate) fn scratch_error(source: io::Error) -> Error {
    Error::Io { name: "a temporary file".into(), source }
}

impl Spool {
    /// It needs no file until it has more than `memory_bytes`.
    pub(crate) fn new(memory_bytes: usize) -> Self {
        Self { file: None, written: 0, buffer: Vec::new(), memory_bytes }
    }

    /// Where the next row will start.
    pub(crate) fn end(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub(crate) fn memory(&self) -> usize {
        self.buffer.capacity()
    }

    pub(crate) fn push<'a>(&mut self, values: impl Iterator<Item = Value<'a>>) -> Result<()> {
        let (start, out) = (self.buffer.len(), &mut self.buffer);
        out.extend([0; 8]);
        for value in values {
            let (tag, word, text) = match value {
                Value::Null => (0, 0, ""),
                Value::Bool(flag) => (1, flag.into(), ""),
                Value::Integer(number) => (2, number as u64, ""),
                Value::Real(number) => (3, number.to_bits(), ""),
                Value::Text(text) => (4, text.len() as u64, text),
                Value::Json(text) => (5, text.len() as u64, text),
            };
            // The tag also says how many of the word's bytes follow.
            let length = 8 - word.leading_zeros() as usize / 8;
            out.push(tag | (length as u8) << 4);
            out.extend_from_slice(&word.to_le_bytes()[..length]);
            out.extend_from_slice(text.as_bytes());
        }
        let length = (out.len() - start - 8) as u64;
        out[start..start + 8].copy_from_slice(&length.to_le_bytes());
        if self.buffer.len() > self.memory_bytes.max(WRITE_BYTES) {
            self.write_out().map_err(scratch_error)?;
        }
        Ok(())
    }

    fn write_out(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| tempfile::tempfile().map(Mutex::new), Ok)?;
        let file = self.file.insert(file).get_mut().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::End(0))?;
        file.write_all(&self.buffer)?;
        self.written += self.buffer.len() as u64;
        (self.buffer, self.memory_bytes) = (Vec::with_capacity(2 * WRITE_BYTES), 0);
        Ok(())
    }

    /// Reads the row that starts at `offset`, and gives where the next one does.
    pub(crate) fn read(&self, offset: u64, row: &mut Row) -> Result<u64> {
        let mut copy = Vec::new();
        let bytes = match (offset.checked_sub(self.written), &self.file) {
            (None, Some(file)) => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                read_row(&mut file, offset, &mut copy).map_err(scratch_error)?;
                Some(&copy[..])
            }
            (start, _) => first_row(&self.buffer[start.unwrap_or(0) as usize..]),
        };
        let end =
            bytes.and_then(|bytes| decode(bytes, row).map(|()| offset + 8 + bytes.len() as u64));
        end.ok_or_else(|| scratch_error(io::ErrorKind::InvalidData.into()))
    }

    /// Gives `take` the rows from `offset` on, for about so many bytes and at least one. Gives where the next one starts.
    pub(crate) fn read_many(
        &self,
        offset: u64,
        bytes: u64,
        mut take: impl FnMut(&Row),
    ) -> Result<u64> {
        let (mut window, mut row, mut next) = (Vec::new(), Row::default(), offset);
        if let Some(file) = self.file.as_ref().filter(|_| offset < self.written) {
            let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(offset)).map_err(scratch_error)?;
            (&*file).take(bytes).read_to_end(&mut window).map_err(scratch_error)?;
        }
        while next < self.end().min(offset + bytes) {
            next = match window.get((next - offset) as usize..).and_then(first_row) {
                Some(bytes) if decode(bytes, &mut row).is_some() => next + 8 + bytes.len() as u64,
                _ => self.read(next, &mut row)?,
            };
            take(&row);
        }
        Ok(next)
    }
}

/// The values of the row that `bytes` start with, if they have all of it.
fn first_row(bytes: &[u8]) -> Option<&[u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.get(..u64::from_le_bytes(*length) as usize)
}

fn read_row(file: &mut File, offset: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    let (mut reader, mut length) = (BufReader::with_capacity(READ_BYTES, file), [0; 8]);
    reader.read_exact(&mut length)?;
    bytes.resize(u64::from_le_bytes(length) as usize, 0);
    reader.read_exact(bytes)
}

fn decode(mut bytes: &[u8], row: &mut Row) -> Option<()> {
    row.clear();
    while let Some(&tag) = bytes.split_off_first() {
        let word = bytes.split_off(..usize::from(tag >> 4))?;
        let word = word.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let mut text = || str::from_utf8(bytes.split_off(..word as usize)?).ok();
        row.push(match tag & 15 {
            0 => Value::Null,
            1 => Value::Bool(word == 1),
            2 => Value::Integer(word as i64),
            3 => Value::Real(f64::from_bits(word)),
            4 => Value::Text(text()?),
            _ => Value::Json(text()?),
        });
    }
    Some(())
}
