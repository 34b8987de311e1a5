//! Times, as they are stored: in UTC and to the millisecond, so that they sort as text.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

const MIDNIGHT: &str = "T00:00:00.000Z";

/// The time now, as Underlay writes it.
pub fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

/// When a commit's data was true, as its author claims. It is read from `2020-03-14`, which stands
/// for the start of that day in UTC, or from an RFC 3339 time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct AsOf(String);

impl AsOf {
    /// The last moment that a day or a time covers.
    pub(crate) fn end_of(text: &str) -> Option<Self> {
        Self::read(text, Time::MAX)
    }

    pub(crate) fn of_timestamp(time: Timestamp) -> Option<Self> {
        let text = format!("{time:.3}");
        // A year before 0 has a sign, and would not sort.
        text.starts_with(|c: char| c.is_ascii_digit()).then_some(Self(text))
    }

    fn read(text: &str, time_of_day: Time) -> Option<Self> {
        // The library also reads 20200314, which can be the start of a hash.
        (text.get(4..5)? == "-").then_some(())?;
        let in_utc = |day: Date| jiff::tz::Offset::UTC.to_timestamp(day.to_datetime(time_of_day));
        let time = if text.len() == 10 { text.parse().and_then(in_utc) } else { text.parse() };
        Self::of_timestamp(time.ok()?)
    }

    /// It as an ISO 8601 time in UTC.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Its day in UTC.
    pub fn day(&self) -> &str {
        &self.0[..10]
    }
}

impl FromStr for AsOf {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::read(text, Time::MIN).ok_or_else(|| {
            Error::BadArgument(format!(
                "{text:?} is not a day such as 2020-03-14, nor a time with its zone such as 2020-03-14T10:30:00Z"
            ))
        })
    }
}

impl TryFrom<String> for AsOf {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// Its day, and unless it is midnight, its time to the minute.
impl fmt::Display for AsOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.strip_suffix(MIDNIGHT) {
            Some(day) => f.write_str(day),
            None => write!(f, "{} {} UTC", self.day(), &self.0[11..16]),
        }
    }
}
