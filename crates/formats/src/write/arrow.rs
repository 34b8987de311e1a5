//! Cells to Arrow arrays, and the Arrow types of a table's columns.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, PrimitiveBuilder, StringBuilder};
use arrow_array::types::{ArrowPrimitiveType, Date32Type, Float64Type, Int64Type};
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use arrow_cast::parse::Parser as _;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use attestory_tree::json::{Cell, Json, MAX_SAFE_INTEGER, Parser, Rules, View, parse};
use serde_json::Value;

use super::acceptable;
use crate::shape::{ARRAY, BOOLEAN, DATE, INTEGER, NULL, NUMBER, OBJECT, STRING};
use crate::typed::ColumnType;
use crate::{Description, Shape};

pub(crate) const JSON_EXTENSION: &str = "arrow.json";

/// A type's columns in Arrow. The data's own come after the one for ids, if it needs that, and the
/// privacy mark. The integers of a `wide` column are doubles.
///
/// A column whose values have no one Arrow type is JSON text, with the extension type `arrow.json`.
pub fn schema(
    table: &Description,
    private_column: Option<&str>,
    wide: &BTreeSet<String>,
) -> Schema {
    let id = table.id_column().map(|name| Field::new(name, DataType::Utf8, false));
    let mark = private_column.map(|name| Field::new(name, DataType::Boolean, false));
    let field = |(name, shape): (&String, &Shape)| {
        let kept = ColumnType::kept(table, name).and_then(|it| it.field(name));
        kept.unwrap_or_else(|| plain_field(name, shape, wide.contains(name)))
    };
    Schema::new(Vec::from_iter(
        id.into_iter().chain(mark).chain(table.shape.fields.iter().map(field)),
    ))
}

/// The field that a column's values give by themselves.
pub(crate) fn plain_field(name: &str, shape: &Shape, is_wide: bool) -> Field {
    match data_type(shape, is_wide, 0) {
        Some(kind) => Field::new(name, kind, true),
        None => Field::new(name, DataType::Utf8, true).with_metadata(HashMap::from([
            (EXTENSION_TYPE_NAME_KEY.to_owned(), JSON_EXTENSION.to_owned()),
            (EXTENSION_TYPE_METADATA_KEY.to_owned(), String::new()),
        ])),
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

/// Whether a field has integers, at any depth.
pub fn has_integers(field: &Field) -> bool {
    match field.data_type() {
        DataType::List(item) => has_integers(item),
        DataType::Struct(fields) => fields.iter().any(|field| has_integers(field)),
        kind => *kind == DataType::Int64,
    }
}

/// Whether a cell has a number past 2^53, at any depth.
pub fn is_wide(cell: Cell<'_>) -> bool {
    let Cell::Json(text) = cell else { return false };
    (acceptable(text) != text || text.contains("e+"))
        && Parser::default().parse(text, Rules::Stored).is_ok_and(has_wide_number)
}

pub(super) fn has_wide_number(value: Json<'_>) -> bool {
    match value.view() {
        View::Number(number) => number.abs() > MAX_SAFE_INTEGER as f64,
        View::Object(mut members) => members.any(|(_, member)| has_wide_number(member)),
        View::Array(mut items) => items.any(has_wide_number),
        _ => false,
    }
}

/// A column has a value that its Arrow type cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the column {column:?} has a value that Arrow's {data_type} cannot hold")]
#[non_exhaustive]
pub struct Misfit {
    /// The column's name.
    pub column: String,
    /// Its type.
    pub data_type: DataType,
}

/// Some rows in Arrow.
#[non_exhaustive]
pub struct Rows {
    /// The rows.
    pub batch: RecordBatch,
    /// How many fields were null, which Arrow cannot tell from absent.
    pub nulls: u64,
}

/// Encodes so many rows. `column` gives the cells of the field at each position in `schema`.
pub fn encode<'a, C: Iterator<Item = Cell<'a>> + Clone>(
    schema: &SchemaRef,
    rows: usize,
    column: impl Fn(usize) -> C,
) -> Result<Rows, Misfit> {
    let (mut arrays, mut nulls) = (Vec::new(), 0);
    let misfit = |field: &Field| Misfit {
        column: field.name().clone(),
        data_type: field.data_type().clone(),
    };
    for (position, field) in schema.fields().iter().enumerate() {
        let mut plain =
            || Encoder { cells: column(position), rows, nulls: &mut nulls }.array(field);
        let is_plain = matches!(
            field.data_type(),
            DataType::Utf8 | DataType::Boolean | DataType::Int64 | DataType::Float64
        );
        let array = match ColumnType::noted(field) {
            Some(kept) => {
                is_plain.then(plain).flatten().or_else(|| decode(&kept, column(position)))
            }
            None => plain(),
        };
        let fits =
            |it: &ArrayRef| it.len() == rows && (field.is_nullable() || it.null_count() == 0);
        arrays.push(array.filter(fits).ok_or_else(|| misfit(field))?);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let batch = RecordBatch::try_new_with_options(schema.clone(), arrays, &options);
    // Each array has been checked as the library checks it.
    Ok(Rows { batch: batch.map_err(|_| misfit(schema.field(0)))?, nulls })
}

fn decode<'a>(kept: &ColumnType, cells: impl Iterator<Item = Cell<'a>>) -> Option<ArrayRef> {
    let value = |cell| match cell {
        Cell::Absent | Cell::Null => Some(Value::Null),
        Cell::Bool(flag) => Some(flag.into()),
        Cell::Text(text) => Some(text.into()),
        Cell::Decimal(decimal) => Some(decimal.to_f64().into()),
        Cell::Json(text) => parse(text, Rules::Stored).ok(),
    };
    kept.decode(&Vec::from_iter(&cells.map(value).collect::<Option<Vec<_>>>()?))
}

/// Encodes one column. Its methods give `None` for a cell that does not fit.
struct Encoder<'n, C> {
    cells: C,
    rows: usize,
    nulls: &'n mut u64,
}

impl<'a, C: Iterator<Item = Cell<'a>> + Clone> Encoder<'_, C> {
    fn array(self, field: &FieldRef) -> Option<ArrayRef> {
        match field.data_type() {
            DataType::Utf8 if field.extension_type_name() == Some(JSON_EXTENSION) => self.json(),
            DataType::Utf8 => self.texts(),
            DataType::Boolean => self.booleans(),
            DataType::Int64 => self.primitives::<Int64Type>(|cell| match cell {
                Cell::Decimal(decimal) => decimal.digits_at(0),
                Cell::Json(text) => text.parse().ok(),
                _ => None,
            }),
            DataType::Float64 => self.primitives::<Float64Type>(|cell| match cell {
                Cell::Decimal(decimal) => Some(decimal.to_f64()),
                Cell::Json(text) => text.parse().ok(),
                _ => None,
            }),
            DataType::Date32 => self.primitives::<Date32Type>(|cell| match cell {
                Cell::Text(text) => Date32Type::parse(text),
                _ => None,
            }),
            _ => self.nested(field),
        }
    }

    /// Gives `append` each cell, or `None` for one that is absent or null.
    #[inline]
    fn each(mut self, mut append: impl FnMut(Option<Cell<'a>>) -> Option<()>) -> Option<()> {
        self.cells.try_for_each(|cell| {
            *self.nulls += u64::from(matches!(cell, Cell::Null));
            append(Some(cell).filter(|cell| !matches!(cell, Cell::Absent | Cell::Null)))
        })
    }

    fn primitives<T: ArrowPrimitiveType>(
        self,
        value: impl Fn(Cell<'a>) -> Option<T::Native>,
    ) -> Option<ArrayRef> {
        let mut builder = PrimitiveBuilder::<T>::with_capacity(self.rows);
        self.each(|cell| {
            builder.append_option(cell.map_or(Some(None), |cell| value(cell).map(Some))?);
            Some(())
        })?;
        Some(Arc::new(builder.finish()))
    }

    fn booleans(self) -> Option<ArrayRef> {
        let mut builder = BooleanBuilder::with_capacity(self.rows);
        self.each(|cell| {
            match cell {
                Some(Cell::Bool(flag)) => builder.append_value(flag),
                None => builder.append_null(),
                Some(_) => return None,
            }
            Some(())
        })?;
        Some(Arc::new(builder.finish()))
    }

    fn texts(self) -> Option<ArrayRef> {
        let length = |cell| if let Cell::Text(text) = cell { text.len() } else { 0 };
        let bytes = self.cells.clone().map(length).sum();
        let mut builder = StringBuilder::with_capacity(self.rows, bytes);
        self.each(|cell| {
            match cell {
                Some(Cell::Text(text)) => builder.append_value(text),
                None => builder.append_null(),
                Some(_) => return None,
            }
            Some(())
        })?;
        Some(Arc::new(builder.finish()))
    }

    fn json(self) -> Option<ArrayRef> {
        let (mut builder, mut text) = (StringBuilder::new(), String::new());
        for cell in self.cells {
            text.clear();
            cell.write(&mut text);
            builder.append_option((!text.is_empty()).then(|| acceptable(&text)));
        }
        Some(Arc::new(builder.finish()))
    }

    /// Lists and structs are stored as JSON text, which the library parses.
    fn nested(self, field: &FieldRef) -> Option<ArrayRef> {
        let builder = arrow_json::ReaderBuilder::new_with_field(field.clone());
        let builder = builder.with_strict_mode(true).with_batch_size(self.rows + 1);
        let (mut decoder, mut parser) = (builder.build_decoder().ok()?, Parser::default());
        for cell in self.cells {
            let text = match cell {
                Cell::Absent | Cell::Null => "null ",
                Cell::Json(text) if text.starts_with(['[', '{']) => text,
                _ => return None,
            };
            if cell == Cell::Null {
                *self.nulls += 1;
            } else if text.contains(":null") {
                *self.nulls += null_fields(parser.parse(text, Rules::Stored).ok()?);
            }
            decoder.decode(text.as_bytes()).ok()?;
        }
        let batch = decoder.flush().ok()?;
        Some(batch.map_or_else(|| new_empty_array(field.data_type()), |it| it.column(0).clone()))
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
