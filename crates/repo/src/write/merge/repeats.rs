//! Numbers the repeated rows of a merged type that has no key.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::Key;
use attestory_store::Row;

use crate::model::{Result, RowKey};
use crate::table::{Changes, IdRange, Records, Slot};
use crate::write::draft::Draft;
use crate::write::guard::Intake;

/// Numbers the repeats of keyless rows as an import would, where they differ from `base`'s.
pub(super) fn renumber_repeats(draft: &mut Draft, base: &Records) -> Result<()> {
    let (slug, merged, intake) =
        (base.slug(), draft.records(base.slug())?, Intake::new(draft, |_| RowKey(Key::Keyless))?);
    let mut first_ids = BTreeSet::new();
    for change in base.changes(&merged, None) {
        first_ids.extend(change?.id.split_once('-').map(|(first, _)| first.to_owned()));
    }
    let mut changes = Changes::default();
    for first in first_ids {
        let mut old = BTreeMap::from([(first.clone(), merged.slot(&first)?)]);
        for span in merged.spans(&IdRange::above(Some(first.clone()))) {
            let loaded = merged.load(span?)?;
            let repeats = loaded.slots().take_while(|(id, _)| id.starts_with(&first));
            old.extend(repeats.map(|(id, slot)| (id.into(), slot.owned())));
            if loaded.slots().any(|(id, _)| !id.starts_with(&first)) {
                break;
            }
        }
        let mut new: BTreeMap<_, _> =
            old.iter().map(|(id, slot)| (id.clone(), slot.removed())).collect();
        let held = old.iter().filter_map(|(id, slot)| Some((id, slot, slot.borrowed().body()?)));
        for ((old_id, slot, body), number) in held.zip(1..) {
            // A record's hash covers its id, so a withheld row cannot be given another.
            let Some(data) = draft.base.version.data(merged.table(), Row::new(old_id, body))?
            else {
                new.insert(old_id.clone(), slot.clone());
                continue;
            };
            let id = if number == 1 { first.clone() } else { Key::repeat_id(&first, number) };
            let body = intake.stub(slug, &id, &data)?.unwrap_or_else(|| data.into());
            new.insert(id, Slot::new(Some(body), slot.is_private()));
        }
        for (id, slot) in &new {
            changes.set(
                &merged,
                id,
                old.get(id).map_or(Slot::Empty, Slot::borrowed),
                slot.borrowed(),
            );
        }
    }
    draft.write(slug, [Ok(changes)].into_iter()).map(drop)
}
