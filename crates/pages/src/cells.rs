//! How values look in tables.

use std::collections::BTreeMap;

use attestory_tree::json::{Parser, Rules, View};
use maud::{Markup, html};

/// The most bytes of a value in a table of many records.
pub(crate) const SHORT: usize = 300;
/// The most on a record's own page.
pub(crate) const LONG: usize = 20_000;
pub(crate) const COLUMNS_SHOWN: usize = 60;
const EDITS_SHOWN: usize = 100;

/// A record's fields, each as canonical JSON.
#[derive(Default)]
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    /// Reads canonical data. If that is not an object, it is one field.
    pub fn of(data: &str) -> Self {
        let mut parser = Parser::default();
        let Ok(data) = parser.parse(data, Rules::Stored) else { return Self::default() };
        Self(match data.view() {
            View::Object(members) => {
                members.map(|(name, it)| (name.into(), it.canonical())).collect()
            }
            _ => [("(data)".into(), data.canonical())].into(),
        })
    }

    /// Each field's name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

/// A field that has changed. Its values are canonical JSON.
pub struct FieldEdit {
    /// Its path.
    pub name: String,
    /// What it was.
    pub old: Option<String>,
    /// What it is.
    pub new: Option<String>,
}

/// How a cell shows the value whose canonical form is `json`.
pub(crate) fn text(json: &str, most: usize) -> String {
    let string = serde_json::from_str::<String>(json).ok().filter(|it| !it.is_empty());
    let text = string.as_deref().unwrap_or(json);
    if text.len() > most {
        format!("{}…", &text[..text.floor_char_boundary(most)])
    } else {
        text.into()
    }
}

/// The file that a value references, if any.
pub(crate) fn file(json: &str) -> Option<String> {
    Some(Parser::default().parse(json, Rules::Stored).ok()?.get("$file")?.as_str()?.into())
}

pub(crate) fn change(old: Option<&str>, new: Option<&str>, most: usize) -> Markup {
    html! {
        @if let Some(old) = old { del { (text(old, most)) } " " }
        @if let Some(new) = new { ins { (text(new, most)) } }
    }
}

pub(crate) fn edits(edits: &[FieldEdit]) -> Markup {
    html! {
        table.fields {
            @for it in edits.iter().take(EDITS_SHOWN) {
                tr { th { (it.name) } td { (change(it.old.as_deref(), it.new.as_deref(), SHORT)) } }
            }
        }
    }
}
