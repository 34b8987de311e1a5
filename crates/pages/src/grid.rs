//! A table of records. The explorer's script builds the same markup.

use std::collections::{BTreeMap, BTreeSet};

use attestory_tree::json::{Rules, canonical, parse};
use maud::{Markup, html};
use serde_json::Value;

use crate::text::clipped;

const CELL_CHARACTERS: usize = 300;
/// A longer value may be cut off by its cell, so it is a tooltip too.
const SHORT_CHARACTERS: usize = 40;

/// A record's fields by name. Data that is not an object is one field.
pub(crate) fn fields_of(data: &str) -> BTreeMap<String, Value> {
    match parse(data, Rules::Stored).unwrap_or_default() {
        Value::Object(members) => members.into_iter().collect(),
        other => [("(data)".into(), other)].into(),
    }
}

#[derive(Clone)]
struct Cell {
    text: String,
    is_number: bool,
    is_null: bool,
    is_id: bool,
}

/// A record in a table. It keeps only the start of each value.
#[derive(Clone)]
pub struct Row {
    pub(crate) id: String,
    /// Its cells, or the reason why it is withheld.
    cells: Result<BTreeMap<String, Cell>, String>,
    pub(crate) is_private: bool,
}

impl Row {
    /// `data` is the record's canonical data, or the reason why it is withheld.
    pub fn new(id: &str, data: Result<&str, String>, is_private: bool) -> Self {
        let cell = |(name, value): (String, Value)| {
            let text = value.as_str().map_or_else(|| canonical(&value), String::from);
            let (is_number, is_null, is_id) = (value.is_number(), value.is_null(), text == id);
            (name, Cell { text: clipped(&text, CELL_CHARACTERS), is_number, is_null, is_id })
        };
        let cells = data.map(|data| fields_of(data).into_iter().map(cell).collect());
        Self { id: id.into(), cells, is_private }
    }
}

/// Some records of one type, and the columns to show.
#[derive(Clone, Default)]
pub struct Grid {
    /// The column that only repeats the id, and so heads the ids.
    key_column: Option<String>,
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<Row>,
}

impl Grid {
    /// The `listed` columns come first, in their order, and then any others that the rows have.
    pub fn new<'a>(key: &[String], listed: impl Iterator<Item = &'a str>, rows: Vec<Row>) -> Self {
        let with_data = || rows.iter().filter_map(|row| row.cells.as_ref().ok());
        let mut others = BTreeSet::from_iter(with_data().flat_map(BTreeMap::keys).cloned());
        let mut columns = Vec::from_iter(listed.map(String::from));
        columns.iter().for_each(|name| drop(others.take(name)));
        columns.extend(others);

        let candidate = if let [only] = key { only } else { "id" };
        let repeats_id = with_data().all(|cells| cells.get(candidate).is_some_and(|it| it.is_id));
        let place = columns.iter().position(|name| name == candidate).filter(|_| repeats_id);
        Self { key_column: place.map(|at| columns.remove(at)), columns, rows }
    }

    /// How many records it has.
    pub(crate) fn row_count(&self) -> u64 {
        self.rows.len() as u64
    }

    fn is_numeric(&self, column: &str) -> bool {
        let cells = self.rows.iter().filter_map(|row| row.cells.as_ref().ok()?.get(column));
        let mut filled = cells.filter(|it| !it.text.is_empty() && !it.is_null).peekable();
        filled.peek().is_some() && filled.all(|it| it.is_number)
    }

    /// `link` gives the address of a record's page, if it has one. The row of `found` stands out.
    pub(crate) fn markup(
        &self,
        slug: &str,
        shown: &[String],
        found: Option<&str>,
        link: impl Fn(&str) -> Option<String>,
    ) -> Markup {
        let columns = Vec::from_iter(shown.iter().map(|name| (name, self.is_numeric(name))));
        let id_name = if self.columns.iter().any(|it| it == "id") { "_id" } else { "id" };
        html! {
            div.scroll role="region" aria-label={ "Records of " (slug) } tabindex="0" {
                table {
                    thead { tr {
                        th scope="col" { (self.key_column.as_deref().unwrap_or(id_name)) }
                        @for (name, is_numeric) in &columns { th.number[*is_numeric] scope="col" { (name) } }
                    } }
                    tbody { @for row in &self.rows { tr.found[found == Some(&row.id)] {
                        th scope="row" {
                            @match link(&row.id) { Some(link) => a href=(link) { (row.id) }, None => span { (row.id) } }
                            @if row.is_private { " " (private_mark()) }
                        }
                        @match &row.cells {
                            Ok(cells) => @for (name, is_numeric) in &columns {
                                td.number[*is_numeric] { @if let Some(cell) = cells.get(*name) { (cell.markup()) } }
                            },
                            Err(reason) => td colspan=(columns.len().max(1)) { (withheld_note(reason)) },
                        }
                    } } }
                }
            }
        }
    }
}

impl Cell {
    fn markup(&self) -> Markup {
        let tooltip = self.text.chars().nth(SHORT_CHARACTERS).map(|_| &self.text);
        html! { span.faint[self.is_null] title=[tooltip] { (self.text) } }
    }
}

pub(crate) fn private_mark() -> Markup {
    html! { span.kind { "private" } }
}

pub(crate) fn withheld_note(reason: &str) -> Markup {
    html! { span.faint { "Withheld: " (reason) } }
}
