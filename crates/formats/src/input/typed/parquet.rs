//! Reads a Parquet file as Arrow batches.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::Int96Type;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::TypePtr;
use serde_json::{Value, json};

use super::{Batches, Stream};
use crate::input::damage::unreadable;
use crate::input::text::check_expansion;
use crate::types::geo;
use crate::{Error, Fault, Place, Result};

/// Few, since each may be megabytes long.
const BATCH_ROWS: usize = 256;

pub(in crate::input) struct ParquetFile {
    pub(in crate::input) name: Arc<str>,
    /// A file that has a path is opened for each reading, since a table can have thousands of parts.
    pub(in crate::input) file: Result<File, PathBuf>,
}

impl ParquetFile {
    fn open(&self) -> Result<File> {
        self.file.as_ref().map_or_else(File::open, File::try_clone).map_err(Error::io(&self.name))
    }

    fn damaged(&self, error: impl std::fmt::Display) -> Error {
        unreadable(&self.name, "Parquet", error)
    }

    fn unsupported(&self, column: &str, what: &str) -> Error {
        let fault =
            Fault::new("format", format!("it has {what}, which cannot be read without loss"));
        let fault = fault.in_column(column).hint("write it again with that column as text");
        fault.at(Place::new(&self.name, 0)).into()
    }

    pub(in crate::input) fn into_batches(self) -> Result<Batches> {
        let (file, name) = (self.open()?, self.name.clone());
        let (size, metadata) =
            (file.metadata().map_err(Error::io(&name))?.len(), read_metadata(&self, &file)?);
        let chunks = || metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
        let decoded = |chunk: &ColumnChunkMetaData| {
            let items = if chunk.column_descr().max_rep_level() > 0 {
                chunk.num_values() as u64
            } else {
                0
            };
            (chunk.uncompressed_size() as u64).saturating_add(items.saturating_mul(4))
        };
        check_expansion(&name, size, chunks().map(decoded).fold(0, u64::saturating_add))?;
        // One long text in a dictionary can stand in every row.
        let may_be_long = |it: &ColumnChunkMetaData| {
            it.uncompressed_size() > 1 << 20 && it.uncompressed_size() / 50 > it.compressed_size()
        };
        let batch_rows = if chunks().any(may_be_long) { 1 } else { BATCH_ROWS };
        let (fields, of_table) =
            (fields_as_written(&metadata), metadata.schema().metadata().clone());
        let (rows, this) =
            (metadata.metadata().file_metadata().num_rows().unsigned_abs(), Arc::new(self));
        let read = move || -> Result<Stream> {
            let (this, metadata, mut expanded) = (this.clone(), metadata.clone(), 0);
            let name = this.name.clone();
            // A batch that spans two groups would lose the order of its categories.
            let groups = 0..metadata.metadata().num_row_groups();
            let batches =
                groups.flat_map(move |group| this.clone().group(&metadata, group, batch_rows));
            Ok(Box::new(batches.map(move |batch| {
                expanded += batch.as_ref().map_or(0, least_text_bytes);
                check_expansion(&name, size, expanded).and(batch)
            })))
        };
        Ok(Batches {
            name,
            fields,
            metadata: of_table,
            rows,
            size,
            is_parquet: true,
            read: Arc::new(read),
        })
    }

    fn group(
        self: Arc<Self>,
        metadata: &ArrowReaderMetadata,
        group: usize,
        batch_rows: usize,
    ) -> Stream {
        let reader = self.open().and_then(|file| {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone());
            builder
                .with_row_groups(vec![group])
                .with_batch_size(batch_rows)
                .build()
                .map_err(|it| self.damaged(it))
        });
        match reader {
            Ok(reader) => Box::new(reader.map(move |batch| batch.map_err(|it| self.damaged(it)))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }
}

/// About the least that a batch's values take as text. A null takes nothing.
fn least_text_bytes(batch: &RecordBatch) -> u64 {
    let of_column = |array: &Arc<dyn Array>| match array.data_type() {
        DataType::Dictionary(..) | DataType::Utf8View | DataType::BinaryView => {
            array.len() - array.null_count()
        }
        kind if kind.is_primitive() => array.len() - array.null_count(),
        _ => array.to_data().get_slice_memory_size().unwrap_or(0).saturating_sub(9 * array.len()),
    };
    (3 * batch.num_rows() + batch.columns().iter().map(of_column).sum::<usize>()) as u64
}

/// The columns as the file's writer had them. Parquet has no times in seconds, so the library gives
/// those in another unit and with no zone.
fn fields_as_written(metadata: &ArrowReaderMetadata) -> Vec<FieldRef> {
    let pairs = metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let noted = pairs.filter(|it| it.key == ARROW_SCHEMA_META_KEY).find_map(|it| {
        arrow_ipc::convert::try_schema_from_ipc_buffer(
            &BASE64_STANDARD.decode(it.value.as_ref()?).ok()?,
        )
        .ok()
    });
    let columns = metadata.parquet_schema().root_schema().get_fields();
    let field = |(at, (read, column)): (usize, (&FieldRef, &TypePtr))| {
        let written =
            noted.as_ref().and_then(|it| it.fields().get(at)).filter(|it| it.name() == read.name());
        let mut field = Field::clone(written.unwrap_or(read));
        let system =
            |crs: &Option<String>| crs.as_ref().map(|it| ("crs", it.parse().unwrap_or(json!(it))));
        let entry = match column.get_basic_info().logical_type_ref() {
            // A table's own entry has the whole coordinate system, where this may have only its name.
            _ if metadata.schema().metadata().get(geo::KEY).is_some() => return field.into(),
            Some(LogicalType::Geometry(it)) => [system(&it.crs), None],
            Some(LogicalType::Geography(it)) => {
                [system(&it.crs), Some(("edges", json!("spherical")))]
            }
            _ => return field.into(),
        };
        geo::mark(
            &mut field,
            &Value::from_iter(entry.into_iter().flatten().chain([("encoding", json!("WKB"))])),
        );
        field.into()
    };
    metadata.schema().fields().iter().zip(columns).enumerate().map(field).collect()
}

fn read_metadata(origin: &ParquetFile, file: &File) -> Result<ArrowReaderMetadata> {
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
        return Err(origin.unsupported(column.name(), "VARIANT values"));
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
