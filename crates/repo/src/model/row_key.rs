//! Which row is which, in a type whose key may have changed.

use std::cmp::Ordering;

use attestory_formats::Key;
use attestory_tree::json::{Parser, Rules};
use serde::{Deserialize, Serialize};

/// What gives a type's rows their ids, in a form that can be stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub(crate) struct RowKey(pub(crate) Key);

#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "camelCase")]
enum Spelling {
    Columns(Vec<String>),
    Keyless,
    Given,
}

impl From<Spelling> for RowKey {
    fn from(spelling: Spelling) -> Self {
        Self(match spelling {
            Spelling::Columns(columns) => Key::Columns(columns),
            Spelling::Keyless => Key::Keyless,
            Spelling::Given => Key::Given,
        })
    }
}

impl From<RowKey> for Spelling {
    fn from(key: RowKey) -> Self {
        match key.0 {
            Key::Columns(columns) => Self::Columns(columns),
            Key::Keyless => Self::Keyless,
            _ => Self::Given,
        }
    }
}

impl Ord for RowKey {
    fn cmp(&self, other: &Self) -> Ordering {
        Spelling::from(self.clone()).cmp(&other.clone().into())
    }
}

impl PartialOrd for RowKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl RowKey {
    pub(crate) fn is_keyless(&self) -> bool {
        self.0 == Key::Keyless
    }

    /// Whether it is made of columns, so that a row keeps its id when its other cells change.
    pub(crate) fn has_columns(&self) -> bool {
        !self.0.columns().is_empty()
    }

    /// The id that this key gives to a row with this data, unless the data does not tell.
    pub(crate) fn id_for(&self, data: &str) -> Option<String> {
        match &self.0 {
            Key::Keyless => Some(Key::keyless_id(data)),
            key @ Key::Columns(_) => {
                key.id_of(Parser::default().parse(data, Rules::Stored).ok()?)?.ok()
            }
            _ => None,
        }
    }

    /// A stored id as [`id_for`](Self::id_for) gives it: a keyless row's has no repeat number.
    pub(crate) fn plain<'a>(&self, id: &'a str) -> &'a str {
        if self.is_keyless() { id.split('-').next().unwrap_or(id) } else { id }
    }
}
