//! Changes as the pages take them.

use attestory_formats::Description;
use attestory_pages::{Edit, ShownChange};
use attestory_repo::{Access, Change, FieldChange, Record, RecordChange, Version, changed_fields};
use attestory_tree::json::{Rules, canonical, parse};
use serde_json::json;

use crate::reply::Answer;

pub(super) fn edits(changes: &[FieldChange]) -> Vec<Edit> {
    changes.iter().map(|it| Edit::new(it.name(), it.old.as_ref(), it.new.as_ref())).collect()
}

/// The changed fields of an edited record, or all of one that came or went, in its type's order.
pub(super) fn shown(
    version: &Version,
    table: &Description,
    change: &RecordChange,
) -> Answer<ShownChange> {
    let sides = [change.old.as_ref(), change.new.as_ref()];
    let is_private = |record: &Record| record.access == Access::Private;
    let (kind, is_private_in) = (change.change().as_str(), sides.map(|it| it.map(is_private)));
    let shown =
        |edits| ShownChange { kind, edits, is_private: is_private_in.contains(&Some(true)) };
    if let Some(gone) = sides.iter().flatten().find(|it| it.data.is_none()) {
        return Ok(shown(version.withheld_reason(&gone.hash)?.map_or(Ok(Vec::new()), Err)));
    }
    let [old, new] = sides.map(|side| {
        side.and_then(|it| parse(it.data.as_deref()?, Rules::Stored).ok()).unwrap_or(json!({}))
    });
    let mut fields = changed_fields(&old, &new);
    let key = if let [only] = table.key.columns() { only } else { "id" };
    let repeats_id = |it: &FieldChange| {
        let mut values = it.old.iter().chain(&it.new);
        it.path == [key]
            && values.any(|value| *value == *change.id || canonical(value) == change.id)
    };
    fields.retain(|it| change.change() == Change::Changed || !repeats_id(it));
    let rank = |it: &FieldChange| {
        table.shape.columns().position(|name| it.path.first().is_some_and(|it| it == name))
    };
    fields.sort_by_cached_key(|it| rank(it).unwrap_or(usize::MAX));
    let mut edits = edits(&fields);
    if let [Some(was), Some(is)] = is_private_in
        && was != is
    {
        edits.push(Edit::new("(private)".into(), Some(&was.into()), Some(&is.into())));
    }
    Ok(shown(Ok(edits)))
}

/// A type's description, which is empty if the version lacks the type.
pub(super) fn described(version: &Version, slug: &str) -> Answer<Description> {
    Ok(version.find_type(slug).map(|_| version.description(slug)).transpose()?.unwrap_or_default())
}
