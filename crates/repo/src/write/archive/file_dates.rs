//! The dates in the names of an archive's files.

use std::collections::BTreeSet;
use std::ops::Range;

use attestory_formats::advice::setting;
use attestory_formats::{DateOrder, Fault, advise};

use crate::model::AsOf;

const MONTHS: &str =
    "january february march april may june july august september october november december";

/// A date in a name.
#[derive(Clone, Debug)]
pub(super) struct Dated {
    /// What it is with the day first, and with the month first. Most can be read in only one way.
    readings: [Option<AsOf>; 2],
    /// Where in the name it is.
    pub(super) place: Range<usize>,
    /// Whether it is a day or a time, and not just a year or a month.
    pub(super) is_day: bool,
}

fn is_year(digits: &str) -> bool {
    digits.len() == 4 && ("1800".."2300").contains(&digits)
}

const MIDNIGHT: &str = "00:00:00Z";

fn moment(year: &str, month: &str, day: &str, clock: &str) -> Option<AsOf> {
    (is_year(year) && month.len() <= 2 && day.len() <= 2).then_some(())?;
    format!("{year}-{month:0>2}-{day:0>2}T{clock}").parse().ok()
}

/// A time in RFC 3339, from its 4 or 6 digits and the text after them, and how much of that it takes.
fn clock(digits: &str, after: &str) -> Option<(String, usize)> {
    let fraction = after.strip_prefix('.').filter(|_| digits.len() == 6);
    let rest = fraction.map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
    let rest = rest.filter(|rest| rest.len() + 1 < after.len()).unwrap_or(after);
    let spaced = rest.strip_prefix([' ', '\u{202f}', '_']).unwrap_or(rest);
    let word = spaced.split(|c: char| !c.is_alphabetic()).next()?;
    let (digits, hour) = (format!("{digits:0<6}"), digits[..2].parse::<u8>().ok()?);
    let (hour, zone, rest) = match (word.to_lowercase().as_str(), offset(rest)) {
        ("am", _) if hour <= 12 => (hour % 12, "Z".into(), &spaced[2..]),
        ("pm", _) if hour <= 12 => (hour % 12 + 12, "Z".into(), &spaced[2..]),
        ("z" | "utc", _) => (hour, "Z".into(), &spaced[word.len()..]),
        (_, Some((zone, rest))) => (hour, zone, rest),
        _ => (hour, "Z".into(), rest),
    };
    Some((format!("{hour:02}:{}:{}{zone}", &digits[2..4], &digits[4..]), after.len() - rest.len()))
}

/// The offset from UTC that a text starts with, and the rest. A count such as `-0001` is none.
fn offset(text: &str) -> Option<(String, &str)> {
    let (hours, rest) = text.split_at_checked(3).filter(|_| text.starts_with(['+', '-']))?;
    let (minutes, rest) = rest.strip_prefix([':', '-', '_']).unwrap_or(rest).split_at_checked(2)?;
    let is_offset = hours.parse::<i8>().is_ok_and(|it| (-12..=14).contains(&it))
        && ["00", "30", "45"].contains(&minutes)
        && !rest.starts_with(|c: char| c.is_ascii_digit());
    is_offset.then(|| (format!("{hours}:{minutes}"), rest))
}

/// A name's runs of digits.
struct Numbers<'a> {
    name: &'a str,
    places: Vec<Range<usize>>,
}

impl Numbers<'_> {
    /// The runs from this one on, as far as just one separator stands between each and the next.
    fn joined(&self, from: usize) -> Vec<&str> {
        let is_joined = |pair: &[Range<usize>]| {
            let between = &self.name[pair[0].end..pair[1].start];
            matches!(between, "-" | "_" | "." | " " | "T" | ":" | " at ")
        };
        let count = 1 + self.places[from..].windows(2).take_while(|pair| is_joined(pair)).count();
        self.places[from..].iter().take(count).map(|place| &self.name[place.clone()]).collect()
    }

    /// The day that starts at this run, with any time after it.
    fn day_at(&self, from: usize) -> Option<Dated> {
        let runs = self.joined(from);
        let ([first, second, third], attached, used) = match runs[..] {
            [all, ..]
                if [8, 12, 14].contains(&all.len())
                    && moment(&all[..4], &all[4..6], &all[6..8], MIDNIGHT).is_some() =>
            {
                ([&all[..4], &all[4..6], &all[6..8]], &all[8..], 1)
            }
            [all, ..] if all.len() == 8 => ([&all[..2], &all[2..4], &all[4..]], "", 1),
            [first, second, third, ..] => ([first, second, third], "", 3),
            _ => return None,
        };
        let read = |clock: &str, end: usize| {
            let readings = match is_year(first) {
                true => [0, 1].map(|_| moment(first, second, third, clock)),
                false => [moment(third, second, first, clock), moment(third, first, second, clock)],
            };
            let place = self.places[from].start..end;
            readings.iter().any(Option::is_some).then_some(Dated { readings, place, is_day: true })
        };
        let end_after = |runs: usize| self.places[from + runs - 1].end;
        let day = read(MIDNIGHT, end_after(used))?;
        let (digits, count) = match Vec::from_iter(runs[used..].iter().map(|run| run.len()))[..] {
            _ if !attached.is_empty() => (attached.into(), 0),
            [1 | 2, 2, 4, ..] | [4, 1 | 2, 1 | 2, ..] => return Some(day),
            [1 | 2, 2, 2, ..] => (format!("{:0>6}", runs[used..used + 3].concat()), 3),
            [2, 2, ..] => (runs[used..used + 2].concat(), 2),
            [4 | 6, ..] => (runs[used].to_owned(), 1),
            _ => return Some(day),
        };
        let end = end_after(used + count);
        let timed = clock(&digits, &self.name[end..]);
        timed.and_then(|(clock, length)| read(&clock, end + length)).or(Some(day))
    }

    /// A year, or a year and a month, in a name that has no other number and no month's name.
    fn period(&self) -> Option<Dated> {
        let words = self.name.to_lowercase();
        let mut words = words.split(|c: char| !c.is_alphabetic());
        let is_month =
            |word: &str| word.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(word));
        (!words.any(is_month)).then_some(())?;
        let place = self.places.first()?.start..self.places.last()?.end;
        let start = match self.joined(0)[..] {
            [year] if self.places.len() == 1 && year.len() == 4 => moment(year, "1", "1", MIDNIGHT),
            [year, month] if self.places.len() == 2 && month.len() == 2 => {
                moment(year, month, "1", MIDNIGHT)
            }
            _ => None,
        }?;
        Some(Dated { readings: [Some(start.clone()), Some(start)], place, is_day: false })
    }
}

/// The one date in a name, if it has any.
pub(super) fn date_in(name: &str) -> Result<Option<Dated>, Fault> {
    let mut places = Vec::<Range<usize>>::new();
    for (at, _) in name.match_indices(|c: char| c.is_ascii_digit()) {
        match places.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => places.push(at..at + 1),
        }
    }
    let (numbers, mut days) = (Numbers { name, places }, Vec::<Dated>::new());
    for (run, place) in numbers.places.iter().enumerate() {
        if days.last().is_none_or(|last| last.place.end <= place.start) {
            days.extend(numbers.day_at(run));
        }
    }
    if BTreeSet::from_iter(days.iter().map(|day| &day.readings)).len() > 1 {
        return Err(Fault::new("date", "its name has more than one date")
            .hint("rename it, to leave the date that its data is as of"));
    }
    Ok(days.into_iter().next().or_else(|| numbers.period()))
}

/// Whether a name has a whole date in it, as that of one snapshot among many does.
pub(crate) fn has_day(name: &str) -> bool {
    date_in(name).map_or(true, |found| found.is_some_and(|it| it.is_day))
}

/// The one order of day and month in which all the dates can be read, if there is just one.
pub(super) fn settled_order<'a>(
    dates: impl Iterator<Item = &'a Dated> + Clone,
) -> Option<DateOrder> {
    match [0, 1].map(|way| dates.clone().all(|date| date.readings[way].is_some())) {
        [true, false] => Some(DateOrder::DayFirst),
        [false, true] => Some(DateOrder::MonthFirst),
        _ => None,
    }
}

impl Dated {
    pub(super) fn read(&self, order: Option<DateOrder>) -> Result<AsOf, Fault> {
        let date = match (order, &self.readings) {
            (Some(order), [day_first, month_first]) => {
                if order == DateOrder::DayFirst {
                    day_first
                } else {
                    month_first
                }
            }
            (None, [first, second]) => {
                if first == second {
                    first
                } else {
                    &None
                }
            }
        };
        if date.is_none() && order.is_some() {
            let fault =
                Fault::new("date", "it has no date with the day and the month in that order");
            return Err(fault.hint("correct it, or give the other order"));
        }
        date.clone().ok_or_else(|| {
            Fault::new("ambiguous", "its date could have the day or the month first").remedy(
                advise!(
                    "say which with {} or {}",
                    setting("dates").of("dmy"),
                    setting("dates").of("mdy")
                ),
            )
        })
    }
}
