//! The types that some values have: what an inferred schema says.

use std::collections::BTreeSet;

use attestory_store::Column;
use attestory_tree::json::{Cell, Json, Parser, Rules, View, safe_integer};
use attestory_tree::schema::has_format;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::{MAX_COLUMNS, Place};

pub(crate) const BOOLEAN: u8 = 1;
pub(crate) const INTEGER: u8 = 1 << 1;
/// A number with a fraction.
pub(crate) const NUMBER: u8 = 1 << 2;
pub(crate) const DATE: u8 = 1 << 3;
/// A string that is not a date.
pub(crate) const STRING: u8 = 1 << 4;
pub(crate) const ARRAY: u8 = 1 << 5;
pub(crate) const OBJECT: u8 = 1 << 6;
pub(crate) const NULL: u8 = 1 << 7;
const NAMES: [&str; 8] =
    ["boolean", "integer", "number", "date", "string", "array", "object", "null"];

/// A nested object with more names than this is a map, and its schema lists none of them.
const MAX_NESTED_FIELDS: usize = 200;

/// The types seen among some values, and among their items and fields.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// A bit for each type. A number's includes the integer's, and a string's the date's.
    pub(crate) types: u8,
    /// Where each type was first seen.
    pub(crate) firsts: Vec<(u8, Place)>,
    pub(crate) items: Option<Box<Shape>>,
    /// In the order first seen.
    pub(crate) fields: IndexMap<String, Shape, foldhash::fast::RandomState>,
    /// Whether its objects have too many names to list.
    pub(crate) is_map: bool,
}

impl Shape {
    /// The shape of no rows with these columns.
    pub fn of_columns(names: impl IntoIterator<Item = String>) -> Self {
        Self {
            fields: names.into_iter().map(|name| (name, Self::default())).collect(),
            ..Self::default()
        }
    }

    /// The names of the objects' fields, in the order first seen.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// Whether the objects have a field of this name.
    pub fn has(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Self> {
        self.fields.get(name)
    }

    /// Whether there are values, nulls aside, and all have one of these types.
    pub(crate) fn is_only(&self, types: u8) -> bool {
        self.types & !NULL != 0 && self.types & !NULL & !types == 0
    }

    /// Whether it gives the column of this name a type, and one that is neither an array nor an object.
    pub fn has_plain_type(&self, name: &str) -> bool {
        self.field(name).is_some_and(|field| field.is_only(!(ARRAY | OBJECT)))
    }

    /// Gives its columns the [plain types](Self::has_plain_type) that `other` has for them.
    pub fn take_plain_types(&mut self, other: &Self) {
        for (name, field) in self.fields.iter_mut().filter(|(name, _)| other.has_plain_type(name)) {
            field.clone_from(&other.fields[name]);
        }
    }

    /// Whether every value is an object.
    pub fn is_tabular(&self) -> bool {
        self.types & !OBJECT == 0 && !self.is_map
    }

    /// Whether no field holds arrays or objects.
    pub fn is_flat(&self) -> bool {
        self.fields.values().all(|field| field.types & (ARRAY | OBJECT) == 0)
    }

    #[inline]
    pub(crate) fn see(&mut self, types: u8, place: &Place) {
        if self.types & types != types {
            self.firsts.push((types, place.clone()));
            self.types |= types | (types & (NUMBER | STRING)) >> 1;
        }
    }

    /// Takes in a record's data.
    pub fn observe(&mut self, data: Json<'_>, place: &Place) {
        self.observe_up_to(data, place, MAX_COLUMNS);
    }

    /// Takes in a column's cells in the rows that `are_observed`. `line_of` gives a row's line in the input of `place`.
    pub(crate) fn observe_column(
        &mut self,
        column: &Column,
        are_observed: &[bool],
        place: &Place,
        line_of: impl Fn(usize) -> u64,
    ) {
        let (mut place, mut parser) = (place.clone(), Parser::default());
        for (row, cell) in column.cells(0..are_observed.len()).enumerate() {
            let is_nothing_new = match cell {
                Cell::Number(number) => {
                    self.types & NUMBER != 0
                        || self.types & INTEGER != 0 && safe_integer(number).is_some()
                }
                Cell::Text(_) => self.types & STRING != 0,
                _ => false,
            };
            if !is_nothing_new && are_observed[row] {
                place.line = line_of(row);
                self.observe_cell(cell, &place, &mut parser);
            }
        }
    }

    fn observe_cell(&mut self, cell: Cell<'_>, place: &Place, parser: &mut Parser) {
        match cell {
            Cell::Absent => {}
            Cell::Null => self.see(NULL, place),
            Cell::Bool(_) => self.see(BOOLEAN, place),
            Cell::Number(_) | Cell::Single(_) if self.types & NUMBER != 0 => {}
            Cell::Number(_) | Cell::Single(_) => {
                self.see_number(cell.as_f64().unwrap_or(f64::NAN), place)
            }
            Cell::Text(text) => self.see_text(text, place),
            Cell::Json(json) => parser
                .parse(json, Rules::Stored)
                .into_iter()
                .for_each(|it| self.observe_up_to(it, place, MAX_NESTED_FIELDS)),
            Cell::Doubles(items) => {
                self.see_list(items.iter().map(|it| Cell::Number(f64::from_le_bytes(*it))), place)
            }
            Cell::Singles(items) => {
                self.see_list(items.iter().map(|it| Cell::Single(f32::from_le_bytes(*it))), place)
            }
        }
    }

    fn see_list<'a>(&mut self, numbers: impl Iterator<Item = Cell<'a>>, place: &Place) {
        self.see(ARRAY, place);
        for number in numbers {
            let items = self.items.get_or_insert_default();
            if items.types & NUMBER != 0 {
                break;
            }
            items.see_number(number.as_f64().unwrap_or(f64::NAN), place);
        }
    }

    /// Past 2^53 every double is whole, so that is no sign of an integer.
    #[inline]
    fn see_number(&mut self, number: f64, place: &Place) {
        self.see(if safe_integer(number).is_some() { INTEGER } else { NUMBER }, place);
    }

    #[inline]
    fn see_text(&mut self, text: &str, place: &Place) {
        if self.types & STRING == 0 {
            self.see(if has_format("date", text) { DATE } else { STRING }, place);
        }
    }

    fn observe_up_to(&mut self, value: Json<'_>, place: &Place, most_fields: usize) {
        let is_short_integer = |it: &str| it.len() < 16 && it.bytes().all(|it| it.is_ascii_digit());
        if value.number_literal().is_some_and(|it| self.types & NUMBER != 0 || is_short_integer(it))
        {
            return self.see(INTEGER, place);
        }
        match value.view() {
            View::Null => self.see(NULL, place),
            View::Bool(_) => self.see(BOOLEAN, place),
            View::Number(number) => self.see_number(number, place),
            View::String(text) => self.see_text(text, place),
            View::Array(items) => {
                self.see(ARRAY, place);
                for item in items {
                    self.items.get_or_insert_default().observe_up_to(
                        item,
                        place,
                        MAX_NESTED_FIELDS,
                    );
                }
            }
            View::Object(members) => {
                self.see(OBJECT, place);
                for (position, (name, member)) in members.enumerate() {
                    let Some(field) = self.field_mut(name, position, most_fields) else { break };
                    field.observe_up_to(member, place, MAX_NESTED_FIELDS);
                }
            }
        }
    }

    /// Rows mostly repeat their order of fields, so `guess` saves hashing the name.
    #[inline]
    pub(crate) fn field_mut(&mut self, name: &str, guess: usize, most: usize) -> Option<&mut Self> {
        let guessed = self.fields.get_index(guess).is_some_and(|(known, _)| known == name);
        if let Some(position) = guessed.then_some(guess).or_else(|| self.fields.get_index_of(name))
        {
            return Some(&mut self.fields[position]);
        }
        if self.is_map || self.fields.len() >= most {
            self.become_map();
            return None;
        }
        Some(self.fields.entry(name.into()).or_default())
    }

    fn become_map(&mut self) {
        self.is_map = true;
        self.fields.clear();
    }

    /// Takes in the shape of later records.
    pub fn absorb(&mut self, other: &Self) {
        self.absorb_up_to(other, MAX_COLUMNS);
    }

    pub(crate) fn absorb_nested(&mut self, other: &Self) {
        self.absorb_up_to(other, MAX_NESTED_FIELDS);
    }

    fn absorb_up_to(&mut self, other: &Self, most_fields: usize) {
        other.firsts.iter().for_each(|(types, place)| self.see(*types, place));
        self.types |= other.types;
        if let Some(items) = &other.items {
            self.items.get_or_insert_default().absorb_nested(items);
        }
        if other.is_map {
            self.become_map();
        }
        for (position, (name, field)) in other.fields.iter().enumerate() {
            self.field_mut(name, position, most_fields)
                .into_iter()
                .for_each(|own| own.absorb_nested(field));
        }
    }

    /// Stops listing the fields of nested objects, to make a schema smaller.
    pub(crate) fn forget_nested_names(&mut self) {
        for field in self.fields.values_mut() {
            let mut shape = Some(field);
            while let Some(nested) = shape {
                nested.become_map();
                shape = nested.items.as_deref_mut();
            }
        }
    }

    /// Stops listing the fields of each nested object that has one which `shown` lacks there. Says whether there was any.
    pub(crate) fn hide_names_beyond(&mut self, shown: &Self) -> bool {
        let nothing = Self::default();
        let items = self.items.as_deref_mut();
        let mut has_hidden = items
            .is_some_and(|it| it.hide_names_beyond(shown.items.as_deref().unwrap_or(&nothing)));
        if self.fields.keys().any(|name| !shown.has(name)) {
            self.become_map();
            return true;
        }
        for (name, field) in &mut self.fields {
            has_hidden |= field.hide_names_beyond(&shown.fields[name]);
        }
        has_hidden
    }

    /// Every field's name, at any depth, after the names of the fields that it is in.
    pub fn paths(&self) -> BTreeSet<Vec<String>> {
        let mut paths = self.items.as_ref().map(|items| items.paths()).unwrap_or_default();
        for (name, field) in &self.fields {
            let within = field.paths().into_iter().chain([Vec::new()]);
            paths.extend(within.map(|rest| [vec![name.clone()], rest].concat()));
        }
        paths
    }

    fn type_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let types = self.types & !((self.types & (NUMBER | STRING)) >> 1);
        (0..NAMES.len()).filter(move |bit| types >> bit & 1 == 1).map(|bit| NAMES[bit])
    }

    /// Each field's name, with the names that JSON Schema has for its types. A date's is `date`.
    pub fn field_types(&self) -> impl Iterator<Item = (&str, Vec<&'static str>)> {
        self.fields.iter().map(|(name, field)| (name.as_str(), field.type_names().collect()))
    }

    /// Its types in words, such as "text or null".
    pub fn describe(&self) -> String {
        let words: Vec<_> =
            self.type_names().map(|name| if name == "string" { "text" } else { name }).collect();
        if words.is_empty() { "empty".into() } else { words.join(" or ") }
    }

    pub(crate) fn to_schema(&self) -> Value {
        let mut schema = Map::new();
        let names: Vec<_> =
            self.type_names().map(|name| if name == "date" { "string" } else { name }).collect();
        match names[..] {
            [] => {}
            [only] => schema.extend([("type".into(), only.into())]),
            _ => schema.extend([("type".into(), json!(names))]),
        }
        schema.extend(
            (self.types & (DATE | STRING) == DATE).then(|| ("format".into(), "date".into())),
        );
        schema.extend(self.items.as_ref().map(|items| ("items".into(), items.to_schema())));
        if self.types & OBJECT != 0 && !self.is_map {
            let properties = self.fields.iter().map(|(name, field)| (name, field.to_schema()));
            schema.insert("properties".into(), properties.collect());
        }
        schema.into()
    }

    /// What a schema says of types: all there is to an inferred one, and enough of any other to
    /// read cells by.
    pub(crate) fn of_schema(root: &Value) -> Self {
        // References can loop or multiply.
        Self::of_subschema(root, root, 0, &mut 200_000)
    }

    fn of_subschema(schema: &Value, root: &Value, depth: usize, budget: &mut usize) -> Self {
        let mut shape = Self::default();
        if depth > 80 || *budget == 0 {
            return shape;
        }
        *budget -= 1;
        let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        for name in list("type").chain([&schema["type"]]) {
            let is_date = name == "string" && schema["format"] == "date";
            let bit = NAMES.iter().position(|known| name == known).map(|bit| 1 << bit);
            shape.see(if is_date { DATE } else { bit.unwrap_or(0) }, &Place::default());
        }
        if shape.types == 0 && list("enum").chain(schema.get("const")).any(Value::is_string) {
            shape.see(STRING, &Place::default());
        }
        let mut part = |schema| Self::of_subschema(schema, root, depth + 1, budget);
        shape.items = schema.get("items").map(|items| part(items).into());
        let properties = schema["properties"].as_object();
        shape
            .fields
            .extend(properties.into_iter().flatten().map(|(name, it)| (name.clone(), part(it))));
        let target = schema["$ref"].as_str().and_then(|uri| root.pointer(uri.strip_prefix('#')?));
        for other in
            target.into_iter().chain(["allOf", "anyOf", "oneOf"].into_iter().flat_map(list))
        {
            shape.absorb(&Self { is_map: false, ..part(other) });
        }
        shape.is_map = shape.types & OBJECT != 0 && properties.is_none() && shape.fields.is_empty();
        shape
    }
}
