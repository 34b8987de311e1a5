use std::collections::BTreeMap;

use super::receive::Direction;
use super::source::{Source, blame};
use super::{Fetched, UNNAMED_REMOTE};
use crate::error::retry;
use crate::refs::{FIRST_BRANCH, Refs};
use crate::{Author, CommitId, Error, Location, MergeOptions, Merged, Repo, Result};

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

impl Repo {
    /// Fetches what is new at `location`, verifies it, and merges it into the current branch.
    /// A site's last release stands for every branch.
    pub fn pull(
        &self,
        location: &Location,
        options: &PullOptions,
        author: &Author,
    ) -> Result<Pulled> {
        if let Some(policy) = &options.policy {
            policy.parse::<attestory_tlog::Policy>()?;
            self.update_refs(|refs| {
                refs.policy = Some(policy.clone());
                Ok(())
            })?;
        }
        let snapshot = self.snapshot()?;
        let (refs, view) = (snapshot.refs(), self.view_of(&snapshot)?);
        refs.check_not_merging()?;
        let pending = refs.salt.map(|_| Source::with_pending_releases(location, &view.key));
        let source = pending.transpose().and_then(|pending| match pending.flatten() {
            Some(source) => Ok(source),
            None => Source::open(location, &refs.policy(&view.key)?, Some(&refs.collection)),
        });
        let mut source = source.map_err(blame(location))?;
        if source.has_drafts() && !options.drafts && !refs.expects_drafts(location, &source) {
            return Err(Error::Unsigned(location.to_string()));
        }
        let (wanted, heads) = match &source {
            Source::Store(peer) if peer.refs.is_some() => {
                (refs.branch.as_str(), Vec::from_iter(peer.heads.keys().cloned()))
            }
            _ => (FIRST_BRANCH, vec![FIRST_BRANCH.into()]),
        };
        let wanted = options.branch.as_deref().unwrap_or(wanted);
        let mut fetched = self.fetch(location, &source)?;
        if let Err(error) = self.snapshot()?.spot_check().map_err(Error::from) {
            fetched.notes.extend(error.is_damage().then(|| {
                format!(
                    "{error}; a pull does not mend this copy, and `attestory fsck --repair` does"
                )
            }));
        }

        let remote = refs.name_of(location).unwrap_or(UNNAMED_REMOTE.into());
        if options.fetch_only || refs.branches.is_empty() {
            return Ok(Pulled { fetched, merged: None });
        }
        if heads.iter().any(|head| head == wanted) {
            let (repo, rev) =
                (self.clone().with_source(location.clone()), format!("{remote}/{wanted}"));
            loop {
                match (repo.merge(&rev, &options.merge, author), &mut source) {
                    // A shallow clone fetches the merge base that it left out.
                    (Err(Error::BaseNotHeld(base)), Source::Store(peer))
                        if !peer.wanted.contains(&base) =>
                    {
                        peer.wanted.push(base);
                        match self.fetch(location, &source) {
                            Err(Error::BadSource(..)) => return Err(Error::BaseNotHeld(base)),
                            deepened => drop(deepened?),
                        }
                    }
                    (merged, _) => return Ok(Pulled { merged: Some(merged?), fetched }),
                }
            }
        }
        if options.branch.is_some() {
            return Err(Error::NoBranch(format!("{remote}/{wanted}")));
        }
        fetched.notes.push(format!("{location} has no branch {wanted}, so nothing was merged; choose one with --branch: {}", heads.join(", ")));
        Ok(Pulled { fetched, merged: None })
    }

    /// Brings in what the source has, under its name. A clone also gets its first branches.
    pub(super) fn fetch(&self, location: &Location, source: &Source) -> Result<Fetched> {
        let record = |refs: &mut Refs, heads: &BTreeMap<String, CommitId>, current: &str| {
            refs.set_remote_branches(
                &refs.name_of(location).unwrap_or(UNNAMED_REMOTE.into()),
                heads,
            );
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
            Source::Store(peer) => self.receive(peer, Direction::Pull, &mut fetched, |refs| {
                record(refs, &peer.heads, peer.view.branch().unwrap_or(FIRST_BRANCH));
                peer.refs.iter().for_each(|other| refs.adopt_publishing(other));
                Ok(())
            }),
            Source::Underlay(repository) => {
                let head = self.receive_releases(repository, &mut fetched)?;
                fetched.commits = fetched.releases.len() as u64;
                self.update_refs(|refs| {
                    record(refs, &[(FIRST_BRANCH.into(), head)].into(), FIRST_BRANCH);
                    Ok(())
                })
            }
        };
        retry(attempt).map_err(|error| {
            let own =
                error.is_damage().then(|| self.snapshot().ok()?.check().ok()?.pop()).flatten();
            own.map_or_else(|| blame(location)(error), Error::from)
        })?;
        Ok(fetched)
    }
}

impl Refs {
    /// A host that has been a site must not slip in forged commits by calling itself a remote.
    fn expects_drafts(&self, location: &Location, source: &Source) -> bool {
        let (place, is_owner) = (location.to_string(), self.salt.is_some());
        let is_team = is_owner && matches!(source, Source::Store(peer) if peer.salt() == self.salt);
        let by_default =
            is_owner && !matches!(location, Location::Web(_)) && self.home.as_ref() != Some(&place);
        is_team || self.takes_drafts.get(&place).copied().unwrap_or(by_default)
    }

    /// Owners share where and how they publish, so that a fresh clone of a remote can.
    pub(super) fn adopt_publishing(&mut self, other: &Self) {
        if self.salt.is_some() && self.salt == other.salt {
            self.home = self.home.take().or(other.home.clone());
            self.policy = self.policy.take().or(other.policy.clone());
        }
    }
}
