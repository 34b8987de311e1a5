//! The changes of all of a type's records, commit by commit.

use attestory_tree::Semver;

use super::Revision;
use crate::model::{AsOf, Commit, CommitId, Result};
use crate::read::diff::RecordChange;
use crate::read::version::{Record, Version};
use crate::read::view::View;

/// A commit that changed a type.
#[derive(Clone)]
#[non_exhaustive]
pub struct TypeStep {
    /// The commit.
    pub commit: CommitId,
    /// The first release that has the commit behind it, if any has.
    pub semver: Option<Semver>,
    /// When its data was true.
    pub as_of: Option<AsOf>,
    /// Its version.
    pub version: Version,
    slug: String,
    before: Version,
    /// The versions of a merge's other parents.
    others: Vec<Version>,
    names: Version,
}

impl View {
    /// The commits behind `head` in which a type differs from what it is in each parent, oldest
    /// first. Where a clone has left versions out, their changes come with the next one that it holds.
    pub fn type_history(&self, slug: &str, head: &Revision) -> Result<Vec<TypeStep>> {
        head.version.records(slug)?;
        let commits = self.commits([head.commit.id]).collect::<Result<Vec<_>>>()?;
        let (first_releases, mut steps) = (self.first_releases(&commits)?, Vec::new());
        let held = |commit: &Commit| -> Result<Option<Version>> {
            let Some(version) = self.held_version_of(commit)? else { return Ok(None) };
            version.holds(slug)?.then(|| self.with_later_secrets(version, commit)).transpose()
        };
        for commit in commits.iter().rev() {
            let Some(version) = held(commit)? else { continue };
            let (first, mut parents) = (self.parent(commit)?, Vec::new());
            for &id in first.iter().chain(commit.parents.iter().filter(|&&it| Some(it) != first)) {
                let mut behind = self.commits([id]).map(|commit| held(&commit?));
                parents.extend(behind.find_map(Result::transpose).transpose()?);
            }
            let before = if parents.is_empty() { self.empty_version() } else { parents.remove(0) };
            if parents
                .iter()
                .chain([&before])
                .all(|it| it.find_type(slug) != version.find_type(slug))
            {
                steps.push(TypeStep {
                    commit: commit.id,
                    semver: first_releases.get(&commit.id).copied(),
                    as_of: self.as_of(commit)?,
                    version,
                    slug: slug.into(),
                    before,
                    others: parents,
                    names: head.version.clone(),
                });
            }
        }
        Ok(steps)
    }
}

impl TypeStep {
    /// Its changes to the records with ids above `after`, with the columns under the head's names.
    /// A merge has only the records that it took from neither side.
    pub fn changes(
        &self,
        after: Option<&str>,
    ) -> Result<impl Iterator<Item = Result<RecordChange>> + Send + use<>> {
        let changes =
            self.before.diff(&self.version).in_names_of(&self.names).records(&self.slug, after)?;
        let with_map = |it: &Version| Ok((it.clone(), it.column_map(&self.slug, &self.names)?));
        let others = self.others.iter().map(with_map).collect::<Result<Vec<_>>>()?;
        let slug = self.slug.clone();
        let if_new = move |change: RecordChange| {
            for (version, map) in &others {
                let theirs = version.get(&slug, &change.id)?.map(|it| it.renamed(map));
                if Record::look_alike(theirs.as_ref(), change.new.as_ref()) {
                    return Ok(None);
                }
            }
            Ok(Some(change))
        };
        Ok(changes.filter_map(move |change| change.and_then(&if_new).transpose()))
    }
}
