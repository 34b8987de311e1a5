//! Dates and times, in the spellings that can be stored as numbers.
//!
//! ```text
//! moments = u8 spelling, step, integers, integers
//! ```
//!
//! The first list has the seconds since 1970, divided by the step. The second has the nanoseconds.

use jiff::SignedDuration;
use jiff::civil::{Date, date};

use super::integers::{put_integers, take_integers};
use super::part::Part;
use crate::wire::{Reader, put_count};

const EPOCH: Date = date(1970, 1, 1);
const DAY: i64 = 86_400;

/// How a moment is written. A fraction of a second has as few as it can of 3, 6 and 9 digits.
/// The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `2026-01-31`
    Date = 0,
    /// `2026-01-31 23:59:00`
    Spaced = 1,
    /// `2026-01-31T23:59:00Z`
    Utc = 2,
    /// `2026-01-31T23:59:00`
    Joined = 3,
}

/// A time in the years 0 to 9999.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// Since the start of 1970.
    pub seconds: i64,
    /// Since the start of that second.
    pub nanos: u32,
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    digits
        .iter()
        .try_fold(0, |sum, it| it.is_ascii_digit().then(|| 10 * sum + u32::from(it - b'0')))
}

#[inline]
fn put_digits(digits: &mut [u8], mut number: u32) {
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
}

impl Moment {
    /// Reads a text that [writing](Self::write) the moment gives back.
    #[inline]
    pub fn parse(text: &str) -> Option<(Self, Spelling)> {
        let (day, rest) = text.as_bytes().split_first_chunk::<10>()?;
        (day[4] == b'-' && day[7] == b'-').then_some(())?;
        let day = Date::new(
            number(&day[..4])? as i16,
            number(&day[5..7])? as i8,
            number(&day[8..])? as i8,
        );
        let midnight = day.ok()?.duration_since(EPOCH).as_secs();
        let (spelling, clock) = match rest {
            [] => return Some((Self { seconds: midnight, nanos: 0 }, Spelling::Date)),
            [b' ', clock @ ..] => (Spelling::Spaced, clock),
            [b'T', clock @ .., b'Z'] => (Spelling::Utc, clock),
            [b'T', clock @ ..] => (Spelling::Joined, clock),
            _ => return None,
        };
        let (clock, fraction) = clock.split_first_chunk::<8>()?;
        let (hour, minute, second) =
            (number(&clock[..2])?, number(&clock[3..5])?, number(&clock[6..])?);
        (clock[2] == b':' && clock[5] == b':' && hour < 24 && minute < 60 && second < 60)
            .then_some(())?;
        let nanos = match fraction {
            [] => 0,
            [b'.', digits @ ..]
                if matches!(digits.len(), 3 | 6 | 9) && !digits.ends_with(b"000") =>
            {
                number(digits)? * 10_u32.pow(9 - digits.len() as u32)
            }
            _ => return None,
        };
        Some((
            Self { seconds: midnight + i64::from(3600 * hour + 60 * minute + second), nanos },
            spelling,
        ))
    }

    /// Appends it, unless it is out of range. A date leaves out any time of day.
    #[inline]
    pub fn write(self, spelling: Spelling, out: &mut String) -> Option<()> {
        let (mut text, of_day) = (*b"0000-00-00T00:00:00.000000000Z", self.seconds.rem_euclid(DAY));
        let day =
            EPOCH.checked_add(SignedDuration::from_secs(self.seconds.checked_sub(of_day)?)).ok()?;
        put_digits(
            &mut text[..4],
            day.year().try_into().ok().filter(|_| self.nanos < 1_000_000_000)?,
        );
        put_digits(&mut text[5..7], day.month() as u32);
        put_digits(&mut text[8..10], day.day() as u32);
        let mut length = 10;
        if spelling != Spelling::Date {
            text[10] = if spelling == Spelling::Spaced { b' ' } else { b'T' };
            put_digits(&mut text[11..13], of_day as u32 / 3600);
            put_digits(&mut text[14..16], of_day as u32 / 60 % 60);
            put_digits(&mut text[17..19], of_day as u32 % 60);
            length = match self.nanos {
                0 => 19,
                nanos => {
                    put_digits(&mut text[20..29], nanos);
                    if nanos % 1_000_000 == 0 {
                        23
                    } else if nanos % 1000 == 0 {
                        26
                    } else {
                        29
                    }
                }
            };
            text[length] = b'Z';
            length += usize::from(spelling == Spelling::Utc);
        }
        out.push_str(str::from_utf8(&text[..length]).ok()?);
        Some(())
    }
}

pub(super) fn put_moments(part: &mut Part, spelling: Spelling, moments: &[Moment]) {
    if moments.is_empty() {
        return;
    }
    let divides_all = |step: &i64| moments.iter().all(|it| it.seconds % step == 0);
    let step = [DAY, 3600, 60].into_iter().find(divides_all).unwrap_or(1);
    part.bytes.push(spelling as u8);
    put_count(&mut part.bytes, step as usize);
    put_integers(part, &Vec::from_iter(moments.iter().map(|it| it.seconds / step)));
    put_integers(part, &Vec::from_iter(moments.iter().map(|it| i64::from(it.nanos))));
}

/// The caller must have put a limit on `count`.
pub(super) fn take_moments(
    reader: &mut Reader<'_>,
    count: usize,
) -> Option<(Spelling, Vec<Moment>)> {
    if count == 0 {
        return Some((Spelling::Date, Vec::new()));
    }
    let spellings = [Spelling::Date, Spelling::Spaced, Spelling::Utc, Spelling::Joined];
    let (spelling, step) =
        (*spellings.get(usize::from(reader.byte()?))?, reader.count(DAY as usize)?);
    let pairs = take_integers(reader, count)?.into_iter().zip(take_integers(reader, count)?);
    let moment = |(steps, nanos): (i64, i64)| {
        Some(Moment { seconds: steps.checked_mul(step as i64)?, nanos: nanos.try_into().ok()? })
    };
    Some((spelling, pairs.map(moment).collect::<Option<_>>()?))
}
