//! The data set's list of what is private or left out, whichever branch or copy said so.
//!
//! Copies exchange their lists on every push and pull. Each entry counts its own changes, so of two
//! entries for one thing every copy keeps the same one, with no clocks. The erasures are the other
//! half of the list, and are kept apart as [`Withholdings`] because the public log has them too.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::{Rule, Shaping};
use attestory_store::{Objects, Table};
use attestory_tree::json::canonical;
use attestory_tree::{Hash, Tree};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::commit::is_default;
use super::error::{Error, Result};
use super::fingerprint::Layout;
use super::withholdings::Withholdings;

/// The list, by type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Secrets(pub(crate) BTreeMap<String, TypeSecrets>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TypeSecrets {
    /// Whether the whole type is private.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) whole: Mark,
    /// The columns that have been left out of the type, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ignored: BTreeMap<String, Mark>,
    /// A [`Mark`] for each id that has been private.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) marks: Tree,
    /// A [`Trace`](super::Trace) for each secret record that has been removed or erased, or that a person made private.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) traces: Tree,
    /// The columns that the traces' fingerprints were taken from.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) layouts: BTreeSet<Layout>,
}

/// Whether one record, type or column is secret. The greater of two marks is the later one, and a
/// person's decision is later than anything that a source has said without knowing of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// How many times a person has decided it.
    decided: u32,
    /// How many times a source has changed it since.
    changed: u32,
    pub(crate) secret: bool,
}

impl Mark {
    /// The mark after a person's decision.
    pub(crate) fn decided(self, secret: bool) -> Self {
        Self { decided: self.decided.saturating_add(1), changed: 0, secret }
    }

    /// The mark after a source's word, which cannot undo a person's decision to keep it secret.
    pub(crate) fn told(self, secret: bool) -> Self {
        let stays = self.secret == secret || self.is_pinned();
        if stays { self } else { Self { changed: self.changed.saturating_add(1), secret, ..self } }
    }

    /// Whether a person has made it secret.
    pub(crate) fn is_pinned(self) -> bool {
        self.secret && self.changed == 0
    }
}

/// What a row of one of the list's trees holds. An id with no row has the default.
pub(crate) trait Entry: Clone + Default + Ord + Serialize + DeserializeOwned {
    fn read(body: &str) -> Result<Self> {
        match body {
            "" => Ok(Self::default()),
            body => serde_json::from_str(body)
                .map_err(|_| Error::damaged("the list of secrets", "is malformed")),
        }
    }

    /// What every copy keeps of two entries for one id, in whatever order it hears of them.
    fn join(self, other: Self) -> Self {
        self.max(other)
    }

    fn body(&self) -> String {
        if is_default(self) { String::new() } else { canonical(&json!(self)) }
    }
}

impl Entry for Mark {}

/// A tree of notes on ids. Its rows have no type, so nothing takes them for records.
pub(crate) fn id_table(objects: &Objects, tree: Tree) -> Table {
    Table::records(objects, "", tree)
}

impl TypeSecrets {
    /// The columns that are left out now.
    pub(crate) fn ignored_columns(&self) -> impl Iterator<Item = &String> {
        self.ignored.iter().filter(|(_, mark)| mark.secret).map(|(name, _)| name)
    }

    /// The rules that leave those columns out.
    pub(crate) fn ignoring(&self) -> Shaping {
        self.ignored_columns().cloned().map(Rule::Ignore).collect()
    }
}

impl Secrets {
    pub(crate) fn of_type(&self, slug: &str) -> TypeSecrets {
        self.0.get(slug).cloned().unwrap_or_default()
    }

    pub(crate) fn set(&mut self, slug: &str, of_type: TypeSecrets) {
        self.0.insert(slug.into(), of_type);
        self.0.retain(|_, it| !is_default(it));
    }

    pub(crate) fn change(&mut self, slug: &str, change: impl FnOnce(&mut TypeSecrets)) {
        let mut of_type = self.of_type(slug);
        change(&mut of_type);
        self.set(slug, of_type);
    }

    /// All its trees that have rows.
    pub(crate) fn tables(&self, objects: &Objects) -> Vec<Table> {
        let trees = self.0.values().flat_map(|it| [it.marks, it.traces]);
        trees.filter(|tree| tree.count > 0).map(|tree| id_table(objects, tree)).collect()
    }

    /// What a commit calls this list and these erasures, unless there are no secrets. Copies that
    /// know the same secrets give them the same name, in whatever order they heard.
    pub(crate) fn name(&self, erasures: &Withholdings) -> Option<Hash> {
        let marks = self.0.iter().map(|(slug, it)| (slug, it.whole, &it.ignored, it.marks.root));
        (!self.0.is_empty() || !erasures.all().is_empty())
            .then(|| Hash::of(json!([Vec::from_iter(marks), erasures.name()]).to_string()))
    }
}
