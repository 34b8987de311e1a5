//! Dates, times and durations.

use super::is_space;

/// Splits `text` after the number that its first `length` digits make.
fn digits(text: &str, length: usize) -> Option<(i32, &str)> {
    let (digits, rest) = text.split_at_checked(length)?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then_some((digits.parse().ok()?, rest))
}

pub(super) fn is_date(text: &str) -> bool {
    let check = || {
        let (year, rest) = digits(text, 4)?;
        let (month, rest) = digits(rest.strip_prefix('-')?, 2)?;
        let (day, rest) = digits(rest.strip_prefix('-')?, 2)?;
        let days = match month {
            2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => 0,
        };
        Some(rest.is_empty() && (1..=days).contains(&day))
    };
    check() == Some(true)
}

pub(super) fn is_time(text: &str, needs_zone: bool) -> bool {
    let check = || {
        let (hour, rest) = digits(text, 2)?;
        let (minute, rest) = digits(rest.strip_prefix(':')?, 2)?;
        let rest = rest.strip_prefix(':')?;
        let (second, zone) = rest.split_at(rest.find(['z', 'Z', '+', '-']).unwrap_or(rest.len()));
        (is_whole_match!(second, r"\d\d(\.\d+)?") && !(needs_zone && zone.is_empty()))
            .then_some(())?;
        // Read as a double, so a fraction very near the next second counts as that second.
        let second: f64 = second.parse().ok()?;
        let (zone_hours, zone_minutes) = offset(zone)?;
        if hour < 24 && minute < 60 && second < 60.0 {
            return Some(true);
        }
        // Anything else passes if it falls in the last minute of a day in UTC.
        let utc_minute = minute - zone_minutes;
        let utc_hour = hour - zone_hours - i32::from(utc_minute < 0);
        Some(matches!((utc_hour, utc_minute), (23 | -1, 59 | -1)) && second < 61.0)
    };
    check() == Some(true)
}

/// A zone's hours and minutes, both signed. Its minutes and its colon are optional.
fn offset(zone: &str) -> Option<(i32, i32)> {
    if matches!(zone, "" | "z" | "Z") {
        return Some((0, 0));
    }
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    let (hours, rest) = digits(zone.strip_prefix(['+', '-'])?, 2)?;
    let (minutes, rest) = match rest {
        "" => (0, ""),
        _ => digits(rest.strip_prefix(':').unwrap_or(rest), 2)?,
    };
    (rest.is_empty() && hours < 24 && minutes < 60).then_some((sign * hours, sign * minutes))
}

pub(super) fn is_date_time(text: &str, needs_zone: bool) -> bool {
    text.split_once(|c| matches!(c, 't' | 'T') || is_space(c))
        .is_some_and(|(date, time)| is_date(date) && is_time(time, needs_zone))
}

/// Any unit may be left out, and the letters are capitals.
pub(super) fn is_duration(text: &str) -> bool {
    const DATE: &str = r"(\d+Y)?(\d+M)?(\d+D)?";
    const TIME: &str = r"(\d+H)?(\d+M)?(\d+S)?";
    !text.ends_with(['P', 'T']) && is_whole_match!(text, r"(?-i)P(\d+W|{DATE}(T{TIME})?)")
}
