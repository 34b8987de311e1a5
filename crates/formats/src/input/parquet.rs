//! Writes a Parquet file as NDJSON, so that both are read by the same rules. A null is absent.

mod cells;

use std::fs::File;
use std::sync::Arc;

use arrow_json::writer::{LineDelimited, WriterBuilder};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::ColumnChunkMetaData;

use self::cells::Lossless;
use super::damage::unreadable;
use super::spool::{Converted, Spool};
use super::text::check_expansion;
use crate::{Error, Fault, MAX_COLUMNS, Place, ReadOptions, Result};

/// Few, since each may be megabytes long.
const BATCH_ROWS: usize = 64;

fn damaged<E: std::fmt::Display>(name: &Arc<str>) -> impl Fn(E) -> Error {
    move |error| unreadable(name, "Parquet", error)
}

fn unsupported(name: &Arc<str>, column: &str, what: &str) -> Error {
    let fault = Fault::new("format", format!("it has {what}, which cannot be read without loss"))
        .in_column(column);
    fault.hint("write the file again with that column as text").at(Place::new(name, 0)).into()
}

pub(super) fn to_ndjson(name: &Arc<str>, file: File, options: &ReadOptions) -> Result<Converted> {
    let stored = file.metadata().map_err(Error::io(name))?.len();
    let metadata = open(name, &file)?;
    let columns =
        Vec::from_iter(metadata.schema().fields().iter().map(|field| field.name().clone()));
    let chunks = || metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
    let decoded = |chunk: &ColumnChunkMetaData| {
        let items =
            if chunk.column_descr().max_rep_level() > 0 { chunk.num_values() as u64 } else { 0 };
        (chunk.uncompressed_size() as u64).saturating_add(items.saturating_mul(4))
    };
    check_expansion(name, stored, chunks().map(decoded).fold(0, u64::saturating_add))?;
    // One long text in a dictionary can stand in every row.
    let may_be_long = |it: &ColumnChunkMetaData| {
        it.uncompressed_size() > 1 << 20 && it.uncompressed_size() / 50 > it.compressed_size()
    };
    let batch_rows = if chunks().any(may_be_long) { 1 } else { BATCH_ROWS };

    let mut cells = Arc::new(Lossless::default());
    loop {
        let mut spool = Spool::new(name, stored, options)?;
        let mut writer = WriterBuilder::new()
            .with_encoder_factory(cells.clone())
            .build::<_, LineDelimited>(Vec::new());
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
            file.try_clone().map_err(Error::io(name))?,
            metadata.clone(),
        );
        for batch in reader.with_batch_size(batch_rows).build().map_err(damaged(name))? {
            let batch = batch
                .and_then(|batch| writer.write(&batch).map(|()| batch))
                .map_err(damaged(name))?;
            let labels = columns
                .iter()
                .zip(batch.columns())
                .map(|(name, it)| (name.len() + 4).min(64) * (it.len() - it.logical_null_count()));
            spool.allow(labels.sum::<usize>() as u64);
            spool.write(&std::mem::take(writer.get_mut()))?;
        }
        if let Some(column) = cells.unspellable() {
            return Err(unsupported(
                name,
                &column,
                "a date or time that is infinite or out of range",
            ));
        }
        match cells.revised() {
            Some(revised) => cells = revised.into(),
            None => {
                let notes = cells.notes(name).into_iter().map(Into::into).collect();
                return Ok(Converted { text: spool.finish()?, notes, columns });
            }
        }
    }
}

fn open(name: &Arc<str>, file: &File) -> Result<ArrowReaderMetadata> {
    let metadata =
        ArrowReaderMetadata::load(file, ArrowReaderOptions::new()).map_err(damaged(name))?;
    let leaves = metadata.parquet_schema().columns();
    if metadata.schema().fields().len() > MAX_COLUMNS {
        return Err(damaged(name)(format!("a table has at most {MAX_COLUMNS} columns")));
    }
    // The library would drop an interval's months.
    if let Some(leaf) = leaves.iter().find(|leaf| leaf.converted_type() == ConvertedType::INTERVAL)
    {
        return Err(unsupported(name, &leaf.path().string(), "intervals"));
    }
    let mut are_int96 = leaves.iter().map(|leaf| leaf.physical_type() == Type::INT96);
    let fields = metadata.schema().fields().iter().map(|field| {
        readable(field, &mut are_int96)
            .ok_or_else(|| unsupported(name, field.name(), "maps whose keys are not text"))
    });
    let schema = Schema::new_with_metadata(
        fields.collect::<Result<Vec<_>>>()?,
        metadata.schema().metadata().clone(),
    );
    if schema == **metadata.schema() {
        return Ok(metadata);
    }
    ArrowReaderMetadata::try_new(
        metadata.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema.into()),
    )
    .map_err(damaged(name))
}

/// The field with Spark's timestamps in microseconds, since nanoseconds wrap round past 2262.
/// There is none if JSON cannot hold it.
fn readable(field: &FieldRef, are_int96: &mut dyn Iterator<Item = bool>) -> Option<FieldRef> {
    let kind = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(
            fields.iter().map(|it| readable(it, are_int96)).collect::<Option<_>>()?,
        ),
        DataType::List(item) => DataType::List(readable(item, are_int96)?),
        DataType::LargeList(item) => DataType::LargeList(readable(item, are_int96)?),
        DataType::FixedSizeList(item, count) => {
            DataType::FixedSizeList(readable(item, are_int96)?, *count)
        }
        DataType::Map(entry, is_sorted) => {
            let DataType::Struct(pair) = entry.data_type() else { return None };
            pair.first()?
                .data_type()
                .is_string()
                .then_some(DataType::Map(readable(entry, are_int96)?, *is_sorted))?
        }
        leaf => match (are_int96.next(), leaf) {
            (Some(true), DataType::Timestamp(_, zone)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            _ => leaf.clone(),
        },
    };
    Some(Field::clone(field).with_data_type(kind).into())
}
