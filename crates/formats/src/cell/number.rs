use super::Latitude;
use crate::Decimal;
use crate::types::{NOT_FINITE, own_double};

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

/// The double that `cell` spells, unless reading it as one would change a digit, and whether it is
/// written as an integer. In a new column, a long integer is a code.
pub(super) fn read(cell: &str, decimal: Decimal, latitude: Latitude) -> Option<(f64, bool)> {
    let literal = literal(cell, decimal, latitude)?;
    if NOT_FINITE.contains(&literal.as_str()) {
        return Some((literal.parse().ok()?, false));
    }
    let is_integer = !literal.contains(['.', 'e']);
    let is_code = is_integer
        && latitude == Latitude::New
        && literal.trim_start_matches('-').len() > EXACT_DIGITS;
    Some((own_double(&literal).filter(|_| !is_code)?, is_integer))
}

/// The number that `cell` spells, as JSON would, or one of the words for a number that is not finite.
pub(super) fn literal(cell: &str, decimal: Decimal, latitude: Latitude) -> Option<String> {
    let (sign, unsigned) = split_sign(cell, latitude);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        let is = |word: &str| unsigned.eq_ignore_ascii_case(word);
        let infinity = (is("inf") || is("infinity")).then(|| format!("{sign}inf"));
        return infinity.or_else(|| is("nan").then(|| "NaN".into()));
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
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let has_digit = !whole.is_empty() || fraction.is_some_and(|it| !it.is_empty());
    (has_digit
        && fraction.is_none_or(is_digits)
        && exponent.is_none_or(|it| it.parse::<i32>().is_ok()))
    .then_some(())?;
    let or_zero = |digits: &str| if digits.is_empty() { "0".to_owned() } else { digits.to_owned() };
    let fraction = fraction.map(|it| format!(".{}", or_zero(it))).unwrap_or_default();
    let exponent = exponent.map(|it| format!("e{it}")).unwrap_or_default();
    Some(format!("{sign}{}{fraction}{exponent}", or_zero(whole.trim_start_matches('0'))))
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
