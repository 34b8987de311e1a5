//! The one way in for typed sources. A frame, a Parquet file and a database's table are each a stream
//! of Arrow batches that can be read again.

mod kept;
mod pandas;
mod parquet;
mod reshape;
#[cfg(feature = "sqlite")]
pub(super) mod sqlite;

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, FieldRef, Schema};
use serde_json::Value;

pub(super) use self::parquet::ParquetFile;
use super::Chunk;
use super::chunker::chunk_bytes;
use super::damage::guarded;
use crate::types::{Encoder, geo};
use crate::{ColumnType, Error, Fault, MAX_COLUMNS, Place, Result};

/// A batch is cut into slices of about so many bytes, of which chunks are made.
const SLICE_BYTES: usize = 512 << 10;
/// An ordered column's categories are kept in its schema, which no erasure reaches.
const MAX_LEVELS: usize = 200;

type Stream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A source's rows.
#[derive(Clone)]
pub(crate) struct Batches {
    name: Arc<str>,
    /// What each column is. A batch's array may be laid out in another way, and is then cast to it.
    pub(crate) fields: Vec<FieldRef>,
    /// The table's own metadata, such as that of pandas.
    metadata: arrow_schema::Metadata,
    pub(super) rows: u64,
    /// Its size as it is stored, in bytes.
    pub(super) size: u64,
    /// Whether it is of a Parquet file. An earlier version stored such a file's times with their own offsets.
    pub(crate) is_parquet: bool,
    read: Arc<dyn Fn() -> Result<Stream> + Send + Sync>,
}

impl Batches {
    fn refusal(&self, fault: Fault) -> Error {
        fault.at(Place::new(&self.name, 0)).into()
    }

    /// Checks its columns, and takes in what the table's metadata says of them. Also gives the names
    /// of those that were a pandas index.
    pub(super) fn understood(mut self) -> Result<(Self, Vec<String>)> {
        let described =
            self.metadata.get(geo::KEY).and_then(|it| it.parse::<Value>().ok()).unwrap_or_default();
        for field in &mut self.fields {
            let entry = &described["columns"][field.name()];
            geo::mark(Arc::make_mut(field), entry);
        }
        let (this, index) = pandas::with_index(self);
        let mut names = HashSet::new();
        if let Some(field) = this.fields.iter().find(|it| !names.insert(it.name())) {
            let fault = Fault::new("header", "two columns have this name").in_column(field.name());
            return Err(this.refusal(fault.hint("rename one, or drop it")));
        }
        if !(1..=MAX_COLUMNS).contains(&this.fields.len()) {
            return Err(this
                .refusal(Fault::new("format", format!("a table has 1 to {MAX_COLUMNS} columns"))));
        }
        Ok((this, index))
    }

    /// The same with one more column, which `values` gives for each range of rows.
    pub(super) fn with_column(
        self,
        field: Field,
        values: impl Fn(std::ops::Range<u64>) -> ArrayRef + Clone + Send + Sync + 'static,
    ) -> Self {
        let fields = [self.fields.clone(), vec![field.into()]].concat();
        self.rearranged(fields, move |batch, first| {
            [batch.columns(), &[values(first..first + batch.num_rows() as u64)]].concat()
        })
    }

    /// The same with only the columns at these positions.
    fn with_only(self, positions: Vec<usize>) -> Self {
        let fields = positions.iter().map(|&at| self.fields[at].clone()).collect();
        self.rearranged(fields, move |batch, _| {
            positions.iter().map(|&at| batch.column(at).clone()).collect()
        })
    }

    /// `arrays` makes the new columns from a batch and the position of its first row.
    fn rearranged(
        self,
        fields: Vec<FieldRef>,
        arrays: impl Fn(&RecordBatch, u64) -> Vec<ArrayRef> + Clone + Send + Sync + 'static,
    ) -> Self {
        let (read, name) = (self.read.clone(), self.name.clone());
        let read = move || -> Result<Stream> {
            let (arrays, name, mut next) = (arrays.clone(), name.clone(), 0);
            Ok(Box::new(read()?.map(move |batch| {
                let (batch, first) = (batch?, next);
                next += batch.num_rows() as u64;
                batch_of(&name, arrays(&batch, first), batch.num_rows())
            })))
        };
        Self { fields, read: Arc::new(read), ..self }
    }

    /// The type of the column at a position. The order of its categories takes a pass over the rows.
    pub(crate) fn column_type(&self, position: usize) -> Result<ColumnType> {
        let field = &self.fields[position];
        let refusal = |what: String, hint: &str| {
            self.refusal(Fault::new("format", what).in_column(field.name()).hint(hint))
        };
        let kind = field.extension_type_name().map_or(field.data_type().to_string(), String::from);
        let unkept = || refusal(format!("its type, {kind}, cannot be kept"), "convert it to text");
        let mut column = ColumnType::of_field(field).ok_or_else(unkept)?;
        let Some(levels) = &mut column.levels else { return Ok(column) };
        // Parquet keeps the order only of categories that are text, and our own writer only in its note.
        if let Some(noted) =
            ColumnType::noted(field).and_then(|it| it.levels).filter(|_| self.is_parquet)
        {
            *levels = noted;
        } else if self.is_parquet && *column.kind.stored() != crate::Kind::TEXT {
            return Ok(ColumnType { levels: None, ..column });
        }
        let unordered = |what| refusal(what, "take their order away");
        let too_many = || unordered(format!("it has more than {MAX_LEVELS} ordered categories"));
        for batch in (self.read)()? {
            let batch = batch?;
            let Some(array) = batch.column(position).as_any_dictionary_opt() else { continue };
            let values = column
                .kind
                .laid_out(array.values())
                .filter(|it| it.len() <= MAX_LEVELS)
                .ok_or_else(too_many)?;
            let encoder = Encoder::new(&column.kind, &values);
            for at in 0..values.len() {
                let level =
                    encoder.value(at).map_err(|it| unordered(format!("a category is {it}")))?;
                levels.extend((!level.is_null() && !levels.contains(&level)).then_some(level));
            }
            (levels.len() <= MAX_LEVELS).then_some(()).ok_or_else(too_many)?;
        }
        Ok(column)
    }

    /// One pass over the rows. A row's line is its number, from 1. There is a chunk even if there is no row.
    pub(super) fn chunks(
        &self,
        input: usize,
    ) -> Result<impl Iterator<Item = Result<Chunk>> + Send + use<>> {
        let mut slices = (self.read)()?.flat_map(|batch| match batch {
            Ok(batch) => slices(&batch).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        let (name, rows, size) = (self.name.clone(), self.rows, self.size);
        let (mut done, mut done_bytes, mut is_over) = (0, 0, false);
        let mut next = move || {
            let (mut batches, mut bytes, first, wanted) =
                (Vec::new(), 0, done, chunk_bytes(done_bytes));
            while bytes < wanted
                && let Some((slice, its_bytes)) = slices.next().transpose()?
            {
                (bytes, done) = (bytes + its_bytes, done + slice.num_rows() as u64);
                batches.push(slice);
            }
            done_bytes += bytes as u64;
            let share = |count: u64| {
                (u128::from(size) * u128::from(count.min(rows)) / u128::from(rows.max(1))) as u64
            };
            Ok(Chunk::of_batches(
                input,
                (batches, bytes),
                first + 1,
                share(done) - share(first),
                bytes < wanted,
            ))
        };
        Ok(std::iter::from_fn(move || {
            let chunk = (!is_over).then(|| guarded(&name, &mut next))?;
            is_over = chunk.as_ref().map_or(true, |it| it.is_last);
            Some(chunk)
        }))
    }
}

/// A batch of these arrays, whose columns have no names of their own.
fn batch_of(name: &Arc<str>, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let schema = Schema::new(Vec::from_iter(
        arrays.iter().map(|it| Field::new("", it.data_type().clone(), true)),
    ));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.into(), arrays, &options)
        .map_err(|it| Error::io(name)(std::io::Error::other(it)))
}

/// A batch in parts that each fit a chunk, with about how many bytes each has.
fn slices(batch: &RecordBatch) -> impl Iterator<Item = (RecordBatch, usize)> {
    let rows = batch.num_rows();
    // A slice of a larger batch shares its buffers, and only its own part of those counts.
    let own_bytes = |array: &ArrayRef| {
        array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_array_memory_size())
    };
    let row_bytes = (batch.columns().iter().map(own_bytes).sum::<usize>() / rows.max(1))
        .clamp(48, SLICE_BYTES / 64);
    // Each slice costs a little for each column.
    let step = SLICE_BYTES.div_ceil(row_bytes).max(batch.num_columns().min(384));
    (0..rows).step_by(step).map(move |start| {
        let count = step.min(rows - start);
        (batch.slice(start, count), count * row_bytes)
    })
}
