use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use attestory_tree::json::{Json, MAX_SAFE_INTEGER, Parser, Rules, View, write_string};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::acceptable;
use crate::shape::{ARRAY, BOOLEAN, DATE, INTEGER, NULL, NUMBER, OBJECT, STRING};
use crate::{Description, Shape};

pub(crate) const JSON_EXTENSION: &str = "arrow.json";
const ROW_GROUP_BYTES: usize = 64 << 20;

/// A type's columns in Parquet. It encodes rows on any thread.
pub struct ParquetLayout {
    schema: SchemaRef,
    /// The columns whose values have no one Parquet type, and are written as JSON.
    json_columns: BTreeSet<String>,
}

/// Some encoded rows.
pub struct ParquetRows {
    batch: Option<RecordBatch>,
    /// How many fields were null, which Parquet cannot tell from absent.
    pub nulls: u64,
}

impl ParquetLayout {
    /// The columns in which canonical `data` has an integer past 2^53. They must be doubles.
    pub fn wide_columns(data: &str) -> Vec<String> {
        let mut parser = Parser::default();
        let row = (acceptable(data) != data || data.contains("e+"))
            .then(|| parser.parse(data, Rules::Stored).ok())
            .flatten();
        let members = row.into_iter().flat_map(|row| row.sorted_members());
        members.filter(|(_, value)| is_wide(*value)).map(|(name, _)| name.into()).collect()
    }

    /// The data's columns come after the one for ids, if it needs that, and the privacy mark.
    pub fn new(table: &Description, private_column: Option<&str>, wide: &BTreeSet<String>) -> Self {
        let id = table.id_column().map(|name| Field::new(name, DataType::Utf8, false));
        let mark = private_column.map(|name| Field::new(name, DataType::Boolean, false));
        let (mut fields, mut json_columns) =
            (Vec::from_iter(id.into_iter().chain(mark)), BTreeSet::new());
        for (name, shape) in &table.shape.fields {
            let kind = data_type(shape, wide.contains(name), 0);
            let mut field = Field::new(name, kind.clone().unwrap_or(DataType::Utf8), true);
            if kind.is_none() {
                field.set_metadata(HashMap::from([
                    (EXTENSION_TYPE_NAME_KEY.to_owned(), JSON_EXTENSION.to_owned()),
                    (
                        arrow_schema::extension::EXTENSION_TYPE_METADATA_KEY.to_owned(),
                        String::new(),
                    ),
                ]));
                json_columns.insert(name.clone());
            }
            fields.push(field);
        }
        Self { schema: Arc::new(Schema::new(fields)), json_columns }
    }

    /// Encodes lines that [`write_data_line`](crate::write_data_line) has written.
    pub fn encode(&self, lines: &str) -> io::Result<ParquetRows> {
        let builder = arrow_json::ReaderBuilder::new(self.schema.clone()).with_strict_mode(true);
        let builder = builder.with_batch_size(lines.lines().count() + 1);
        let mut decoder = builder.build_decoder().map_err(io::Error::other)?;
        let (mut parser, mut row, mut nulls) = (Parser::default(), String::new(), 0);
        for mut line in lines.lines() {
            if !self.json_columns.is_empty() || line.contains(":null") {
                nulls += self.quote_json(
                    parser.parse(line, Rules::Stored).map_err(io::Error::other)?,
                    &mut row,
                );
                line = &row;
            }
            decoder.decode(line.as_bytes()).map_err(io::Error::other)?;
        }
        Ok(ParquetRows { batch: decoder.flush().map_err(io::Error::other)?, nulls })
    }

    /// Writes the row with its JSON columns as text, and counts the null fields of the others.
    fn quote_json(&self, row: Json<'_>, out: &mut String) -> u64 {
        let mut nulls = 0;
        "{".clone_into(out);
        for (name, value) in row.sorted_members() {
            out.extend((out.len() > 1).then_some(','));
            write_string(out, name);
            out.push(':');
            if self.json_columns.contains(name) {
                write_string(out, &acceptable(&value.canonical()));
            } else {
                value.write_canonical(out);
                nulls += null_fields(value);
            }
        }
        out.push('}');
        nulls
    }

    /// Writes a whole file, holding one row group in memory at a time.
    pub fn write<E>(
        &self,
        parts: impl Iterator<Item = Result<ParquetRows, E>>,
        out: &mut dyn Write,
        output_error: impl Fn(io::Error) -> E,
    ) -> Result<(), E> {
        let failed = |error| output_error(io::Error::other(error));
        let properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
        let mut writer =
            ArrowWriter::try_new(Vec::new(), self.schema.clone(), Some(properties.build()))
                .map_err(failed)?;
        for part in parts {
            part?.batch.iter().try_for_each(|batch| writer.write(batch)).map_err(failed)?;
            if writer.memory_size() > ROW_GROUP_BYTES {
                writer.flush().map_err(failed)?;
            }
            out.write_all(&std::mem::take(writer.inner_mut())).map_err(&output_error)?;
        }
        out.write_all(&writer.into_inner().map_err(failed)?).map_err(&output_error)
    }
}

fn is_wide(value: Json<'_>) -> bool {
    match value.view() {
        View::Number(number) => number.abs() > MAX_SAFE_INTEGER as f64,
        View::Object(mut members) => members.any(|(_, member)| is_wide(member)),
        View::Array(mut items) => items.any(is_wide),
        _ => false,
    }
}

fn null_fields(value: Json<'_>) -> u64 {
    match value.view() {
        View::Null => 1,
        View::Object(members) => members.map(|(_, member)| null_fields(member)).sum(),
        View::Array(items) => {
            items.filter(|it| !matches!(it.view(), View::Null)).map(null_fields).sum()
        }
        _ => 0,
    }
}

fn data_type(shape: &Shape, is_wide: bool, depth: usize) -> Option<DataType> {
    // Readers limit the depth of a schema, and a list takes two levels of it.
    let nested = |shape| data_type(shape, is_wide, depth + 1).filter(|_| depth < 16);
    Some(match shape.types & !NULL {
        BOOLEAN => DataType::Boolean,
        DATE => DataType::Date32,
        INTEGER if !is_wide => DataType::Int64,
        types if types & !(DATE | STRING) == 0 => DataType::Utf8,
        types if types & !(INTEGER | NUMBER) == 0 => DataType::Float64,
        ARRAY => DataType::new_list(nested(shape.items.as_deref()?)?, true),
        OBJECT if !shape.fields.is_empty() => {
            let field = |(name, shape)| Some(Field::new(String::clone(name), nested(shape)?, true));
            DataType::Struct(shape.fields.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
