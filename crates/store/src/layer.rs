//! A layer is some segments and their index. This is its description, and its writer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use serde::{Deserialize, Serialize};

use crate::block::Block;
use crate::index::{self, Entry, Shape};
use crate::storage::Storage;
use crate::{Error, Key, Result, random_hash};

pub(crate) const FOLDER: &str = "segments";
/// Static hosts take files of up to 25 MB.
pub(crate) const MAX_SEGMENT_BYTES: u64 = 24_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub(crate) entries: u64,
    pub(crate) index: Vec<String>,
    pub(crate) segments: Vec<Segment>,
}

/// A file of blocks, back to back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub(crate) name: String,
    pub(crate) bytes: u64,
}

impl Segment {
    /// Whether merging layers copies it into a larger one.
    pub(crate) fn is_small(&self) -> bool {
        self.bytes < MAX_SEGMENT_BYTES / 2
    }
}

pub(crate) fn path(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

/// A file is named by the epoch in which its writer started, a dash, and random hex digits.
pub(crate) fn epoch_of(name: &str) -> Option<u64> {
    name.split_once('-')?.0.parse().ok()
}

impl Layer {
    pub(crate) fn files(&self) -> impl Iterator<Item = &String> {
        self.index.iter().chain(self.segments.iter().map(|segment| &segment.name))
    }

    pub(crate) fn shape(&self) -> Shape {
        Shape(self.entries)
    }

    /// Checks what a state file from elsewhere says, before any of it names a path or a size.
    pub(crate) fn is_valid(&self) -> bool {
        let is_plain = |name: &String| name.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
        self.files().all(|name| is_plain(name) && epoch_of(name).is_some())
            && self.shape().files() == self.index.len() as u64
            && self.segments.iter().all(|segment| segment.bytes <= MAX_SEGMENT_BYTES)
    }
}

/// Appends blocks to segments, and writes each full one while the next fills.
pub(crate) struct LayerWriter {
    storage: Arc<dyn Storage>,
    epoch: u64,
    pub(crate) entries: BTreeMap<(Key, u32), Entry>,
    segments: Vec<Segment>,
    open: Vec<u8>,
    upload: Option<JoinHandle<Result<()>>>,
    /// Once a segment is lost, so is the layer.
    failed: bool,
    /// Every file that may have been written. Dropping the writer removes them.
    written: Vec<String>,
}

impl LayerWriter {
    pub(crate) fn new(storage: Arc<dyn Storage>, epoch: u64) -> Self {
        let (entries, segments, open, written) = Default::default();
        Self { storage, epoch, entries, segments, open, upload: None, failed: false, written }
    }

    pub(crate) fn append(&mut self, key: Key, number: u32, cost: u8, block: &[u8]) -> Result<()> {
        if (self.open.len() + block.len()) as u64 > MAX_SEGMENT_BYTES {
            self.seal()?;
        }
        let (segment, offset) = (self.segments.len() as u32, self.open.len() as u32);
        let entry = Entry { key, number, cost, segment, offset, length: block.len() as u32 };
        self.entries.insert(entry.place(), entry);
        if self.open.len() + block.len() > 1 << 20 {
            // Growing by doubling would hold half as much again while it copies.
            self.open.reserve_exact(MAX_SEGMENT_BYTES as usize - self.open.len());
        }
        self.open.extend_from_slice(block);
        Ok(())
    }

    /// Takes over a segment that is stored already. Call it before any [`append`](Self::append).
    pub(crate) fn adopt(&mut self, segment: Segment, entries: Vec<Entry>) {
        let position = self.segments.len() as u32;
        let moved = entries.into_iter().map(|it| (it.place(), Entry { segment: position, ..it }));
        self.entries.extend(moved);
        self.segments.push(segment);
    }

    pub(crate) fn read(&mut self, entry: &Entry) -> Result<Block> {
        let range = u64::from(entry.offset)..u64::from(entry.offset + entry.length);
        let (path, bytes) = match self.segments.get(entry.segment as usize).map(|it| path(&it.name))
        {
            None => (FOLDER.into(), self.open[range.start as usize..range.end as usize].into()),
            Some(path) => {
                self.wait()?;
                let bytes = crate::read_ahead::read_exactly(&*self.storage, &path, range)?;
                (path, bytes.unwrap_or_default())
            }
        };
        // Only a sweep removes a writer's files, and then its commit would fail anyway.
        Block::check(&entry.key, entry.number, bytes)
            .ok_or(Error::Changed(self.storage.locate(&path)))
    }

    fn wait(&mut self) -> Result<()> {
        let lost =
            || Error::io(self.storage.locate(FOLDER))(std::io::Error::other("a write failed"));
        let result = match self.upload.take() {
            Some(upload) => crate::pipeline::join(upload).and_then(|uploaded| uploaded),
            None if self.failed => Err(lost()),
            None => Ok(()),
        };
        self.failed = result.is_err();
        result
    }

    fn start_upload(&mut self, bytes: Vec<u8>) -> Result<String> {
        self.wait()?;
        let name = format!("{}-{:.24}", self.epoch, random_hash()?);
        self.written.push(name.clone());
        let (storage, path) = (self.storage.clone(), path(&name));
        let upload = thread::Builder::new().spawn(move || storage.write(&path, &bytes));
        self.upload = Some(upload.map_err(Error::io("starting a thread"))?);
        Ok(name)
    }

    fn seal(&mut self) -> Result<()> {
        if !self.open.is_empty() {
            let (bytes, open) = (self.open.len() as u64, std::mem::take(&mut self.open));
            let name = self.start_upload(open).inspect_err(|_| self.failed = true)?;
            self.segments.push(Segment { name, bytes });
        }
        Ok(())
    }

    /// Writes what remains. A layer with no entries is none.
    pub(crate) fn finish(&mut self) -> Result<Option<Layer>> {
        self.seal()?;
        let files = index::encode(self.entries.values());
        let index = files.into_iter().map(|file| self.start_upload(file)).collect::<Result<_>>()?;
        self.wait()?;
        let layer =
            Layer { entries: self.entries.len() as u64, index, segments: self.segments.clone() };
        Ok((layer.entries > 0).then_some(layer))
    }

    /// A state may name the files now, so dropping the writer must leave them.
    pub(crate) fn keep_files(&mut self) {
        self.written.clear();
    }
}

impl Drop for LayerWriter {
    fn drop(&mut self) {
        // Whatever cannot be removed now is removed by the next sweep.
        let _ = self.wait();
        for name in &self.written {
            let _ = self.storage.delete(&path(name));
        }
    }
}
