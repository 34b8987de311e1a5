//! The kinds of value that a column can have, and their Arrow fields.

use std::fmt;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, Field, Fields};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const JSON_EXTENSION: &str = "arrow.json";
const UUID_EXTENSION: &str = "arrow.uuid";
/// Readers limit the depth of a schema, and a list takes two levels of it.
pub(super) const MAX_DEPTH: usize = 16;

/// An Arrow type. Those that differ only in their layout in memory, such as large strings and views, are one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Kind {
    /// A type that has no children. It is stored as its format in Arrow's C data interface.
    #[serde(rename = "format", serialize_with = "write_format", deserialize_with = "read_format")]
    Plain(DataType),
    /// Sixteen bytes, spelled with hyphens.
    Uuid,
    /// Any JSON value.
    Json,
    /// An array.
    List(Box<Kind>),
    /// An array of so many items.
    FixedList(Box<Kind>, u16),
    /// An object.
    Struct(Vec<(String, Kind)>),
    /// An array of objects, each with a `key` and a `value`.
    Map(Box<[Kind; 2]>),
    /// One of a few values.
    Category(Box<Kind>),
    /// Any other extension type, such as a tensor, a period or a geometry.
    Extension {
        /// Its name.
        name: String,
        /// Its metadata, as it came.
        metadata: String,
        /// The kind of its values.
        storage: Box<Kind>,
    },
    /// A source's map with text keys, on its way to a column of objects.
    #[serde(skip)]
    Members(Box<Kind>),
}

fn write_format<S: Serializer>(kind: &DataType, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(FFI_ArrowSchema::try_from(kind).map_err(serde::ser::Error::custom)?.format())
}

fn read_format<'de, D: Deserializer<'de>>(input: D) -> Result<DataType, D::Error> {
    // The library would look for the children of a format that starts with a plus sign.
    let format =
        Some(String::deserialize(input)?).filter(|it| !it.starts_with('+') && !it.contains('\0'));
    let schema = format.and_then(|it| FFI_ArrowSchema::try_new(&it, Vec::new(), None).ok());
    let kind = schema.and_then(|it| DataType::try_from(&it).ok());
    kind.ok_or_else(|| serde::de::Error::custom("not the format of a plain Arrow type"))
}

impl Kind {
    /// Text.
    pub const TEXT: Self = Self::Plain(DataType::Utf8);
    /// The kind of a column that has had no value.
    pub const NULL: Self = Self::Plain(DataType::Null);

    /// There is none for a type that cannot be kept.
    pub(crate) fn of_field(field: &Field) -> Option<Self> {
        Self::of_nested_field(field, 0)
    }

    fn of_nested_field(field: &Field, depth: usize) -> Option<Self> {
        let storage = Self::of_storage(field.data_type(), depth)?;
        match field.extension_type_name() {
            None => Some(storage),
            Some(JSON_EXTENSION) => (storage == Self::TEXT).then_some(Self::Json),
            Some(UUID_EXTENSION) => {
                (storage == Self::Plain(DataType::FixedSizeBinary(16))).then_some(Self::Uuid)
            }
            Some("arrow.parquet.variant") => None,
            Some(name) => Some(Self::Extension {
                name: name.into(),
                metadata: field.extension_type_metadata().unwrap_or_default().into(),
                storage: storage.into(),
            }),
        }
    }

    fn of_storage(kind: &DataType, depth: usize) -> Option<Self> {
        use DataType::*;
        let depth = Some(depth + 1).filter(|_| depth < MAX_DEPTH || !kind.is_nested())?;
        let inner = |field: &Field| Self::of_nested_field(field, depth);
        let decimal = |digits: u8, scale: i8, most: u8| {
            (0..=digits.into()).contains(&i16::from(scale)) && (1..=most).contains(&digits)
        };
        Some(match kind {
            LargeUtf8 | Utf8View => Self::TEXT,
            LargeBinary | BinaryView => Self::Plain(Binary),
            Date64 => Self::Plain(Date32),
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
                Self::List(inner(item)?.into())
            }
            FixedSizeList(item, size @ 1..) => {
                Self::FixedList(inner(item)?.into(), (*size).try_into().ok()?)
            }
            Struct(fields) => {
                let members = fields.iter().map(|it| Some((it.name().clone(), inner(it)?)));
                Self::Struct(members.collect::<Option<_>>()?)
            }
            Map(entry, _) => {
                let Struct(pair) = entry.data_type() else { return None };
                Self::Map([inner(pair.first()?)?, inner(pair.get(1)?)?].into())
            }
            Dictionary(_, values) => {
                let values = Self::of_storage(values, depth);
                Self::Category(values.filter(|it| matches!(it, Self::Plain(_)))?.into())
            }
            RunEndEncoded(_, values) => inner(values)?,
            &Decimal32(digits, scale) if !decimal(digits, scale, 9) => return None,
            &Decimal64(digits, scale) if !decimal(digits, scale, 18) => return None,
            &Decimal128(digits, scale) if !decimal(digits, scale, 38) => return None,
            &Decimal256(digits, scale) if !decimal(digits, scale, 76) => return None,
            Interval(_) | FixedSizeBinary(..1) => return None,
            kind if kind.is_nested() => return None,
            kind => Self::Plain(kind.clone()),
        })
    }

    /// A field of this kind.
    pub fn field(&self, name: &str) -> Field {
        let extension = |storage: Field, extension: &str, metadata: &str| {
            let pairs =
                [(EXTENSION_TYPE_NAME_KEY, extension), (EXTENSION_TYPE_METADATA_KEY, metadata)];
            let pairs = pairs.map(|(key, text)| (key.to_owned(), text.to_owned()));
            storage.with_metadata(std::collections::HashMap::from(pairs))
        };
        let map = |key: &Self, value: &Self| {
            let pair = vec![key.field("key").with_nullable(false), value.field("value")];
            DataType::Map(Arc::new(Field::new_struct("entries", Fields::from(pair), false)), false)
        };
        let kind = match self {
            Self::Plain(kind) => kind.clone(),
            Self::Uuid => {
                return extension(
                    Self::Plain(DataType::FixedSizeBinary(16)).field(name),
                    UUID_EXTENSION,
                    "",
                );
            }
            Self::Json => return extension(Self::TEXT.field(name), JSON_EXTENSION, ""),
            Self::Extension { name: own, metadata, storage } => {
                return extension(storage.field(name), own, metadata);
            }
            Self::List(item) => DataType::List(item.field("item").into()),
            Self::FixedList(item, size) => {
                DataType::FixedSizeList(item.field("item").into(), (*size).into())
            }
            Self::Struct(members) => {
                DataType::Struct(members.iter().map(|(name, it)| it.field(name)).collect())
            }
            Self::Map(pair) => map(&pair[0], &pair[1]),
            Self::Members(value) => map(&Self::TEXT, value),
            Self::Category(values) => DataType::Dictionary(
                DataType::Int32.into(),
                values.field("").data_type().clone().into(),
            ),
        };
        Field::new(name, kind, true)
    }

    /// The kind of its values, whether or not they are categories or of an extension type.
    pub fn stored(&self) -> &Self {
        match self {
            Self::Category(inner) | Self::Extension { storage: inner, .. } => inner.stored(),
            other => other,
        }
    }

    /// The type of those values, unless they are nested.
    pub fn plain(&self) -> Option<&DataType> {
        if let Self::Plain(kind) = self.stored() { Some(kind) } else { None }
    }

    /// Whether its values are arrays or objects.
    pub fn is_nested(&self) -> bool {
        !matches!(self.stored(), Self::Plain(_) | Self::Uuid | Self::Json)
    }

    /// The same with `change` made to each kind in it, from the innermost.
    pub(crate) fn changed(&self, change: &impl Fn(Self) -> Self) -> Self {
        let mut copy = self.clone();
        let inner: Vec<&mut Self> = match &mut copy {
            Self::Plain(_) | Self::Uuid | Self::Json => Vec::new(),
            Self::List(it) | Self::FixedList(it, _) | Self::Category(it) | Self::Members(it) => {
                vec![it]
            }
            Self::Extension { storage, .. } => vec![storage],
            Self::Struct(members) => members.iter_mut().map(|it| &mut it.1).collect(),
            Self::Map(pair) => pair.iter_mut().collect(),
        };
        inner.into_iter().for_each(|it| *it = it.changed(change));
        change(copy)
    }
}

/// In words, as messages and pages have it.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use DataType::*;
        let word = match self {
            Self::Plain(Null) => "empty",
            Self::Plain(Utf8) => "text",
            Self::Plain(Int64) => "integer",
            Self::Plain(Float64) => "number",
            Self::Plain(Date32) => "date",
            Self::Plain(Binary) => "bytes",
            Self::Plain(Timestamp(unit, Some(zone))) => {
                return write!(f, "timestamp({unit}, {zone})");
            }
            Self::Plain(kind) => return f.write_str(&kind.to_string().to_lowercase()),
            Self::Uuid => "UUID",
            Self::Json => "JSON",
            Self::List(item) => return write!(f, "array of {item}"),
            Self::FixedList(item, size) => return write!(f, "array of {size} {item}"),
            Self::Struct(_) | Self::Members(_) => "object",
            Self::Map(_) => "map",
            Self::Category(values) => return write!(f, "category of {values}"),
            Self::Extension { name, .. } => name,
        };
        f.write_str(word)
    }
}
