//! Writes a stream of Arrow batches as NDJSON, on every core, and notes each column's type.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::ScopedJoinHandle;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, Field, Schema};
use serde_json::{Value, json};

use super::damage::guarded;
use super::spool::{Converted, Spool};
use crate::typed::{ColumnType, Encoder, Unkept};
use crate::{Error, Fault, MAX_COLUMNS, Place, ReadOptions, Result, Shaping};

/// Each thread encodes about so much at a time.
const SLICE_BYTES: usize = 1 << 20;
/// An ordered column's categories are kept in its schema, which no erasure reaches.
const MAX_LEVELS: usize = 200;

#[derive(Clone)]
struct Columns<'a> {
    name: &'a Arc<str>,
    types: Vec<(String, ColumnType)>,
}

/// The text, and each column's type. A row's line is its number, from 1.
pub(super) fn to_ndjson(
    name: &Arc<str>,
    batches: impl RecordBatchReader,
    options: &ReadOptions,
) -> Result<(Converted, BTreeMap<String, Value>)> {
    let mut columns =
        Columns::new(name, &batches.schema(), &options.shaping_of(options.slug.as_deref()))?;
    // The limit on text guards against files that expand hugely. These batches are no file.
    let mut spool = Spool::new(name, u64::MAX, options)?;
    columns.write(batches, &mut spool)?;
    let names = columns.types.iter().map(|it| it.0.clone()).collect();
    let types = columns.types.into_iter().map(|(name, it)| (name, json!(it))).collect();
    Ok((Converted { columns: names, ..Converted::of(spool.finish()?) }, types))
}

impl<'a> Columns<'a> {
    fn new(name: &'a Arc<str>, schema: &Schema, shaping: &Shaping) -> Result<Self> {
        let mut columns = Self { name, types: Vec::new() };
        if !(1..=MAX_COLUMNS).contains(&schema.fields().len()) {
            return Err(columns.refusal(
                Fault::new("format", format!("a table has 1 to {MAX_COLUMNS} columns")),
                0,
            ));
        }
        let mut names = HashSet::new();
        for field in schema.fields() {
            if !names.insert(field.name()) {
                let fault = Fault::new("header", "two columns have this name");
                return Err(columns
                    .refusal(fault.in_column(field.name()).hint("rename one, or drop it"), 0));
            }
            // A column that is ignored can have anything in it.
            let nulls = Field::new(field.name(), DataType::Null, true);
            let field = if shaping.ignores(field.name()) { &nulls } else { &**field };
            let kind =
                field.extension_type_name().map_or(field.data_type().to_string(), String::from);
            let fault = Fault::new("format", format!("its type, {kind}, cannot be kept"))
                .in_column(field.name());
            let given = ColumnType::given(field)
                .ok_or_else(|| columns.refusal(fault.hint("convert it to text"), 0))?;
            columns.types.push((field.name().clone(), given));
        }
        Ok(columns)
    }

    fn refusal(&self, fault: Fault, line: u64) -> Error {
        fault.at(Place::new(self.name, line)).into()
    }

    fn add_levels(&mut self, batch: &RecordBatch) -> Result<()> {
        for ((name, ColumnType { kind, levels, .. }), array) in
            self.types.iter_mut().zip(batch.columns())
        {
            let (Some(levels), Some(array)) = (levels, array.as_any_dictionary_opt()) else {
                continue;
            };
            let fault = |what: String| {
                Fault::new("format", what).in_column(name).hint("take their order away")
            };
            let refusal = |what| Error::from(fault(what).at(Place::new(self.name, 0)));
            let values =
                kind.without_categories(array.values()).filter(|it| it.len() <= MAX_LEVELS);
            let values = values.ok_or_else(|| {
                refusal(format!("it has more than {MAX_LEVELS} ordered categories"))
            })?;
            let encoder = Encoder::new(kind, &values);
            for position in 0..values.len() {
                let level =
                    encoder.value(position).map_err(|it| refusal(format!("a category is {it}")))?;
                levels.extend((!level.is_null() && !levels.contains(&level)).then_some(level));
            }
        }
        Ok(())
    }

    /// Writes each slice's text while the next ones are being encoded.
    fn write(&mut self, batches: impl RecordBatchReader, spool: &mut Spool) -> Result<()> {
        let types = |it: &Schema| {
            Vec::from_iter(it.fields().iter().map(|it| (it.name().clone(), it.data_type().clone())))
        };
        let (expected, encoder) = (types(&batches.schema()), &self.clone());
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let mut finish = |job: ScopedJoinHandle<Result<String>>| {
            spool.write(job.join().unwrap_or_else(|panic| resume_unwind(panic))?.as_bytes())
        };
        std::thread::scope(|scope| {
            let (mut jobs, mut count) = (VecDeque::new(), 0);
            for batch in batches {
                let batch = batch.map_err(|it| Error::io(self.name)(std::io::Error::other(it)))?;
                if types(batch.schema_ref()) != expected {
                    let fault = Fault::new("format", "a batch has other columns than the stream");
                    return Err(self.refusal(fault, 0));
                }
                self.add_levels(&batch)?;
                for slice in slices(&batch) {
                    let first = count;
                    count += slice.num_rows() as u64;
                    jobs.push_back(
                        scope.spawn(move || guarded(encoder.name, || encoder.lines(&slice, first))),
                    );
                    jobs.drain(..jobs.len().saturating_sub(threads)).try_for_each(&mut finish)?;
                }
            }
            jobs.into_iter().try_for_each(finish)
        })
    }

    /// The text of some rows. `first` is the position of the first among all.
    fn lines(&self, batch: &RecordBatch, first: u64) -> Result<String> {
        let plain = |((name, it), array): (&(String, ColumnType), &ArrayRef)| {
            let fault =
                Fault::new("format", "a value does not fit the column's own type").in_column(name);
            it.kind.without_categories(array).ok_or_else(|| self.refusal(fault, 0))
        };
        let arrays =
            self.types.iter().zip(batch.columns()).map(plain).collect::<Result<Vec<_>>>()?;
        let columns = || {
            self.types
                .iter()
                .zip(&arrays)
                .map(|((name, it), array)| (name.as_str(), Encoder::new(&it.kind, array)))
        };
        let (rows, mut text) = (Encoder::object(columns()), String::with_capacity(2 * SLICE_BYTES));
        for row in 0..batch.num_rows() {
            rows.write(row, &mut text).map_err(|what: Unkept| {
                let column = columns()
                    .find(|(_, it)| it.write(row, &mut String::new()).is_err())
                    .map_or("", |it| it.0);
                let fault =
                    Fault::new("bad_value", format!("it has {what}, which a record cannot hold"))
                        .in_column(column);
                self.refusal(
                    fault.hint("in the frame, make it a null or convert the column to text"),
                    first + row as u64 + 1,
                )
            })?;
            text.push('\n');
        }
        Ok(text)
    }
}

fn slices(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    let step =
        (SLICE_BYTES.saturating_mul(rows) / batch.get_array_memory_size().max(1)).clamp(64, 16_384);
    (0..rows).step_by(step).map(move |start| batch.slice(start, step.min(rows - start)))
}
