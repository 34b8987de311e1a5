//! The input rules and the canonical form.

#![allow(clippy::unwrap_used)]

use attestory_tree::Record;
use attestory_tree::json::{Cell, Code, Parser, Rules, canonical, key_order, parse};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

fn text() -> impl Strategy<Value = String> {
    "[a-c\"\\\\\\x00-\\x1f\u{7f}é\u{e000}\u{ffff}😀]{0,20}"
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 40, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_spelling_of_a_value_has_one_canonical_form(value in value()) {
        let (mut parser, pretty) = (Parser::default(), format!("{value:#}"));
        let json = parser.parse(&pretty, Rules::Data).unwrap();
        prop_assert_eq!(json.canonical(), canonical(&value));

        let mut acceptable = String::new();
        json.write_acceptable(&mut acceptable);
        prop_assert_eq!(canonical(&parse(&acceptable, Rules::Data).unwrap()), canonical(&value));
    }

    #[test]
    fn a_literal_prints_as_its_double_does(literal in r"-?(0|[1-9][0-9]{0,14})(\.0{0,8}[0-9]{1,12})?") {
        let expected = canonical(&literal.parse::<f64>().unwrap().into());
        prop_assert_eq!(Parser::default().parse(&literal, Rules::Data).unwrap().canonical(), expected);
    }

    #[test]
    fn a_double_or_a_single_prints_as_ecmascript_does(bits in any::<u64>(), power in -25..25, digits in 0..18_usize) {
        let near_one = f64::from_bits(bits >> 12 | 1_f64.to_bits()) * 10_f64.powi(power);
        for double in [f64::from_bits(bits), near_one, format!("{near_one:.digits$e}").parse().unwrap(), 10_f64.powi(power)] {
            let single = double as f32;
            let shortest: f64 = ryu_js::Buffer::new().format(single).parse().unwrap();
            for (cell, number) in [(Cell::Number(double), double), (Cell::Single(single), shortest)] {
                if number.is_finite() {
                    let (expected, mut buffer) = (ryu_js::Buffer::new().format(number).to_owned(), String::new());
                    prop_assert_eq!(&cell.canonical(), &expected);
                    prop_assert_eq!(Cell::take(&expected, &mut buffer), Some((cell, "")));
                }
            }
        }
    }

    #[test]
    fn keys_sort_by_utf16(a in text(), b in text()) {
        prop_assert_eq!(key_order(&a, &b), a.encode_utf16().cmp(b.encode_utf16()));
        let object = serde_json::json!({a: 1, b: 2});
        let parsed = Parser::default().parse(&object.to_string(), Rules::Data).unwrap().canonical();
        prop_assert_eq!(parsed, canonical(&object));
    }

    #[test]
    fn syntax_agrees_with_another_parser(text in r#"(\[|\]|\{|\}|,|:|"a"|"\\n"|"|\\|-|0|1|\.|e|true| |é){0,9}"#) {
        let ours = parse(&text, Rules::Stored).map_err(|error| error.code);
        if ours != Err(Code::DuplicateKey) {
            let theirs = serde_json::from_str::<Value>(&text).ok();
            prop_assert_eq!(ours.ok().map(|v| canonical(&v)), theirs.map(|v| canonical(&v)));
        }
    }

    #[test]
    fn a_repeated_key_is_found_among_any_number(keys in prop::collection::vec(0..600_u32, 0..60)) {
        let members: Vec<_> = keys.iter().map(|key| format!("\"{key}\":0")).collect();
        let distinct = keys.iter().collect::<std::collections::HashSet<_>>().len() == keys.len();
        let code = parse(&format!("{{{}}}", members.join(",")), Rules::Data).err().map(|e| e.code);
        prop_assert_eq!(code, (!distinct).then_some(Code::DuplicateKey));
    }
}

#[test]
fn the_first_rule_in_the_specified_order_gives_the_code() {
    let nested = |levels| {
        format!(r#"{{"id":"a","type":"T","data":{}{}}}"#, "[".repeat(levels), "]".repeat(levels))
    };
    let huge = format!(r#"{{"id":"a","type":"T","data":"{}"}}"#, "x".repeat(8 << 20));
    assert!(Record::parse(&nested(64)).is_ok());
    assert!(Record::parse(r#"{"id":"a","type":"T","data":1,"ignored":[1e999]}"#).is_ok());
    for (line, code) in [
        (nested(65).as_str(), Code::TooDeep),
        (&"[".repeat(1 << 20), Code::TooDeep),
        (&huge, Code::RecordTooLarge),
        (r#"{"id":"a","type":"T","data":1e999}"#, Code::Syntax),
        (r#"[oops,{"k":1,"\u006b":2}"#, Code::DuplicateKey),
        (r#"[9007199254740992,"\ud800"]"#, Code::UnsafeInteger),
        (r#"["\ud800",9007199254740992]"#, Code::LoneSurrogate),
        (r#"["\u12",9007199254740992]"#, Code::Syntax),
        (r#""id""#, Code::BadEnvelope),
        (r#"{"type":"/"}"#, Code::BadId),
        (r#"{"id":"a","type":"/"}"#, Code::BadType),
        (r#"{"id":"a","type":"T","data":1,"private":1}"#, Code::BadEnvelope),
    ] {
        assert_eq!(Record::parse(line).unwrap_err().code, code, "{line:.60}");
    }
}
