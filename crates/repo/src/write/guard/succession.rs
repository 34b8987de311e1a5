//! Guards a version that was made elsewhere, before it becomes a branch's head as it stands.

use std::collections::BTreeSet;

use attestory_tree::{Hash, Tree};

use super::guard_all;
use super::{OtherSide, Predecessor};
use crate::model::{Access, Commit, Content, Result, Trees};
use crate::read::Revision;
use crate::table::{Changes, Records, Slot, SlotChange};
use crate::write::draft::{Draft, Rules};

/// Guards a move of the branch from `head` forward to the draft's base. If rows had to be made
/// private, it gives the content for one more commit on that base.
pub(crate) fn guard_fast_forward(draft: &mut Draft, head: &Revision) -> Result<Option<Content>> {
    if !draft.has_private_set() || draft.view.withholdings.get()?.all().is_empty() {
        return Ok(None);
    }
    let other = OtherSide { revision: draft.base.clone(), base: head.clone() };
    draft.secrets.predecessors = vec![Predecessor::new(head, Some(other))];
    let before = draft.types.trees.clone();
    guard_all(draft)?;
    let has_new_doubt = draft.secrets.former_keys.iter().any(|(slug, former)| {
        let known = draft.base.former_keys(slug);
        former.0.iter().any(|(key, doubt)| known.0.get(key).is_some_and(|known| known < doubt))
    });
    (draft.types.trees != before || has_new_doubt).then(|| draft.finish()).transpose()
}

/// Like [`Draft::guard_fast_forward`], for a base that came as a version with no commit. A
/// version does not say which removed ids were private, so those are carried over from `head`.
pub(crate) fn guard_received_version(draft: &mut Draft, head: &Revision) -> Result<Content> {
    if !draft.has_private_set() {
        return Ok(draft.base.content.clone());
    }
    draft.secrets.predecessors = vec![Predecessor::new(head, None)];
    (draft.secrets.former_keys, draft.secrets.unseen) =
        (head.content.former_keys.clone().unwrap_or_default(), head.content.unseen.clone());
    draft.rules = Rules::of(&head.content);
    let types = head.version.types();
    let slugs = types.iter().map(|info| &info.slug).chain(head.content.private_ids.keys());
    for slug in BTreeSet::from_iter(slugs) {
        let (now, [private, remembered]) = (draft.records(slug)?, head.records(slug)?.hidden());
        let [none, hidden] = [Trees::default(), Trees { public: Tree::EMPTY, private, remembered }]
            .map(|trees| Records::new(&draft.view.objects, slug, trees));
        let changes = none?.changes(&hidden?, None).map(|change| {
            let (SlotChange { id, .. }, mut changes) = (change?, Changes::default());
            if now.slot(&id)? == Slot::Empty {
                changes.set(&now, &id, Slot::Empty, Slot::Remembered);
            }
            Ok(changes)
        });
        draft.write(slug, changes)?;
    }
    let private =
        types.into_iter().filter(|info| info.access == Access::Private).map(|info| info.slug);
    draft.types.removed_as_private.extend(private.chain(head.content.private_types.clone()));
    draft.types.unmark_those_that_returned();

    let sets = |draft: &Draft| {
        Vec::from_iter(draft.types.slugs().map(|slug| draft.types.trees(slug).public))
    };
    let before = sets(draft);
    let content = draft.finish()?;
    Ok(if sets(draft) == before {
        Content { version: draft.base.content.version, ..content }
    } else {
        content
    })
}

/// The revision that is to follow the draft's base: `ahead`, or a commit on it that makes
/// private what its maker did not know to be withheld.
pub(crate) fn guard_successor(
    draft: &mut Draft,
    ahead: Revision,
    salt: Option<Hash>,
) -> Result<Revision> {
    let mut next = Draft::on(draft.view.clone(), &draft.staging, ahead.clone(), salt)?;
    let Some(content) = guard_fast_forward(&mut next, &draft.base)? else { return Ok(ahead) };
    draft.report.absorb(next.report);
    draft.view.revision(Commit::stage(&draft.staging, &[ahead.commit], &content, None)?)
}
