//! Reads blocks from the layers that a state names.

use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use serde::de::IgnoredAny;

use crate::block::Block;
use crate::index::{Entry, Position};
use crate::layer::Layer;
use crate::layer_reader::{LayerReader, newest_entries};
use crate::objects::Source;
use crate::read_ahead::ReadAhead;
use crate::state::State;
use crate::storage::Storage;
use crate::{Cancel, Error, Key, Result};

/// Some layers, oldest first. Of two objects under one key, the newer counts.
#[derive(Clone)]
pub(crate) struct Fixed {
    files: Arc<ReadAhead>,
    pub(crate) readers: Arc<[Arc<LayerReader>]>,
}

impl Fixed {
    pub(crate) fn new(storage: Arc<dyn Storage>, layers: &[Layer]) -> Self {
        Self::reading(&Arc::new(ReadAhead::new(storage)), layers)
    }

    fn reading(files: &Arc<ReadAhead>, layers: &[Layer]) -> Self {
        let readers = layers.iter().map(|layer| LayerReader::new(files, layer.clone()).into());
        Self { files: files.clone(), readers: readers.collect() }
    }

    fn find(&self, key: &Key) -> Result<Option<(usize, Entry, Position)>> {
        for (at, layer) in self.readers.iter().enumerate().rev() {
            if let Some((entry, position)) = layer.find(key, 0)? {
                return Ok(Some((at, entry, position)));
            }
        }
        Ok(None)
    }

    /// The layers that the state names now, if they are others.
    fn newer(&self) -> Result<Option<Self>> {
        let state = State::<IgnoredAny>::read(&*self.files.storage)?.map(|(state, _)| state);
        let own = || self.readers.iter().map(|reader| &reader.layer);
        Ok(state
            .filter(|it| !it.layers.iter().eq(own()))
            .map(|it| Self::reading(&self.files, &it.layers)))
    }

    pub(crate) fn changed(&self) -> Error {
        Error::Changed(self.files.storage.locate(""))
    }

    /// Files go missing once a writer has merged these layers. That is not damage.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match error {
            Error::Damaged { .. } if matches!(self.newer(), Ok(Some(_))) => self.changed(),
            error => error,
        }
    }

    /// The layer that has an object, and where its index lists it.
    pub(crate) fn locate(&self, key: &Key) -> Result<Option<(usize, Position)>> {
        let found = self.find(key).map_err(|error| self.explain(error))?;
        Ok(found.map(|(layer, _, position)| (layer, position)))
    }

    /// Reads every block of every layer, and gives the first damage in each file.
    pub(crate) fn damage(&self, cancel: &Cancel) -> Result<Vec<Error>> {
        let mut errors = Vec::new();
        for layer in self.readers.iter() {
            for group in layer.segment_groups().map_err(|it| errors.push(it)).unwrap_or_default() {
                for segment in layer.entries_in(group)?.chunk_by(|a, b| a.segment == b.segment) {
                    cancel.check()?;
                    errors.extend(segment.iter().find_map(|entry| layer.block(entry).err()));
                }
            }
        }
        Ok(errors)
    }

    /// The entry of each object's first block, in order of key.
    pub(crate) fn objects(&self) -> impl Iterator<Item = Result<Entry>> + Send + use<> {
        let layers = self.clone();
        newest_entries(&self.readers).filter_map(move |listed| match listed {
            Ok((_, entry)) => (entry.number == 0).then_some(Ok(entry)),
            Err(error) => Some(Err(layers.explain(error))),
        })
    }
}

impl Source for Fixed {
    fn cost(&self, key: &Key) -> Result<Option<u8>> {
        Ok(self.find(key)?.map(|(_, entry, _)| entry.cost))
    }

    fn blocks(&self, key: &Key, numbers: Range<u32>) -> Result<Option<Vec<Block>>> {
        self.find(key)?.map(|(layer, ..)| self.readers[layer].blocks(key, numbers)).transpose()
    }
}

/// The layers of one state, or those that a writer has merged them into since.
pub(crate) struct Layers(RwLock<Fixed>);

impl Layers {
    pub(crate) fn new(storage: Arc<dyn Storage>, layers: &[Layer]) -> Self {
        Self(RwLock::new(Fixed::new(storage, layers)))
    }

    pub(crate) fn fixed(&self) -> Fixed {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.fixed().files.storage.is_remote()
    }

    /// Runs `action`, and again on newer layers if a writer has merged these and removed them.
    fn with_layers<T>(&self, action: impl Fn(&Fixed) -> Result<T>) -> Result<T> {
        for _ in 0..100 {
            let layers = self.fixed();
            let error = match action(&layers) {
                Err(error @ Error::Damaged { .. }) => error,
                result => return result,
            };
            let newer = layers.newer()?.ok_or(error)?;
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = newer;
        }
        Err(self.fixed().changed())
    }

    pub(crate) fn keys(&self) -> Result<Vec<Key>> {
        self.with_layers(|layers| {
            let keys = newest_entries(&layers.readers).map(|listed| Ok(listed?.1.key));
            let mut keys = keys.collect::<Result<Vec<_>>>()?;
            keys.dedup();
            Ok(keys)
        })
    }

    /// Checks about `budget` bytes of blocks, starting from the segment that `turn` picks.
    pub(crate) fn spot_check(&self, budget: u64, turn: u64) -> Result<()> {
        self.with_layers(|layers| {
            let mut segments = Vec::from_iter(layers.readers.iter().flat_map(|layer| {
                (0..layer.layer.segments.len() as u32).map(move |segment| (layer, segment))
            }));
            let start = turn.checked_rem(segments.len() as u64).unwrap_or(0);
            segments.rotate_left(start as usize);
            let mut left = budget;
            for (layer, segment) in segments {
                left = left.saturating_sub(layer.layer.shape().bytes());
                for entry in layer.entries_in(segment..segment + 1)? {
                    layer.block(&entry)?;
                    left = left.saturating_sub(entry.length.into());
                    if left == 0 {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })
    }

    /// Like [`Fixed::damage`].
    pub(crate) fn check(&self, cancel: &Cancel) -> Result<Vec<Error>> {
        let found = RwLock::new(Vec::new());
        let result = self.with_layers(|layers| {
            let mut errors = layers.damage(cancel)?;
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
        self.with_layers(|layers| layers.cost(key))
    }

    fn blocks(&self, key: &Key, numbers: Range<u32>) -> Result<Option<Vec<Block>>> {
        self.with_layers(|layers| layers.blocks(key, numbers.clone()))
    }
}
