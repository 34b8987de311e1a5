use std::collections::BTreeMap;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The format sets no limit. This one keeps recursion within any thread's stack.
const MAX_DEPTH: usize = 1024;

/// A JSON value without null: what a payload can be.
///
/// Its canonical form is not JSON, since it leaves control characters unescaped. To store or send
/// a literal, use serde.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Value")]
pub enum Literal {
    /// `true` or `false`.
    Bool(bool),
    /// A finite double.
    Number(Number),
    /// Any Unicode text.
    String(String),
    /// A list.
    Array(Vec<Literal>),
    /// A map.
    Object(BTreeMap<String, Literal>),
}

/// A finite double.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Number(f64);

impl TryFrom<f64> for Number {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if number.is_finite() { Ok(Self(number)) } else { Err("a literal's numbers are finite") }
    }
}

impl From<Number> for f64 {
    fn from(number: Number) -> Self {
        number.0
    }
}

impl TryFrom<Value> for Literal {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let member = |(key, value): (String, Value)| Ok((key, value.try_into()?));
        Ok(match value {
            Value::Null => return Err("a literal has no null"),
            Value::Bool(flag) => Self::Bool(flag),
            Value::Number(number) => Self::Number(number.as_f64().unwrap_or(f64::NAN).try_into()?),
            Value::String(text) => Self::String(text),
            Value::Array(items) => {
                Self::Array(items.into_iter().map(Self::try_from).collect::<Result<_, _>>()?)
            }
            Value::Object(members) => {
                Self::Object(members.into_iter().map(member).collect::<Result<_, _>>()?)
            }
        })
    }
}

impl From<u32> for Literal {
    fn from(number: u32) -> Self {
        Self::Number(Number(number.into()))
    }
}

impl Literal {
    /// A set of strings: an object whose values are all empty.
    pub fn set<S: Into<String>>(elements: impl IntoIterator<Item = S>) -> Self {
        let member = |element: S| (element.into(), Self::String(String::new()));
        Self::Object(elements.into_iter().map(member).collect())
    }

    /// The text that is hashed.
    pub fn canonical(&self) -> String {
        let mut out = String::new();
        self.write(&mut out);
        out
    }

    fn write(&self, out: &mut String) {
        match self {
            Self::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Self::Number(number) => out.push_str(ryu_js::Buffer::new().format_finite(number.0)),
            Self::String(text) => write_string(out, text),
            Self::Array(items) => {
                out.push('[');
                for (position, item) in items.iter().enumerate() {
                    out.extend((position > 0).then_some(','));
                    item.write(out);
                }
                out.push(']');
            }
            Self::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_by(|a, b| a.0.encode_utf16().cmp(b.0.encode_utf16()));
                out.push('{');
                for (position, (key, value)) in members.into_iter().enumerate() {
                    out.extend((position > 0).then_some(','));
                    write_string(out, key);
                    out.push(':');
                    value.write(out);
                }
                out.push('}');
            }
        }
    }
}

fn write_string(out: &mut String, text: &str) {
    out.push('"');
    for character in text.chars() {
        out.extend(matches!(character, '"' | '\\').then_some('\\'));
        out.push(character);
    }
    out.push('"');
}

impl FromStr for Literal {
    type Err = serde_json::Error;

    /// Reads JSON text of up to 1,024 levels.
    fn from_str(json: &str) -> Result<Self, serde_json::Error> {
        if depth(json) > MAX_DEPTH {
            return Err(serde_json::Error::custom("a literal is nested at most 1024 levels deep"));
        }
        let mut reader = serde_json::Deserializer::from_str(json);
        reader.disable_recursion_limit();
        Self::deserialize(&mut reader).and_then(|literal| reader.end().map(|()| literal))
    }
}

fn depth(json: &str) -> usize {
    let (mut bytes, mut in_string, mut depth, mut deepest) = (json.bytes(), false, 0_usize, 0);
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', true) => drop(bytes.next()),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
