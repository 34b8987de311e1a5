//! Values and rows, as tables and queries give them.

use std::ops::Range;

use attestory_formats::ColumnType;
use attestory_repo::Result;
use attestory_tree::json::{MAX_SAFE_INTEGER, Rules, canonical, parse, write_string};
use rusqlite::Statement;
use rusqlite::types::ValueRef;

/// One value of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// SQL's `NULL`. A field that is absent or `null` is this.
    Null,
    /// A value that comes straight from a column of booleans. Within a query it is 0 or 1.
    Bool(bool),
    /// An integer.
    Integer(i64),
    /// A double.
    Real(f64),
    /// Text. A blob is given as its hex digits.
    Text(&'a str),
    /// The JSON of a value that comes straight from a column of arrays or objects.
    Json(&'a str),
}

impl<'a> From<Value<'a>> for ValueRef<'a> {
    fn from(value: Value<'a>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Integer(flag.into()),
            Value::Integer(number) => Self::Integer(number),
            Value::Real(number) => Self::Real(number),
            Value::Text(text) | Value::Json(text) => Self::Text(text.as_bytes()),
        }
    }
}

impl Value<'_> {
    /// As SQLite has it, which knows neither booleans nor JSON.
    #[inline]
    pub(crate) fn in_sqlite(self) -> Self {
        match self {
            Self::Bool(flag) => Self::Integer(flag.into()),
            Self::Json(text) => Self::Text(text),
            other => other,
        }
    }

    /// As a record has it: a number that JSON cannot hold is text.
    pub(crate) fn to_record_value(self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(flag) => flag.into(),
            Self::Integer(number) if number.unsigned_abs() <= MAX_SAFE_INTEGER => number.into(),
            Self::Real(number) if number.is_finite() => number.into(),
            Self::Json(text) => parse(text, Rules::Stored).unwrap_or_else(|_| text.into()),
            other => other.to_string().into(),
        }
    }

    /// Appends it as JSON. An infinity is text, as it is in a record.
    pub fn write_json(self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Text(text) => write_string(out, text),
            Self::Real(number) if !number.is_finite() => write_string(out, &self.to_string()),
            other => out.push_str(&other.to_string()),
        }
    }
}

/// Its plain text, which is empty for a null.
impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Null => Ok(()),
            Self::Bool(flag) => flag.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Real(number) if number.is_finite() => f.write_str(&canonical(&number.into())),
            Self::Real(number) => number.fmt(f),
            Self::Text(text) | Self::Json(text) => f.write_str(text),
        }
    }
}

/// Takes what statements give, as it comes.
pub trait Results {
    /// Whether it takes a result that has read private records, from a query that does not read
    /// their column `_private`. A file or a frame should do so only when it is asked to.
    fn takes_private(&self) -> bool {
        true
    }

    /// A result starts. Its columns' names are distinct.
    fn start(&mut self, columns: &[String]) -> Result<()>;

    /// Before its rows, the type of each column that comes straight from a table.
    fn declare(&mut self, _types: &[Option<ColumnType>]) {}

    /// Follows [`declare`](Self::declare). It says of each column whether all its values are stored ones, which fit its type.
    fn mark_stored(&mut self, _are_stored: &[bool]) {}

    /// Its next row.
    fn row(&mut self, row: &Row) -> Result<()>;

    /// It has no more rows.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A row that owns its values.
#[derive(Clone, Debug, Default)]
pub struct Row {
    slots: Vec<Slot>,
    text: String,
}

#[derive(Clone, Debug)]
enum Slot {
    Plain(Value<'static>),
    Text(Range<usize>),
    Json(Range<usize>),
}

impl Row {
    /// The value at a position, or a null past the end.
    #[inline]
    pub fn get(&self, position: usize) -> Value<'_> {
        match self.slots.get(position) {
            Some(Slot::Plain(value)) => *value,
            Some(Slot::Text(range)) => Value::Text(&self.text[range.clone()]),
            Some(Slot::Json(range)) => Value::Json(&self.text[range.clone()]),
            None => Value::Null,
        }
    }

    /// Its values.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        (0..self.slots.len()).map(|position| self.get(position))
    }

    /// Appends it as a JSON object with these names.
    pub fn write_json(&self, names: &[String], out: &mut String) {
        out.push('{');
        for (position, (name, value)) in names.iter().zip(self.values()).enumerate() {
            out.extend((position > 0).then_some(','));
            write_string(out, name);
            out.push(':');
            value.write_json(out);
        }
        out.push('}');
    }

    pub(crate) fn clear(&mut self) {
        self.slots.clear();
        self.text.clear();
    }

    #[inline]
    pub(crate) fn push(&mut self, value: Value<'_>) {
        let mut keep = |text: &str| {
            self.text.push_str(text);
            self.text.len() - text.len()..self.text.len()
        };
        self.slots.push(match value {
            Value::Null => Slot::Plain(Value::Null),
            Value::Bool(flag) => Slot::Plain(Value::Bool(flag)),
            Value::Integer(number) => Slot::Plain(Value::Integer(number)),
            Value::Real(number) => Slot::Plain(Value::Real(number)),
            Value::Text(text) => Slot::Text(keep(text)),
            Value::Json(text) => Slot::Json(keep(text)),
        });
    }
}

/// The values of a text's parameters.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    names: Vec<String>,
    values: Row,
}

impl Parameters {
    /// Gives a value to `:name`, `$name` and `@name`. The name of a `?` is its number in its statement, from 1.
    pub fn set(&mut self, name: &str, value: Value<'_>) {
        self.names.push(name.trim_start_matches([':', '$', '@', '?']).into());
        self.values.push(value);
    }

    /// The value of a statement's parameter at a position, from 1.
    pub(crate) fn get(&self, statement: &Statement<'_>, position: usize) -> Option<Value<'_>> {
        let name =
            statement.parameter_name(position).map_or(position.to_string(), |it| it[1..].into());
        Some(self.values.get(self.names.iter().rposition(|it| *it == name)?))
    }
}

/// Results that refuse private records which the query does not mark.
pub struct NoUnmarkedPrivate<'a>(pub &'a mut dyn Results);

impl Results for NoUnmarkedPrivate<'_> {
    fn takes_private(&self) -> bool {
        false
    }

    fn start(&mut self, columns: &[String]) -> Result<()> {
        self.0.start(columns)
    }

    fn declare(&mut self, types: &[Option<ColumnType>]) {
        self.0.declare(types);
    }

    fn mark_stored(&mut self, are_stored: &[bool]) {
        self.0.mark_stored(are_stored);
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        self.0.row(row)
    }

    fn finish(&mut self) -> Result<()> {
        self.0.finish()
    }
}
