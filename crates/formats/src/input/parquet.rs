//! Reads a Parquet file as Arrow batches.

use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::Int96Type;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::TypePtr;

use super::arrow::{BATCH_ROWS, Origin, VARIANTS};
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
    let columns = metadata.parquet_schema().root_schema().get_fields();
    if let Some(column) = columns.iter().find(|column| has_variant(column)) {
        return Err(origin.unsupported(column.name(), VARIANTS));
    }
    let mut units = Vec::new();
    for (position, leaf) in leaves.iter().enumerate() {
        let unit = (leaf.physical_type() == Type::INT96).then(|| int96_unit(file, position));
        let unit = unit.transpose().map_err(damaged)?;
        let too_fine = || {
            origin
                .unsupported(&leaf.path().string(), "nanoseconds beside years outside 1678 to 2261")
        };
        units.push(unit.map(|unit| unit.ok_or_else(too_fine)).transpose()?);
    }
    let mut units = units.into_iter();
    let fields = metadata.schema().fields().iter().map(|field| readable(field, &mut units));
    let schema =
        Schema::new_with_metadata(Vec::from_iter(fields), metadata.schema().metadata().clone());
    if schema == **metadata.schema() {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).map_err(damaged)
}

fn has_variant(column: &TypePtr) -> bool {
    matches!(column.get_basic_info().logical_type_ref(), Some(LogicalType::Variant { .. }))
        || column.is_group() && column.get_fields().iter().any(has_variant)
}

/// The unit that keeps all of a column of Spark's timestamps, if one does. Nanoseconds wrap round past 2262.
fn int96_unit(file: &File, leaf: usize) -> parquet::errors::Result<Option<TimeUnit>> {
    /// The Julian days of the years 1678 to 2261.
    const DAYS_IN_NANOSECONDS: std::ops::Range<u32> = 2_333_937..2_547_239;
    let (reader, mut is_fine, mut is_far) =
        (SerializedFileReader::new(file.try_clone()?)?, false, false);
    for group in 0..reader.num_row_groups() {
        let mut column = get_typed_column_reader::<Int96Type>(
            reader.get_row_group(group)?.get_column_reader(leaf)?,
        );
        loop {
            let (mut defined, mut repeated, mut times) = (Vec::new(), Vec::new(), Vec::new());
            if column.read_records(1024, Some(&mut defined), Some(&mut repeated), &mut times)?.0
                == 0
            {
                break;
            }
            for &[low, high, day] in times.iter().filter_map(|time| time.data().as_array()) {
                is_fine |= (u64::from(high) << 32 | u64::from(low)) % 1000 != 0;
                is_far |= !DAYS_IN_NANOSECONDS.contains(&day);
            }
        }
    }
    Ok(if is_fine {
        (!is_far).then_some(TimeUnit::Nanosecond)
    } else {
        Some(TimeUnit::Microsecond)
    })
}

/// The field with each of Spark's timestamps in its unit. `units` has an item for each leaf.
fn readable(field: &FieldRef, units: &mut dyn Iterator<Item = Option<TimeUnit>>) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|it| readable(it, units)).collect())
        }
        DataType::List(item) => DataType::List(readable(item, units)),
        DataType::LargeList(item) => DataType::LargeList(readable(item, units)),
        DataType::FixedSizeList(item, count) => {
            DataType::FixedSizeList(readable(item, units), *count)
        }
        DataType::Map(entry, is_sorted) => DataType::Map(readable(entry, units), *is_sorted),
        leaf => match (units.next(), leaf) {
            (Some(Some(unit)), DataType::Timestamp(_, zone)) => {
                DataType::Timestamp(unit, zone.clone())
            }
            _ => leaf.clone(),
        },
    };
    Field::clone(field).with_data_type(kind).into()
}
