//! How values look in tables.

use std::collections::BTreeMap;

use attestory_repo::tree::json::{Parser, Rules, View, canonical};
use attestory_repo::{FieldChange, Record, Version};
use maud::{Markup, html};

use crate::reply::Answer;

/// In a table of many records. A record's own page has more.
pub(super) const SHORT: usize = 300;
pub(super) const LONG: usize = 20_000;

/// How a cell shows the value whose canonical form is `json`.
pub(super) fn text(json: &str, most: usize) -> String {
    let string = serde_json::from_str::<String>(json).ok().filter(|it| !it.is_empty());
    let text = string.as_deref().unwrap_or(json);
    if text.len() > most {
        format!("{}…", &text[..text.floor_char_boundary(most)])
    } else {
        text.into()
    }
}

/// A record's fields, each as JSON text. Data that is not an object is one field.
pub(super) fn fields(record: &Record) -> BTreeMap<String, String> {
    let mut parser = Parser::default();
    let Some(data) = record.data.as_deref().and_then(|data| parser.parse(data, Rules::Stored).ok())
    else {
        return BTreeMap::new();
    };
    match data.view() {
        View::Object(members) => members.map(|(name, it)| (name.into(), it.canonical())).collect(),
        _ => [("(data)".into(), data.canonical())].into(),
    }
}

/// The file that a value references, if any.
pub(super) fn file(json: &str) -> Option<String> {
    Some(Parser::default().parse(json, Rules::Stored).ok()?.get("$file")?.as_str()?.into())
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
        let id = canonical(&record.id.as_str().into());
        let is_id = |name: &String, json: &str| {
            json == id && (name == "id" || description.key.columns() == [name.clone()])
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

pub(super) fn change(old: Option<&str>, new: Option<&str>, most: usize) -> Markup {
    html! {
        @if let Some(old) = old { del { (text(old, most)) } " " }
        @if let Some(new) = new { ins { (text(new, most)) } }
    }
}

pub(super) fn changed_fields(changes: &[FieldChange]) -> Markup {
    html! { table.fields { @for it in changes.iter().take(100) { tr { th { (it.name()) } td { (change(it.old.as_ref().map(canonical).as_deref(), it.new.as_ref().map(canonical).as_deref(), SHORT)) } } } } }
}
