//! Follows the quotes of delimited text, to cut it between rows without parsing its fields.
//!
//! A quote that is never closed, or has text after it, would silently join or change cells, so those
//! are refused here.

use memchr::{memchr, memchr_iter, memchr2, memrchr2};

use crate::Quoting;

/// How many lines end in `bytes`: with LF, CRLF or a CR alone.
pub(crate) fn line_ends(bytes: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    /// Whether a space after the delimiter is part of it.
    pub(crate) spaced: bool,
    /// Whether it was a sheet, whose rows are counted in place of lines, and may be short.
    pub(crate) is_sheet: bool,
    pub(crate) quoting: Quoting,
    /// Whether an apostrophe before a formula is only there for spreadsheets.
    pub(crate) has_apostrophes: bool,
}

/// The offset of a quote that opens a malformed field, and what is wrong with it.
pub(super) type BadQuote = (usize, &'static str);

impl Dialect {
    /// A reader that finds some reading for any quoting, as trying each delimiter on a sample needs.
    pub(super) fn reader(self, bytes: &[u8]) -> csv::Reader<impl std::io::Read> {
        // The reader would drop a byte-order mark at the start of `bytes`, where it is data.
        let guarded = std::io::Read::chain(&b"\n"[..], bytes);
        csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .quoting(self.quoting != Quoting::None)
            .escape((self.quoting == Quoting::Backslash).then_some(b'\\'))
            .has_headers(false)
            .flexible(true)
            .from_reader(guarded)
    }

    /// How many lines end in some whole rows.
    pub(crate) fn line_ends(self, bytes: &[u8]) -> u64 {
        if !self.is_sheet {
            return line_ends(bytes);
        }
        let mut rows = 0;
        let _ = self.scan(bytes, true, |from, to| rows += line_ends(&bytes[from..to]));
        rows
    }

    /// Whether a quote after these bytes opens a field.
    fn opens_field(self, before: &[u8]) -> bool {
        match *before {
            _ if self.quoting == Quoting::None => false,
            [] | [.., b'\n' | b'\r'] => true,
            [.., delimiter, b' '] if self.spaced && delimiter == self.delimiter => true,
            [.., last] => last == self.delimiter,
        }
    }

    /// The offset of the first quote that no backslash escapes, in the rest of a quoted field.
    #[inline]
    pub(super) fn next_quote(self, bytes: &[u8]) -> Option<usize> {
        if self.quoting != Quoting::Backslash {
            return memchr(b'"', bytes);
        }
        let mut at = 0;
        loop {
            at += memchr2(b'"', b'\\', bytes.get(at..)?)?;
            if bytes[at] == b'"' {
                return Some(at);
            }
            at += 2;
        }
    }

    /// Calls `outside` with each range that is not within quotes. If the text is not `complete`,
    /// it may stop within a quoted field.
    fn scan(
        self,
        bytes: &[u8],
        complete: bool,
        mut outside: impl FnMut(usize, usize),
    ) -> Result<(), BadQuote> {
        let (mut start, mut at) = (0, 0);
        while let Some(opening) = memchr(b'"', &bytes[at..]).map(|found| at + found) {
            at = opening + 1;
            if !self.opens_field(&bytes[..opening]) {
                continue;
            }
            outside(start, opening);
            loop {
                match self.next_quote(&bytes[at..]) {
                    Some(found) => at += found + 1,
                    None if complete => {
                        return Err((opening, "a quote is opened here and never closed"));
                    }
                    None => return Ok(()),
                }
                match bytes.get(at) {
                    Some(b'"') => at += 1,
                    None | Some(b'\n' | b'\r') => break,
                    Some(&next) if next == self.delimiter => break,
                    Some(_) => {
                        return Err((
                            opening,
                            "a quoted field has more text after its closing quote",
                        ));
                    }
                }
            }
            start = at;
        }
        outside(start, bytes.len());
        Ok(())
    }

    /// The length of the whole rows at the start of `bytes`.
    pub(super) fn whole_rows(self, bytes: &[u8], complete: bool) -> Result<usize, BadQuote> {
        // A CR at the very end may be half of a CRLF.
        let bytes = if complete { bytes } else { bytes.strip_suffix(b"\r").unwrap_or(bytes) };
        let mut end = 0;
        self.scan(bytes, complete, |from, to| {
            end = memrchr2(b'\n', b'\r', &bytes[from..to]).map_or(end, |found| from + found + 1);
        })?;
        Ok(if complete { bytes.len() } else { end })
    }

    /// Whole rows without the spaces that belong to their delimiters.
    pub(super) fn unspace(self, bytes: &[u8]) -> Vec<u8> {
        let (mut out, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        let _ = self.scan(bytes, true, |from, to| {
            for found in memchr::memmem::find_iter(&bytes[from..to], &[self.delimiter, b' ']) {
                out.extend(&bytes[copied..=from + found]);
                copied = from + found + 2;
            }
        });
        out.extend(&bytes[copied..]);
        out
    }
}
