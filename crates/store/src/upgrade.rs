//! Stores every object of a store again, in the newest format.
//!
//! The objects go into new layers, which only the file `upgrade` names. One swap then puts those in
//! the place of the old ones. Until it does, the store is as it was, and an upgrade that was stopped
//! can go on from that file.

use attestory_tree::Tree;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::index::Entry;
use crate::layer::Layer;
use crate::layers::Fixed;
use crate::state::State;
use crate::{Error, FORMAT, Kind, Objects, Result, Snapshot, Staging, Store, Table, pipeline};

/// A state whose layers have the objects that have been written again so far.
const PROGRESS: &str = "upgrade";
/// A kill loses at most about so much work.
const BATCH_BYTES: u64 = 96 << 20;

impl<R: Clone + Serialize + DeserializeOwned> Store<R> {
    /// Stores all objects again if any may be in an older format, and gives the store as it then
    /// is. `advance` is told of each stretch of the old bytes that is done.
    ///
    /// It is [`Error::Changed`] if another writer commits meanwhile. Calling it again, after that or
    /// any other failure, does only what is left.
    pub fn upgrade(&self, old: &Snapshot<R>, advance: &dyn Fn(u64)) -> Result<Snapshot<R>> {
        if old.oldest_format() == FORMAT {
            // An earlier run may have stopped between its swap and removing the old files.
            return self.finish_upgrade(old).map(|()| old.clone());
        }
        let mut transaction = self.begin(old);
        transaction.upgrade_base(advance)?;
        transaction.commit(|_| Ok(()))
    }

    /// The store as `old` has it, with every object in new layers that no state names yet.
    pub(crate) fn upgraded_copy(
        &self,
        old: &Snapshot<R>,
        advance: &dyn Fn(u64),
    ) -> Result<Snapshot<R>> {
        let layers = self.upgraded_layers(old)?;
        let state = State { layers, oldest_format: FORMAT, ..State::clone(&old.state) };
        let resumed = self.snapshot_of(state, old.tag.clone());
        self.check_room(old.size().1, resumed.size().1)?;
        let (mut state, layers) = (State::clone(&resumed.state), old.layers.fixed());
        let mut convert_batch = |entries: &[Entry]| {
            let transaction = self.begin(&self.snapshot_of(state.clone(), None));
            let (staging, objects) = (transaction.staging().clone(), old.objects().clone());
            let work = move |entry: Entry| convert(&objects, &staging, &entry);
            for bytes in pipeline::try_map(entries.iter().copied().map(Ok), |_| 4 << 20, work) {
                advance(bytes?);
            }
            state.layers.extend(transaction.set_aside()?);
            self.storage().write(PROGRESS, &state.with_refs(()).encode(self.layout))
        };
        let converted = layers.readers.iter().try_for_each(|layer| {
            layer.segment_groups()?.into_iter().try_for_each(|segments| {
                let mut bytes = 0;
                let is_batch_end = |entry: &Entry| {
                    bytes += u64::from(entry.length);
                    bytes >= BATCH_BYTES && std::mem::take(&mut bytes) > 0
                };
                layer
                    .entries_in(segments)?
                    .split_inclusive(is_batch_end)
                    .try_for_each(&mut convert_batch)
            })
        });
        converted.map_err(|error| layers.explain(error))?;
        // The old files are about to go, so the new ones are read back.
        if let Some(error) =
            Fixed::new(self.storage().clone(), &state.layers).damage(&self.cancel)?.pop()
        {
            return Err(if self.snapshot()?.is_some_and(|now| now.is_same_as(old)) {
                error
            } else {
                layers.changed()
            });
        }
        Ok(self.snapshot_of(state, old.tag.clone()))
    }

    /// The layers that an earlier run wrote, if they are sound and the store has dropped nothing since.
    fn upgraded_layers(&self, old: &Snapshot<R>) -> Result<Vec<Layer>> {
        let earlier = match State::<()>::read_from(&**self.storage(), PROGRESS) {
            Ok(Some((earlier, _))) => earlier,
            Ok(None) | Err(Error::Damaged { .. }) => return Ok(Vec::new()),
            Err(error) => return Err(error),
        };
        let holds = earlier.epoch == old.state.epoch
            && earlier.swaps.first().is_some_and(|swap| old.state.swaps.contains(swap))
            && Fixed::new(self.storage().clone(), &earlier.layers).damage(&self.cancel)?.is_empty();
        Ok(if holds { earlier.layers } else { Vec::new() })
    }

    /// The newest format is almost always the smaller, but the old files stay until the swap. So do the small
    /// segments that end each batch, while they are copied into larger ones.
    fn check_room(&self, size: u64, done: u64) -> Result<()> {
        let needed = size.saturating_sub(done) + size.min(BATCH_BYTES + size / 8);
        match self.storage().free_bytes().filter(|&free| free < needed) {
            Some(free) => Err(Error::NoRoom { path: self.storage().locate(""), needed, free }),
            None => Ok(()),
        }
    }

    /// Removes the old files, and then the file that shows an upgrade to be under way.
    pub(crate) fn finish_upgrade(&self, snapshot: &Snapshot<R>) -> Result<()> {
        if self.storage().read(PROGRESS, crate::state::MAX_BYTES)?.is_some() {
            self.sweep(snapshot)?;
            self.storage().delete(PROGRESS)?;
        }
        Ok(())
    }
}

/// Stages the object whose first block this is, unless that has been done. Gives the block's size.
fn convert(old: &Objects, staging: &Staging, entry: &Entry) -> Result<u64> {
    if entry.number == 0 && !staging.objects().contains(&entry.key)? {
        match entry.key.kind {
            Kind::Leaf => Table::files(old, Tree::EMPTY).convert_leaf(staging, entry.key.hash)?,
            _ => staging.put_parts(entry.key, old.stream(entry.key))?,
        }
    }
    Ok(entry.length.into())
}
