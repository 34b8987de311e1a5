//! The dates of commits, and of each type's rows in them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use attestory_tree::Tree;

use crate::model::{AsOf, Commit, CommitId, Result};
use crate::read::version::Version;
use crate::read::view::View;

/// The dates that have been worked out. Without them, each of a run of merges would walk all the others.
#[derive(Clone, Default)]
pub(crate) struct KnownDates(Arc<Mutex<HashMap<Subject, Option<AsOf>>>>);

/// A commit, any one of its types, and whether the private records count.
type Subject = (CommitId, Option<String>, bool);

impl KnownDates {
    fn lock(&self) -> MutexGuard<'_, HashMap<Subject, Option<AsOf>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Where a date comes from.
enum Origin {
    Here(Option<AsOf>),
    LatestOf(Vec<Commit>),
}

impl Version {
    /// The trees of a type's public and private records, if the version has that type.
    pub(crate) fn trees_of(&self, slug: &str) -> Option<[Tree; 2]> {
        self.find_type(slug).map(|it| [it.public, it.private])
    }

    /// The types whose records differ from those in another version.
    pub(crate) fn types_with_other_rows(&self, other: &Self) -> Vec<String> {
        let slugs = self.diff(other).types().into_iter().map(|it| it.slug);
        slugs.filter(|slug| self.trees_of(slug) != other.trees_of(slug)).collect()
    }
}

impl View {
    /// When a commit's data was true, as its author claims: the date that was given, or else the
    /// commit's time. A clean merge has neither, and takes the later of its sides' dates.
    pub fn as_of(&self, commit: &Commit) -> Result<Option<AsOf>> {
        self.date_of(commit, None)
    }

    /// When a type's rows in a commit were true, which is the date of the commit that last changed them.
    pub(crate) fn type_as_of(&self, commit: &Commit, slug: &str) -> Result<Option<AsOf>> {
        self.date_of(commit, Some(slug))
    }

    /// The date for a release of `commit` after one of `before`. No type that it changes has later rows.
    pub(crate) fn release_date(&self, commit: &Commit, before: &Version) -> Result<Option<AsOf>> {
        let mut latest = self.own_date(commit)?;
        for slug in before.types_with_other_rows(&self.revision(commit.id)?.version) {
            latest = latest.max(self.type_as_of(commit, &slug)?);
        }
        latest.map_or_else(|| self.as_of(commit), |date| Ok(Some(date)))
    }

    /// The date that a commit or its release states. An unreleased clean merge states none, and nor
    /// does an unreleased commit that is held as a header alone.
    pub(super) fn own_date(&self, commit: &Commit) -> Result<Option<AsOf>> {
        match commit.as_of.clone().or_else(|| commit.time.as_ref()?.parse().ok()) {
            None => Ok(self.release_of(commit)?.and_then(|release| release.date())),
            date => Ok(date),
        }
    }

    fn date_of(&self, commit: &Commit, slug: Option<&str>) -> Result<Option<AsOf>> {
        let subject = |commit: &Commit| (commit.id, slug.map(String::from), self.hides_private);
        let known = |commit: &Commit| self.dates.lock().get(&subject(commit)).cloned();
        let mut stack = vec![(commit.clone(), None)];
        while let Some((next, origin)) = stack.pop() {
            let date = match origin {
                None if known(&next).is_some() => continue,
                None => {
                    let origin = self.origin_of_date(&next, slug)?;
                    let others =
                        if let Origin::LatestOf(it) = &origin { it.clone() } else { vec![] };
                    stack.push((next, Some(origin)));
                    stack.extend(others.into_iter().map(|it| (it, None)));
                    continue;
                }
                Some(Origin::Here(date)) => date,
                Some(Origin::LatestOf(others)) => others.iter().filter_map(known).max().flatten(),
            };
            self.dates.lock().insert(subject(&next), date);
        }
        Ok(known(commit).flatten())
    }

    fn origin_of_date(&self, commit: &Commit, slug: Option<&str>) -> Result<Origin> {
        let own = self.own_date(commit)?;
        if slug.is_none() && (own.is_some() || commit.is_header_only()) {
            return Ok(Origin::Here(own));
        }
        let parents = self.parents_with_versions(commit)?;
        if let Some(slug) = slug {
            let rows = self.held_version_of(commit)?.map(|it| it.trees_of(slug));
            for parent in &parents {
                match self.held_version_of(parent)? {
                    None => return self.latest_date_behind(commit).map(Origin::Here),
                    Some(it) if Some(it.trees_of(slug)) == rows => {
                        return Ok(Origin::LatestOf(vec![parent.clone()]));
                    }
                    Some(_) => {}
                }
            }
        }
        Ok(if own.is_some() { Origin::Here(own) } else { Origin::LatestOf(parents) })
    }

    /// In place of a parent whose version is not known, this has the last one before it that is.
    fn parents_with_versions(&self, commit: &Commit) -> Result<Vec<Commit>> {
        if commit.is_header_only() {
            return Ok(Vec::from_iter(self.commit_before(commit)?));
        }
        let with_version = |&id: &CommitId| match self.commit(id)? {
            parent if self.content_of(&parent)?.is_some() => Ok(Some(parent)),
            parent => self.commit_before(&parent),
        };
        commit.parents.iter().filter_map(|id| with_version(id).transpose()).collect()
    }

    /// A shallow clone cannot tell which commit changed a type, so its rows may be as late as any.
    fn latest_date_behind(&self, commit: &Commit) -> Result<Option<AsOf>> {
        self.commits([commit.id]).try_fold(None, |latest, it| Ok(latest.max(self.own_date(&it?)?)))
    }
}
