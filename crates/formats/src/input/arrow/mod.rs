//! Writes a Parquet file's batches as NDJSON, so that both are read by the same rules. A null is absent.

mod cells;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_json::writer::{LineDelimited, WriterBuilder};
use arrow_schema::{ArrowError, DataType, Field, Schema};

use self::cells::Lossless;
use super::damage::unreadable;
use super::spool::{Converted, Spool};
use crate::{Error, Fault, MAX_COLUMNS, Place, ReadOptions, Result};

/// Few, since each may be megabytes long.
pub(super) const BATCH_ROWS: usize = 64;

pub(super) const VARIANTS: &str = "VARIANT values";

/// Where batches come from.
pub(super) struct Origin<'a> {
    pub(super) name: &'a Arc<str>,
    /// What messages call its format.
    pub(super) format: &'static str,
    /// Its size, which limits that of the text.
    pub(super) stored: u64,
}

impl Origin<'_> {
    pub(super) fn damaged(&self, error: impl std::fmt::Display) -> Error {
        unreadable(self.name, self.format, error)
    }

    pub(super) fn unsupported(&self, column: &str, what: &str) -> Error {
        let fault =
            Fault::new("format", format!("it has {what}, which cannot be read without loss"));
        let fault = fault.in_column(column).hint("write it again with that column as text");
        fault.at(Place::new(self.name, 0)).into()
    }

    fn check(&self, schema: &Schema) -> Result<()> {
        if schema.fields().len() > MAX_COLUMNS {
            return Err(self.damaged(format!("a table has at most {MAX_COLUMNS} columns")));
        }
        match schema.fields().iter().find_map(|field| Some((field.name(), unreadable_part(field)?)))
        {
            Some((column, what)) => Err(self.unsupported(column, what)),
            None => Ok(()),
        }
    }

    /// Converts the batches that `read` gives. It reads them again if a column turns out to need text.
    pub(super) fn to_ndjson<B: Iterator<Item = Result<RecordBatch, ArrowError>>>(
        &self,
        schema: &Schema,
        options: &ReadOptions,
        read: impl Fn() -> Result<B>,
    ) -> Result<Converted> {
        self.check(schema)?;
        let columns = Vec::from_iter(schema.fields().iter().map(|field| field.name().clone()));
        let mut cells = Arc::new(Lossless::default());
        loop {
            let mut spool = Spool::new(self.name, self.stored, options)?;
            let mut writer = WriterBuilder::new()
                .with_encoder_factory(cells.clone())
                .build::<_, LineDelimited>(Vec::new());
            for batch in read()? {
                let batch = batch.map_err(|error| self.damaged(error))?;
                for start in (0..batch.num_rows()).step_by(BATCH_ROWS) {
                    let rows = batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start));
                    cells.start_batch();
                    writer.write(&rows).map_err(|error| self.damaged(error))?;
                    let labels = columns.iter().zip(rows.columns()).map(|(name, it)| {
                        (name.len() + 4).min(64) * (it.len() - it.logical_null_count())
                    });
                    spool.allow(labels.sum::<usize>() as u64);
                    spool.write(&std::mem::take(writer.get_mut()))?;
                }
            }
            if let Some(column) = cells.unspellable() {
                let what = "a date or time that is infinite or out of range";
                return Err(self.unsupported(&column, what));
            }
            match cells.revised() {
                Some(revised) => cells = revised.into(),
                None => {
                    let notes = cells.notes(self.name).into_iter().map(Into::into).collect();
                    return Ok(Converted { text: spool.finish()?, notes, columns });
                }
            }
        }
    }
}

/// What a field has that JSON cannot hold, or that is stored as something other than its value.
fn unreadable_part(field: &Field) -> Option<&'static str> {
    match (field.extension_type_name(), field.data_type()) {
        (Some("pandas.period"), _) => Some("pandas periods"),
        (Some("pandas.interval"), _) => Some("pandas intervals"),
        (Some("arrow.parquet.variant"), _) => Some(VARIANTS),
        (_, DataType::Struct(fields)) => fields.iter().find_map(|field| unreadable_part(field)),
        (
            _,
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _),
        ) => unreadable_part(item),
        (_, DataType::Map(entry, _)) => match entry.data_type() {
            DataType::Struct(pair)
                if pair.first().is_some_and(|key| key.data_type().is_string()) =>
            {
                unreadable_part(entry)
            }
            _ => Some("maps whose keys are not text"),
        },
        _ => None,
    }
}
