//! Finds the log's retractions. Each release and each retraction names the last retraction before
//! it, so they form a chain that no host can leave one out of.

use attestory_tree::Semver;

use super::Log;
use crate::model::{Commit, Error, LogLeaf, Release, Result, Retraction};
use crate::read::view::View;

impl Log {
    /// The index of the last retraction among the first `count` leaves.
    pub(crate) fn last_retraction_before(&self, count: u64) -> Result<Option<u64>> {
        for index in (0..count).rev() {
            match self.leaf(index)? {
                LogLeaf::Retracted(_) => return Ok(Some(index)),
                LogLeaf::Release(release) => return Ok(release.last_retraction),
                _ => {}
            }
        }
        Ok(None)
    }

    /// The retractions that come after the leaf at `floor`, newest first.
    fn retractions_after(&self, floor: u64) -> Result<Vec<Retraction>> {
        let (mut next, mut found) = (self.last_retraction_before(self.size)?, Vec::new());
        while let Some(index) = next.filter(|&index| index > floor) {
            match (index < self.size).then(|| self.leaf(index)).transpose()? {
                Some(LogLeaf::Retracted(it)) if it.previous < Some(index) => {
                    next = it.previous;
                    found.push(it);
                }
                _ => return Err(Error::damaged("the log", "has a broken chain of retractions")),
            }
        }
        Ok(found)
    }
}

impl View {
    /// The retractions, newest first.
    pub fn retractions(&self) -> Result<Vec<Retraction>> {
        self.log.retractions_after(0)
    }

    /// The notice that retracts a release, if there is one.
    pub fn retraction(&self, release: &Release) -> Result<Option<Retraction>> {
        let later = self.log.retractions_after(release.index)?;
        Ok(later.into_iter().find(|it| it.semver == release.entry.semver))
    }

    /// The notice that retracts a commit's own release, if there is one.
    pub fn retraction_of(&self, commit: &Commit) -> Result<Option<Retraction>> {
        if self.log.last_retraction_before(self.log.size())?.is_none() {
            return Ok(None);
        }
        self.release_of(commit)?.map_or(Ok(None), |release| self.retraction(&release))
    }

    /// The last release that has not been retracted, which is what `latest` names.
    pub fn standing_release(&self) -> Result<Option<Release>> {
        for release in self.releases().rev() {
            let release = release?;
            if self.retraction(&release)?.is_none() {
                return Ok(Some(release));
            }
        }
        Ok(None)
    }

    /// A sentence for each retracted release whose changes the standing one still has, all as they were.
    pub(crate) fn repeated_retractions(&self) -> Result<Vec<String>> {
        let version_of = |release: Option<Release>| {
            release.map_or(Ok(None), |it| self.version_if_held(it.entry.version_hash))
        };
        let (retracted, mut notes) = (self.retracted()?, Vec::new());
        let Some(standing) = self.standing_release()?.filter(|_| !retracted.is_empty()) else {
            return Ok(notes);
        };
        let latest = standing.entry.semver;
        let Some(now) = version_of(Some(standing))? else { return Ok(notes) };
        for wrong in retracted.into_iter().filter(|it| *it < latest) {
            let release = self.find_release(wrong)?;
            let base = release.as_ref().and_then(|it| it.entry.base_semver);
            let base = base.map(|it| self.find_release(it)).transpose()?.flatten();
            let [Some(before), Some(own)] = [version_of(base)?, version_of(release)?] else {
                continue;
            };
            let changed = before.types_with_other_rows(&own);
            if !changed.is_empty() && changed.iter().all(|it| own.trees_of(it) == now.trees_of(it))
            {
                notes.push(format!(
                    "{latest} has the same rows of {} as {wrong}, which is retracted; if they are wrong, retract {latest} too, and correct them",
                    changed.join(" and ")
                ));
            }
        }
        Ok(notes)
    }

    /// Like [`standing_release`](Self::standing_release), but it is an error if every release has been retracted.
    pub(crate) fn require_standing_release(&self) -> Result<Option<Release>> {
        match (self.standing_release()?, self.latest_release()?) {
            (None, Some(last)) => Err(Error::AllRetracted(last.entry.semver)),
            (standing, _) => Ok(standing),
        }
    }

    /// The numbers of the releases that have been retracted.
    pub(crate) fn retracted(&self) -> Result<Vec<Semver>> {
        Ok(self.retractions()?.into_iter().map(|it| it.semver).collect())
    }
}
