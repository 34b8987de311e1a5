//! JSON under Underlay's input rules (§3), and its canonical form (§2, RFC 8785).
//!
//! A [`Parser`] keeps its buffers between documents and a [`Json`] borrows from it, so reading
//! millions of lines allocates almost nothing.

mod canonical;
mod cell;
mod error;
mod number;
mod parse;
mod scan;
mod value;

pub use canonical::{canonical, key_order, write_string};
pub use cell::Cell;
pub use error::{Code, InputError};
pub use number::{POWERS_OF_TEN, safe_integer, write_number};
pub use parse::{Parser, Rules};
pub use value::{Items, Json, Members, View};

/// The largest magnitude of an integer literal: 2⁵³ − 1.
pub const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// How many levels a record's data may nest.
pub const MAX_DEPTH: usize = 64;

/// Parses one document into a [`serde_json::Value`].
pub fn parse(text: &str, rules: Rules) -> Result<serde_json::Value, InputError> {
    Parser::default().parse(text, rules).map(Json::to_value)
}
