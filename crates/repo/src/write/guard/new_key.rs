//! A change of key links each row to its former id, and a private record stays private under its new one.

use std::collections::{BTreeSet, HashSet};

use attestory_formats::ColumnMap;

use super::listing::{decide, pinned_among};
use super::{hide, id_rows};
use crate::model::{Access, Result, RowKey};
use crate::table::rows_of;
use crate::write::draft::Draft;

pub(super) fn keep_linked_rows_private(draft: &mut Draft, slug: &str) -> Result<()> {
    let (Some(old), Some(now)) = (draft.base.key(slug)?, draft.types.description(slug)?) else {
        return Ok(());
    };
    // A column's new name changes no id.
    let renamed = ColumnMap::between(&draft.base.version.description(slug)?, &now).key(&old.0);
    if renamed == now.key {
        return Ok(());
    }
    // A merge takes the change from a commit that has recorded it.
    if draft.other_side.is_none() {
        draft.links.entry(slug.into()).or_default().has_new_key = true;
    }
    let (before, old, new) = (draft.base.records(slug)?, RowKey(renamed), RowKey(now.key));
    // Pairs of a former id and a new one. The new key gives one from the old data, and the old key from the new.
    let (mut links, mut private_ids) = (Vec::new(), HashSet::new());
    for rows in [&before.tables.private, &before.tables.remembered].into_iter().flat_map(rows_of) {
        for row in rows?.iter() {
            let data = before.table().data(row)?.filter(|_| new.has_columns());
            links.extend(data.and_then(|it| new.id_for(&it)).map(|id| (row.id.to_owned(), id)));
            private_ids.insert(old.plain(row.id).to_owned());
        }
    }
    let public = draft.records(slug)?.table().clone();
    for rows in rows_of(&public).take_while(|_| !private_ids.is_empty()) {
        for row in rows?.iter() {
            let former = public.data(row)?.and_then(|data| old.id_for(&data));
            links.extend(
                former.filter(|id| private_ids.contains(id)).map(|id| (id, row.id.to_owned())),
            );
        }
    }
    hide(draft, slug, id_rows(BTreeSet::from_iter(links.iter().map(|(_, new)| new))))?;

    let pinned = pinned_among(draft, slug, links.iter().map(|(old, _)| old.clone()).collect())?;
    let (erasures, records) = (draft.view.withholdings.get()?, draft.records(slug)?);
    let mut ids = BTreeSet::new();
    for (_, id) in links.into_iter().filter(|(old, _)| pinned.contains(old)) {
        let is_held = records.slot(&id)?.body().is_some() && !erasures.names(slug, &id);
        ids.extend(is_held.then_some(id));
    }
    decide(draft, slug, &ids, Access::Private).map(drop)
}
