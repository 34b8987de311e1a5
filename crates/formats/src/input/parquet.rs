//! Writes a Parquet file as NDJSON, so that both are read by the same rules. A null is absent.

use std::fs::File;
use std::sync::Arc;

use arrow_array::Array;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder,
};
use arrow_schema::{ArrowError, FieldRef};
use attestory_tree::json::{Parser, Rules, write_string};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::spool::{Spool, unreadable};
use super::text::{Text, check_expansion};
use crate::cell::is_exact_number;
use crate::write::JSON_EXTENSION;
use crate::{Error, MAX_COLUMNS, ReadOptions, Result};

/// Few, since each may be megabytes long.
const BATCH_ROWS: usize = 64;

fn damaged<E: std::fmt::Display>(name: &Arc<str>) -> impl Fn(E) -> Error {
    move |error| unreadable(name, "Parquet", error)
}

/// Gives the rows, and the columns' names.
pub(super) fn to_ndjson(
    name: &Arc<str>,
    file: File,
    options: &ReadOptions,
) -> Result<(Text, Vec<String>)> {
    let mut spool = Spool::new(name, file.metadata().map_err(Error::io(name))?.len(), options)?;
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(damaged(name))?;
    let columns =
        Vec::from_iter(builder.schema().fields().iter().map(|field| field.name().clone()));
    if columns.len() > MAX_COLUMNS {
        return Err(damaged(name)(format!("a table has at most {MAX_COLUMNS} columns")));
    }
    let sizes = builder.metadata().row_groups().iter().map(|group| group.total_byte_size() as u64);
    check_expansion(name, spool.stored, sizes.fold(0, u64::saturating_add))?;

    let lines = WriterBuilder::new().with_encoder_factory(Arc::new(Lossless));
    let mut writer = lines.build::<_, LineDelimited>(Vec::new());
    for batch in builder.with_batch_size(BATCH_ROWS).build().map_err(damaged(name))? {
        batch.and_then(|batch| writer.write(&batch)).map_err(damaged(name))?;
        spool.write(&std::mem::take(writer.get_mut()))?;
    }
    Ok((spool.finish()?, columns))
}

/// Left to itself, the library writes NaN as null, and JSON columns as text.
#[derive(Debug)]
struct Lossless;

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let kind = array.data_type();
        let is_json = field.extension_type_name() == Some(JSON_EXTENSION);
        if !is_json && (kind.is_integer() || !kind.is_numeric()) {
            return Ok(None);
        }
        let cells = ArrayFormatter::try_new(array, &FormatOptions::new())?;
        let encoder = ValueOrText {
            cells,
            is_decimal: !is_json && !kind.is_floating(),
            parser: Parser::default(),
        };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

/// Writes a cell as the JSON that it spells, or as text if JSON cannot hold its value.
struct ValueOrText<'a> {
    cells: ArrayFormatter<'a>,
    is_decimal: bool,
    parser: Parser,
}

impl Encoder for ValueOrText<'_> {
    fn encode(&mut self, index: usize, out: &mut Vec<u8>) {
        let (cell, mut json) = (self.cells.value(index).to_string(), String::new());
        match self.parser.parse(&cell, Rules::StoredData) {
            Ok(value) if !self.is_decimal || is_exact_number(&cell) => {
                value.write_as_typed(&mut json)
            }
            _ => write_string(&mut json, &cell),
        }
        out.extend(json.as_bytes());
    }
}
