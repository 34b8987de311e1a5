//! Arrow batches as a Parquet file.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::Compression;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;

use super::arrow::changed_field;
use crate::Kind;
use crate::types::cast;

const ROW_GROUP_BYTES: usize = 64 << 20;
/// The library gives each column a dictionary and a zstd context, which take 100 KB together.
/// A wider table is written with neither.
const MAX_NARROW_COLUMNS: usize = 500;

/// Parquet has no times in seconds, and the library would write those as plain integers.
fn storable(field: &FieldRef) -> FieldRef {
    let in_milliseconds = |kind| match kind {
        Kind::Plain(DataType::Timestamp(TimeUnit::Second, zone)) => {
            Kind::Plain(DataType::Timestamp(TimeUnit::Millisecond, zone))
        }
        Kind::Plain(DataType::Time32(_)) => Kind::Plain(DataType::Time32(TimeUnit::Millisecond)),
        other => other,
    };
    changed_field(field, in_milliseconds)
}

/// Writes a whole file, holding one row group in memory at a time.
pub fn write_parquet<E>(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch, E>>,
    out: &mut dyn Write,
    output_error: impl Fn(io::Error) -> E,
) -> Result<(), E> {
    let failed = |error| output_error(io::Error::other(error));
    let is_narrow = schema.fields().len() <= MAX_NARROW_COLUMNS;
    let compression =
        if is_narrow { Compression::ZSTD(Default::default()) } else { Compression::SNAPPY };
    let metadata =
        schema.metadata().iter().map(|(key, text)| KeyValue::new(key.clone(), text.clone()));
    let mut properties = WriterProperties::builder()
        .set_compression(compression)
        .set_dictionary_enabled(is_narrow)
        .set_key_value_metadata(Some(metadata.collect()))
        .build();
    add_encoded_arrow_schema_to_metadata(schema, &mut properties);
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let stored = Arc::new(Schema::new(Vec::from_iter(schema.fields().iter().map(storable))));
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), stored.clone(), options).map_err(failed)?;
    for batch in batches {
        let store = |(array, field): (&ArrayRef, &FieldRef)| {
            cast(array, field.data_type()).unwrap_or_else(|| array.clone())
        };
        let arrays = batch?.columns().iter().zip(stored.fields()).map(store).collect();
        let batch = RecordBatch::try_new(stored.clone(), arrays).map_err(|it| failed(it.into()))?;
        writer.write(&batch).map_err(failed)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush().map_err(failed)?;
        }
        out.write_all(&std::mem::take(writer.inner_mut())).map_err(&output_error)?;
    }
    out.write_all(&writer.into_inner().map_err(failed)?).map_err(&output_error)
}

/// How many rows a Parquet file has, by its footer.
pub fn parquet_rows(file: std::fs::File) -> io::Result<u64> {
    let metadata =
        ParquetMetaDataReader::new().parse_and_finish(&file).map_err(io::Error::other)?;
    Ok(metadata.file_metadata().num_rows().unsigned_abs())
}
