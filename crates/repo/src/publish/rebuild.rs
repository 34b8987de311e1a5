//! Writes a damaged site again in place, with the same log.

use attestory_tlog::TreeHead;

use super::catch_up::Leaves;
use super::checkpoint::tile_files;
use super::key::signer;
use super::site::Site;
use crate::model::{Error, Result, seal};
use crate::read::{CHECKPOINT, DataSet, Location, read_checkpoint};

/// Gives `None` for what is damaged.
fn readable<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_damage() => Ok(None),
        result => result.map(Some),
    }
}

/// Replaces the segments and tiles at `place`, which must have signed nothing that this copy lacks.
pub(super) fn rebuild_site(data_set: &DataSet, place: &Location) -> Result<()> {
    let (snapshot, storage) = (data_set.snapshot()?, place.open()?);
    let (view, refs) = (data_set.view_of(&snapshot)?, snapshot.refs());
    let mut site = readable(Site::open(place))?.unwrap_or(Site::unread(storage.clone()));
    let old = site.snapshot.as_ref().map(|it| it.refs().clone());
    if old.as_ref().is_some_and(|old| old.collection != view.collection) {
        return Err(Error::OtherCollection(site.name()));
    }
    let sealed = old.as_ref().and_then(|old| old.sealed_head(&view.keys));
    let checkpoint = readable(read_checkpoint(&*storage))?.flatten();
    let signed = checkpoint.and_then(|(note, _)| site.verify(&note, &view.keys).ok());
    let is_remembered = refs.home == Some(place.to_string());
    if sealed.or(signed).is_none() && !is_remembered || view.log.size() == 0 {
        // Nothing says that this is the data set's site, so it is left to the usual checks.
        return Ok(());
    }

    let mut leaves = Leaves::of(&view)?;
    for head in [sealed, signed].into_iter().flatten() {
        check_is_known(&site, &leaves, head)?;
    }
    let is_home = old.map_or(is_remembered, |old| old.is_home);
    let seal = match &view.log.checkpoint {
        Some(checkpoint) if !is_home => {
            leaves.truncate(view.log.signed_size()?);
            checkpoint.clone()
        }
        _ => seal(&signer(data_set)?, leaves.head())?,
    };
    site.snapshot = Some(site.store.blank(Site::first_refs(&view, &leaves, is_home))?);
    view.or_borrowing(|view| site.catch_up(view, &leaves, &seal, is_home))?;

    leaves.truncate(signed.map_or(0, |head| head.size));
    tile_files(&leaves, 0)?.iter().try_for_each(|(path, bytes)| storage.write(path, bytes))?;
    if signed.is_none() {
        storage.delete(CHECKPOINT)?;
    }
    site.forget_downloads()
}

fn check_is_known(site: &Site, leaves: &Leaves, head: TreeHead) -> Result<()> {
    if head.size > leaves.texts.len() as u64 {
        Err(Error::Ahead(site.name()))
    } else if leaves.start_with(head) {
        Ok(())
    } else {
        Err(site.fork("it has other leaves"))
    }
}
