//! Compares an import's sorted rows with the records, and writes those that differ.

use std::sync::Arc;

use attestory_store::BodyRef;
use attestory_tree::Schema;

use super::of_type::TypeImport;
use super::patch::Patcher;
use crate::model::{Access, Result, RowKey, Stat};
use crate::table::{Changes, Coverage, Loaded, Records, RowSource, Slot, Sorted};
use crate::write::draft::Draft;
use crate::write::guard::Intake;

/// Which rows are private, beyond those that say so or were before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AlsoPrivate {
    None,
    NewIds,
    All,
}

/// `enforced` is the schema that a patched record must pass, if the user has set one.
pub(super) fn write_rows(
    draft: &mut Draft,
    import: &TypeImport<'_>,
    rows: impl Iterator<Item = Result<Sorted>>,
    privacy: AlsoPrivate,
    enforced: Option<Arc<Schema>>,
) -> Result<Stat> {
    let (records, coverage, reading) =
        (draft.records(import.slug)?, import.coverage(), import.reading);
    let intake = || Intake::new(draft, |slug| RowKey(reading.key(slug).clone()));
    let patcher = import.options.patch.then(intake).transpose()?.map(|intake| Patcher {
        reading: reading.clone(),
        intake,
        enforced,
        late: import.late.cloned(),
    });
    let changes =
        records.align(rows, coverage, move |records, loaded, sorted: &Sorted, positions| {
            let rows = sorted.rows(positions);
            Ok(match &patcher {
                Some(patcher) => compare(
                    records,
                    &loaded,
                    patcher.complete(records, &loaded, rows)?.iter(),
                    coverage,
                    privacy,
                ),
                None => compare(records, &loaded, rows, coverage, privacy),
            })
        });
    draft.write(import.slug, changes)
}

/// A row is private if it says so, and otherwise stays in the set that its id was last in.
fn compare<'a>(
    records: &Records,
    loaded: &'a Loaded,
    rows: impl Iterator<Item = (&'a str, BodyRef<'a>, RowSource)>,
    coverage: Coverage,
    privacy: AlsoPrivate,
) -> Changes {
    let mut changes = Changes::default();
    let mut old_slots = loaded.slot_refs().take_while(|_| coverage == Coverage::Whole).peekable();
    let mut find = loaded.finder(rows.size_hint().1.unwrap_or(0));
    for (id, body, source) in rows {
        while let Some((lost, old)) = old_slots.next_if(|(old_id, _)| *old_id < id) {
            changes.set(records, lost, old, old.removed());
        }
        let old = match coverage {
            Coverage::Whole => {
                old_slots.next_if(|(old_id, _)| *old_id == id).map_or(Slot::Empty, |(_, slot)| slot)
            }
            Coverage::Sparse => find(id),
        };
        let told = source.private().filter(|_| privacy != AlsoPrivate::All);
        let private = told.unwrap_or(
            privacy == AlsoPrivate::All || privacy == AlsoPrivate::NewIds && old.is_empty(),
        );
        let new = Slot::Held(Access::private_if(private), body);
        match told {
            Some(_) => changes.set_as_told(records, id, old, new),
            None => changes.set(records, id, old, new),
        }
    }
    old_slots.for_each(|(id, old)| changes.set(records, id, old, old.removed()));
    changes
}
