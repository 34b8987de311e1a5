//! A layer's index: where each block is, in order of key and block number.
//!
//! ```text
//! page  = up to 80 entries, u32 CRC-32 of the page's number and those entries
//! entry = hash, u8 kind, u32 block number, u8 cost, u32 segment, u32 offset, u32 length
//! ```
//!
//! Keys are hashes, so a key's page can be guessed, and a lookup reads one or two of them.

use std::sync::Arc;

use attestory_tree::Hash;

use crate::{Key, Kind, Result};

const ENTRY_BYTES: usize = 50;
const PAGE_ENTRIES: u64 = 80;
const PAGE_BYTES: u64 = PAGE_ENTRIES * ENTRY_BYTES as u64 + 4;
/// About 20 MB.
const FILE_PAGES: u64 = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) key: Key,
    pub(crate) number: u32,
    /// For a leaf or a record, how much work it is to read. See `table::MAX_COST`.
    pub(crate) cost: u8,
    /// A position in the layer's list of segments.
    pub(crate) segment: u32,
    pub(crate) offset: u32,
    pub(crate) length: u32,
}

impl Entry {
    pub(crate) fn place(&self) -> (Key, u32) {
        (self.key, self.number)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.key.hash.0);
        out.push(self.key.kind as u8);
        out.extend(self.number.to_be_bytes());
        out.push(self.cost);
        out.extend([self.segment, self.offset, self.length].map(u32::to_be_bytes).as_flattened());
    }

    fn parse(bytes: &[u8; ENTRY_BYTES]) -> Option<Self> {
        let number = |at: usize| bytes[at..].first_chunk().copied().map(u32::from_be_bytes);
        Some(Self {
            key: Kind::from_byte(bytes[32])?.key(Hash(*bytes.first_chunk()?)),
            number: number(33)?,
            cost: bytes[37],
            segment: number(38)?,
            offset: number(42)?,
            length: number(46)?,
        })
    }
}

fn checksum(page: u64, entries: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&page.to_be_bytes());
    hasher.update(entries);
    hasher.finalize().to_be_bytes()
}

/// Makes the files of an index from its entries, in order.
#[derive(Default)]
pub(crate) struct Encoder {
    pub(crate) entries: u64,
    file: Vec<u8>,
    /// Where the last page starts in `file`.
    page_start: usize,
}

impl Encoder {
    /// Adds the next entry, and gives the file that it fills, if it fills one.
    pub(crate) fn push(&mut self, entry: &Entry) -> Option<Vec<u8>> {
        entry.write(&mut self.file);
        self.entries += 1;
        if self.entries.is_multiple_of(PAGE_ENTRIES) {
            self.end_page();
        }
        self.entries.is_multiple_of(FILE_PAGES * PAGE_ENTRIES).then(|| self.end_file()).flatten()
    }

    fn end_page(&mut self) {
        if self.page_start < self.file.len() {
            let page = (self.entries - 1) / PAGE_ENTRIES;
            self.file.extend(checksum(page, &self.file[self.page_start..]));
            self.page_start = self.file.len();
        }
    }

    /// The file so far, unless it is empty.
    pub(crate) fn end_file(&mut self) -> Option<Vec<u8>> {
        self.end_page();
        self.page_start = 0;
        Some(std::mem::take(&mut self.file)).filter(|file| !file.is_empty())
    }
}

/// Where an entry is in an index.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) page: u64,
    /// Its place in that page.
    pub(crate) entry: usize,
}

/// The arithmetic of an index of so many entries.
#[derive(Clone, Copy)]
pub(crate) struct Shape(pub(crate) u64);

impl Shape {
    pub(crate) fn pages(self) -> u64 {
        self.0.div_ceil(PAGE_ENTRIES)
    }

    pub(crate) fn files(self) -> u64 {
        self.pages().div_ceil(FILE_PAGES)
    }

    pub(crate) fn bytes(self) -> u64 {
        self.0 * ENTRY_BYTES as u64 + 4 * self.pages()
    }

    /// The file that holds a page, that file's size, and the page's range in it.
    pub(crate) fn locate(self, page: u64) -> (usize, u64, std::ops::Range<u64>) {
        let (file, start) = (page / FILE_PAGES, page % FILE_PAGES * PAGE_BYTES);
        let size = (self.bytes() - file * FILE_PAGES * PAGE_BYTES).min(FILE_PAGES * PAGE_BYTES);
        (file as usize, size, start..size.min(start + PAGE_BYTES))
    }

    pub(crate) fn find(
        self,
        place: (Key, u32),
        read_page: impl Fn(u64) -> Result<Arc<Vec<Entry>>>,
    ) -> Result<Option<(Entry, Position)>> {
        let [a, b, c, d, ..] = place.0.hash.0;
        let (mut low, mut high) = (0, self.pages());
        let mut guess = ((u128::from(u32::from_be_bytes([a, b, c, d])) * u128::from(self.0)) >> 32)
            as u64
            / PAGE_ENTRIES;
        let mut stride = 1_u64;
        while low < high {
            // Strides double until they overshoot, and then it is a binary search.
            let page = if (low..high).contains(&guess) { guess } else { low.midpoint(high) };
            let entries = read_page(page)?;
            match entries.binary_search_by_key(&place, Entry::place) {
                Ok(entry) => return Ok(Some((entries[entry], Position { page, entry }))),
                Err(0) => (high, guess) = (page, page.saturating_sub(stride)),
                Err(end) if end == entries.len() => {
                    (low, guess) = (page + 1, page.saturating_add(stride))
                }
                Err(_) => break,
            }
            stride = stride.saturating_mul(2);
        }
        Ok(None)
    }
}

pub(crate) fn parse_page(page: u64, bytes: &[u8]) -> Option<Vec<Entry>> {
    let (entries, _) = bytes.split_last_chunk().filter(|(it, sum)| **sum == checksum(page, it))?;
    entries.as_chunks().0.iter().map(Entry::parse).collect()
}
