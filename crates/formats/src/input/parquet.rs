//! Reads a Parquet file as Arrow batches.

use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::ColumnChunkMetaData;

use super::arrow::{BATCH_ROWS, Origin};
use super::spool::Converted;
use super::text::check_expansion;
use crate::{Error, ReadOptions, Result};

pub(super) fn to_ndjson(name: &Arc<str>, file: File, options: &ReadOptions) -> Result<Converted> {
    let stored = file.metadata().map_err(Error::io(name))?.len();
    let origin = Origin { name, format: "Parquet", stored };
    let metadata = open(&origin, &file)?;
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
    origin.to_ndjson(metadata.schema(), options, || {
        let file = file.try_clone().map_err(Error::io(name))?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone());
        reader.with_batch_size(batch_rows).build().map_err(|error| origin.damaged(error))
    })
}

fn open(origin: &Origin<'_>, file: &File) -> Result<ArrowReaderMetadata> {
    let damaged = |error| origin.damaged(error);
    let metadata = ArrowReaderMetadata::load(file, ArrowReaderOptions::new()).map_err(damaged)?;
    let leaves = metadata.parquet_schema().columns();
    // The library would drop an interval's months.
    if let Some(leaf) = leaves.iter().find(|leaf| leaf.converted_type() == ConvertedType::INTERVAL)
    {
        return Err(origin.unsupported(&leaf.path().string(), "intervals"));
    }
    let mut are_int96 = leaves.iter().map(|leaf| leaf.physical_type() == Type::INT96);
    let fields = metadata.schema().fields().iter().map(|field| readable(field, &mut are_int96));
    let schema =
        Schema::new_with_metadata(Vec::from_iter(fields), metadata.schema().metadata().clone());
    if schema == **metadata.schema() {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).map_err(damaged)
}

/// The field with Spark's timestamps in microseconds, since nanoseconds wrap round past 2262.
fn readable(field: &FieldRef, are_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|it| readable(it, are_int96)).collect())
        }
        DataType::List(item) => DataType::List(readable(item, are_int96)),
        DataType::LargeList(item) => DataType::LargeList(readable(item, are_int96)),
        DataType::FixedSizeList(item, count) => {
            DataType::FixedSizeList(readable(item, are_int96), *count)
        }
        DataType::Map(entry, is_sorted) => DataType::Map(readable(entry, are_int96), *is_sorted),
        leaf => match (are_int96.next(), leaf) {
            (Some(true), DataType::Timestamp(_, zone)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            _ => leaf.clone(),
        },
    };
    Field::clone(field).with_data_type(kind).into()
}
