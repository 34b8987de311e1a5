//! Numbers, dates and users' text, as they stand in pages and addresses.

use attestory_tree::LogEntry;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Text as one part of a URL's path or query.
pub fn url_part(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}

/// The date of an ISO 8601 time.
pub(crate) fn day(time: &str) -> String {
    format!("{time:.10}")
}

/// The day of a release, after the date that its publisher claims for its data.
pub(crate) fn dates(entry: &LogEntry, as_of: Option<&str>) -> Markup {
    html! {
        time {
            @if let Some(date) = as_of { "As of " (date) ", says the publisher. Published " }
            (day(&entry.created_at))
        }
    }
}

/// Text as one word of a shell's command.
pub(crate) fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
