//! Compares an import's sorted rows with the records, and writes those that differ.

use std::sync::Arc;

use attestory_tree::Schema;

use super::duplicates::Distinct;
use super::of_type::TypeImport;
use super::patch::Patcher;
use crate::model::{Access, Result, RowKey, Stat};
use crate::table::{Batch, Changes, Coverage, Loaded, Records, RowSource, Slot};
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
    rows: Distinct,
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
    let changes = records.compare(rows, coverage, move |records, loaded, batch| {
        let whole = patcher.as_ref().map(|it| it.complete(records, loaded, batch)).transpose()?;
        Ok(compare(records, loaded, whole.as_ref().unwrap_or(batch), coverage, privacy))
    });
    draft.write(import.slug, changes)
}

/// A row is private if it says so, and otherwise stays in the set that its id was last in.
fn compare(
    records: &Records,
    loaded: &Loaded,
    batch: &Batch<RowSource>,
    coverage: Coverage,
    privacy: AlsoPrivate,
) -> Changes {
    let mut changes =
        Changes::with_capacity(if records.count() == 0 { batch.rows.bytes() } else { 0 });
    let mut old_slots = loaded.slots().take_while(|_| coverage == Coverage::Whole).peekable();
    for (row, source) in batch.iter() {
        while let Some((id, old)) = old_slots.next_if(|(id, _)| *id < row.id) {
            changes.set(records, id, old, old.removed());
        }
        let old = match coverage {
            Coverage::Whole => {
                old_slots.next_if(|(id, _)| *id == row.id).map_or(Slot::Empty, |(_, slot)| slot)
            }
            Coverage::Sparse => loaded.slot(row.id),
        };
        let told = source.private().filter(|_| privacy != AlsoPrivate::All);
        let private = told.unwrap_or(
            privacy == AlsoPrivate::All || privacy == AlsoPrivate::NewIds && old == Slot::Empty,
        );
        let new = if row.is_present() {
            Slot::Held(Access::private_if(private), row.body)
        } else {
            old.removed()
        };
        match told {
            Some(_) => changes.set_as_told(records, row.id, old, new),
            None => changes.set(records, row.id, old, new),
        }
    }
    old_slots.for_each(|(id, old)| changes.set(records, id, old, old.removed()));
    changes
}
