//! The dates of commits, and the commit that a date names.

use std::collections::{BinaryHeap, HashSet};

use crate::model::{AsOf, Commit, CommitId, Error, Result};
use crate::read::view::View;

impl View {
    /// When a commit's data was true, as its author claims: the date that was given, or else the
    /// commit's time. A clean merge has neither, and takes the later of its sides' dates.
    pub fn as_of(&self, commit: &Commit) -> Result<Option<AsOf>> {
        if let Some(own) = self.own_date(commit)? {
            return Ok(Some(own));
        }
        let (mut waiting, mut seen, mut latest) = (vec![commit.clone()], HashSet::new(), None);
        while let Some(merge) = waiting.pop().filter(|_| !commit.is_header_only()) {
            for parent in merge.parents.into_iter().filter(|&id| seen.insert(id)) {
                let parent = self.commit(parent)?;
                match self.own_date(&parent)? {
                    None => waiting.push(parent),
                    date => latest = latest.max(date),
                }
            }
        }
        Ok(latest)
    }

    fn own_date(&self, commit: &Commit) -> Result<Option<AsOf>> {
        if commit.is_header_only() {
            return Ok(self.release_of(commit)?.and_then(|release| release.date()));
        }
        Ok(commit.as_of.clone().or_else(|| commit.time.as_ref()?.parse().ok()))
    }

    /// The last release of a site, or the last commit of the current branch, whose date is not after `end`.
    pub(super) fn last_as_of(&self, end: &AsOf, text: &str) -> Result<CommitId> {
        let mut earliest = None::<AsOf>;
        let mut is_early_enough = |date: &Option<AsOf>| {
            earliest = earliest.take().into_iter().chain(date.clone()).min();
            date.as_ref().is_some_and(|date| date <= end)
        };
        let found = if self.branch.is_some() {
            self.last_commit(is_early_enough)?
        } else {
            let mut releases = self.releases().rev();
            let found =
                releases.find(|it| it.as_ref().map_or(true, |it| is_early_enough(&it.date())));
            found.transpose()?.map(|release| release.commit)
        };
        found.ok_or_else(|| Error::NothingAsOf { date: text.into(), earliest })
    }

    /// Each line of history can have a last commit that fits. Of those, it is the one with the latest date.
    fn last_commit(&self, mut fits: impl FnMut(&Option<AsOf>) -> bool) -> Result<Option<CommitId>> {
        let head = self.commit(self.head_id()?)?;
        let (mut waiting, mut seen) = (BinaryHeap::from([(head.height, head.id)]), HashSet::new());
        let mut lasts = Vec::<(Option<AsOf>, CommitId)>::new();
        // The highest comes first, so a commit is met after all that descend from it.
        while let Some((_, id)) = waiting.pop() {
            if self.descend(lasts.iter().map(|(_, last)| *last), id)? {
                continue;
            }
            let commit = self.commit(id)?;
            let date = self.as_of(&commit)?;
            if fits(&date) {
                lasts.push((date, id));
                continue;
            }
            for &parent in commit.parents.iter().filter(|&&parent| seen.insert(parent)) {
                waiting.push((self.commit(parent)?.height, parent));
            }
        }
        Ok(lasts.into_iter().max().map(|(_, id)| id))
    }
}
