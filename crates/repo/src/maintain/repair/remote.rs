//! `push --repair`: mends a remote from this copy.

use super::repair_as;
use crate::model::{Error, Refs, Result, Role};
use crate::read::{DataSet, Location, storage_at};
use crate::sync::{PushOptions, Pushed, check_is_of_team, push};
use crate::write::erase_leftovers;

/// Checks all of the remote and mends it, and then pushes.
pub(crate) fn repair_and_push(
    data_set: &DataSet,
    location: &Location,
    options: &PushOptions,
) -> Result<Pushed> {
    if location.is_hosted() {
        return Err(Error::NotOnServer("repair the store"));
    }
    let own = data_set.snapshot()?.refs().clone();
    options.branches.iter().try_for_each(|branch| own.head_of(branch).map(drop))?;
    erase_leftovers(data_set)?;
    let mended = repair_remote(data_set, location, &own)?;
    let mut pushed = push(data_set, location, options)?;
    pushed.sent.notes.splice(..0, mended);
    Ok(pushed)
}

fn repair_remote(data_set: &DataSet, location: &Location, own: &Refs) -> Result<Vec<String>> {
    let storage = storage_at(location)?;
    if storage.list("segments")?.is_empty() && storage.read_range("state", 0..1)?.is_none() {
        return Ok(Vec::new());
    }
    if storage.read_range("checkpoint", 0..1)?.is_some() {
        return Err(Role::Remote.mismatch(Role::Site, &storage));
    }
    let remote = data_set.other(storage);
    if let Ok(snapshot) = remote.snapshot() {
        check_is_of_team(&location.to_string(), snapshot.refs(), own)?;
    }
    let own = Location::Storage(data_set.store.storage().clone());
    let repaired = repair_as(&remote.with_source(own), Role::Remote)?;
    match repaired.checked.problems.into_iter().next() {
        Some(problem) => Err(Error::damaged(
            location,
            format_args!("cannot be mended from this copy: {problem}"),
        )),
        None => {
            Ok(Vec::from_iter(repaired.found.iter().map(|problem| format!("mended: {problem}"))))
        }
    }
}
