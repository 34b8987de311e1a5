//! Copies what one store lacks from another. A pull and a push are the same work, either way round.

use super::copy::{Direction, Job};
use super::log::news_from;
use super::team::{hear_teammate, unheard_by};
use crate::model::{Error, Refs, Release, Result, Withholding};
use crate::read::{DataSet, Peer};
use crate::write::{
    Transfer, erase_arrivals, erase_leftovers, hear, hear_contributor, stage_leaves,
};

/// What one copy got from another.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fetched {
    /// How many commits.
    pub commits: u64,
    /// Whether they came from a remote or a data set, and so may be drafts that no one has signed.
    pub has_drafts: bool,
    /// The releases, oldest first.
    pub releases: Vec<Release>,
    /// What it has erased, because the other had.
    pub withholdings: Vec<Withholding>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

/// Takes the peer's log, its withholdings and all behind its heads, and only then lets
/// `update` move branches.
pub(super) fn receive(
    data_set: &DataSet,
    peer: &Peer,
    direction: Direction<'_>,
    fetched: &mut Fetched,
    update: impl Fn(&mut Refs) -> Result<()>,
) -> Result<()> {
    erase_leftovers(data_set)?;
    while !receive_part(data_set, peer, direction, fetched, &update)? {}
    erase_leftovers(&data_set.past_cancelling())
}

/// Takes one step: hears of secrets, or copies up to a pause. Gives true if nothing is left to
/// do.
fn receive_part(
    data_set: &DataSet,
    peer: &Peer,
    direction: Direction<'_>,
    fetched: &mut Fetched,
    update: impl Fn(&mut Refs) -> Result<()>,
) -> Result<bool> {
    let snapshot = data_set.snapshot()?;
    let keeper = if let Direction::PushFrom(own) = direction { own } else { data_set };
    let (refs, is_pull) = (snapshot.refs(), direction.is_inward());
    check_peer(peer, refs, is_pull)?;
    let view = data_set.view_of(&snapshot)?;
    let (news, known) = (news_from(peer, &view, refs, keeper)?, view.withholdings.get()?);
    // Anyone can clone a site, so an owner takes withholdings only from its team and from the log.
    if peer.is_teammate_of(refs) {
        fetched.withholdings.extend(hear_teammate(data_set, &peer.view)?);
    } else if peer.refs.is_some() && !known.all().is_empty() {
        hear_contributor(data_set, &*peer.view.withholdings.get()?)?;
    }
    if news.withholdings.iter().any(|it| known.lacks(it)) {
        fetched.withholdings.extend(hear(data_set, &news.withholdings, false)?);
    }
    let now = data_set.snapshot()?;
    if (&now.refs().secrets, now.refs().withholdings) != (&refs.secrets, refs.withholdings) {
        return Ok(false);
    }
    // A push reads the remote's trees from its own copy, which must have the same rows erased.
    if !is_pull && peer.view.withholdings.get()?.hash_count() != known.hash_count() {
        return Err(attestory_store::Error::Changed(peer.name.clone()).into());
    }

    let transaction = data_set.store.begin(&snapshot);
    let mut next = refs.clone();
    next.extend_log(&news.texts)?;
    next.checkpoint = news.checkpoint.as_ref().map(ToString::to_string).or(next.checkpoint);
    stage_leaves(transaction.staging(), refs.log_size, &news.texts)?;
    let mut job = Job::new(peer, direction, &next, transaction.staging(), data_set)?;
    let unheard = unheard_by(peer, refs, &job.here)?;
    if !unheard.is_empty() {
        // Nothing is committed before it has been searched, and that takes whole commits.
        job.transfer.budget = u64::MAX;
    }
    job.copy(&news)?;
    if !unheard.is_empty() && !transaction.staging().keys()?.is_empty() {
        let heads = Vec::from_iter(
            peer.heads.values().copied().chain(news.releases.last().map(|it| it.commit)),
        );
        let erased = erase_arrivals(data_set, &job.here, &heads, &unheard)?;
        if !erased.is_empty() {
            fetched.withholdings.extend(erased);
            return Ok(false);
        }
    }
    let Job { commits, whole_leaves, transfer: Transfer { is_paused, unfinished, .. }, .. } = job;
    let may_bring_leftovers =
        commits > 0 && peer.refs.as_ref().is_some_and(Refs::may_have_leftovers);
    let apply = |now: &mut Refs| {
        if (now.log_size, &now.checkpoint) != (refs.log_size, &refs.checkpoint) {
            return Err(attestory_store::Error::Changed("the log".into()).into());
        }
        now.unfinished = unfinished.filter(|_| is_paused);
        now.is_swept &= !may_bring_leftovers;
        if is_paused {
            return Ok(());
        }
        (now.log_size, now.checkpoint) = (next.log_size, next.checkpoint.clone());
        now.key_changes.clone_from(&next.key_changes);
        if now.salt.is_none() && peer.view.log.size() >= now.log_size {
            now.is_made_under_rules = peer.view.is_made_under_rules;
        }
        update(now)
    };
    let mut applied = refs.clone();
    apply(&mut applied)?;
    if applied != *refs || !transaction.staging().keys()?.is_empty() {
        // This count only spares later work, so it is no reason to write by itself.
        transaction.commit(|now| apply(now).map(|()| now.whole_leaves = whole_leaves))?;
    }
    fetched.commits += commits;
    fetched.notes.extend(news.notes.into_iter().filter(|_| !is_paused));
    fetched.releases = news.releases;
    Ok(!is_paused)
}

pub(super) fn check_peer(peer: &Peer, refs: &Refs, is_pull: bool) -> Result<()> {
    let is_other_salt = refs.salt.zip(peer.salt()).is_some_and(|(own, other)| own != other);
    if peer.view.collection != refs.collection
        || peer.view.keys.first().to_string() != refs.key
        || is_other_salt
    {
        return Err(Error::OtherCollection(peer.name.clone()));
    }
    if refs.salt != peer.salt() && !(is_pull && refs.salt.is_some()) {
        return Err(Error::UnequalAccess(peer.name.clone()));
    }
    Ok(())
}
