//! Finds a table's delimiter and its header, below any title.

use std::collections::{HashMap, HashSet};

use super::{Dialect, Framing, Input, MAX_COLUMNS, bad_encoding};
use crate::advice::setting;
use crate::advise;
use crate::error::quoted;
use crate::options::plain_name;
use crate::{Fault, Format, Place, ReadOptions, Result};

/// Enough for the longest header that is allowed, and some rows.
const SAMPLE_BYTES: usize = 2 << 20;
const SAMPLE_ROWS: usize = 100;
/// In order of preference, when two fit equally.
const DELIMITERS: [u8; 4] = *b"\t;,|";

pub(crate) struct Header {
    pub(crate) dialect: Dialect,
    /// The columns' names, trimmed. A column with no name must stay empty.
    pub(crate) names: Vec<String>,
    pub(crate) line: u64,
    /// Whether rows above it were passed over.
    pub(crate) has_title: bool,
    end: (usize, u64),
}

struct SampleRow {
    cells: csv::ByteRecord,
    /// The offsets of its first byte, and of the byte after its line end.
    start: usize,
    end: usize,
    follows_blank: bool,
}

impl SampleRow {
    fn filled(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.cells.iter().map(<[u8]>::trim_ascii).enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    fn width(&self) -> usize {
        self.filled().last().map_or(0, |(position, _)| position + 1)
    }

    /// Whether each of its cells names a column of the type.
    fn is_known(&self, known: &HashSet<String>) -> bool {
        self.filled().all(|(_, name)| known.contains(&plain_name(&String::from_utf8_lossy(name))))
    }

    fn numbers(&self) -> usize {
        let is_number =
            |cell: &[u8]| cell.iter().all(|byte| byte.is_ascii_digit() || b".,-".contains(byte));
        self.filled().filter(|(_, cell)| is_number(cell)).count()
    }
}

/// The first rows that are not blank.
fn sample_rows(bytes: &[u8], from: usize, dialect: Dialect) -> Vec<SampleRow> {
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
fn declared_delimiter(bytes: &[u8]) -> Option<(u8, usize)> {
    match *bytes {
        [b's', b'e', b'p', b'=', delimiter, b'\r', b'\n', ..] => Some((delimiter, 7)),
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some((delimiter, 6)),
        _ => None,
    }
}

fn choose_delimiter(bytes: &[u8], known: &HashSet<String>) -> u8 {
    let rows =
        |delimiter| sample_rows(bytes, 0, Dialect { delimiter, spaced: false, is_sheet: false });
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
fn choose_header(rows: &[SampleRow], known: &HashSet<String>) -> usize {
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
    let rows = &rows[..rows.len().min(30)];
    let is_known = |row: &SampleRow| row.is_known(known) && 2 * filled(row) >= known.len().min(4);
    rows.iter().position(is_known).or_else(|| (1..rows.len()).find(is_below_notes)).unwrap_or(0)
}

impl Header {
    /// `known` has the plain names of the type's columns. An empty file has no header.
    pub(crate) fn find(
        input: &Input,
        known: &HashSet<String>,
        options: &ReadOptions,
    ) -> Result<Option<Self>> {
        let mut bytes = Vec::new();
        let has_more = input.text.reader()?.fill(&mut bytes, SAMPLE_BYTES)?;
        let (declared, from) =
            declared_delimiter(&bytes).map_or((None, 0), |(byte, length)| (Some(byte), length));
        // Files named .tsv do come with commas, but one with a single column has no tab either.
        let is_one_name =
            !bytes.iter().take_while(|&&byte| byte != b'\n').any(|byte| DELIMITERS.contains(byte));
        let implied = (input.format == Some(Format::Tsv)
            && (is_one_name || bytes.contains(&b'\t')))
        .then_some(b'\t');
        let is_sheet = input.format == Some(Format::Xlsx);
        let delimiter = is_sheet
            .then_some(b',')
            .or(options.delimiter)
            .or(declared)
            .or(implied)
            .unwrap_or_else(|| choose_delimiter(&bytes, known));
        let mut dialect = Dialect { delimiter, spaced: false, is_sheet };

        let unspaced = dialect;
        let line_at = |offset: usize| 1 + unspaced.line_ends(&bytes[..offset]);
        let from = match options.header_row {
            Some(line) => line_start(&bytes, line, dialect),
            None => from,
        };
        let rows = sample_rows(&bytes, from, dialect);
        let position = if options.header_row.is_some() { 0 } else { choose_header(&rows, known) };
        let Some(row) = rows.get(position) else { return Ok(None) };
        let line = line_at(row.start);
        let refuse = |fault: Fault| Err(fault.at(Place::new(&input.name, line)).into());
        if row.width() > MAX_COLUMNS || has_more && row.end == bytes.len() {
            return refuse(Fault::new(
                "too_large",
                format!("a header has at most {MAX_COLUMNS} columns and 2 MiB"),
            ));
        }
        if options.header_row.is_none() && position == 0 && row.numbers() == row.filled().count() {
            let fault =
                Fault::new("header", "this row has numbers where the column names should be");
            return refuse(fault.remedy(advise!(
                "add a row of names, or if these are the names, {}",
                setting("header_row").of(line)
            )));
        }

        let text = &bytes[row.start..row.end];
        dialect.spaced = !is_sheet
            && row.width() > 1
            && row.cells.iter().take(row.width()).skip(1).all(|it| it.starts_with(b" "));
        if let Err((_, message)) = dialect.whole_rows(text, true) {
            return refuse(Fault::new("quoting", message).remedy(advise!(
                "if the delimiter was mistaken, give it with {}",
                setting("delimiter")
            )));
        }
        let text = if dialect.spaced { dialect.unspace(text) } else { text.into() };
        let cells = dialect.reader(&text).into_records().next().and_then(|cells| cells.ok());
        let Some(cells) = cells.filter(|_| !text.contains(&0)) else {
            return refuse(bad_encoding("UTF-8"));
        };
        let mut names: Vec<_> = cells.iter().map(|name| name.trim().to_owned()).collect();
        names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        // pandas and R leave the column of row labels unnamed.
        if let [first, rest @ ..] = &mut names[..]
            && first.is_empty()
            && !rest.contains(&String::new())
            && rows[position + 1..]
                .iter()
                .any(|row| row.filled().next().is_some_and(|(at, _)| at == 0))
        {
            *first = "row".into();
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            let fault = Fault::new("header", format!("two columns are called {}", quoted(name)));
            return refuse(fault.remedy(advise!(
                "rename one, or if the names are on another line, give it with {}",
                setting("header_row")
            )));
        }
        Ok(Some(Self {
            dialect,
            names,
            line,
            has_title: position > 0,
            end: (row.end, line_at(row.end) - 1),
        }))
    }

    pub(crate) fn framing(&self) -> Framing {
        Framing::Delimited { dialect: self.dialect, skip: self.end }
    }
}

/// The offset at which a line starts, or the end if there are fewer.
fn line_start(bytes: &[u8], line: u64, dialect: Dialect) -> usize {
    let ends =
        memchr::memchr2_iter(b'\r', b'\n', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    let starts = Vec::from_iter([0].into_iter().chain(ends.map(|at| at + 1)));
    let found = starts.partition_point(|&start| 1 + dialect.line_ends(&bytes[..start]) < line);
    starts.get(found).copied().unwrap_or(bytes.len())
}
