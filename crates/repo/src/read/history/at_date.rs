//! The commit that a date names. That is looked up for each type, since one table's archive can be
//! added after another's.

use std::collections::{BTreeSet, BinaryHeap, HashSet};

use attestory_tree::Semver;

use crate::model::{AsOf, Commit, CommitId, Error, Result};
use crate::read::view::View;

/// A `REV` that is a day or a time.
pub(super) struct DateLookup<'a> {
    view: &'a View,
    text: &'a str,
    /// The last moment that it covers.
    end: AsOf,
    retracted: Vec<Semver>,
}

impl<'a> DateLookup<'a> {
    /// There is none if the text is no date, or is the name of a branch.
    pub(super) fn of(view: &'a View, text: &'a str) -> Result<Option<Self>> {
        let end = AsOf::end_of(text).filter(|_| !view.branches.contains_key(text));
        end.map(|end| Ok(Self { view, text, end, retracted: view.retracted()? })).transpose()
    }

    /// The last commit that is early enough, whatever rows it has from those before it.
    pub(super) fn last(&self) -> Result<Commit> {
        self.last_where(|commit| Ok(self.covers(self.view.as_of(commit)?)))?
            .map_or_else(|| Err(self.too_early(None)?), Ok)
    }

    /// The last commit that has a type as it was then. That can be one from before there was such a type.
    pub(super) fn of_type(&self, slug: &str) -> Result<Commit> {
        let fits = |commit: &Commit| {
            let is_early = self.covers(self.view.as_of(commit)?);
            // A clean merge has the later of its sides' dates, though that side may be of another type.
            let may_fit = is_early || commit.parents.len() > 1 && self.changes(commit, slug)?;
            Ok(may_fit && self.has_no_later_rows(commit, slug)?)
        };
        self.last_where(fits)?.map_or_else(|| Err(self.too_early(Some(slug))?), Ok)
    }

    /// The commit that has every type as it was then, if any has.
    pub(super) fn whole(&self) -> Result<CommitId> {
        let (view, last) = (self.view, self.last()?);
        let mut candidates = vec![view.revision(last.id)?];
        let types = candidates[0].version.types().into_iter().chain(view.head()?.version.types());
        let mut wanted = Vec::new();
        for slug in BTreeSet::from_iter(types.map(|it| it.slug)) {
            let own = match self.of_type(&slug) {
                Err(Error::NothingAsOf { .. }) => None,
                own => Some(view.revision(own?.id)?),
            };
            wanted.push((own.as_ref().and_then(|it| it.version.trees_of(&slug)), slug));
            candidates.extend(own);
        }
        let fitting = candidates
            .iter()
            .find(|it| wanted.iter().all(|(rows, slug)| it.version.trees_of(slug) == *rows));
        fitting.map(|it| it.commit.id).ok_or_else(|| Error::NoWholeVersion {
            date: self.text.into(),
            types: wanted.into_iter().filter_map(|(rows, slug)| rows.and(Some(slug))).collect(),
        })
    }

    /// The error for a date before a type's first rows, or before any commit.
    pub(super) fn too_early(&self, slug: Option<&str>) -> Result<Error> {
        let (view, mut earliest) = (self.view, None::<AsOf>);
        for commit in view.line(view.commit(view.head_id()?)?) {
            let commit = commit?;
            let date = match slug {
                _ if self.is_retracted(&commit)? => None,
                None => view.as_of(&commit)?,
                Some(slug) => match view.held_version_of(&commit)? {
                    Some(it) if it.find_type(slug).is_some() => view.type_as_of(&commit, slug)?,
                    _ => None,
                },
            };
            earliest = earliest.into_iter().chain(date).min();
        }
        let slug = slug.filter(|_| earliest.is_some()).map(String::from);
        Ok(Error::NothingAsOf { date: self.text.into(), slug, earliest })
    }

    fn covers(&self, date: Option<AsOf>) -> bool {
        date.is_some_and(|date| date <= self.end)
    }

    fn changes(&self, commit: &Commit, slug: &str) -> Result<bool> {
        let rows = |it: &Commit| self.view.held_version_of(it).map(|it| it?.trees_of(slug));
        let before = self.view.commit_before(commit)?;
        Ok(before.map(|it| rows(&it)).transpose()?.flatten() != rows(commit)?)
    }

    fn has_no_later_rows(&self, commit: &Commit, slug: &str) -> Result<bool> {
        // A table that seldom changes would need the root of each release since. The log alone can often tell.
        if self.view.branch.is_none() && !self.changes(commit, slug)? {
            let own = self.view.release_of(commit)?.map_or(0, |it| it.index as usize);
            let earlier = self.view.log.leaves().take(own).collect::<Result<Vec<_>>>()?;
            if earlier
                .into_iter()
                .filter_map(|it| it.into_release())
                .all(|it| self.covers(it.date()))
            {
                return Ok(true);
            }
        }
        Ok(self.view.type_as_of(commit, slug)?.is_none_or(|date| date <= self.end))
    }

    /// A draft goes with the release that first had it.
    fn is_retracted(&self, commit: &Commit) -> Result<bool> {
        Ok(!self.retracted.is_empty()
            && self.view.first_release_with(commit)?.is_some_and(|it| self.retracted.contains(&it)))
    }

    /// The last release of a site, or the last commit of the current branch, that fits and is not retracted.
    fn last_where(&self, fits: impl Fn(&Commit) -> Result<bool>) -> Result<Option<Commit>> {
        let fits = |commit: &Commit| Ok(fits(commit)? && !self.is_retracted(commit)?);
        if self.view.branch.is_some() {
            return self.last_of_branch(fits);
        }
        for release in self.view.releases().rev() {
            let release = release?;
            if self.covers(release.date())
                && let commit = self.view.commit(release.commit)?
                && fits(&commit)?
            {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Each side of a merge can have a last commit that fits. Of those, it is the one with the latest date.
    fn last_of_branch(&self, fits: impl Fn(&Commit) -> Result<bool>) -> Result<Option<Commit>> {
        let (view, head) = (self.view, self.view.commit(self.view.head_id()?)?);
        let (mut waiting, mut seen) = (BinaryHeap::from([(head.height, head.id)]), HashSet::new());
        let mut lasts = Vec::<(Option<AsOf>, CommitId)>::new();
        // The highest comes first, so a commit is met after all that descend from it.
        while let Some((_, id)) = waiting.pop() {
            if view.descend(lasts.iter().map(|(_, last)| *last), id)? {
                continue;
            }
            let commit = view.commit(id)?;
            if fits(&commit)? {
                lasts.push((view.as_of(&commit)?, id));
                continue;
            }
            for &parent in commit.parents.iter().filter(|&&parent| seen.insert(parent)) {
                waiting.push((view.commit(parent)?.height, parent));
            }
        }
        lasts.into_iter().max().map(|(_, id)| view.commit(id)).transpose()
    }
}
