//! Writes a sheet of a workbook as CSV, so that both are read by the same rules.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use attestory_tree::json::write_number;
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Style, Xlsx, XlsxError};

use jiff::SignedDuration;
use jiff::civil::{Date, date};

use super::damage::unreadable;
use super::spool::{Converted, Spool};
use super::text::{Text, check_expansion};
use crate::advice::{Part, setting};
use crate::advise;
use crate::error::quoted;
use crate::options::same_name;
use crate::{Decimal, Error, Fault, MAX_COLUMNS, Place, ReadOptions, Result};

const MAX_ROWS: u32 = 1 << 20;

struct Workbook {
    name: Arc<str>,
    xlsx: Xlsx<BufReader<File>>,
}

/// `slug` picks the sheet of that name, if there are several and the options name none.
pub(super) fn to_csv(
    name: &Arc<str>,
    file: File,
    slug: &str,
    options: &ReadOptions,
) -> Result<Converted> {
    let spool = Spool::new(name, file.metadata().map_err(Error::io(name))?.len(), options)?;
    check_parts(name, &file, spool.stored)?;
    let xlsx = Xlsx::new(BufReader::new(file)).map_err(damaged(name))?;
    let mut workbook = Workbook { name: name.clone(), xlsx };
    let (sheet, has_others) = workbook.choose_sheet(slug, options)?;
    let note = has_others.then(|| {
        advise!(
            "{}: read the sheet {} alone; {} chooses another",
            &**name,
            quoted(&sheet),
            setting("sheet")
        )
    });
    let timed_columns = workbook.survey(&sheet)?;
    let text = workbook.write(&sheet, &timed_columns, options.decimal, spool)?;
    Ok(Converted { text, columns: Vec::new(), notes: note.into_iter().collect() })
}

fn damaged<E: std::fmt::Display>(name: &Arc<str>) -> impl Fn(E) -> Error {
    move |error| unreadable(name, "an xlsx workbook", error)
}

/// The library keeps a workbook's strings in memory, and a zip file can lie about their size.
fn check_parts(name: &Arc<str>, file: &File, stored: u64) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged(name))?;
    let mut expanded = 0;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged(name))?;
        let mut skip = || io::copy(&mut (&mut part).take(1 << 20), &mut io::sink());
        while let count @ 1.. = skip().map_err(damaged(name))? {
            expanded += count;
            check_expansion(name, stored, expanded)?;
        }
    }
    Ok(())
}

impl Workbook {
    /// Also says whether the choice was a guess among several.
    fn choose_sheet(&mut self, slug: &str, options: &ReadOptions) -> Result<(String, bool)> {
        let (mut names, mut tables) = (Vec::new(), Vec::new());
        for sheet in self.xlsx.sheets_metadata().to_vec() {
            let width = match (sheet.typ, &options.sheet, sheet.visible) {
                (SheetType::WorkSheet, Some(_), _) => 1,
                (SheetType::WorkSheet, _, SheetVisible::Visible) => {
                    self.width(&sheet.name).map_err(damaged(&self.name))?
                }
                _ => 0,
            };
            tables.extend((width > 1).then(|| sheet.name.clone()));
            names.extend((width > 0).then_some(sheet.name));
        }
        let wanted = options.sheet.as_deref().unwrap_or(slug);
        let exact = names.iter().find(|name| *name == wanted);
        let named = exact.or_else(|| names.iter().find(|name| same_name(name, wanted)));
        let message = match (named, &options.sheet, &names[..], &tables[..]) {
            (Some(name), ..) | (_, None, [name], _) | (_, None, _, [name]) => {
                return Ok((name.clone(), options.sheet.is_none() && names.len() > 1));
            }
            (_, None, [], _) => {
                return Err(crate::read::no_rows().at(Place::new(&self.name, 0)).into());
            }
            (_, None, ..) => "it has several sheets".into(),
            (_, Some(_), ..) => format!("it has no sheet {}", quoted(wanted)),
        };
        let remedy =
            advise!("choose one with {}: {}", setting("sheet"), Part::Choices(names.clone()));
        let fault = Fault::new("sheet", message).remedy(remedy);
        Err(fault.at(Place::new(&self.name, 0)).into())
    }

    /// The most cells in a row, up to 2. A sheet of notes has 1.
    fn width(&mut self, sheet: &str) -> Result<u8, XlsxError> {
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
                DataRef::Empty if cell.formula.is_some() => {
                    let number = u64::from(column) + 1;
                    let fault = Fault::new(
                        "formula",
                        format!("the formula in column {number} has no saved result"),
                    );
                    let fault = fault.hint("open the workbook in a spreadsheet, and save it again");
                    return Err(fault.at(Place::new(&self.name, u64::from(row) + 1)).into());
                }
                _ => {}
            }
        }
        Ok(timed_columns)
    }

    fn write(
        &mut self,
        sheet: &str,
        timed_columns: &HashSet<u32>,
        decimal: Option<Decimal>,
        mut spool: Spool,
    ) -> Result<Text> {
        let epoch = if self.xlsx.has_1904_epoch() { date(1904, 1, 1) } else { date(1899, 12, 30) };
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).map_err(damaged(&self.name))?;
        let masks = Vec::from_iter(cells.styles().iter().map(digit_mask));
        let mut last = None;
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
            if last >= Some((row, column)) || row >= MAX_ROWS || column as usize >= MAX_COLUMNS {
                return Err(damaged(&self.name)(
                    "its cells are out of order, or past the last row or column",
                ));
            }
            // A row ends with an empty cell, as a title's does when a spreadsheet saves CSV.
            let (last_row, last_column) = last.replace((row, column)).unwrap_or_default();
            let commas = if row == last_row { column - last_column } else { column };
            let gap = ",\n".repeat((row - last_row) as usize) + &",".repeat(commas as usize);
            spool.write(format!("{gap}\"{}\"", text.replace('"', "\"\"")).as_bytes())?;
        }
        spool.finish()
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

fn spell_number(number: f64, mask: &str, decimal: Option<Decimal>) -> String {
    let mut text = String::new();
    write_number(&mut text, number);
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
