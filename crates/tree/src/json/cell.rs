//! One member's value, as a column of a table holds it.

use super::canonical::{plain_length, write_number, write_string};
use super::{Parser, Rules};

/// The value that a record has in one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// The record has no such member.
    Absent,
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number of up to 15 digits.
    Decimal(Decimal),
    /// A string, unescaped.
    Text(&'a str),
    /// The canonical form of an array, an object, or any other number.
    Json(&'a str),
}

impl<'a> Cell<'a> {
    /// Reads the value that canonical `text` starts with, and gives the text after it. A string
    /// with escapes is unescaped into `buffer`.
    ///
    /// [Writing](Self::write) the cell gives back the bytes that were read, or else there is none.
    /// What is inside an array or an object is not checked.
    #[inline]
    pub fn take<'t: 'a>(text: &'t str, buffer: &'a mut String) -> Option<(Self, &'t str)> {
        let word = |word: &str, cell| Some((cell, text.strip_prefix(word)?));
        match text.bytes().next()? {
            b'"' => {
                let (plain, rest) = text[1..].split_at(plain_length(&text.as_bytes()[1..]));
                if let Some(rest) = rest.strip_prefix('"') {
                    return Some((Self::Text(plain), rest));
                }
                let (literal, rest) = text.split_at(string_length(text.as_bytes())?);
                unescape(literal, buffer)?;
                Some((Self::Text(buffer), rest))
            }
            b'[' | b'{' => {
                let (nested, rest) = text.split_at(nested_length(text.as_bytes())?);
                Some((Self::Json(nested), rest))
            }
            b'n' => word("null", Self::Null),
            b't' => word("true", Self::Bool(true)),
            b'f' => word("false", Self::Bool(false)),
            b'-' | b'0'..=b'9' => {
                let in_number = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'+' | b'-');
                let (literal, rest) = text.split_at(text.bytes().take_while(in_number).count());
                Some((Decimal::parse(literal).map_or(Self::Json(literal), Self::Decimal), rest))
            }
            _ => None,
        }
    }

    /// Appends its canonical form. An absent cell has none.
    #[inline]
    pub fn write(self, out: &mut String) {
        match self {
            Self::Absent => {}
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_str(if flag { "true" } else { "false" }),
            Self::Decimal(decimal) => decimal.write(out),
            Self::Text(text) => write_string(out, text),
            Self::Json(text) => out.push_str(text),
        }
    }
}

/// The length of the string that `bytes` start with, its quotes included.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += plain_length(bytes.get(at..)?);
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => return None,
        }
    }
}

/// The length of the array or object that `bytes` start with.
fn nested_length(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' => at += string_length(&bytes[at..])? - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => return Some(at + 1),
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// Fails unless `literal` is a string in canonical form.
#[cold]
fn unescape(literal: &str, out: &mut String) -> Option<()> {
    let mut parser = Parser::default();
    let text = parser.parse(literal, Rules::Stored).ok()?.as_str()?;
    out.clear();
    write_string(out, text);
    (out == literal).then(|| text.clone_into(out))
}

/// A whole number of up to 15 digits, divided by a power of ten. A double holds both exactly, so
/// their quotient is the double that prints as these digits.
#[derive(Clone, Copy, Debug)]
pub struct Decimal(i64);

const POWERS_OF_TEN: [i64; 16] = {
    let (mut powers, mut at) = ([1; 16], 1);
    while at < powers.len() {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

impl Decimal {
    /// The most digits that it has, and the most that can come after the point.
    pub const MAX_DIGITS: u8 = 15;

    /// `digits` with so many of them after the point, if both are within the limit.
    #[inline]
    pub fn new(digits: i64, scale: u8) -> Option<Self> {
        let fits = digits.unsigned_abs() < POWERS_OF_TEN[15] as u64 && scale <= Self::MAX_DIGITS;
        fits.then(|| Self(digits << 4 | i64::from(scale)))
    }

    /// Reads a number in canonical form that has no exponent.
    #[inline]
    pub fn parse(literal: &str) -> Option<Self> {
        let unsigned = literal.strip_prefix('-').unwrap_or(literal).as_bytes();
        (unsigned.len() <= usize::from(Self::MAX_DIGITS) + 2).then_some(())?;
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
        let scale = point.map_or(0, |at| unsigned.len() - at - 1) as u8;
        Self::new(if unsigned.len() < literal.len() { -digits } else { digits }, scale)
            .filter(|_| is_canonical)
    }

    #[inline]
    fn digits(self) -> i64 {
        self.0 >> 4
    }

    /// How many of its digits come after the point. The last of them may be zeros.
    #[inline]
    pub fn scale(self) -> u8 {
        (self.0 & 15) as u8
    }

    /// The digits that give the same number at another scale, if there are any.
    #[inline]
    pub fn digits_at(self, scale: u8) -> Option<i64> {
        let factor = || POWERS_OF_TEN.get(usize::from(scale.abs_diff(self.scale()))).copied();
        match scale.cmp(&self.scale()) {
            std::cmp::Ordering::Equal => Some(self.digits()),
            std::cmp::Ordering::Greater => {
                Self::new(self.digits().checked_mul(factor()?)?, scale).map(Self::digits)
            }
            std::cmp::Ordering::Less => {
                factor().filter(|it| self.digits() % it == 0).map(|it| self.digits() / it)
            }
        }
    }

    /// The number.
    #[inline]
    pub fn to_f64(self) -> f64 {
        self.digits() as f64 / POWERS_OF_TEN[usize::from(self.scale())] as f64
    }

    /// Appends its canonical form.
    #[inline]
    pub fn write(self, out: &mut String) {
        let (mut digits, mut scale) = (self.digits(), usize::from(self.scale()));
        while scale > 0 && digits % 10 == 0 {
            (digits, scale) = (digits / 10, scale - 1);
        }
        let mut buffer = itoa::Buffer::new();
        let text = buffer.format(digits);
        if scale == 0 {
            out.push_str(text);
        } else if text.len() - usize::from(digits < 0) > scale {
            let (whole, fraction) = text.split_at(text.len() - scale);
            out.push_str(whole);
            out.push('.');
            out.push_str(fraction);
        } else {
            write_number(out, self.to_f64());
        }
    }
}

impl PartialEq for Decimal {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.scale() != other.scale() && self.to_f64() == other.to_f64()
    }
}
