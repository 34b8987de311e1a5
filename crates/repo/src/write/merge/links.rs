//! A revert gives records their former ids again, and records that as any other edit does.

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::Row;
use attestory_tree::Tree;
use attestory_tree::json::canonical;

use crate::model::{Links, Result, id_table};
use crate::read::Revision;
use crate::table::{Records, rows_of};
use crate::write::draft::Draft;

/// Reverses each link of the `reverted` commit, unless a conflict has kept its record from going back.
pub(super) fn link_back(draft: &mut Draft, reverted: &Revision) -> Result<()> {
    for (slug, links) in &reverted.content.links {
        let (moved, mut back) = (id_table(&draft.view.objects, links.moved), BTreeMap::new());
        for rows in rows_of(&moved) {
            for row in rows?.iter() {
                let former = serde_json::from_str::<String>(row.body).unwrap_or_default();
                back.insert(former, canonical(&row.id.into()));
            }
        }
        let written = written_ids(&draft.base.records(slug)?, &draft.records(slug)?)?;
        let mut writer = moved.at(Tree::EMPTY).writer(&draft.staging)?;
        for (id, left) in back.iter().filter(|(id, _)| written.contains(*id)) {
            writer.apply(Row::new(id, left))?;
        }
        let links = Links {
            moved: writer.finish()?,
            has_unsaid_ids: false,
            is_snapshot: false,
            is_by_hand: false,
            ..*links
        };
        draft.links.insert(slug.clone(), links);
    }
    Ok(())
}

/// The ids under which `now` has a record that `before` does not have there.
fn written_ids(before: &Records, now: &Records) -> Result<BTreeSet<String>> {
    let mut ids = BTreeSet::new();
    for change in before.changes(now, None) {
        let change = change?;
        ids.extend(change.new.borrowed().body().is_some().then_some(change.id));
    }
    Ok(ids)
}
