use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A JSON value without null: what a payload can be.
///
/// Its canonical form is not JSON, since it leaves control characters unescaped. To store or send
/// a literal, use serde.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a boolean, finite number, string, array or object, with no null")]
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
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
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

    /// Reads JSON text.
    fn from_str(json: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(json)
    }
}
