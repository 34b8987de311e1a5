//! A query's result, kept whole so that its columns can be given Arrow types.

use std::ops::Deref;
use std::sync::Arc;

use attestory_formats::arrow::types::{DataType, Field};
use attestory_formats::arrow::{self, BatchEncoder, RecordBatch, SchemaRef};
use attestory_formats::{ColumnType, Kind};
use attestory_repo::{Error, Result};
use attestory_store::Column as Cells;
use attestory_tree::json::{Cell, MAX_SAFE_INTEGER, canonical};

use crate::row::{Results, Row, Value};
use crate::spool::Spool;

const MEMORY_BYTES: usize = 32 << 20;
const BATCH_BYTES: u64 = 1 << 20;

/// The result of one statement. A large one is kept in a temporary file.
pub struct ArrowResults {
    columns: Vec<Column>,
    rows: Spool,
}

struct Column {
    name: String,
    /// The type of the table's column that it comes from, unless a value has not fitted that.
    declared: Option<ColumnType>,
    /// Whether all its values are known to fit that.
    is_stored: bool,
    /// The type that its values have by themselves, once it has had one.
    seen: Option<DataType>,
}

impl Default for ArrowResults {
    fn default() -> Self {
        Self { columns: Vec::new(), rows: Spool::new(MEMORY_BYTES) }
    }
}

impl Column {
    fn add(&mut self, value: Value<'_>) {
        let own = match value {
            Value::Null => return,
            _ if self.is_stored && self.declared.is_some() => return,
            Value::Bool(_) => DataType::Boolean,
            Value::Integer(_) => DataType::Int64,
            Value::Real(_) => DataType::Float64,
            Value::Text(_) | Value::Json(_) => DataType::Utf8,
        };
        // A UNION can put anything under a column's type.
        self.declared.take_if(|declared| {
            if matches!(&declared.kind, Kind::Plain(kind) if *kind == own) {
                return false;
            }
            let mut wider = declared.clone();
            wider.admit(&value.to_record_value()).is_none() || wider != *declared
        });
        self.seen = Some(match self.seen.take() {
            Some(seen) if seen != own && seen.is_numeric() && own.is_numeric() => DataType::Float64,
            Some(seen) if seen != own => DataType::Utf8,
            _ => own,
        });
    }

    fn field(&self) -> Field {
        let plain = || Field::new(&self.name, self.seen.clone().unwrap_or(DataType::Utf8), true);
        self.declared.as_ref().map_or_else(plain, |it| it.field(&self.name))
    }

    /// Adds a value as a record of this column would have it.
    fn push(&self, value: Value<'_>, cells: &mut Cells) {
        let is_text = self.declared.is_none() && self.seen == Some(DataType::Utf8);
        match value {
            Value::Null => cells.push(Cell::Absent),
            Value::Text(text) => cells.push(Cell::Text(text)),
            _ if is_text => cells.push(Cell::Text(&value.to_string())),
            Value::Json(text) if self.declared.as_ref().is_some_and(|it| it.kind != Kind::TEXT) => {
                cells.push(Cell::Json(text))
            }
            Value::Json(text) => cells.push(Cell::Text(text)),
            Value::Bool(flag) => cells.push(Cell::Bool(flag)),
            Value::Integer(number) if number.unsigned_abs() <= MAX_SAFE_INTEGER => {
                cells.push(Cell::Number(number as f64))
            }
            Value::Real(number) if number.is_finite() => cells.push(Cell::Number(number + 0.0)),
            _ => {
                let (spelled, mut buffer) = (canonical(&value.to_record_value()), String::new());
                cells
                    .push(Cell::take(&spelled, &mut buffer).map_or(Cell::Absent, |(cell, _)| cell));
            }
        }
    }
}

impl Results for ArrowResults {
    fn start(&mut self, columns: &[String]) -> Result<()> {
        if !self.columns.is_empty() {
            return Err(Error::Query {
                problem: "a table holds the result of one statement, and there are more".into(),
                hint: None,
            });
        }
        self.columns = columns
            .iter()
            .map(|name| Column { name: name.clone(), declared: None, is_stored: false, seen: None })
            .collect();
        Ok(())
    }

    fn declare(&mut self, types: &[Option<ColumnType>]) {
        self.columns
            .iter_mut()
            .zip(types)
            .for_each(|(column, own)| column.declared.clone_from(own));
    }

    fn mark_stored(&mut self, are_stored: &[bool]) {
        self.columns.iter_mut().zip(are_stored).for_each(|(column, &it)| column.is_stored = it);
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        self.columns.iter_mut().zip(row.values()).for_each(|(column, value)| column.add(value));
        self.rows.push(row.values())
    }
}

impl ArrowResults {
    /// A column that comes straight from a table has the type that it has there. Of the others, one of
    /// integers and doubles is one of doubles, and one of any other mixture is text.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(arrow::table_schema(self.columns.iter().map(Column::field).collect()))
    }

    /// The rows. They can be read any number of times.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        Self::batches_of(self)
    }

    /// The same through any kind of pointer, such as one that the iterator can own.
    pub fn batches_of(
        this: impl Deref<Target = Self>,
    ) -> impl Iterator<Item = Result<RecordBatch>> {
        let (encoder, mut offset) = (BatchEncoder::new(&this.schema()), 0);
        std::iter::from_fn(move || {
            (offset < this.rows.end()).then(|| this.batch(&encoder, &mut offset))
        })
    }

    fn batch(&self, encoder: &BatchEncoder, offset: &mut u64) -> Result<RecordBatch> {
        let (mut columns, mut count) = (vec![Cells::default(); self.columns.len()], 0);
        *offset = self.rows.read_many(std::mem::replace(offset, u64::MAX), BATCH_BYTES, |row| {
            for ((cells, column), value) in columns.iter_mut().zip(&self.columns).zip(row.values())
            {
                column.push(value, cells);
            }
            count += 1;
        })?;
        let rows = encoder.encode(count, |at| columns[at].cells(0..count));
        Ok(rows.map_err(|misfit| Error::Query { problem: misfit.to_string(), hint: None })?.batch)
    }
}
