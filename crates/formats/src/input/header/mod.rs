//! Finds a table's delimiter and its header, below any title.

mod guess;

use std::collections::HashSet;

use self::guess::{
    DELIMITERS, SampleRow, choose_delimiter, choose_header, declared_delimiter, doubt_first_row,
    known_header, sample_rows,
};
use super::{Dialect, Framing, Input, MAX_COLUMNS, SplitRow, Splitter, bad_encoding};
use crate::advice::{Advice, setting};
use crate::advise;
use crate::error::quoted;
use crate::{Fault, Format, Place, ReadOptions, Result, Rule, Shaping};

/// Enough for the longest header that is allowed, and some rows.
const SAMPLE_BYTES: usize = 2 << 20;
/// What the unnamed column of row labels is called.
const ROW_LABELS: &str = "row";

#[derive(Clone)]
pub(crate) struct Header {
    pub(crate) dialect: Dialect,
    /// The columns' names, trimmed. A column with no name must stay empty, unless it is ignored.
    pub(crate) names: Vec<String>,
    /// The names before any was ignored or renamed.
    pub(crate) source_names: Vec<String>,
    pub(crate) line: u64,
    /// Whether the user has said which lines it takes.
    pub(crate) is_stated: bool,
    /// Whether the first column had no name, and counts the rows.
    pub(crate) has_row_numbers: bool,
    /// What the user should know about how it was found.
    pub(crate) note: Option<Advice>,
    end: (usize, u64),
}

/// The start of a table.
struct Start<'a> {
    input: &'a Input,
    bytes: Vec<u8>,
    has_more: bool,
    dialect: Dialect,
}

/// Which of some rows are the header. There are none if the table has none.
struct Located {
    rows: Vec<SampleRow>,
    header: std::ops::Range<usize>,
    /// Whether they name the columns that the type has.
    is_known: bool,
}

impl Header {
    /// `known` has the plain names that the type's columns can have in a file. An empty file has no header.
    pub(crate) fn find(
        input: &Input,
        known: &HashSet<String>,
        shaping: &Shaping,
        options: &ReadOptions,
    ) -> Result<Option<Self>> {
        let (mut start, from) = Start::read(input, known, shaping, options)?;
        let Located { rows, header, is_known } = start.locate(from, known, shaping, options)?;
        let Some(first) = rows.get(header.start) else { return Ok(None) };
        let (line, end) = (
            start.line_at(first.start),
            rows[..header.end].last().map_or(first.start, |it| it.end),
        );
        let refuse = |fault: Fault| fault.at(Place::new(&input.name, line));
        let end = (end, start.line_at(end) - 1);

        let mut names =
            start.names(&rows[header.start..header.end.max(header.start + 1)]).map_err(refuse)?;
        let mut note = (header.start > 0).then(|| {
            let fact = format!(
                "{}: took line {line} for the header and passed over what is above it",
                input.name
            );
            advise!("{}; if that is wrong, add {}", fact, setting("header_row"))
        });
        match shaping.columns().filter(|_| !is_known || options.shaping.columns().is_some()) {
            Some(given) => {
                if !header.is_empty() && options.shaping.columns().is_some() {
                    let fact = format!(
                        "{}: took line {line} for a header, and replaced its names",
                        input.name
                    );
                    note = Some(advise!("{}; if it is data, add {}", fact, setting("no_header")));
                }
                names = replace_names(&names, given).map_err(refuse)?;
            }
            None if header.is_empty() => {
                names = (1..=first.cells.len()).map(|at| format!("column{at}")).collect()
            }
            None => {}
        }
        let first_label = label_rows(&mut names, &rows[header.end..]);
        let shaped = Vec::from_iter(
            names.iter().map(|name| shaping.name_for(name).unwrap_or("").to_owned()),
        );
        check_distinct(&shaped, &names).map_err(refuse)?;
        let has_row_numbers = matches!(first_label, Some(b"0" | b"1"));
        Ok(Some(Self {
            dialect: start.dialect,
            names: shaped,
            source_names: names,
            line,
            is_stated: options.header_row.is_some()
                || shaping.has(&Rule::NoHeader)
                || shaping.header_rows().is_some(),
            has_row_numbers,
            note,
            end,
        }))
    }

    /// The same for some of its rows with nothing above or below them, whose column at `position` is left out.
    pub(crate) fn for_rows_alone(&self, position: usize) -> Self {
        let mut header = Self { end: (0, 0), is_stated: true, note: None, ..self.clone() };
        header.names[position].clear();
        header
    }

    /// The positions of the columns that are left out.
    pub(crate) fn ignored(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len())
            .filter(|&at| self.names[at].is_empty() && !self.source_names[at].is_empty())
    }

    /// The line on which the first row can start.
    pub(crate) fn next_line(&self) -> u64 {
        self.end.1 + 1
    }

    pub(crate) fn framing(&self) -> Framing {
        Framing::Delimited { dialect: self.dialect, skip: self.end }
    }
}

impl<'a> Start<'a> {
    /// Also gives the offset after any line that declares the delimiter.
    fn read(
        input: &'a Input,
        known: &HashSet<String>,
        shaping: &Shaping,
        options: &ReadOptions,
    ) -> Result<(Self, usize)> {
        let mut bytes = Vec::new();
        let has_more = input.text()?.reader()?.fill(&mut bytes, SAMPLE_BYTES)?;
        let (declared, from) =
            declared_delimiter(&bytes).map_or((None, 0), |(byte, length)| (Some(byte), length));
        // Files named .tsv do come with commas, but one with a single column has no tab either.
        let is_one_name =
            !bytes.iter().take_while(|&&byte| byte != b'\n').any(|byte| DELIMITERS.contains(byte));
        let implied = (input.format == Some(Format::Tsv)
            && (is_one_name || bytes.contains(&b'\t')))
        .then_some(b'\t');
        let is_sheet = input.format == Some(Format::Xlsx);
        let quoting = shaping.quoting().filter(|_| !is_sheet).unwrap_or_default();
        let has_apostrophes = !is_sheet && !shaping.has(&Rule::Exact);
        let dialect =
            Dialect { delimiter: b',', spaced: false, is_sheet, quoting, has_apostrophes };
        let delimiter = is_sheet
            .then_some(b',')
            .or(options.delimiter)
            .or(declared)
            .or(implied)
            .unwrap_or_else(|| choose_delimiter(&bytes, known, dialect));
        Ok((Self { input, bytes, has_more, dialect: Dialect { delimiter, ..dialect } }, from))
    }

    fn line_at(&self, offset: usize) -> u64 {
        1 + self.dialect.line_ends(&self.bytes[..offset])
    }

    /// What the options say comes first, then a row that names the type's columns, then what is
    /// remembered. So a clean export can be imported beside a source that needs rules.
    fn locate(
        &self,
        from: usize,
        known: &HashSet<String>,
        shaping: &Shaping,
        options: &ReadOptions,
    ) -> Result<Located> {
        let at_line = |line| {
            sample_rows(&self.bytes, line_start(&self.bytes, line, self.dialect), self.dialect)
        };
        let rows = options
            .header_row
            .map_or_else(|| sample_rows(&self.bytes, from, self.dialect), at_line);
        let by_rule =
            |shaping: &Shaping| shaping.has(&Rule::NoHeader) || shaping.header_rows().is_some();
        let is_stated = options.header_row.is_some() || by_rule(&options.shaping);
        let known_at = known_header(&rows, known).filter(|_| !is_stated);
        if let Some(at) = known_at.filter(|&at| at == 0 || !by_rule(shaping)) {
            return Ok(Located { rows, header: at..at + 1, is_known: true });
        }
        let (rows, header) = match (options.header_row, shaping.header_rows()) {
            _ if options.shaping.has(&Rule::NoHeader) => (rows, 0..0),
            (Some(_), _) => (rows, 0..1),
            _ if shaping.has(&Rule::NoHeader) => (rows, 0..0),
            (_, Some((first, last))) => {
                let rows = at_line(first);
                let count = rows.iter().take_while(|row| self.line_at(row.start) <= last).count();
                (rows, 0..count.max(1))
            }
            _ => {
                let at = choose_header(&rows, known);
                if let Some(doubt) =
                    doubt_first_row(&rows, |offset| self.line_at(offset)).filter(|_| at == 0)
                {
                    return Err(doubt
                        .at(Place::new(&self.input.name, self.line_at(rows[0].start)))
                        .into());
                }
                (rows, at..at + 1)
            }
        };
        Ok(Located { rows, header, is_known: false })
    }

    /// Joins the cells that stand above one another. One in an upper row also covers the empty ones
    /// after it, as a merged cell does. It notes whether the delimiters have spaces.
    fn names(&mut self, rows: &[SampleRow]) -> Result<Vec<String>, Fault> {
        let mut levels = rows.iter().map(|row| self.cells(row)).collect::<Result<Vec<_>, _>>()?;
        let width = levels.iter().map(Vec::len).max().unwrap_or(0);
        let mut names = levels.pop().unwrap_or_default();
        names.resize(width, String::new());
        for level in levels.iter().rev() {
            let mut covering = "";
            for (at, name) in names.iter_mut().enumerate() {
                let own = level.get(at).filter(|cell| !cell.is_empty());
                covering = own.map_or(covering, String::as_str);
                if own.is_some() || !name.is_empty() {
                    *name = format!("{covering} {name}").trim().into();
                }
            }
        }
        Ok(names)
    }

    /// A row's cells, trimmed, up to the last that has text.
    fn cells(&mut self, row: &SampleRow) -> Result<Vec<String>, Fault> {
        if row.width() > MAX_COLUMNS || self.has_more && row.end == self.bytes.len() {
            return Err(Fault::new(
                "too_large",
                format!("a header has at most {MAX_COLUMNS} columns and 2 MiB"),
            ));
        }
        let (text, dialect) = (&self.bytes[row.start..row.end], &mut self.dialect);
        dialect.spaced = !dialect.is_sheet
            && row.width() > 1
            && row.cells.iter().take(row.width()).skip(1).all(|it| it.starts_with(b" "));
        dialect.whole_rows(text, true).map_err(|(_, message)| {
            Fault::new("quoting", message).remedy(advise!(
                "if the delimiter was mistaken, give it with {}; if quotes are plain text here, add {}",
                setting("delimiter"),
                setting("quote").of("none")
            ))
        })?;
        let text = if dialect.spaced { dialect.unspace(text) } else { text.into() };
        let mut splitter = Splitter::new(*dialect, &text, 0);
        let (Some(SplitRow { cells: Some(cells), .. }), false) =
            (splitter.next_row(), text.contains(&0))
        else {
            return Err(bad_encoding("UTF-8"));
        };
        let mut names = Vec::from_iter(cells.iter().map(|name| name.trim().to_owned()));
        names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        Ok(names)
    }
}

fn replace_names(own: &[String], given: &[String]) -> Result<Vec<String>, Fault> {
    if own.len() <= given.len() {
        return Ok(given.into());
    }
    let fault = Fault::new(
        "field_count",
        format!("it has {} columns, and {} names were given", own.len(), given.len()),
    );
    Err(fault.remedy(advise!(
        "name them all with {}, and leave any out with {}",
        setting("columns"),
        setting("ignore")
    )))
}

/// pandas and R leave the column of row labels unnamed. Names it if there is one, and gives its first label.
fn label_rows<'r>(names: &mut [String], rows: &'r [SampleRow]) -> Option<&'r [u8]> {
    let (first, rest) = names.split_first_mut()?;
    (first.is_empty() && !rest.contains(&String::new())).then_some(())?;
    let (_, label) = rows.iter().find_map(|row| row.filled().next().filter(|(at, _)| *at == 0))?;
    *first = ROW_LABELS.into();
    Some(label)
}

fn check_distinct(names: &[String], source_names: &[String]) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) else {
        return Ok(());
    };
    let numbered = source_names.iter().enumerate().take(40).map(|(at, name)| {
        if source_names[..at].contains(name) { format!("{name}_{}", at + 1) } else { name.clone() }
    });
    Err(Fault::new("header", format!("two columns are called {}", quoted(name))).remedy(advise!(
        "name them apart with {}, or if the names are on other lines, give those with {}",
        setting("columns").of(Vec::from_iter(numbered).join(",")),
        setting("header_row")
    )))
}

/// The offset at which a line starts, or the end if there are fewer.
fn line_start(bytes: &[u8], line: u64, dialect: Dialect) -> usize {
    let ends =
        memchr::memchr2_iter(b'\r', b'\n', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    let starts = Vec::from_iter([0].into_iter().chain(ends.map(|at| at + 1)));
    let found = starts.partition_point(|&start| 1 + dialect.line_ends(&bytes[..start]) < line);
    starts.get(found).copied().unwrap_or(bytes.len())
}
