//! Writes a leaf's rows out in canonical form.

use std::ops::Range;

use super::column::Slot;
use super::{Column, Columns, Named, label};
use crate::{Row, Rows};

/// A copy of this many bytes is two moves, and one of any other length is a call.
const SHORT: usize = 32;

pub(crate) struct RowWriter<'a> {
    heads: &'a Rows,
    columns: Vec<Labelled<'a>>,
}

struct Labelled<'a> {
    /// `,"name":"`, and then enough spaces for a short copy.
    label: String,
    /// Where its last quote is.
    value_start: usize,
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

/// Appends a range of `text`. If it is short, more is copied and then cut off.
#[inline(always)]
fn push_range(out: &mut String, text: &str, range: Range<usize>) {
    match text.get(range.start..range.start + SHORT).filter(|_| range.len() <= SHORT) {
        Some(block) => {
            let end = out.len() + range.len();
            out.push_str(block);
            out.truncate(end);
        }
        None => out.push_str(&text[range]),
    }
}

impl<'a> RowWriter<'a> {
    pub(super) fn new(leaf: &'a Columns) -> Self {
        let labelled = |Named { name, column }: &'a Named| {
            let label = label(name);
            let value_start = label.len() + 1;
            Labelled { label: format!(",{label}\"{:SHORT$}", ""), value_start, column, is_plain: false }
        };
        Self { heads: &leaf.heads, columns: leaf.columns.iter().map(labelled).collect() }
    }

    /// Looks through each column's text once, which is quicker than looking through most of its cells.
    pub(crate) fn for_many(mut self) -> Self {
        self.columns.iter_mut().for_each(|it| it.is_plain = is_plain(&it.column.text));
        self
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

    #[inline]
    fn write_object(&self, position: usize, out: &mut String) {
        out.push('{');
        // The first label is written from after its comma.
        let mut from = 1;
        for &Labelled { ref label, value_start, column, is_plain } in &self.columns {
            match column.slots.get(position) {
                None | Some(Slot::Absent) => continue,
                Some(Slot::Text(extent)) if is_plain => {
                    push_range(out, label, from..value_start + 1);
                    push_range(out, &column.text, extent.range());
                    out.push('"');
                }
                Some(&slot) => {
                    push_range(out, label, from..value_start);
                    column.read(slot).write(out);
                }
            }
            from = 0;
        }
        out.push('}');
    }
}
