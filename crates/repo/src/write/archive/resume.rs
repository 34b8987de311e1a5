//! Which of an archive's snapshots a branch has already. Each commit says which one it came from.

use std::collections::HashSet;

use super::{Content, Outcome, Snapshot};
use crate::model::{AsOf, Commit, CommitId, Result, Taken};
use crate::read::View;

/// What earlier runs took of one archive.
#[derive(Default)]
pub(super) struct Earlier {
    /// The commit of the last snapshot, and what it says of that.
    pub(super) last: Option<(Commit, Taken)>,
    /// Whether a run has come to its newest snapshot, or a release has its type.
    pub(super) is_established: bool,
    /// The dates of the snapshots that were committed, or were found to change nothing.
    dates: HashSet<AsOf>,
    /// The date of the last release with this type that came from a site, which does not say what it took.
    released: Option<AsOf>,
}

impl Earlier {
    pub(super) fn find(view: &View, head: CommitId, series: &str) -> Result<Self> {
        let released = view.latest_release()?.map(|it| view.version_if_held(it.entry.version_hash));
        let is_established =
            released.transpose()?.flatten().is_some_and(|it| it.find_type(series).is_some());
        let mut earlier = Self { is_established, ..Self::default() };
        for commit in view.commits([head]) {
            let commit = commit?;
            if let Some(taken) = commit.taken().into_iter().find(|it| it.series == series) {
                earlier.dates.extend(taken.unchanged.iter().cloned().chain(commit.as_of.clone()));
                earlier.is_established |= taken.newest;
                earlier.last.get_or_insert((commit, taken));
            } else if commit.is_header_only()
                && earlier.released.is_none()
                && let Some(release) = view.release_of(&commit)?
                && let Some(version) = view.version_if_held(release.entry.version_hash)?
                && version.find_type(series).is_some()
            {
                earlier.released = view.type_as_of(&commit, series)?;
            }
        }
        Ok(earlier)
    }

    /// The outcomes of the snapshots up to the last one that was taken.
    pub(super) fn outcomes(&self, snapshots: &[&Snapshot]) -> Result<Vec<Outcome>> {
        let Some((Commit { as_of: Some(date), .. }, taken)) = &self.last else {
            let is_released = |it: &&&Snapshot| Some(&it.as_of) <= self.released.as_ref();
            return Ok(snapshots.iter().take_while(is_released).map(|_| Outcome::Older).collect());
        };
        let is_it =
            |it: &&Snapshot| matches!(&it.content, Content::Git(blob) if blob.commit == taken.id);
        // A shallow or a rewritten repository lacks that commit, so then the dates tell.
        let mut count = match snapshots.iter().position(is_it) {
            Some(position) => position + 1,
            None => snapshots
                .iter()
                .rposition(|it| it.as_of <= *date || self.dates.contains(&it.as_of))
                .map_or(0, |position| position + 1),
        };
        if let Some(last) = snapshots[..count].last() {
            // The clock of git's newest commit can be wrong, so that is taken unless its date was.
            let is_unseen = matches!(last.content, Content::Git(_))
                && count == snapshots.len()
                && !self.dates.contains(&last.as_of);
            count -= usize::from(is_unseen || last.as_of == *date && last.id()? != taken.id);
        }
        let outcome = |it: &&Snapshot| {
            if self.dates.contains(&it.as_of) { Outcome::Known } else { Outcome::Older }
        };
        Ok(snapshots[..count].iter().map(outcome).collect())
    }
}
