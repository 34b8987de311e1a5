//! Reads the text of a cell as a value.

mod boolean;
mod column;
mod date;
mod evidence;
mod number;

pub(crate) use boolean::read_privacy;
pub(crate) use column::{Column, Kind};
pub(crate) use evidence::{Conventions, Evidence};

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

/// Whether a double holds the value of a number that is written with a point.
#[cfg(feature = "parquet")]
pub(crate) fn is_exact_number(text: &str) -> bool {
    number::read(text, crate::Decimal::Point, Latitude::New).is_some()
}
