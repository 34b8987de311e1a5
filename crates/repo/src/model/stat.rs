//! Kinds of change, and their counts.

use serde::Serialize;
use std::fmt;

/// What happened to a record, a type or a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// It is new.
    Added,
    /// It is gone.
    Removed,
    /// It differs, or has moved between the sets.
    Changed,
}

impl Change {
    pub(crate) fn between(was_there: bool, is_there: bool) -> Self {
        match (was_there, is_there) {
            (false, _) => Self::Added,
            (true, false) => Self::Removed,
            (true, true) => Self::Changed,
        }
    }

    /// The word for it.
    pub fn as_str(self) -> &'static str {
        ["added", "removed", "changed"][self as usize]
    }
}

/// Counts of changed records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Stat {
    /// New ids.
    pub added: u64,
    /// Ids that are gone.
    pub removed: u64,
    /// Records that differ, or have moved between the sets.
    pub changed: u64,
}

impl Stat {
    pub(crate) fn count(&mut self, change: Change) {
        *[&mut self.added, &mut self.removed, &mut self.changed][change as usize] += 1;
    }

    /// Whether a text is only some counts, as this type is displayed.
    pub fn is_spelled_by(text: &str) -> bool {
        text.replace(|c: char| c.is_ascii_digit(), "") == " added,  removed,  changed"
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl std::ops::AddAssign for Stat {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            added: self.added + other.added,
            removed: self.removed + other.removed,
            changed: self.changed + other.changed,
        };
    }
}

impl fmt::Display for Stat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} added, {} removed, {} changed", self.added, self.removed, self.changed)
    }
}
