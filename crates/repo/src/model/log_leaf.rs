//! The leaves of the release log.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_dag::B64Hash;
use attestory_tlog::{KeyChange, Keys};
use attestory_tree::LogEntry;
use attestory_tree::json::{Rules, canonical, parse};
use serde::Deserialize;
use serde_json::json;

use super::commit::CommitId;
use super::error::{Error, Result};
use super::retraction::Retraction;
use super::time::AsOf;
use super::withholding::Withholding;

/// A published version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Release {
    /// Its leaf's position in the log.
    pub index: u64,
    /// The commit that names the version.
    pub commit: CommitId,
    /// The signed Underlay log entry.
    pub entry: LogEntry,
    /// When its data was true, if the publisher has said.
    pub as_of: Option<AsOf>,
    /// The least and the greatest id of each type whose public ids are all integers.
    pub(crate) integer_ids: BTreeMap<String, [i64; 2]>,
    /// The index of the log's last retraction before it, so that a reader finds them all with no search.
    pub(crate) last_retraction: Option<u64>,
}

/// A leaf of the release log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogLeaf {
    /// `{"asOf"?, "commit": B64Hash, "integerIds"?, "lastRetraction"?, "release": entry}`
    Release(Box<Release>),
    /// `{"withheld": {…}}`
    Withheld(Withholding),
    /// `{"retracted": {…}}`
    Retracted(Retraction),
    /// `{"keyChange": signed note}`
    KeyChange(Box<KeyChange>),
    /// A kind that a later version writes, with the names of its members.
    Unknown(String),
}

impl LogLeaf {
    pub(crate) fn parse(index: u64, text: &str) -> Result<Self> {
        let read = || {
            let value = parse(text, Rules::Stored).ok().filter(|value| canonical(value) == text)?;
            let members = value.as_object()?;
            Some(if let Some(release) = members.get("release") {
                let commit = B64Hash::deserialize(members.get("commit")?).ok()?.into();
                // An entry with a member left out would parse, and hash differently.
                let entry =
                    LogEntry::deserialize(release).ok().filter(|entry| json!(entry) == *release)?;
                let as_of = members.get("asOf").map(AsOf::deserialize).transpose().ok()?;
                let integer_ids = members
                    .get("integerIds")
                    .map(BTreeMap::deserialize)
                    .transpose()
                    .ok()?
                    .unwrap_or_default();
                let last_retraction =
                    members.get("lastRetraction").map(u64::deserialize).transpose().ok()?;
                Self::Release(
                    Release { index, commit, entry, as_of, integer_ids, last_retraction }.into(),
                )
            } else if let Some(retracted) = members.get("retracted") {
                Self::Retracted(Retraction::deserialize(retracted).ok()?)
            } else if let Some(withheld) = members.get("withheld") {
                Self::Withheld(Withholding::deserialize(withheld).ok()?)
            } else if let Some(change) = members.get("keyChange") {
                let change = change.as_str()?.parse::<KeyChange>().ok();
                Self::KeyChange(change.filter(|it| it.index() == index)?.into())
            } else {
                Self::Unknown(members.keys().cloned().collect::<Vec<_>>().join(", "))
            })
        };
        read()
            .ok_or_else(|| Error::damaged(format_args!("leaf {index} of the log"), "is malformed"))
    }

    pub(crate) fn encode_key_change(change: &KeyChange) -> String {
        canonical(&json!({"keyChange": change.to_string()}))
    }

    /// The changes of key among some leaves that start at an index.
    pub(crate) fn key_changes(start: u64, texts: &[Arc<str>]) -> Result<Vec<KeyChange>> {
        let candidates =
            texts.iter().zip(start..).filter(|(text, _)| text.contains("\"keyChange\":"));
        let leaves =
            candidates.map(|(text, index)| Self::parse(index, text)).collect::<Result<Vec<_>>>()?;
        Ok(leaves
            .into_iter()
            .filter_map(|leaf| if let Self::KeyChange(it) = leaf { Some(*it) } else { None })
            .collect())
    }

    pub(crate) fn into_release(self) -> Option<Release> {
        if let Self::Release(release) = self { Some(*release) } else { None }
    }

    pub(crate) fn into_withholding(self) -> Option<Withholding> {
        if let Self::Withheld(withholding) = self { Some(withholding) } else { None }
    }
}

impl Release {
    /// Its as-of date, or if it has none, the time of its signing.
    pub fn date(&self) -> Option<AsOf> {
        self.as_of.clone().or_else(|| self.entry.created_at.parse().ok())
    }

    /// Its as-of date, if that is another day than it was signed on, and so is worth showing.
    pub fn other_date(&self) -> Option<&AsOf> {
        self.as_of.as_ref().filter(|date| !self.entry.created_at.starts_with(date.day()))
    }

    pub(crate) fn encode(&self) -> String {
        let mut leaf = json!({"commit": B64Hash::from(self.commit), "release": self.entry});
        if let Some(date) = &self.as_of {
            leaf["asOf"] = json!(date);
        }
        if !self.integer_ids.is_empty() {
            leaf["integerIds"] = json!(self.integer_ids);
        }
        if let Some(index) = self.last_retraction {
            leaf["lastRetraction"] = json!(index);
        }
        canonical(&leaf)
    }
}

impl Retraction {
    pub(crate) fn encode(&self) -> String {
        canonical(&json!({"retracted": self}))
    }
}

impl Withholding {
    pub(crate) fn encode(&self) -> String {
        canonical(&json!({"withheld": self}))
    }
}

/// A release can be found in the tiled log by its semver and by its version hash, each as text.
pub fn log_keys() -> Keys {
    Keys::new(|entry| {
        let release = str::from_utf8(entry)
            .ok()
            .and_then(|text| LogLeaf::parse(0, text).ok()?.into_release());
        let names = release
            .into_iter()
            .flat_map(|it| [it.entry.semver.to_string(), it.entry.version_hash.to_string()]);
        names.map(String::into_bytes).collect()
    })
}
