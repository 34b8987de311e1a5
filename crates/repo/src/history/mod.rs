//! Commits, and the ways to walk and to name them.

mod commit;
mod former_keys;
mod record;
mod revision;

use std::collections::{BinaryHeap, HashSet};

pub(crate) use commit::{ALGORITHM, Content, Signature, is_default, now};
pub use commit::{Commit, CommitId};
pub use record::Event;
pub use revision::Revision;

use crate::{Result, View};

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
