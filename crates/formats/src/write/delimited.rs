use std::io;

use attestory_tree::json::{Parser, Rules, View, key_order};

/// What CSV could not say, or a spreadsheet may misread, in the rows written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CsvWarnings {
    /// Empty strings and nulls, which look the same as absent fields.
    pub blanks: u64,
    /// Text that a spreadsheet would run as a formula.
    pub formulas: u64,
    /// Such text that has been given an apostrophe, as asked.
    pub escaped: u64,
}

impl std::ops::AddAssign for CsvWarnings {
    fn add_assign(&mut self, other: Self) {
        self.blanks += other.blanks;
        self.formulas += other.formulas;
        self.escaped += other.escaped;
    }
}

/// Writes records as rows of CSV, in memory, so that each thread can encode its own share.
pub struct CsvEncoder {
    writer: csv::Writer<Vec<u8>>,
    /// The data's columns in canonical order, each with its position in a row.
    sorted: Vec<(String, usize)>,
    escape_formulas: bool,
    parser: Parser,
    scratch: String,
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
        let (parser, scratch, warnings) = Default::default();
        Self { writer, sorted, escape_formulas, parser, scratch, warnings }
    }

    /// Writes a row: cells of text, then a record's canonical data if there is any.
    pub fn row<'a>(
        &mut self,
        leading: impl IntoIterator<Item = &'a str>,
        data: Option<&str>,
    ) -> io::Result<()> {
        let Self { writer, escape_formulas, scratch, warnings, .. } = self;
        let mut write_text = |writer: &mut csv::Writer<_>, text: &str| {
            let is_formula =
                text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
            warnings.formulas += u64::from(is_formula && !*escape_formulas);
            if is_formula && *escape_formulas {
                warnings.escaped += 1;
                writer.write_field(format!("'{text}"))
            } else {
                writer.write_field(text)
            }
        };
        leading.into_iter().try_for_each(|text| write_text(writer, text))?;
        let mut blanks = 0;
        if let Some(data) = data {
            let json = self.parser.parse(data, Rules::Stored).map_err(io::Error::other)?;
            let (mut cells, mut columns) = (vec![None; self.sorted.len()], self.sorted.iter());
            for (name, value) in json.sorted_members() {
                let column = columns.find(|(column, _)| column == name);
                let unlisted = || {
                    io::Error::other(format!(
                        "a record has the field {name:?}, which its schema does not list"
                    ))
                };
                cells[column.ok_or_else(unlisted)?.1] = Some(value);
            }
            for cell in cells {
                scratch.clear();
                match cell
                    .map(|value| (value, value.number_literal().is_none().then(|| value.view())))
                {
                    None => {}
                    Some((_, Some(View::Null | View::String("")))) => blanks += 1,
                    Some((_, Some(View::String(text)))) => {
                        write_text(writer, text)?;
                        continue;
                    }
                    Some((value, _)) => value.write_acceptable(scratch),
                }
                writer.write_field(&scratch)?;
            }
        }
        warnings.blanks += blanks;
        Ok(writer.write_record(None::<&[u8]>)?)
    }

    /// The rows written.
    pub fn finish(self) -> io::Result<(String, CsvWarnings)> {
        let bytes = self.writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
        Ok((String::from_utf8(bytes).map_err(io::Error::other)?, self.warnings))
    }
}
