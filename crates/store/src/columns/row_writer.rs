//! Writes a leaf's rows out in canonical form.

use attestory_tree::json::Cell;

use super::{Column, Columns, Named, label};
use crate::{Row, Rows};

pub(crate) struct RowWriter<'a> {
    heads: &'a Rows,
    columns: Vec<Labelled<'a>>,
}

struct Labelled<'a> {
    /// `,"name":"`, which is cut short for a value that is not a string.
    label: String,
    column: &'a Column,
    /// Whether its text is known to need no escapes.
    is_plain: bool,
}

/// Whether no character of `text` is escaped in JSON. It has no early exit, so it is vectorised.
fn is_plain(text: &str) -> bool {
    !text
        .bytes()
        .fold(false, |found, byte| found | (byte < 0x20) | (byte == b'"') | (byte == b'\\'))
}

impl<'a> RowWriter<'a> {
    /// A writer of rows that are all whole.
    pub(crate) fn of_rows(rows: &'a Rows) -> Self {
        Self { heads: rows, columns: Vec::new() }
    }

    pub(super) fn new(leaf: &'a Columns) -> Self {
        let labelled = |Named { name, column }: &'a Named| Labelled {
            label: format!(",{}\"", label(name)),
            column,
            is_plain: false,
        };
        Self { heads: &leaf.heads, columns: leaf.columns.iter().map(labelled).collect() }
    }

    /// Looks through each column's text once, which is quicker than looking through most of its cells.
    pub(crate) fn for_many(mut self) -> Self {
        self.columns.iter_mut().for_each(|it| it.is_plain = is_plain(&it.column.text));
        self
    }

    /// Each row's id, with its body if it is whole.
    pub(crate) fn heads(&self) -> &'a Rows {
        self.heads
    }

    /// Adds the row at `position` to `rows`.
    #[inline]
    pub(crate) fn push(&self, position: usize, rows: &mut Rows) {
        match self.heads.get(position) {
            Some(Row { id, body: "" }) => {
                rows.push_with(id, |out| self.write_object(position, out))
            }
            whole => rows.extend(whole),
        }
    }

    /// Appends the data of a row that is split.
    #[inline]
    pub(crate) fn write_object(&self, position: usize, out: &mut String) {
        out.push('{');
        // The first label is written from after its comma.
        let mut from = 1;
        for Labelled { label, column, is_plain } in &self.columns {
            match column.cell(position) {
                Cell::Absent => continue,
                Cell::Text(text) if *is_plain => {
                    out.push_str(&label[from..]);
                    out.push_str(text);
                    out.push('"');
                }
                cell => {
                    out.push_str(&label[from..label.len() - 1]);
                    cell.write(out);
                }
            }
            from = 0;
        }
        out.push('}');
    }
}
