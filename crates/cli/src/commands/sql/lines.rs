//! Results as CSV, and as lines of JSON.

use std::io::Write;

use attestory_formats::CsvEncoder;
use attestory_repo::{Error, Result};
use attestory_sql::{Results, Row, Value};
use attestory_tree::json::Cell;

const ROWS_PER_WRITE: usize = 200;

pub(super) struct Ndjson<'a> {
    out: &'a mut dyn Write,
    names: Vec<String>,
    line: String,
}

impl<'a> Ndjson<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Self {
        Self { out, names: Vec::new(), line: String::new() }
    }
}

impl Results for Ndjson<'_> {
    fn start(&mut self, columns: &[String]) -> Result<()> {
        self.names = columns.into();
        Ok(())
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        self.line.clear();
        row.write_json(&self.names, &mut self.line);
        self.line.push('\n');
        self.out.write_all(self.line.as_bytes()).map_err(Error::Output)
    }
}

pub(super) struct Csv<'a> {
    out: &'a mut dyn Write,
    escape_formulas: bool,
    encoder: CsvEncoder,
    waiting: usize,
}

impl<'a> Csv<'a> {
    pub(super) fn new(out: &'a mut dyn Write, escape_formulas: bool) -> Self {
        let encoder = CsvEncoder::new([], b',', escape_formulas);
        Self { out, escape_formulas, encoder, waiting: 0 }
    }
}

impl Results for Csv<'_> {
    fn start(&mut self, columns: &[String]) -> Result<()> {
        self.encoder.cells(columns.iter().map(|name| Cell::Text(name))).map_err(Error::Output)
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        let texts = Vec::from_iter(row.values().map(|value: Value<'_>| value.to_string()));
        self.encoder.cells(texts.iter().map(|text| Cell::Text(text))).map_err(Error::Output)?;
        self.waiting += 1;
        if self.waiting < ROWS_PER_WRITE { Ok(()) } else { self.finish() }
    }

    fn finish(&mut self) -> Result<()> {
        let full =
            std::mem::replace(&mut self.encoder, CsvEncoder::new([], b',', self.escape_formulas));
        let (text, _) = full.finish().map_err(Error::Output)?;
        self.waiting = 0;
        self.out.write_all(text.as_bytes()).map_err(Error::Output)
    }
}
