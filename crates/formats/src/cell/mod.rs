//! Reads the text of a cell as a value.

mod boolean;
mod column;
mod date;
mod evidence;
mod number;
mod retype;

pub(crate) use boolean::read_privacy;
pub(crate) use column::{Column, Syntax, is_mark};
pub(crate) use evidence::{Conventions, Evidence};
pub use retype::{ColumnReader, Wanted};

/// How readily a cell is taken for something other than text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Latitude {
    /// The column has no type yet, so only spellings that can hardly be anything else count.
    New,
    /// The column's type was inferred earlier, so other spellings of it count too.
    Known,
    /// The user's schema gives the type, so a plus sign or leading zeros can go as well.
    Declared,
}

/// Whether a cell is a number, a date or a boolean, in any way of writing those.
pub(crate) fn is_typed(cell: &str) -> bool {
    use crate::{DateOrder, Decimal};
    [Decimal::Point, Decimal::Comma]
        .iter()
        .any(|&it| number::read(cell, it, Latitude::New).is_some())
        || [DateOrder::DayFirst, DateOrder::MonthFirst]
            .iter()
            .any(|&it| date::read(cell, it, Latitude::New).is_some())
        || boolean::read(cell, Latitude::New).is_some()
}
