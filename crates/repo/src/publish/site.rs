//! A site that is being written: a store of the released public sets, and the tiled log.

use attestory_store::storage::Storage;
use attestory_store::{Snapshot, Store};
use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use crate::model::{Result, Role, SiteRefs, StoreFormat};
use crate::read::Location;

pub(super) struct Site {
    pub(super) store: Store<SiteRefs>,
    /// None if nothing has been published there.
    pub(super) snapshot: Option<Snapshot<SiteRefs>>,
    if_new: StoreFormat,
    segments: OnceCell<HashSet<String>>,
}

impl Site {
    /// It gets the format `if_new` if nothing has been published there.
    pub(super) fn open(location: &Location, if_new: StoreFormat) -> Result<Self> {
        let site = Self::unread(location.open()?, if_new);
        Ok(Self { snapshot: Role::Site.snapshot(&site.store)?, ..site })
    }

    /// A site whose state is not read, as if nothing had been published there.
    pub(super) fn unread(storage: Arc<dyn Storage>, if_new: StoreFormat) -> Self {
        let store = Store::shared(storage).with_layout(if_new.site_layout());
        Self { store, snapshot: None, if_new, segments: OnceCell::new() }
    }

    /// The paths of its segment files, which are listed once.
    pub(super) fn segments(&self) -> Result<&HashSet<String>> {
        if let Some(paths) = self.segments.get() {
            return Ok(paths);
        }
        let names = self.storage().list("segments")?;
        Ok(self
            .segments
            .get_or_init(|| names.iter().map(|name| format!("segments/{name}")).collect()))
    }

    /// Whether it may have `changes/` and `releases/`. Version 0.1.0, which can publish to a site of
    /// format 1, would not erase from those.
    pub(super) fn can_keep_archive(&self) -> bool {
        self.snapshot.as_ref().map_or(self.if_new, |it| StoreFormat::of(it.layout()))
            > StoreFormat::V1
    }

    pub(super) fn storage(&self) -> &Arc<dyn Storage> {
        self.store.storage()
    }

    pub(super) fn name(&self) -> String {
        self.storage().locate("")
    }
}
