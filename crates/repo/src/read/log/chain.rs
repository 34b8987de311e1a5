//! Checks that each release follows the one before.

use std::sync::Arc;

use attestory_tlog::Policy;
use attestory_tree::{Bump, Semver};

use super::head_of;
use crate::model::{Error, LogLeaf, Release, Result};
use crate::read::view::View;

/// Reads leaves that start at index `start`, after the release `previous`. Each release among them
/// must be signed by the key of its time, be of the view's collection, and follow the one before.
/// Each change of key must be one that may come next, and the chain of retractions must be whole.
pub(crate) fn check_leaves(
    view: &View,
    start: u64,
    texts: &[Arc<str>],
    mut previous: Option<Release>,
) -> Result<Vec<LogLeaf>> {
    let (mut leaves, mut chain) = (Vec::new(), view.keys.before(start));
    let mut last_retraction = view.log.last_retraction_before(start)?;
    for (text, index) in texts.iter().zip(start..) {
        let leaf = LogLeaf::parse(index, text)?;
        if let LogLeaf::Retracted(it) = &leaf
            && (it.previous != last_retraction.replace(index)
                || previous.as_ref().is_none_or(|last| last.entry.semver < it.semver))
        {
            let what = format_args!("the retraction of {}", it.semver);
            return Err(Error::damaged(what, "does not follow the leaves before it"));
        }
        if let LogLeaf::KeyChange(change) = &leaf {
            chain.push((**change).clone())?;
        }
        if let LogLeaf::Release(release) = &leaf {
            let (entry, before) = (&release.entry, previous.as_ref().map(|it| &it.entry));
            let mut keys =
                view.other_keys.iter().map(|key| &key.0).chain([chain.signer().public_key()]);
            let problem = if !keys.any(|key| entry.is_signed_by(key)) {
                Some("is not signed by the log's key")
            } else if entry.collection_id != view.collection {
                Some("is of another collection")
            } else if release.last_retraction != last_retraction {
                Some("does not name the last retraction before it")
            } else if !entry.follows(before)
                || before.is_none() && entry.semver != Semver::FIRST && view.other_keys.is_empty()
            {
                Some("does not follow the release before it")
            } else {
                None
            };
            if let Some(problem) = problem {
                return Err(Error::damaged(format_args!("the release {}", entry.semver), problem));
            }
            previous = Some((**release).clone());
        }
        leaves.push(leaf);
    }
    Ok(leaves)
}

impl View {
    /// Checks that the checkpoint, if there is one, is signed by the key and is of this log.
    pub(crate) fn check_checkpoint(&self) -> Result<()> {
        let Some(note) = &self.log.checkpoint else { return Ok(()) };
        let head = self.keys.verify(note, &Policy::default())?.head;
        if head.size > self.log.size() || head_of(&self.log.texts(0..head.size)?) != head {
            return Err(Error::damaged("the checkpoint", "is not of this log"));
        }
        Ok(())
    }

    /// Checks that the keys which the state names are those that the log has from leaf `start` on.
    /// A host that left one out could go on with a key that has been retired.
    pub(crate) fn check_keys_from(&self, start: u64) -> Result<()> {
        let mut logged = self.keys.before(start);
        let texts = self.log.texts(start..self.log.size())?;
        LogLeaf::key_changes(start, &texts)?
            .into_iter()
            .try_for_each(|change| logged.push(change))?;
        self.log
            .checkpoint
            .iter()
            .try_for_each(|note| logged.verify(note, &Policy::default()).map(drop))?;
        if logged == self.keys {
            Ok(())
        } else {
            Err(Error::damaged("the state", "names other keys than the log has"))
        }
    }

    /// Checks a release against the commits and versions, as far as this reader has them.
    pub(crate) fn check_release(
        &self,
        release: &Release,
        previous: Option<&Release>,
    ) -> Result<()> {
        let refuse = |problem| {
            Err(Error::damaged(format_args!("the release {}", release.entry.semver), problem))
        };
        if self
            .commit(release.commit)?
            .content
            .is_some_and(|content| content.version != release.entry.version_hash)
        {
            return refuse("is not of its commit's version");
        }
        let Some(previous) = previous else { return Ok(()) };
        if previous.commit == release.commit || !self.descend([release.commit], previous.commit)? {
            return refuse("does not descend from the release before it");
        }
        // A collection converted from Underlay v1 keeps the numbers that it had there.
        if !self.other_keys.is_empty() {
            return Ok(());
        }
        let [old, new] = match [previous, release].map(|it| self.version(it.entry.version_hash)) {
            [Err(Error::NotHeld(_)), _] | [_, Err(Error::NotHeld(_))] => return Ok(()),
            [old, new] => [old?, new?],
        };
        // If the private set changed and this reader lacks it, the number may rise by more than the
        // public changes call for.
        // The same holds if the publisher may have lacked it.
        let content = self.commit(release.commit)?.content;
        let is_blind = old.root.private != new.root.private
            && (content.is_none_or(|it| !it.unseen.is_empty())
                || [&old, &new].iter().any(|it| it.lacks_private_set()));
        let [old, new] =
            [old, new].map(|version| if is_blind { version.public_only() } else { version });
        let least = Bump::between(old.sets(), new.sets());
        let mut allowed = [Bump::Patch, Bump::Minor, Bump::Major]
            .into_iter()
            .filter(|&bump| bump == least || is_blind && bump > least);
        if old.hash() == new.hash()
            || !allowed.any(|bump| previous.entry.semver.next(bump) == release.entry.semver)
        {
            return refuse("does not have the number that its changes call for");
        }
        Ok(())
    }
}
