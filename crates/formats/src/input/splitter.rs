//! Splits whole rows of delimited text into cells, which borrow from the text where they can.
//!
//! The `csv` crate copies every byte through a state machine, which was a seventh of a snapshot's time.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr3;

use super::Dialect;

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

pub(crate) struct SplitRow<'r> {
    /// The line on which it starts.
    pub(crate) line: u64,
    /// There are none if it is not UTF-8.
    pub(crate) cells: Option<&'r [Cow<'r, str>]>,
}

struct Field {
    /// Its place in its row, without the quotes around it.
    range: Range<usize>,
    has_doubled_quotes: bool,
}

impl<'a> Splitter<'a> {
    pub(crate) fn new(dialect: Dialect, bytes: &'a [u8], first_line: u64) -> Self {
        let (text, fields, cells) = (simdutf8::basic::from_utf8(bytes).ok(), vec![], vec![]);
        Self { dialect, bytes, text, at: 0, line: first_line, fields, cells }
    }

    pub(crate) fn next_row(&mut self) -> Option<SplitRow<'_>> {
        let (start, line) = (self.at, self.line);
        self.bytes.get(start)?;
        self.fields.clear();
        let end = loop {
            let field = self.field(start);
            self.fields.push(field);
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
        Some(SplitRow { line, cells: text.and_then(|text| self.cut(text)) })
    }

    fn cut(&mut self, row: &'a str) -> Option<&[Cow<'a, str>]> {
        self.cells.clear();
        for Field { range, has_doubled_quotes } in self.fields.drain(..) {
            let cell = row.get(range)?;
            self.cells.push(match has_doubled_quotes {
                true => cell.replace("\"\"", "\"").into(),
                false => cell.into(),
            });
        }
        Some(&self.cells)
    }

    /// Moves to the delimiter or the line end after the next field.
    #[inline]
    fn field(&mut self, row_start: usize) -> Field {
        let start = self.at - row_start;
        if self.bytes.get(self.at) == Some(&b'"') {
            let (end, has_doubled_quotes) = self.pass_quoted();
            return Field { range: start + 1..end - row_start, has_doubled_quotes };
        }
        self.at = self.find(self.dialect.delimiter, self.at);
        Field { range: start..self.at - row_start, has_doubled_quotes: false }
    }

    /// Passes a quoted field. Gives the offset of its closing quote, and whether it has others within.
    fn pass_quoted(&mut self) -> (usize, bool) {
        let (mut at, mut has_doubled_quotes) = (self.at, false);
        loop {
            at = self.find(b'"', at + 1);
            match self.bytes[at..] {
                [b'"', b'"', ..] => (at, has_doubled_quotes) = (at + 1, true),
                [b'"', ..] | [] => break,
                [b'\r', b'\n', ..] => {}
                _ => self.line += u64::from(!self.dialect.is_sheet),
            }
        }
        self.at = self.bytes.len().min(at + 1);
        (at, has_doubled_quotes)
    }

    /// The offset of the next `byte` or line end, or else of the end of the text.
    #[inline]
    fn find(&self, byte: u8, from: usize) -> usize {
        memchr3(byte, b'\n', b'\r', &self.bytes[from..]).map_or(self.bytes.len(), |at| from + at)
    }
}
