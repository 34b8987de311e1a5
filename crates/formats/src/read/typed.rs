//! Turns a typed source's batches into records.

use arrow_array::RecordBatch;

use super::plan::TypePlan;
use super::source::Source;
use super::targets::Targets;
use super::{Reading, Sink, Survey, objects};
use crate::types::Encoder;
use crate::{Chunk, Description, Fault, Kind, Place, ReadOptions, Result};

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
        for (position, field) in batches.fields.iter().enumerate() {
            let name = shaping
                .name_for(field.name())
                .map(|it| self.respelled.get(it).map_or(it, String::as_str));
            // A column that is left out can have anything in it.
            let Some(name) = name.filter(|name| self.columns.iter().any(|it| it == name)) else {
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
    plan: (&String, &TypePlan),
    chunk: &Chunk,
    survey: &mut Survey,
    sink: &mut Sink<'_>,
) {
    let (source, mut text, mut line) =
        (&reading.sources[chunk.input], String::with_capacity(2 * chunk.size()), chunk.first_line);
    for batch in &chunk.batches.0 {
        if let Err((row, fault)) = write_lines(source, batch, &mut text) {
            return survey.problems.push(
                fault.at(Place::new(&source.input.name, row.map_or(0, |row| line + row as u64))),
            );
        }
        line += batch.num_rows() as u64;
    }
    objects::convert_rows(
        reading,
        plan,
        &Chunk::of_text(chunk.input, text.into_bytes(), chunk.first_line),
        survey,
        sink,
    );
}

/// Appends each row as a line of JSON, in which a null is absent. A fault comes with its row, if it has one.
fn write_lines(
    source: &Source,
    batch: &RecordBatch,
    text: &mut String,
) -> Result<(), (Option<usize>, Fault)> {
    let laid_out = |TypedColumn { position, name, kind }: &TypedColumn| {
        let fault =
            || Fault::new("format", "a value does not fit the column's own type").in_column(name);
        kind.laid_out(batch.column(*position)).ok_or_else(|| (None, fault()))
    };
    let arrays = source.typed.iter().map(laid_out).collect::<Result<Vec<_>, _>>()?;
    let columns = || {
        let columns = source.typed.iter().zip(&arrays);
        columns.map(|(it, array)| {
            (source.input.columns[it.position].as_str(), Encoder::new(&it.kind, array))
        })
    };
    let rows = Encoder::object(columns());
    for row in 0..batch.num_rows() {
        rows.write(row, text).map_err(|what| {
            let name = columns()
                .find(|(_, it)| it.write(row, &mut String::new()).is_err())
                .map_or("", |it| it.0);
            let fault =
                Fault::new("bad_value", format!("it has {what}, which a record cannot hold"))
                    .in_column(name);
            (Some(row), fault.hint("in the source, make it a null or convert the column to text"))
        })?;
        text.push('\n');
    }
    Ok(())
}
