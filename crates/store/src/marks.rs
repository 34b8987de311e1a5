//! A set of a store's objects that takes less than a byte of memory for each.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use crate::index::Position;
use crate::layers::Fixed;
use crate::{Key, Result};

/// A set of the objects of one [snapshot](crate::Snapshot::marks). Clones share it.
///
/// If a writer removes the snapshot's files, its methods fail with [`Changed`](crate::Error::Changed).
#[derive(Clone)]
pub struct Marks {
    layers: Fixed,
    /// For each layer and page of its index, a bit for each entry.
    bits: Arc<Mutex<HashMap<(usize, u64), u128>>>,
}

impl Marks {
    pub(crate) fn new(layers: Fixed) -> Self {
        Self { layers, bits: Arc::default() }
    }

    /// An empty set of the same snapshot's objects.
    #[must_use]
    pub fn emptied(&self) -> Self {
        Self::new(self.layers.clone())
    }

    /// The key of each object that is not marked, in order.
    pub fn unmarked(&self) -> impl Iterator<Item = Result<Key>> + Send + use<> {
        let marks = self.clone();
        self.layers.objects().filter_map(move |entry| {
            entry.and_then(|it| Ok((!marks.contains(&it.key)?).then_some(it.key))).transpose()
        })
    }

    fn bits(&self) -> MutexGuard<'_, HashMap<(usize, u64), u128>> {
        self.bits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Marks an object. Says whether it is stored, and was not marked before.
    pub fn insert(&self, key: &Key) -> Result<bool> {
        let Some((layer, Position { page, entry })) = self.layers.locate(key)? else {
            return Ok(false);
        };
        let mut bits = self.bits();
        let bits = bits.entry((layer, page)).or_default();
        Ok(std::mem::replace(bits, *bits | 1 << entry) >> entry & 1 == 0)
    }

    /// Whether an object is marked.
    pub fn contains(&self, key: &Key) -> Result<bool> {
        Ok(self.layers.locate(key)?.is_some_and(|(layer, Position { page, entry })| {
            self.bits().get(&(layer, page)).is_some_and(|bits| bits >> entry & 1 == 1)
        }))
    }
}
