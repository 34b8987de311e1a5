//! The differences between two versions.

mod table;

use std::collections::BTreeSet;
use std::fmt;

use attestory_store::Table;
use serde::Serialize;
use serde_json::json;

use crate::fields::value_of;
use crate::records::{Records, Slot};
use crate::{Access, FieldChange, FileEntry, Record, Result, TypeInfo, Version, changed_fields};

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

/// A record that differs between two versions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordChange {
    /// Its id.
    pub id: String,
    /// What it was.
    pub old: Option<Record>,
    /// What it is.
    pub new: Option<Record>,
}

impl RecordChange {
    /// The change from `old` to `new`.
    pub fn new(id: &str, old: Option<Record>, new: Option<Record>) -> Self {
        Self { id: id.into(), old, new }
    }

    /// Whether it was added, removed or changed.
    pub fn change(&self) -> Change {
        Change::between(self.old.is_some(), self.new.is_some())
    }

    /// The fields that differ, if both sides have data.
    pub fn fields(&self) -> Vec<FieldChange> {
        let [old, new] = [&self.old, &self.new].map(|side| side.as_ref()?.data.as_deref());
        old.zip(new)
            .map(|(old, new)| changed_fields(&value_of(old), &value_of(new)))
            .unwrap_or_default()
    }
}

/// A type whose schema or records differ between two versions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeChange {
    /// Its name.
    pub slug: String,
    /// What it was.
    pub old: Option<TypeInfo>,
    /// What it is.
    pub new: Option<TypeInfo>,
}

impl TypeChange {
    /// Whether the type was added or removed, or its schema changed.
    pub fn schema_change(&self) -> Option<Change> {
        let [old, new] = [&self.old, &self.new].map(|side| side.as_ref().map(|info| info.schema));
        (old != new).then(|| Change::between(old.is_some(), new.is_some()))
    }
}

/// A file that one of two versions lacks, or has in another set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileChange {
    /// Whether it was added, removed or moved.
    pub change: Change,
    /// What it is, or was if it is gone.
    pub file: FileEntry,
}

/// An id and its slot on two sides.
pub(crate) type SlotChange = (String, Slot<String>, Slot<String>);

/// The differences between two versions. Finding them costs what they are, not what the versions are.
#[derive(Clone)]
pub struct Diff {
    old: Version,
    new: Version,
}

impl Version {
    /// What changes from this version to `new`.
    pub fn diff(&self, new: &Self) -> Diff {
        Diff { old: self.clone(), new: new.clone() }
    }
}

impl Diff {
    /// The two versions.
    pub fn versions(&self) -> [&Version; 2] {
        [&self.old, &self.new]
    }

    /// The types that differ, in order.
    pub fn types(&self) -> Vec<TypeChange> {
        let slugs: BTreeSet<_> =
            self.old.types().into_iter().chain(self.new.types()).map(|info| info.slug).collect();
        let change = |slug: String| TypeChange {
            old: self.old.find_type(&slug),
            new: self.new.find_type(&slug),
            slug,
        };
        slugs.into_iter().map(change).filter(|change| change.old != change.new).collect()
    }

    /// Whether this copy has a type's records on both sides. A clone can leave some types out.
    pub fn holds(&self, slug: &str) -> Result<bool> {
        Ok(self.old.holds(slug)? && self.new.holds(slug)?)
    }

    /// What differs in the schema of a type that both versions have.
    pub fn schema(&self, slug: &str) -> Result<Vec<FieldChange>> {
        Ok(changed_fields(&self.old.schema(slug)?, &self.new.schema(slug)?))
    }

    /// What differs in the metadata.
    pub fn metadata(&self) -> Vec<FieldChange> {
        let [old, new] =
            self.versions().map(|version| json!(version.root.metadata.clone().unwrap_or_default()));
        changed_fields(&old, &new)
    }

    /// The files that differ, in order of hash.
    pub fn files(&self) -> Result<Vec<FileChange>> {
        let mut hashes = BTreeSet::new();
        for access in Access::BOTH {
            for changed in self.old.file_table(access).diff(&self.new.file_table(access)) {
                hashes.extend(
                    changed?
                        .iter()
                        .filter_map(|(row, _)| row.id.parse::<attestory_tree::Hash>().ok()),
                );
            }
        }
        let mut changes = Vec::new();
        for hash in hashes {
            let (old, new) = (self.old.file(hash)?, self.new.file(hash)?);
            let (change, differs) = (Change::between(old.is_some(), new.is_some()), old != new);
            changes.extend(new.or(old).filter(|_| differs).map(|file| FileChange { change, file }));
        }
        Ok(changes)
    }

    /// How many records of a type differ. It reads no record that is stored apart.
    pub fn stat(&self, slug: &str) -> Result<Stat> {
        self.old.records(slug)?.stat(&self.new.records(slug)?)
    }

    /// How many records of all types differ.
    pub fn total(&self) -> Result<Stat> {
        let mut total = Stat::default();
        self.types()
            .iter()
            .try_for_each(|change| self.stat(&change.slug).map(|stat| total += stat))?;
        Ok(total)
    }

    /// The records of a type that differ, in order, with ids above `after`.
    pub fn records(
        &self,
        slug: &str,
        after: Option<&str>,
    ) -> Result<impl Iterator<Item = Result<RecordChange>> + Send + use<>> {
        let changes =
            self.old.records(slug)?.changes(&self.new.records(slug)?, after.map(String::from));
        let (diff, slug) = (self.clone(), slug.to_owned());
        Ok(changes.map(move |change| {
            let (id, old, new) = change?;
            let (old, new) = (
                diff.old.record(&slug, &id, old.borrowed())?,
                diff.new.record(&slug, &id, new.borrowed())?,
            );
            Ok(RecordChange { id, old, new })
        }))
    }
}

/// An id, and its old and new body in one tree.
fn row_changes(
    old: &Table,
    new: &Table,
    after: Option<String>,
) -> impl Iterator<Item = Result<[String; 3]>> + Send + use<> {
    old.diff_after(new, after).flat_map(|changed| match changed {
        Ok(changed) => changed
            .iter()
            .map(|(old, new)| Ok([old.id, old.body, new.body].map(String::from)))
            .collect(),
        Err(error) => vec![Err(error.into())],
    })
}

impl Records {
    pub(crate) fn stat(&self, new: &Self) -> Result<Stat> {
        if self.count() == 0 || new.count() == 0 {
            return Ok(Stat { added: new.count(), removed: self.count(), changed: 0 });
        }
        let mut stat = Stat::default();
        for change in self.changes(new, None) {
            let (_, old, new) = change?;
            let [was_there, is_there] = [old, new].map(|slot| slot.body().is_some());
            if was_there || is_there {
                stat.count(Change::between(was_there, is_there));
            }
        }
        Ok(stat)
    }

    /// The ids above `after` whose slots differ, in order.
    ///
    /// An id is in at most one tree on each side. So where it differs in one, any tree in which it
    /// does not differ lacks it on both sides.
    pub(crate) fn changes(
        &self,
        new: &Self,
        after: Option<String>,
    ) -> impl Iterator<Item = Result<SlotChange>> + Send + use<> {
        let mut trees = [0, 1, 2]
            .map(|n| row_changes(&self.tables[n], &new.tables[n], after.clone()).peekable());
        std::iter::from_fn(move || {
            if let Some(Err(error)) = trees.iter_mut().find_map(|tree| tree.next_if(Result::is_err))
            {
                return Some(Err(error));
            }
            let id = trees
                .iter_mut()
                .filter_map(|tree| Some(&tree.peek()?.as_ref().ok()?[0]))
                .min()?
                .clone();
            let is_it =
                |change: &Result<[String; 3]>| change.as_ref().is_ok_and(|change| change[0] == id);
            let changes = trees
                .each_mut()
                .map(|tree| tree.next_if(is_it).and_then(Result::ok).unwrap_or_default());
            let [old, new] = [1, 2].map(|side| {
                Slot::of(changes.each_ref().map(|change| change[side].as_str())).owned()
            });
            Some(Ok((id, old, new)))
        })
    }
}
