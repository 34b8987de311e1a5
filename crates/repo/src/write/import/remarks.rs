//! Notes on what an import has done that the user may not have meant.

use attestory_formats::advice::{Advice, setting};
use attestory_formats::{Description, advise};

use super::of_type::TypeImport;
use super::respelled::respelled_ids;
use crate::model::{Result, Stat};
use crate::table::Coverage;
use crate::write::archive::has_day;
use crate::write::draft::Draft;

/// `before` is how many records the type had.
pub(super) fn remarks(
    draft: &Draft,
    import: &TypeImport<'_>,
    old: &Description,
    new: &Description,
    stat: Stat,
    before: u64,
) -> Result<Vec<Advice>> {
    let (slug, options, mut notes) = (import.slug, import.options, Vec::new());
    if !draft.types.has(slug) && options.read.slug.is_none() && has_day(slug) {
        let fact = format!(
            "the type {slug} has a date in its name, so the next file would make another type"
        );
        notes.push(advise!(
            "{}; name it with {}, or import the files as its history with {}",
            fact,
            setting("slug"),
            setting("each")
        ));
    }
    if 2 * stat.removed > before && stat.added > 0 && new.key == old.key {
        notes.extend(respelled_ids(&draft.base.records(slug)?, &draft.records(slug)?)?);
    }
    let shaping = draft.rules.shaping(slug);
    let kept = new.shape.columns().find(|name| new.inferred && shaping.ignores(name));
    notes.extend(kept.map(|name| {
            format!("the records of {slug} that were not replaced still have {name:?}; import the whole type to leave it out of those too").into()
        }));
    if before > 0 && !options.is_update() && import.coverage() == Coverage::Sparse {
        notes.push(format!("no record of {slug} was removed, since a refused row is too garbled to tell whose it is").into());
    }
    Ok(notes)
}
