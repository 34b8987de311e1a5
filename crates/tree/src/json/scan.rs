//! Step 1 of the order of codes (§3): a scan that does not need the text to be JSON.

use std::collections::HashSet;

use super::parse::escape;
use super::{Code, InputError, MAX_SAFE_INTEGER, Rules};

enum Open {
    Array,
    Object { keys: HashSet<Vec<u8>>, wants_key: bool },
}

/// The earliest bad string, duplicate key, unsafe integer, lone surrogate or excess of depth.
pub(super) fn first_broken_rule(text: &str, rules: Rules) -> Option<InputError> {
    let bytes = text.as_bytes();
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'[' => open.push(Open::Array),
            b'{' => open.push(Open::Object { keys: HashSet::new(), wants_key: true }),
            b']' | b'}' => drop(open.pop()),
            b',' => {
                if let Some(Open::Object { wants_key, .. }) = open.last_mut() {
                    *wants_key = true;
                }
            }
            b'"' => {
                let string = match string(bytes, &mut at) {
                    Ok(string) => string,
                    Err(code) => return Some(InputError::at(code, at)),
                };
                if let Some(Open::Object { keys, wants_key }) = open.last_mut()
                    && std::mem::take(wants_key)
                    && !keys.insert(string)
                {
                    return Some(InputError::at(Code::DuplicateKey, start));
                }
            }
            b'-' | b'0'..=b'9' => {
                let in_number = |byte: &&u8| byte.is_ascii_digit() || b".eE+-".contains(byte);
                at += bytes[at..].iter().take_while(in_number).count();
                if rules.refuses_unsafe_integers() && is_unsafe_integer(&text[start..at]) {
                    return Some(InputError::at(Code::UnsafeInteger, start));
                }
            }
            _ => {}
        }
        if open.len() > rules.max_depth() {
            return Some(InputError::at(Code::TooDeep, start));
        }
    }
    None
}

/// Unescapes the string whose opening quote is just before `at`.
fn string(bytes: &[u8], at: &mut usize) -> Result<Vec<u8>, Code> {
    let mut string = Vec::new();
    loop {
        let rest = &bytes[*at..];
        let (character, length) = match rest {
            [] | [b'\\'] => return Err(Code::Syntax),
            [b'"', ..] => break,
            [b'\\', b'u', ..] => unicode_escape(rest)?,
            // Any other bad escape is a `syntax` fault of the later kind, so the scan goes on.
            [b'\\', byte, ..] => escape(rest).unwrap_or((char::from(*byte), 2)),
            [byte, ..] => {
                string.push(*byte);
                *at += 1;
                continue;
            }
        };
        string.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
        *at += length;
    }
    *at += 1;
    Ok(string)
}

/// The character of the `\u` escape, or pair of them, at the start of `bytes`, and its length.
pub(super) fn unicode_escape(bytes: &[u8]) -> Result<(char, usize), Code> {
    let unit_at = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits
            .iter()
            .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    };
    let first = unit_at(0).ok_or(Code::Syntax)?;
    match char::decode_utf16([first].into_iter().chain(unit_at(6))).next() {
        Some(Ok(character)) => Ok((character, 6 * character.len_utf16())),
        _ => Err(Code::LoneSurrogate),
    }
}

pub(super) fn is_unsafe_integer(literal: &str) -> bool {
    let digits = literal.strip_prefix('-').unwrap_or(literal);
    digits.len() >= 16
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && !digits.parse().is_ok_and(|magnitude: u64| magnitude <= MAX_SAFE_INTEGER)
}
