//! Commits, and the ways to walk and to name them.

mod at_date;
mod dates;
mod line;
mod of_type;
mod returned;
mod revision;

use std::collections::{BinaryHeap, HashSet};

pub(crate) use self::dates::KnownDates;
pub use self::of_type::{Event, Placed, TypeHistory, TypeStep};
pub use self::revision::Revision;
use super::view::View;
use crate::model::{Commit, CommitId, Result};

impl View {
    /// The commit with this id.
    pub fn commit(&self, id: CommitId) -> Result<Commit> {
        Commit::load(&self.objects, id)
    }

    /// The commits behind `heads`, each before its parents. Only as many are read as are taken.
    pub fn commits<I: IntoIterator<Item = CommitId>>(
        &self,
        heads: I,
    ) -> impl Iterator<Item = Result<Commit>> + use<I> {
        let (objects, mut waiting) = (self.objects.clone(), Vec::from_iter(heads));
        let (mut queue, mut seen) = (BinaryHeap::new(), HashSet::new());
        std::iter::from_fn(move || {
            while let Some(id) = waiting.pop() {
                match seen.insert(id).then(|| Commit::load(&objects, id)) {
                    Some(Ok(commit)) => queue.push(Newest(commit)),
                    Some(Err(error)) => return Some(Err(error)),
                    None => {}
                }
            }
            let Newest(commit) = queue.pop()?;
            waiting.extend(&commit.parents);
            Some(Ok(commit))
        })
    }

    /// The head of every branch, here or on a remote, the last release's commit, and what is being merged.
    pub fn heads(&self) -> Result<Vec<CommitId>> {
        Ok(self
            .branches
            .values()
            .chain(self.remote_branches.values())
            .copied()
            .chain(self.merging)
            .chain(self.latest_release()?.map(|release| release.commit))
            .collect())
    }

    /// The same, with the current branch's first if there is one.
    pub(crate) fn heads_from_current(&self) -> Result<Vec<CommitId>> {
        Ok(self.head_id().ok().into_iter().chain(self.heads()?).collect())
    }

    /// The newest commit that is behind both, and whose version is known.
    pub(crate) fn merge_base(&self, a: CommitId, b: CommitId) -> Result<Revision> {
        let behind_a = self.commits([a]).map(|commit| Ok(commit?.id));
        let behind_a = behind_a.collect::<Result<HashSet<_>>>()?;
        let mut last = b;
        for commit in self.commits([b]) {
            let commit = commit?;
            last = commit.id;
            if behind_a.contains(&last) && self.version_of(&commit)?.is_some() {
                break;
            }
        }
        self.revision(last)
    }

    /// Whether `ancestor` is one of `heads` or is behind one.
    pub(crate) fn descend(
        &self,
        heads: impl IntoIterator<Item = CommitId>,
        ancestor: CommitId,
    ) -> Result<bool> {
        if !Commit::is_held(&self.objects, ancestor)? {
            return Ok(false);
        }
        let height = self.commit(ancestor)?.height;
        for commit in self.commits(heads) {
            let commit = commit?;
            if commit.id == ancestor || commit.height < height {
                return Ok(commit.id == ancestor);
            }
        }
        Ok(false)
    }

    /// The commits behind `heads` for which `is_missing` holds, each after its parents.
    /// The walk stops at those for which it does not.
    pub(crate) fn missing_commits(
        &self,
        heads: &[CommitId],
        is_missing: impl Fn(CommitId) -> Result<bool>,
    ) -> Result<Vec<Commit>> {
        // Depth first, since the heights that another store gives are not to be trusted.
        let (mut ordered, mut seen) = (Vec::new(), std::collections::HashSet::new());
        let mut stack: Vec<(CommitId, Option<Commit>)> =
            heads.iter().map(|&id| (id, None)).collect();
        while let Some((id, expanded)) = stack.pop() {
            if expanded.is_some() {
                ordered.extend(expanded);
            } else if seen.insert(id) && is_missing(id)? {
                let commit = self.commit(id)?;
                let parents = commit.parents.clone();
                stack.push((id, Some(commit)));
                stack.extend(parents.into_iter().map(|parent| (parent, None)));
            }
        }
        Ok(ordered)
    }
}

struct Newest(Commit);

impl Newest {
    fn rank(&self) -> (u64, &Option<String>, CommitId) {
        (self.0.height, &self.0.time, self.0.id)
    }
}

impl Ord for Newest {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Newest {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Newest {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Newest {}
