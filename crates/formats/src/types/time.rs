//! Dates, times and durations as records spell them, in ISO 8601. A spelling is the same in every
//! unit and every zone, so widening a column's unit changes no record.

use std::fmt::Write;

use arrow_schema::{DataType, TimeUnit};
use attestory_store::{Moment, Spelling};
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time, date};
use jiff::fmt::temporal::Pieces;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// How many nanoseconds one step of a type is.
pub(crate) fn step(kind: &DataType) -> i128 {
    use DataType::*;
    match kind {
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        },
        _ => DAY,
    }
}

/// The nanoseconds since 1970, and whether the text gives its offset from UTC.
pub(super) fn read_moment(text: &str) -> Option<(i128, bool)> {
    // The library also reads a date with no hyphens, and takes a leap second for the one before.
    (text.get(4..5) == Some("-") && !text.contains(":60")).then_some(())?;
    let pieces = Pieces::parse(text).ok()?;
    let since = pieces.date().to_datetime(pieces.time().unwrap_or_default()).duration_since(EPOCH);
    let offset = pieces.to_numeric_offset().map(|it| i128::from(it.seconds()) * SECOND);
    Some((since.as_nanos() - offset.unwrap_or(0), offset.is_some()))
}

/// The nanoseconds since midnight.
pub(super) fn read_clock(text: &str) -> Option<i128> {
    // The library would pass over a date before the time, and an offset after it.
    let is_clock =
        text.get(2..3) == Some(":") && !text.contains(['+', '-']) && !text.contains(":60");
    Some(
        text.parse::<Time>().ok().filter(|_| is_clock)?.duration_since(Time::midnight()).as_nanos(),
    )
}

pub(super) fn read_duration(text: &str) -> Option<i128> {
    if text == "P0D" { Some(0) } else { Some(text.parse::<SignedDuration>().ok()?.as_nanos()) }
}

/// A value of this type in nanoseconds. A time with a zone is never taken for one without, nor the reverse.
pub(super) fn read(kind: &DataType, text: &str) -> Option<i128> {
    let needs_zone = matches!(kind, DataType::Timestamp(_, Some(_)));
    match kind {
        DataType::Time32(_) | DataType::Time64(_) => read_clock(text),
        DataType::Duration(_) => read_duration(text),
        _ => read_moment(text).filter(|it| it.1 == needs_zone).map(|it| it.0),
    }
}

/// Appends a value of this type. Fails for a year outside 0 to 9999, or a time of day past the day's end.
pub(super) fn write(kind: &DataType, nanos: i128, out: &mut String) -> Option<()> {
    match kind {
        DataType::Time32(_) | DataType::Time64(_) => write_clock(nanos, out),
        DataType::Duration(_) if nanos == 0 => out.write_str("P0D").ok(),
        DataType::Duration(_) => {
            let seconds = format!("{}.{:09}", nanos.abs() / SECOND, nanos.abs() % SECOND);
            let seconds = seconds.trim_end_matches('0').trim_end_matches('.');
            write!(out, "{}PT{seconds}S", if nanos < 0 { "-" } else { "" }).ok()
        }
        _ => {
            let seconds = nanos.div_euclid(SECOND).try_into().ok()?;
            Moment { seconds, nanos: nanos.rem_euclid(SECOND) as u32 }.write(spelling(kind), out)
        }
    }
}

/// A time with no zone is as spreadsheets and databases write it. Any other is in UTC.
pub(crate) fn spelling(kind: &DataType) -> Spelling {
    match kind {
        DataType::Timestamp(_, None) => Spelling::Spaced,
        DataType::Timestamp(_, Some(_)) => Spelling::Utc,
        _ => Spelling::Date,
    }
}

fn write_clock(nanos: i128, out: &mut String) -> Option<()> {
    let nanos = u64::try_from(nanos).ok().filter(|_| nanos < DAY)?;
    let (seconds, fraction) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
    write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60).ok()?;
    match fraction {
        0 => Ok(()),
        _ if fraction % 1_000_000 == 0 => write!(out, ".{:03}", fraction / 1_000_000),
        _ if fraction % 1_000 == 0 => write!(out, ".{:06}", fraction / 1_000),
        _ => write!(out, ".{fraction:09}"),
    }
    .ok()
}

/// The spelling of a value for a column of this type, whose unit it makes finer if need be. A column of
/// dates takes no time of day, since each of its records would then need another spelling.
pub(super) fn take(kind: &mut DataType, text: &str) -> Option<String> {
    use TimeUnit::*;
    let (nanos, mut spelled) = (read(kind, text)?, String::new());
    for unit in [Millisecond, Microsecond, Nanosecond] {
        if nanos % step(kind) != 0 {
            let finer = match &*kind {
                DataType::Timestamp(_, zone) => DataType::Timestamp(unit, zone.clone()),
                DataType::Duration(_) => DataType::Duration(unit),
                DataType::Date32 => return None,
                _ if unit == Millisecond => DataType::Time32(unit),
                _ => DataType::Time64(unit),
            };
            *kind = std::cmp::min_by_key(kind.clone(), finer, step);
        }
    }
    i64::try_from(nanos / step(kind)).ok()?;
    write(kind, nanos, &mut spelled).map(|()| spelled)
}
