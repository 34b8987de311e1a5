//! `push`: sends branches to a remote.

use std::collections::BTreeMap;

use attestory_store::Snapshot;

use super::copy::Direction;
use super::hosted;
use super::receive::{Fetched, receive};
use super::team::hear_teammate;
use crate::model::{CommitId, DEFAULT_REMOTE, Error, Refs, Result, Role, Withholding, retry};
use crate::read::{DataSet, Location, Peer, View, storage_at};
use crate::write::{erase_leftovers, update_refs};

/// How to push.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PushOptions {
    /// The branches to push, if not the current one.
    pub branches: Vec<String>,
    /// Whether to check all of the remote first, and mend it from this copy.
    pub repair: bool,
}

/// What a push did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pushed {
    /// What the remote got.
    pub sent: Fetched,
    /// The branches that moved there.
    pub moved: BTreeMap<String, CommitId>,
    /// What was erased here, because the remote had withheld it.
    pub withholdings: Vec<Withholding>,
}

pub(crate) fn push(
    data_set: &DataSet,
    location: &Location,
    options: &PushOptions,
) -> Result<Pushed> {
    let own = data_set.snapshot()?.refs().clone();
    let current = [own.branch.clone()];
    let branches = if options.branches.is_empty() { &current } else { &options.branches[..] };
    push_branches(data_set, location, branches)
}

/// With no branches, it only exchanges secrets and withholdings.
pub(crate) fn push_branches(
    data_set: &DataSet,
    location: &Location,
    branches: &[String],
) -> Result<Pushed> {
    let (mut pushed, own) = (Pushed::default(), data_set.snapshot()?.refs().clone());
    pushed.sent.has_drafts = true;
    branches.iter().try_for_each(|branch| own.head_of(branch).map(drop))?;
    erase_leftovers(data_set)?;

    let remote = retry(|| open_remote(data_set, location, &own))?;
    let (mut told, mut theirs) = (None, None);
    let mut send = |branches: &[String]| {
        let plan = Plan::new(data_set, &remote, branches, &mut pushed.withholdings)?;
        match location.is_hosted() {
            true => hosted::offer(data_set, &remote, location, &plan, &mut pushed.sent)?,
            false => plan.write(data_set, &remote, &mut pushed.sent)?,
        }
        told = plan.own.refs().withholdings;
        theirs = Some(plan.theirs.refs().clone());
        pushed.moved = plan.heads;
        Ok(())
    };
    let sent = retry(|| send(branches));
    // A branch that is behind must not hold back a secret or an erasure.
    if matches!(sent, Err(Error::WouldDropCommits { .. })) {
        retry(|| send(&[]))?;
    }
    sent?;
    update_refs(&data_set.past_cancelling(), |refs| {
        if refs.remotes.is_empty() {
            refs.remotes.insert(DEFAULT_REMOTE.into(), location.remembered());
        }
        refs.takes_drafts.insert(location.to_string(), true);
        // An erasure must reach the sites that only colleagues have published to.
        theirs.iter().for_each(|theirs| refs.adopt_publishing(theirs));
        if refs.withholdings == told {
            refs.unerased.remove(&location.remembered());
        }
        // No later command could open a program's own storage by its name.
        if refs.name_of(&location.remembered()).is_none() && location.can_be_remembered() {
            refs.pushed_to.insert(location.remembered());
        }
        if let Some(name) = refs.name_of(&location.remembered()) {
            refs.remote_branches.extend(
                pushed.moved.iter().map(|(branch, head)| (format!("{name}/{branch}"), *head)),
            );
        }
        Ok(())
    })?;
    Ok(pushed)
}

fn open_remote(data_set: &DataSet, location: &Location, own: &Refs) -> Result<DataSet> {
    let storage = storage_at(location)?;
    let remote = data_set.other(storage.clone());
    match Role::of(&storage)? {
        Some(Role::Site) => return Err(Role::Remote.mismatch(Role::Site, &storage)),
        Some(_) => return Ok(remote),
        None => {}
    }
    if location.is_hosted() {
        return Err(Error::NoSource(location.to_string()));
    }
    if let Location::Pack(_) = location {
        return Err(Error::WrongPlace {
            place: location.to_string(),
            found: "a place for a site",
            expected: Role::Remote.described(),
        });
    }
    // A known remote that is empty may be a share that is not mounted, so it is not made afresh.
    if own.name_of(&location.remembered()).is_some_and(|name| {
        own.remote_branches.keys().any(|it| it.split('/').next() == Some(&name))
    }) {
        return Err(Error::RemoteGone(location.to_string()));
    }
    if !own.extent.is_whole() {
        return Err(Error::NotHeld("every version, as a new remote needs".into()));
    }
    location.check_outside_sites()?;
    // Another push may be making the remote at this moment.
    if storage
        .list("")?
        .iter()
        .any(|name| !name.starts_with('.') && !name.starts_with("state") && name != "lost+found")
    {
        return Role::of(&storage)?.map_or(Err(Error::NotRemote(location.to_string())), |_| {
            open_remote(data_set, location, own)
        });
    }
    let mut refs =
        Refs::new(Role::Remote, &own.collection, data_set.view()?.keys.first(), own.salt);
    (refs.branch, refs.underlay_keys) = (own.branch.clone(), own.underlay_keys.clone());
    refs.is_private_upstream = own.is_private_upstream;
    remote.store.begin(&remote.store.empty(refs)).commit(|_| Ok::<_, Error>(()))?;
    Ok(remote)
}

/// The branches that a push is to move, as the two stores stand.
pub(super) struct Plan {
    name: String,
    pub(super) own: Snapshot<Refs>,
    pub(super) view: View,
    pub(super) theirs: Snapshot<Refs>,
    pub(super) their_view: View,
    pub(super) heads: BTreeMap<String, CommitId>,
}

impl Plan {
    /// First erases what the remote has withheld, and adds that to `heard`.
    fn new(
        data_set: &DataSet,
        remote: &DataSet,
        branches: &[String],
        heard: &mut Vec<Withholding>,
    ) -> Result<Self> {
        let (name, theirs) = (remote.store.storage().locate(""), remote.snapshot()?);
        let (before, there) = (theirs.refs(), remote.view_of(&theirs)?);
        check_is_of_team(&name, before, data_set.snapshot()?.refs())?;
        heard.extend(hear_teammate(data_set, &there)?);

        let own = data_set.snapshot()?;
        let (view, mut heads) = (data_set.view_of(&own)?, BTreeMap::new());
        for branch in branches {
            let head = own.refs().head_of(branch)?;
            match before.branches.get(branch) {
                Some(&other)
                    if !view.descend([head], other)? && !there.descend([other], head)? =>
                {
                    return Err(Error::WouldDropCommits { remote: name, branch: branch.clone() });
                }
                Some(&other) if other == head || !view.descend([head], other)? => {}
                _ => drop(heads.insert(branch.clone(), head)),
            }
        }
        Ok(Self { name, own, view, theirs, their_view: there, heads })
    }

    /// Runs `copy` with this data set as the peer, and with what it borrows if it is a partial clone.
    pub(super) fn as_peer<T>(&self, mut copy: impl FnMut(&Peer) -> Result<T>) -> Result<T> {
        self.view.or_borrowing(|view| {
            let (name, view, refs) = (self.name.clone(), view.clone(), self.own.refs().clone());
            copy(&Peer {
                name,
                view,
                refs: Some(refs),
                heads: self.heads.clone(),
                wanted: Vec::new(),
            })
        })
    }

    /// Writes to a remote in a folder or a bucket.
    fn write(&self, data_set: &DataSet, remote: &DataSet, sent: &mut Fetched) -> Result<()> {
        self.theirs.spot_check()?;
        let update = |refs: &mut Refs| {
            refs.adopt_publishing(self.own.refs());
            refs.move_branches(self.theirs.refs(), &self.heads)
        };
        let written =
            self.as_peer(|peer| receive(remote, peer, Direction::PushFrom(data_set), sent, update));
        written.map_err(|error| match error {
            Error::Recovered { site, .. } => Error::Outranked(site),
            error => error,
        })
    }
}

pub(crate) fn check_is_of_team(name: &str, remote: &Refs, own: &Refs) -> Result<()> {
    if remote.collection != own.collection {
        return Err(Error::OtherCollection(name.into()));
    }
    if remote.salt == own.salt { Ok(()) } else { Err(Error::UnequalAccess(name.into())) }
}
