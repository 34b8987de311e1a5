//! The Arrow type that a column came with, where its JSON values alone would give another.
//!
//! It is kept in the type's schema. The records hold plain JSON, which any reader can use.

mod decode;
mod encode;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use attestory_tree::json::canonical;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::encode::{Encoder, Unkept};
use crate::error::quoted;
use crate::write::arrow::{JSON_EXTENSION, plain_field};
use crate::{Description, NumberType, Shape};

/// The member of a field's metadata that has its [`ColumnType`] as JSON.
const METADATA_KEY: &str = "attestory";
const UUID_EXTENSION: &str = "arrow.uuid";
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ColumnType {
    #[serde(rename = "type")]
    pub(crate) kind: Kind,
    /// The categories of an ordered column, in their order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) levels: Option<Vec<Value>>,
    /// What only pandas needs to know, such as that the column was an index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pandas: Option<Value>,
}

/// Types that differ only in their layout in memory, such as large strings and views, are one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Kind {
    /// A type that has no children, by its format in Arrow's C data interface.
    Format(String),
    Uuid,
    Json,
    List(Box<Kind>),
    FixedList(Box<Kind>, u16),
    Struct(Vec<(String, Kind)>),
    /// A list of objects, each with a `key` and a `value`.
    Map(Box<[Kind; 2]>),
    Category(Box<Kind>),
}

impl Kind {
    /// There is none for a type that cannot be kept.
    fn of(field: &Field, depth: usize) -> Option<Self> {
        use DataType::*;
        let inner = |field: &Field| Self::of(field, depth + 1).filter(|_| depth < MAX_DEPTH);
        let unnamed = |kind: &DataType| inner(&Field::new("", kind.clone(), true));
        let format = |kind: &DataType| {
            Some(Self::Format(FFI_ArrowSchema::try_from(kind).ok()?.format().into()))
        };
        match (field.extension_type_name(), field.data_type()) {
            (Some(JSON_EXTENSION), _) => Some(Self::Json),
            (Some(UUID_EXTENSION), _) => Some(Self::Uuid),
            (Some("pandas.period" | "pandas.interval" | "arrow.parquet.variant"), _) => None,
            (_, LargeUtf8 | Utf8View) => format(&Utf8),
            (_, LargeBinary | BinaryView) => format(&Binary),
            (_, Date64) => format(&Date32),
            (_, List(item) | LargeList(item) | ListView(item) | LargeListView(item)) => {
                Some(Self::List(inner(item)?.into()))
            }
            (_, FixedSizeList(item, size @ 1..)) => {
                Some(Self::FixedList(inner(item)?.into(), (*size).try_into().ok()?))
            }
            (_, Struct(fields)) => fields
                .iter()
                .map(|it| Some((it.name().clone(), inner(it)?)))
                .collect::<Option<_>>()
                .map(Self::Struct),
            (_, Map(entry, _)) => {
                let Struct(pair) = entry.data_type() else { return None };
                Some(Self::Map([inner(pair.first()?)?, inner(pair.get(1)?)?].into()))
            }
            (_, Dictionary(_, values)) => unnamed(values)
                .filter(|it| matches!(it, Self::Format(_)))
                .map(|it| Self::Category(it.into())),
            (_, RunEndEncoded(_, values)) => inner(values),
            (
                _,
                Decimal32(_, ..0) | Decimal64(_, ..0) | Decimal128(_, ..0) | Decimal256(_, ..0),
            ) => None,
            (_, kind) if kind.is_nested() || matches!(kind, Interval(_) | FixedSizeBinary(..1)) => {
                None
            }
            (_, kind) => format(kind),
        }
    }

    /// The type of the values, whether or not they are categories.
    fn data_type(&self) -> Option<DataType> {
        Some(self.field("", false)?.data_type().clone())
    }

    /// The decimal that holds the values of both, if both are decimals and there is one.
    fn wider_decimal(&self, other: &Self) -> Option<Self> {
        let digits = |kind: &Self| match kind.data_type()? {
            DataType::Decimal128(precision, scale) => Some((precision as i8 - scale, scale)),
            _ => None,
        };
        let (own, other) = (digits(self)?, digits(other)?);
        let (whole, scale) = (own.0.max(other.0), own.1.max(other.1));
        (whole + scale <= 38).then(|| Self::Format(format!("d:{},{scale}", whole + scale)))
    }

    /// There is none if a schema from elsewhere has a format that is not one of ours.
    fn field(&self, name: &str, has_categories: bool) -> Option<Field> {
        let inner = |kind: &Self, name| kind.field(name, has_categories);
        let extension = |kind, extension: &str| {
            let metadata =
                [(EXTENSION_TYPE_NAME_KEY, extension), (EXTENSION_TYPE_METADATA_KEY, "")];
            Some(Field::new(name, kind, true).with_metadata(HashMap::from(
                metadata.map(|(key, it)| (key.to_owned(), it.to_owned())),
            )))
        };
        let kind = match self {
            Self::Format(format) if format.starts_with('+') || format.contains('\0') => {
                return None;
            }
            Self::Format(format) => {
                DataType::try_from(&FFI_ArrowSchema::try_new(format, Vec::new(), None).ok()?)
                    .ok()?
            }
            Self::Uuid => return extension(DataType::FixedSizeBinary(16), UUID_EXTENSION),
            Self::Json => return extension(DataType::Utf8, JSON_EXTENSION),
            Self::List(item) => DataType::List(inner(item, "item")?.into()),
            Self::FixedList(item, size) => {
                DataType::FixedSizeList(inner(item, "item")?.into(), (*size).into())
            }
            Self::Struct(fields) => DataType::Struct(
                fields
                    .iter()
                    .map(|(name, it)| it.field(name, has_categories))
                    .collect::<Option<_>>()?,
            ),
            Self::Map(pair) => {
                let pair = Fields::from(vec![
                    inner(&pair[0], "key")?.with_nullable(false),
                    inner(&pair[1], "value")?,
                ]);
                DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
            }
            Self::Category(values) if has_categories => DataType::Dictionary(
                DataType::Int32.into(),
                inner(values, "")?.data_type().clone().into(),
            ),
            Self::Category(values) => return values.field(name, false),
        };
        Some(Field::new(name, kind, true))
    }
}

impl ColumnType {
    /// The type of a column that is being imported. An ordered one has no levels yet.
    pub(crate) fn given(field: &Field) -> Option<Self> {
        let noted = field.metadata().get(METADATA_KEY).and_then(|it| it.parse::<Value>().ok());
        let pandas = noted.and_then(|it| it.get("pandas").cloned());
        let levels = (field.dict_is_ordered() == Some(true)).then(Vec::new);
        Some(Self { kind: Kind::of(field, 0)?, levels, pandas })
    }

    /// The type that a scan's field notes.
    pub(crate) fn noted(field: &Field) -> Option<Self> {
        serde_json::from_str(field.metadata().get(METADATA_KEY)?).ok()
    }

    /// What a column's values give by themselves.
    fn plain(shape: &Shape) -> Option<Self> {
        Self::given(&plain_field("", shape, false))
    }

    /// The type that a schema keeps for a column.
    pub(crate) fn kept(description: &Description, name: &str) -> Option<Self> {
        Self::deserialize(description.arrow.get(name)?).ok()
    }

    pub(crate) fn field(&self, name: &str) -> Option<Field> {
        let mut field = self
            .kind
            .field(name, true)
            .filter(|it| Kind::of(it, 0).as_ref() == Some(&self.kind))?;
        field.metadata_mut().insert(METADATA_KEY.to_owned(), json!(self).to_string());
        Some(field.with_dict_is_ordered(self.levels.is_some()))
    }

    /// Whether each value comes back as it is from an array of this type.
    fn holds(&self, values: &[&Value]) -> bool {
        let Some(array) = self.decode(values) else { return false };
        let Some(plain) = self.kind.without_categories(&array) else { return false };
        let encoder = Encoder::new(&self.kind, &plain);
        values.iter().enumerate().all(|(row, value)| {
            // A key that is text can hold a number's digits.
            encoder.value(row).is_ok_and(|back| {
                canonical(&back) == canonical(value) || value.as_str() == Some(&canonical(&back))
            })
        })
    }
}

impl Description {
    /// The type that a column is read as.
    fn column_type(&self, name: &str) -> Option<ColumnType> {
        ColumnType::kept(self, name).or_else(|| ColumnType::plain(self.shape.field(name)?))
    }

    /// The columns that come with the kind of type that they have already, and the types that they
    /// are to have. Their values can be spelt in new ways, as an integer is once it is past 2^53.
    pub(crate) fn of_same_type(
        &self,
        given: &BTreeMap<String, Value>,
        replace: bool,
    ) -> BTreeMap<String, Value> {
        let own = |(name, given): (&String, &Value)| {
            let (own, given) = (self.column_type(name)?, ColumnType::deserialize(given).ok()?);
            let same = (own.kind == given.kind).then(|| own.kind.clone());
            let kind = same.or_else(|| own.kind.wider_decimal(&given.kind))?;
            let levels = if replace { given.levels } else { own.levels };
            Some((name.clone(), json!(ColumnType { kind, levels, pandas: own.pandas })))
        };
        given.iter().filter_map(own).collect()
    }

    pub(crate) fn keep_type(&mut self, name: &str, given: &Value) {
        let plain = self.shape.field(name).map(|shape| json!(ColumnType::plain(shape)));
        self.arrow.remove(name);
        self.arrow
            .extend(plain.filter(|plain| plain != given).map(|_| (name.into(), given.clone())));
    }

    /// A sentence on how a column's type differs from the `given` one, if the column has any values.
    pub(crate) fn type_change_to(&self, name: &str, given: &Value) -> Option<String> {
        self.shape.field(name).filter(|it| it.types != 0)?;
        let own = self.column_type(name)?.kind.data_type()?;
        let given = ColumnType::deserialize(given).ok()?.kind.data_type()?;
        (own != given)
            .then(|| format!("the column {} was {own}, and comes as {given}", quoted(name)))
    }

    /// What numbers a column has by its kept type, if that is one of numbers.
    pub fn number_type(&self, name: &str) -> Option<NumberType> {
        let kind = ColumnType::kept(self, name)?.kind.data_type().filter(DataType::is_numeric)?;
        Some(if kind.is_integer() { NumberType::Whole } else { NumberType::Fractional })
    }

    /// The columns whose kept type cannot hold what these records' data has in them.
    pub fn misfits(&self, records: &[Value]) -> Vec<String> {
        let fits = |name: &String| {
            let values = Vec::from_iter(records.iter().map(|data| &data[name]));
            ColumnType::kept(self, name).is_some_and(|it| it.holds(&values))
        };
        self.arrow.keys().filter(|name| !fits(name)).cloned().collect()
    }
}

/// The JSON that a record has for each value in a batch's first row, if all of them can be kept.
pub fn first_row(batch: &RecordBatch) -> Option<Vec<Value>> {
    let value = |(field, array): (&FieldRef, &ArrayRef)| {
        let kind = Kind::of(field, 0).filter(|_| !array.is_empty())?;
        Encoder::new(&kind, &kind.without_categories(array)?).value(0).ok()
    };
    batch.schema_ref().fields().iter().zip(batch.columns()).map(value).collect()
}
