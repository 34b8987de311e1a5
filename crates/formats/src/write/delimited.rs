use std::io;

use attestory_tree::json::{Cell, Parser, Rules, key_order};

use super::acceptable;

/// What CSV could not say as it is, in the rows written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CsvWarnings {
    /// Empty strings and nulls, which look the same as absent fields.
    pub blanks: u64,
    /// Text that has been given an apostrophe, so that a spreadsheet does not run it.
    pub escaped: u64,
    /// Rows with no text in any cell, which an import passes over.
    pub empty_rows: u64,
}

impl std::ops::AddAssign for CsvWarnings {
    fn add_assign(&mut self, other: Self) {
        self.blanks += other.blanks;

        self.escaped += other.escaped;
        self.empty_rows += other.empty_rows;
    }
}

/// Whether a spreadsheet would run this text as a formula, or would once its apostrophes were gone.
/// CSV has one more apostrophe before such text, and a reader takes that off again.
#[inline]
pub fn needs_apostrophe(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    let is_number = || !bare.ends_with(char::is_alphabetic) && bare.parse::<f64>().is_ok();
    bare.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number()
}

/// Writes records as rows of CSV, in memory, so that each thread can encode its own share.
pub struct CsvEncoder {
    writer: csv::Writer<Vec<u8>>,
    /// The data's columns in canonical order, each with its position in a row.
    sorted: Vec<(String, usize)>,
    escape_formulas: bool,
    scratch: String,
    /// Whether any cell of the current row has text.
    has_text: bool,
    warnings: CsvWarnings,
}

impl CsvEncoder {
    /// An encoder for these columns of the data. With `escape_formulas`, text that a spreadsheet
    /// would run gets an apostrophe before it.
    pub fn new<'a>(
        columns: impl IntoIterator<Item = &'a str>,
        delimiter: u8,
        escape_formulas: bool,
    ) -> Self {
        let mut sorted: Vec<_> = columns.into_iter().map(String::from).zip(0..).collect();
        sorted.sort_by(|a, b| key_order(&a.0, &b.0));
        let writer =
            csv::WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(Vec::new());
        let (scratch, has_text, warnings) = Default::default();
        Self { writer, sorted, escape_formulas, scratch, has_text, warnings }
    }

    /// Writes a row: cells of text, then a record's canonical data if there is any.
    pub fn row<'a>(
        &mut self,
        leading: impl IntoIterator<Item = &'a str>,
        data: Option<&str>,
    ) -> io::Result<()> {
        leading.into_iter().try_for_each(|text| self.text(text))?;
        // For each column, a value's canonical form, and room to unescape it.
        let mut values = Vec::new();
        if let Some(data) = data {
            values.resize(self.sorted.len(), (String::new(), String::new()));
            let (mut parser, mut columns) = (Parser::default(), self.sorted.iter());
            let json = parser.parse(data, Rules::Stored).map_err(io::Error::other)?;
            for (name, value) in json.sorted_members() {
                let column = columns.find(|(column, _)| column == name).ok_or_else(|| {
                    io::Error::other(format!(
                        "a record has the field {name:?}, which its schema does not list"
                    ))
                })?;
                values[column.1].0 = value.canonical();
            }
        }
        let cells = values.iter_mut().map(|(text, buffer)| Cell::take(text, buffer));
        self.cells(cells.map(|taken| taken.map_or(Cell::Absent, |(cell, _)| cell)))
    }

    /// Writes a row of these cells.
    #[inline]
    pub fn cells<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> io::Result<()> {
        for cell in cells {
            self.has_text |= !matches!(cell, Cell::Absent | Cell::Null | Cell::Text(_));
            match cell {
                Cell::Null | Cell::Text("") => {
                    self.warnings.blanks += 1;
                    self.writer.write_field("")?;
                }
                Cell::Text(text) => self.text(text)?,
                Cell::Json(text) => self.writer.write_field(&*acceptable(text))?,
                plain => {
                    self.scratch.clear();
                    plain.write(&mut self.scratch);
                    match plain {
                        Cell::Number(number) if number.abs() < 1e15 => {
                            self.writer.write_field(&self.scratch)?
                        }
                        _ => self.writer.write_field(&*acceptable(&self.scratch))?,
                    }
                }
            }
        }
        self.warnings.empty_rows += u64::from(!std::mem::take(&mut self.has_text));
        Ok(self.writer.write_record(None::<&[u8]>)?)
    }

    #[inline]
    fn text(&mut self, text: &str) -> io::Result<()> {
        self.has_text = self.has_text || !text.trim_ascii().is_empty();
        if self.escape_formulas && needs_apostrophe(text) {
            self.warnings.escaped += 1;
            return Ok(self.writer.write_field(format!("'{text}"))?);
        }
        Ok(self.writer.write_field(text)?)
    }

    /// The rows written.
    pub fn finish(self) -> io::Result<(String, CsvWarnings)> {
        let bytes = self.writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
        Ok((String::from_utf8(bytes).map_err(io::Error::other)?, self.warnings))
    }
}
