//! Schemas and the validation dialect.

#![allow(clippy::unwrap_used)]

use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules};
use attestory_tree::schema::{Violation, has_format};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn validate(schema: Value, data: Value) -> Result<(), Violation> {
    let (schema, data) = (Schema::new(schema).unwrap(), data.to_string());
    schema.validate(Parser::default().parse(&data, Rules::Stored).unwrap())
}

#[test]
fn a_violation_names_the_field_and_the_rule() {
    let schema = json!({
        "$defs": {"size": {"$anchor": "size", "type": "integer"}},
        "required": ["name"],
        "properties": {"name": {"maxLength": 2}, "a/b": {"items": {"$ref": "#size", "minimum": 1}}},
        "patternProperties": {"^x": {"enum": [1, "one"]}},
        "additionalProperties": false,
    });
    let problem =
        |data| validate(schema.clone(), data).map_or_else(|v| v.to_string(), |()| "none".into());
    assert_eq!(problem(json!({"name": "😀😀", "a/b": [1.0], "x1": 1.0})), "none");
    assert_eq!(problem(json!({})), r#"the value must have the field "name""#);
    assert_eq!(problem(json!({"name": "abc"})), r#""name" must have at most 2 characters"#);
    assert_eq!(problem(json!({"name": 1, "a/b": [1, 0]})), r#""a~1b/1" must be at least 1"#);
    assert_eq!(problem(json!({"name": 1, "a/b": [1.5]})), r#""a~1b/0" must be of type integer"#);
    assert_eq!(problem(json!({"name": 1, "x": 2})), r#""x" must be "one" or 1"#);
    assert_eq!(problem(json!({"name": 1, "y": 2})), r#""y" is not allowed by the schema"#);
}

#[test]
fn a_refused_schema_says_where() {
    for (schema, message) in [
        (json!(true), "a schema is a JSON object"),
        (json!({"private": 1}), "\"private\" is true or false"),
        (json!({"properties": {"a": {"private": true}}}), "/properties/a is marked private"),
        (json!({"minLength": -1}), "it is not a draft-07 schema: \"minLength\" must be at least 0"),
        (json!({"$defs": {"a": {"pattern": "("}}}), "the pattern at /$defs/a/pattern is not"),
        (json!({"pattern": "😀".repeat(129)}), "the pattern at /pattern is longer"),
        (json!({"not": {"$ref": "https://example.org/s"}}), "the $ref at /not/$ref does not lead"),
        (json!({"title": "x".repeat(1 << 18)}), "a schema is at most 262144 bytes"),
    ] {
        let error = Schema::new(schema).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn no_schema_hangs_or_overflows_the_stack() {
    let doubling = (0..60).map(|n| {
        let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
        (n.to_string(), json!({"allOf": [next, next]}))
    });
    let doubling: Value = doubling.chain([("60".into(), json!({}))]).collect();
    for (schema, data) in [
        (json!({"$ref": "#"}), json!(1)),
        (json!({"not": {"anyOf": [{"$ref": "#"}]}}), json!(1)),
        (json!({"$defs": doubling, "$ref": "#/$defs/0"}), json!(1)),
        (json!({"pattern": "^(a+)+$"}), json!("a".repeat(60) + "!")),
        (json!({"pattern": "(?:(?:){9999999}){9999999}"}), json!("")),
    ] {
        assert!(validate(schema, data).unwrap_err().gave_up);
    }
}

#[test]
fn deep_and_long_values_are_within_the_budget() {
    let deep = (0..64).fold(json!(1), |inner, _| json!([inner]));
    let recursive =
        json!({"anyOf": [{"type": "integer"}, {"type": "array", "items": {"$ref": "#"}}]});
    assert_eq!(validate(recursive, deep), Ok(()));
    assert_eq!(validate(json!({"pattern": "^[a-z]*$"}), json!("a".repeat(4 << 20))), Ok(()));
    assert_eq!(validate(json!({"pattern": "^(?:a|b)*$"}), json!("ab".repeat(100_000))), Ok(()));
    let deep_schema = (0..199).fold(json!({}), |inner, _| json!({"items": inner}));
    assert!(Schema::parse(&deep_schema.to_string()).is_ok());
    assert!(!has_format("regex", &"(".repeat(1 << 20)));
    assert!(has_format("regex", &"a|".repeat(2000)));
}

#[test]
fn every_format_accepts_and_refuses() {
    for (format, good, bad) in [
        ("date", "2024-02-29", "2100-02-29"),
        ("time", "18:59:60-05:00", "18:59:60Z"),
        ("date-time", "2024-05-06 07:08:09+02", "2024-05-06T07:08:09"),
        ("iso-time", "07:08:09.5", "07:08"),
        ("iso-date-time", "2024-05-06T07:08:09", "2024-05-06"),
        ("duration", "P2DT3M", "P2DT"),
        ("uri", "ldap://[2001:db8::7]/c=GB?one", "ldap://[2001::db8::7]/"),
        ("uri-reference", "../a?b#c", "a b"),
        ("uri-template", "/find{?q,page:3}", "/find{?q"),
        ("url", "https://me@example.org:8080/a", "https://192.168.0.1/"),
        ("email", "first.last@example.org", "first.last@example"),
        ("hostname", "example.org.", "example..org"),
        ("ipv4", "198.51.100.1", "198.51.100.01"),
        ("ipv6", "::ffff:198.51.100.1", ":::1"),
        ("regex", "a{", "a{2,1}"),
        ("regex", r"[\b+]\\b+", r"\b+"),
        ("uuid", "00000000-0000-0000-0000-00000000000A", "00000000-0000-0000-0000"),
        ("json-pointer", "/a~1b", "/a~"),
        ("json-pointer-uri-fragment", "#/a%20b", "#/a b"),
        ("relative-json-pointer", "2#", "02#"),
        ("byte", "b2Fr", "b2F"),
    ] {
        assert_eq!([good, bad].map(|text| has_format(format, text)), [true, false], "{format}");
    }
}

fn pattern() -> impl Strategy<Value = String> {
    let atoms = ["a", "b", "é", ".", "[^a]", r"\w", r"\b", "^", "$", r"\1", r"\u{e9}", ""];
    prop::sample::select(atoms.to_vec()).prop_map(String::from).prop_recursive(4, 12, 3, |inner| {
        let opening = prop::sample::select(vec!["(", "(?:", "(?=", "(?!", "(?<=", "(?<!"]);
        let count = prop::sample::select(vec!["*", "+", "?", "*?", "+?", "{2}", "{0,2}?"]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 2..4).prop_map(|parts| parts.concat()),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("{a}|{b}")),
            (opening, inner.clone()).prop_map(|(opening, body)| format!("{opening}{body})")),
            (inner, count).prop_map(|(body, count)| format!("(?:{body}){count}")),
            ("[ab.]", "[*+?]").prop_map(|(class, count)| class + &count),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn patterns_match_as_an_unbounded_engine_does(body in pattern(), text in "[abé ]{0,6}") {
        let pattern = format!("^(a|b)?(?:{body})$");
        let expected = regress::Regex::with_flags(&pattern, "u").unwrap().find(&text).is_some();
        prop_assert_eq!(validate(json!({"pattern": pattern}), json!(text)).is_ok(), expected);
    }
}

#[test]
fn an_enum_has_values_and_no_repeats_as_the_meta_schema_asks() {
    let is_accepted = |values| Schema::new(json!({"enum": values})).is_ok();
    assert_eq!([json!([]), json!([1, 1]), json!([1, "1"])].map(is_accepted), [false, false, true]);
}
