//! A column's type in SQL, and its cells to and from SQL's values.

use attestory_tree::json::{Cell, MAX_SAFE_INTEGER, Parser, Rules, canonical};

use crate::row::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Boolean,
    Integer,
    Real,
    Text,
    /// Arrays and objects, as JSON text.
    Nested,
    /// Values of several types, or of none so far.
    Mixed,
}

/// The types that a column's values can have, as JSON Schema names them.
#[derive(Clone, Debug)]
pub(crate) struct Types {
    pub(crate) kind: Kind,
    names: Vec<&'static str>,
}

impl Types {
    pub(crate) fn new(names: Vec<&'static str>) -> Self {
        let kind = match Vec::from_iter(names.iter().copied().filter(|it| *it != "null"))[..] {
            ["boolean"] => Kind::Boolean,
            ["integer"] => Kind::Integer,
            ["number"] => Kind::Real,
            ["string" | "date"] => Kind::Text,
            ["array" | "object"] | ["array", "object"] => Kind::Nested,
            _ => Kind::Mixed,
        };
        Self { kind, names }
    }

    pub(crate) fn has_any(&self, wanted: &[&str]) -> bool {
        self.names.iter().any(|name| wanted.contains(name))
    }

    /// A text as the number or the boolean that it looks like, if the column can take that.
    pub(crate) fn read<'a>(&self, value: Value<'a>) -> Value<'a> {
        let Value::Text(text) = value else { return value };
        let takes =
            |types: &[&str]| self.has_any(types) || self.names.iter().all(|it| *it == "null");
        let is_number =
            text.parse::<f64>().is_ok_and(|it| it.is_finite() && canonical(&it.into()) == text);
        match text.to_lowercase().parse() {
            Ok(flag) if takes(&["boolean"]) => Value::Bool(flag),
            _ if is_number && self.kind == Kind::Mixed && takes(&["integer", "number"]) => {
                Value::Json(text)
            }
            _ => value,
        }
    }

    /// The canonical form of a value that a statement has put in the column, or why it has none.
    /// A value that does not fit is left for the schema to refuse.
    pub(crate) fn encode(&self, value: Value<'_>) -> Result<String, String> {
        let parsed =
            |text: &str| Parser::default().parse(text, Rules::Data).map(|it| it.canonical());
        let takes_numbers = self.has_any(&["integer", "number"]);
        let is_flag = self.has_any(&["boolean"]) && !takes_numbers;
        match (value, self.kind) {
            (Value::Real(number), _) if !number.is_finite() => Err("JSON has no infinity".into()),
            (Value::Integer(_) | Value::Real(_), Kind::Text) => {
                Ok(canonical(&value.to_string().into()))
            }
            (Value::Integer(flag @ (0 | 1)), _) if is_flag => Ok((flag == 1).to_string()),
            (Value::Integer(number), _) if number.unsigned_abs() > MAX_SAFE_INTEGER => {
                Err(format!("{number} is past 2^53, so a number cannot hold it exactly"))
            }
            (Value::Text(text), Kind::Nested) => {
                parsed(text).map_err(|it| format!("it is not JSON: {it}"))
            }
            (Value::Text(text), kind) => {
                let is_json = match kind {
                    Kind::Mixed => {
                        self.has_any(&["array", "object"]) && text.starts_with(['[', '{'])
                    }
                    Kind::Boolean => matches!(text, "true" | "false"),
                    _ => takes_numbers && text.trim().parse::<f64>().is_ok(),
                };
                Ok(is_json
                    .then(|| parsed(text).ok())
                    .flatten()
                    .unwrap_or_else(|| canonical(&text.into())))
            }
            (Value::Null, _) => Ok("null".into()),
            _ => Ok(value.to_string()),
        }
    }
}

impl Kind {
    /// SQLite takes a column's affinity from this, and a result's type is read from it.
    pub(crate) fn declared(self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Integer => "INTEGER",
            Self::Real => "REAL",
            Self::Text => "TEXT",
            Self::Nested => "JSON TEXT",
            Self::Mixed => "",
        }
    }

    /// A whole number in a column of fractions is a double, so that dividing it loses nothing.
    #[inline]
    pub(crate) fn value(self, cell: Cell<'_>) -> Value<'_> {
        let number = |integer: Option<i64>, real: &dyn Fn() -> f64| match integer {
            Some(integer) if self != Self::Real => Value::Integer(integer),
            _ => Value::Real(real()),
        };
        match cell {
            Cell::Absent | Cell::Null => Value::Null,
            Cell::Bool(flag) => Value::Integer(flag.into()),
            // A record has a number as text if a double cannot hold it.
            Cell::Text(text) => match self {
                Self::Integer => text.parse().map_or(Value::Text(text), Value::Integer),
                Self::Real => text.parse().map_or(Value::Text(text), Value::Real),
                _ => Value::Text(text),
            },
            Cell::Decimal(decimal) if self == Self::Real => Value::Real(decimal.to_f64()),
            Cell::Decimal(decimal) => number(decimal.digits_at(0), &|| decimal.to_f64()),
            Cell::Json(text) if text.starts_with(['[', '{']) => Value::Text(text),
            Cell::Json(text) => number(text.parse().ok(), &|| text.parse().unwrap_or(f64::NAN)),
        }
    }

    /// The value of a cell in canonical form, which is unescaped into `buffer` if need be.
    pub(crate) fn value_of<'a>(self, canonical: &'a str, buffer: &'a mut String) -> Value<'a> {
        self.value(Cell::take(canonical, buffer).map_or(Cell::Absent, |(cell, _)| cell))
    }
}
