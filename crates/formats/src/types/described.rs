//! The types of the columns that a schema describes.

use std::collections::BTreeSet;

use arrow_schema::DataType;
use attestory_tree::json::canonical;
use serde_json::Value;

use super::kind::MAX_DEPTH;
use super::{ColumnType, Kind};
use crate::shape::{ARRAY, BOOLEAN, DATE, INTEGER, NULL, NUMBER, OBJECT, STRING};
use crate::{Description, Place, Shape};

impl Kind {
    /// The kind that values of this shape have by themselves. Where there are none, it is `open`.
    pub(crate) fn of_shape(shape: &Shape, open: &Self) -> Self {
        Self::of_uniform_shape(shape, open, 0).unwrap_or(Self::Json)
    }

    fn of_uniform_shape(shape: &Shape, open: &Self, depth: usize) -> Option<Self> {
        let nested =
            |shape| (depth < MAX_DEPTH).then(|| Self::of_uniform_shape(shape, open, depth + 1))?;
        Some(match shape.types & !NULL {
            0 => open.clone(),
            BOOLEAN => Self::Plain(DataType::Boolean),
            DATE => Self::Plain(DataType::Date32),
            INTEGER => Self::Plain(DataType::Int64),
            types if types & !(DATE | STRING) == 0 => Self::TEXT,
            types if types & !(INTEGER | NUMBER) == 0 => Self::Plain(DataType::Float64),
            ARRAY => Self::List(nested(shape.items.as_deref()?)?.into()),
            OBJECT if !shape.fields.is_empty() => {
                let members =
                    shape.fields.iter().map(|(name, it)| Some((name.clone(), nested(it)?)));
                Self::Struct(members.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// The JSON types that a column of this kind has, whichever values have come so far.
    fn json_types(&self) -> u8 {
        match self.plain() {
            Some(DataType::Utf8) => STRING,
            Some(kind) if kind.is_integer() => INTEGER,
            Some(kind) if kind.is_numeric() => NUMBER,
            _ => 0,
        }
    }
}

impl Description {
    /// A column's type: the one that the schema keeps, or else what its values have by themselves.
    pub fn column_type(&self, name: &str) -> Option<ColumnType> {
        let plain = || Some(Kind::of_shape(self.shape.field(name)?, &Kind::TEXT).into());
        self.kept.get(name).cloned().or_else(plain)
    }

    /// Whether a column has had any value. One that has not takes the type of the first that come.
    pub fn has_values(&self, name: &str) -> bool {
        self.shape.field(name).is_some_and(|it| it.types & !NULL != 0)
    }

    /// Whether any value of a column is text in its record, as a number is that no double holds.
    pub fn has_text(&self, name: &str) -> bool {
        self.shape.field(name).is_some_and(|it| it.types & STRING != 0)
    }

    /// The kind that new values of a column are spelled for.
    pub fn receiving_kind(&self, name: &str) -> Kind {
        let Some(shape) = self.shape.field(name) else { return Kind::NULL };
        let is_text_key =
            shape.is_only(STRING | DATE) && self.key.columns().iter().any(|it| it == name);
        match self.kept.get(name).map(|it| &it.kind) {
            // An earlier version could keep a type of numbers for a key whose records have text.
            Some(kind) if is_text_key && kind.plain().is_some_and(DataType::is_numeric) => {
                Kind::TEXT
            }
            Some(kind) => kind.clone(),
            None => Kind::of_shape(shape, &Kind::NULL),
        }
    }

    /// The id of the record whose key has these values. Each is brought into its column's type, if it can be.
    pub fn id_for(&self, mut values: Vec<Value>) -> String {
        for (name, value) in self.key.columns().iter().zip(&mut values) {
            let mut spelled = value.clone();
            if self.receiving_kind(name).take(&mut spelled).is_some() {
                *value = spelled;
            }
        }
        match &values[..] {
            [Value::String(text)] => text.clone(),
            [only] => canonical(only),
            _ => canonical(&values.into()),
        }
    }

    /// Gives a column its type. The schema keeps that only if the column's values would give another.
    pub fn set_type(&mut self, name: &str, new: ColumnType) {
        let is_other =
            self.kept.get(name).is_none_or(|old| old.kind != new.kind) && self.has_values(name);
        let Some(shape) = self.shape.fields.get_mut(name) else { return };
        if is_other && self.inferred {
            shape.see(new.kind.json_types(), &Place::default());
        }
        // A schema lists the members of an object in order of name.
        let plain = Kind::of_shape(&Shape::of_schema(&shape.to_schema()), &Kind::TEXT);
        self.kept.remove(name);
        self.kept.extend((new != plain.into()).then(|| (name.into(), new)));
    }

    /// Gives a column a type in place of all that it has had.
    pub fn retype(&mut self, name: &str, kind: Kind) {
        let types = if kind == Kind::Plain(DataType::Date32) { DATE } else { kind.json_types() };
        if let Some(shape) = self.shape.fields.get_mut(name) {
            *shape = Shape { types: shape.types & NULL, ..Shape::default() };
            shape.see(types, &Place::default());
        }
        // A column that was an index stays one.
        let index = self.kept.remove(name).and_then(|it| it.pandas?.get("index").cloned());
        self.set_type(
            name,
            ColumnType { pandas: index.map(|it| serde_json::json!({"index": it})), ..kind.into() },
        );
    }

    /// A column's type in words.
    pub fn describe_column(&self, name: &str) -> String {
        let plain = || self.shape.field(name).map(Shape::describe).unwrap_or_default();
        self.kept.get(name).map_or_else(plain, |it| it.kind.to_string())
    }

    /// Takes in the columns of another version, each with the type that holds its values in both.
    pub fn absorb_columns(&mut self, other: &Self) {
        let names = BTreeSet::from_iter(self.kept.keys().chain(other.kept.keys()).cloned());
        for name in names {
            let types =
                [&*self, other].map(|it| it.column_type(&name).filter(|_| it.has_values(&name)));
            let joined = match types {
                [Some(own), Some(other)] => own.joined(&other),
                [own, theirs] => {
                    own.or(theirs).or(self.kept.get(&name).or(other.kept.get(&name)).cloned())
                }
            };
            self.kept.remove(&name);
            self.kept.extend(joined.map(|it| (name, it)));
        }
        self.shape.absorb(&other.shape);
    }
}
