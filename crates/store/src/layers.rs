//! Reads blocks from the layers that a state names.

use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;
use serde::de::IgnoredAny;

use crate::block::{BLOCK_BYTES, Block, OVERHEAD_BYTES};
use crate::index::{self, Entry};
use crate::layer::{self, Layer};
use crate::objects::Source;
use crate::read_ahead::ReadAhead;
use crate::state::State;
use crate::storage::Storage;
use crate::{Cancel, Error, Key, Result};

const MISSING: &str = "is missing";

pub(crate) struct LayerReader {
    pub(crate) layer: Layer,
    pages: RwLock<HashMap<u64, Arc<[Entry]>>>,
}

impl LayerReader {
    pub(crate) fn new(layer: Layer) -> Self {
        Self { layer, pages: RwLock::default() }
    }

    pub(crate) fn read_page(&self, files: &ReadAhead, page: u64) -> Result<Arc<[Entry]>> {
        let (file, size, range) = self.layer.shape().locate(page);
        let (name, start) = (&self.layer.index[file], range.start);
        let is_sound = |entry: &Entry| {
            let end = u64::from(entry.offset) + u64::from(entry.length);
            entry.length as usize <= BLOCK_BYTES + OVERHEAD_BYTES
                && self.layer.segments.get(entry.segment as usize).is_some_and(|it| end <= it.bytes)
        };
        index::parse_page(page, &read(files, name, size, range)?)
            .filter(|entries| entries.iter().all(is_sound))
            .ok_or_else(|| damaged_at(files, name, start))
    }

    fn find(&self, files: &ReadAhead, key: &Key, number: u32) -> Result<Option<Entry>> {
        self.layer.shape().find((*key, number), |page| {
            if let Some(entries) =
                self.pages.read().unwrap_or_else(PoisonError::into_inner).get(&page)
            {
                return Ok(entries.clone());
            }
            let entries = self.read_page(files, page)?;
            self.pages
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(page, entries.clone());
            Ok(entries)
        })
    }

    pub(crate) fn entries(&self, files: &ReadAhead) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for page in 0..self.layer.shape().pages() {
            entries.extend_from_slice(&self.read_page(files, page)?);
        }
        Ok(entries)
    }

    pub(crate) fn block(&self, files: &ReadAhead, entry: &Entry) -> Result<Block> {
        let (segment, start) =
            (&self.layer.segments[entry.segment as usize], u64::from(entry.offset));
        let bytes =
            read(files, &segment.name, segment.bytes, start..start + u64::from(entry.length))?;
        Block::check(&entry.key, entry.number, bytes)
            .ok_or_else(|| damaged_at(files, &segment.name, start))
    }
}

pub(crate) fn read(files: &ReadAhead, name: &str, size: u64, range: Range<u64>) -> Result<Vec<u8>> {
    let (path, length) = (layer::path(name), range.end - range.start);
    match files.read(&path, size, range)? {
        Some(bytes) if bytes.len() as u64 == length => Ok(bytes),
        Some(_) => Err(Error::damaged(files.storage.locate(&path), "is cut short")),
        None => Err(Error::damaged(files.storage.locate(&path), MISSING)),
    }
}

fn damaged_at(files: &ReadAhead, name: &str, offset: u64) -> Error {
    let problem = format!("is damaged: the bytes from offset {offset} fail their checksum");
    Error::damaged(files.storage.locate(&layer::path(name)), problem)
}

/// The layers of one state, oldest first. Of two objects under one key, the newer counts.
pub(crate) struct Layers {
    files: ReadAhead,
    layers: RwLock<Arc<[LayerReader]>>,
}

impl Layers {
    pub(crate) fn new(storage: Arc<dyn Storage>, layers: &[Layer]) -> Self {
        let layers = layers.iter().cloned().map(LayerReader::new).collect();
        Self { files: ReadAhead::new(storage), layers: RwLock::new(layers) }
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.files.storage.is_remote()
    }

    /// Runs `action`, and again on newer layers if a writer has merged these and removed them.
    fn with_layers<T>(&self, action: impl Fn(&[LayerReader]) -> Result<T>) -> Result<T> {
        for _ in 0..100 {
            let layers = self.layers.read().unwrap_or_else(PoisonError::into_inner).clone();
            let error = match action(&layers) {
                Err(error @ Error::Damaged { .. }) => error,
                result => return result,
            };
            match State::<IgnoredAny>::read(&*self.files.storage)? {
                Some((state, _)) if !state.layers.iter().eq(layers.iter().map(|it| &it.layer)) => {
                    let newer = state.layers.into_iter().map(LayerReader::new).collect();
                    *self.layers.write().unwrap_or_else(PoisonError::into_inner) = newer;
                }
                _ => return Err(error),
            }
        }
        Err(Error::Changed(self.files.storage.locate("")))
    }

    fn find<'a>(
        &self,
        layers: &'a [LayerReader],
        key: &Key,
    ) -> Result<Option<(&'a LayerReader, Entry)>> {
        for layer in layers.iter().rev() {
            if let Some(entry) = layer.find(&self.files, key, 0)? {
                return Ok(Some((layer, entry)));
            }
        }
        Ok(None)
    }

    pub(crate) fn keys(&self) -> Result<Vec<Key>> {
        self.with_layers(|layers| {
            let mut keys = Vec::new();
            for layer in layers {
                keys.extend(layer.entries(&self.files)?.iter().map(|entry| entry.key));
            }
            keys.sort_unstable();
            keys.dedup();
            Ok(keys)
        })
    }

    /// Checks about `budget` bytes of blocks, starting from the segment that `turn` picks.
    pub(crate) fn spot_check(&self, budget: u64, turn: u64) -> Result<()> {
        self.with_layers(|layers| {
            let mut segments = Vec::from_iter(layers.iter().flat_map(|layer| {
                (0..layer.layer.segments.len() as u32).map(move |segment| (layer, segment))
            }));
            let start = turn.checked_rem(segments.len() as u64).unwrap_or(0);
            segments.rotate_left(start as usize);
            let mut left = budget;
            for (layer, segment) in segments {
                let mut entries = layer.entries(&self.files)?;
                left = left.saturating_sub(layer.layer.shape().bytes());
                entries.retain(|entry| entry.segment == segment);
                entries.sort_unstable_by_key(|entry| entry.offset);
                for entry in entries {
                    layer.block(&self.files, &entry)?;
                    left = left.saturating_sub(entry.length.into());
                    if left == 0 {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })
    }

    /// Reads every block of every layer, and gives the first damage in each file.
    pub(crate) fn check(&self, cancel: &Cancel) -> Result<Vec<Error>> {
        let found = RwLock::new(Vec::new());
        let result = self.with_layers(|layers| {
            let mut errors = Vec::new();
            for layer in layers {
                let mut entries =
                    layer.entries(&self.files).map_err(|it| errors.push(it)).unwrap_or_default();
                entries.sort_unstable_by_key(|entry| (entry.segment, entry.offset));
                for segment in entries.chunk_by(|a, b| a.segment == b.segment) {
                    cancel.check()?;
                    errors.extend(segment.iter().find_map(|it| layer.block(&self.files, it).err()));
                }
            }
            let last = errors.pop();
            *found.write().unwrap_or_else(PoisonError::into_inner) = errors;
            last.map_or(Ok(()), Err)
        });
        let mut errors = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        match result {
            Err(error @ Error::Damaged { .. }) => errors.push(error),
            other => other?,
        }
        Ok(errors)
    }
}

impl Source for Layers {
    fn cost(&self, key: &Key) -> Result<Option<u8>> {
        self.with_layers(|layers| Ok(self.find(layers, key)?.map(|(_, entry)| entry.cost)))
    }

    fn blocks(&self, key: &Key, numbers: Range<u32>) -> Result<Option<Vec<Block>>> {
        self.with_layers(|layers| {
            let Some((layer, _)) = self.find(layers, key)? else { return Ok(None) };
            let block = |number| {
                let entry = layer.find(&self.files, key, number)?;
                layer.block(&self.files, &entry.ok_or_else(|| Error::damaged(key, "is cut short"))?)
            };
            crate::objects::take_blocks(numbers.clone(), block).map(Some)
        })
    }
}
