//! `pull`: fetches what is new, and merges it.

use attestory_formats::advice::{setting, step};
use attestory_formats::advise;
use std::collections::BTreeMap;

use super::copy::Direction;
use super::receive::{Fetched, receive};
use super::remotes::remote_name;
use super::source::{Source, blame};
use super::unchanged::has_nothing_new;
use super::underlay::receive_releases;
use crate::model::{CommitId, Error, FIRST_BRANCH, Refs, Result, retry};
use crate::read::{DataSet, Location, Peer, View};
use crate::write::{Author, MergeOptions, Merged, erase_leftovers, merge, update_refs};

/// How to pull.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PullOptions {
    /// The branch to merge, if not the one with the current branch's name.
    pub branch: Option<String>,
    /// Whether to take unsigned drafts from a place that is not known to have them, from now on.
    pub drafts: bool,
    /// Whether to stop short of merging.
    pub fetch_only: bool,
    /// A tlog-policy whose witnesses must have cosigned, from now on.
    pub policy: Option<String>,
    /// How to merge.
    pub merge: MergeOptions,
}

/// What a pull did.
#[non_exhaustive]
pub struct Pulled {
    /// What came.
    pub fetched: Fetched,
    /// How the merge went, if there was a branch to merge.
    pub merged: Option<Merged>,
}

pub(crate) fn pull(
    data_set: &DataSet,
    location: &Location,
    options: &PullOptions,
    author: &Author,
) -> Result<Pulled> {
    if let Some(policy) = &options.policy {
        policy.parse::<attestory_tlog::Policy>()?;
        update_refs(data_set, |refs| {
            refs.policy = Some(policy.clone());
            Ok(())
        })?;
    }
    let snapshot = data_set.snapshot()?;
    let (refs, view) = (snapshot.refs(), data_set.view_of(&snapshot)?);
    refs.check_not_merging()?;
    let open = || open_source(location, refs, &view, options);
    // The site is not opened unless it has something new, or a merge needs more of it.
    let mut source = (!has_nothing_new(location, refs, &view)?).then(open).transpose()?;
    let (wanted, heads) = match &source {
        Some(Source::Store(peer)) if peer.refs.is_some() => {
            (refs.branch.as_str(), Vec::from_iter(peer.heads.keys().cloned()))
        }
        _ => (FIRST_BRANCH, vec![FIRST_BRANCH.into()]),
    };
    let wanted = options.branch.as_deref().unwrap_or(wanted);
    let mut fetched = match &source {
        Some(source) => fetch(data_set, location, source)?,
        None => erase_leftovers(data_set).map(|()| Fetched::default())?,
    };
    if let Err(error) = data_set.snapshot()?.spot_check().map_err(Error::from) {
        let note = advise!(
            "{}; a pull does not mend this copy, and {} does",
            error.to_string(),
            step("repair")
        );
        fetched.notes.extend(error.is_damage().then(|| note.worded(&*data_set.wording)));
    }

    let remote = remote_name(refs, location);
    fetched.notes.extend(stale_branches_note(data_set, refs, &remote)?);
    if options.fetch_only || refs.branches.is_empty() {
        return Ok(Pulled { fetched, merged: None });
    }
    if heads.iter().any(|head| head == wanted) {
        let (borrower, rev) =
            (data_set.clone().with_source(location.clone()), format!("{remote}/{wanted}"));
        loop {
            match (merge(&borrower, &rev, &options.merge, author), &mut source) {
                // A shallow clone fetches the merge base that it left out.
                (Err(Error::BaseNotHeld(_)), None) => source = Some(open()?),
                (Err(Error::BaseNotHeld(base)), Some(source)) => {
                    match source {
                        Source::Store(peer) if !peer.wanted.contains(&base) => {
                            peer.wanted.push(base)
                        }
                        _ => return Err(Error::BaseNotHeld(base)),
                    }
                    match fetch(data_set, location, source) {
                        Err(Error::BadSource(..)) => return Err(Error::BaseNotHeld(base)),
                        deepened => drop(deepened?),
                    }
                }
                (merged, _) => {
                    let merged = merged?;
                    let is_main = location.is_hosted() && refs.branch == FIRST_BRANCH;
                    if is_main && matches!(merged, Merged::Done(_)) {
                        fetched.notes.extend(unmerged_release_note(data_set)?);
                    }
                    return Ok(Pulled { merged: Some(merged), fetched });
                }
            }
        }
    }
    if options.branch.is_some() {
        return Err(Error::NoBranch(format!("{remote}/{wanted}")));
    }
    let fact = format!("{location} has no branch {wanted}, so nothing was merged");
    let note = advise!("{}; choose one with {}: {}", fact, setting("branch"), heads.join(", "));
    fetched.notes.push(note.worded(&*data_set.wording));
    Ok(Pulled { fetched, merged: None })
}

/// Names the other branches that this pull has left behind the remote's, since it moves only one.
fn stale_branches_note(data_set: &DataSet, before: &Refs, remote: &str) -> Result<Option<String>> {
    let now = data_set.snapshot()?.refs().remote_branches.clone();
    let is_left_behind = |(name, head): &(&String, &CommitId)| {
        let theirs = format!("{remote}/{name}");
        **name != before.branch
            && before.remote_branches.get(&theirs) == Some(head)
            && now.get(&theirs).is_some_and(|it| it != *head)
    };
    let names =
        Vec::from_iter(before.branches.iter().filter(is_left_behind).map(|(name, _)| &**name));
    Ok(names.first().map(|first| {
        format!("these branches have new commits there, and have not moved here: {}; name the remote's, as in {remote}/{first}", names.join(", "))
    }))
}

/// A server releases a push of records without moving any branch that has drafts.
fn unmerged_release_note(data_set: &DataSet) -> Result<Option<String>> {
    let view = data_set.past_cancelling().view()?;
    let Some(latest) = view.latest_release()? else { return Ok(None) };
    let note = advise!(
        "the last release is not on this branch, and {} brings it in",
        step("merge").on(latest.entry.semver)
    );
    Ok((!view.descend([view.head_id()?], latest.commit)?).then(|| note.worded(&*data_set.wording)))
}

fn open_source(
    location: &Location,
    refs: &Refs,
    view: &View,
    options: &PullOptions,
) -> Result<Source> {
    let pending = refs.salt.map(|_| Peer::with_pending_releases(location, &view.keys));
    let source = pending.transpose().and_then(|pending| match pending.flatten() {
        Some(peer) => Ok(Source::Store(peer.into())),
        None => Source::open(location, &refs.policy()?, Some(&refs.collection)),
    });
    let source = source.map_err(blame(location))?;
    if source.has_drafts() && !options.drafts && !expects_drafts(refs, location, &source) {
        return Err(Error::Unsigned(location.to_string()));
    }
    Ok(source)
}

/// Brings in what the source has, under its name. A clone also gets its first branches.
pub(super) fn fetch(data_set: &DataSet, location: &Location, source: &Source) -> Result<Fetched> {
    let record = |refs: &mut Refs, heads: &BTreeMap<String, CommitId>, current: &str| {
        refs.set_remote_branches(&remote_name(refs, location), heads);
        refs.takes_drafts.insert(location.to_string(), source.has_drafts());
        if refs.branches.is_empty() {
            refs.branches.clone_from(heads);
            let names = || heads.keys();
            refs.branch = names()
                .find(|name| *name == current)
                .or(names().next())
                .cloned()
                .unwrap_or_default();
        }
    };
    let mut fetched = Fetched { has_drafts: source.has_drafts(), ..Fetched::default() };
    let attempt = || match source {
        Source::Store(peer) => receive(data_set, peer, Direction::Pull, &mut fetched, |refs| {
            record(refs, &peer.heads, peer.view.branch().unwrap_or(FIRST_BRANCH));
            peer.refs.iter().for_each(|other| refs.adopt_publishing(other));
            Ok(())
        }),
        Source::Underlay(repository) => {
            let head = receive_releases(data_set, repository, &mut fetched)?;
            fetched.commits = fetched.releases.len() as u64;
            update_refs(data_set, |refs| {
                record(refs, &[(FIRST_BRANCH.into(), head)].into(), FIRST_BRANCH);
                Ok(())
            })
        }
    };
    retry(attempt).map_err(|error| {
        let own =
            error.is_damage().then(|| data_set.snapshot().ok()?.check().ok()?.pop()).flatten();
        own.map_or_else(|| blame(location)(error), Error::from)
    })?;
    Ok(fetched)
}

/// A host that has been a site must not slip in forged commits by calling itself a remote.
fn expects_drafts(refs: &Refs, location: &Location, source: &Source) -> bool {
    let (place, is_owner) = (location.to_string(), refs.salt.is_some());
    let is_team = is_owner && matches!(source, Source::Store(peer) if peer.salt() == refs.salt);
    let by_default =
        is_owner && !matches!(location, Location::Web(_)) && refs.home.as_ref() != Some(&place);
    is_team || refs.takes_drafts.get(&place).copied().unwrap_or(by_default)
}
