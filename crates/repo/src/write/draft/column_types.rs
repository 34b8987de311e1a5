//! Keeps a schema's Arrow types true of its records, whatever has changed those.

use attestory_formats::Description;
use attestory_store::Row;
use attestory_tree::Schema;

use super::Draft;
use crate::model::{Result, Trees, value_of};
use crate::read::load_schema;
use crate::table::Records;

const RECORDS_AT_ONCE: usize = 1024;

/// A column loses its type once it has a value that would not come back from that as it is.
pub(super) fn drop_untrue_types(draft: &mut Draft) -> Result<()> {
    for slug in Vec::from_iter(draft.types.slugs().cloned()) {
        let Some(state) = draft.types.get(&slug) else { continue };
        let (before, trees) = (draft.base.version.find_type(&slug), draft.types.trees(&slug));
        let is_same = before.as_ref().is_some_and(|it| {
            (it.schema, it.public, it.private) == (state.schema, trees.public, trees.private)
        });
        if is_same || draft.types.unread.contains(&slug) || draft.types.typed.contains(&slug) {
            continue;
        }
        let schema = load_schema(&draft.view.objects, state.schema)?;
        let mut description = Description::of(&schema);
        let count = description.arrow.len();
        if count == 0 {
            continue;
        }
        let had_them =
            before.is_some() && draft.base.version.description(&slug)?.arrow == description.arrow;
        let known = if had_them {
            draft.base.records(&slug)?
        } else {
            Records::new(&draft.view.objects, &slug, Trees::default())?
        };
        drop_misfits(draft, &mut description, &known)?;
        if description.arrow.len() < count {
            let schema = if description.inferred {
                description.to_schema()
            } else {
                description.annotate(schema)
            };
            draft.types.set_schema(&slug, &Schema::new(schema)?)?;
        }
    }
    Ok(())
}

/// Looks at the records that differ from the `known` ones.
fn drop_misfits(draft: &mut Draft, description: &mut Description, known: &Records) -> Result<()> {
    let (slug, now) = (known.slug(), draft.records(known.slug())?);
    let mut changes = known.changes(&now, None).peekable();
    while changes.peek().is_some() {
        let mut records = Vec::new();
        for change in changes.by_ref().take(RECORDS_AT_ONCE) {
            let change = change?;
            let Some(body) = change.new.borrowed().body() else { continue };
            records.extend(
                draft
                    .base
                    .version
                    .data(now.table(), Row::new(&change.id, body))?
                    .map(|it| value_of(&it)),
            );
        }
        for name in description.misfits(&records) {
            description.arrow.remove(&name);
            let note = format!(
                "the column {name:?} of {slug} now has a value that its Arrow type cannot hold, so it has lost that type"
            );
            draft.report.notes.push(note.into());
        }
    }
    Ok(())
}
