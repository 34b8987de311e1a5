//! How a type's sources have been written. An import records this, so that the next need not guess again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{DateOrder, Decimal};

/// What a type's sources have been seen to do. A column goes by its first name, which a rename keeps.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Habits {
    /// For each delimiter, the decimal mark of each column. A file with another delimiter has been
    /// saved by another program, as an export has.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) decimals: BTreeMap<char, BTreeMap<String, Decimal>>,
    /// The order of day and month in each column.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dates: BTreeMap<String, DateOrder>,
    /// The columns that the user has called numbers, so that leading zeros do not make them codes.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) declared: BTreeSet<String>,
    /// Whether its last table of text ended its last line, so that one which does not may be cut short.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ends_last_line: bool,
    /// For each ignored column of a table of text, whether it only counted the rows, and so is no secret.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counts_rows: BTreeMap<String, bool>,
    /// If it came as one of several tables, the name of the first of those. The others have the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub came_with: Option<String>,
}
