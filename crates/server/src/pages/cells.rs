//! How values look in tables.

use attestory_repo::tree::json::{Rules, canonical, parse};
use attestory_repo::{FieldChange, Record, Version};
use maud::{Markup, html};
use serde_json::Value;

use crate::reply::Answer;

/// In a table of many records. A record's own page has more.
pub(super) const SHORT: usize = 300;
pub(super) const LONG: usize = 20_000;

pub(super) fn text(value: &Value, most: usize) -> String {
    let text =
        value.as_str().filter(|it| !it.is_empty()).map_or_else(|| canonical(value), String::from);
    if text.len() > most { format!("{}…", &text[..text.floor_char_boundary(most)]) } else { text }
}

/// A record's fields. Data that is not an object is one field.
pub(super) fn fields(record: &Record) -> serde_json::Map<String, Value> {
    match record.data.as_deref().and_then(|data| parse(data, Rules::Stored).ok()) {
        Some(Value::Object(fields)) => fields,
        data => data.into_iter().map(|data| ("(data)".into(), data)).collect(),
    }
}

/// The names that these records have, in the type's order. A key that only repeats the id is left out.
pub(super) fn columns<'a>(
    version: &Version,
    slug: &str,
    records: impl Iterator<Item = &'a Record>,
) -> Answer<Vec<String>> {
    let description = version.description(slug)?;
    let mut names = std::collections::BTreeSet::new();
    for record in records {
        let is_id = |name: &String, value: &Value| {
            *value == *record.id && (name == "id" || description.key.columns() == [name.clone()])
        };
        names.extend(
            fields(record)
                .into_iter()
                .filter(|(name, value)| !is_id(name, value))
                .map(|(name, _)| name),
        );
    }
    let mut ordered =
        Vec::from_iter(description.shape.columns().filter_map(|name| names.take(name)));
    ordered.extend(names);
    Ok(ordered)
}

pub(super) fn change(old: Option<&Value>, new: Option<&Value>, most: usize) -> Markup {
    html! {
        @if let Some(old) = old { del { (text(old, most)) } " " }
        @if let Some(new) = new { ins { (text(new, most)) } }
    }
}

pub(super) fn changed_fields(changes: &[FieldChange]) -> Markup {
    html! { table.fields { @for it in changes.iter().take(100) { tr { th { (it.name()) } td { (change(it.old.as_ref(), it.new.as_ref(), SHORT)) } } } } }
}
