use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::layer::{self, Layer, LayerWriter};
use crate::state::{self, State};
use crate::{Error, Key, Kind, Parcel, Result, Snapshot, Staging, Store, merge, random_hash};

const REMEMBERED_SWAPS: usize = 64;
const MAX_ATTEMPTS: u64 = 200;

type Keep = Box<dyn Fn(&Key) -> Result<bool> + Send>;

/// A write under way. Nothing of it shows until [`commit`](Self::commit), and dropping it
/// removes what it wrote.
pub struct Transaction<R> {
    store: Store<R>,
    base: Snapshot<R>,
    staging: Staging,
    keep: Option<Keep>,
    /// Whether the base is an upgrade's copy of the store, which the commit puts in its place.
    is_upgrade: bool,
}

enum Outcome<R> {
    Won(Snapshot<R>),
    Lost(Snapshot<R>),
}

impl<R: Clone + Serialize + DeserializeOwned> Transaction<R> {
    pub(crate) fn new(store: Store<R>, base: Snapshot<R>) -> Self {
        let writer = LayerWriter::new(store.storage().clone(), base.state.epoch);
        let staging = Staging::new(writer, base.objects(), store.layout);
        Self { staging, store, base, keep: None, is_upgrade: false }
    }

    /// Where its objects go.
    pub fn staging(&self) -> &Staging {
        &self.staging
    }

    /// Makes the commit drop every object that `keep` refuses, and every older copy of one that
    /// was staged, and remove the files that held them. Writers under way will have to start again.
    pub fn retain(&mut self, keep: impl Fn(&Key) -> bool + Send + 'static) {
        self.try_retain(move |key| Ok(keep(key)));
    }

    /// Like [`retain`](Self::retain). If `keep` fails, so does the commit.
    pub fn try_retain(&mut self, keep: impl Fn(&Key) -> Result<bool> + Send + 'static) {
        self.keep = Some(Box::new(keep));
    }

    /// Writes every object of the base again, and makes the commit put those in place of the old ones.
    pub(crate) fn upgrade_base(&mut self, advance: &dyn Fn(u64)) -> Result<()> {
        (self.base, self.is_upgrade) = (self.store.upgraded_copy(&self.base, advance)?, true);
        self.keep.get_or_insert_with(|| Box::new(|_| Ok(true)));
        Ok(())
    }

    /// Writes what has been staged as layers that no state names yet.
    pub(crate) fn set_aside(self) -> Result<Vec<Layer>> {
        let layers = self.staging.finish()?;
        self.staging.keep_files();
        Ok(layers)
    }

    /// Writes what has been staged, and commits nothing. The base can be another store's snapshot.
    pub fn into_parcel(self) -> Result<Parcel> {
        Ok(Parcel { epoch: self.base.state.epoch, layers: self.set_aside()? })
    }

    /// Stages in full each record that is kept, and is a patch to one that is not.
    fn free_records(&self) -> Result<()> {
        let Some(keep) = &self.keep else { return Ok(()) };
        for entry in self.base.layers.fixed().objects() {
            let entry = entry?;
            if entry.key.kind == Kind::Record && entry.cost > 0 && keep(&entry.key)? {
                self.staging.free_from_base(entry.key, keep)?;
            }
        }
        Ok(())
    }

    /// Swaps in a state with the new objects, and with the refs as `update` leaves them.
    ///
    /// If another writer swaps first, `update` is called again on that writer's refs, and can
    /// refuse them. If objects were dropped meanwhile, or are to be, it is [`Error::Changed`].
    pub fn commit<E: From<Error>>(
        mut self,
        mut update: impl FnMut(&mut R) -> Result<(), E>,
    ) -> Result<Snapshot<R>, E> {
        if self.base.must_be_upgraded() {
            self.upgrade_base(&|_| {})?;
        }
        let staged = self.free_records().and_then(|()| self.staging.finish());
        let staged = staged.map_err(|error| self.explain(error))?;
        let mut current = self.base.clone();
        for attempt in 0..MAX_ATTEMPTS {
            let mut next = State::clone(&current.state);
            update(&mut next.refs)?;
            next.layers.extend(staged.clone());
            let before: Vec<_> = next.files().cloned().collect();
            let mut merged = LayerWriter::new(self.store.storage().clone(), next.epoch);
            self.merge_layers(&mut next, &mut merged).map_err(|error| self.explain(error))?;

            self.store.cancel.check()?;
            let outcome = self.swap(&current, next);
            if !matches!(outcome, Ok(Outcome::Lost(_))) {
                // After an error too: the swap may have been made, or may be still on its way.
                self.staging.keep_files();
                merged.keep_files();
            }
            match outcome? {
                Outcome::Won(snapshot) => return Ok(self.tidy(snapshot, before)?),
                Outcome::Lost(newer) if self.can_follow(&newer) => current = newer,
                Outcome::Lost(_) => break,
            }
            std::thread::sleep(Duration::from_micros(
                u64::from(random_hash()?.0[0]) * 20 * attempt.min(40),
            ));
        }
        Err(self.changed().into())
    }

    fn changed(&self) -> Error {
        Error::Changed(self.store.storage().locate(""))
    }

    fn can_follow(&self, newer: &Snapshot<R>) -> bool {
        self.keep.is_none() && self.base.tag.is_some() && newer.state.epoch == self.base.state.epoch
    }

    /// Files go missing under a writer that another has overtaken. That is not damage.
    fn explain(&self, error: Error) -> Error {
        match self.store.snapshot() {
            Ok(Some(now)) if !now.is_same_as(&self.base) && !self.can_follow(&now) => {
                self.changed()
            }
            _ => error,
        }
    }

    fn merge_layers(&self, state: &mut State<R>, writer: &mut LayerWriter) -> Result<()> {
        let mut replace = |layers: &mut Vec<Layer>, start: usize, keep: &dyn Fn(&Key) -> _| {
            let merged = merge::merge(&layers[start..], keep, &self.store.cancel, writer)?;
            layers.splice(start.., merged);
            Ok(())
        };
        if let Some(keep) = &self.keep {
            state.epoch += 1;
            return replace(&mut state.layers, 0, keep);
        }
        // This merge can wait, so failing at it must not cost the commit.
        let _: Option<Result<()>> = merge::due(&state.layers, self.store.layout.most_layers())
            .map(|start| replace(&mut state.layers, start, &|_| Ok(true)));
        Ok(())
    }

    fn swap(&self, current: &Snapshot<R>, mut next: State<R>) -> Result<Outcome<R>> {
        let id = format!("{:.12}", random_hash()?);
        next.serial += 1;
        next.swaps.insert(0, id.clone());
        next.swaps.truncate(REMEMBERED_SWAPS);
        let file = next.encode(self.store.layout);
        let failure = match self.store.storage().swap(state::PATH, current.tag.as_deref(), &file) {
            Ok(Some(tag)) => return Ok(Outcome::Won(self.store.snapshot_of(next, Some(tag)))),
            Err(error @ Error::Unsynced { .. }) => return Err(error),
            failure => failure.err(),
        };
        // Even a refusal can be the answer to a retry of a request that went through.
        let now = self.store.snapshot()?.ok_or_else(|| self.changed());
        match (now, failure) {
            (Ok(now), _) if now.state.swaps.contains(&id) => Ok(Outcome::Won(now)),
            (Ok(now), failure)
                if now.state.serial >= next.serial + REMEMBERED_SWAPS as u64
                    && (failure.is_some() || self.store.storage().is_remote()) =>
            {
                let problem = "so many writers followed that this one's change may or may not be in; look before trying again";
                Err(Error::io(self.store.storage().locate(state::PATH))(std::io::Error::other(
                    problem,
                )))
            }
            (Ok(now), failure) if failure.is_none() || now.state.serial >= next.serial => {
                Ok(Outcome::Lost(now))
            }
            (_, failure) => Err(failure.unwrap_or_else(|| self.changed())),
        }
    }

    /// Removes the files that the swap left unnamed. Only a commit that drops objects must succeed.
    fn tidy(&self, snapshot: Snapshot<R>, before: Vec<String>) -> Result<Snapshot<R>> {
        let named: HashSet<_> = snapshot.state.files().collect();
        let storage: &Arc<_> = self.store.storage();
        let mut merged_away = before.iter().filter(|name| !named.contains(name));
        let removed = merged_away.try_for_each(|name| storage.delete(&layer::path(name)));
        let swept = removed.and_then(|()| self.store.sweep(&snapshot));
        if self.keep.is_some() {
            swept?;
        }
        if self.is_upgrade {
            self.store.finish_upgrade(&snapshot)?;
        }
        Ok(snapshot)
    }
}
