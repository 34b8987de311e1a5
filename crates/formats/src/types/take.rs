//! Brings a value into a column's type, if that loses nothing.

use arrow_schema::DataType;
use attestory_tree::json::canonical;
use serde_json::Value;

use super::number::{self, Digits};
use super::{Kind, time};

impl Kind {
    /// Gives a value the spelling that records of this kind have for it, and widens the kind if it
    /// must. Fails if no kind like this one can hold the value.
    pub fn take(&mut self, value: &mut Value) -> Option<()> {
        match (&mut *self, &mut *value) {
            (_, Value::Null) | (Self::Json, _) => Some(()),
            (Self::Plain(DataType::Null), _) => {
                *self = Self::of_value(value);
                self.take(value)
            }
            (Self::Plain(kind), _) => take_plain(kind, value),
            (Self::Uuid, Value::String(text)) => {
                *text = hex(text).filter(|it| it.len() == 32)?;
                add_hyphens(text);
                Some(())
            }
            (Self::Category(values), _) => values.take(value),
            // An extension type says what its storage is, so that cannot widen.
            (Self::Extension { storage, .. }, _) => {
                let mut wider = storage.clone();
                wider.take(value).filter(|()| wider == *storage)
            }
            (Self::FixedList(item, size), Value::Array(items))
                if items.len() != usize::from(*size) =>
            {
                *self = Self::List(item.clone());
                self.take(value)
            }
            (Self::List(item) | Self::FixedList(item, _), Value::Array(items)) => {
                items.iter_mut().try_for_each(|it| item.take(it))
            }
            (Self::Struct(kinds), Value::Object(members)) => {
                members.iter_mut().try_for_each(|(name, it)| {
                    let position =
                        kinds.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
                            kinds.push((name.clone(), Self::NULL));
                            kinds.len() - 1
                        });
                    kinds[position].1.take(it)
                })
            }
            (Self::Map(pair), Value::Array(entries)) => entries.iter_mut().try_for_each(|entry| {
                let entry = entry
                    .as_object_mut()
                    .filter(|it| it.get("key").is_some_and(|it| !it.is_null()))?;
                entry.iter_mut().try_for_each(|(name, it)| {
                    pair[["key", "value"].iter().position(|known| known == name)?].take(it)
                })
            }),
            _ => None,
        }
    }

    /// Like [`take`](Self::take), for a value that cannot be given another spelling.
    pub fn admit(&mut self, value: &Value) -> Option<()> {
        let mut respelled = value.clone();
        self.take(&mut respelled).filter(|()| is_same(value, &respelled))
    }

    fn of_value(value: &Value) -> Self {
        match value {
            Value::Null | Value::String(_) => Self::TEXT,
            Value::Bool(_) => Self::Plain(DataType::Boolean),
            Value::Number(_) => Self::Plain(DataType::Int64),
            Value::Array(_) => Self::List(Self::NULL.into()),
            Value::Object(_) => Self::Struct(Vec::new()),
        }
    }
}

/// A record can have a number's digits as text, with as many zeros after them as its column once had.
fn is_same(own: &Value, respelled: &Value) -> bool {
    match (own, respelled) {
        (Value::Array(own), Value::Array(other)) => {
            own.iter().zip(other).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(own), Value::Object(other)) => {
            own.values().zip(other.values()).all(|(a, b)| is_same(a, b))
        }
        (Value::Number(own), Value::Number(other)) => own.as_f64() == other.as_f64(),
        _ if own == respelled => true,
        (Value::String(own), other) => {
            let other = other.as_str().map_or_else(|| canonical(other), String::from);
            Digits::of(own).is_some_and(|own| Digits::of(&other) == Some(own))
        }
        _ => false,
    }
}

fn hex(text: &str) -> Option<String> {
    let digits = text.replace('-', "").to_ascii_lowercase();
    (digits.len().is_multiple_of(2) && digits.bytes().all(|it| it.is_ascii_hexdigit()))
        .then_some(digits)
}

/// Makes 32 hex digits a UUID.
pub(super) fn add_hyphens(hex: &mut String) {
    [20, 16, 12, 8].into_iter().for_each(|at| hex.insert(at, '-'));
}

fn take_plain(kind: &mut DataType, value: &mut Value) -> Option<()> {
    if kind.is_numeric() {
        return number::take(kind, value);
    }
    let text = match &*value {
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => canonical(value),
        _ => return None,
    };
    *value = match kind {
        DataType::Utf8 => text.into(),
        DataType::Boolean => {
            (["false", "true", "0", "1"].iter().position(|it| *it == text)? % 2 == 1).into()
        }
        DataType::Binary | DataType::FixedSizeBinary(_) => {
            let digits =
                hex(value.as_str()?).filter(|it| it.len() == text.len() || it.len() == 32)?;
            if *kind != DataType::FixedSizeBinary((digits.len() / 2).try_into().ok()?) {
                *kind = DataType::Binary;
            }
            digits.into()
        }
        _ => time::take(kind, &text)?.into(),
    };
    Some(())
}
