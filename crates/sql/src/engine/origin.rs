//! Where a value in a statement comes from, and what must not be done with it.

use std::sync::Arc;

use attestory_formats::Scale;
use attestory_formats::arrow::types::DataType;
use attestory_repo::{Error, Result};

use crate::tables::{Column, Kind, Table, collation};

/// A table's column, by its position.
#[derive(Clone)]
pub(super) struct ColumnOf(pub(super) Arc<Table>, pub(super) usize);

impl ColumnOf {
    pub(super) fn column(&self) -> &Column {
        &self.0.columns[self.1]
    }

    pub(super) fn place(&self) -> (String, usize) {
        (self.0.name.clone(), self.1)
    }

    pub(super) fn is_long_number(&self) -> bool {
        self.column().types.kind == Kind::Scaled(Scale::Number)
    }

    pub(super) fn is_text(&self) -> bool {
        let types = &self.column().types;
        let is_partly_text = types.kind == Kind::Mixed && types.has_any(&["string", "date"]);
        is_partly_text
            || matches!(types.kind, Kind::Text | Kind::Scaled(_)) && !self.is_long_number()
    }

    pub(super) fn has_bytes(&self) -> bool {
        let kind = self.column().types.own.as_ref().and_then(|it| it.kind.plain());
        kind.is_some_and(DataType::is_binary)
    }

    /// The scale of its dates, times or durations.
    pub(super) fn time_scale(&self) -> Option<Scale> {
        let Kind::Scaled(scale) = self.column().types.kind else { return None };
        (scale != Scale::Number).then_some(scale)
    }

    pub(super) fn misuse(&self, what: &'static str) -> Error {
        let Column { name, types, .. } = self.column();
        let own = types.own.as_ref().map(|it| it.kind.to_string()).filter(|it| it != "text");
        let (own, hint) = match (own, self.column().member(), self.time_scale()) {
            (None, Some(member), _) => {
                let (slug, column) = (self.0.slug.clone(), member.into());
                return Error::TextAsNumber { slug, column, what };
            }
            _ if types.kind == Kind::Mixed => {
                ("partly text".into(), "write cast(… as real) around it")
            }
            (Some(own), _, Some(Scale::Duration)) => {
                (own, "for its seconds, write cast(replace(…, 'PT', '') as real)")
            }
            (Some(own), _, Some(_)) => (
                own,
                "put a date or a time in single quotes, and compute with date(), julianday() or unixepoch()",
            ),
            (own, ..) => (
                own.unwrap_or("text".into()),
                "put an id in single quotes, or convert the column with cast()",
            ),
        };
        refusal(
            format!("the column {name:?} of {} is {own}, so it cannot be {what}", self.0.name),
            hint,
        )
    }

    /// Refuses to order its values by a collation that would take them for plain text. Dates sort
    /// as text does.
    pub(super) fn check_order(&self, used_collation: &str) -> Result<()> {
        let (Kind::Scaled(scale), name) = (self.column().types.kind, &self.column().name) else {
            return Ok(());
        };
        if self.column().types.is_date() || used_collation.starts_with(&collation(scale)) {
            return Ok(());
        } else if scale == Scale::Number {
            return Err(self.compared_as_text());
        }
        let problem = format!("here SQLite would order the column {name:?} as plain text");
        Err(refusal(
            problem,
            &format!("write COLLATE {} after the expression that has it", collation(scale)),
        ))
    }

    pub(super) fn compared_as_text(&self) -> Error {
        let name = &self.column().name;
        let problem = format!(
            "the column {name:?} has numbers that no double holds, and here SQLite would compare those as text"
        );
        refusal(problem, "compare the column itself, or write cast(… as real) around it")
    }
}

pub(super) fn refusal(problem: String, hint: &str) -> Error {
    Error::Query { problem, hint: Some(hint.into()) }
}

/// What a register has.
#[derive(Clone, Default)]
pub(super) enum Origin {
    #[default]
    Other,
    /// A number, and its value if the program has that.
    Number(Option<i64>),
    /// A double that was worked out from a number which no double holds.
    Rounded(ColumnOf),
    /// A parameter that is text, by its number.
    TextParameter(usize),
    Column(ColumnOf),
    /// The least or the greatest of a column's values.
    Extreme(ColumnOf),
    /// A column's value on one path and something else on another, as in `coalesce`, `CASE` and `UNION`.
    Blend(ColumnOf),
    /// The result of a function that gives text.
    Text,
    /// A literal text that is not a number.
    Words,
    Blob,
    Record(Arc<[Origin]>),
}

impl Origin {
    pub(super) fn column(&self) -> Option<&ColumnOf> {
        match self {
            Self::Column(it) | Self::Extreme(it) | Self::Blend(it) => Some(it),
            _ => None,
        }
    }

    /// What a register has where two paths meet. A column that SQLite has as text is never lost sight of.
    pub(super) fn joined(self, other: Self) -> Self {
        let as_text =
            |it: &Self| it.column().filter(|it| it.is_text() || it.is_long_number()).cloned();
        match (&self, &other) {
            (Self::Record(own), Self::Record(others)) if own.len() == others.len() => {
                let pairs = own.iter().cloned().zip(others.iter().cloned());
                Self::Record(pairs.map(|(own, other)| own.joined(other)).collect())
            }
            (Self::Column(own), Self::Column(its))
                if own.column().types.kind == its.column().types.kind =>
            {
                self
            }
            _ => as_text(&self).or(as_text(&other)).map_or(self, Self::Blend),
        }
    }

    pub(super) fn is_number(&self) -> bool {
        let is_numeric = |it: &ColumnOf| {
            matches!(it.column().types.kind, Kind::Integer | Kind::Real) || it.is_long_number()
        };
        matches!(self, Self::Number(_) | Self::Rounded(_)) || self.column().is_some_and(is_numeric)
    }
}
