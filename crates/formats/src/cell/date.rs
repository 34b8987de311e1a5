use attestory_tree::schema::has_format;

use super::Latitude;
use crate::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

fn month(name: &str) -> Option<u32> {
    let name = name.to_ascii_lowercase();
    let is_it = |month: &&str| name.len() >= 3 && month.starts_with(&name);
    MONTHS.iter().position(is_it).map(|position| position as u32 + 1)
}

fn number(text: &str, digits: std::ops::RangeInclusive<usize>) -> Option<u32> {
    (digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

/// The date as YYYY-MM-DD. A year of two digits is never read, since its century is a guess.
pub(super) fn read(mut cell: &str, order: DateOrder, latitude: Latitude) -> Option<String> {
    if latitude > Latitude::New {
        let midnights = ["T00:00:00", " 00:00:00", " 00:00", " 0:00"];
        cell = midnights.iter().find_map(|time| cell.strip_suffix(time)).unwrap_or(cell);
    }
    if !(8..=20).contains(&cell.len()) {
        return None;
    }
    let separator = cell.chars().find(|c| "-/. ".contains(*c))?;
    let parts: Vec<_> =
        cell.split(separator).map(|part| part.trim_matches([',', '.', ' '])).collect();
    let [first, second, third] = parts[..] else { return None };
    let short = |text| number(text, 1..=2);
    let (year, month, day) = match (number(first, 4..=4), number(third, 4..=4)) {
        // 2024.1.2 is more often a version than a date.
        (Some(_), _) if separator == ' ' || separator == '.' && latitude == Latitude::New => {
            return None;
        }
        (Some(year), _) => (year, short(second)?, short(third)?),
        (_, Some(year)) => match (month(first), month(second)) {
            (Some(month), _) => (year, month, short(second)?),
            (_, Some(month)) => (year, month, short(first)?),
            _ if separator == ' ' => return None,
            // Nowhere are dots written with the month first.
            _ if order == DateOrder::DayFirst || separator == '.' => {
                (year, short(second)?, short(first)?)
            }
            _ => (year, short(first)?, short(second)?),
        },
        _ => return None,
    };
    let date = format!("{year:04}-{month:02}-{day:02}");
    // In a new column, 1/2/3456 is more likely a code.
    let is_likely = latitude > Latitude::New || date == cell || (1500..2300).contains(&year);
    (is_likely && has_format("date", &date)).then_some(date)
}
