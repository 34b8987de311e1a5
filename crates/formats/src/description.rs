use std::collections::BTreeMap;

use attestory_tree::json::{Json, canonical};
use attestory_tree::schema::MAX_SCHEMA_BYTES;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::drift::Drift;
use crate::shape::{DATE, STRING};
use crate::{ColumnType, Error, Key, Kind, Place, Shape, drift};

const MEMBER: &str = "x-attestory";

/// What a schema keeps under `x-attestory`, so that any copy of a version can be exported and
/// updated.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Annotation {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    key: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    keyless: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inferred: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    private_column: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    origins: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    arrow: BTreeMap<String, Value>,
}

/// A type as a table: what its schema says about reading and writing rows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Description {
    /// What gives records their ids.
    pub key: Key,
    /// The columns, in order, and their types.
    pub shape: Shape,
    /// Whether the schema follows the data, rather than having been set.
    pub inferred: bool,
    /// Whether the whole type is private.
    pub private: bool,
    /// The input's column that says which rows are private.
    pub private_column: Option<String>,
    /// Whether the type is about to be made, from a schema that may not name its key.
    pub is_new: bool,
    /// The first name of each column that has been renamed. Columns of two versions that have the
    /// same first name are the same column.
    pub origins: BTreeMap<String, String>,
    /// The type of each column that has another than its values would give.
    pub kept: BTreeMap<String, ColumnType>,
}

impl Description {
    /// Reads any schema.
    pub fn of(schema: &Value) -> Self {
        let annotation = Annotation::deserialize(&schema[MEMBER]).unwrap_or_default();
        let mut shape = Shape::of_schema(schema);
        let mut unlisted = std::mem::take(&mut shape.fields);
        for name in annotation.columns {
            let field = unlisted.swap_remove(&name).unwrap_or_default();
            shape.fields.entry(name).or_insert(field);
        }
        unlisted.sort_keys();
        shape.fields.extend(unlisted);
        let key = match annotation.key {
            _ if annotation.keyless => Key::Keyless,
            columns if columns.is_empty() => Key::Given,
            columns => Key::Columns(columns),
        };
        let (private, private_column) = (schema["private"] == true, annotation.private_column);
        let mut description = Self {
            key,
            shape,
            inferred: annotation.inferred,
            private,
            private_column,
            is_new: false,
            origins: annotation.origins,
            kept: annotation
                .arrow
                .into_iter()
                .filter_map(|(name, it)| Some((name, ColumnType::read(&it)?)))
                .collect(),
        };
        // One that has been edited is the user's, whatever it says.
        description.inferred = description.inferred && description.to_schema() == *schema;
        description
    }

    /// The column that a name of the key leads into, unless there is a column of that very name.
    fn column_with(&self, name: &str) -> Option<&str> {
        self.shape
            .columns()
            .find(|column| crate::key::is_inside(name, column) && !self.shape.has(name))
    }

    /// Whether any of its key is inside an object.
    pub fn has_inner_key(&self) -> bool {
        self.key.columns().iter().any(|name| self.column_with(name).is_some())
    }

    /// The inferred schema that says all this.
    pub fn to_schema(&self) -> Value {
        let write = |shape: &Shape| {
            let mut schema = shape.to_schema();
            if !self.key.columns().is_empty() {
                let column_of = |name: &String| self.column_with(name).unwrap_or(name).to_owned();
                let mut required = Vec::from_iter(self.key.columns().iter().map(column_of));
                required.dedup();
                schema["required"] = json!(required);
            }
            if self.private {
                schema["private"] = true.into();
            }
            self.annotate(schema)
        };
        let schema = write(&self.shape);
        if canonical(&schema).len() <= MAX_SCHEMA_BYTES {
            return schema;
        }
        let mut flatter = self.shape.clone();
        flatter.forget_nested_names();
        write(&flatter)
    }

    /// `schema`, which is an object, with the key and the order of the columns noted in it.
    pub fn annotate(&self, mut schema: Value) -> Value {
        let annotation = Annotation {
            columns: self.shape.columns().map(String::from).collect(),
            key: self.key.columns().into(),
            keyless: self.key == Key::Keyless,
            inferred: self.inferred,
            private_column: self.private_column.clone(),
            arrow: self
                .kept
                .iter()
                .filter(|(name, _)| self.shape.has(name))
                .map(|(name, it)| (name.clone(), json!(it)))
                .collect(),
            origins: (self.shape.columns().map(|name| (name.into(), self.origin(name))))
                .filter(|(name, origin)| name != origin)
                .collect(),
        };
        schema.as_object_mut().map(|members| members.insert(MEMBER.into(), json!(annotation)));
        schema
    }

    /// A column's first name. A new column whose name was another's gets a mark to tell them apart.
    pub(crate) fn origin(&self, name: &str) -> String {
        if let Some(origin) = self.origins.get(name) {
            return origin.clone();
        }
        let mut origin = name.to_owned();
        while self.origins.values().any(|it| *it == origin)
            || origin != name && self.shape.has(&origin)
        {
            origin.push('\'');
        }
        origin
    }

    pub(crate) fn key_if_settled(&self) -> Option<Key> {
        Some(self.key.clone()).filter(|key| *key != Key::Given || !self.is_new)
    }

    /// Why an inferred schema could not follow a record with this data unasked, if it could not.
    pub fn type_change(&self, data: Json<'_>) -> Option<String> {
        let mut seen = Shape::default();
        seen.observe(data, &Place::default());
        // A value of a column whose type is kept is checked against that.
        let latitude =
            |name: &str| if self.kept.contains_key(name) { Drift::Widens } else { Drift::Refused };
        let followed = drift::follow(&self.shape, &seen, false, latitude);
        let Err(Error::Refused(problems)) = followed else { return None };
        problems.first().first().filter(|_| self.inferred).map(|it| it.fault.message.clone())
    }

    /// The categories that it lists for a column, which only an ordered one has.
    pub fn levels(&self, name: &str) -> &[Value] {
        self.kept.get(name).and_then(|it| it.levels.as_deref()).unwrap_or_default()
    }

    /// Lists these categories for a column. With none, its categories have no order.
    pub fn set_levels(&mut self, name: &str, levels: Vec<Value>) {
        if let Some(kept) = self.kept.get_mut(name) {
            kept.levels = Some(levels).filter(|it| !it.is_empty());
        }
    }

    /// Leaves out the names within its columns' objects that the records of `shown` do not have.
    pub fn keep_nested_names_of(&mut self, shown: &Shape) {
        for (name, field) in &mut self.shape.fields {
            let has_names = self.kept.get(name).is_some_and(|it| it.kind != Kind::Json);
            if field.hide_names_beyond(shown.field(name).unwrap_or(&Shape::default())) && has_names
            {
                self.kept.remove(name);
            }
        }
    }

    /// Each column's name, and its type in words.
    pub fn column_types(&self) -> impl Iterator<Item = (&str, String)> {
        self.shape.columns().map(|name| (name, self.describe_column(name)))
    }

    /// Whether CSV would lose something: a column has both text and other values, or has no name.
    pub fn is_ambiguous_as_csv(&self) -> bool {
        let is_mixed =
            |field: &Shape| field.types & (STRING | DATE) != 0 && !field.is_only(STRING | DATE);
        self.shape.fields.iter().any(|(name, field)| {
            is_mixed(field) && self.receiving_kind(name) == Kind::Json
                || name.is_empty()
                || name.trim() != name
        })
    }

    /// The column that holds the id in a table, if the data does not determine it.
    pub fn id_column(&self) -> Option<String> {
        let mut names =
            std::iter::successors(Some("id".to_owned()), |name| Some(format!("_{name}")));
        names.find(|name| self.shape.field(name).is_none()).filter(|_| self.key == Key::Given)
    }
}
