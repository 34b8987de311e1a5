//! Compares an import's sorted rows with the records, and writes those that differ.

use std::sync::Arc;

use attestory_formats::advice::setting;
use attestory_formats::advise;
use attestory_tree::Schema;

use super::duplicates::Distinct;
use super::of_type::TypeImport;
use super::patch::Patcher;
use crate::model::{Access, Error, Result, RowKey, Stat};
use crate::table::{Batch, Changes, Coverage, Loaded, Records, RowSource, Slot};
use crate::write::draft::Draft;
use crate::write::guard::Intake;

/// A snapshot that removes more than half of at least this many records looks like a cut-off file.
const GUARDED_COUNT: u64 = 100;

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
    let stat = draft.write(import.slug, changes)?;
    match looks_cut_off(import, records.count(), stat) {
        Some(problem) if import.options.dry_run => {
            let note = advise!("{}, so it will need {}", problem.to_string(), setting("force"));
            draft.report.notes.push(note);
            Ok(stat)
        }
        problem => problem.map_or(Ok(stat), Err),
    }
}

/// The refusal of a snapshot that leaves none or few of the records that there were `before`.
fn looks_cut_off(import: &TypeImport<'_>, before: u64, stat: Stat) -> Option<Error> {
    let slug = import.slug.into();
    if import.options.is_update() || import.options.force {
        None
    } else if before + stat.added == stat.removed {
        Some(Error::EmptySnapshot(slug))
    } else {
        let has_shrunk = before >= GUARDED_COUNT && 2 * stat.removed > before;
        has_shrunk.then_some(Error::ShrinkingSnapshot { slug, removed: stat.removed, before })
    }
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
