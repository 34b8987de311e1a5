//! Sorts a damaged store into what is sound, and what may yet be found.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::index::Entry;
use crate::layer::{self, Layer, LayerWriter, Segment};
use crate::layer_reader::LayerReader;
use crate::loose::Loose;
use crate::read_ahead::ReadAhead;
use crate::state::{self, State};
use crate::{Error, Objects, Result, Snapshot, Store};

/// The name of a file's second copy.
pub(crate) fn spare_of(path: &str) -> String {
    format!("{path}.spare")
}

/// What is left of a store.
#[non_exhaustive]
pub struct Salvage<R> {
    /// The store without its damaged objects. It takes the store's place only when a transaction
    /// on it that [retains](crate::Transaction::retain) objects is committed.
    pub sound: Snapshot<R>,
    /// Whether the state file was unreadable, so that the refs may be out of date.
    pub has_lost_state: bool,
    loose: Arc<Loose>,
}

impl<R> Salvage<R> {
    /// The objects that are still in the segments, though no index lists them.
    pub fn loose_objects(&self) -> Objects {
        Objects::new(vec![self.loose.clone()]).verified()
    }

    /// The bytes of each of those objects, for a caller that can tell their keys from that.
    pub fn loose_contents(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.loose.contents()
    }
}

/// Gives `None` for damage.
fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Damaged { .. }) => Ok(None),
        result => result.map(Some),
    }
}

impl<R: Clone + Serialize + DeserializeOwned> Store<R> {
    /// Reads every block. If the state file is unreadable it takes the spare one, and failing
    /// that, the refs that `new_refs` gives.
    pub fn salvage<E: From<Error>>(
        &self,
        new_refs: impl FnOnce() -> Result<R, E>,
    ) -> Result<Salvage<R>, E> {
        let storage = self.storage();
        let read = unless_damaged(State::read(&**storage))?.flatten();
        let (has_lost_state, mut unlisted) = (read.is_none(), Vec::new());
        let (mut state, tag) = match read {
            Some((state, tag)) => (state, Some(tag)),
            None => {
                let spare = State::read_from(&**storage, &spare_of(state::PATH));
                let spare = unless_damaged(spare)?.flatten();
                let blank = self.blank(match &spare {
                    Some((spare, _)) => R::clone(&spare.refs),
                    None => new_refs()?,
                })?;
                let mut state = State::clone(&blank.state);
                if let Some((spare, _)) = spare {
                    (state.layers, state.oldest_format) = (spare.layers, spare.oldest_format);
                }
                let named = HashSet::<_>::from_iter(state.files());
                unlisted = storage.list(layer::FOLDER)?;
                unlisted.retain(|name| !named.contains(name));
                (state, blank.tag)
            }
        };
        for layer in std::mem::take(&mut state.layers) {
            let sound = self.sound_part(layer, state.epoch, &mut unlisted)?;
            state.layers.extend(sound);
        }
        let loose = Loose::find(storage, &unlisted)?.into();
        Ok(Salvage { sound: self.snapshot_of(state, tag), has_lost_state, loose })
    }

    /// A store with no objects. A commit on it replaces whatever is stored now, damaged or not.
    pub fn blank(&self, refs: R) -> Result<Snapshot<R>> {
        let tag = self.storage().read(state::PATH, state::MAX_BYTES)?.map(|file| file.tag);
        let names = self.storage().list(layer::FOLDER)?;
        // Writers that began before this must not be able to follow it.
        let epoch = names.iter().filter_map(|name| layer::epoch_of(name)).max().unwrap_or(0) + 1;
        Ok(self.snapshot_of(State { epoch, ..State::new(refs) }, tag))
    }

    /// The layer with an index of only its sound objects. If part of its old index is unreadable,
    /// its segments join `unlisted`.
    fn sound_part(
        &self,
        layer: Layer,
        epoch: u64,
        unlisted: &mut Vec<String>,
    ) -> Result<Option<Layer>> {
        let reader = LayerReader::new(&ReadAhead::new(self.storage().clone()).into(), layer);
        let (layer, mut has_index, mut entries) = (&reader.layer, true, Vec::new());
        for page in 0..layer.shape().pages() {
            let page = unless_damaged(reader.read_page(page))?;
            has_index &= page.is_some();
            entries.extend_from_slice(page.as_deref().unwrap_or_default());
        }
        if !has_index {
            unlisted.extend(layer.segments.iter().map(|segment| segment.name.clone()));
        }
        let mut sound = Vec::<Entry>::new();
        for object in entries.chunk_by(|a, b| a.key == b.key) {
            let mut is_whole = true;
            for (entry, number) in object.iter().zip(0..) {
                let block = unless_damaged(reader.block(entry))?;
                let has_more = number + 1 < object.len();
                is_whole &= entry.number as usize == number
                    && block.is_some_and(|block| block.has_more() == has_more);
            }
            sound.extend_from_slice(if is_whole { object } else { &[] });
        }
        if has_index && sound.len() == entries.len() {
            return Ok(Some(reader.layer));
        }
        let mut writer = LayerWriter::new(self.storage().clone(), epoch);
        sound.sort_unstable_by_key(|entry| (entry.segment, entry.offset));
        for entries in sound.chunk_by(|a, b| a.segment == b.segment) {
            let Segment { name, bytes } = layer.segments[entries[0].segment as usize].clone();
            if entries.iter().map(|entry| u64::from(entry.length)).sum::<u64>() == bytes {
                let segment = writer.adopt(Segment { name, bytes });
                writer
                    .entries
                    .extend(entries.iter().map(|it| (it.place(), Entry { segment, ..*it })));
            }
        }
        for entry in sound {
            if !writer.entries.contains_key(&entry.place()) {
                let block = reader.block(&entry)?;
                writer.append(entry.key, entry.number, entry.cost, block.bytes())?;
            }
        }
        let sound = writer.finish()?;
        writer.keep_files();
        Ok(sound)
    }
}
