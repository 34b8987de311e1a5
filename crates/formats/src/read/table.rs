//! Turns rows of delimited text into records.

use std::collections::HashSet;
use std::sync::Arc;

use attestory_store::{BodyRef, Columns};
use attestory_tree::json::{Cell, Parser, Rules};
use attestory_tree::record::{check_id, check_size};

use super::footer::{self, Footer};
use super::plan::TypePlan;
use super::survey::{Identity, Privacy, RefusedRow, may_be_private};
use super::unpivot::LongTable;
use super::{OpenRow, Reading, Record, Sink, Survey, TypeSurvey, odd_rows};
use crate::advice::setting;
use crate::advise;
use crate::cell::{Column, Evidence, Syntax, read_privacy};
use crate::error::quoted;
use crate::input::{Header, SplitRow, Splitter, bad_encoding};
use crate::key::{is_inside, no_such_column, write_id_part, write_inner_id, write_keyless_id};
use crate::options::same_name;
use crate::shape::OBJECT;
use crate::{Chunk, CsvEncoder, Fault, Key, MAX_COLUMNS, Place, Shape};

/// Rows wait to be given together until they have so many cells.
const MAX_WAITING_CELLS: usize = 1 << 20;

/// A column that becomes a field.
struct Field<'a> {
    name: &'a str,
    position: usize,
    column: Column,
    /// The texts that stand for no value.
    nulls: Vec<&'a str>,
    evidence: Evidence,
    shape: Shape,
    /// Its value in each row so far.
    cells: attestory_store::Column,
}

struct Converter<'a> {
    /// The header of the rows as they stand in the file.
    header: &'a Header,
    long: Option<&'a LongTable>,
    plan: &'a TypePlan,
    short_rows: bool,
    fields: Vec<Field<'a>>,
    /// The key's columns, as positions in `fields`.
    key: Vec<usize>,
    /// Whether the key is inside a cell, so that `key` is empty and a row's id is found last.
    has_inner_key: bool,
    unnamed: Vec<usize>,
    id_cell: Option<usize>,
    private_cell: Option<usize>,
    buffers: [String; 2],
    /// The ids of the rows so far, one after another. A keyless row's is not there.
    ids: String,
    rows: Vec<Read<'a>>,
}

/// A row whose cells have been read.
struct Read<'a> {
    line: u64,
    bytes: &'a [u8],
    /// Where its id ends.
    id_end: usize,
    identity: Identity,
    /// What it says of its privacy, or its fault.
    outcome: Result<Option<bool>, Box<Fault>>,
}

pub(super) fn convert(
    reading: &Reading,
    (header, long): (&Header, Option<&LongTable>),
    (slug, plan): (&String, &TypePlan),
    chunk: &Chunk,
    survey: &mut Survey,
    sink: &mut Sink<'_>,
) {
    let mut place = Place::new(&reading.name(chunk.input), chunk.first_line);
    let start = || Converter::new(reading, header, long, plan);
    let mut converter = match start() {
        Ok(converter) => converter,
        Err(fault) if chunk.is_last => {
            return survey.problems.push(fault.at(Place { line: header.line, ..place }));
        }
        Err(_) => return,
    };
    let is_whole = !reading.sources[chunk.input].input.is_portion;
    let footer = (chunk.is_last && is_whole).then(|| footer::find(header, plan, chunk)).flatten();
    if let Some((line, fault)) =
        is_whole.then(|| odd_rows::check_first(header, plan, chunk)).flatten()
    {
        survey.problems.push(fault.at(Place { line, ..place.clone() }));
    }
    let end = footer.as_ref().map_or(u64::MAX, |footer| footer.line);
    let mut rows = Splitter::new(header.dialect, &chunk.bytes, chunk.first_line);
    let mut seen = TypeSurvey::default();
    let is_open = chunk.is_last
        && long.is_none()
        && !header.dialect.is_sheet
        && !chunk.bytes.ends_with(b"\n")
        && !chunk.bytes.ends_with(b"\r");
    let private_cell =
        converter.private_cell.and_then(|at| long.map_or(Some(at), |it| it.wide_position(at)));
    let place_of = |line| Place::new(&reading.name(chunk.input), line);
    let (mut joined, total) = (Vec::new(), plan.shaping.total_label());
    // The ignored columns that have only counted the rows so far.
    let mut counters = Vec::from_iter(header.ignored());
    let mut take =
        |Read { line, bytes, identity, outcome, .. }: Read<'_>, id: &str, body: BodyRef<'_>| {
            let outcome = outcome.map_err(|fault| *fault).and_then(|private| {
                check_id(id).and_then(|()| {
                    check_size(id, slug, if let BodyRef::Text(data) = body { data } else { "" })
                })?;
                sink(Record { slug, id, body, json: None, private, input: chunk.input, line })
            });
            let is_last_and_open =
                is_open && bytes.as_ptr_range().end == chunk.bytes.as_ptr_range().end;
            if outcome.is_ok() && !is_last_and_open {
                return;
            }
            let mut again = Splitter::new(header.dialect, bytes, line);
            let cells = again.next_row().and_then(|row| row.cells);
            let Err(fault) = outcome else {
                let last = header.names.len().saturating_sub(1);
                let (column, cell) = (
                    header.names.get(last).cloned().unwrap_or_default(),
                    cell_of(cells.unwrap_or(&[]))(last).into(),
                );
                return seen.open_rows.push(OpenRow {
                    place: place_of(line),
                    id: id.into(),
                    column,
                    cell,
                });
            };
            seen.has_bad_ids |= fault.code == "bad_id";
            let row = RefusedRow {
                slug: Some(slug),
                id,
                identity,
                is_private: cells
                    .is_some_and(|it| may_be_private(&privacy(header, private_cell, cell_of(it)))),
                text: &|| without_ignored(header, bytes, cells),
            };
            survey.refuse(&reading.options, row, fault.at(place_of(line)));
        };
    while let Some(SplitRow { line, bytes, cells }) = rows.next_row().filter(|row| row.line < end) {
        if cells.is_some_and(|cells| odd_rows::is_passed_over(cells, total)) {
            continue;
        }
        place.line = line;
        counters.retain(|&at| {
            let (number, before) = (
                cell_of(cells.unwrap_or(&[]))(at).parse(),
                line.saturating_sub(header.next_line()),
            );
            number == Ok(before) || number == Ok(before + 1)
        });
        if header.dialect.delimiter == b'\t'
            && plan.shaping.quoting().is_none()
            && joins_rows(bytes, header)
        {
            joined.push(joined_rows().at(place.clone()));
            continue;
        }
        converter.read(bytes, cells, &place);
        if converter.rows.len() * converter.fields.len() >= MAX_WAITING_CELLS {
            converter.give(&mut take);
        }
    }
    converter.give(take);
    joined.into_iter().for_each(|problem| survey.problems.push(problem));
    if let Some(Footer { line, outcome }) = footer {
        let place = Place { line, ..place.clone() };
        match outcome {
            Ok(note) => {
                survey.notes.push(format!("{place}: {note}"));
                seen.footer_ids = start().map(|it| it.ids_from(chunk, place)).unwrap_or_default();
            }
            Err(fault) => survey.problems.push(fault.at(place)),
        }
    }

    seen.counts_rows = header
        .ignored()
        .map(|at| (header.source_names[at].clone(), counters.contains(&at)))
        .collect();
    seen.shape.see(OBJECT, &place);
    for Field { name, column, evidence, shape, .. } in converter.fields {
        seen.shape.fields.insert(name.into(), shape);
        seen.add_kinds(column.kept.map(|kind| (name.into(), kind)));
        seen.evidence.extend(column.is_surveyed.then(|| (name.into(), evidence)));
    }
    survey.types.insert(slug.clone(), seen);
}

/// A refused row's text. If any column is ignored, it has only what is known to be of the others.
fn without_ignored(header: &Header, bytes: &[u8], cells: Option<&[impl AsRef<str>]>) -> String {
    let ignored = Vec::from_iter(header.ignored());
    if ignored.is_empty() {
        return String::from_utf8_lossy(bytes).into();
    }
    // A sheet's row ends with an empty cell, and its cells cannot have shifted.
    let is_aligned = |cells: &&[_]| cells.len() == header.names.len() || header.dialect.is_sheet;
    let Some(cells) = cells.filter(is_aligned) else { return String::new() };
    let kept = (0..header.names.len())
        .map(|at| if ignored.contains(&at) { "" } else { cell_of(cells)(at) });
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
    fn new(
        reading: &Reading,
        header: &'a Header,
        long: Option<&'a LongTable>,
        plan: &'a TypePlan,
    ) -> Result<Self, Fault> {
        let names = &long.map_or(header, |it| &it.header).names;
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
            let (column, evidence, shape) =
                (plan.column(name), Evidence::default(), Shape::default());
            let is_key = plan.key.columns().contains(name);
            let nulls = if is_key { Vec::new() } else { plan.shaping.nulls_in(name) };
            Field { name, position, column, nulls, evidence, shape, cells: Default::default() }
        };
        let fields: Vec<_> = names.iter().enumerate().filter(is_data).map(field).collect();
        if HashSet::<&str>::from_iter(fields.iter().map(|it| it.name)).len() < fields.len() {
            return Err(Fault::new("header", "two columns have the same name"));
        }
        let in_fields = |name: &String| {
            fields.iter().position(|it| it.name == name).ok_or_else(|| no_such_column(name, names))
        };
        let is_inner =
            |name: &String| in_fields(name).is_err() && names.iter().any(|it| is_inside(name, it));
        let has_inner_key = plan.key.columns().iter().any(is_inner);
        Ok(Self {
            key: plan
                .key
                .columns()
                .iter()
                .filter(|_| !has_inner_key)
                .map(in_fields)
                .collect::<Result<_, _>>()?,
            unnamed: (0..header.names.len())
                .filter(|&position| header.source_names[position].is_empty())
                .collect(),
            short_rows: reading.options.short_rows || header.dialect.is_sheet,
            buffers: Default::default(),
            ids: String::new(),
            rows: Vec::new(),
            header,
            long,
            has_inner_key,
            plan,
            fields,
            id_cell,
            private_cell,
        })
    }

    /// The ids of a chunk's rows from `start` on, where those could be records.
    fn ids_from(mut self, chunk: &'a Chunk, start: Place) -> Vec<(String, Place)> {
        let (mut rows, mut ids) =
            (Splitter::new(self.header.dialect, &chunk.bytes, chunk.first_line), Vec::new());
        while let Some(SplitRow { line, bytes, cells }) = rows.next_row() {
            if line >= start.line {
                self.read(bytes, cells, &Place { line, ..start.clone() });
            }
        }
        self.give(|row, id, _| {
            ids.extend(
                row.outcome.is_ok().then(|| (id.into(), Place { line: row.line, ..start.clone() })),
            )
        });
        ids
    }

    /// Adds a row. It has no `cells` if it is not UTF-8.
    #[inline]
    fn read(&mut self, bytes: &'a [u8], cells: Option<&[impl AsRef<str>]>, place: &Place) {
        let cells = cells.ok_or_else(|| bad_encoding("UTF-8"));
        match (cells.and_then(|it| self.check_width(it.len(), cell_of(it)).map(|()| it)), self.long)
        {
            (Ok(cells), Some(long)) => {
                let rows = long.rows(self.header, cell_of(cells));
                rows.for_each(|row| self.add(bytes, Ok(&row), place));
            }
            (cells, _) => self.add(bytes, cells, place),
        }
    }

    #[inline]
    fn add(&mut self, bytes: &'a [u8], cells: Result<&[impl AsRef<str>], Fault>, place: &Place) {
        let mut identity = Identity::Unknown;
        let outcome = match cells {
            Ok(cells) => self.read_cells(cell_of(cells), place, &mut identity),
            Err(fault) => {
                self.fields.iter_mut().for_each(|field| field.cells.push(Cell::Absent));
                Err(fault)
            }
        };
        let outcome = outcome.map_err(Box::new);
        self.rows.push(Read { line: place.line, bytes, id_end: self.ids.len(), identity, outcome });
    }

    /// Adds a row's cells and its id, and gives what it says of its privacy.
    fn read_cells<'c>(
        &mut self,
        cell: impl Fn(usize) -> &'c str,
        place: &Place,
        identity: &mut Identity,
    ) -> Privacy {
        let mut misfit = None;
        for field in &mut self.fields {
            let cell = cell(field.position);
            let is_null = cell.is_empty() || field.nulls.iter().any(|null| *null == cell.trim());
            // The other cells are still read, so that the evidence of every column is whole.
            let read = if is_null {
                Some((0, Cell::Absent))
            } else {
                field.column.read_cell(cell, place, &mut field.evidence, &mut self.buffers)
            };
            let (types, value) = read.unwrap_or_else(|| {
                misfit.get_or_insert_with(|| field.column.misfit(field.name, cell));
                (0, Cell::Absent)
            });
            field.take(types, value, place);
        }
        self.ids.push_str(self.id_cell.map_or("", &cell));
        let identified = self.key.iter().enumerate().try_for_each(|(part, &at)| {
            write_id_part(
                self.plan.key.columns(),
                part,
                self.fields[at].cells.cell(self.rows.len()),
                &mut self.ids,
            )
        });
        *identity = match (&identified, &misfit) {
            _ if self.plan.key == Key::Keyless => Identity::Unknown,
            (Ok(()), _) => Identity::Known,
            (Err(_), None) => Identity::None,
            (Err(_), Some(_)) => Identity::Unknown,
        };
        misfit.map_or(identified, Err)?;
        privacy(self.long.map_or(self.header, |it| &it.header), self.private_cell, cell)
    }

    /// Gives `take` each row that has been read, with its id and its body.
    fn give(&mut self, mut take: impl FnMut(Read<'a>, &str, BodyRef<'_>)) {
        let named =
            self.fields.iter_mut().map(|it| (it.name.into(), std::mem::take(&mut it.cells)));
        // No name repeats, as `new` has checked.
        let columns = Arc::new(Columns::of_cells(self.rows.len(), named).unwrap_or_default());
        let (mut id_start, mut late_id) = (0, String::new());
        for ((position, mut row), surely_fits) in
            self.rows.drain(..).enumerate().zip(columns.surely_fit())
        {
            let cells = BodyRef::Cells(&columns, position);
            // A row that leaves out most of its cells takes less memory as text.
            let data =
                (!surely_fits || row.bytes.len() < self.fields.len() / 2).then(|| cells.text());
            let (body, mut id) =
                (data.as_deref().map_or(cells, BodyRef::Text), &self.ids[id_start..row.id_end]);
            id_start = row.id_end;
            if self.plan.key == Key::Keyless {
                late_id.clear();
                write_keyless_id(&body.text(), &mut late_id);
                id = &late_id;
            } else if self.has_inner_key {
                late_id.clear();
                if let Err(fault) =
                    write_inner_id(self.plan.key.columns(), &body.text(), &mut late_id)
                {
                    (row.identity, row.outcome) =
                        (Identity::Unknown, row.outcome.and(Err(fault.into())));
                }
                id = &late_id;
            }
            take(row, id, body);
        }
        self.ids.clear();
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
}

/// What a row says in the cell that marks private rows, if there is one.
#[inline]
fn privacy<'c>(
    header: &Header,
    private_cell: Option<usize>,
    cell: impl Fn(usize) -> &'c str,
) -> Privacy {
    let Some(position) = private_cell.filter(|&at| !cell(at).trim().is_empty()) else {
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
        .ok_or_else(|| unclear().in_column(&header.names[position]).hint(hint))
}

impl Field<'_> {
    #[inline]
    fn take(&mut self, types: u8, value: Cell<'_>, place: &Place) {
        self.cells.push(value);
        if types == 0 || !matches!(self.column.syntax, Syntax::Json(_)) {
            self.shape.see(types, place);
        } else if let Ok(json) = Parser::default().parse(&value.canonical(), Rules::Stored) {
            let mut shape = Shape::default();
            shape.observe(json, place);
            self.shape.absorb_nested(&shape);
        }
    }
}
