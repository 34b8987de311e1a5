//! Turns a typed source's batches into records.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use attestory_store::{BodyRef, Column, Columns};
use attestory_tree::json::{Cell, Json, Parser, Rules};
use attestory_tree::record::{check_id, check_size};

use super::objects::{check_is_not_private_line, without_ignored};
use super::plan::TypePlan;
use super::rewrite::{DataColumn, Fate, Rewriter, read_id, read_mark};
use super::source::Source;
use super::survey::{Identity, Privacy, RefusedRow, may_be_private};
use super::targets::{Kinds, Targets};
use super::{Reading, Record, Sink, Survey, TypeSurvey};
use crate::key::{no_key, write_id_part, write_inner_id, write_keyless_id};
use crate::shape::OBJECT;
use crate::types::Encoder;
use crate::{Chunk, Description, Fault, Key, Kind, Place, Problem, ReadOptions, Result};

/// A column of a typed source that is read.
#[derive(Clone)]
pub(super) struct TypedColumn {
    position: usize,
    /// The type's name for it.
    pub(super) name: String,
    /// The kind in which its values are written.
    pub(super) kind: Kind,
}

impl Source {
    /// Tells `targets` the types of its columns, if it is a typed source.
    pub(super) fn give_types(
        &mut self,
        targets: &mut Targets,
        known: Option<&Description>,
        options: &ReadOptions,
    ) -> Result<()> {
        let Some(batches) = self.input.batches() else { return Ok(()) };
        let shaping = options.shaping_of(self.slug.as_deref());
        let listed = HashSet::<&str>::from_iter(self.columns.iter().map(String::as_str));
        for (position, field) in batches.fields.iter().enumerate() {
            let name = shaping
                .name_for(field.name())
                .map(|it| self.respelled.get(it).map_or(it, String::as_str));
            // A column that is left out can have anything in it.
            let Some(name) = name.filter(|name| listed.contains(name)) else {
                continue;
            };
            let given = batches.column_type(position)?;
            self.typed.push(TypedColumn { position, name: name.into(), kind: given.kind.clone() });
            targets
                .add(name, given, known, options)
                .map_err(|fault| fault.at(Place::new(&self.input.name, 0)))?;
        }
        Ok(())
    }

    /// Once every source has given its types, settles how its own values are written.
    pub(super) fn aim_at(&mut self, targets: &Targets) {
        let keeps_zones = self.input.batches().is_some_and(|it| it.is_parquet);
        for TypedColumn { name, kind, .. } in &mut self.typed {
            *kind = targets
                .kinds
                .get(name)
                .map_or(kind.clone(), |it| kind.written_for(it, keeps_zones));
        }
    }
}

pub(super) fn convert(
    reading: &Reading,
    (slug, plan): (&String, &TypePlan),
    chunk: &Chunk,
    survey: &mut Survey,
    sink: &mut Sink<'_>,
) {
    let source = &reading.sources[chunk.input];
    let mut rewriter = Rewriter::new(source, plan, &reading.options, reading.targets.get(slug));
    let fates = Vec::from_iter(
        source.typed.iter().map(|it| rewriter.fate(&source.input.columns[it.position])),
    );
    let mut seen = TypeSurvey { shape: source.empty_shape(plan), ..TypeSurvey::default() };
    let mut first_line = chunk.first_line;
    for batch in &chunk.batches.0 {
        match Rows::read(source, batch, first_line, &fates, &mut rewriter.kinds) {
            Ok(rows) => {
                let are_observed =
                    rows.give(reading, (slug, plan), chunk.input, survey, &mut seen, sink);
                rows.observe(&are_observed, &mut seen);
            }
            Err(problem) => return survey.problems.push(problem),
        }
        first_line += batch.num_rows() as u64;
    }
    seen.add_kinds(rewriter.kinds);
    survey.types.insert(slug.clone(), seen);
}

/// The rows of one batch.
struct Rows<'a> {
    source: &'a Source,
    first_line: u64,
    /// An array for each of the source's typed columns.
    arrays: Vec<ArrayRef>,
    cells: Arc<Columns>,
    /// What the columns of ids and of privacy marks say, by position. Each is empty if there is no such column.
    ids: Vec<String>,
    marks: Vec<Privacy>,
    /// The first fault of each row that has a value which its column cannot take.
    faults: BTreeMap<usize, Fault>,
}

impl<'a> Rows<'a> {
    fn read(
        source: &'a Source,
        batch: &RecordBatch,
        first_line: u64,
        fates: &[Fate<'_>],
        kinds: &mut Kinds,
    ) -> Result<Self, Problem> {
        let refusal = |fault: Fault| fault.at(Place::new(&source.input.name, 0));
        let laid_out = |TypedColumn { position, name, kind }: &TypedColumn| {
            let fault = || {
                Fault::new("format", "a value does not fit the column's own type").in_column(name)
            };
            kind.laid_out(batch.column(*position)).ok_or_else(|| refusal(fault()))
        };
        let arrays = source.typed.iter().map(laid_out).collect::<Result<Vec<_>, _>>()?;
        let (cells, ids, marks, faults) = Default::default();
        let (mut rows, mut columns) =
            (Self { source, first_line, arrays, cells, ids, marks, faults }, Vec::new());
        for (at, fate) in fates.iter().enumerate() {
            match fate {
                Fate::Ignored => {}
                Fate::Id => {
                    rows.ids =
                        rows.each_value(at, |value| value.map(read_id).unwrap_or_default())?
                }
                Fate::Privacy => {
                    rows.marks = rows.each_value(at, |value| {
                        value.map_or(Ok(None), |it| read_mark(rows.member(at), it))
                    })?
                }
                Fate::Data(column) => {
                    let direct = column
                        .is_verbatim(kinds)
                        .then(|| source.typed[at].kind.cells(&rows.arrays[at]));
                    let cells = direct
                        .flatten()
                        .map_or_else(|| rows.cells_by_json(at, column, kinds), Ok)?;
                    columns.push((column.name.as_str().into(), cells));
                }
            }
        }
        let repeated = || refusal(Fault::new("header", "two columns have the same name"));
        Ok(Self {
            cells: Columns::of_cells(batch.num_rows(), columns).ok_or_else(repeated)?.into(),
            ..rows
        })
    }

    /// The source's name for a typed column.
    fn member(&self, at: usize) -> &'a str {
        &self.source.input.columns[self.source.typed[at].position]
    }

    fn encoder(&self, at: usize) -> Encoder<'_> {
        Encoder::new(&self.source.typed[at].kind, &self.arrays[at])
    }

    fn place(&self, row: usize) -> Place {
        Place::new(&self.source.input.name, self.first_line + row as u64)
    }

    /// Gives `take` the JSON of each value in a typed column, or nothing for a null.
    fn each_value<T>(
        &self,
        at: usize,
        mut take: impl FnMut(Option<Json<'_>>) -> T,
    ) -> Result<Vec<T>, Problem> {
        let (encoder, mut text, mut parser) = (self.encoder(at), String::new(), Parser::default());
        let of_row = |row: usize| {
            if encoder.is_null(row) {
                return Ok(take(None));
            }
            text.clear();
            encoder.write(row, &mut text).map_err(|what| {
                let fault =
                    Fault::new("bad_value", format!("it has {what}, which a record cannot hold"));
                fault.hint("in the source, make it a null or convert the column to text")
            })?;
            Ok(take(Some(parser.parse(&text, Rules::Stored)?)))
        };
        let located = |(row, value): (usize, Result<T, Fault>)| {
            value.map_err(|it| it.in_column(self.member(at)).at(self.place(row)))
        };
        (0..self.arrays[at].len()).map(of_row).enumerate().map(located).collect()
    }

    /// The cells of a column whose values must be spelled, or brought into another kind.
    fn cells_by_json(
        &mut self,
        at: usize,
        column: &DataColumn<'_>,
        kinds: &mut Kinds,
    ) -> Result<Column, Problem> {
        let mut cells = Column::with_capacity(self.arrays[at].len(), 0);
        let (mut parser, [mut text, mut canonical, mut unescaped]) =
            (Parser::default(), <[String; 3]>::default());
        let outcomes = self.each_value(at, |value| {
            canonical.clear();
            let outcome = value.filter(|it| !column.is_null(*it)).map_or(Ok(()), |value| {
                // A value is one level down in its record.
                "[".clone_into(&mut text);
                column.write(value, kinds, &mut text)?;
                text.push(']');
                parser.parse(&text, Rules::Data)?.write_canonical(&mut canonical);
                Ok(())
            });
            let cell = canonical.get(1..).and_then(|it| Cell::take(it, &mut unescaped));
            cells.push(cell.map_or(Cell::Absent, |(cell, _)| cell));
            outcome.map_err(Box::<Fault>::new)
        })?;
        for (row, fault) in
            outcomes.into_iter().enumerate().filter_map(|(row, it)| Some((row, it.err()?)))
        {
            self.faults.entry(row).or_insert(*fault);
        }
        Ok(cells)
    }

    /// Gives each record to `sink`. Says of each row whether its values count towards the type's shape.
    fn give(
        &self,
        reading: &Reading,
        (slug, plan): (&String, &TypePlan),
        input: usize,
        survey: &mut Survey,
        seen: &mut TypeSurvey,
        sink: &mut Sink<'_>,
    ) -> Vec<bool> {
        let cell = |column: Option<&'_ Column>, row| {
            column.is_some_and(|it| it.cell(row) == Cell::Bool(true))
        };
        let (key, says_private) = (
            Vec::from_iter(plan.key.columns().iter().map(|it| self.cells.column(it))),
            self.cells.column("private"),
        );
        let id_column = plan.id_column.as_deref().filter(|_| plan.key == Key::Given);
        let (mut id, mut are_observed) = (String::new(), self.cells.surely_fit());
        for (row, flag) in are_observed.iter_mut().enumerate() {
            let (surely_fits, line) = (std::mem::take(flag), self.first_line + row as u64);
            let (mut identity, mark) =
                (Identity::Unknown, self.marks.get(row).unwrap_or(&Ok(None)));
            id.clear();
            id.push_str(self.ids.get(row).map_or("", String::as_str));
            let mut convert = || {
                self.faults.get(&row).cloned().map_or(Ok(()), Err)?;
                id_column.filter(|_| id.is_empty()).map_or(Ok(()), |name| Err(no_key(name)))?;
                let has_data =
                    || self.cells.column("data").is_some_and(|it| it.cell(row) != Cell::Absent);
                check_is_not_private_line(cell(says_private, row), has_data)?;
                let cells = BodyRef::Cells(&self.cells, row);
                let data = (!surely_fits).then(|| cells.text());
                let body = data.as_deref().map_or(cells, BodyRef::Text);
                let identified = if key.iter().any(Option::is_none) {
                    write_inner_id(plan.key.columns(), &body.text(), &mut id)
                } else {
                    key.iter().enumerate().try_for_each(|(position, column)| {
                        write_id_part(
                            plan.key.columns(),
                            position,
                            column.map_or(Cell::Absent, |it| it.cell(row)),
                            &mut id,
                        )
                    })
                };
                match plan.key {
                    Key::Keyless => write_keyless_id(&body.text(), &mut id),
                    _ => {
                        identity = if identified.is_ok() { Identity::Known } else { Identity::None }
                    }
                }
                let private = mark.clone()?;
                *flag = !reading.options.keeps_rejects;
                identified?;
                check_id(&id)
                    .and_then(|()| check_size(&id, slug, data.as_deref().unwrap_or("")))?;
                sink(Record { slug, id: &id, body, json: None, private, input, line })
            };
            match convert() {
                Ok(()) => *flag = true,
                Err(fault) => {
                    seen.has_bad_ids |= fault.code == "bad_id";
                    let text = &|| without_ignored(reading, Some(slug), self.line(row).as_bytes());
                    let refused = RefusedRow {
                        slug: Some(slug),
                        id: &id,
                        identity,
                        is_private: may_be_private(mark),
                        text,
                    };
                    survey.refuse(&reading.options, refused, fault.at(self.place(row)));
                }
            }
        }
        are_observed
    }

    /// A row as a line of JSON, in which a null is absent.
    fn line(&self, row: usize) -> String {
        let (members, mut line) =
            ((0..self.arrays.len()).map(|at| (self.member(at), self.encoder(at))), String::new());
        Encoder::object(members).write(row, &mut line).map(|()| line).unwrap_or_default()
    }

    fn observe(&self, are_observed: &[bool], seen: &mut TypeSurvey) {
        let Some(first) = are_observed.iter().position(|&it| it) else { return };
        let place = self.place(first);
        seen.shape.see(OBJECT, &place);
        for (name, shape) in &mut seen.shape.fields {
            if let Some(column) = self.cells.column(name) {
                shape.observe_column(column, are_observed, &place, |row| {
                    self.first_line + row as u64
                });
            }
        }
    }
}
