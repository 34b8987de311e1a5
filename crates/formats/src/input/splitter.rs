//! Splits whole rows of delimited text into cells, which borrow from the text where they can.
//!
//! The `csv` crate copies every byte through a state machine, which was a seventh of a snapshot's time.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr3;

use super::{Dialect, MAX_COLUMNS, line_ends};
use crate::{Quoting, needs_apostrophe};

/// Goes through rows whose quoting the chunker has checked. An empty line is a row of one empty cell.
pub(crate) struct Splitter<'a> {
    dialect: Dialect,
    bytes: &'a [u8],
    /// The same bytes, if all of them are UTF-8.
    text: Option<&'a str>,
    at: usize,
    line: u64,
    fields: Vec<Field>,
    cells: Vec<Cow<'a, str>>,
}

pub(crate) struct SplitRow<'a, 'r> {
    /// The line on which it starts.
    pub(crate) line: u64,
    /// As it stands in the text, without its line end.
    pub(crate) bytes: &'a [u8],
    /// There are none if it is not UTF-8.
    pub(crate) cells: Option<&'r [Cow<'r, str>]>,
}

struct Field {
    /// Its place in its row, without the quotes around it.
    range: Range<usize>,
    has_escapes: bool,
}

impl<'a> Splitter<'a> {
    pub(crate) fn new(dialect: Dialect, bytes: &'a [u8], first_line: u64) -> Self {
        let (text, fields, cells) = (simdutf8::basic::from_utf8(bytes).ok(), vec![], vec![]);
        Self { dialect, bytes, text, at: 0, line: first_line, fields, cells }
    }

    pub(crate) fn next_row(&mut self) -> Option<SplitRow<'a, '_>> {
        let (start, line) = (self.at, self.line);
        self.bytes.get(start)?;
        self.fields.clear();
        let end = loop {
            let field = self.field(start);
            // Past the most columns that a header has, it only matters whether any cell has text.
            if self.fields.len() <= MAX_COLUMNS {
                self.fields.push(field);
            } else if !self.bytes[start..][field.range.clone()].trim_ascii().is_empty() {
                self.fields[MAX_COLUMNS] = field;
            }
            self.at += 1;
            if self.bytes.get(self.at - 1) != Some(&self.dialect.delimiter) {
                break self.at - 1;
            }
        };
        self.at += usize::from(self.bytes[end..].starts_with(b"\r\n"));
        self.line += 1;

        let text = match self.text {
            Some(text) => text.get(start..end),
            None => str::from_utf8(&self.bytes[start..end]).ok(),
        };
        let bytes = &self.bytes[start..end];
        Some(SplitRow { line, bytes, cells: text.and_then(|text| self.cut(text)) })
    }

    fn cut(&mut self, row: &'a str) -> Option<&[Cow<'a, str>]> {
        self.cells.clear();
        for Field { range, has_escapes } in self.fields.drain(..) {
            let cell = row.get(range)?;
            let bare = cell.strip_prefix('\'');
            let cell = bare
                .filter(|it| self.dialect.has_apostrophes && needs_apostrophe(it))
                .unwrap_or(cell);
            self.cells.push(if has_escapes {
                unescape(cell, self.dialect.quoting).into()
            } else {
                cell.into()
            });
        }
        Some(&self.cells)
    }

    /// Moves to the delimiter or the line end after the next field.
    #[inline]
    fn field(&mut self, row_start: usize) -> Field {
        let start = self.at - row_start;
        if self.bytes.get(self.at) == Some(&b'"') && self.dialect.quoting != Quoting::None {
            let (end, has_escapes) = self.pass_quoted();
            return Field { range: start + 1..end - row_start, has_escapes };
        }
        let end = memchr3(self.dialect.delimiter, b'\n', b'\r', &self.bytes[self.at..]);
        self.at = end.map_or(self.bytes.len(), |end| self.at + end);
        Field { range: start..self.at - row_start, has_escapes: false }
    }

    /// Passes a quoted field. Gives the offset of its closing quote, and whether it may have escapes.
    fn pass_quoted(&mut self) -> (usize, bool) {
        let (start, mut has_escapes) = (self.at + 1, self.dialect.quoting == Quoting::Backslash);
        let mut end = start;
        loop {
            end =
                self.dialect.next_quote(&self.bytes[end..]).map_or(self.bytes.len(), |at| end + at);
            if !self.bytes[end..].starts_with(b"\"\"") {
                break;
            }
            (end, has_escapes) = (end + 2, true);
        }
        let within = &self.bytes[start..end];
        if !self.dialect.is_sheet && memchr::memchr2(b'\n', b'\r', within).is_some() {
            self.line += line_ends(within);
        }
        self.at = self.bytes.len().min(end + 1);
        (end, has_escapes)
    }
}

/// A quote stands before another quote. With backslashes, one stands before a quote or a backslash.
fn unescape(cell: &str, quoting: Quoting) -> String {
    let (mut plain, mut rest) = (String::with_capacity(cell.len()), cell.chars().peekable());
    while let Some(first) = rest.next() {
        let is_escape = first == '"' || first == '\\' && quoting == Quoting::Backslash;
        plain.push(
            rest.next_if(|&next| is_escape && (next == '"' || next == first)).unwrap_or(first),
        );
    }
    plain
}
