//! What passes between copies before any commit does: their secrets and their withholdings.

use std::collections::BTreeSet;

use crate::model::{Error, Refs, Result, Role, Withholding, without_password};
use crate::read::{DataSet, Peer, View, storage_at};
use crate::write::{hear, hear_secrets};

/// The remotes that have a name or have been pushed to, but for those that are known to be sites.
pub(crate) fn team_remotes(refs: &Refs) -> Vec<String> {
    let places = BTreeSet::from_iter(refs.remotes.values().chain(&refs.pushed_to));
    let is_site = |place: &str| refs.takes_drafts.get(&without_password(place)) == Some(&false);
    places.into_iter().filter(|it| !is_site(it)).cloned().collect()
}

/// Takes in all the secrets that a teammate knows, and gives what was erased here because of those.
pub(super) fn hear_teammate(data_set: &DataSet, teammate: &View) -> Result<Vec<Withholding>> {
    hear_secrets(data_set, teammate)?;
    let (theirs, own) = (teammate.withholdings.get()?, data_set.view()?.withholdings.get()?);
    match theirs.all().iter().any(|it| own.lacks(it)) {
        true => hear(data_set, theirs.all(), teammate.is_owners),
        false => Ok(Vec::new()),
    }
}

/// Hears from every remote, and fails if one that has been used cannot be reached.
pub(super) fn hear_from_remotes(data_set: &DataSet) -> Result<()> {
    let refs = data_set.snapshot()?.refs().clone();
    for place in team_remotes(&refs) {
        let open = || {
            let location = data_set.place(&place)?;
            let storage = storage_at(&location)?;
            match Role::of(&storage)? {
                None if refs.has_used(&location.to_string()) => {
                    Err(Error::RemoteGone(location.to_string()))
                }
                None | Some(Role::Site) => Ok(None),
                Some(_) => {
                    let remote = data_set.other(storage);
                    let snapshot = remote.snapshot()?;
                    let theirs = snapshot.refs();
                    let is_teammate =
                        (&theirs.collection, theirs.salt) == (&refs.collection, refs.salt);
                    is_teammate.then(|| remote.view_of(&snapshot)).transpose()
                }
            }
        };
        let unheard = |cause| match cause {
            Error::Store(attestory_store::Error::Cancelled) => cause,
            cause => Error::RemoteUnheard { remote: without_password(&place), cause: cause.into() },
        };
        if let Some(teammate) = open().map_err(unheard)? {
            hear_teammate(data_set, &teammate.within(&teammate.objects.verified()))?;
        }
    }
    Ok(())
}

/// The withholdings here of which a peer's commits may still have versions.
pub(super) fn unheard_by(peer: &Peer, refs: &Refs, own: &View) -> Result<Vec<Withholding>> {
    let list = own.withholdings.get()?;
    if list.all().is_empty() {
        return Ok(Vec::new());
    }
    let (theirs, is_teammate) = (peer.view.withholdings.get()?, peer.is_teammate_of(refs));
    let logged = if is_teammate { Default::default() } else { own.log.withholdings()? };
    let is_contributor = !is_teammate && peer.refs.is_some();
    let may_have_versions = |it: &&Withholding| match theirs.has_request(it) {
        // An owner takes nothing from a contributor under an id that is closed.
        true => is_contributor && it.is_closed(),
        // Only the team hears of a record that was never released. No one else had its data, so
        // what others send once its id is open again is their own.
        false => is_teammate || it.is_closed() || logged.has_request(it),
    };
    Ok(list
        .all()
        .iter()
        .filter(|it| it.record().is_some())
        .filter(may_have_versions)
        .cloned()
        .collect())
}
