use std::collections::HashSet;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::hash_cache::HashCache;
use crate::layers::Layers;
use crate::state::State;
use crate::storage::Storage;
use crate::{Cancel, Error, Key, Layout, Marks, Objects, Result, Transaction, layer};

/// A store whose state file also holds the caller's `R`, such as its branches.
pub struct Store<R> {
    storage: Arc<dyn Storage>,
    pub(crate) cancel: Cancel,
    /// How new objects are written.
    pub(crate) layout: Layout,
    cache_folder: Option<Arc<Path>>,
    refs: PhantomData<fn() -> R>,
}

impl<R> Clone for Store<R> {
    fn clone(&self) -> Self {
        let (storage, cancel, cache_folder) =
            (self.storage.clone(), self.cancel.clone(), self.cache_folder.clone());
        Self { storage, cancel, cache_folder, ..*self }
    }
}

impl<R: Clone + Serialize + DeserializeOwned> Store<R> {
    /// The store in `storage`, which need not exist yet.
    pub fn new(storage: impl Storage + 'static) -> Self {
        Self::shared(Arc::new(storage))
    }

    /// Like [`new`](Self::new), for storage that others use too.
    pub fn shared(storage: Arc<dyn Storage>) -> Self {
        let (cancel, layout, cache_folder, refs) = Default::default();
        Self { storage, cancel, layout, cache_folder, refs }
    }

    /// The same store, with new objects written in this layout.
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The same store, whose reads and commits stop once `cancel` says so. A commit that stops
    /// changes nothing.
    #[must_use]
    pub fn with_cancel(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// The same store, which keeps the hashes of recent records in `folder`, in at most 256 MiB.
    /// The folder can be removed or damaged at any time with no change in any result.
    #[must_use]
    pub fn with_cache_in(self, folder: &Path) -> Self {
        Self { cache_folder: Some(folder.into()), ..self }
    }

    /// Where it is kept.
    pub fn storage(&self) -> &Arc<dyn Storage> {
        &self.storage
    }

    /// The store as it is now, if it exists.
    pub fn snapshot(&self) -> Result<Option<Snapshot<R>>> {
        Ok(State::read(&*self.storage)?.map(|(state, tag)| self.snapshot_of(state, Some(tag))))
    }

    /// The store as it is now, or else an empty one that a commit would create.
    pub fn snapshot_or(&self, refs: R) -> Result<Snapshot<R>> {
        Ok(self.snapshot()?.unwrap_or_else(|| self.empty(refs)))
    }

    /// An empty store. A commit on it fails with [`Error::Changed`] if the store exists.
    pub fn empty(&self, refs: R) -> Snapshot<R> {
        self.snapshot_of(State::new(refs), None)
    }

    pub(crate) fn snapshot_of(&self, state: State<R>, tag: Option<String>) -> Snapshot<R> {
        let layers = Arc::new(Layers::new(self.storage.clone(), &state.layers));
        Snapshot {
            objects: Objects::new(vec![layers.clone()])
                .with_cancel(&self.cancel)
                .with_hashes(self.cache_folder.as_deref().map(HashCache::new)),
            cancel: self.cancel.clone(),
            layout: self.layout,
            layers,
            state: Arc::new(state),
            tag,
        }
    }

    /// Starts a write on top of `base`.
    pub fn begin(&self, base: &Snapshot<R>) -> Transaction<R> {
        Transaction::new(self.clone(), base.clone())
    }

    /// Removes the files that `snapshot` does not name and that no writer can still commit:
    /// what was dropped, and what crashed writers left before that.
    pub fn sweep(&self, snapshot: &Snapshot<R>) -> Result<()> {
        let state = &snapshot.state;
        if state.epoch == 0 {
            return Ok(());
        }
        let named: HashSet<_> = state.files().collect();
        let is_dead = |name: &String| {
            !named.contains(name) && layer::epoch_of(name).is_some_and(|it| it < state.epoch)
        };
        let names = self.storage.list(layer::FOLDER)?;
        names
            .into_iter()
            .filter(is_dead)
            .try_for_each(|name| self.storage.delete(&layer::path(&name)))
    }
}

/// A store at one moment. It takes no lock, and stays readable while others write.
#[derive(Clone)]
pub struct Snapshot<R> {
    pub(crate) state: Arc<State<R>>,
    pub(crate) tag: Option<String>,
    pub(crate) layers: Arc<Layers>,
    pub(crate) layout: Layout,
    objects: Objects,
    cancel: Cancel,
}

impl<R> Snapshot<R> {
    /// What the caller keeps in the state.
    pub fn refs(&self) -> &R {
        &self.state.refs
    }

    /// Its state file, as it would be with other refs.
    pub fn encode_with<S: Serialize>(&self, refs: S) -> Vec<u8> {
        self.state.with_refs(refs).encode(self.layout)
    }

    /// The oldest format that any of its objects may be stored in. Only an
    /// [upgrade](Store::upgrade) raises it.
    pub fn oldest_format(&self) -> u64 {
        self.state.oldest_format
    }

    /// The objects.
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// Whether the store existed, and was in the same state when `other` was taken.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.tag.is_some() && self.state.swaps == other.state.swaps
    }

    /// Every object's key, in order.
    pub fn keys(&self) -> Result<Vec<Key>> {
        self.layers.keys()
    }

    /// An empty set of its objects.
    pub fn marks(&self) -> Marks {
        Marks::new(self.layers.fixed())
    }

    /// How many segment and index files there are, and their size in bytes.
    pub fn size(&self) -> (usize, u64) {
        let layers = self.state.layers.iter();
        let bytes = layers
            .map(|it| it.shape().bytes() + it.segments.iter().map(|it| it.bytes).sum::<u64>());
        (self.state.files().count(), bytes.sum())
    }

    /// The segment and index files that it names, as paths.
    pub fn files(&self) -> impl Iterator<Item = String> {
        self.state.files().map(|name| layer::path(name))
    }

    /// Checks the checksum of every block, in use or not, and gives the first damage in each file.
    pub fn check(&self) -> Result<Vec<Error>> {
        self.layers.check(&self.cancel)
    }

    /// Checks as many blocks as cost little: all of a small store, and of a large one a part that
    /// moves on with each commit.
    pub fn spot_check(&self) -> Result<()> {
        let budget = if self.layers.is_remote() { 256 << 10 } else { 64 << 20 };
        self.layers.spot_check(budget, self.state.serial)
    }
}
