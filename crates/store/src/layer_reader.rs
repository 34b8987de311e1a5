//! Reads the index and the blocks of one layer.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::block::{BLOCK_BYTES, Block, OVERHEAD_BYTES};
use crate::index::{self, Entry, Position};
use crate::layer::{self, Layer};
use crate::objects::take_blocks;
use crate::read_ahead::{ReadAhead, SizedCache, Weigh, sized_cache};
use crate::{Error, Key, Result};

/// It holds the whole index of a layer of 280,000 objects.
const PAGE_CACHE_BYTES: u64 = 16 << 20;
/// The most entries that are sorted by segment at a time.
const MAX_SORTED_ENTRIES: usize = 500_000;

impl Weigh for Vec<Entry> {
    fn bytes(&self) -> usize {
        size_of_val(&self[..])
    }
}

pub(crate) struct LayerReader {
    pub(crate) layer: Layer,
    files: Arc<ReadAhead>,
    pages: OnceLock<SizedCache<u64, Vec<Entry>>>,
}

impl LayerReader {
    pub(crate) fn new(files: &Arc<ReadAhead>, layer: Layer) -> Self {
        Self { layer, files: files.clone(), pages: OnceLock::new() }
    }

    pub(crate) fn read_page(&self, page: u64) -> Result<Vec<Entry>> {
        let (file, size, range) = self.layer.shape().locate(page);
        let (name, start) = (&self.layer.index[file], range.start);
        let is_sound = |entry: &Entry| {
            let end = u64::from(entry.offset) + u64::from(entry.length);
            entry.length as usize <= BLOCK_BYTES + OVERHEAD_BYTES
                && self.layer.segments.get(entry.segment as usize).is_some_and(|it| end <= it.bytes)
        };
        index::parse_page(page, &self.read(name, size, range)?)
            .filter(|entries| entries.iter().all(is_sound))
            .ok_or_else(|| self.damaged_at(name, start))
    }

    pub(crate) fn find(&self, key: &Key, number: u32) -> Result<Option<(Entry, Position)>> {
        let pages = self.pages.get_or_init(|| sized_cache(PAGE_CACHE_BYTES));
        self.layer.shape().find((*key, number), |page| {
            pages.get_or_insert_with(&page, || self.read_page(page).map(Arc::new))
        })
    }

    /// Its entries in order of key. They end at the first page that cannot be read.
    pub(crate) fn entries(self: &Arc<Self>) -> impl Iterator<Item = Result<Entry>> + Send + use<> {
        let (reader, mut pages, mut page) =
            (self.clone(), 0..self.layer.shape().pages(), Vec::new().into_iter());
        std::iter::from_fn(move || {
            while page.len() == 0 {
                match reader.read_page(pages.next()?) {
                    Ok(entries) => page = entries.into_iter(),
                    Err(error) => {
                        pages = 0..0;
                        return Some(Err(error));
                    }
                }
            }
            page.next().map(Ok)
        })
    }

    /// The entries of some of its segments, in the order of their blocks.
    pub(crate) fn entries_in(self: &Arc<Self>, segments: Range<u32>) -> Result<Vec<Entry>> {
        let is_within =
            |it: &Result<Entry>| it.as_ref().map_or(true, |it| segments.contains(&it.segment));
        let mut entries = self.entries().filter(is_within).collect::<Result<Vec<_>>>()?;
        entries.sort_unstable_by_key(|entry| (entry.segment, entry.offset));
        Ok(entries)
    }

    /// Its segments, in groups whose [entries](Self::entries_in) take little memory.
    pub(crate) fn segment_groups(self: &Arc<Self>) -> Result<Vec<Range<u32>>> {
        let mut counts = vec![0; self.layer.segments.len()];
        for entry in self.entries() {
            counts[entry?.segment as usize] += 1;
        }
        let (mut groups, mut total) = (Vec::<Range<u32>>::new(), 0);
        for (segment, count) in (0..).zip(counts) {
            total += count;
            match groups.last_mut() {
                Some(group) if total <= MAX_SORTED_ENTRIES => group.end += 1,
                _ => {
                    groups.push(segment..segment + 1);
                    total = count;
                }
            }
        }
        Ok(groups)
    }

    pub(crate) fn block(&self, entry: &Entry) -> Result<Block> {
        let (segment, start) =
            (&self.layer.segments[entry.segment as usize], u64::from(entry.offset));
        let bytes =
            self.read(&segment.name, segment.bytes, start..start + u64::from(entry.length))?;
        Block::check(&entry.key, entry.number, bytes)
            .ok_or_else(|| self.damaged_at(&segment.name, start))
    }

    /// An object's blocks with these numbers, as far as it has them.
    pub(crate) fn blocks(&self, key: &Key, numbers: Range<u32>) -> Result<Vec<Block>> {
        take_blocks(numbers, |number| {
            let found = self.find(key, number)?;
            self.block(&found.ok_or_else(|| Error::damaged(key, "is cut short"))?.0)
        })
    }

    /// Reads a range of one of its files, which has `size` bytes.
    pub(crate) fn read(&self, name: &str, size: u64, range: Range<u64>) -> Result<Vec<u8>> {
        let (path, length) = (layer::path(name), range.end - range.start);
        let problem = match self.files.read(&path, size, range)? {
            Some(bytes) if bytes.len() as u64 == length => return Ok(bytes),
            Some(_) => "is cut short",
            None => "is missing",
        };
        Err(Error::damaged(self.files.storage.locate(&path), problem))
    }

    pub(crate) fn damaged_at(&self, name: &str, offset: u64) -> Error {
        let problem = format!("is damaged: the bytes from offset {offset} fail their checksum");
        Error::damaged(self.files.storage.locate(&layer::path(name)), problem)
    }
}

/// An entry, and the position of its layer in a list.
pub(crate) type Listed = (usize, Entry);

/// The entries of some layers, which are oldest first, in order of key. Of two objects under one
/// key, only the newer is given. They end at the first error.
pub(crate) fn newest_entries(
    layers: &[Arc<LayerReader>],
) -> impl Iterator<Item = Result<Listed>> + Send + use<> {
    let mut layers = Vec::from_iter(layers.iter().map(|layer| layer.entries().peekable()));
    let mut last = None::<(usize, Key)>;
    std::iter::from_fn(move || {
        loop {
            // An error comes before any key, and a newer layer before an older.
            let heads = layers.iter_mut().enumerate().rev().filter_map(|(at, entries)| {
                Some((entries.peek()?.as_ref().ok().map(|entry| entry.key), at))
            });
            let (_, at) = heads.min_by_key(|&(key, _)| key)?;
            match layers[at].next()? {
                Ok(entry) if last.is_some_and(|(layer, key)| key == entry.key && layer != at) => {}
                Ok(entry) => {
                    last = Some((at, entry.key));
                    return Some(Ok((at, entry)));
                }
                Err(error) => {
                    layers.clear();
                    return Some(Err(error));
                }
            }
        }
    })
}
