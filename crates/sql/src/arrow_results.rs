//! A query's result, kept whole so that its columns can be given Arrow types.

use std::ops::Deref;
use std::sync::Arc;

use attestory_formats::arrow::types::{DataType, Field};
use attestory_formats::arrow::{self, RecordBatch, Schema, SchemaRef};
use attestory_repo::{Error, Result};
use attestory_tree::json::Cell;

use crate::row::{Results, Row, Value};
use crate::spool::Spool;

const MEMORY_BYTES: usize = 32 << 20;
const BATCH_BYTES: u64 = 1 << 20;

/// The result of one statement. A large one is kept in a temporary file.
pub struct ArrowResults {
    /// Each column's name, and its type once it has had a value.
    columns: Vec<(String, Option<DataType>)>,
    /// The types of the columns that have no value.
    declared: Vec<Option<DataType>>,
    rows: Spool,
}

impl Default for ArrowResults {
    fn default() -> Self {
        Self { columns: Vec::new(), declared: Vec::new(), rows: Spool::new(MEMORY_BYTES) }
    }
}

fn type_of(value: Value<'_>) -> Option<DataType> {
    match value {
        Value::Null => None,
        Value::Bool(_) => Some(DataType::Boolean),
        Value::Integer(_) => Some(DataType::Int64),
        Value::Real(_) => Some(DataType::Float64),
        Value::Text(_) | Value::Json(_) => Some(DataType::Utf8),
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
        self.columns = columns.iter().map(|name| (name.clone(), None)).collect();
        Ok(())
    }

    fn declare(&mut self, examples: &[Value<'_>]) {
        self.declared = examples.iter().copied().map(type_of).collect();
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        for ((_, known), value) in self.columns.iter_mut().zip(row.values()) {
            let Some(own) = type_of(value) else { continue };
            *known = Some(match known.take() {
                Some(known) if known != own && known.is_numeric() && own.is_numeric() => {
                    DataType::Float64
                }
                Some(known) if known != own => DataType::Utf8,
                _ => own,
            });
        }
        self.rows.push(row.values())
    }
}

impl ArrowResults {
    /// A column of integers and doubles is one of doubles. One of any other mixture is text.
    pub fn schema(&self) -> SchemaRef {
        let field = |(position, (name, kind)): (usize, &(String, Option<DataType>))| {
            let kind = kind.clone().or_else(|| self.declared.get(position)?.clone());
            Field::new(name, kind.unwrap_or(DataType::Utf8), true)
        };
        Arc::new(Schema::new(Vec::from_iter(self.columns.iter().enumerate().map(field))))
    }

    /// The rows. They can be read any number of times.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        Self::batches_of(self)
    }

    /// The same through any kind of pointer, such as one that the iterator can own.
    pub fn batches_of(
        this: impl Deref<Target = Self>,
    ) -> impl Iterator<Item = Result<RecordBatch>> {
        let (schema, mut offset) = (this.schema(), 0);
        std::iter::from_fn(move || {
            (offset < this.rows.end()).then(|| this.batch(&schema, &mut offset))
        })
    }

    fn batch(&self, schema: &SchemaRef, offset: &mut u64) -> Result<RecordBatch> {
        let (end, mut row) = (self.rows.end().min(*offset + BATCH_BYTES), Row::default());
        let (mut texts, mut count) = (vec![Vec::new(); self.columns.len()], 0);
        while *offset < end {
            *offset = self.rows.read(std::mem::replace(offset, u64::MAX), &mut row)?;
            for (column, value) in texts.iter_mut().zip(row.values()) {
                column.push((value != Value::Null).then(|| value.to_string()));
            }
            count += 1;
        }
        let column = |at: usize| {
            let kind = schema.field(at).data_type();
            texts[at].iter().map(move |text| match (text, kind) {
                (None, _) => Cell::Absent,
                (Some(text), DataType::Utf8) => Cell::Text(text),
                (Some(text), DataType::Boolean) => Cell::Bool(text == "true"),
                (Some(number), _) => Cell::Json(number),
            })
        };
        let rows = arrow::encode(schema, count, column);
        Ok(rows.map_err(|misfit| Error::Query { problem: misfit.to_string(), hint: None })?.batch)
    }
}
