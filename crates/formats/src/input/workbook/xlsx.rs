//! The cells of an Excel workbook, as text.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use attestory_tree::json::write_number;
use calamine::{DataRef, ExcelDateTime, Reader, Sheet, Style, Xlsx, XlsxError};
use jiff::SignedDuration;
use jiff::civil::{Date, date};

use super::{CellWriter, Workbook, damaged, uncalculated};
use crate::{Decimal, Error, Result};

pub(super) struct Excel {
    name: Arc<str>,
    xlsx: Xlsx<BufReader<File>>,
    /// Whether it asks for its formulas to be worked out when it is opened.
    awaits_calculation: bool,
}

impl Workbook for Excel {
    fn sheets(&self) -> Vec<Sheet> {
        self.xlsx.sheets_metadata().to_vec()
    }

    fn width(&mut self, sheet: &str) -> Result<u8> {
        self.count_cells(sheet).map_err(damaged(&self.name))
    }

    fn write(&mut self, sheet: &str, decimal: Option<Decimal>, out: &mut CellWriter) -> Result<()> {
        let timed_columns = self.survey(sheet)?;
        self.write_cells(sheet, &timed_columns, decimal, out)
    }
}

impl Excel {
    pub(super) fn open(name: &Arc<str>, file: File) -> Result<Self> {
        let mut archive = zip::ZipArchive::new(BufReader::new(&file)).map_err(damaged(name))?;
        let settings = archive.by_name("xl/workbook.xml").ok().map(std::io::read_to_string);
        let settings = settings.transpose().map_err(Error::io(name))?.unwrap_or_default();
        let awaits_calculation = [r#"fullCalcOnLoad="1""#, r#"fullCalcOnLoad="true""#]
            .iter()
            .any(|it| settings.contains(it));
        let xlsx = Xlsx::new(BufReader::new(file)).map_err(damaged(name))?;
        Ok(Self { name: name.clone(), xlsx, awaits_calculation })
    }

    fn count_cells(&mut self, sheet: &str) -> Result<u8, XlsxError> {
        let (mut cells, mut last_row) = (self.xlsx.worksheet_cells_reader(sheet)?, None);
        while let Some(cell) = cells.next_cell()? {
            let (row, _) = cell.get_position();
            if *cell.get_value() != DataRef::Empty && last_row.replace(row) == Some(row) {
                return Ok(2);
            }
        }
        Ok(last_row.is_some().into())
    }

    /// Refuses a formula that has no result, and gives the columns whose dates have times of day.
    fn survey(&mut self, sheet: &str) -> Result<HashSet<u32>> {
        let is_uncalculated = |value: &DataRef<'_>| match value {
            DataRef::Empty => true,
            // Programs that cannot work a formula out save a 0, and ask for it to be done on loading.
            DataRef::Int(0) | DataRef::Float(0.0) => self.awaits_calculation,
            _ => false,
        };
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).map_err(damaged(&self.name))?;
        let mut timed_columns = HashSet::new();
        while let Some(cell) =
            cells.next_cell_with_formula_metadata().map_err(damaged(&self.name))?
        {
            let (row, column) = cell.pos;
            match cell.value {
                DataRef::DateTime(time) if time.as_f64().fract() != 0.0 => {
                    timed_columns.insert(column);
                }
                value if cell.formula.is_some() && is_uncalculated(&value) => {
                    return Err(uncalculated(&self.name, (row, column)));
                }
                _ => {}
            }
        }
        Ok(timed_columns)
    }

    fn write_cells(
        &mut self,
        sheet: &str,
        timed_columns: &HashSet<u32>,
        decimal: Option<Decimal>,
        out: &mut CellWriter,
    ) -> Result<()> {
        let epoch = if self.xlsx.has_1904_epoch() { date(1904, 1, 1) } else { date(1899, 12, 30) };
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).map_err(damaged(&self.name))?;
        let masks = Vec::from_iter(cells.styles().iter().map(digit_mask));
        while let Some((cell, style)) =
            cells.next_cell_with_style_id().map_err(damaged(&self.name))?
        {
            let (row, column) = cell.get_position();
            let text = match cell.get_value() {
                DataRef::Empty => continue,
                DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                    text.clone()
                }
                DataRef::SharedString(text) => (*text).into(),
                DataRef::Bool(value) => value.to_string().to_uppercase(),
                DataRef::Error(error) => error.to_string(),
                DataRef::Int(number) => number.to_string(),
                DataRef::Float(number) => {
                    spell_number(*number, masks.get(style).map_or("", String::as_str), decimal)
                }
                DataRef::DateTime(time) => spell_time(time, epoch, timed_columns.contains(&column)),
            };
            out.cell(row, column, &text)?;
        }
        Ok(())
    }
}

/// A format such as `00000` or `000-00-0000`, which makes a number a code. Any other gives nothing.
fn digit_mask(style: &Style) -> String {
    let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
    let positive = code.split(';').next().unwrap_or("");
    let mask = positive.rsplit(']').next().unwrap_or("").replace(['\\', '"'], "");
    let is_mask =
        mask.starts_with('0') && mask.ends_with('0') && mask.chars().all(|c| "0- ".contains(c));
    if is_mask { mask } else { String::new() }
}

pub(super) fn spell_number(number: f64, mask: &str, decimal: Option<Decimal>) -> String {
    let mut text = String::new();
    // A sheet shows 15 digits. If the last three of those are zeros, any more are the noise of its arithmetic.
    let [shown, shorter] = [14, 11].map(|digits| format!("{number:.digits$e}").parse::<f64>().ok());
    let shown = shown.filter(|_| shown == shorter && number.fract() != 0.0);
    write_number(&mut text, shown.unwrap_or(number));
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return if decimal == Some(Decimal::Comma) { text.replace('.', ",") } else { text };
    }
    let filled = Vec::from_iter(
        mask.chars().rev().map(|c| if c == '0' { text.pop().unwrap_or(c) } else { c }),
    );
    text.chars().chain(filled.into_iter().rev()).collect()
}

fn spell_time(time: &ExcelDateTime, epoch: Date, has_time_of_day: bool) -> String {
    let clock = |millis: u64| {
        let (seconds, fraction) = (millis / 1000, millis % 1000);
        let whole = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        if fraction == 0 { whole } else { format!("{whole}.{fraction:03}") }
    };
    let days = time.as_f64();
    if time.is_duration() || (0.0..1.0).contains(&days) {
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{}", clock((days.abs() * 86_400_000.0).round() as u64));
    }
    // Excel shows no date before its epoch, but other spreadsheets count back from it.
    if (-690_000.0..0.0).contains(&days)
        && let Ok(day) = epoch.checked_add(SignedDuration::from_hours(24 * days.floor() as i64))
    {
        let millis = ((days - days.floor()) * 86_400_000.0).round() as u64;
        return if has_time_of_day { format!("{day} {}", clock(millis)) } else { day.to_string() };
    }
    if !(1.0..2_958_466.0).contains(&days) {
        return spell_number(days, "", None);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let seconds =
        [hour, minute, second].into_iter().fold(0, |sum, part| 60 * sum + u64::from(part));
    let date = format!("{year:04}-{month:02}-{day:02}");
    if has_time_of_day {
        format!("{date} {}", clock(1000 * seconds + u64::from(milli)))
    } else {
        date
    }
}
