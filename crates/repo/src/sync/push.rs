use std::collections::BTreeMap;

use super::receive::Direction;
use super::source::{Peer, storage_at};
use super::{DEFAULT_REMOTE, Fetched};
use crate::erase::Word;
use crate::error::retry;
use crate::refs::{Refs, Role};
use crate::{CommitId, Error, Location, Repo, Result, Withholding};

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

impl Repo {
    /// Sends branches, with their drafts and private sets, to a remote or another data set. An empty
    /// place becomes a remote, and the first one pushed to is remembered as `origin`.
    pub fn push(&self, location: &Location, options: &PushOptions) -> Result<Pushed> {
        let (mut pushed, own) = (
            Pushed {
                sent: Fetched { has_drafts: true, ..Fetched::default() },
                ..Pushed::default()
            },
            self.snapshot()?.refs().clone(),
        );
        let branches = if options.branches.is_empty() {
            vec![own.branch.clone()]
        } else {
            options.branches.clone()
        };
        branches.iter().try_for_each(|branch| own.head_of(branch).map(drop))?;
        self.erase_leftovers(false)?;
        if options.repair {
            pushed.sent.notes = self.repair_remote(location, &own)?;
        }
        let remote = retry(|| self.open_remote(location, &own))?;
        retry(|| self.push_to(&remote, &branches, &mut pushed))?;
        self.update_refs(|refs| {
            if refs.remotes.is_empty() {
                refs.remotes.insert(DEFAULT_REMOTE.into(), location.to_string());
            }
            refs.takes_drafts.insert(location.to_string(), true);
            if let Some(name) = refs.name_of(location) {
                refs.remote_branches.extend(
                    pushed.moved.iter().map(|(branch, head)| (format!("{name}/{branch}"), *head)),
                );
            }
            Ok(())
        })?;
        Ok(pushed)
    }

    fn repair_remote(&self, location: &Location, own: &Refs) -> Result<Vec<String>> {
        let storage = storage_at(location)?;
        if storage.list("segments")?.is_empty() && storage.read_range("state", 0..1)?.is_none() {
            return Ok(Vec::new());
        }
        if storage.read_range("checkpoint", 0..1)?.is_some() {
            return Err(Role::Remote.mismatch(Role::Site, &storage));
        }
        let remote = Self::in_storage(storage).with_progress(self.progress.clone());
        if let Ok(snapshot) = remote.snapshot() {
            check_is_of_team(&location.to_string(), snapshot.refs(), own)?;
        }
        let repaired = remote
            .with_source(Location::Storage(self.store.storage().clone()))
            .repair_as(Role::Remote)?;
        match repaired.checked.problems.into_iter().next() {
            Some(problem) => Err(Error::damaged(
                location,
                format_args!("cannot be mended from this copy: {problem}"),
            )),
            None => Ok(Vec::from_iter(
                repaired.found.iter().map(|problem| format!("mended: {problem}")),
            )),
        }
    }

    fn open_remote(&self, location: &Location, own: &Refs) -> Result<Self> {
        let storage = storage_at(location)?;
        let remote = Self::in_storage(storage.clone()).with_progress(self.progress.clone());
        match Role::of(&storage)? {
            Some(Role::Site) => return Err(Role::Remote.mismatch(Role::Site, &storage)),
            Some(_) => return Ok(remote),
            None => {}
        }
        if let Location::Pack(_) = location {
            return Err(Error::WrongPlace {
                place: location.to_string(),
                found: "a place for a site",
                expected: Role::Remote.described(),
            });
        }
        // It may be a share that is not mounted.
        if own.name_of(location).is_some_and(|name| {
            own.remote_branches.keys().any(|it| it.split('/').next() == Some(&name))
        }) {
            return Err(Error::RemoteGone(location.to_string()));
        }
        if !own.extent.is_whole() {
            return Err(Error::NotHeld("every version, as a new remote needs".into()));
        }
        location.check_outside_sites()?;
        // Another push may be making the remote at this moment.
        if storage.list("")?.iter().any(|name| {
            !name.starts_with('.') && !name.starts_with("state") && name != "lost+found"
        }) {
            return Role::of(&storage)?.map_or(Err(Error::NotRemote(location.to_string())), |_| {
                self.open_remote(location, own)
            });
        }
        let mut refs = Refs::new(Role::Remote, &own.collection, &self.view()?.key, own.salt);
        (refs.branch, refs.underlay_keys) = (own.branch.clone(), own.underlay_keys.clone());
        refs.is_private = own.is_private;
        remote.store.begin(&remote.store.empty(refs)).commit(|_| Ok::<_, Error>(()))?;
        Ok(remote)
    }

    fn push_to(&self, remote: &Self, branches: &[String], pushed: &mut Pushed) -> Result<()> {
        let (name, snapshot) = (remote.store.storage().locate(""), remote.snapshot()?);
        let (before, there, mut own) =
            (snapshot.refs(), remote.view_of(&snapshot)?, self.snapshot()?);
        check_is_of_team(&name, before, own.refs())?;
        snapshot.spot_check()?;
        let word = if before.salt.is_some() { Word::Team } else { Word::Log };
        pushed.withholdings.extend(self.hear(there.withheld.get()?.all(), word)?);
        own = self.snapshot()?;

        let (view, mut heads) = (self.view_of(&own)?, BTreeMap::new());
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
        let update = |refs: &mut Refs| {
            if let Some(moved) =
                heads.keys().find(|it| refs.branches.get(*it) != before.branches.get(*it))
            {
                return Err(Error::BranchMoved(moved.clone()));
            }
            if heads.contains_key(&refs.branch) {
                refs.check_not_merging()?;
            }
            refs.branches.extend(heads.clone());
            refs.adopt_publishing(own.refs());
            Ok(())
        };
        view.or_borrowing(|view| {
            let (name, view, refs) = (name.clone(), view.clone(), Some(own.refs().clone()));
            let peer = Peer { name, view, refs, heads: heads.clone(), wanted: Vec::new() };
            remote.receive(&peer, Direction::PushFrom(self), &mut pushed.sent, update)
        })?;
        pushed.moved = heads;
        Ok(())
    }
}

fn check_is_of_team(name: &str, remote: &Refs, own: &Refs) -> Result<()> {
    if remote.collection != own.collection {
        return Err(Error::OtherCollection(name.into()));
    }
    if remote.salt == own.salt { Ok(()) } else { Err(Error::UnequalAccess(name.into())) }
}
