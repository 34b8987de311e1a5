use std::cmp::Ordering;

use serde_json::Value;

use super::number::write_number;

/// The JCS form of `value`. Every number is taken as a double.
pub fn canonical(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value);
    out
}

fn write_value(out: &mut String, value: &Value) {
    match value {
        Value::Null => out.push_str("null"),
        Value::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Number(number) => write_number(out, number.as_f64().unwrap_or(f64::NAN)),
        Value::String(text) => write_string(out, text),
        Value::Array(items) => write_list(out, ['[', ']'], items, write_value),
        Value::Object(object) => {
            let mut members: Vec<_> = object.iter().collect();
            members.sort_by(|a, b| key_order(a.0, b.0));
            write_list(out, ['{', '}'], members, |out, (key, value)| {
                write_string(out, key);
                out.push(':');
                write_value(out, value);
            });
        }
    }
}

#[inline]
pub(crate) fn write_list<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T),
) {
    out.push(open);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write(out, item);
    }
    out.push(close);
}

/// The order of an object's members: by UTF-16 code unit. Tree keys sort by byte instead.
#[inline]
pub fn key_order(a: &str, b: &str) -> Ordering {
    match a.bytes().zip(b.bytes()).find(|(a, b)| a != b) {
        // Surrogate pairs (lead bytes F0 and up) come before U+E000–U+FFFF (EE and EF).
        Some((a @ 0xEE.., b @ 0xEE..)) if (a >= 0xF0) != (b >= 0xF0) => b.cmp(&a),
        Some((a, b)) => a.cmp(&b),
        None => a.len().cmp(&b.len()),
    }
}

/// Appends `text`, quoted and escaped as ECMAScript's `JSON.stringify` does.
#[inline]
pub fn write_string(out: &mut String, mut text: &str) {
    out.push('"');
    loop {
        let (plain, rest) = text.split_at(plain_length(text.as_bytes()));
        out.push_str(plain);
        let Some(byte) = rest.bytes().next() else { break };
        write_escape(out, byte);
        text = &rest[1..];
    }
    out.push('"');
}

fn write_escape(out: &mut String, byte: u8) {
    match byte {
        b'"' => out.push_str("\\\""),
        b'\\' => out.push_str("\\\\"),
        0x08 => out.push_str("\\b"),
        0x0C => out.push_str("\\f"),
        b'\n' => out.push_str("\\n"),
        b'\r' => out.push_str("\\r"),
        b'\t' => out.push_str("\\t"),
        _ => {
            out.push_str("\\u00");
            out.push_str(const_hex::Buffer::<1>::new().format(&[byte]));
        }
    }
}

/// How many bytes come before the first quote, backslash or control character.
#[inline]
pub(super) fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    // Sets the top bit of the first byte of `word` that is less than `limit`.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES * 0x80);
    let first_special = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        let found = below(word, 0x20)
            | below(word ^ (ONES * u64::from(b'"')), 1)
            | below(word ^ (ONES * u64::from(b'\\')), 1);
        (found != 0).then(|| found.trailing_zeros() as usize / 8)
    };

    let Some(last) = bytes.last_chunk() else {
        let is_special = |byte: &u8| matches!(byte, ..0x20 | b'"' | b'\\');
        return bytes.iter().position(is_special).unwrap_or(bytes.len());
    };
    for (position, word) in bytes.as_chunks().0.iter().enumerate() {
        if let Some(offset) = first_special(word) {
            return position * 8 + offset;
        }
    }
    // The last word overlaps those before it, which saves going through the rest byte by byte.
    bytes.len() - 8 + first_special(last).unwrap_or(8)
}
