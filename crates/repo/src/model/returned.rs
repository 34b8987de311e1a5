//! Rows that come back under withheld ids.

use serde::Serialize;

/// A row that has come back under a withheld id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Returned {
    /// Its type.
    #[serde(rename = "type")]
    pub slug: String,
    /// Its id.
    pub id: String,
    /// What has become of it.
    pub fate: Fate,
}

/// What becomes of a row under a withheld id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Fate {
    /// It is a version that was erased, and was not stored again.
    Erased,
    /// It is other data, which version 0.1 stored as private.
    Private,
    /// It is other data, which was not stored.
    KeptOut,
    /// It is other data in the public set, which no one has allowed. A publish refuses to add it.
    Public,
}
