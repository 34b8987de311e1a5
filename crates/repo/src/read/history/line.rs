//! The one line of versions that `~`, a history and a site's releases follow through the merges.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use attestory_tree::Semver;

use crate::model::{Commit, CommitId, Result};
use crate::read::view::View;

impl View {
    /// The commit before this one. Of several parents it is the one with the newest release behind
    /// it, or else one that is not of a source's branch, or else the lowest id.
    /// Commits whose version is not known are passed over.
    pub fn parent(&self, commit: &Commit) -> Result<Option<CommitId>> {
        Ok(self.commit_before(commit)?.map(|it| it.id))
    }

    /// `head`, and then each commit's [parent](Self::parent).
    pub(crate) fn line(&self, head: Commit) -> impl Iterator<Item = Result<Commit>> {
        std::iter::successors(Some(Ok(head)), |last| {
            self.commit_before(last.as_ref().ok()?).transpose()
        })
    }

    pub(super) fn commit_before(&self, commit: &Commit) -> Result<Option<Commit>> {
        // A site has no version but those of its releases, so the log is quicker than the drafts' headers.
        if self.branch.is_none()
            && let Some(base) = self.release_of(commit)?.and_then(|it| it.entry.base_semver)
            && let Some(before) = self.find_release(base)?
        {
            return self.commit(before.commit).map(Some);
        }
        let mut parents = commit.parents.clone();
        while let Some(parent) = self.chosen_parent(&parents)? {
            if self.content_of(&parent)?.is_some() {
                return Ok(Some(parent));
            }
            parents = parent.parents;
        }
        Ok(None)
    }

    fn chosen_parent(&self, ids: &[CommitId]) -> Result<Option<Commit>> {
        let mut parents = ids.iter().map(|&id| self.commit(id)).collect::<Result<Vec<_>>>()?;
        parents.sort_by_key(|it| (!it.is_uncorrected(), Reverse(it.id)));
        let Some(mut chosen) = parents.pop() else { return Ok(None) };
        for other in parents.into_iter().rev() {
            if self.has_release_beyond(&other, &chosen)? {
                chosen = other;
            }
        }
        Ok(Some(chosen))
    }

    /// Whether a release is behind `side` and not behind `other`. It reads back only to where they part.
    fn has_release_beyond(&self, side: &Commit, other: &Commit) -> Result<bool> {
        let mut is_shared = HashMap::from([(side.id, false), (other.id, true)]);
        let mut waiting = BinaryHeap::from([side, other].map(|it| (it.height, it.id)));
        // The highest comes first, so a commit is met after all that descend from it.
        while self.log.size() > 0
            && waiting.iter().any(|(_, id)| !is_shared[id])
            && let Some((_, id)) = waiting.pop()
        {
            let (commit, shared) = (self.commit(id)?, is_shared[&id]);
            if !shared && self.release_of(&commit)?.is_some() {
                return Ok(true);
            }
            for parent in commit.parents {
                if !is_shared.contains_key(&parent) {
                    waiting.push((self.commit(parent)?.height, parent));
                }
                *is_shared.entry(parent).or_default() |= shared;
            }
        }
        Ok(false)
    }

    /// The first release that has a commit behind it, if any has.
    pub(super) fn first_release_with(&self, commit: &Commit) -> Result<Option<Semver>> {
        if let Some(own) = self.release_of(commit)? {
            return Ok(Some(own.entry.semver));
        }
        let mut first = HashMap::<CommitId, Semver>::new();
        for later in self.commits(self.latest_release()?.map(|it| it.commit)) {
            let later = later?;
            if later.height <= commit.height {
                break;
            }
            let own = self.release_of(&later)?.map(|it| it.entry.semver);
            let Some(semver) = own.or(first.get(&later.id).copied()) else { continue };
            for parent in later.parents {
                first.entry(parent).and_modify(|own| *own = semver.min(*own)).or_insert(semver);
            }
        }
        Ok(first.get(&commit.id).copied())
    }
}
