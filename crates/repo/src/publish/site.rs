//! A site that is being written: a store of the released public sets, and the tiled log.

use attestory_store::storage::Storage;
use attestory_store::{Snapshot, Store};
use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use crate::model::{Result, Role, SiteRefs};
use crate::read::Location;

pub(super) struct Site {
    pub(super) store: Store<SiteRefs>,
    /// None if nothing has been published there.
    pub(super) snapshot: Option<Snapshot<SiteRefs>>,
    segments: OnceCell<HashSet<String>>,
}

impl Site {
    pub(super) fn open(location: &Location) -> Result<Self> {
        let site = Self::unread(location.open()?);
        Ok(Self { snapshot: Role::Site.snapshot(&site.store)?, ..site })
    }

    /// A site whose state is not read, as if nothing had been published there.
    pub(super) fn unread(storage: Arc<dyn Storage>) -> Self {
        Self { store: SiteRefs::store(storage), snapshot: None, segments: OnceCell::new() }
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

    pub(super) fn storage(&self) -> &Arc<dyn Storage> {
        self.store.storage()
    }

    pub(super) fn name(&self) -> String {
        self.storage().locate("")
    }
}
