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
}

fn is_year(digits: &str) -> bool {
    digits.len() == 4 && ("1000".."2300").contains(&digits)
}

/// `clock` is empty, or has the digits of an hour, a minute and perhaps a second.
fn moment(year: &str, month: &str, day: &str, clock: &str) -> Option<AsOf> {
    let clock = format!("{clock:0<6}");
    let (hour, minute, second) = (&clock[..2], &clock[2..4], &clock[4..]);
    (is_year(year) && month.len() <= 2 && day.len() <= 2).then_some(())?;
    format!("{year}-{month:0>2}-{day:0>2}T{hour}:{minute}:{second}Z").parse().ok()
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
            matches!(&self.name[pair[0].end..pair[1].start], "-" | "_" | "." | " " | "T" | ":")
        };
        let count = 1 + self.places[from..].windows(2).take_while(|pair| is_joined(pair)).count();
        self.places[from..].iter().take(count).map(|place| &self.name[place.clone()]).collect()
    }

    /// The day that starts at this run, with any time after it, and how many runs they take.
    fn day_at(&self, from: usize) -> Option<(Dated, usize)> {
        let runs = self.joined(from);
        let (parts, mut clock, mut used) = match runs[..] {
            [all, ..]
                if [8, 12, 14].contains(&all.len())
                    && moment(&all[..4], &all[4..6], &all[6..8], "").is_some() =>
            {
                ([&all[..4], &all[4..6], &all[6..8]], all[8..].to_owned(), 1)
            }
            [all, ..] if all.len() == 8 => ([&all[..2], &all[2..4], &all[4..]], String::new(), 1),
            [first, second, third, ..] => ([first, second, third], String::new(), 3),
            _ => return None,
        };
        let count = match Vec::from_iter(runs[used..].iter().map(|run| run.len()))[..] {
            _ if !clock.is_empty() => 0,
            [2, 2, 2] => 3,
            [2, 2] => 2,
            [4 | 6] => 1,
            _ => 0,
        };
        let [first, second, third] = parts;
        let read = |clock: &str| match is_year(first) {
            true => [0, 1].map(|_| moment(first, second, third, clock)),
            false => [moment(third, second, first, clock), moment(third, first, second, clock)],
        };
        if read(&runs[used..used + count].concat()).iter().any(Option::is_some) {
            (clock, used) = (clock + &runs[used..used + count].concat(), used + count);
        }
        let (readings, place) =
            (read(&clock), self.places[from].start..self.places[from + used - 1].end);
        readings.iter().any(Option::is_some).then_some((Dated { readings, place }, used))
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
            [year] if self.places.len() == 1 && year.len() == 4 => moment(year, "1", "1", ""),
            [year, month] if self.places.len() == 2 && month.len() == 2 => {
                moment(year, month, "1", "")
            }
            _ => None,
        }?;
        Some(Dated { readings: [Some(start.clone()), Some(start)], place })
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
    let (numbers, mut days, mut next) = (Numbers { name, places }, Vec::new(), 0);
    while next < numbers.places.len() {
        let (day, used) = numbers.day_at(next).map_or((None, 1), |(day, used)| (Some(day), used));
        days.extend(day);
        next += used;
    }
    if BTreeSet::from_iter(days.iter().map(|day| &day.readings)).len() > 1 {
        return Err(Fault::new("date", "its name has more than one date")
            .hint("rename it, to leave the date that its data is as of"));
    }
    Ok(days.into_iter().next().or_else(|| numbers.period()))
}

/// Whether a name has a whole date in it, as that of one snapshot among many does.
pub(crate) fn has_day(name: &str) -> bool {
    date_in(name).map_or(true, |found| found.is_some_and(|it| it.place.len() >= 8))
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
        date.clone().ok_or_else(|| {
            Fault::new("ambiguous", "the date in its name could have the day or the month first")
                .remedy(advise!(
                    "say which with {} or {}",
                    setting("dates").of("dmy"),
                    setting("dates").of("mdy")
                ))
        })
    }
}
