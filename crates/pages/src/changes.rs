//! What a release changed.

use attestory_tree::LogEntry;
use maud::{Markup, html};

use crate::cells::{self, COLUMNS_SHOWN, SHORT};
use crate::frame::Width;
use crate::{FieldEdit, Fields, Links, Row};

/// A change to something other than a record.
pub enum Note {
    /// A type's schema has changed.
    Schema {
        /// The type.
        slug: String,
        /// What differs in it.
        edits: Vec<FieldEdit>,
    },
    /// A type has come or gone.
    Type {
        /// The type.
        slug: String,
        /// The word for what happened to it.
        change: &'static str,
    },
    /// The metadata has changed.
    Metadata(Vec<FieldEdit>),
    /// So many files have come or gone.
    Files(usize),
}

/// A record before and after a release.
pub struct ChangedRow {
    /// What it was.
    pub old: Option<Row>,
    /// What it is.
    pub new: Option<Row>,
}

/// Some changed records of one type.
pub struct ChangedTable {
    /// The type.
    pub slug: String,
    /// The names of the fields to show, in order.
    pub columns: Vec<String>,
    /// The records.
    pub rows: Vec<ChangedRow>,
}

/// One page of a release's changes.
pub struct ChangesPage {
    /// The release.
    pub entry: LogEntry,
    /// What changed besides records.
    pub notes: Vec<Note>,
    /// The records on this page.
    pub tables: Vec<ChangedTable>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

impl ChangesPage {
    /// The whole page.
    pub fn to_html(&self, links: Links<'_>) -> String {
        let title = format!("Changes in {}", self.entry.semver);
        let content = html! {
            header.title {
                h1 { (title) }
                p.lead {
                    @if let Some(base) = self.entry.base_semver { "Since " (base) ". " } @else { "The first release. " }
                    (self.entry.message.as_deref().unwrap_or(""))
                }
            }
            @if self.notes.is_empty() && self.tables.is_empty() { p { "Nothing that is shown here changed." } }
            @for note in &self.notes { (note.markup()) }
            @for table in &self.tables { (table.markup(links)) }
            @if let Some(next) = &self.next { p.actions { a.button href={ "?cursor=" (next) } rel="next" { "Next" } } }
        };
        links.page(&title, Width::Table, &content)
    }
}

impl Note {
    fn markup(&self) -> Markup {
        match self {
            Self::Schema { slug, edits } => {
                html! { h2 { "The schema of " (slug) } (cells::edits(edits)) }
            }
            Self::Type { slug, change } => {
                html! { p { "The type " b { (slug) } " was " (change) "." } }
            }
            Self::Metadata(edits) => html! { h2 { "Metadata" } (cells::edits(edits)) },
            Self::Files(count) => html! { p { "Files added or removed: " (count) "." } },
        }
    }
}

impl ChangedTable {
    /// Of too many columns, those that were edited come first.
    fn shown_columns(&self) -> Vec<&str> {
        let mut columns = Vec::from_iter(self.columns.iter().map(String::as_str));
        if columns.len() > COLUMNS_SHOWN {
            columns.sort_by_cached_key(|name| !self.rows.iter().any(|row| row.edits(name)));
            columns.truncate(COLUMNS_SHOWN);
        }
        columns
    }

    fn markup(&self, links: Links<'_>) -> Markup {
        let columns = self.shown_columns();
        html! {
            h2 { (self.slug) }
            div.scroll {
                table {
                    thead { tr { th { "Change" } th { "id" } @for name in &columns { th { (name) } } } }
                    tbody { @for row in &self.rows { (row.markup(&self.slug, &columns, links)) } }
                }
            }
        }
    }
}

impl ChangedRow {
    /// The sides that it has.
    pub fn sides(&self) -> impl Iterator<Item = &Row> {
        self.old.iter().chain(&self.new)
    }

    /// The old value of a column, and the new.
    fn values(&self, column: &str) -> (Option<&str>, Option<&str>) {
        let fields = [&self.old, &self.new].map(|side| side.as_ref()?.fields.as_ref());
        fields.map(|side: Option<&Fields>| side?.get(column)).into()
    }

    fn edits(&self, column: &str) -> bool {
        let (old, new) = self.values(column);
        self.old.is_some() && self.new.is_some() && old != new
    }

    fn markup(&self, slug: &str, columns: &[&str], links: Links<'_>) -> Markup {
        let id = self.sides().next().map_or("", |row| &row.id);
        html! {
            tr {
                td {
                    span {
                        @match (&self.old, &self.new) {
                            (None, _) => ins { "added" },
                            (_, None) => span.removed { "removed" },
                            _ => "changed",
                        }
                    }
                }
                td { a href=(links.record(slug, id)) { (id) } }
                @if self.sides().any(|row| row.fields.is_none()) {
                    td.faint colspan=(columns.len().max(1)) { "Withheld" }
                } @else {
                    @for name in columns {
                        td {
                            @match self.values(name) {
                                (Some(old), Some(new)) if old == new => span.faint { (cells::text(new, SHORT)) },
                                (old, new) => span.marked { (cells::change(old, new, SHORT)) },
                            }
                        }
                    }
                }
            }
        }
    }
}
