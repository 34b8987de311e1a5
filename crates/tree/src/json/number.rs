//! Numbers to and from their canonical form, which is what ECMAScript prints.

use super::MAX_SAFE_INTEGER;

/// A double holds each of these exactly.
pub const POWERS_OF_TEN: [f64; 16] =
    [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The number as an integer, if it is one within 2⁵³ of zero.
#[inline]
pub fn safe_integer(number: f64) -> Option<i64> {
    let integer = number as i64;
    (integer as f64 == number && integer.unsigned_abs() <= MAX_SAFE_INTEGER).then_some(integer)
}

/// Appends `number` as ECMAScript's `JSON.stringify` does, so `null` if it is not finite.
#[inline]
pub fn write_number(out: &mut String, number: f64) {
    if let Some(integer) = safe_integer(number) {
        // A few digits are quicker to push than to copy.
        let digit = |value: i64| char::from(b'0' + (value % 10) as u8);
        match integer {
            0..10 => out.push(digit(integer)),
            10..100 => {
                out.push(digit(integer / 10));
                out.push(digit(integer));
            }
            _ => out.push_str(itoa::Buffer::new().format(integer)),
        }
    } else if (1e-5..1e15).contains(&number.abs()) {
        // This library is the quicker one, and prints as ECMAScript does only in this range.
        out.push_str(zmij::Buffer::new().format_finite(number));
    } else if number.is_finite() {
        out.push_str(ryu_js::Buffer::new().format_finite(number));
    } else {
        out.push_str("null");
    }
}

/// Appends the canonical form of [`single_to_double`].
#[inline]
pub(super) fn write_single(out: &mut String, number: f32) {
    if (1e-5..1e7).contains(&number.abs()) && number as i32 as f32 != number {
        out.push_str(zmij::Buffer::new().format_finite(number));
    } else {
        write_number(out, single_to_double(number));
    }
}

/// The number that has the fewest digits among those that round to this single. So a single that
/// was read from `0.1` gives 0.1, and not 0.10000000149011612.
pub(super) fn single_to_double(number: f32) -> f64 {
    zmij::Buffer::new().format(number).parse().unwrap_or(f64::NAN)
}

/// Reads the number that `text` starts with, if it is in canonical form, and gives the text after it.
#[inline]
pub(super) fn read_canonical(text: &str) -> Option<(f64, &str)> {
    let in_number = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'+' | b'-');
    let (literal, rest) = text.split_at(text.bytes().take_while(in_number).count());
    Some((read_short(literal).or_else(|| read_any(literal))?, rest))
}

/// Reads up to 15 digits with no exponent. A double holds both those and a power of ten exactly, so
/// their quotient is the double that prints as these digits.
#[inline]
fn read_short(literal: &str) -> Option<f64> {
    let unsigned = literal.strip_prefix('-').unwrap_or(literal).as_bytes();
    (unsigned.len() <= 15).then_some(())?;
    let (mut digits, mut point) = (0, None);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = 10 * digits + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    let is_canonical = match unsigned {
        [b'0'] => literal == "0",
        [.., b'0' | b'.'] if point.is_some() => false,
        [b'0', b'.', fraction @ ..] => !fraction.starts_with(b"000000"),
        [first, ..] => matches!(first, b'1'..=b'9'),
        [] => false,
    };
    let whole = if unsigned.len() < literal.len() { -digits } else { digits } as f64;
    is_canonical.then(|| point.map_or(whole, |at| whole / POWERS_OF_TEN[unsigned.len() - at - 1]))
}

fn read_any(literal: &str) -> Option<f64> {
    let number = literal.parse().ok().filter(|it: &f64| it.is_finite())?;
    let is_canonical = (1e-5..1e15).contains(&number.abs())
        && safe_integer(number).is_none()
        && zmij::Buffer::new().format_finite(number) == literal
        || ryu_js::Buffer::new().format_finite(number) == literal;
    is_canonical.then_some(number)
}
