//! New names for a type's columns, in its records, its key and its schema.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use attestory_tree::json::{Parser, Rules, View, key_order, write_string};
use serde_json::Value;

use crate::{Description, Key};

/// The keywords whose schemas apply to the same object as the schema that has them.
const SAME_OBJECT: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];

/// Columns that get another name, or that go. No two columns may end with the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ColumnMap(BTreeMap<String, Option<String>>);

impl FromIterator<(String, Option<String>)> for ColumnMap {
    fn from_iter<I: IntoIterator<Item = (String, Option<String>)>>(changes: I) -> Self {
        Self(changes.into_iter().filter(|(old, new)| new.as_ref() != Some(old)).collect())
    }
}

impl ColumnMap {
    /// From the names in `old` to those that the same columns have in `new`. A column that was
    /// dropped keeps its name, unless another has taken that.
    pub fn between(old: &Description, new: &Description) -> Self {
        if old.origins.is_empty() && new.origins.is_empty() {
            return Self::default();
        }
        let by_origin =
            HashMap::<_, _>::from_iter(new.shape.columns().map(|it| (new.origin(it), it)));
        let namesake = |name| by_origin.get(&old.origin(name)).copied();
        let taken = HashSet::<_>::from_iter(old.shape.columns().filter_map(namesake));
        let now = |name| namesake(name).or((!taken.contains(name)).then_some(name));
        old.shape.columns().map(|name| (name.into(), now(name).map(String::from))).collect()
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A column's new name, unless it goes.
    pub fn name_for<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.0.get(name).map_or(Some(name), Option::as_deref)
    }

    /// The old and the new name of each column that gets one.
    pub fn renames(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(old, new)| Some((old.as_str(), new.as_deref()?)))
    }

    /// The map from the new names back to the old ones.
    #[must_use]
    pub fn reversed(&self) -> Self {
        self.renames().map(|(old, new)| (new.into(), Some(old.into()))).collect()
    }

    /// The key with its columns' new names.
    pub fn key(&self, key: &Key) -> Key {
        let Key::Columns(names) = key else { return key.clone() };
        let renamed = |name: &String| {
            let start = |end: usize| {
                self.name_for(&name[..end])
                    .filter(|new| **new != name[..end])
                    .map(|new| format!("{new}{}", &name[end..]))
            };
            start(name.len())
                .or_else(|| name.match_indices('.').find_map(|(at, _)| start(at)))
                .unwrap_or(name.clone())
        };
        Key::Columns(names.iter().map(renamed).collect())
    }

    /// A record's canonical data with the new names.
    pub fn data<'a>(&self, data: &'a str) -> Cow<'a, str> {
        if self.is_empty() {
            return data.into();
        }
        with_names(data, |name| self.name_for(name).map(String::from))
    }

    /// The description with the new names, each of which remembers its first.
    pub fn description(&self, old: &Description) -> Description {
        let (mut new, mut origins) = (old.clone(), BTreeMap::new());
        new.shape.fields.clear();
        for (name, field) in &old.shape.fields {
            let Some(now) = self.name_for(name) else { continue };
            origins
                .extend(Some((now.into(), old.origin(name))).filter(|(now, first)| now != first));
            new.shape.fields.insert(now.into(), field.clone());
        }
        let kept = old
            .kept
            .iter()
            .filter_map(|(name, it)| Some((self.name_for(name)?.into(), it.clone())));
        Description { key: self.key(&old.key), origins, kept: kept.collect(), ..new }
    }

    /// The schema with the new names.
    pub fn schema(&self, schema: &Value) -> Value {
        let (description, mut schema) =
            (self.description(&Description::of(schema)), schema.clone());
        if self.is_empty() {
            return schema;
        } else if description.inferred {
            return description.to_schema();
        }
        self.rename_in(&mut schema);
        description.annotate(schema)
    }

    fn rename_in(&self, schema: &mut Value) {
        let renamed = |name: &str| self.name_for(name).map(String::from);
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("properties", Value::Object(members)) => {
                    let old = std::mem::take(members).into_iter();
                    members.extend(old.filter_map(|(name, it)| Some((renamed(&name)?, it))));
                }
                ("required", Value::Array(names)) => {
                    *names =
                        names.iter().filter_map(|it| Some(renamed(it.as_str()?)?.into())).collect();
                }
                (keyword, _) if !SAME_OBJECT.contains(&keyword) => {}
                (_, Value::Array(schemas)) => schemas.iter_mut().for_each(|it| self.rename_in(it)),
                (_, inner) => self.rename_in(inner),
            }
        }
    }
}

/// A record's canonical data with each member under the name that it is given, or else left out.
/// Data that is not an object stays as it is.
pub fn with_names(data: &str, name_for: impl Fn(&str) -> Option<String>) -> Cow<'_, str> {
    let mut parser = Parser::default();
    let Ok(View::Object(members)) = parser.parse(data, Rules::Stored).map(|it| it.view()) else {
        return data.into();
    };
    let mut members = Vec::from_iter(members.filter_map(|(name, it)| Some((name_for(name)?, it))));
    members.sort_by(|a, b| key_order(&a.0, &b.0));
    members.dedup_by(|a, b| a.0 == b.0);
    let mut out = String::from("{");
    for (name, value) in members {
        out.extend((out.len() > 1).then_some(','));
        write_string(&mut out, &name);
        out.push(':');
        value.write_canonical(&mut out);
    }
    (out + "}").into()
}
