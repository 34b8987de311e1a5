//! A table of a type's records.

use maud::{Markup, html};

use crate::cells::{self, COLUMNS_SHOWN, SHORT};
use crate::frame::Width;
use crate::{Fields, Links, grouped};

/// A record in a table.
pub struct Row {
    /// Its id.
    pub id: String,
    /// Its fields, unless it is withheld.
    pub fields: Option<Fields>,
    /// Whether it is in the private set.
    pub is_private: bool,
}

/// An id that the visitor has asked to start at.
pub struct Jump {
    /// The id.
    pub id: String,
    /// Whether a record has it.
    pub is_found: bool,
}

/// One page of a type's records.
pub struct RecordsPage<'a> {
    /// The type.
    pub slug: &'a str,
    /// The names of the fields to show, in order.
    pub columns: Vec<String>,
    /// The records on this page.
    pub rows: Vec<Row>,
    /// How many records come before it.
    pub offset: u64,
    /// How many the type has.
    pub total: u64,
    /// Where the visitor asked to start.
    pub jump: Option<Jump>,
}

impl RecordsPage<'_> {
    /// The most records on one page.
    pub const ROWS: u64 = 50;

    /// The whole page.
    pub fn to_html(&self, links: Links<'_>) -> String {
        let (offset, end, total) = (self.offset, self.offset + self.rows.len() as u64, self.total);
        let turn = html! {
            @if offset > 0 { a.button href={ "?offset=" (offset.saturating_sub(Self::ROWS)) } rel="prev" { "Previous" } }
            @if end < total { a.button href={ "?offset=" (end) } rel="next" { "Next" } }
        };
        let content = html! {
            header.title {
                h1 { (self.slug) }
                p.lead { "Records " (grouped(total.min(offset + 1))) " to " (grouped(end)) " of " (grouped(total)) ", in " (links.semver) }
            }
            form.actions {
                input name="from" value=[self.jump.as_ref().map(|it| &it.id)] placeholder="Jump to an id" aria-label="Jump to an id";
                button { "Go" }
                (turn)
            }
            @if let Some(Jump { id, is_found: false }) = &self.jump {
                p {
                    "No record has the id “" (id) "”, so this starts at the nearest. "
                    a href=(links.proof(self.slug, id)) { "Download a proof of its absence" } "."
                }
            }
            div.scroll { (self.table(links)) }
            p.actions { (turn) }
        };
        links.page(self.slug, Width::Table, &content)
    }

    fn is_numeric(&self, column: &str) -> bool {
        let mut values = self.rows.iter().filter_map(|row| row.fields.as_ref()?.get(column));
        values.all(|json| json.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
    }

    fn table(&self, links: Links<'_>) -> Markup {
        let shown = self.columns.iter().take(COLUMNS_SHOWN);
        let columns = Vec::from_iter(shown.map(|name| (name, self.is_numeric(name))));
        html! {
            table {
                thead { tr { th { "id" } @for (name, is_numeric) in &columns { th.number[*is_numeric] { (name) } } } }
                tbody {
                    @for row in &self.rows {
                        tr {
                            td {
                                a href=(links.record(self.slug, &row.id)) { (row.id) }
                                @if row.is_private { " " span.faint { "private" } }
                            }
                            @if let Some(fields) = &row.fields {
                                @for (name, is_numeric) in &columns {
                                    td.number[*is_numeric] { span { @if let Some(value) = fields.get(name) { (cells::text(value, SHORT)) } } }
                                }
                            } @else {
                                td.faint colspan=(columns.len().max(1)) { "Withheld" }
                            }
                        }
                    }
                }
            }
        }
    }
}
