//! One member's value, as a column of a table holds it.

use super::canonical::{plain_length, write_list, write_string};
use super::number::{read_canonical, single_to_double, write_number, write_single};
use super::{Parser, Rules};

/// The value that a record has in one column. Two cells are equal if their canonical forms are.
///
/// Every number in it is finite, and none is a negative zero.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// The record has no such member.
    Absent,
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(f64),
    /// The number that has the fewest digits among those that round to this single.
    Single(f32),
    /// A string, unescaped.
    Text(&'a str),
    /// The canonical form of an array or an object.
    Json(&'a str),
    /// An array of [numbers](Self::Number), each in little-endian bytes.
    Doubles(&'a [[u8; 8]]),
    /// An array of [singles](Self::Single), each in little-endian bytes.
    Singles(&'a [[u8; 4]]),
}

impl PartialEq for Cell<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        use Cell::*;
        match (*self, *other) {
            (Absent, Absent) | (Null, Null) => true,
            (Bool(a), Bool(b)) => a == b,
            (Number(a), Number(b)) => a == b,
            (Single(a), Single(b)) => a == b,
            (Number(a), Single(b)) | (Single(b), Number(a)) => a == single_to_double(b),
            (Text(a), Text(b)) | (Json(a), Json(b)) => a == b,
            (Doubles(a), Doubles(b)) => a == b,
            (Singles(a), Singles(b)) => a == b,
            (Json(_) | Doubles(_) | Singles(_), Json(_) | Doubles(_) | Singles(_)) => {
                self.canonical() == other.canonical()
            }
            _ => false,
        }
    }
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
                read_canonical(text).map(|(number, rest)| (Self::Number(number), rest))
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
            Self::Number(number) => write_number(out, number),
            Self::Single(number) => write_single(out, number),
            Self::Text(text) => write_string(out, text),
            Self::Json(text) => out.push_str(text),
            Self::Doubles(items) => write_list(out, ['[', ']'], items, |out, item| {
                write_number(out, f64::from_le_bytes(*item));
            }),
            Self::Singles(items) => write_list(out, ['[', ']'], items, |out, item| {
                write_single(out, f32::from_le_bytes(*item));
            }),
        }
    }

    /// Its canonical form, which is empty if it is absent.
    pub fn canonical(self) -> String {
        let mut out = String::new();
        self.write(&mut out);
        out
    }

    /// Its value, if it is a number.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Single(number) => Some(single_to_double(number)),
            _ => None,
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
