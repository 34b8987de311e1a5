//! Records as the pages take them.

use std::collections::BTreeSet;

use attestory_pages::{FieldEdit, Fields, Row};
use attestory_repo::tree::json::canonical;
use attestory_repo::{Access, FieldChange, Record, Version};

use crate::reply::Answer;

pub(super) fn row(record: &Record) -> Row {
    let (fields, is_private) =
        (record.data.as_deref().map(Fields::of), record.access == Access::Private);
    Row { id: record.id.clone(), fields, is_private }
}

/// The names that these rows have, in the type's order. A key that only repeats the id is left out.
pub(super) fn columns<'a>(
    version: &Version,
    slug: &str,
    rows: impl Iterator<Item = &'a Row>,
) -> Answer<Vec<String>> {
    let (description, mut names) = (version.description(slug)?, BTreeSet::new());
    for row in rows {
        let id = canonical(&row.id.as_str().into());
        let is_id = |name: &str, json: &str| {
            json == id && (name == "id" || description.key.columns() == [name])
        };
        let fields = row.fields.iter().flat_map(Fields::iter);
        names.extend(fields.filter(|(name, json)| !is_id(name, json)).map(|(name, _)| name));
    }
    let ordered = Vec::from_iter(description.shape.columns().filter_map(|name| names.take(name)));
    Ok(ordered.into_iter().chain(names).map(String::from).collect())
}

pub(super) fn edits(changes: &[FieldChange]) -> Vec<FieldEdit> {
    let edit = |it: &FieldChange| FieldEdit {
        name: it.name(),
        old: it.old.as_ref().map(canonical),
        new: it.new.as_ref().map(canonical),
    };
    changes.iter().map(edit).collect()
}
