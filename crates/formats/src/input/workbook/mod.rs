//! Writes the sheets of a workbook as CSV, so that both are read by the same rules.

mod hidden;
mod ods;
mod ods_styles;
mod xlsx;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use calamine::{Sheet, SheetType, SheetVisible};

use self::hidden::HiddenRanges;
use self::ods::OpenDocument;
use self::xlsx::Excel;
use super::damage::unreadable;
use super::spool::{Converted, Spool};
use super::text::check_expansion;
use super::{HiddenCells, Input};
use crate::advice::{Part, setting};
use crate::advise;
use crate::error::{no_rows, quoted};
use crate::options::same_name;
use crate::{Decimal, Error, Fault, Format, MAX_COLUMNS, Place, ReadOptions, Result};

const MAX_ROWS: u32 = 1 << 20;

trait Workbook {
    fn sheets(&self) -> Vec<Sheet>;

    /// The most cells in a row, up to 2. A sheet of notes has 1.
    fn width(&mut self, sheet: &str) -> Result<u8>;

    /// Gives `out` each cell that has a value, in order.
    fn write(&mut self, sheet: &str, decimal: Option<Decimal>, out: &mut CellWriter) -> Result<()>;
}

/// The sheets that could be read.
struct Sheets {
    names: Vec<String>,
    /// Those with more than one column.
    tables: Vec<String>,
}

/// The chosen sheet, or with `all_sheets` each that has a table. `stem` is the workbook's own.
pub(super) fn open(
    name: &Arc<str>,
    stem: Option<&str>,
    file: File,
    is_ods: bool,
    options: &ReadOptions,
) -> Result<Vec<Input>> {
    let stored = file.metadata().map_err(Error::io(name))?.len();
    check_parts(name, &file, stored)?;
    let parts = file.try_clone().map_err(Error::io(name))?;
    let mut workbook: Box<dyn Workbook> = if is_ods {
        Box::new(OpenDocument::open(name, file)?)
    } else {
        Box::new(Excel::open(name, file)?)
    };
    let sheets = Sheets::of(&mut *workbook, options)?;
    let mut convert = |sheet: &str, name: &Arc<str>, stem: Option<&str>| {
        let hidden = if is_ods { HiddenRanges::of_open_document } else { HiddenRanges::of_excel };
        let hidden = hidden(&parts, sheet).map_err(damaged(name))?;
        let mut write = |skips_hidden| {
            let (spool, (last, rows, columns)) =
                (Spool::new(name, stored, options)?, Default::default());
            let mut out = CellWriter {
                name: name.clone(),
                spool,
                last,
                hidden: hidden.clone(),
                skips_hidden,
                rows,
                columns,
            };
            workbook.write(sheet, options.decimal, &mut out)?;
            Ok::<_, Error>((out.spool.finish()?, out.rows, out.columns))
        };
        let (text, rows, columns) = write(false)?;
        let mut input = Input::of(name, stem, Some(Format::Xlsx), Converted::of(text))?;
        if !rows.is_empty() || !columns.is_empty() {
            input.hidden = Some(HiddenCells { rows, columns, visible: write(true)?.0 }.into());
        }
        Ok::<_, Error>(input)
    };
    if options.all_sheets && !sheets.tables.is_empty() {
        let tables = sheets
            .tables
            .iter()
            .map(|sheet| convert(sheet, &format!("{name}/{sheet}").into(), Some(sheet)));
        let others = sheets.names.iter().filter(|sheet| !sheets.tables.contains(sheet));
        return super::tables::together(
            name,
            tables.collect::<Result<_>>()?,
            others.cloned().collect(),
            options,
        );
    }
    let slug = options.slug.as_deref().or(stem).unwrap_or("");
    let sheet = sheets.choose(slug, options).map_err(|fault| fault.at(Place::new(name, 0)))?;
    let mut input = convert(sheet, name, stem)?;
    if options.sheet.is_none() && sheets.names.len() > 1 {
        input.notes.push(advise!(
            "{}: read the sheet {} alone; {} chooses another",
            &**name,
            quoted(sheet),
            setting("sheet")
        ));
    }
    Ok(vec![input])
}

fn damaged<E: std::fmt::Display>(name: &Arc<str>) -> impl Fn(E) -> Error {
    move |error| unreadable(name, "a workbook", error)
}

/// The refusal of a formula that has no saved result. Its row and column count from 0.
fn uncalculated(name: &Arc<str>, (row, column): (u32, u32)) -> Error {
    let number = u64::from(column) + 1;
    let message = format!(
        "the formula in column {number} has no saved result, since the workbook has never been calculated"
    );
    let fault = Fault::new("formula", message)
        .hint("open the workbook in a spreadsheet, and save it again");
    fault.at(Place::new(name, u64::from(row) + 1)).into()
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

impl Sheets {
    fn of(workbook: &mut dyn Workbook, options: &ReadOptions) -> Result<Self> {
        let (mut names, mut tables) = (Vec::new(), Vec::new());
        for sheet in workbook.sheets() {
            let width = match (sheet.typ, &options.sheet, sheet.visible) {
                (SheetType::WorkSheet, Some(_), _) => 1,
                (SheetType::WorkSheet, _, SheetVisible::Visible) => workbook.width(&sheet.name)?,
                _ => 0,
            };
            tables.extend((width > 1).then(|| sheet.name.clone()));
            names.extend((width > 0).then_some(sheet.name));
        }
        Ok(Self { names, tables })
    }

    /// `slug` picks the sheet of that name, if there are several and the options name none.
    fn choose(&self, slug: &str, options: &ReadOptions) -> Result<&str, Fault> {
        let wanted = options.sheet.as_deref().unwrap_or(slug);
        let exact = self.names.iter().find(|name| *name == wanted);
        let named = exact.or_else(|| self.names.iter().find(|name| same_name(name, wanted)));
        let choices = || Part::Choices(self.names.clone());
        match (named, &options.sheet, &self.names[..], &self.tables[..]) {
            (Some(name), ..) | (_, None, [name], _) | (_, None, _, [name]) => Ok(name),
            (_, None, [], _) => Err(no_rows()),
            (_, None, ..) => Err(Fault::new("sheet", "it has several sheets").remedy(advise!(
                "choose one with {}: {}; or take them all with {}",
                setting("sheet"),
                choices(),
                setting("all_sheets")
            ))),
            (_, Some(_), ..) => {
                Err(Fault::new("sheet", format!("it has no sheet {}", quoted(wanted)))
                    .remedy(advise!("choose one with {}: {}", setting("sheet"), choices())))
            }
        }
    }
}

/// Writes a sheet's cells as CSV.
struct CellWriter {
    name: Arc<str>,
    spool: Spool,
    /// The row and the column of the last cell.
    last: Option<(u32, u32)>,
    hidden: HiddenRanges,
    skips_hidden: bool,
    /// The hidden rows and columns that have had values.
    rows: BTreeSet<u32>,
    columns: BTreeSet<u32>,
}

impl CellWriter {
    fn cell(&mut self, row: u32, column: u32, text: &str) -> Result<()> {
        if self.last >= Some((row, column)) || row >= MAX_ROWS || column as usize >= MAX_COLUMNS {
            return Err(damaged(&self.name)(
                "its cells are out of order, or past the last row or column",
            ));
        }
        let is_hidden = [self.hidden.has_row(row), self.hidden.has_column(column)];
        if is_hidden.contains(&true) && !text.trim().is_empty() {
            self.rows.extend(is_hidden[0].then_some(row));
            self.columns.extend(is_hidden[1].then_some(column));
            if self.skips_hidden {
                return Ok(());
            }
        }
        // A row ends with an empty cell, as a title's does when a spreadsheet saves CSV.
        let (last_row, last_column) = self.last.replace((row, column)).unwrap_or_default();
        let commas = if row == last_row { column - last_column } else { column };
        let gap = ",\n".repeat((row - last_row) as usize) + &",".repeat(commas as usize);
        self.spool.write(format!("{gap}\"{}\"", text.replace('"', "\"\"")).as_bytes())
    }
}
