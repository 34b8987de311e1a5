//! What a `REV` names.

use std::collections::BTreeMap;

use attestory_formats::Shaping;
use attestory_tree::{Semver, VersionHash};

use super::at_date::DateLookup;
use crate::model::{Check, Commit, CommitId, Content, Error, Release, Result, RowKey, Trees};
use crate::read::version::Version;
use crate::read::view::View;
use crate::table::Records;

const SHORTEST_PREFIX: usize = 4;

/// A commit whose version is known.
#[derive(Clone)]
#[non_exhaustive]
pub struct Revision {
    /// The commit.
    pub commit: Commit,
    /// Its version.
    pub version: Version,
    pub(crate) content: Content,
}

impl Revision {
    /// The rules by which a type's sources are read.
    pub fn shaping(&self, slug: &str) -> Shaping {
        self.content.shapings.get(slug).cloned().unwrap_or_default()
    }

    /// Each type that has such rules, with them. A removed type keeps its own, in case it returns.
    pub fn shapings(&self) -> impl Iterator<Item = (&str, &Shaping)> {
        self.content.shapings.iter().map(|(slug, shaping)| (slug.as_str(), shaping))
    }

    /// What a release must pass, by name.
    pub fn checks(&self) -> &BTreeMap<String, Check> {
        &self.content.checks
    }

    /// A type's key, if the type is there.
    pub(crate) fn key(&self, slug: &str) -> Result<Option<RowKey>> {
        let description = self.version.find_type(slug).map(|_| self.version.description(slug));
        Ok(description.transpose()?.map(|it| RowKey(it.key)))
    }

    /// A type's records, with the ids that were private when they were removed.
    pub(crate) fn records(&self, slug: &str) -> Result<Records> {
        let [public, private] = self.version.sets().map(|set| set.tree(slug));
        let remembered = self.content.private_ids.get(slug).copied().unwrap_or_default();
        Records::new(&self.version.objects, slug, Trees { public, private, remembered })
    }

    /// Whether this copy has all three of a type's trees. A clone can leave some types out.
    pub(crate) fn holds(&self, slug: &str) -> Result<bool> {
        match self.records(slug) {
            Err(Error::NotHeld(_)) => Ok(false),
            records => records.map(|_| true),
        }
    }
}

impl View {
    /// The current branch's head, or a site's last release.
    pub fn head(&self) -> Result<Revision> {
        self.revision(self.head_id()?)
    }

    pub(crate) fn head_id(&self) -> Result<CommitId> {
        match &self.branch {
            Some(branch) => self.branches.get(branch).copied().ok_or(Error::CloneUnfinished),
            None => {
                Ok(self.latest_release()?.ok_or_else(|| Error::NoRevision("HEAD".into()))?.commit)
            }
        }
    }

    /// The commit with this id, and its version.
    pub fn revision(&self, id: CommitId) -> Result<Revision> {
        let commit = self.commit(id)?;
        let content = self
            .content_of(&commit)?
            .ok_or_else(|| Error::NotHeld(format!("more than the header of commit {id:.12}")))?;
        let version = self.with_later_secrets(self.version(content.version)?, &commit)?;
        Ok(Revision { version, commit, content })
    }

    /// Gives a commit's version the list of secrets, if it has never
    /// been released, and its author did not know that list.
    pub(super) fn with_later_secrets(
        &self,
        mut version: Version,
        commit: &Commit,
    ) -> Result<Version> {
        let list = self.secrets.as_ref().filter(|it| self.is_owners && !it.0.is_empty());
        if let Some(list) = list
            && self.release_of(commit)?.is_none()
            && commit.content.as_ref().and_then(|it| it.secrets)
                != list.name(&*self.withholdings.get()?)
        {
            version.later_secrets = Some(list.clone().into());
        }
        Ok(version)
    }

    /// What the commit's payload says, or else what its release does.
    pub(crate) fn content_of(&self, commit: &Commit) -> Result<Option<Content>> {
        if commit.content.is_some() {
            return Ok(commit.content.clone());
        }
        Ok(self
            .release_of(commit)?
            .map(|release| Content::of_version(release.entry.version_hash, true)))
    }

    /// The commit's version, if its payload or a release says.
    pub fn version_of(&self, commit: &Commit) -> Result<Option<VersionHash>> {
        Ok(self.content_of(commit)?.map(|content| content.version))
    }

    /// The commit's version, unless it is unknown or this is a clone that left it out.
    pub(crate) fn held_version_of(&self, commit: &Commit) -> Result<Option<Version>> {
        self.version_of(commit)?.map_or(Ok(None), |hash| self.version_if_held(hash))
    }

    /// The release of this commit, if it has one.
    pub fn release_of(&self, commit: &Commit) -> Result<Option<Release>> {
        self.log.find_by_commit(commit, &self.objects)
    }

    /// A release's version, as a reader of the site has it.
    pub(crate) fn public_version(&self, release: &Release) -> Result<Version> {
        Ok(self.version(release.entry.version_hash)?.public_only())
    }

    /// The release with this number, if there is one.
    pub fn find_release(&self, semver: Semver) -> Result<Option<Release>> {
        self.log.find_by_semver(semver)
    }

    /// Reads `HEAD`, a branch, a semver, `latest`, a day or an RFC 3339 time, or the start of a
    /// version hash or of a commit id.
    /// Each may be followed by `~` or `~N`, to go back by [`parent`](Self::parent).
    ///
    /// A date is refused unless one version has every type as it was then.
    pub fn resolve(&self, text: &str) -> Result<Revision> {
        self.resolve_side(text, None)
    }

    /// Like [`resolve`](Self::resolve), for a reader of one type, if one is given. A date then gives
    /// that type as it was, whatever the version's other types are.
    pub fn resolve_for(&self, text: &str, slug: Option<&str>) -> Result<Revision> {
        let revision = self.resolve_side(text, slug)?;
        if let Some(slug) = slug.filter(|slug| revision.version.find_type(slug).is_none())
            && let Some(date) = DateLookup::of(self, text)?
            && let error @ Error::NothingAsOf { slug: Some(_), .. } = date.too_early(Some(slug))?
        {
            return Err(error);
        }
        Ok(revision)
    }

    /// Like [`resolve_for`](Self::resolve_for), for a side of a diff, which need not have the type.
    pub fn resolve_side(&self, text: &str, slug: Option<&str>) -> Result<Revision> {
        let unknown = || Error::NoRevision(text.into());
        let mut parts = text.split('~');
        let mut id = self.resolve_name(parts.next().unwrap_or(""), slug)?.ok_or_else(unknown)?;
        for steps in parts {
            for _ in
                0..if steps.is_empty() { 1 } else { steps.parse::<u64>().map_err(|_| unknown())? }
            {
                id = self.parent(&self.commit(id)?)?.ok_or_else(unknown)?;
            }
        }
        self.revision(id)
    }

    /// If the text is a date, the last commit that is as of then. Its version says which types there
    /// may be, but can have later rows: read each through [`resolve_for`](Self::resolve_for).
    pub fn last_commit_by(&self, text: &str) -> Result<Option<Revision>> {
        DateLookup::of(self, text)?.map(|date| self.revision(date.last()?.id)).transpose()
    }

    /// Reads `A..B` as those two, and `A...B` as their merge base and `B`. An end that is left out
    /// is `HEAD`. Gives `None` if the text is not such a range.
    pub fn resolve_range(
        &self,
        text: &str,
        resolve: impl Fn(&str) -> Result<Revision>,
    ) -> Result<Option<[Revision; 2]>> {
        let Some((old, new)) = text.split_once("..") else { return Ok(None) };
        let (from_base, end) =
            (new.strip_prefix('.'), |rev: &str| resolve(if rev.is_empty() { "HEAD" } else { rev }));
        let (old, new) = (end(old)?, end(from_base.unwrap_or(new))?);
        let old =
            if from_base.is_some() { self.merge_base(old.commit.id, new.commit.id)? } else { old };
        Ok(Some([old, new]))
    }

    fn resolve_name(&self, name: &str, slug: Option<&str>) -> Result<Option<CommitId>> {
        let commit_of = |release: Option<Release>| release.map(|release| release.commit);
        match (name, self.branches.get(name).or(self.remote_branches.get(name)), name.parse()) {
            ("HEAD", ..) if self.branch.is_some() => self.head_id().map(Some),
            ("HEAD" | "latest", ..) => self.require_standing_release().map(commit_of),
            (_, Some(&head), _) => Ok(Some(head)),
            (_, _, Ok(semver)) => self.find_release(semver).map(commit_of),
            _ => match (DateLookup::of(self, name)?, slug) {
                (Some(date), Some(slug)) => Ok(Some(date.of_type(slug)?.id)),
                (Some(date), None) => date.whole().map(Some),
                (None, _) => self.resolve_prefix(name),
            },
        }
    }

    /// A version that several commits have stands for its last release, or else the newest of them.
    fn resolve_prefix(&self, name: &str) -> Result<Option<CommitId>> {
        let version_only = name.strip_prefix(VersionHash::PREFIX);
        let prefix = version_only.unwrap_or(name).to_ascii_lowercase();
        if prefix.len() < SHORTEST_PREFIX || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        // A whole hash stands for one thing, so the rest of history need not be searched for another.
        let whole = prefix.parse().ok();
        if let Some(id) = whole.map(CommitId).filter(|_| version_only.is_none())
            && self.has_in_history(id)?
        {
            return Ok(Some(id));
        }
        let mut found = BTreeMap::new();
        let mut consider = |hash: attestory_tree::Hash, id| {
            if hash.to_string().starts_with(&prefix) {
                found.entry(hash).or_insert(id);
            }
        };
        for release in self.releases().rev() {
            let release = release?;
            if whole == Some(release.entry.version_hash.0) {
                return Ok(Some(release.commit));
            }
            consider(release.entry.version_hash.0, release.commit);
        }
        for commit in self.commits(self.heads()?) {
            let commit = commit?;
            commit.content.iter().for_each(|content| consider(content.version.0, commit.id));
            version_only.is_none().then(|| consider(commit.id.0, commit.id));
        }
        if found.len() > 1 {
            Err(Error::AmbiguousRevision(name.into()))
        } else {
            Ok(found.into_values().next())
        }
    }

    /// A store can also hold the commits of a removed branch, and drafts that this view must not show.
    fn has_in_history(&self, id: CommitId) -> Result<bool> {
        Ok(Commit::is_held(&self.objects, id)?
            && (self.release_of(&self.commit(id)?)?.is_some()
                || self.descend(self.heads()?, id)?))
    }

    /// The version before this revision's, which is empty at the start.
    pub fn version_before(&self, revision: &Revision) -> Result<Version> {
        self.parent(&revision.commit)?
            .map_or(Ok(Version::empty(self)), |id| Ok(self.revision(id)?.version))
    }
}
