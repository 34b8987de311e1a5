//! How one column's cells become JSON.

use arrow_schema::DataType;
use attestory_tree::json::{
    Cell, MAX_SAFE_INTEGER, Parser, Rules, canonical, parse, write_number, write_string,
};
use serde_json::Value;

use super::{Evidence, Latitude, boolean, date, number};
use crate::advice::setting;
use crate::error::quoted;
use crate::shape::{ARRAY, BOOLEAN, DATE, INTEGER, NULL, NUMBER, OBJECT, STRING};
use crate::{DateOrder, Decimal, Fault, Kind, Place, Shape, advise};

/// How a column's cells are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Text,
    Number(Decimal),
    Boolean,
    Date(DateOrder),
    /// JSON of one of these types, or else text if that is among them.
    Json(u8),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    pub(crate) syntax: Syntax,
    pub(crate) latitude: Latitude,
    /// Whether its cells can still change how it is read, or deserve a note.
    pub(crate) is_surveyed: bool,
    /// Whether it is in the key, where no text stands for a missing value.
    pub(crate) is_key: bool,
    /// Whether earlier files have settled its decimal mark, or the order of its dates.
    pub(crate) is_settled: bool,
    /// Whether all its numbers so far have been whole.
    pub(super) is_whole: bool,
    /// The kind that each value is brought into, where its JSON alone would not give that.
    pub(crate) kept: Option<Kind>,
}

impl Column {
    pub(crate) const TEXT: Self = Self::new(Syntax::Text, Latitude::Known);
    pub(crate) const NEW: Self = Self::new(Syntax::Text, Latitude::New);

    const fn new(syntax: Syntax, latitude: Latitude) -> Self {
        let is_surveyed = matches!(
            (syntax, latitude),
            (Syntax::Number(_) | Syntax::Date(_), _) | (_, Latitude::New)
        );
        Self {
            syntax,
            latitude,
            is_surveyed,
            is_key: false,
            is_settled: false,
            is_whole: false,
            kept: None,
        }
    }

    /// How to read a column that a schema has, unless the schema gives it no type yet.
    pub(crate) fn of_shape(shape: &Shape, inferred: bool) -> Option<Self> {
        let syntax = match shape.types & !NULL {
            0 => return None,
            DATE => Syntax::Date(DateOrder::DayFirst),
            BOOLEAN => Syntax::Boolean,
            _ if shape.is_only(STRING | DATE) => Syntax::Text,
            _ if shape.is_only(INTEGER | NUMBER) => Syntax::Number(Decimal::Point),
            _ => Syntax::Json(shape.types),
        };
        let latitude = if inferred { Latitude::Known } else { Latitude::Declared };
        Some(Self { is_whole: inferred && shape.is_only(INTEGER), ..Self::new(syntax, latitude) })
    }

    /// How to read cells into a column of this kind.
    pub(crate) fn of_kind(kind: &Kind) -> Self {
        let syntax = match kind.plain() {
            Some(plain) if plain.is_numeric() => Syntax::Number(Decimal::Point),
            Some(DataType::Boolean) => Syntax::Boolean,
            Some(DataType::Date32) => Syntax::Date(DateOrder::DayFirst),
            None if *kind != Kind::Uuid => Syntax::Json(u8::MAX),
            _ => Syntax::Text,
        };
        Self { kept: Some(kind.clone()), ..Self::new(syntax, Latitude::Known) }
    }

    /// Like [`read`](Self::read), but it gives the value as a cell, which may be in either buffer.
    #[inline]
    pub(crate) fn read_cell<'a>(
        &mut self,
        cell: &'a str,
        place: &Place,
        evidence: &mut Evidence,
        [json, unescaped]: &'a mut [String; 2],
    ) -> Option<(u8, Cell<'a>)> {
        if self.syntax == Syntax::Text && self.kept.is_none() {
            if self.is_surveyed {
                evidence.weigh(cell, number::plain_decimals(cell), self.latitude, place);
            }
            return Some((STRING, Cell::Text(cell)));
        }
        json.clear();
        match self.read(cell, place, evidence, json)? {
            0 => Some((0, Cell::Absent)),
            types => Cell::take(json, unescaped).map(|(value, _)| (types, value)),
        }
    }

    /// Appends the value of a cell that is not empty. Gives its type, or 0 if there is no value.
    #[inline]
    pub(crate) fn read(
        &mut self,
        cell: &str,
        place: &Place,
        evidence: &mut Evidence,
        out: &mut String,
    ) -> Option<u8> {
        let is_typed = match &self.kept {
            Some(kind) => *kind.stored() != Kind::TEXT && *kind != Kind::Json,
            None => !matches!(self.syntax, Syntax::Text | Syntax::Json(_)),
        };
        let cell = if is_typed && self.latitude > Latitude::New { cell.trim() } else { cell };
        if cell.is_empty() {
            return Some(0);
        }
        let plain = (self.is_surveyed).then(|| number::plain_decimals(cell)).flatten();
        if self.is_surveyed {
            evidence.weigh(cell, plain, self.latitude, place);
        }
        let types = match self.kept {
            None => self.read_plain(cell, plain, place, evidence, out),
            Some(_) => self.read_kept(cell, out),
        };
        types.or_else(|| (is_typed && !self.is_key && is_mark(cell)).then_some(0))
    }

    #[inline]
    fn read_plain(
        &mut self,
        cell: &str,
        plain: Option<usize>,
        place: &Place,
        evidence: &mut Evidence,
        out: &mut String,
    ) -> Option<u8> {
        match self.syntax {
            Syntax::Text => write_string(out, cell),
            Syntax::Number(decimal)
                if plain.is_some_and(|decimals| decimals == 0 || decimal == Decimal::Point) =>
            {
                out.push_str(cell);
                return Some(if plain == Some(0) { INTEGER } else { NUMBER });
            }
            Syntax::Number(decimal) => {
                return self.read_number(cell, decimal, place, evidence, out);
            }
            Syntax::Boolean => {
                out.push_str(if boolean::read(cell, self.latitude)? { "true" } else { "false" });
                return Some(BOOLEAN);
            }
            Syntax::Date(order) => {
                let date = date::read(cell, order, self.latitude)?;
                evidence.note_printing(cell, &date, place);
                write_string(out, &date);
                return Some(DATE);
            }
            Syntax::Json(types) => {
                let mut parser = Parser::default();
                let json =
                    parser.parse(cell, Rules::Data).ok().filter(|json| json.as_str().is_none());
                let mut shape = Shape::default();
                json.inspect(|&json| shape.observe(json, place));
                match json.filter(|_| shape.types & !(types | ((types & INTEGER) << 1)) == 0) {
                    Some(json) => json.write_canonical(out),
                    None => (types & (STRING | DATE) != 0).then(|| write_string(out, cell))?,
                }
            }
        }
        Some(STRING)
    }

    fn read_number(
        &mut self,
        cell: &str,
        decimal: Decimal,
        place: &Place,
        evidence: &mut Evidence,
        out: &mut String,
    ) -> Option<u8> {
        let (number, is_integer) = number::read(cell, decimal, self.latitude).or_else(|| {
            // An integer that no double holds can still be one of the column's.
            let literal =
                number::literal(cell, decimal, self.latitude).filter(|_| self.is_whole)?;
            Some((literal.parse::<i64>().ok()? as f64, true))
        })?;
        if !number.is_finite()
            || self.is_whole && is_integer && number.abs() > MAX_SAFE_INTEGER as f64
        {
            self.kept =
                Some(Kind::Plain(if self.is_whole { DataType::Int64 } else { DataType::Float64 }));
            return self.read_kept(cell, out);
        }
        let start = out.len();
        write_number(out, number);
        // That 19.90 prints as 19.9 needs saying once, not every night.
        let is_padded =
            cell.contains('.') && cell.trim_end_matches('0').trim_end_matches('.') == &out[start..];
        if self.latitude == Latitude::New || !is_padded {
            evidence.note_printing(cell, &out[start..], place);
        }
        // In a new column, 4.0 shows that the numbers can have fractions.
        let is_whole =
            if self.latitude == Latitude::New { is_integer } else { number.fract() == 0.0 };
        Some(if is_whole { INTEGER } else { NUMBER })
    }

    fn read_kept(&mut self, cell: &str, out: &mut String) -> Option<u8> {
        let mut value = match self.syntax {
            Syntax::Text => cell.into(),
            Syntax::Number(decimal) => number::literal(cell, decimal, self.latitude)?.into(),
            Syntax::Boolean => boolean::read(cell, self.latitude)?.into(),
            Syntax::Date(order) => date::read(cell, order, self.latitude)?.into(),
            Syntax::Json(_) => {
                parse(cell, Rules::Data).ok().filter(|it| !it.is_string()).unwrap_or(cell.into())
            }
        };
        self.kept.as_mut()?.take(&mut value)?;
        out.push_str(&canonical(&value));
        Some(match value {
            Value::Bool(_) => BOOLEAN,
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => INTEGER,
            Value::Number(_) => NUMBER,
            _ if matches!(self.syntax, Syntax::Date(_)) => DATE,
            _ => STRING,
        })
    }

    /// Why a cell could not be read.
    pub(crate) fn misfit(&self, name: &str, cell: &str) -> Fault {
        let fault = |problem: String| {
            Fault::new("type_change", format!("{} {problem}", quoted(cell))).in_column(name)
        };
        if let Some((problem, other)) = self.other_way(cell.trim()) {
            return fault(problem.into()).remedy(advise!(
                "correct it, or if the whole column is now written that way, add {}",
                other
            ));
        }
        let has_day = |order| {
            cell.trim()
                .split([' ', 'T'])
                .next()
                .is_some_and(|day| date::read(day, order, self.latitude).is_some())
        };
        let expected = match (self.syntax, &self.kept) {
            (Syntax::Number(_), _) => "a number, or not one that can be kept as it is typed".into(),
            (Syntax::Boolean, _) => "true or false".into(),
            (Syntax::Date(order), _) if has_day(order) => {
                "a date alone, as the column's others are: it has a time of day".into()
            }
            (Syntax::Date(_), _) => "a date with a four-digit year".into(),
            (_, Some(kind)) => format!("of the column's type, {kind}"),
            (Syntax::Json(types), _) if types & !(ARRAY | OBJECT | NULL) == 0 => {
                "a JSON array or object like the column's others".into()
            }
            _ => "of the column's type".into(),
        };
        let fault = fault(format!("is not {expected}"));
        match self.latitude {
            Latitude::Declared => Fault { code: "schema", ..fault },
            _ => fault.remedy(advise!("to make the column text, add {}", setting("text").of(name))),
        }
    }

    /// If a cell is written in the other way than the column is read, says so, with the setting for that way.
    fn other_way(&self, cell: &str) -> Option<(&'static str, crate::advice::Setting)> {
        let is_number = |decimal| number::read(cell, decimal, self.latitude).is_some();
        let is_date = |order| date::read(cell, order, self.latitude).is_some();
        Some(match self.syntax {
            Syntax::Number(Decimal::Point)
                if is_number(Decimal::Comma) && !is_number(Decimal::Point) =>
            {
                (
                    "has a decimal comma, and the column has a decimal point",
                    setting("decimal").of("comma"),
                )
            }
            Syntax::Number(Decimal::Comma)
                if is_number(Decimal::Point) && !is_number(Decimal::Comma) =>
            {
                (
                    "has a decimal point, and the column has a decimal comma",
                    setting("decimal").of("point"),
                )
            }
            Syntax::Date(DateOrder::DayFirst) if is_date(DateOrder::MonthFirst) => (
                "has the month first, and the column has the day first",
                setting("dates").of("mdy"),
            ),
            Syntax::Date(DateOrder::MonthFirst) if is_date(DateOrder::DayFirst) => (
                "has the day first, and the column has the month first",
                setting("dates").of("dmy"),
            ),
            _ => return None,
        })
    }
}

/// Whether it is one of the usual marks for a missing value.
pub(crate) fn is_mark(cell: &str) -> bool {
    let marks = [
        "na", "n/a", "#n/a", "n.a.", "<na>", "null", "none", "nil", r"\n", "-", "--", "–", ".",
        "..", "...", "?", ":",
    ];
    marks.iter().any(|mark| cell.trim().eq_ignore_ascii_case(mark))
}
