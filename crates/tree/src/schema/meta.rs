//! The draft-07 meta-schema.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::keyword::Program;
use super::{SchemaError, compile, validate};
use crate::json::{Parser, Rules};

pub(super) const URI: &str = "http://json-schema.org/draft-07/schema";

/// What a `$ref` to the meta-schema leads to.
pub(super) static SCHEMA: LazyLock<Value> = LazyLock::new(|| document(true));

/// Checks a schema's canonical form against the meta-schema.
pub(super) fn check(schema: &str) -> Result<(), SchemaError> {
    // Patterns and references have stricter rules of their own, with clearer messages.
    static PROGRAM: LazyLock<Result<Program, SchemaError>> =
        LazyLock::new(|| compile::compile(&document(false)));
    let program = PROGRAM.as_ref().map_err(Clone::clone)?;
    validate::validate(program, Parser::default().parse(schema, Rules::Stored)?)
        .map_err(SchemaError::NotDraft07)
}

fn document(with_formats: bool) -> Value {
    let schema = json!({"$ref": "#"});
    let defined = |name: &str| json!({"$ref": format!("#/definitions/{name}")});
    let map_of = |values: Value| json!({"type": "object", "additionalProperties": values});
    let text =
        |format: &str| json!({"type": "string", "format": if with_formats { format } else { "" }});
    let mut by_pattern = map_of(schema.clone());
    by_pattern["propertyNames"] = text("regex");
    let type_list = json!({"type": "array", "items": defined("simpleTypes"), "minItems": 1, "uniqueItems": true});

    let keywords = [
        ("$id $ref", text("uri-reference")),
        ("$schema", text("uri")),
        ("pattern", text("regex")),
        ("$comment title description format contentMediaType contentEncoding", text("")),
        ("default const", json!(true)),
        ("readOnly writeOnly uniqueItems", json!({"type": "boolean"})),
        ("examples", json!({"type": "array"})),
        ("enum", json!({"type": "array", "minItems": 1, "uniqueItems": true})),
        ("multipleOf", json!({"type": "number", "exclusiveMinimum": 0})),
        ("minimum maximum exclusiveMinimum exclusiveMaximum", json!({"type": "number"})),
        ("minLength minItems minProperties", defined("nonNegativeIntegerDefault0")),
        ("maxLength maxItems maxProperties", defined("nonNegativeInteger")),
        ("additionalItems additionalProperties contains propertyNames", schema.clone()),
        ("if then else not", schema.clone()),
        ("allOf anyOf oneOf", defined("schemaArray")),
        ("items", json!({"anyOf": [schema, defined("schemaArray")]})),
        ("required", defined("stringArray")),
        ("definitions properties", map_of(schema.clone())),
        ("patternProperties", by_pattern),
        ("dependencies", map_of(json!({"anyOf": [schema, defined("stringArray")]}))),
        ("type", json!({"anyOf": [defined("simpleTypes"), type_list]})),
    ];
    let properties: Map<_, _> = keywords
        .iter()
        .flat_map(|(names, rule)| names.split(' ').map(|name| (name.to_owned(), rule.clone())))
        .collect();
    json!({
        "type": ["object", "boolean"],
        "properties": properties,
        "definitions": {
            "nonNegativeInteger": {"type": "integer", "minimum": 0},
            "nonNegativeIntegerDefault0": defined("nonNegativeInteger"),
            "schemaArray": {"type": "array", "minItems": 1, "items": schema},
            "stringArray": {"type": "array", "items": {"type": "string"}, "uniqueItems": true},
            "simpleTypes": {"enum": super::keyword::TYPE_NAMES},
        },
    })
}
