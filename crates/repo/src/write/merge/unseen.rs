//! Keeps track of the private changes that a merge could not see.
//!
//! An owner's copy can merge a release from its public set alone, as a restored backup must. If
//! another copy has that release whole, a later merge with it must not mistake private changes
//! that were never received for changes that were undone.

use std::collections::BTreeMap;

use crate::model::{CommitId, Content, Error, Result};
use crate::read::{Revision, View};

/// A commit's [`unseen`](Content::unseen) releases.
type Releases = BTreeMap<CommitId, CommitId>;

pub(super) struct Unseen {
    view: View,
    ours: Revision,
    theirs: Revision,
}

impl Unseen {
    pub(super) fn of(view: &View, [ours, theirs]: [&Revision; 2]) -> Self {
        Self { view: view.clone(), ours: ours.clone(), theirs: theirs.clone() }
    }

    fn is_between(&self, commit: CommitId, seen: CommitId, release: CommitId) -> Result<bool> {
        Ok(self.view.descend([release], commit)? && !self.view.descend([seen], commit)?)
    }

    /// The newest commit, at or behind `commit`, whose private changes `side` has merged.
    fn last_seen(&self, side: &Revision, mut commit: CommitId) -> Result<CommitId> {
        loop {
            let before = commit;
            for (&release, &seen) in &side.content.unseen {
                if self.is_between(commit, seen, release)? && self.view.descend([commit], seen)? {
                    commit = seen;
                }
            }
            if commit == before {
                return Ok(commit);
            }
        }
    }

    /// Whether one side has private changes up to the merge base that the other has not seen.
    pub(super) fn sets_apart(&self, base: CommitId) -> Result<bool> {
        Ok(!self.theirs.content.public_only
            && self.last_seen(&self.ours, base)? != self.last_seen(&self.theirs, base)?)
    }

    /// A merge base as both sides know it: its public set, and the last private one that both saw.
    pub(super) fn base(&self, id: CommitId) -> Result<Revision> {
        let revision = |id| match self.view.revision(id) {
            Err(Error::NotHeld(_)) => Err(Error::BaseNotHeld(id)),
            revision => revision,
        };
        let (mut base, seen) =
            (revision(id)?, self.last_seen(&self.theirs, self.last_seen(&self.ours, id)?)?);
        if seen != id && !self.theirs.content.public_only {
            let seen = revision(seen)?;
            base.version.private = seen.version.private;
            base.content =
                Content { version: base.content.version, public_only: true, ..seen.content };
        }
        Ok(base)
    }

    /// The newest release that their side brings from its public set alone, if it brings one.
    pub(super) fn arriving(&self) -> Result<Option<CommitId>> {
        for release in self.view.releases().rev().take_while(|_| self.theirs.content.public_only) {
            let commit = release?.commit;
            if self.view.descend([self.ours.commit.id], commit)? {
                break;
            }
            if self.view.descend([self.theirs.commit.id], commit)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// What a merge from these bases leaves unseen.
    pub(super) fn after_merge(&self, bases: &[CommitId]) -> Result<Releases> {
        let mut unseen = Releases::from_iter(self.arriving()?.zip(bases.first().copied()));
        for (side, other) in [(&self.ours, &self.theirs), (&self.theirs, &self.ours)] {
            for (&release, &(mut seen)) in &side.content.unseen {
                let may_know =
                    !other.content.public_only && !other.content.unseen.contains_key(&release);
                for &base in bases.iter().filter(|_| may_know) {
                    let by_other = self.last_seen(other, base)?;
                    if self.view.descend([by_other], release)? {
                        seen = release;
                    } else if self.is_between(by_other, seen, release)? {
                        seen = by_other;
                    }
                }
                if let Some(&known) = unseen.get(&release)
                    && self.view.descend([known], seen)?
                {
                    seen = known;
                }
                unseen.insert(release, seen);
            }
        }
        unseen.retain(|release, seen| release != seen);
        Ok(unseen)
    }
}
