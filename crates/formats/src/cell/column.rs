//! How one column's cells become JSON.

use attestory_tree::json::{Parser, Rules, write_number, write_string};

use super::{Evidence, Latitude, boolean, date, number};
use crate::advice::setting;
use crate::advise;
use crate::error::quoted;
use crate::shape::{ARRAY, BOOLEAN, DATE, INTEGER, NULL, NUMBER, OBJECT, STRING};
use crate::{DateOrder, Decimal, Fault, Place, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Number(Decimal),
    Boolean,
    Date(DateOrder),
    /// JSON of one of these types, or else text if that is among them.
    Json(u8),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    pub(crate) kind: Kind,
    pub(crate) latitude: Latitude,
    /// Whether its cells can still change how it is read, or deserve a note.
    pub(crate) is_surveyed: bool,
}

impl Column {
    pub(crate) const TEXT: Self =
        Self { kind: Kind::Text, latitude: Latitude::Known, is_surveyed: false };
    pub(crate) const NEW: Self =
        Self { kind: Kind::Text, latitude: Latitude::New, is_surveyed: true };

    /// How to read a column that a schema has, unless the schema gives it no type yet.
    pub(crate) fn of_shape(shape: &Shape, inferred: bool) -> Option<Self> {
        let kind = match shape.types & !NULL {
            0 => return None,
            DATE => Kind::Date(DateOrder::DayFirst),
            BOOLEAN => Kind::Boolean,
            _ if shape.is_only(STRING | DATE) => Kind::Text,
            _ if shape.is_only(INTEGER | NUMBER) => Kind::Number(Decimal::Point),
            _ => Kind::Json(shape.types),
        };
        let latitude = if inferred { Latitude::Known } else { Latitude::Declared };
        Some(Self { kind, latitude, is_surveyed: matches!(kind, Kind::Number(_) | Kind::Date(_)) })
    }

    /// Appends the value of a cell that is not empty. Gives its type, or 0 if there is no value.
    #[inline]
    pub(crate) fn read(
        &self,
        cell: &str,
        place: &Place,
        evidence: &mut Evidence,
        out: &mut String,
    ) -> Option<u8> {
        let is_typed =
            self.latitude > Latitude::New && !matches!(self.kind, Kind::Text | Kind::Json(_));
        let cell = if is_typed { cell.trim() } else { cell };
        if cell.is_empty() {
            return Some(0);
        }
        let plain = (self.is_surveyed).then(|| number::plain_decimals(cell)).flatten();
        if self.is_surveyed {
            evidence.weigh(cell, plain, self.latitude, place);
        }
        match self.kind {
            Kind::Text => write_string(out, cell),
            Kind::Number(decimal)
                if plain.is_some_and(|decimals| decimals == 0 || decimal == Decimal::Point) =>
            {
                out.push_str(cell);
                return Some(if plain == Some(0) { INTEGER } else { NUMBER });
            }
            Kind::Number(decimal) => {
                let number = number::read(cell, decimal, self.latitude)?;
                let start = out.len();
                write_number(out, number);
                // That 19.90 prints as 19.9 needs saying once, not every night.
                let is_padded = cell.contains('.')
                    && cell.trim_end_matches('0').trim_end_matches('.') == &out[start..];
                if self.latitude == Latitude::New || !is_padded {
                    evidence.note_printing(cell, &out[start..], place);
                }
                return Some(if number.fract() == 0.0 { INTEGER } else { NUMBER });
            }
            Kind::Boolean => {
                out.push_str(if boolean::read(cell, self.latitude)? { "true" } else { "false" });
                return Some(BOOLEAN);
            }
            Kind::Date(order) => {
                let date = date::read(cell, order, self.latitude)?;
                evidence.note_printing(cell, &date, place);
                write_string(out, &date);
                return Some(DATE);
            }
            Kind::Json(types) => {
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

    /// Why a cell could not be read.
    pub(crate) fn misfit(&self, name: &str, cell: &str) -> Fault {
        let expected = match self.kind {
            Kind::Number(_) => "a number, or not one that can be kept as it is typed",
            Kind::Boolean => "true or false",
            Kind::Date(order)
                if cell
                    .trim()
                    .split([' ', 'T'])
                    .next()
                    .is_some_and(|day| date::read(day, order, self.latitude).is_some()) =>
            {
                "a date alone, as the column's others are: it has a time of day"
            }
            Kind::Date(_) => "a date with a four-digit year",
            Kind::Json(types) if types & !(ARRAY | OBJECT | NULL) == 0 => {
                "a JSON array or object like the column's others"
            }
            _ => "of the column's type",
        };
        let fault = Fault::new("type_change", format!("{} is not {expected}", quoted(cell)))
            .in_column(name);
        match self.latitude {
            Latitude::Declared => Fault { code: "schema", ..fault },
            _ if is_placeholder(cell) => fault.remedy(advise!(
                "if it stands for no value, add {}; to make the column text, add {}",
                setting("null").of(cell.trim()),
                setting("text").of(name)
            )),
            _ => fault.remedy(advise!("to make the column text, add {}", setting("text").of(name))),
        }
    }
}

/// Whether it is one of the usual ways to write that there is no value.
pub(super) fn is_placeholder(cell: &str) -> bool {
    let words = [
        "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "nil", r"\n", "-", "--", "–", ".",
        "..", "...", "?", ":",
    ];
    words.iter().any(|word| cell.trim().eq_ignore_ascii_case(word))
}
