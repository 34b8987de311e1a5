//! Cells to Arrow arrays, and the Arrow types of a table's columns.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, PrimitiveBuilder, StringBuilder};
use arrow_array::types::{ArrowPrimitiveType, Date32Type, Float64Type, Int64Type};
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use arrow_cast::parse::Parser as _;
use arrow_ord::sort::{SortColumn, lexsort_to_indices};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use arrow_select::concat::concat;
use arrow_select::interleave::interleave_record_batch;
use attestory_tree::json::{Cell, Json, MAX_SAFE_INTEGER, Parser, Rules, View, parse};
use serde_json::Value;

use super::acceptable;
use crate::types::geo;
use crate::{ColumnType, Description, Kind, Shape};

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
    let field = |(name, shape): (&String, &Shape)| match table.kept.get(name) {
        Some(kept) => kept.field(name),
        None if wide.contains(name) => {
            Kind::of_shape(shape, &Kind::TEXT).with_doubles().field(name)
        }
        None => Kind::of_shape(shape, &Kind::TEXT).field(name),
    };
    table_schema(id.into_iter().chain(mark).chain(table.shape.fields.iter().map(field)).collect())
}

/// The schema of a table with these fields, which describes any geometries as GeoParquet does.
pub fn table_schema(fields: Fields) -> Schema {
    let metadata = geo::table_metadata(&fields);
    Schema::new_with_metadata(fields, metadata)
}

/// The field with `change` made to each kind in it.
pub(super) fn changed_field(field: &FieldRef, change: impl Fn(Kind) -> Kind) -> FieldRef {
    let changed =
        Kind::of_field(field).and_then(|own| Some(own.changed(&change)).filter(|it| *it != own));
    changed.map_or_else(|| field.clone(), |it| it.field(field.name()).into())
}

/// The field with UTC in place of each zone that is an offset, and not one of whole hours.
pub fn with_offsets_as_utc(field: &FieldRef) -> FieldRef {
    changed_field(field, |kind| match kind {
        Kind::Plain(DataType::Timestamp(unit, Some(zone)))
            if zone.starts_with(['+', '-']) && !zone.ends_with(":00") =>
        {
            Kind::Plain(DataType::Timestamp(unit, Some("UTC".into())))
        }
        other => other,
    })
}

/// The rows of some batches in the order of the values in the `key` columns.
pub fn in_key_order(
    batches: Vec<RecordBatch>,
    key: &[usize],
) -> Result<Vec<RecordBatch>, ArrowError> {
    let column = |&at: &usize| {
        let values = concat(&Vec::from_iter(batches.iter().map(|it| &**it.column(at))))?;
        Ok(SortColumn { values, options: None })
    };
    if batches.is_empty() || key.is_empty() {
        return Ok(batches);
    }
    let order =
        lexsort_to_indices(&key.iter().map(column).collect::<Result<Vec<_>, ArrowError>>()?, None)?;
    if order.values().is_sorted() {
        return Ok(batches);
    }
    let places = batches
        .iter()
        .enumerate()
        .flat_map(|(at, it)| (0..it.num_rows()).map(move |row| (at, row)));
    let (places, batches) = (Vec::from_iter(places), Vec::from_iter(&batches));
    // Parts of about the same size keep each array's text within Arrow's limit of 2 GiB.
    let parts = order.values().chunks(places.len().div_ceil(batches.len()).max(8192));
    parts
        .map(|rows| {
            interleave_record_batch(
                &batches,
                &Vec::from_iter(rows.iter().map(|&at| places[at as usize])),
            )
        })
        .collect()
}

/// Whether a field has integers at any depth, and no kept type that says how large they are.
pub fn has_integers(field: &Field) -> bool {
    match field.data_type() {
        _ if ColumnType::noted(field).is_some() => false,
        DataType::List(item) => has_integers(item),
        DataType::Struct(fields) => fields.iter().any(|field| has_integers(field)),
        kind => *kind == DataType::Int64,
    }
}

/// Whether a cell has a number past 2^53 where its type has an integer, at any depth.
pub fn is_wide(cell: Cell<'_>, kind: &DataType) -> bool {
    let Cell::Json(text) = cell else { return false };
    (acceptable(text) != text || text.contains("e+"))
        && Parser::default().parse(text, Rules::Stored).is_ok_and(|it| has_wide_number(it, kind))
}

fn has_wide_number(value: Json<'_>, kind: &DataType) -> bool {
    match (value.view(), kind) {
        (View::Number(number), DataType::Int64) => number.abs() > MAX_SAFE_INTEGER as f64,
        (View::Object(mut members), DataType::Struct(fields)) => members.any(|(name, member)| {
            fields.find(name).is_some_and(|(_, field)| has_wide_number(member, field.data_type()))
        }),
        (View::Array(mut items), DataType::List(field)) => {
            items.any(|item| has_wide_number(item, field.data_type()))
        }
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
        let array = match ColumnType::noted(field) {
            Some(kept) if !has_quick_encoder(&kept.kind) => decode(&kept, column(position)),
            _ => plain(),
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

/// Whether cells go straight into an array of this kind, with no JSON value between.
fn has_quick_encoder(kind: &Kind) -> bool {
    use DataType::*;
    matches!(kind, Kind::Json | Kind::Plain(Utf8 | Boolean | Int64 | Float64 | Date32))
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
            DataType::Utf8 if Kind::of_field(field) == Some(Kind::Json) => self.json(),
            DataType::Utf8 => self.texts(),
            DataType::Boolean => self.booleans(),
            DataType::Int64 => self.primitives::<Int64Type>(|cell| match cell {
                Cell::Decimal(decimal) => decimal.digits_at(0),
                Cell::Json(text) | Cell::Text(text) => text.parse().ok(),
                _ => None,
            }),
            DataType::Float64 => self.primitives::<Float64Type>(|cell| match cell {
                Cell::Decimal(decimal) => Some(decimal.to_f64()),
                Cell::Json(text) | Cell::Text(text) => text.parse().ok(),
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
