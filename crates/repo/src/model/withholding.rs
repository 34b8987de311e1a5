//! One erasure, as the log and the list of withholdings have it. Its id is closed, so that no later
//! data is stored under it, until the owner reopens it. An id is followed if no one named
//! it, and a recorded link leads to it from one that was named.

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
    /// Whether data that comes later under the id is left out. It is false for a file, for an id that
    /// another record has now, and where version 0.1 kept such data private instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_out: bool,
    /// Whether the id is not one that was named, but another that the same record had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub followed: bool,
    /// The id that was named, if this one was followed from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) of: Option<String>,
    /// The key that gave the record its id, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<RowKey>,
    /// Whether rows under other keys had its id by that key, and were not erased since no link led to them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) ambiguous: bool,
    /// Whether the owner has since allowed data under the id again.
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

    /// The id by which its record was named.
    pub(crate) fn named_id(&self) -> Option<&str> {
        self.of.as_deref().or(self.id.as_deref())
    }

    /// Whether its id still stood for its record when it was withheld, and not for another one.
    pub(crate) fn is_its_records_id(&self) -> bool {
        self.keep_out || !(self.followed && self.reopened)
    }

    /// Whether no later data may be stored under its id.
    pub(crate) fn is_closed(&self) -> bool {
        !self.reopened
    }

    /// What may be shown of it. Its key lets a reader find the row in versions that have other keys.
    pub(crate) fn published(self) -> Self {
        let fits = |key: &RowKey| key.0.columns().concat().len() <= MAX_LOGGED_KEY_BYTES;
        let reopened = !self.is_its_records_id();
        Self { key: self.key.filter(fits), reopened, of: None, ..self }
    }
}
