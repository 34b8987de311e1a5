//! Rows as Arrow batches, and the Arrow types of a table's columns.

use std::collections::BTreeSet;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use attestory_tree::json::{Cell, Json, MAX_SAFE_INTEGER, Parser, Rules, View};

use super::acceptable;
use super::arrays::array;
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
    let text = match cell {
        Cell::Json(text) => text.into(),
        Cell::Doubles(_) | Cell::Singles(_) => std::borrow::Cow::Owned(cell.canonical()),
        _ => {
            return *kind == DataType::Int64
                && cell.as_f64().is_some_and(|it| it.abs() > MAX_SAFE_INTEGER as f64);
        }
    };
    (acceptable(&text) != text || text.contains("e+"))
        && Parser::default().parse(&text, Rules::Stored).is_ok_and(|it| has_wide_number(it, kind))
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

/// Encodes batches of one schema.
pub struct BatchEncoder {
    schema: SchemaRef,
    /// The type that each field's metadata notes, if it notes one.
    kept: Vec<Option<ColumnType>>,
}

impl BatchEncoder {
    /// An encoder of batches with this schema.
    pub fn new(schema: &SchemaRef) -> Self {
        Self {
            schema: schema.clone(),
            kept: schema.fields().iter().map(|it| ColumnType::noted(it)).collect(),
        }
    }

    /// Encodes so many rows. `column` gives the cells of the field at each position in the schema.
    pub fn encode<'a, C: Iterator<Item = Cell<'a>> + Clone>(
        &self,
        rows: usize,
        column: impl Fn(usize) -> C,
    ) -> Result<Rows, Misfit> {
        let (mut arrays, mut nulls) = (Vec::new(), 0);
        let misfit = |field: &Field| Misfit {
            column: field.name().clone(),
            data_type: field.data_type().clone(),
        };
        for (position, (field, kept)) in self.schema.fields().iter().zip(&self.kept).enumerate() {
            let fits =
                |it: &ArrayRef| it.len() == rows && (field.is_nullable() || it.null_count() == 0);
            let array = array(field, kept.as_ref(), column(position), rows, &mut nulls);
            arrays.push(array.filter(fits).ok_or_else(|| misfit(field))?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options);
        // Each array has been checked as the library checks it.
        Ok(Rows { batch: batch.map_err(|_| misfit(self.schema.field(0)))?, nulls })
    }
}
