//! Stages the commits and versions that one store lacks, from another.

use std::collections::{HashMap, HashSet};

use attestory_store::{Kind, Staging, Table};
use attestory_tree::Tree;

use super::log::News;
use crate::model::{Commit, CommitId, Content, Error, Refs, Release, Result, Unit, id_table};
use crate::read::{Checked, Checker, DataSet, Peer, Version, View};
use crate::write::Transfer;

#[derive(Clone, Copy)]
pub(super) enum Direction<'a> {
    /// The peer is not trusted.
    Pull,
    /// The same, where the receiver is a server, which may sign any version that it takes.
    Offered,
    /// The peer is this data set.
    PushFrom(&'a DataSet),
}

impl Direction<'_> {
    /// Whether the receiver does the work, and so must verify what it takes.
    pub(super) fn is_inward(self) -> bool {
        !matches!(self, Self::PushFrom(_))
    }
}

pub(super) struct Job<'a> {
    peer: &'a Peer,
    is_pull: bool,
    has_salt: bool,
    staging: Staging,
    /// The receiver as it will be.
    pub(super) here: View,
    /// The peer, which in a pull is read only where the receiver lacks something.
    there: View,
    pub(super) transfer: Transfer<'a>,
    /// Only a server checks every version against its schemas.
    checker: Option<Checker>,
    /// What the last copied version was, as a base for the next.
    last: Option<Content>,
    /// The receiver's [`whole_leaves`](Refs::whole_leaves), which a finished copy raises.
    pub(super) whole_leaves: u64,
    pub(super) commits: u64,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        peer: &'a Peer,
        direction: Direction<'_>,
        refs: &Refs,
        staging: &Staging,
        receiver: &DataSet,
    ) -> Result<Self> {
        let is_pull = direction.is_inward();
        let mut here = View::of_refs(refs, staging.objects().clone(), receiver.progress.clone())?;
        here.cancel = receiver.cancel.clone();
        let there = if is_pull {
            peer.view.within(&peer.view.objects.verified_beside(&here.objects))
        } else {
            peer.view.clone()
        };
        let local = if is_pull { &here } else { &there };
        let mut transfer =
            Transfer::new(staging, here.withholdings.get()?, &local.objects, &here.progress);
        (transfer.extent, transfer.unfinished) = (refs.extent.clone(), refs.unfinished);
        transfer.budget = if is_pull { receiver.bytes_per_commit } else { u64::MAX };
        Ok(Self {
            peer,
            is_pull,
            has_salt: refs.salt.is_some(),
            staging: staging.clone(),
            checker: matches!(direction, Direction::Offered).then(|| here.checker_of_copies()),
            here,
            there,
            transfer,
            last: None,
            whole_leaves: refs.whole_leaves,
            commits: 0,
        })
    }

    pub(super) fn copy(&mut self, news: &News) -> Result<()> {
        let released: HashMap<_, _> =
            news.releases.iter().map(|it| (it.commit, it.entry.version_hash)).collect();
        let previous = self.here.releases().rev().nth(news.releases.len()).transpose()?;
        self.last = previous.as_ref().map(|it| Content::of_version(it.entry.version_hash, true));
        let is_site = self.peer.refs.is_none();
        let content_of = |commit: &Commit| {
            let own = commit.content.clone().filter(|_| !is_site || commit.parents.is_empty());
            own.or_else(|| Some(Content::of_version(*released.get(&commit.id)?, true)))
        };

        let heads = Vec::from_iter(
            self.peer.heads.values().copied().chain(news.releases.last().map(|it| it.commit)),
        );
        let wanted = self.within_depth(&heads, |commit| content_of(commit).is_some())?;
        let (objects, offered) = (&self.here.objects, &self.peer.view.objects);
        let is_missing = |id: CommitId| {
            self.here.cancel.check()?;
            let payload = Kind::Payload.key(id.0);
            Ok(!Commit::is_held(objects, id)?
                || !is_site && !objects.contains(&payload)? && offered.contains(&payload)?)
        };
        // The walk from the heads stops at the first commit that is held whole, and a release that
        // came from a site can lie behind that.
        let from_sites = self.releases_without_payloads()?;
        let starts =
            Vec::from_iter(heads.iter().copied().chain(from_sites.iter().map(|it| it.commit)));
        let missing = self.peer.view.missing_commits(&starts, is_missing)?;
        let latest = Vec::from_iter(news.releases.last().map(|release| release.commit));
        let behind_a_release: HashSet<_> =
            self.peer.view.missing_commits(&latest, is_missing)?.iter().map(|it| it.id).collect();
        for commit in &missing {
            self.check_commit(commit, behind_a_release.contains(&commit.id))?;
            if let Some(content) = content_of(commit)
                .filter(|_| wanted.as_ref().is_none_or(|it| it.contains(&commit.id)))
            {
                self.content(&content, commit)?;
            }
            if self.transfer.is_paused {
                return Ok(());
            }
            self.check_version(commit)?;
            commit.copy_to(&self.staging, !is_site || commit.parents.is_empty())?;
            self.commits += u64::from(!commit.parents.is_empty());
        }
        if self.takes_payloads() {
            let first_lacking = self.releases_without_payloads()?.pop().map(|it| it.index);
            let looked_at = self.local().log.size().min(self.here.log.size());
            self.whole_leaves = first_lacking.unwrap_or(looked_at).max(self.whole_leaves);
        }
        // A shallow clone can have a head's commit without its version.
        for &head in heads.iter().chain(&self.peer.wanted) {
            let commit = self.here.commit(head)?;
            let unknown = || Error::NotHeld(format!("the version of commit {head:.12}"));
            self.content(&self.here.content_of(&commit)?.ok_or_else(unknown)?, &commit)?;
        }
        if self.transfer.is_paused || !self.is_pull {
            return Ok(());
        }

        let befores = previous
            .iter()
            .map(Some)
            .chain(previous.is_none().then_some(None))
            .chain(news.releases.iter().map(Some));
        news.releases
            .iter()
            .zip(befores)
            .try_for_each(|(release, before)| self.here.check_release(release, before))?;
        let is_strangers =
            |it: &&Commit| !is_site && self.peer.salt().is_none() && heads.contains(&it.id);
        missing
            .iter()
            .filter(is_strangers)
            .filter_map(|it| it.content.as_ref())
            .try_for_each(|it| self.here.checker(Checked::default()).require(it))
    }

    /// The side that is on this machine, and so is quick to read.
    fn local(&self) -> &View {
        if self.is_pull { &self.here } else { &self.there }
    }

    /// Whether both sides are owners' copies, which exchange released commits whole.
    fn takes_payloads(&self) -> bool {
        self.has_salt && self.peer.salt().is_some()
    }

    /// The receiver's releases whose commits it holds as headers alone, newest first.
    fn releases_without_payloads(&self) -> Result<Vec<Release>> {
        let mut found = Vec::new();
        for release in self.local().releases().rev().take_while(|_| self.takes_payloads()) {
            let release = release?;
            if release.index < self.whole_leaves {
                break;
            }
            let is_whole = self.here.objects.contains(&Kind::Payload.key(release.commit.0))?;
            found.extend((!is_whole && release.index < self.here.log.size()).then_some(release));
        }
        Ok(found)
    }

    /// On a server, checks what the commit's version does not share with those before it.
    fn check_version(&mut self, commit: &Commit) -> Result<()> {
        let (Some(checker), Some(content)) = (&mut self.checker, &commit.content) else {
            return Ok(());
        };
        if checker.versions.is_empty()
            && let Some(&parent) = commit.parents.first()
            && let Some(known) = self.here.commit(parent)?.content
        {
            checker.trust(&known)?;
        }
        checker.require(content)
    }

    /// The commits whose versions are to be copied, if not all.
    fn within_depth(
        &self,
        heads: &[CommitId],
        has_version: impl Fn(&Commit) -> bool,
    ) -> Result<Option<HashSet<CommitId>>> {
        let Some(depth) = self.transfer.extent.depth else { return Ok(None) };
        let mut wanted = HashSet::new();
        for &head in heads {
            let commits =
                self.peer.view.commits([head]).filter(|it| it.as_ref().map_or(true, &has_version));
            for commit in commits.take(depth as usize) {
                wanted.insert(commit?.id);
            }
        }
        Ok(Some(wanted))
    }

    fn check_commit(&self, commit: &Commit, is_behind_a_release: bool) -> Result<()> {
        let refuse = |problem| Err(Error::damaged(Kind::Header.key(commit.id.0), problem));
        if !self.is_pull {
            return Ok(());
        }
        if commit.parents.is_empty() {
            let is_ours =
                commit.id == Commit::first_id(&self.here.collection)? && !commit.is_header_only();
            return if is_ours { Ok(()) } else { refuse("starts another data set") };
        }
        if self.has_salt && commit.is_header_only() && !is_behind_a_release {
            return refuse("has no payload");
        }
        if self.peer.salt().is_none()
            && commit.content.as_ref().is_some_and(|it| {
                *it != Content {
                    shapings: it.shapings.clone(),
                    habits: it.habits.clone(),
                    checks: it.checks.clone(),
                    secrets: it.secrets,
                    links: it.links.clone(),
                    ..Content::of_version(it.version, true)
                }
            })
        {
            return refuse("claims a private set that its maker did not have");
        }
        for &parent in commit.parents.iter().filter(|_| commit.parents.len() > 1) {
            if self
                .here
                .descend(commit.parents.iter().copied().filter(|&other| other != parent), parent)?
            {
                return refuse("has one parent behind another");
            }
        }
        Ok(())
    }

    fn content(&mut self, content: &Content, commit: &Commit) -> Result<()> {
        let is_whole = |version: &Version| {
            content.public_only || version.root.private.is_none() || version.private.is_some()
        };
        let local = self.local().clone();
        let mut base = self.last.replace(content.clone());
        if let Some(&parent) = commit.parents.first() {
            base = local.commit(parent)?.content.or(base);
        }
        let held = |view: &View, content: &Content| match view.version(content.version) {
            Err(Error::NotHeld(_)) => Ok(None),
            version => version.map(Some),
        };
        let version = match held(&self.here, content)?.filter(is_whole) {
            Some(version) => version,
            None => {
                let version = self.there.version(content.version)?;
                let version = if content.public_only { version.public_only() } else { version };
                if !is_whole(&version) {
                    return Err(Error::NotHeld(format!("the private set of {}", content.version)));
                }
                let before = base.as_ref().map(|base| held(&local, base)).transpose()?.flatten();
                let stage = if self.is_pull { "Fetching" } else { "Pushing" };
                self.here.progress.start(
                    stage,
                    version.types().iter().map(|info| info.count()).sum(),
                    Unit::Items,
                );
                self.here.progress.advance(self.transfer.unfinished.map_or(0, |it| it.part.count));
                self.transfer
                    .version(&version, &before.unwrap_or_else(|| Version::empty(&local)))?;
                version
            }
        };
        let base = base.unwrap_or_else(|| content.clone());
        for (slug, &ids) in &content.private_ids {
            let before = base.private_ids.get(slug).copied().unwrap_or_default();
            self.transfer.table(
                &version,
                &Table::records(&self.there.objects, slug, ids),
                before,
            )?;
        }
        for links in content.links.values() {
            self.transfer.table(
                &version,
                &id_table(&self.there.objects, links.moved),
                Tree::EMPTY,
            )?;
        }
        self.transfer.table(
            &version,
            &Table::files(&self.there.objects, content.declared),
            base.declared,
        )
    }
}
