//! Turns rows of delimited text into records.

use std::ops::Range;

use attestory_tree::json::{Parser, Rules, key_order, write_string};
use attestory_tree::record::{check_id, check_size};

use super::footer::{self, Footer};
use super::plan::TypePlan;
use super::survey::{Identity, Privacy, RefusedRow, may_be_private};
use super::{OpenRow, Reading, Record, Sink, Survey, TypeSurvey, odd_rows};
use crate::advice::setting;
use crate::advise;
use crate::cell::{Column, Evidence, Syntax, read_privacy};
use crate::error::quoted;
use crate::input::{Header, SplitRow, Splitter, bad_encoding};
use crate::key::{no_key, no_such_column, write_keyless_id};
use crate::options::same_name;
use crate::shape::OBJECT;
use crate::{Chunk, CsvEncoder, Fault, Key, MAX_COLUMNS, Place, Shape};

/// A column that becomes a field.
struct Field<'a> {
    name: &'a str,
    position: usize,
    /// Its name in JSON, with the colon.
    label: String,
    column: Column,
    /// The texts that stand for no value.
    nulls: Vec<&'a str>,
    evidence: Evidence,
    shape: Shape,
    /// Where its value is in the current row's data.
    value: Range<usize>,
}

struct Converter<'a> {
    header: &'a Header,
    plan: &'a TypePlan,
    short_rows: bool,
    /// In canonical order.
    fields: Vec<Field<'a>>,
    /// The key's columns, as positions in `fields`.
    key: Vec<usize>,
    unnamed: Vec<usize>,
    id_cell: Option<usize>,
    private_cell: Option<usize>,
    id: String,
    identity: Identity,
    data: String,
}

pub(super) fn convert(
    reading: &Reading,
    header: &Header,
    (slug, plan): (&String, &TypePlan),
    chunk: &Chunk,
    survey: &mut Survey,
    sink: &mut Sink<'_>,
) {
    let mut place = Place::new(&reading.name(chunk.input), chunk.first_line);
    let mut converter = match Converter::new(reading, header, plan) {
        Ok(converter) => converter,
        Err(fault) if chunk.is_last => {
            return survey.problems.push(fault.at(Place { line: header.line, ..place }));
        }
        Err(_) => return,
    };
    let footer = chunk.is_last.then(|| footer::find(header, plan, chunk)).flatten();
    if let Some((line, fault)) = odd_rows::check_first(header, plan, chunk) {
        survey.problems.push(fault.at(Place { line, ..place.clone() }));
    }
    let end = footer.as_ref().map_or(u64::MAX, |footer| footer.line);
    let mut rows = Splitter::new(header.dialect, &chunk.bytes, chunk.first_line);
    let mut seen = TypeSurvey::default();
    let is_open = chunk.is_last
        && !header.dialect.is_sheet
        && !chunk.bytes.ends_with(b"\n")
        && !chunk.bytes.ends_with(b"\r");
    while let Some(SplitRow { line, bytes, cells }) = rows.next_row().filter(|row| row.line < end) {
        if cells.is_some_and(|cells| cells.iter().all(|cell| cell.trim_ascii().is_empty())) {
            continue;
        }
        place.line = line;
        if header.dialect.delimiter == b'\t'
            && plan.shaping.quoting().is_none()
            && joins_rows(bytes, header)
        {
            survey.problems.push(joined_rows().at(place.clone()));
            continue;
        }
        converter.identity = Identity::Unknown;
        let converted = cells
            .ok_or_else(|| bad_encoding("UTF-8"))
            .and_then(|cells| converter.row(cells.len(), cell_of(cells), &place));
        let outcome = converted.and_then(|private| {
            let Converter { id, data, .. } = &converter;
            check_id(id).and_then(|()| check_size(id, slug, data))?;
            sink(Record {
                slug,
                id,
                body: data.as_str().into(),
                json: None,
                private,
                input: chunk.input,
                line,
            })
        });
        if is_open && outcome.is_ok() && bytes.as_ptr_range().end == chunk.bytes.as_ptr_range().end
        {
            let last = header.names.len().saturating_sub(1);
            let (column, cell) = (
                header.names.get(last).cloned().unwrap_or_default(),
                cell_of(cells.unwrap_or(&[]))(last).into(),
            );
            seen.open_rows.push(OpenRow {
                place: place.clone(),
                id: converter.id.clone(),
                column,
                cell,
            });
        }
        if let Err(fault) = outcome {
            seen.has_bad_ids |= fault.code == "bad_id";
            let row = RefusedRow {
                slug: Some(slug),
                id: &converter.id,
                identity: converter.identity,
                is_private: cells.is_some_and(|it| may_be_private(&converter.privacy(cell_of(it)))),
                text: &|| without_ignored(header, bytes, cells),
            };
            survey.refuse(&reading.options, row, fault.at(place.clone()));
        }
    }
    if let Some(Footer { line, outcome }) = footer {
        let place = Place { line, ..place.clone() };
        match outcome {
            Ok(note) => {
                survey.notes.push(format!("{place}: {note}"));
                let apart = Converter::new(reading, header, plan);
                seen.footer_ids = apart.map(|it| it.ids_from(chunk, place)).unwrap_or_default();
            }
            Err(fault) => survey.problems.push(fault.at(place)),
        }
    }

    seen.shape.see(OBJECT, &place);
    converter.fields.sort_by_key(|field| field.position);
    for Field { name, column, evidence, shape, .. } in converter.fields {
        seen.shape.fields.insert(name.into(), shape);
        seen.add_kinds(column.kept.map(|kind| (name.into(), kind)));
        seen.evidence.extend(column.is_surveyed.then(|| (name.into(), evidence)));
    }
    survey.types.insert(slug.clone(), seen);
}

/// A refused row's text. If any column is ignored, it has only what is known to be of the others.
fn without_ignored(header: &Header, bytes: &[u8], cells: Option<&[impl AsRef<str>]>) -> String {
    let is_ignored = |at: usize| header.names[at].is_empty() && !header.source_names[at].is_empty();
    if !(0..header.names.len()).any(is_ignored) {
        return String::from_utf8_lossy(bytes).into();
    }
    // A sheet's row ends with an empty cell, and its cells cannot have shifted.
    let is_aligned = |cells: &&[_]| cells.len() == header.names.len() || header.dialect.is_sheet;
    let Some(cells) = cells.filter(is_aligned) else { return String::new() };
    let kept =
        (0..header.names.len()).map(|at| if is_ignored(at) { "" } else { cell_of(cells)(at) });
    let mut csv = CsvEncoder::new([], header.dialect.delimiter, false);
    let written = csv.row(kept, None).and_then(|()| csv.finish());
    written.map(|(text, _)| text.trim_end_matches('\n').into()).unwrap_or_default()
}

#[inline]
fn cell_of<'c>(cells: &'c [impl AsRef<str>]) -> impl Fn(usize) -> &'c str {
    |position| cells.get(position).map_or("", AsRef::as_ref)
}

/// Whether a quoted field runs over lines of which each would make a whole row by itself.
fn joins_rows(row: &[u8], header: &Header) -> bool {
    let is_whole = |line: &[u8]| memchr::memchr_iter(b'\t', line).count() + 1 == header.names.len();
    header.names.len() > 1
        && memchr::memchr(b'\n', row).is_some()
        && row.split(|&byte| byte == b'\n').all(is_whole)
}

fn joined_rows() -> Fault {
    Fault::new("quoting", "a quote that is opened here would make one field of several rows")
        .remedy(advise!(
            "if quotes are plain text in this file, add {}; if it is one field, add {}",
            setting("quote").of("none"),
            setting("quote").of("double")
        ))
}

impl<'a> Converter<'a> {
    fn new(reading: &Reading, header: &'a Header, plan: &'a TypePlan) -> Result<Self, Fault> {
        let names = &header.names;
        let find = |name: &String| {
            let exact = names.iter().position(|it| it == name);
            exact
                .or_else(|| names.iter().position(|it| same_name(it, name)))
                .ok_or_else(|| no_such_column(name, names))
        };
        let private_cell = match (&reading.options.private_column, &plan.private_column) {
            (Some(asked), _) => Some(find(asked)?),
            (None, remembered) => remembered.as_ref().and_then(|name| find(name).ok()),
        };
        let id_cell =
            plan.id_column.as_ref().filter(|_| plan.key == Key::Given).map(find).transpose();
        let id_cell = id_cell.map_err(|fault| {
            fault.remedy(advise!("name the column that holds the ids with {}", setting("key")))
        })?;

        let is_data = |&(position, name): &(usize, &String)| {
            !name.is_empty() && ![private_cell, id_cell].contains(&Some(position))
        };
        let field = |(position, name): (usize, &'a String)| {
            let mut label = String::new();
            write_string(&mut label, name);
            let (column, evidence, shape) =
                (plan.column(name), Evidence::default(), Shape::default());
            let is_key = plan.key.columns().contains(name);
            let nulls = if is_key { Vec::new() } else { plan.shaping.nulls_in(name) };
            Field {
                name,
                position,
                label: label + ":",
                column,
                nulls,
                evidence,
                shape,
                value: 0..0,
            }
        };
        let mut fields: Vec<_> = names.iter().enumerate().filter(is_data).map(field).collect();
        fields.sort_by(|a, b| key_order(a.name, b.name));
        let in_fields = |name: &String| {
            fields.iter().position(|it| it.name == name).ok_or_else(|| no_such_column(name, names))
        };
        Ok(Self {
            key: plan.key.columns().iter().map(in_fields).collect::<Result<_, _>>()?,
            unnamed: (0..names.len())
                .filter(|&position| header.source_names[position].is_empty())
                .collect(),
            short_rows: reading.options.short_rows || header.dialect.is_sheet,
            id: String::new(),
            identity: Identity::Unknown,
            data: String::new(),
            header,
            plan,
            fields,
            id_cell,
            private_cell,
        })
    }

    /// The ids of a chunk's rows from `start` on, where those could be records.
    fn ids_from(mut self, chunk: &Chunk, start: Place) -> Vec<(String, Place)> {
        let mut rows = Splitter::new(self.header.dialect, &chunk.bytes, chunk.first_line);
        let mut ids = Vec::new();
        while let Some(SplitRow { line, cells, .. }) = rows.next_row() {
            let Some(cells) = cells.filter(|_| line >= start.line) else { continue };
            let place = Place { line, ..start.clone() };
            if self.row(cells.len(), cell_of(cells), &place).is_ok() {
                ids.push((self.id.clone(), place));
            }
        }
        ids
    }

    /// Sets `id` and `data`, and gives what the row says of its privacy.
    fn row<'c>(&mut self, width: usize, cell: impl Fn(usize) -> &'c str, place: &Place) -> Privacy {
        self.check_width(width, &cell)?;
        let (data, mut misfit) = (&mut self.data, None);
        data.clear();
        for field in &mut self.fields {
            let (cell, before) = (cell(field.position), data.len());
            field.value = 0..0;
            if cell.is_empty() || field.nulls.iter().any(|null| *null == cell.trim()) {
                continue;
            }
            data.push(if before == 0 { '{' } else { ',' });
            data.push_str(&field.label);
            let start = data.len();
            // The other cells are still read, so that the evidence of every column is whole.
            match field.column.read(cell, place, &mut field.evidence, data) {
                Some(0) => data.truncate(before),
                Some(types) => field.take(types, start, data, place),
                None => drop(misfit.get_or_insert_with(|| field.column.misfit(field.name, cell))),
            }
        }
        data.push_str(if data.is_empty() { "{}" } else { "}" });
        let identified = self.write_id(&cell);
        self.identity = match (&identified, &misfit) {
            _ if self.plan.key == Key::Keyless => Identity::Unknown,
            (Ok(()), _) => Identity::Known,
            (Err(_), None) => Identity::None,
            (Err(_), Some(_)) => Identity::Unknown,
        };
        misfit.map_or(identified, Err)?;
        self.privacy(cell)
    }

    #[inline]
    fn privacy<'c>(&self, cell: impl Fn(usize) -> &'c str) -> Privacy {
        let Some(position) = self.private_cell.filter(|&at| !cell(at).trim().is_empty()) else {
            return Ok(None);
        };
        let unclear = || {
            Fault::new(
                "bad_envelope",
                format!("{} does not say whether the row is private", quoted(cell(position))),
            )
        };
        let hint = "write true or false there, or nothing to leave the row as it is";
        read_privacy(cell(position).trim())
            .map(Some)
            .ok_or_else(|| unclear().in_column(&self.header.names[position]).hint(hint))
    }

    fn check_width<'c>(&self, width: usize, cell: impl Fn(usize) -> &'c str) -> Result<(), Fault> {
        let named = self.header.names.len();
        let counts = || {
            let width =
                if width > MAX_COLUMNS { format!("over {MAX_COLUMNS}") } else { width.to_string() };
            Fault::new(
                "field_count",
                format!("the fields number {width} here, and {named} in the header"),
            )
        };
        if width < named && !self.short_rows {
            return Err(counts().remedy(advise!(
                "check that the file is whole; if rows leave out their last cells, add {}",
                setting("short_rows")
            )));
        }
        match self
            .unnamed
            .iter()
            .copied()
            .chain(named..width)
            .find(|&at| !cell(at).trim().is_empty())
        {
            None => Ok(()),
            Some(at) if at >= named && !self.header.dialect.is_sheet => Err(counts().remedy(advise!("quote any field that holds the delimiter, or correct the guesses with {} or {}", setting("delimiter"), setting("header_row")))),
            Some(at) => Err(Fault::new(
                "header",
                format!("column {} has a value, but no name on line {}", at + 1, self.header.line),
            )
            .remedy(advise!(
                "name the columns with {}; if the names are on another line, give it with {}, or if they take two lines, {}",
                setting("columns").of("A,B"),
                setting("header_row"),
                setting("header_row").of(format_args!("{}-{}", self.header.line, self.header.line + 1))
            ))),
        }
    }

    fn write_id<'c>(&mut self, cell: impl Fn(usize) -> &'c str) -> Result<(), Fault> {
        self.id.clear();
        match self.id_cell {
            Some(position) => self.id.push_str(cell(position)),
            None if self.plan.key == Key::Keyless => write_keyless_id(&self.data, &mut self.id),
            None => {}
        }
        for (part, field) in self.key.iter().map(|&at| &self.fields[at]).enumerate() {
            let value = Some(&self.data[field.value.clone()])
                .filter(|it| !it.is_empty())
                .ok_or_else(|| no_key(field.name))?;
            match self.key.len() {
                // Only text can have a character that JSON escapes, and text is kept as it is typed.
                1 if value.starts_with('"') && value.contains('\\') => {
                    self.id.push_str(cell(field.position))
                }
                1 => self.id.push_str(value.trim_matches('"')),
                _ => self.id.extend([if part == 0 { "[" } else { "," }, value]),
            }
        }
        self.id.extend((self.key.len() > 1).then_some(']'));
        Ok(())
    }
}

impl Field<'_> {
    #[inline]
    fn take(&mut self, types: u8, start: usize, data: &str, place: &Place) {
        self.value = start..data.len();
        if !matches!(self.column.syntax, Syntax::Json(_)) {
            self.shape.see(types, place);
        } else if let Ok(json) = Parser::default().parse(&data[start..], Rules::Stored) {
            let mut shape = Shape::default();
            shape.observe(json, place);
            self.shape.absorb_nested(&shape);
        }
    }
}
