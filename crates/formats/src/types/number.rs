//! Numbers as records spell them. One that a double cannot hold is text, and so are NaN and the infinities.

use std::cmp::Ordering;

use arrow_schema::DataType;
use attestory_tree::json::{Cell, MAX_SAFE_INTEGER, canonical, write_number};
use serde_json::Value;

pub(crate) const NOT_FINITE: [&str; 3] = ["NaN", "inf", "-inf"];
/// A double holds so many decimal digits, whatever they are.
const DOUBLE_DIGITS: usize = 15;

/// A decimal number of any length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Digits {
    is_negative: bool,
    /// Without zeros at either end. Zero has none.
    significant: String,
    /// How many of those digits are before the point. It can be negative, or more than there are.
    point: i64,
}

impl Digits {
    /// Reads a number as JSON spells it. Leading zeros make a text a code, and so no number.
    pub(super) fn of(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
        (is_digits(whole) && is_digits(fraction) && (whole == "0" || !whole.starts_with('0')))
            .then_some(())?;
        let (all, exponent) = (format!("{whole}{fraction}"), exponent.parse::<i32>().ok()?);
        let significant = all.trim_matches('0');
        let zeros = all.len() - all.trim_start_matches('0').len();
        let point = whole.len() as i64 - zeros as i64 + i64::from(exponent);
        Some(match significant {
            "" => Self { is_negative: false, significant: String::new(), point: 0 },
            _ => Self {
                is_negative: unsigned.len() < text.len(),
                significant: significant.into(),
                point,
            },
        })
    }

    fn decimals(&self) -> i64 {
        (self.significant.len() as i64 - self.point).max(0)
    }

    /// With so many digits after the point, which must be enough.
    fn at_scale(&self, scale: i8) -> String {
        let digit = |at: i64| {
            usize::try_from(at).ok().and_then(|at| self.significant.get(at..=at)).unwrap_or("0")
        };
        let whole = String::from_iter((self.point.min(1) - 1..self.point).map(digit));
        let fraction = String::from_iter((self.point..self.point + i64::from(scale)).map(digit));
        [
            if self.is_negative { "-" } else { "" },
            &whole,
            if scale > 0 { "." } else { "" },
            &fraction,
        ]
        .concat()
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let [own, others] =
            [self, other].map(|it| (!it.significant.is_empty(), it.point, &it.significant));
        let by_size = if self.is_negative { others.cmp(&own) } else { own.cmp(&others) };
        other.is_negative.cmp(&self.is_negative).then(by_size)
    }
}

/// The double that `text` was printed from, to however many digits. There is none if reading it as a
/// double would change one of its digits.
pub(crate) fn own_double(text: &str) -> Option<f64> {
    let (digits, number) =
        (Digits::of(text)?, text.parse::<f64>().ok().filter(|it| it.is_finite())?);
    let mut shortest = String::new();
    write_number(&mut shortest, number);
    let precision = digits.significant.len().saturating_sub(1).min(800);
    let is_it = |printed: &str| Digits::of(printed).as_ref() == Some(&digits);
    (is_it(&shortest) || is_it(&format!("{number:.precision$e}"))).then_some(number)
}

/// Whether a text that is a number keeps every digit as a double. Any other text passes.
pub fn is_exact_double(text: &str) -> bool {
    Digits::of(text).is_none() || own_double(text).is_some()
}

/// Whether a record has this decimal as a number: a double holds it, and prints it with no exponent.
pub(super) fn is_short(decimal: &str) -> bool {
    let digits = decimal.trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    match fraction.trim_end_matches('0') {
        "" => whole.parse().is_ok_and(|it: u64| it <= MAX_SAFE_INTEGER),
        fraction => {
            whole.len() + fraction.len() <= DOUBLE_DIGITS && !digits.starts_with("0.000000")
        }
    }
}

fn spelled(decimal: String) -> Value {
    let number = decimal.parse::<f64>().ok().filter(|_| is_short(&decimal));
    number.map_or(decimal.into(), Value::from)
}

/// The digits in all and after the point, if it is a type of decimals.
pub(super) fn decimal_digits(kind: &DataType) -> Option<(u8, i8)> {
    use DataType::*;
    match *kind {
        Decimal32(all, scale)
        | Decimal64(all, scale)
        | Decimal128(all, scale)
        | Decimal256(all, scale) => Some((all, scale)),
        _ => None,
    }
}

/// A type of decimals with all the digits that its size allows, so that it seldom widens twice.
pub(super) fn roomy_decimal(scale: i8, is_large: bool) -> DataType {
    if is_large { DataType::Decimal256(76, scale) } else { DataType::Decimal128(38, scale) }
}

/// Respells a value for a column of numbers, whose type it widens if need be.
pub(super) fn take(kind: &mut DataType, value: &mut Value) -> Option<()> {
    let text = match &*value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::Number(_) => canonical(value),
        Value::String(text) => text.clone(),
        _ => return None,
    };
    if NOT_FINITE.contains(&text.as_str()) {
        return (!kind.is_decimal())
            .then(|| _ = kind.is_integer().then(|| *kind = DataType::Float64));
    }
    let digits = Digits::of(&text)?;
    let is_large_double = value.as_f64().is_some_and(|it| it.abs() > MAX_SAFE_INTEGER as f64);
    if kind.is_integer() {
        let is_whole = digits.decimals() == 0 && !is_large_double;
        match (is_whole && digits.point <= 20).then(|| digits.at_scale(0).parse().ok()).flatten() {
            Some(integer) if holds_integer(kind, integer) => {}
            Some(integer)
                if *kind != DataType::UInt64 && holds_integer(&DataType::Int64, integer) =>
            {
                *kind = DataType::Int64
            }
            _ if !is_whole && own_double(&text).is_some() => *kind = DataType::Float64,
            _ => *kind = roomy_decimal(0, false),
        }
    }
    if kind.is_floating() {
        let number = own_double(&text)?;
        if !holds_double(kind, number) {
            *kind = DataType::Float64;
        }
        *value = number.into();
        return Some(());
    }
    let Some((all, mut scale)) = decimal_digits(kind) else {
        *value = spelled(digits.at_scale(0));
        return Some(());
    };
    // The last digits of a long double are the noise of arithmetic, and not a decimal's own.
    let is_noisy =
        value.is_number() && digits.decimals() > 0 && digits.significant.len() > DOUBLE_DIGITS;
    if digits.decimals() > scale.into() || digits.point > i64::from(all) - i64::from(scale) {
        scale = scale.max(digits.decimals().try_into().ok()?);
        let needed = digits.point.max(0) + i64::from(scale);
        (!is_noisy && needed <= 76)
            .then(|| *kind = roomy_decimal(scale, needed.max(all.into()) > 38))?;
    }
    *value = spelled(digits.at_scale(scale));
    Some(())
}

fn holds_integer(kind: &DataType, integer: i128) -> bool {
    let bits = 8 * kind.primitive_width().unwrap_or(8);
    let range =
        if kind.is_signed_integer() { -(1 << (bits - 1))..1 << (bits - 1) } else { 0..1 << bits };
    range.contains(&integer)
}

/// A record has the shortest digits that tell a single from its neighbours. Where two such spellings
/// are as near, ours ends in the even digit, and other programs' may not.
fn holds_double(kind: &DataType, number: f64) -> bool {
    if *kind == DataType::Float64 {
        return true;
    }
    // Rounding the double could go the other way than rounding its digits.
    let single: f32 = Cell::Number(number).canonical().parse().unwrap_or(f32::NAN);
    let is_single =
        || Cell::Single(single) == Cell::Number(number) || single.to_string().parse() == Ok(number);
    let is_half = || {
        single.abs() <= 65_504.0
            && single.to_bits().trailing_zeros() >= 13
            && (single * 16_777_216.0).fract() == 0.0
    };
    match kind {
        DataType::Float16 => is_single() && is_half(),
        DataType::Float32 => is_single(),
        _ => true,
    }
}
