use attestory_tree::json::{MAX_SAFE_INTEGER, write_number};

use super::Latitude;
use crate::Decimal;

/// A double holds this many decimal digits exactly.
const EXACT_DIGITS: usize = 15;

/// How many digits follow the point, if `cell` is a number spelled just as canonical JSON would.
#[inline]
pub(super) fn plain_decimals(cell: &str) -> Option<usize> {
    let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
    let (whole, rest) = digits.split_at(digits.iter().take_while(|it| it.is_ascii_digit()).count());
    let is_plain = match (whole, rest) {
        ([] | [b'0', _, ..], _) => false,
        (_, []) => cell != "-0",
        (_, [b'.', fraction @ .., b'1'..=b'9']) => {
            fraction.iter().all(u8::is_ascii_digit) && !rest.starts_with(b".000000")
        }
        _ => false,
    };
    (is_plain && digits.len() <= EXACT_DIGITS).then_some(rest.len().saturating_sub(1))
}

/// Whether `cell` is like `1E2`, which is as likely a code as a number.
pub(super) fn has_bare_exponent(cell: &str) -> bool {
    cell.contains(['e', 'E']) && cell.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// The number that `cell` spells, unless reading it as one would lose something.
pub(super) fn read(cell: &str, decimal: Decimal, latitude: Latitude) -> Option<f64> {
    let (sign, unsigned) = split_sign(cell, latitude);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        return None;
    }
    let (mantissa, exponent) =
        unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(m, e)| (m, Some(e)));
    let mark = if decimal == Decimal::Point { '.' } else { ',' };
    let (whole, fraction) =
        mantissa.split_once(mark).map_or((mantissa, None), |(w, f)| (w, Some(f)));
    let whole = ungroup(whole, decimal, latitude)?;
    let lacks_a_side = whole.is_empty() || fraction == Some("");
    let has_leading_zero = whole.len() > 1 && whole.starts_with('0');
    if lacks_a_side && latitude == Latitude::New
        || has_leading_zero && latitude < Latitude::Declared
    {
        return None;
    }
    let (is_integer, fraction) = (fraction.is_none() && exponent.is_none(), fraction.unwrap_or(""));
    let literal = format!("{sign}{whole}.{fraction}e{}", exponent.unwrap_or("0"));
    let number: f64 = literal.parse().ok().filter(|number: &f64| number.is_finite())?;

    let typed = significant(&format!("{whole}{fraction}"));
    let mut printed = String::new();
    write_number(&mut printed, number);
    let is_exact = typed == significant(printed.split('e').next().unwrap_or(""));
    let keeps_its_value = match latitude {
        Latitude::New if is_integer => whole.len() <= EXACT_DIGITS,
        Latitude::New => is_exact,
        // Programs that print 17 digits mean the nearest double.
        _ => {
            is_exact
                || typed.len() <= 17
                    && number.is_normal()
                    && number.abs() <= MAX_SAFE_INTEGER as f64
        }
    };
    keeps_its_value.then_some(number)
}

fn significant(number: &str) -> String {
    number.chars().filter(char::is_ascii_digit).collect::<String>().trim_matches('0').into()
}

fn split_sign(cell: &str, latitude: Latitude) -> (&'static str, &str) {
    let accounting =
        || cell.strip_suffix('-').or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
    let negative = cell
        .strip_prefix(['-', '\u{2212}'])
        .or_else(|| accounting().filter(|_| latitude > Latitude::New));
    let positive =
        cell.strip_prefix('+').filter(|_| latitude == Latitude::Declared).unwrap_or(cell);
    negative.map_or(("", positive), |unsigned| ("-", unsigned))
}

/// The digits of a whole part that has no marks between its thousands, or has them all.
fn ungroup(whole: &str, decimal: Decimal, latitude: Latitude) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else { return Some(whole.into()) };
    let is_mark = match mark {
        ',' => decimal == Decimal::Point,
        '.' => decimal == Decimal::Comma,
        '\u{a0}' | '\u{202f}' => true,
        // Postcodes and telephone numbers have spaces too.
        ' ' | '\'' | '’' => latitude > Latitude::New,
        _ => false,
    };
    let groups: Vec<_> = whole.split(mark).collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !whole.starts_with('0')
        && groups[1..].iter().all(|it| it.len() == 3);
    let digits = groups.concat();
    // Nor is an IPv4 address a count of billions.
    let is_address = mark == '.' && groups.len() == 4 && latitude == Latitude::New;
    (is_mark && is_grouped && !is_address && digits.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some(digits)
}
