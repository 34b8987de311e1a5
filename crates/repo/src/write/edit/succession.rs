//! Guards a version that was made elsewhere, before it becomes a branch's head as it stands.

use std::collections::BTreeSet;

use attestory_tree::{Hash, Tree};

use super::Draft;
use super::guard::{OtherSide, Predecessor};
use crate::model::{Access, Commit, Content, Result, Returned, Trees};
use crate::read::Revision;
use crate::table::{Changes, Records, Slot, SlotChange};

impl Draft {
    /// Guards a move of the branch from `head` forward to the draft's base. If rows had to be made
    /// private, it gives the content for one more commit on that base.
    pub(crate) fn guard_fast_forward(&mut self, head: &Revision) -> Result<Option<Content>> {
        if !self.has_private_set() || self.view.withholdings.get()?.all().is_empty() {
            return Ok(None);
        }
        let other = OtherSide { revision: self.base.clone(), base: head.clone() };
        self.predecessors = vec![Predecessor::new(head, Some(other))];
        let before = self.trees.clone();
        self.guard_all()?;
        let has_new_doubt = self.former_keys.iter().any(|(slug, former)| {
            let known = self.base.former_keys(slug);
            former.0.iter().any(|(key, doubt)| known.0.get(key).is_some_and(|known| known < doubt))
        });
        (self.trees != before || has_new_doubt).then(|| self.finish()).transpose()
    }

    /// Takes over what another draft has to tell the user.
    pub(crate) fn take_remarks(&mut self, other: Self) {
        self.notes.extend(other.notes);
        for Returned { slug, id, fate } in other.returns.list() {
            self.returns.add(&slug, &id, fate);
        }
    }

    /// Like [`Self::guard_fast_forward`], for a base that came as a version with no commit. A
    /// version does not say which removed ids were private, so those are carried over from `head`.
    pub(crate) fn guard_received_version(&mut self, head: &Revision) -> Result<Content> {
        if !self.has_private_set() {
            return Ok(self.base.content.clone());
        }
        self.predecessors = vec![Predecessor::new(head, None)];
        (self.former_keys, self.unseen) =
            (head.content.former_keys.clone().unwrap_or_default(), head.content.unseen.clone());
        self.shapings.clone_from(&head.content.shapings);
        self.checks.clone_from(&head.content.checks);
        let types = head.version.types();
        let slugs = types.iter().map(|info| &info.slug).chain(head.content.private_ids.keys());
        for slug in BTreeSet::from_iter(slugs) {
            let (now, [private, remembered]) = (self.records(slug)?, head.records(slug)?.hidden());
            let [none, hidden] =
                [Trees::default(), Trees { public: Tree::EMPTY, private, remembered }]
                    .map(|trees| Records::new(&self.view.objects, slug, trees));
            let changes = none?.changes(&hidden?, None).map(|change| {
                let (SlotChange { id, .. }, mut changes) = (change?, Changes::default());
                if now.slot(&id)? == Slot::Empty {
                    changes.set(&now, &id, Slot::Empty, Slot::Remembered);
                }
                Ok(changes)
            });
            self.write(slug, changes)?;
        }
        let private =
            types.into_iter().filter(|info| info.access == Access::Private).map(|info| info.slug);
        self.private_types.extend(private.chain(head.content.private_types.clone()));
        self.private_types.retain(|slug| !self.types.contains_key(slug));

        let sets =
            |draft: &Self| Vec::from_iter(draft.types.keys().map(|slug| draft.trees(slug).public));
        let before = sets(self);
        let content = self.finish()?;
        Ok(if sets(self) == before {
            Content { version: self.base.content.version, ..content }
        } else {
            content
        })
    }

    /// The revision that is to follow the draft's base: `ahead`, or a commit on it that makes
    /// private what its maker did not know to be withheld.
    pub(crate) fn guard_successor(
        &mut self,
        ahead: Revision,
        salt: Option<Hash>,
    ) -> Result<Revision> {
        let mut next = Self::on(self.view.clone(), &self.staging, ahead.clone(), salt)?;
        let Some(content) = next.guard_fast_forward(&self.base)? else { return Ok(ahead) };
        self.take_remarks(next);
        self.view.revision(Commit::stage(&self.staging, &[ahead.commit], &content, None)?)
    }
}
