//! A notice in the log that a release is wrong.

use std::fmt;

use attestory_tree::Semver;
use serde::{Deserialize, Serialize};

/// A release that its publisher has taken back. It stays readable by its name, and dates and `latest` pass over it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Retraction {
    /// The release.
    pub semver: Semver,
    /// Why, in the publisher's words.
    pub reason: String,
    /// When, as an ISO 8601 time in UTC.
    pub created_at: String,
    /// The index of the log's retraction before this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) previous: Option<u64>,
}

impl fmt::Display for Retraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was retracted on {:.10}: {}", self.semver, self.created_at, self.reason)
    }
}
