//! A column's one type, which is Arrow's, and its values to and from canonical JSON.
//!
//! Records hold plain JSON, which any reader can use. A schema keeps a column's type only where
//! the JSON alone would give another. Every source and every face goes through this module:
//!
//! | To | Use |
//! | --- | --- |
//! | Find a column's type | [`Description::column_type`](crate::Description::column_type) |
//! | Bring a value into it, widening it if need be | [`Kind::take`] |
//! | Write Arrow values as JSON, and read them back | `Encoder`, and `ColumnType::decode` |
//! | Compare two values that JSON has as text | [`Scale`] |

#[cfg(feature = "parquet")]
mod cells;
#[cfg(feature = "parquet")]
mod decode;
mod described;
#[cfg(feature = "parquet")]
mod encode;
#[cfg(feature = "parquet")]
pub(crate) mod geo;
mod kind;
mod number;
mod scale;
mod take;
pub(crate) mod time;
mod widen;

use arrow_schema::Field;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[cfg(feature = "parquet")]
pub(crate) use self::encode::{Encoder, cast};
pub use self::kind::Kind;
pub use self::number::is_exact_double;
pub(crate) use self::number::{NOT_FINITE, own_double};
pub use self::scale::Scale;

/// The member of a field's metadata that has its [`ColumnType`] as JSON.
const METADATA_KEY: &str = "attestory";

/// A column's kind of values, and what else came with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnType {
    /// The kind of its values.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// The categories of an ordered column, in their order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<Vec<Value>>,
    /// What only pandas needs to know, such as that the column was an index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pandas: Option<Value>,
    /// The coordinate system that a GeoJSON file gave for its geometries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) crs: Option<Value>,
}

impl From<Kind> for ColumnType {
    fn from(kind: Kind) -> Self {
        Self { kind, levels: None, pandas: None, crs: None }
    }
}

impl ColumnType {
    /// The type of a source's field, unless it cannot be kept. An ordered one has no levels yet.
    pub fn of_field(field: &Field) -> Option<Self> {
        let noted = field.metadata().get(METADATA_KEY).and_then(|it| it.parse::<Value>().ok());
        let [pandas, crs] = ["pandas", "crs"].map(|name| noted.as_ref()?.get(name).cloned());
        let levels = (field.dict_is_ordered() == Some(true)).then(Vec::new);
        Some(Self { kind: Kind::of_field(field)?, levels, pandas, crs })
    }

    /// The type that [`field`](Self::field) has noted in a field.
    pub fn noted(field: &Field) -> Option<Self> {
        Self::read(&field.metadata().get(METADATA_KEY)?.parse().ok()?)
    }

    /// There is none if a schema from elsewhere has a type that no source could have given.
    pub(crate) fn read(value: &Value) -> Option<Self> {
        let read = Self::deserialize(value).ok()?;
        (Kind::of_field(&read.kind.field(""))? == read.kind).then_some(read)
    }

    /// A field of this type, which notes all of it.
    pub fn field(&self, name: &str) -> Field {
        let mut field = self.kind.field(name);
        field.metadata_mut().insert(METADATA_KEY.to_owned(), json!(self).to_string());
        field.with_dict_is_ordered(self.levels.is_some())
    }

    /// Widens it to hold a value that a record has. Fails if no type like it has that spelling.
    pub fn admit(&mut self, value: &Value) -> Option<()> {
        self.kind.admit(value)?;
        let is_level = |it: &Value| it == value || it.is_number() && it.as_f64() == value.as_f64();
        // A new category has no place in the order.
        self.levels.take_if(|levels| !value.is_null() && !levels.iter().any(is_level));
        Some(())
    }

    /// The narrowest type that takes the values of both, if there is one.
    pub fn joined(&self, other: &Self) -> Option<Self> {
        let levels = self.levels.as_ref().zip(other.levels.as_ref());
        let has_all =
            |more: &[Value], fewer: &[Value]| more.iter().filter(|it| fewer.contains(it)).eq(fewer);
        let levels = levels.and_then(|(own, other)| {
            [(own, other), (other, own)].into_iter().find(|it| has_all(it.0, it.1))
        });
        let kind = self.kind.joined(&other.kind)?;
        Some(Self { kind, levels: levels.map(|it| it.0.clone()), ..self.clone() })
    }
}

/// Notes in a field that it was a level of a pandas index.
#[cfg(feature = "parquet")]
pub(crate) fn note_index(field: &mut Field, level: usize) {
    let note = json!({"pandas": {"index": level}});
    field.metadata_mut().insert(METADATA_KEY.to_owned(), note.to_string());
}

/// The JSON that a record has for each value in a batch's first row, if all of them can be kept.
#[cfg(feature = "parquet")]
pub fn first_row(batch: &arrow_array::RecordBatch) -> Option<Vec<Value>> {
    let value = |(field, array): (&arrow_schema::FieldRef, &arrow_array::ArrayRef)| {
        let kind = Kind::of_field(field).filter(|_| !array.is_empty())?;
        Encoder::new(&kind, &kind.laid_out(array)?).value(0).ok()
    };
    batch.schema_ref().fields().iter().zip(batch.columns()).map(value).collect()
}
