//! Gives a typed source other rows: unpivoted ones, or those that have one value in a column.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, StringArray, UInt32Array};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field};
use arrow_select::interleave::interleave;
use arrow_select::take::{take, take_record_batch};
use serde_json::Value;

use super::{Batches, Stream, batch_of, slices};
use crate::error::quoted;
use crate::types::Encoder;
use crate::{Error, Fault, Result};

impl Batches {
    fn failure(name: &str) -> impl Fn(ArrowError) -> Error {
        move |error| Error::io(name)(std::io::Error::other(error))
    }

    /// A row for each cell of the `unpivoted` columns: the `kept` ones, and then its column's name and itself.
    pub(crate) fn unpivoted(
        self,
        kept: Vec<usize>,
        unpivoted: Vec<usize>,
        [name, value]: &[String; 2],
    ) -> Result<Self, Fault> {
        let common = self.common_field(&unpivoted)?.with_name(value).with_nullable(true);
        let labels =
            StringArray::from_iter_values(unpivoted.iter().map(|&at| self.fields[at].name()));
        let (width, value_type) = (unpivoted.len(), common.data_type().clone());
        let made = [Field::new(name, DataType::Utf8, true), common].map(Arc::new);
        let fields = kept.iter().map(|&at| self.fields[at].clone()).chain(made).collect();
        let lengthen = Arc::new(move |batch: &RecordBatch| -> Result<Vec<ArrayRef>, ArrowError> {
            let cells = Vec::from_iter(
                (0..batch.num_rows()).flat_map(|row| (0..width).map(move |column| (column, row))),
            );
            let rows = UInt32Array::from_iter_values(cells.iter().map(|it| it.1 as u32));
            let columns = UInt32Array::from_iter_values(cells.iter().map(|it| it.0 as u32));
            let cast = |&at: &usize| cast_exactly(batch.column(at), &value_type);
            let values = unpivoted.iter().map(cast).collect::<Result<Vec<_>, _>>()?;
            let values =
                interleave(&Vec::from_iter(values.iter().map(|it| &**it as &dyn Array)), &cells);
            let kept = kept.iter().map(|&at| take(batch.column(at), &rows, None));
            kept.chain([take(&labels, &columns, None), values]).collect()
        });
        let (read, source) = (self.read.clone(), self.name.clone());
        let read = move || -> Result<Stream> {
            let (lengthen, source) = (lengthen.clone(), source.clone());
            let parts = read()?.flat_map(|batch| match batch {
                Ok(batch) => slices(&batch).map(|it| Ok(it.0)).collect(),
                Err(error) => vec![Err(error)],
            });
            Ok(Box::new(parts.map(move |batch| {
                let batch = batch?;
                batch_of(
                    &source,
                    lengthen(&batch).map_err(Self::failure(&source))?,
                    batch.num_rows() * width,
                )
            })))
        };
        Ok(Self { fields, rows: self.rows * width as u64, read: Arc::new(read), ..self })
    }

    /// A field that can hold the values of all these columns, with no loss.
    fn common_field(&self, positions: &[usize]) -> Result<Field, Fault> {
        let mut fields = Vec::from_iter(positions.iter().map(|&at| &*self.fields[at]));
        fields.sort_by_key(|it| it.data_type().is_null());
        fields.dedup_by(|next, last| {
            next.data_type() == last.data_type() || next.data_type().is_null()
        });
        let all = |is_it: fn(&DataType) -> bool| fields.iter().all(|it| is_it(it.data_type()));
        match fields[..] {
            [only] => Ok(only.clone()),
            _ if all(|it| it.is_integer() && *it != DataType::UInt64) => {
                Ok(Field::new("", DataType::Int64, true))
            }
            // pandas makes doubles of just those columns of integers that have gaps.
            _ if all(|it| it.is_integer() || *it == DataType::Float64) => {
                Ok(Field::new("", DataType::Float64, true))
            }
            _ => {
                let names =
                    Vec::from_iter(fields.iter().take(2).map(|it| quoted(it.name()))).join(" and ");
                Err(Fault::new(
                    "format",
                    format!("{names} have different types, so they cannot become one column"),
                )
                .hint("keep one of them, or leave it out"))
            }
        }
    }

    /// Gives `take` the rows of each batch that have one value in a column, without that column, as
    /// bytes for [`with_pieces`](Self::with_pieces). It also gives the line of the first of them.
    pub(crate) fn split(
        &self,
        position: usize,
        mut take: impl FnMut(&str, u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (kind, failure, mut done) =
            (self.column_type(position)?.kind, Self::failure(&self.name), 0);
        let others = Vec::from_iter((0..self.fields.len()).filter(|&at| at != position));
        for batch in (self.read)()? {
            let batch = batch?;
            let unfit =
                || self.refusal(Fault::new("format", "a value does not fit the column's own type"));
            let values = kind.laid_out(batch.column(position)).ok_or_else(unfit)?;
            let (encoder, mut groups) =
                (Encoder::new(&kind, &values), BTreeMap::<_, Vec<u32>>::new());
            for row in 0..batch.num_rows() {
                let text = match encoder.value(row).map_err(|_| unfit())? {
                    Value::String(text) => text,
                    Value::Null => String::new(),
                    other => other.to_string(),
                };
                groups.entry(text).or_default().push(row as u32);
            }
            let rest = batch.project(&others).map_err(&failure)?;
            for (text, rows) in groups {
                let line = done + u64::from(rows[0]) + 1;
                let piece = take_record_batch(&rest, &UInt32Array::from(rows)).and_then(|it| {
                    let mut writer = StreamWriter::try_new(Vec::new(), &it.schema())?;
                    writer.write(&it).and_then(|()| writer.into_inner())
                });
                take(&text, line, &piece.map_err(&failure)?)?;
            }
            done += batch.num_rows() as u64;
        }
        Ok(())
    }

    /// The same source with only the rows of some pieces that [`split`](Self::split) gave.
    pub(crate) fn with_pieces(&self, position: usize, pieces: &[Vec<u8>]) -> Result<Self> {
        let read = |piece: &Vec<u8>| {
            StreamReader::try_new(&piece[..], None)?.collect::<Result<Vec<_>, _>>()
        };
        let held = pieces
            .iter()
            .map(read)
            .collect::<Result<Vec<_>, _>>()
            .map_err(Self::failure(&self.name))?
            .concat();
        let mut own = self.clone();
        own.fields.remove(position);
        (own.rows, own.size) = (
            held.iter().map(|it| it.num_rows() as u64).sum(),
            pieces.iter().map(|it| it.len() as u64).sum(),
        );
        Ok(Self { read: Arc::new(move || Ok(Box::new(held.clone().into_iter().map(Ok)))), ..own })
    }
}

/// A double cannot hold every integer of 16 digits or more.
fn cast_exactly(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let cast = arrow_cast::cast(values, to)?;
    if values.data_type().is_integer() && &arrow_cast::cast(&cast, values.data_type())? != values {
        let cause = "an integer is too large to share one column with doubles";
        return Err(ArrowError::CastError(cause.into()));
    }
    Ok(cast)
}
