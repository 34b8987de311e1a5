//! Compares by value what records have as text.

use std::cmp::Ordering;

use arrow_schema::DataType;

use super::number::Digits;
use super::{Kind, time};

/// A kind of value whose spellings do not sort as text does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Numbers of any length.
    Number,
    /// Dates, with or without times of day. One with no offset is taken to be in UTC.
    Moment,
    /// Times of day.
    Clock,
    /// Durations.
    Duration,
}

impl Scale {
    /// Every scale.
    pub const ALL: [Self; 4] = [Self::Number, Self::Moment, Self::Clock, Self::Duration];

    /// The scale of a kind of dates, times or durations.
    pub fn of_time(kind: &Kind) -> Option<Self> {
        match kind.plain()? {
            DataType::Timestamp(..) | DataType::Date32 => Some(Self::Moment),
            DataType::Time32(_) | DataType::Time64(_) => Some(Self::Clock),
            DataType::Duration(_) => Some(Self::Duration),
            _ => None,
        }
    }

    /// What its values are, in words.
    pub fn noun(self) -> &'static str {
        ["number", "time", "time of day", "duration"][self as usize]
    }

    /// A double that is the same for any two values that are equal.
    pub fn roughly(self, text: &str) -> Option<f64> {
        if self == Self::Number { text.parse().ok() } else { Some(self.nanos(text)? as f64) }
    }

    /// A time or a duration in nanoseconds.
    pub fn nanos(self, text: &str) -> Option<i128> {
        match self {
            Self::Number => None,
            Self::Moment => start_of_period(text),
            Self::Clock => time::read_clock(text),
            Self::Duration => time::read_duration(text),
        }
    }

    /// Orders two values, or gives the text that is not one.
    pub fn compare<'a>(self, left: &'a str, right: &'a str) -> Result<Ordering, &'a str> {
        match self {
            Self::Number => {
                Ok(Digits::of(left).ok_or(left)?.compare(&Digits::of(right).ok_or(right)?))
            }
            Self::Moment if are_spelled_alike(left, right) => Ok(left.cmp(right)),
            _ => Ok(self.nanos(left).ok_or(left)?.cmp(&self.nanos(right).ok_or(right)?)),
        }
    }
}

/// Whether two moments have their digits in the same places, and no offset. They then sort as text.
fn are_spelled_alike(left: &str, right: &str) -> bool {
    let is_alike = |(at, (a, b)): (usize, (u8, u8))| {
        a.is_ascii_digit() && b.is_ascii_digit() || a == b && a != b'+' && (a != b'-' || at < 10)
    };
    left.len() == right.len() && left.bytes().zip(right.bytes()).enumerate().all(is_alike)
}

/// A year or a month stands for its first moment.
fn start_of_period(text: &str) -> Option<i128> {
    let whole = match text.len() {
        4 => time::read_moment(&format!("{text}-01-01")),
        7 => time::read_moment(&format!("{text}-01")),
        _ => time::read_moment(text),
    };
    Some(whole?.0)
}
