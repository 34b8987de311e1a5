//! Turns a schema document into a [`Program`].
//!
//! The meta-schema does not look inside `$defs` or unknown keywords, so a keyword with a value of
//! the wrong kind can still turn up here. It is passed over.

use std::collections::HashMap;

use serde_json::Value;
use url::Url;

use super::keyword::{Id, Keyword, Measure, Program, TYPE_NAMES};
use super::pattern::Pattern;
use super::survey::{Place, Survey, pointer};
use super::{MAX_PATTERN_LENGTH, SchemaError, formats, meta};
use crate::json::canonical;

const BASE_URI: &str = "https://schema.underlay.invalid/";

pub(super) fn compile(root: &Value) -> Result<Program, SchemaError> {
    let uri = |text| Url::parse(text).map_err(|_| SchemaError::OtherDialect);
    let mut survey = Survey::default();
    survey.add_document(root, uri(BASE_URI)?)?;
    let own_places = survey.places.clone();
    let refers_out = |place: &Place<'_>| {
        let target = place.schema["$ref"].as_str().and_then(|target| place.base.join(target).ok());
        target.is_some_and(|target| target.as_str().starts_with(meta::URI))
    };
    if own_places.iter().any(refers_out) {
        survey.add_document(&meta::SCHEMA, uri(meta::URI)?)?;
    }

    let mut compiler = Compiler { survey, ids: HashMap::new(), queue: Vec::new() };
    // The walk ends with the root. Unused parts are compiled too, since their faults count.
    for place in own_places.iter().rev() {
        compiler.id(place.schema, place);
    }
    let mut schemas = Vec::new();
    while let Some(place) = compiler.queue.get(schemas.len()).cloned() {
        schemas.push(compiler.keywords(&place)?);
    }
    let bare_type =
        |keywords: &Vec<_>| if let [Keyword::Type(bits)] = keywords[..] { bits } else { 0 };
    Ok(Program { bare_types: schemas.iter().map(bare_type).collect(), schemas })
}

struct Compiler<'a> {
    survey: Survey<'a>,
    ids: HashMap<*const Value, Id>,
    queue: Vec<Place<'a>>,
}

impl<'a> Compiler<'a> {
    fn id(&mut self, schema: &'a Value, near: &Place<'a>) -> Id {
        *self.ids.entry(schema).or_insert_with(|| {
            self.queue.push(self.survey.place(schema, near));
            self.queue.len() - 1
        })
    }

    fn subschema(&mut self, place: &Place<'a>, keyword: &str) -> Option<Id> {
        place.schema.get(keyword).map(|schema| self.id(schema, place))
    }

    fn subschemas(&mut self, place: &Place<'a>, keyword: &str) -> Option<Vec<Id>> {
        let list = place.schema[keyword].as_array()?;
        Some(list.iter().map(|schema| self.id(schema, place)).collect())
    }

    fn keywords(&mut self, place: &Place<'a>) -> Result<Vec<Keyword>, SchemaError> {
        if *place.schema == false {
            return Ok(vec![Keyword::False]);
        }
        let mut keywords = value_keywords(place.schema);
        if let Some(source) = place.schema["pattern"].as_str() {
            keywords.push(Keyword::Pattern(pattern(source, pointer(&place.at, "pattern"))?));
        }
        if let Some(target) = place.schema["$ref"].as_str() {
            let target = place.base.join(target).ok().and_then(|uri| self.survey.resolve(&uri));
            let at = pointer(&place.at, "$ref");
            let target = target.ok_or(SchemaError::UnresolvedReference { at })?;
            keywords.push(Keyword::All(vec![self.id(target, place)]));
        }
        self.array_keywords(place, &mut keywords);
        self.object_keywords(place, &mut keywords)?;
        keywords.extend(self.subschemas(place, "allOf").map(Keyword::All));
        keywords.extend(self.subschemas(place, "anyOf").map(Keyword::Any));
        keywords.extend(self.subschemas(place, "oneOf").map(Keyword::One));
        keywords.extend(self.subschema(place, "not").map(Keyword::Not));
        if let Some(condition) = self.subschema(place, "if") {
            let [then, otherwise] = ["then", "else"].map(|name| self.subschema(place, name));
            keywords.push(Keyword::If { condition, then, otherwise });
        }
        Ok(keywords)
    }

    fn array_keywords(&mut self, place: &Place<'a>, keywords: &mut Vec<Keyword>) {
        if let Some(first) = self.subschemas(place, "items") {
            keywords.push(Keyword::Items { first, rest: self.subschema(place, "additionalItems") });
        } else if let rest @ Some(_) = self.subschema(place, "items") {
            keywords.push(Keyword::Items { first: Vec::new(), rest });
        }
        keywords.extend(self.subschema(place, "contains").map(Keyword::Contains));
    }

    fn object_keywords(
        &mut self,
        place: &Place<'a>,
        keywords: &mut Vec<Keyword>,
    ) -> Result<(), SchemaError> {
        let members = |keyword: &str| place.schema[keyword].as_object().into_iter().flatten();
        let named =
            members("properties").map(|(name, schema)| (name.clone(), self.id(schema, place)));
        let named: foldhash::HashMap<_, _> = named.collect();
        let mut patterns = Vec::new();
        for (source, schema) in members("patternProperties") {
            let at = pointer(&pointer(&place.at, "patternProperties"), source);
            patterns.push((pattern(source, at)?, self.id(schema, place)));
        }
        let rest = self.subschema(place, "additionalProperties");
        if !named.is_empty() || !patterns.is_empty() || rest.is_some() {
            keywords.push(Keyword::Properties { named, patterns, rest });
        }
        keywords.extend(self.subschema(place, "propertyNames").map(Keyword::PropertyNames));
        for (name, demand) in members("dependencies") {
            keywords.push(match strings(demand) {
                Some(names) => Keyword::Required { names, if_present: Some(name.clone()) },
                None => Keyword::DependentSchema {
                    if_present: name.clone(),
                    schema: self.id(demand, place),
                },
            });
        }
        Ok(())
    }
}

/// The keywords that have no subschema and cannot be refused.
fn value_keywords(schema: &Value) -> Vec<Keyword> {
    let mut keywords = Vec::new();
    let single_type = || Some(vec![schema["type"].as_str()?.to_owned()]);
    if let Some(names) = strings(&schema["type"]).or_else(single_type) {
        let bit = |name: &String| TYPE_NAMES.iter().position(|known| known == name);
        keywords.push(Keyword::Type(names.iter().filter_map(bit).fold(0, |all, n| all | 1 << n)));
    }
    if let Some(value) = schema.get("const") {
        keywords.push(Keyword::Enum([canonical(value)].into()));
    }
    if let Some(values) = schema["enum"].as_array() {
        keywords.push(Keyword::Enum(values.iter().map(canonical).collect()));
    }
    let mut bound = |name: &str, relation, holds| {
        keywords.extend(schema[name].as_f64().map(|limit| Keyword::Bound {
            limit,
            relation,
            holds,
        }));
    };
    bound("minimum", "at least", f64::ge);
    bound("maximum", "at most", f64::le);
    bound("exclusiveMinimum", "more than", f64::gt);
    bound("exclusiveMaximum", "less than", f64::lt);
    keywords.extend(schema["multipleOf"].as_f64().map(Keyword::MultipleOf));
    for (name, of, is_minimum) in [
        ("minLength", Measure::Characters, true),
        ("maxLength", Measure::Characters, false),
        ("minItems", Measure::Items, true),
        ("maxItems", Measure::Items, false),
        ("minProperties", Measure::Properties, true),
        ("maxProperties", Measure::Properties, false),
    ] {
        keywords.extend(schema[name].as_f64().map(|limit| Keyword::Size { of, limit, is_minimum }));
    }
    if let Some(name) = schema["format"].as_str() {
        let format = |check| Keyword::Format { name: name.into(), check };
        keywords.extend(formats::by_name(name).map(format));
    }
    if schema["uniqueItems"] == true {
        keywords.push(Keyword::UniqueItems);
    }
    let required = |names| Keyword::Required { names, if_present: None };
    keywords.extend(strings(&schema["required"]).map(required));
    keywords
}

fn strings(list: &Value) -> Option<Vec<String>> {
    Some(list.as_array()?.iter().filter_map(Value::as_str).map(String::from).collect())
}

fn pattern(source: &str, at: String) -> Result<Pattern, SchemaError> {
    if source.encode_utf16().count() > MAX_PATTERN_LENGTH {
        return Err(SchemaError::LongPattern { at });
    }
    Pattern::new(source).map_err(|error| SchemaError::BadPattern { at, reason: error.text })
}
