//! What the first rows of a table suggest about its delimiter and its header.

use std::collections::{HashMap, HashSet};

use crate::Fault;
use crate::advice::setting;
use crate::advise;
use crate::error::quoted;
use crate::input::Dialect;
use crate::options::plain_name;

const SAMPLE_ROWS: usize = 100;
/// The most rows of titles and notes that are passed over unasked.
const MAX_ROWS_ABOVE: usize = 30;
/// In order of preference, when two fit equally.
pub(super) const DELIMITERS: [u8; 4] = *b"\t;,|";

fn is_number(cell: &[u8]) -> bool {
    cell.iter().all(|byte| byte.is_ascii_digit() || b".,-".contains(byte))
}

pub(super) struct SampleRow {
    pub(super) cells: csv::ByteRecord,
    /// The offsets of its first byte, and of the byte after its line end.
    pub(super) start: usize,
    pub(super) end: usize,
    follows_blank: bool,
}

impl SampleRow {
    pub(super) fn filled(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.cells.iter().map(<[u8]>::trim_ascii).enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    pub(super) fn width(&self) -> usize {
        self.filled().last().map_or(0, |(position, _)| position + 1)
    }

    /// Whether each of its cells names a column of the type.
    pub(super) fn is_known(&self, known: &HashSet<String>) -> bool {
        self.filled().all(|(_, name)| known.contains(&plain_name(&String::from_utf8_lossy(name))))
    }

    fn numbers(&self) -> usize {
        self.filled().filter(|(_, cell)| is_number(cell)).count()
    }
}

/// The first rows that are not blank.
pub(super) fn sample_rows(bytes: &[u8], from: usize, dialect: Dialect) -> Vec<SampleRow> {
    let (mut reader, mut rows) = (dialect.reader(&bytes[from..]), Vec::<SampleRow>::new());
    let (mut cells, mut end) = (csv::ByteRecord::new(), from);
    while rows.len() < SAMPLE_ROWS && reader.read_byte_record(&mut cells).unwrap_or(false) {
        let start = end + bytes[end..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        end = from + reader.position().byte() as usize - 1;
        end += usize::from(bytes[..end].ends_with(b"\r") && bytes[end..].starts_with(b"\n"));
        let follows_blank = rows.last().is_some_and(|last| last.end < start);
        rows.extend(
            Some(SampleRow { cells: cells.clone(), start, end, follows_blank })
                .filter(|it| it.width() > 0),
        );
    }
    rows
}

/// How well a delimiter fits: how many rows it splits alike, and into how many fields.
fn fit(rows: &[SampleRow]) -> (usize, usize) {
    let mut counts = HashMap::new();
    rows.iter()
        .filter(|row| row.cells.len() > 1)
        .for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().map(|(fields, rows)| (rows, fields)).max().unwrap_or_default()
}

/// Excel's `sep=;` line: its delimiter and its length.
pub(super) fn declared_delimiter(bytes: &[u8]) -> Option<(u8, usize)> {
    match *bytes {
        [b's', b'e', b'p', b'=', delimiter, b'\r', b'\n', ..] => Some((delimiter, 7)),
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some((delimiter, 6)),
        _ => None,
    }
}

pub(super) fn choose_delimiter(bytes: &[u8], known: &HashSet<String>, dialect: Dialect) -> u8 {
    let rows = |delimiter| sample_rows(bytes, 0, Dialect { delimiter, ..dialect });
    let best =
        DELIMITERS.into_iter().rev().max_by_key(|&delimiter| fit(&rows(delimiter))).unwrap_or(b',');
    let rows = rows(best);
    // A first row that it does not split is a title, or the header of a table of one column.
    let is_one_column = rows.first().is_none_or(|first| {
        first.cells.len() == 1
            && (first.is_known(known) || fit(&rows).0 < 2 || 2 * fit(&rows).0 < rows.len())
    });
    if is_one_column { b',' } else { best }
}

/// The header's position among the rows. Only what is plainly a title or notes is passed over.
pub(super) fn choose_header(rows: &[SampleRow], known: &HashSet<String>) -> usize {
    let filled = |row: &SampleRow| row.filled().count();
    let is_below_notes = |&position: &usize| {
        let (above, row, next) = (&rows[..position], &rows[position], rows.get(position + 1));
        let is_named = row.numbers() == 0 && next.is_none_or(|next| next.width() <= row.width());
        let has_numbers_below = is_named && next.is_some_and(|next| next.numbers() > 0);
        let is_title = |it: &SampleRow| {
            let looks_like_one =
                it.cells.len() > 1 || it.filled().any(|(_, cell)| cell.contains(&b' '));
            filled(it) == 1 && (has_numbers_below || is_named && looks_like_one && filled(row) > 2)
        };
        let is_note = |it: &SampleRow| {
            filled(it) <= 2 && (row.follows_blank || has_numbers_below && filled(row) > 4)
        };
        // A sentence with a comma in it is as wide as a table of two columns.
        let is_sentence = |it: &SampleRow| {
            let is_spaced = |row: &SampleRow| row.cells.iter().any(|cell| cell.starts_with(b" "));
            is_spaced(it) && !is_spaced(row) && row.follows_blank && has_numbers_below
        };
        above.iter().all(|it| {
            is_sentence(it)
                || filled(it) < filled(row)
                    && it.width() < row.width()
                    && (is_title(it) || is_note(it))
        })
    };
    known_header(rows, known)
        .or_else(|| (1..rows.len().min(MAX_ROWS_ABOVE)).find(is_below_notes))
        .unwrap_or(0)
}

/// The position of the first row that names the type's columns.
pub(super) fn known_header(rows: &[SampleRow], known: &HashSet<String>) -> Option<usize> {
    rows.iter()
        .position(|row| row.is_known(known) && 2 * row.filled().count() >= known.len().min(4))
}

/// Why the first row may not be the header, though nothing shows that it is not.
pub(super) fn doubt_first_row(rows: &[SampleRow], line_at: impl Fn(usize) -> u64) -> Option<Fault> {
    let first = rows.first()?;
    let has_numbers = first.numbers() == first.filled().count() || looks_like_data(rows);
    let doubt = match name_among_values(rows) {
        _ if has_numbers => Some("this row has numbers where the column names should be".into()),
        name => name.map(|it| {
            format!("{} would be a column's name, and is also one of its values", quoted(&it))
        }),
    };
    if let Some(doubt) = doubt {
        let fault = Fault::new("header", doubt);
        return Some(fault.remedy(advise!(
            "if there is no header, add {}, and name the columns with {}; if these are the names, add {}",
            setting("no_header"),
            setting("columns").of("A,B"),
            setting("header_row").of(line_at(first.start))
        )));
    }
    let is_comment = |row: &SampleRow| row.cells.get(0).is_some_and(|cell| cell.starts_with(b"# "));
    let could_be_header = |&at: &usize| {
        let (above, row) = (&rows[..at], &rows[at]);
        let is_set_apart = above.iter().all(is_comment)
            || row.follows_blank && above.iter().all(|it| it.width() <= 2);
        is_set_apart
            && !is_comment(row)
            && row.numbers() == 0
            && row.width() > 1
            && rows[at + 1].numbers() > 0
    };
    let line =
        line_at(rows[(1..(rows.len() - 1).min(MAX_ROWS_ABOVE)).find(could_be_header)?].start);
    let fault = Fault::new(
        "header",
        format!("this could be the header, or a note above one on line {line}"),
    );
    let [below, here] = [line, line_at(first.start)].map(|line| setting("header_row").of(line));
    Some(fault.remedy(advise!("say which with {} or {}", below, here)))
}

/// A cell of the first row that a later row has in the same column.
fn name_among_values(rows: &[SampleRow]) -> Option<String> {
    let (first, rest) = rows.split_first()?;
    let is_value = |&(at, name): &(usize, &[u8])| {
        !is_number(name)
            && rest.iter().any(|row| row.cells.get(at).is_some_and(|it| it.trim_ascii() == name))
    };
    first.filled().find(is_value).map(|(_, name)| String::from_utf8_lossy(name).into())
}

/// Whether the first row has numbers just where the others do, and those do not look like the years,
/// dates or counts that can name columns.
fn looks_like_data(rows: &[SampleRow]) -> bool {
    let numbers = |row: &'_ SampleRow| {
        let numbers =
            row.filled().filter(|(_, cell)| is_number(cell) && cell.iter().any(u8::is_ascii_digit));
        Vec::from_iter(numbers.map(|(at, cell)| (at, String::from_utf8_lossy(cell).into_owned())))
    };
    let places = |row| Vec::from_iter(numbers(row).into_iter().map(|(at, _)| at));
    let [first, rest @ ..] = rows else { return false };
    let own = numbers(first);
    let below = &rest[..rest.len().min(10)];
    let is_label = |(at, text): &(usize, String)| {
        let is_alike = |row: &SampleRow| {
            row.cells
                .get(*at)
                .is_some_and(|it| is_period(&String::from_utf8_lossy(it.trim_ascii())))
        };
        is_period(text) && !below.iter().all(is_alike)
    };
    let values = Vec::from_iter(own.iter().map_while(|(_, text)| text.parse().ok()));
    let could_be_names = own.iter().all(|(at, _)| *at > 0)
        && (own.iter().all(|(_, text)| is_period(text)) && own.iter().any(is_label)
            || values.len() == own.len() && is_scale(&values));
    !(own.is_empty() || could_be_names || below.is_empty())
        && below.iter().all(|row| places(row) == places(first))
}

/// Whether a number's text is a year, a date or a range.
fn is_period(text: &str) -> bool {
    let year = text.get(..4).and_then(|it| it.parse::<u16>().ok());
    year.is_some_and(|it| (1500..2300).contains(&it)) || text.parse::<f64>().is_err()
}

/// Whether the numbers rise too regularly, or for too long, to be measurements.
fn is_scale(values: &[f64]) -> bool {
    let steps = Vec::from_iter(values.windows(2).map(|pair| pair[1] - pair[0]));
    let is_even = steps.len() > 1 && steps.iter().all(|step| *step == steps[0]);
    steps.iter().all(|step| *step > 0.0) && (steps == [1.0] || is_even || steps.len() > 3)
}
