//! A site that is being written: a store of the released public sets, and the tiled log.

use attestory_store::storage::Storage;
use attestory_store::{Snapshot, Store};
use std::sync::Arc;

use crate::model::{Result, Role, SiteRefs};
use crate::read::Location;

pub(super) struct Site {
    pub(super) store: Store<SiteRefs>,
    /// None if nothing has been published there.
    pub(super) snapshot: Option<Snapshot<SiteRefs>>,
}

impl Site {
    pub(super) fn open(location: &Location) -> Result<Self> {
        let store = Store::shared(location.open()?);
        Ok(Self { snapshot: Role::Site.snapshot(&store)?, store })
    }

    pub(super) fn storage(&self) -> &Arc<dyn Storage> {
        self.store.storage()
    }

    pub(super) fn name(&self) -> String {
        self.storage().locate("")
    }
}
