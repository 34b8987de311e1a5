//! Reads a stored column's values again as another type, by the rules for the cells of a file.

use std::str::FromStr;

use arrow_schema::DataType;
use attestory_tree::json::{Rules, canonical, parse};
use serde_json::Value;

use super::{Column, Conventions, Evidence, Latitude, Syntax};
use crate::error::quoted;
use crate::{Fault, Habits, Kind, Place, Problem, ReadOptions};

/// A type that a stored column can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wanted {
    /// Integers of 64 bits.
    Integer,
    /// Doubles.
    Number,
    /// Dates.
    Date,
    /// Text.
    Text,
}

impl Wanted {
    /// Each by its name.
    pub const NAMES: [&str; 4] = ["integer", "number", "date", "text"];

    /// The kind of such a column.
    pub fn kind(self) -> Kind {
        Kind::Plain(
            [DataType::Int64, DataType::Float64, DataType::Date32, DataType::Utf8][self as usize]
                .clone(),
        )
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = [Self::Integer, Self::Number, Self::Date, Self::Text]
            .into_iter()
            .zip(Self::NAMES)
            .find(|it| it.1 == name);
        found
            .map(|it| it.0)
            .ok_or_else(|| format!("a column's type is one of {}", Self::NAMES.join(", ")))
    }
}

/// Give it every value to [weigh](Self::weigh), then [settle](Self::settle) it, and then [read](Self::read) each.
pub struct ColumnReader {
    name: String,
    wanted: Wanted,
    column: Column,
    evidence: Evidence,
}

impl ColumnReader {
    /// A reader of the column of this name.
    pub fn new(name: &str, wanted: Wanted, is_key: bool) -> Self {
        let mut column = Column::of_kind(&wanted.kind());
        (column.latitude, column.is_key) = (Latitude::Declared, is_key);
        Self { name: name.into(), wanted, column, evidence: Evidence::default() }
    }

    /// Notes what a value shows of the column's decimal mark, or of the order of its dates.
    pub fn weigh(&mut self, value: &Value, place: impl FnOnce() -> Place) {
        if let Some(cell) = value.as_str().filter(|_| self.column.is_surveyed) {
            self.column.read(cell, &place(), &mut self.evidence, &mut String::new());
        }
    }

    /// Decides how the cells are written, unless neither they nor the options say.
    pub fn settle(&mut self, options: &ReadOptions) -> Result<(), Problem> {
        let (column, ambiguity) =
            self.evidence.decide(&self.name, &self.column, Conventions::default(), options);
        self.column = Column { is_surveyed: false, ..column };
        ambiguity.map_or(Ok(()), Err)
    }

    /// A value in the new type. There is none for a mark such as `NA`.
    pub fn read(&mut self, value: &Value) -> Result<Option<Value>, Fault> {
        let (kind, mut text) = (self.wanted.kind(), String::new());
        let cell = value.as_str().map_or_else(|| canonical(value), String::from);
        self.column.kept = Some(kind.clone());
        let read = match value {
            Value::Null => Some(Some(Value::Null)),
            _ if self.wanted == Wanted::Text => Some(Some(cell.as_str().into())),
            Value::String(_) => {
                let types =
                    self.column.read(&cell, &Place::default(), &mut self.evidence, &mut text);
                types.map(|_| parse(&text, Rules::Stored).ok())
            }
            _ => {
                let mut value = value.clone();
                self.column.kept.as_mut().and_then(|it| it.take(&mut value)).map(|()| Some(value))
            }
        };
        read.filter(|_| self.column.kept.as_ref() == Some(&kind)).ok_or_else(|| {
            let fault =
                Fault::new("type_change", format!("{} cannot be kept as {kind}", quoted(&cell)));
            fault.in_column(&self.name).hint("correct that value or empty it, and try again")
        })
    }

    /// Records how the cells were read, so that later files are read alike. `origin` is the column's first name.
    pub fn teach(&self, habits: &mut Habits, origin: &str) {
        habits.declared.remove(origin);
        match self.column.syntax {
            Syntax::Date(order) if self.evidence.shows_order() => {
                _ = habits.dates.insert(origin.into(), order)
            }
            Syntax::Number(_) => _ = habits.declared.insert(origin.into()),
            _ => {}
        }
    }
}
