//! The server's side: what it shows of a collection's store, and how it takes an offer.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_store::Snapshot;
use attestory_store::storage::Storage;

use super::messages::{Offer, Receipt};
use crate::model::{Commit, CommitId, Error, Refs, Result, Role, Withholding, check_name, retry};
use crate::read::{DataSet, Peer};
use crate::sync::copy::Direction;
use crate::sync::receive::{Fetched, receive};
use crate::sync::source::blame_on;
use crate::write::{Transit, hear, take_listings};

/// What the names of the branches start with on which a server commits pushes of records.
pub const PUSH_BRANCHES: &str = "push/";

/// What a damaged offer is called in errors.
const OFFER: &str = "the push";

/// The state file of a remote that has the data set's branches, and none of its operator's places.
pub(crate) fn state_for_team(data_set: &DataSet) -> Result<Vec<u8>> {
    let snapshot = data_set.snapshot()?;
    let mut refs = Refs { role: Role::Remote, ..snapshot.refs().clone() };
    refs.branches.retain(|name, _| !name.starts_with(PUSH_BRANCHES));
    (refs.home, refs.merging, refs.unfinished) = Default::default();
    (refs.remotes, refs.remote_branches, refs.takes_drafts) = Default::default();
    (refs.copies, refs.forgotten, refs.pushed_to, refs.unerased) = Default::default();
    Ok(snapshot.encode_with(refs))
}

/// The files of the offer's parcel are looked for in the folder `uploads` of the data set's [`Transit`].
pub(crate) fn accept(data_set: &DataSet, offer: &Offer, uploads: &str) -> Result<Receipt> {
    offer.withholdings.iter().try_for_each(Withholding::check)?;
    offer.branches.keys().try_for_each(|name| check_branch_name(name))?;
    take_listings(data_set, &offer.secrets)?;
    hear(data_set, &offer.withholdings, true)?;

    let snapshot = data_set.snapshot()?;
    let (files, heads) =
        (Transit::of(data_set, &snapshot).below(uploads), new_heads(data_set, &snapshot, offer)?);
    if heads.is_empty() {
        return Ok(Receipt::default());
    }
    let present = files.list("segments")?;
    let is_present = |path: &String| present.iter().any(|name| *path == format!("segments/{name}"));
    let (uploaded, needed): (Vec<_>, Vec<_>) = offer.parcel.files().partition(is_present);
    if !needed.is_empty() {
        return Ok(Receipt { needed });
    }
    let taken = match retry(|| move_branches(data_set, offer, &files)).map_err(blame_on(OFFER)) {
        // Another server may have taken this very offer, and removed its files.
        Err(_) if new_heads(data_set, &data_set.snapshot()?, offer)?.is_empty() => Ok(()),
        Err(error) if !error.is_refusal() => return Err(error),
        taken => taken,
    };
    uploaded.iter().try_for_each(|path| files.delete(path))?;
    taken.map(|()| Receipt::default())
}

fn check_branch_name(name: &str) -> Result<()> {
    if name.starts_with(PUSH_BRANCHES) {
        return Err(Error::BadArgument(format!(
            "the server keeps the names that start with {PUSH_BRANCHES} for branches of its own"
        )));
    }
    check_name(name)
}

/// The offered heads that their branches do not reach yet. If there are any, the parcel must fit.
fn new_heads(
    data_set: &DataSet,
    snapshot: &Snapshot<Refs>,
    offer: &Offer,
) -> Result<BTreeMap<String, CommitId>> {
    let (view, mut heads) = (data_set.view_of(snapshot)?, BTreeMap::new());
    for (name, &head) in &offer.branches {
        let current = snapshot.refs().branches.get(name).copied();
        if !Commit::is_held(&view.objects, head)? || !view.descend(current, head)? {
            heads.insert(name.clone(), head);
        }
    }
    if !heads.is_empty() && !offer.parcel.fits(snapshot) {
        return Err(attestory_store::Error::Changed("the collection".into()).into());
    }
    Ok(heads)
}

/// The peer has the server's own log and withholdings, so an offer can add nothing to those.
fn move_branches(data_set: &DataSet, offer: &Offer, files: &Transit) -> Result<()> {
    let snapshot = data_set.snapshot()?;
    let heads = new_heads(data_set, &snapshot, offer)?;
    let objects = offer.parcel.open(Arc::new(files.clone()), &snapshot)?;
    let (view, before) = (data_set.view_of(&snapshot)?.within(&objects), snapshot.refs());
    for (name, &head) in &heads {
        if view.commit(head)?.content.is_none_or(|it| it.public_only) {
            return Err(Error::Blind(format!("the commit {head:.12}")));
        }
        if let Some(&current) = before.branches.get(name)
            && !view.descend([head], current)?
        {
            return Err(Error::WouldDropCommits {
                remote: "the server".into(),
                branch: name.clone(),
            });
        }
    }
    let peer =
        Peer { name: OFFER.into(), view, refs: Some(before.clone()), heads, wanted: Vec::new() };
    receive(data_set, &peer, Direction::Offered, &mut Fetched::default(), |refs| {
        refs.move_branches(before, &peer.heads)
    })
}
