//! Stores all of a data set, a remote or a site again, in the newest format. No hash changes.

use std::sync::Arc;

use attestory_store::{Cancel, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::gc::StoreSize;
use crate::model::{Error, Progress, Result, Role, Silent, SiteRefs, Unit, retry};
use crate::read::{DataSet, FOLDER, Location};

/// What an upgrade did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Upgraded {
    /// Where the store is.
    pub place: String,
    /// The oldest format that its objects had. If that was the newest, nothing has changed.
    pub from: u64,
    /// Its size before.
    pub before: StoreSize,
    /// Its size now.
    pub after: StoreSize,
}

/// How to upgrade a place.
#[derive(Clone)]
#[non_exhaustive]
pub struct UpgradeOptions {
    /// It is told how far the work has come.
    pub progress: Arc<dyn Progress>,
    /// It stops the work. The place is then as it was, and the next upgrade goes on from there.
    pub cancel: Cancel,
}

impl Default for UpgradeOptions {
    fn default() -> Self {
        Self { progress: Arc::new(Silent), cancel: Cancel::default() }
    }
}

/// Upgrades the data set, remote or site at `location`, as [`Repo::upgrade`](crate::Repo::upgrade)
/// does. It needs no key.
pub fn upgrade(location: &Location, options: &UpgradeOptions) -> Result<Upgraded> {
    let place = match location {
        Location::Folder(path) if path.join(FOLDER).is_dir() => DataSet::in_directory(path),
        Location::Web(_) => {
            return Err(Error::BadArgument(format!(
                "{location} can only be read; upgrade the folder or the bucket that it serves"
            )));
        }
        _ => DataSet::in_storage(location.open()?),
    };
    let place =
        DataSet { progress: options.progress.clone(), ..place }.with_cancel(&options.cancel);
    match Role::of(place.store.storage())? {
        None if place.folder.is_none() => Err(Error::NoStore(location.to_string())),
        Some(Role::Site) => {
            let storage = place.store.storage();
            let store = SiteRefs::store(storage.clone()).with_cancel(&options.cancel);
            let upgraded = upgrade_store(&store, &*place.progress)?;
            // A pack still has the old segments, also if an earlier run stopped before this.
            storage.purge()?;
            Ok(upgraded)
        }
        _ => upgrade_data_set(&place),
    }
}

pub(crate) fn upgrade_data_set(data_set: &DataSet) -> Result<Upgraded> {
    data_set.snapshot()?;
    upgrade_store(&data_set.store, &*data_set.progress)
}

fn upgrade_store<R: Clone + Serialize + DeserializeOwned>(
    store: &Store<R>,
    progress: &dyn Progress,
) -> Result<Upgraded> {
    let place = store.storage().locate("");
    retry(|| {
        let old = store.snapshot()?.ok_or_else(|| Error::NoStore(place.clone()))?;
        let (from, before) = (old.oldest_format(), StoreSize::of(&old));
        progress.start("Upgrading", before.bytes, Unit::Bytes);
        let after = StoreSize::of(&store.upgrade(&old, &|bytes| progress.advance(bytes))?);
        Ok(Upgraded { place: place.clone(), from, before, after })
    })
}
