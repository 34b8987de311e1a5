//! One erasure, as the log and the list of withholdings have it. Its id is closed, so that later
//! data under it cannot be public, until the owner reopens it. An id is followed if no one named
//! it, and the same row had it under another key.

use std::collections::BTreeSet;

use attestory_tree::Hash;
use attestory_tree::record::{check_id, check_type};
use serde::{Deserialize, Serialize};

use super::commit::is_default;
use super::error::{Error, Result};
use super::row_key::RowKey;

/// A key's column names have no limit, and a leaf of the log has one.
const MAX_LOGGED_KEY_BYTES: usize = 2000;
/// It goes into the log, whose leaves are at most 65,535 bytes.
const MAX_REASON_BYTES: usize = 2000;

/// The erasure of some versions of one record, or of one file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Withholding {
    /// When it was withheld, as an ISO 8601 time in UTC.
    pub created_at: String,
    /// The record's type. A file has none.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub slug: Option<String>,
    /// The record's id. A file has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The hashes of the record's versions, or the hash of the file.
    pub hashes: BTreeSet<Hash>,
    /// Why.
    pub reason: String,
    /// Whether data that comes later under the id is left out, rather than kept private.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_out: bool,
    /// Whether the id is not one that was named, but one that the same row had under another key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub followed: bool,
    /// The key that gave the record its id, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<RowKey>,
    /// Whether the owner has since allowed public data under the id again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reopened: bool,
}

impl Withholding {
    /// The record's type and id, unless it is of a file.
    pub fn record(&self) -> Option<(&str, &str)> {
        self.slug.as_deref().zip(self.id.as_deref())
    }

    pub(crate) fn check_reason(reason: &str) -> Result<()> {
        if reason.trim().is_empty() || reason.len() > MAX_REASON_BYTES {
            return Err(Error::BadArgument(format!(
                "a reason is from 1 to {MAX_REASON_BYTES} bytes of text"
            )));
        }
        Ok(())
    }

    /// Refuses one that no copy could have made. It might not fit in the log, and so stop every publish.
    pub(crate) fn check(&self) -> Result<()> {
        let is_named = match (&self.slug, &self.id) {
            (Some(slug), Some(id)) => check_type(slug).is_ok() && check_id(id).is_ok(),
            (slug, id) => slug == id,
        };
        if !is_named
            || self.created_at.len() > 40
            || self.created_at.parse::<jiff::Timestamp>().is_err()
        {
            return Err(Error::BadArgument("a withholding's type, id or time is not valid".into()));
        }
        Self::check_reason(&self.reason)
    }

    /// Whether later data under its id must not be public.
    pub(crate) fn is_closed(&self) -> bool {
        !self.reopened
    }

    /// What may be shown of it. Its key lets a reader find the row in versions that have other keys.
    pub(crate) fn published(self) -> Self {
        let fits = |key: &RowKey| key.0.columns().concat().len() <= MAX_LOGGED_KEY_BYTES;
        Self { key: self.key.filter(fits), reopened: false, ..self }
    }
}
