//! The cells of an OpenDocument spreadsheet, as text. The library holds all of it in memory.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use calamine::{Data, Ods, Range, Reader, Sheet};

use super::ods_styles::CellFacts;
use super::xlsx::spell_number;
use super::{CellWriter, Workbook, damaged, uncalculated};
use crate::{Decimal, Error, Result};

pub(super) struct OpenDocument {
    name: Arc<str>,
    ods: Ods<BufReader<File>>,
    /// The same file, for what the library does not read.
    parts: File,
}

impl OpenDocument {
    pub(super) fn open(name: &Arc<str>, file: File) -> Result<Self> {
        let parts = file.try_clone().map_err(Error::io(name))?;
        Ok(Self {
            name: name.clone(),
            ods: Ods::new(BufReader::new(file)).map_err(damaged(name))?,
            parts,
        })
    }

    fn cells(&mut self, sheet: &str) -> Result<Range<Data>> {
        self.ods.worksheet_range(sheet).map_err(damaged(&self.name))
    }
}

impl Workbook for OpenDocument {
    fn sheets(&self) -> Vec<Sheet> {
        self.ods.sheets_metadata().to_vec()
    }

    fn width(&mut self, sheet: &str) -> Result<u8> {
        let filled = |row: &[Data]| row.iter().filter(|cell| **cell != Data::Empty).take(2).count();
        Ok(self.cells(sheet)?.rows().map(filled).max().unwrap_or(0) as u8)
    }

    fn write(&mut self, sheet: &str, decimal: Option<Decimal>, out: &mut CellWriter) -> Result<()> {
        let facts = CellFacts::of(&self.parts, sheet).map_err(damaged(&self.name))?;
        facts.uncalculated.map_or(Ok(()), |place| Err(uncalculated(&self.name, place)))?;
        let cells = self.cells(sheet)?;
        let (top, left) = cells.start().unwrap_or_default();
        for (row, column, value) in cells.used_cells() {
            let (row, column) = (top + row as u32, left + column as u32);
            let text = match value {
                Data::Float(number) => spell_number(*number, &facts.mask(row, column), decimal),
                Data::Bool(value) => value.to_string().to_uppercase(),
                Data::DateTimeIso(time) => time.replacen('T', " ", 1),
                Data::DurationIso(time) => spell_duration(time),
                other => other.to_string(),
            };
            out.cell(row, column, &text)?;
        }
        Ok(())
    }
}

/// `PT10H30M00S` as a spreadsheet shows it: `10:30:00`.
fn spell_duration(iso: &str) -> String {
    let clock = iso.strip_prefix("PT").and_then(|it| it.strip_suffix('S'));
    clock
        .filter(|it| it.contains('H') && it.contains('M'))
        .map_or(iso.into(), |it| it.replace(['H', 'M'], ":"))
}
