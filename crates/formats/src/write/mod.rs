//! Writes records out again.

#[cfg(feature = "parquet")]
mod arrays;
#[cfg(feature = "parquet")]
pub(crate) mod arrow;
mod delimited;
#[cfg(feature = "parquet")]
pub(crate) mod key_order;
#[cfg(feature = "parquet")]
mod parquet;

use attestory_tree::json::{Parser, Rules};
use attestory_tree::record;

pub use self::delimited::{CsvEncoder, CsvWarnings, needs_apostrophe};
#[cfg(feature = "parquet")]
pub use self::parquet::{parquet_rows, write_parquet};

/// Canonical data can hold an integer that the input rules refuse, such as `1e16` printed in full.
/// Gives a spelling of it that imports to the same hash.
pub(crate) fn acceptable(data: &str) -> std::borrow::Cow<'_, str> {
    // Any 16 digits in a row cover a whole aligned group of 8.
    let has_long_number =
        data.as_bytes().as_chunks::<8>().0.iter().any(|it| it.iter().all(u8::is_ascii_digit));
    let mut out = String::new();
    let rewritten = has_long_number
        && Parser::default()
            .parse(data, Rules::Stored)
            .map(|it| it.write_acceptable(&mut out))
            .is_ok();
    if rewritten { out.into() } else { data.into() }
}

/// Appends a record line, with its line end.
pub fn write_record_line(out: &mut String, slug: &str, id: &str, data: &str, private: bool) {
    record::write_canonical(out, id, slug, &acceptable(data));
    if private {
        out.pop();
        out.push_str(r#","private":true}"#);
    }
    out.push('\n');
}

/// Appends a record's data as a line of NDJSON, with any `extra` members before its own.
pub fn write_data_line(out: &mut String, data: &str, extra: &[(&str, serde_json::Value)]) {
    let data = acceptable(data);
    match data.strip_prefix('{').filter(|_| !extra.is_empty()) {
        None => out.push_str(&data),
        Some(rest) => {
            let members: Vec<_> = extra
                .iter()
                .map(|(name, value)| format!("{}:{value}", serde_json::json!(name)))
                .collect();
            out.extend(["{", &members.join(","), if rest == "}" { "" } else { "," }, rest]);
        }
    }
    out.push('\n');
}
