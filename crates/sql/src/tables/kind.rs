//! A column's type in SQL, and its cells to and from SQL's values.

use attestory_formats::arrow::types::DataType;
use attestory_formats::{ColumnType, Description, Scale, is_exact_double};
use attestory_tree::json::{Cell, MAX_SAFE_INTEGER, Rules, canonical, parse, safe_integer};

use crate::row::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Boolean,
    Integer,
    Real,
    Text,
    /// Text that a collation compares by value: dates, times, durations, and numbers that SQLite's own cannot hold.
    Scaled(Scale),
    /// Arrays and objects, as JSON text.
    Nested,
    /// Values of several types, or of none so far.
    Mixed,
}

/// What is known of a column's values.
#[derive(Clone, Debug)]
pub(crate) struct Types {
    pub(crate) kind: Kind,
    /// Their types, as JSON Schema names them.
    names: Vec<&'static str>,
    /// The type that every face gives the column, if it is one of a record's.
    pub(crate) own: Option<ColumnType>,
    /// The kind that an edit's values are spelled for, unless they are stored as they are.
    receiving: Option<attestory_formats::Kind>,
}

impl Types {
    pub(crate) fn new(names: Vec<&'static str>) -> Self {
        let kind = match Vec::from_iter(names.iter().copied().filter(|it| *it != "null"))[..] {
            ["boolean"] => Kind::Boolean,
            ["integer"] => Kind::Integer,
            ["number"] => Kind::Real,
            ["string"] => Kind::Text,
            ["date"] => Kind::Scaled(Scale::Moment),
            ["array" | "object"] | ["array", "object"] => Kind::Nested,
            _ => Kind::Mixed,
        };
        Self { kind, names, own: None, receiving: None }
    }

    /// Those of a record's column, whose JSON has the types that are named.
    pub(crate) fn of_column(
        description: &Description,
        name: &str,
        names: Vec<&'static str>,
    ) -> Self {
        let (plain, kept) = (Self::new(names), description.kept.get(name).map(|it| &it.kind));
        let kind = match kept.map(|it| (it, it.plain())) {
            Some((_, Some(DataType::Boolean))) => Kind::Boolean,
            Some((_, Some(own))) if own.is_floating() => Kind::Real,
            Some((_, Some(own))) if own.is_numeric() => match own {
                _ if description.has_text(name)
                    && (own.is_decimal() || *own == DataType::UInt64) =>
                {
                    Kind::Scaled(Scale::Number)
                }
                _ if own.is_decimal() => Kind::Real,
                _ => Kind::Integer,
            },
            Some((kept, _)) if kept.is_nested() => Kind::Nested,
            Some((kept, _)) => Scale::of_time(kept).map_or(plain.kind, Kind::Scaled),
            None => plain.kind,
        };
        let is_spelled = kept.is_some()
            || matches!(kind, Kind::Integer | Kind::Real)
            || plain.names.contains(&"date");
        let receiving =
            (is_spelled && description.inferred).then(|| description.receiving_kind(name));
        let receiving = receiving.filter(|it| *it != attestory_formats::Kind::Json);
        Self { kind, own: description.column_type(name), receiving, ..plain }
    }

    /// Whether it has dates alone, whose text sorts as their values do.
    pub(crate) fn is_date(&self) -> bool {
        let kind = self.own.as_ref().and_then(|it| it.kind.plain());
        self.kind == Kind::Scaled(Scale::Moment) && kind == Some(&DataType::Date32)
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

    /// The JSON that a record has for a value of a column of numbers or times, if that can be told.
    pub(crate) fn spelled(&self, value: Value<'_>) -> Option<serde_json::Value> {
        let mut json = value.to_record_value();
        // A double past 2^53 can equal an integer that has other digits.
        let is_safe = json.as_f64().is_some_and(|it| it.abs() <= MAX_SAFE_INTEGER as f64);
        match self.receiving.clone() {
            Some(mut kind)
                if is_safe || self.has_any(&["string"]) && !matches!(value, Value::Real(_)) =>
            {
                kind.take(&mut json).map(|()| json)
            }
            _ => Some(json).filter(|_| is_safe),
        }
    }

    /// The canonical form of a value that a statement has put in the column, or why it has none.
    /// A value that does not fit is left for the editor to refuse.
    pub(crate) fn encode(&self, value: Value<'_>) -> Result<String, String> {
        // Canonical JSON spells a large double like an integer, and a copy of that loses nothing.
        let copied =
            |text: &str| parse(text, Rules::Stored).ok().filter(|it| canonical(it) == text);
        let parsed = |text: &str| parse(text, Rules::Data).or_else(|it| copied(text).ok_or(it));
        let is_large = |number: f64| number.abs() > MAX_SAFE_INTEGER as f64;
        if let Some(mut kind) = self.receiving.clone() {
            let mut json = match (value, self.kind) {
                (Value::Real(number), Kind::Integer | Kind::Scaled(Scale::Number))
                    if is_large(number) && number.is_finite() =>
                {
                    return Err(format!(
                        "{value} is a double past 2^53, so its last digits have been rounded"
                    ));
                }
                (Value::Text(text), Kind::Nested) => {
                    parsed(text).map_err(|it| format!("it is not JSON: {it}"))?
                }
                (Value::Text(text), Kind::Integer | Kind::Real | Kind::Scaled(_)) => {
                    text.trim().into()
                }
                _ => value.to_record_value(),
            };
            let given = json.clone();
            return Ok(canonical(if kind.take(&mut json).is_some() { &json } else { &given }));
        }
        let takes_numbers = self.has_any(&["integer", "number"]);
        let is_flag = self.has_any(&["boolean"]) && !takes_numbers;
        match (value, self.kind) {
            (Value::Integer(_) | Value::Real(_), Kind::Text) => {
                Ok(canonical(&value.to_string().into()))
            }
            (Value::Real(number), _) if !number.is_finite() => Err("JSON has no infinity".into()),
            (Value::Integer(flag @ (0 | 1)), _) if is_flag => Ok((flag == 1).to_string()),
            (Value::Integer(number), _) if number.unsigned_abs() > MAX_SAFE_INTEGER => {
                Err(format!("{number} is past 2^53, so a number cannot hold it exactly"))
            }
            (Value::Text(text), Kind::Nested) => {
                parsed(text).map(|it| canonical(&it)).map_err(|it| format!("it is not JSON: {it}"))
            }
            (Value::Text(text), kind) => {
                let is_json = match kind {
                    Kind::Mixed => {
                        self.has_any(&["array", "object"]) && text.starts_with(['[', '{'])
                    }
                    Kind::Boolean => matches!(text, "true" | "false"),
                    _ => {
                        takes_numbers
                            && text.trim().parse::<f64>().is_ok()
                            && is_exact_double(text.trim())
                    }
                };
                Ok(canonical(
                    &is_json.then(|| parsed(text).ok()).flatten().unwrap_or_else(|| text.into()),
                ))
            }
            (Value::Null, _) => Ok("null".into()),
            _ => Ok(value.to_string()),
        }
    }
}

/// What SQL calls the collation of a scale.
pub(crate) fn collation(scale: Scale) -> String {
    format!("{scale:?}").to_uppercase()
}

impl Kind {
    /// SQLite takes a column's affinity from this.
    pub(crate) fn declared(self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Integer => "INTEGER",
            Self::Real => "REAL",
            Self::Text | Self::Scaled(_) => "TEXT",
            Self::Nested => "JSON TEXT",
            Self::Mixed => "BLOB",
        }
    }

    /// A whole number in a column of fractions is a double, so that dividing it loses nothing.
    #[inline]
    pub(crate) fn value(self, cell: Cell<'_>) -> Value<'_> {
        match cell {
            Cell::Absent | Cell::Null => Value::Null,
            Cell::Bool(flag) => Value::Bool(flag),
            // A record has a number as text if JSON cannot hold it. SQLite has no NaN, so that stays text.
            Cell::Text(text) => match self {
                Self::Integer => text.parse().map_or(Value::Text(text), Value::Integer),
                Self::Real => text
                    .parse()
                    .ok()
                    .filter(|it: &f64| !it.is_nan())
                    .map_or(Value::Text(text), Value::Real),
                _ => Value::Text(text),
            },
            Cell::Number(_) | Cell::Single(_) => {
                let number = cell.as_f64().unwrap_or(f64::NAN);
                // Past 2^53, the integer is the one that the record spells.
                let spelled = || {
                    (number.abs() > MAX_SAFE_INTEGER as f64)
                        .then(|| cell.canonical().parse().ok())?
                };
                let integer = (self != Self::Real).then(|| safe_integer(number).or_else(spelled));
                integer.flatten().map_or(Value::Real(number), Value::Integer)
            }
            Cell::Json(text) => Value::Json(text),
            // A scan for SQL gives every array as text.
            Cell::Doubles(_) | Cell::Singles(_) => Value::Null,
        }
    }

    /// The value of a cell in canonical form, which is unescaped into `buffer` if need be.
    pub(crate) fn value_of<'a>(self, canonical: &'a str, buffer: &'a mut String) -> Value<'a> {
        self.value(Cell::take(canonical, buffer).map_or(Cell::Absent, |(cell, _)| cell))
    }

    /// Whether SQLite has a cell in canonical form as this value.
    pub(crate) fn is_given_as(self, canonical: &str, value: Value<'_>) -> bool {
        match self.value_of(canonical, &mut String::new()).in_sqlite() {
            Value::Integer(_) | Value::Real(_) if self == Self::Scaled(Scale::Number) => {
                value == Value::Text(canonical)
            }
            own => own == value,
        }
    }
}
