//! The list of withholdings as a reader has it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use crate::model::{Result, Withholdings};

type Load = Arc<dyn Fn() -> Result<Withholdings> + Send + Sync>;

/// The list, read when it is first needed. On a site that means reading the whole log.
#[derive(Clone)]
pub(crate) struct LazyWithholdings {
    list: Arc<RwLock<Option<Arc<Withholdings>>>>,
    load: Load,
    load_newest: Load,
    shortcut: Option<Arc<Self>>,
    has_moved_on: Arc<AtomicBool>,
}

impl LazyWithholdings {
    pub(crate) fn new(load: impl Fn() -> Result<Withholdings> + Send + Sync + 'static) -> Self {
        let load: Load = Arc::new(load);
        Self {
            list: Arc::default(),
            load_newest: load.clone(),
            load,
            shortcut: None,
            has_moved_on: Arc::default(),
        }
    }

    /// An erasure reaches a reader that is under way. `load_newest` lets it learn why data has gone.
    pub(crate) fn following(
        self,
        load_newest: impl Fn() -> Result<Withholdings> + Send + Sync + 'static,
    ) -> Self {
        Self { load_newest: Arc::new(load_newest), ..self }
    }

    /// `load` reads only the parts of the log that a site's state points to.
    pub(crate) fn with_shortcut(
        self,
        load: impl Fn() -> Result<Withholdings> + Send + Sync + 'static,
    ) -> Self {
        Self { shortcut: Some(Self::new(load).into()), ..self }
    }

    /// The list at a cost that does not grow with the log. A dishonest host can hide some
    /// withholdings from it. So use it only to explain or count missing data, and never to decide what to erase.
    pub(crate) fn admitted(&self) -> Result<Arc<Withholdings>> {
        let is_unread = self.list.read().unwrap_or_else(PoisonError::into_inner).is_none();
        self.shortcut.as_deref().filter(|_| is_unread).unwrap_or(self).get()
    }

    pub(crate) fn get(&self) -> Result<Arc<Withholdings>> {
        let known = self.list.read().unwrap_or_else(PoisonError::into_inner).clone();
        match known.map_or_else(|| (self.load)().map(|list| self.keep(list)), Ok) {
            // A later erasure drops the list that it replaces.
            Err(error) if error.is_damage() => self.refresh(),
            list => list,
        }
    }

    /// Reads the list as it is now.
    pub(crate) fn refresh(&self) -> Result<Arc<Withholdings>> {
        let list = (self.load_newest)()?;
        let is_newer = |known: &Arc<Withholdings>| known.hash_count() < list.hash_count();
        let known = self.list.read().unwrap_or_else(PoisonError::into_inner).clone();
        self.has_moved_on.fetch_or(known.as_ref().is_none_or(is_newer), Ordering::Relaxed);
        Ok(self.keep(list))
    }

    /// Whether the list is newer than its reader, whose caches may then hold data that it names.
    pub(crate) fn has_moved_on(&self) -> bool {
        self.has_moved_on.load(Ordering::Relaxed)
    }

    /// Keeps the newer of the known list and this one. A list only grows, so the longer is the
    /// newer.
    fn keep(&self, list: Withholdings) -> Arc<Withholdings> {
        let mut known = self.list.write().unwrap_or_else(PoisonError::into_inner);
        known.take_if(|known| known.hash_count() < list.hash_count());
        known.get_or_insert_with(|| list.into()).clone()
    }
}
