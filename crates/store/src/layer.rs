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
    pub(crate) storage: Arc<dyn Storage>,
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

    /// A writer of another layer, in the same place and epoch.
    pub(crate) fn another(&self) -> Self {
        Self::new(self.storage.clone(), self.epoch)
    }

    pub(crate) fn append(&mut self, key: Key, number: u32, cost: u8, block: &[u8]) -> Result<()> {
        let (segment, offset) = self.make_room(block.len())?;
        let entry = Entry { key, number, cost, segment, offset, length: block.len() as u32 };
        self.entries.insert(entry.place(), entry);
        self.extend(block);
        Ok(())
    }

    /// Gives the segment and the offset at which so many more bytes will start.
    pub(crate) fn make_room(&mut self, bytes: usize) -> Result<(u32, u32)> {
        if (self.open.len() + bytes) as u64 > MAX_SEGMENT_BYTES {
            self.seal()?;
        }
        if self.open.len() + bytes > 1 << 20 {
            // Growing by doubling would hold half as much again while it copies.
            self.open.reserve_exact((MAX_SEGMENT_BYTES as usize).saturating_sub(self.open.len()));
        }
        Ok((self.segments.len() as u32, self.open.len() as u32))
    }

    /// Adds bytes that there is [room](Self::make_room) for. The caller must list their entries.
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        self.open.extend_from_slice(bytes);
    }

    /// Takes over a segment that is stored already, and gives its position. Call it before adding
    /// any bytes. The caller must list its entries.
    pub(crate) fn adopt(&mut self, segment: Segment) -> u32 {
        self.segments.push(segment);
        self.segments.len() as u32 - 1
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
        // If this function returns early, the writer must count as failed.
        self.failed = true;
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
            let name = self.start_upload(open)?;
            self.segments.push(Segment { name, bytes });
        }
        Ok(())
    }

    /// Writes what remains of the layer, and starts another. A layer with no entries is none.
    pub(crate) fn finish(&mut self) -> Result<Option<Layer>> {
        let entries = std::mem::take(&mut self.entries);
        self.finish_with(entries.into_values().map(Ok))
    }

    /// Like [`finish`](Self::finish), with entries in order that the caller has kept track of.
    pub(crate) fn finish_with(
        &mut self,
        entries: impl Iterator<Item = Result<Entry>>,
    ) -> Result<Option<Layer>> {
        self.seal()?;
        let (mut encoder, mut index) = (index::Encoder::default(), Vec::new());
        for entry in entries {
            index.extend(encoder.push(&entry?).map(|file| self.start_upload(file)).transpose()?);
        }
        index.extend(encoder.end_file().map(|file| self.start_upload(file)).transpose()?);
        self.wait()?;
        let segments = std::mem::take(&mut self.segments);
        Ok((encoder.entries > 0).then_some(Layer { entries: encoder.entries, index, segments }))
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
