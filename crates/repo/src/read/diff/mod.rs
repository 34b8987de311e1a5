//! The differences between two versions.

mod lens;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, RangeBounds};

use attestory_store::Detail;
use serde_json::json;

use self::lens::Lens;
use super::version::{FileEntry, Record, TypeInfo, Version};
use crate::model::{Access, Change, FieldChange, Result, Stat, changed_fields, value_of};
use crate::table::{Slot, SlotChange};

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

/// How a record differs, for a reader who has no use for the fields that stayed the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// It is in the same set on both sides, and some of its fields differ.
    Fields {
        /// Its id.
        id: String,
        /// The fields that differ.
        fields: Vec<FieldChange>,
    },
    /// The whole record on each side. Any change may come in this form.
    Whole(Box<RecordChange>),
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

/// The differences between two versions. Finding them costs what they are, not what the versions are.
#[derive(Clone)]
pub struct Diff {
    old: Version,
    new: Version,
    lens: Lens,
}

impl Version {
    /// What changes from this version to `new`.
    ///
    /// If either version [misses its private records](Self::misses_private_records), it compares
    /// the public ones alone.
    pub fn diff(&self, new: &Self) -> Diff {
        let is_public = self.misses_private_records() || new.misses_private_records();
        let [old, new] =
            [self, new].map(|it| if is_public { it.public_only() } else { it.clone() });
        Diff { old, new, lens: Lens::default() }
    }
}

impl Diff {
    /// The same with each column under the name that the new version has for it, so that a rename
    /// changes no record. A record's hash stays that of its data as it is stored.
    #[must_use]
    pub fn following_renames(&self) -> Self {
        self.in_names_of(&self.new)
    }

    /// The same with each column under the name that `version` has for it.
    #[must_use]
    pub fn in_names_of(&self, version: &Version) -> Self {
        Self { lens: Lens { names: Some(version.clone()), ..self.lens.clone() }, ..self.clone() }
    }

    /// The same with only these columns in each record, and without the records that are then alike.
    #[must_use]
    pub fn of_columns(&self, columns: &[String]) -> Self {
        Self { lens: Lens { columns: Some(columns.into()), ..self.lens.clone() }, ..self.clone() }
    }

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

    /// How many records of a type differ. Unless columns are followed or chosen, it reads no record that is stored apart.
    pub fn stat(&self, slug: &str) -> Result<Stat> {
        if self.lens.focus(slug, self.versions())?.is_none() {
            return self.old.records(slug)?.stat(&self.new.records(slug)?);
        }
        let mut stat = Stat::default();
        self.records(slug, None)?.try_for_each(|it| it.map(|it| stat.count(it.change())))?;
        Ok(stat)
    }

    /// For each column, in how many of a type's changed records it differs.
    pub fn column_counts(&self, slug: &str) -> Result<BTreeMap<String, u64>> {
        let mut counts = BTreeMap::new();
        for difference in self.differences(slug)? {
            let fields = match difference? {
                Difference::Fields { fields, .. } => fields,
                Difference::Whole(change) => change.fields(),
            };
            for name in BTreeSet::from_iter(fields.iter().filter_map(|it| it.path.first())) {
                *counts.entry(name.clone()).or_default() += 1;
            }
        }
        Ok(counts)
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
        let (focus, diff, slug) =
            (self.lens.focus(slug, self.versions())?, self.clone(), slug.to_owned());
        Ok(changes.filter_map(move |change| {
            let change = change.and_then(|it| diff.record_change(&slug, it));
            let change =
                change.and_then(|it| Ok((!diff.is_private_now(&slug, &it)?).then_some(it)));
            match (change.transpose()?, &focus) {
                (Ok(change), Some(focus)) => focus.show(change).map(Ok),
                (change, _) => Some(change),
            }
        }))
    }

    /// The same for a range of ids.
    pub fn records_in(
        &self,
        slug: &str,
        ids: (Bound<String>, Bound<String>),
    ) -> Result<impl Iterator<Item = Result<RecordChange>> + Send + use<>> {
        let changes = self.records(slug, just_before(&ids.0).as_deref())?;
        let until = (Bound::Unbounded, ids.1.clone());
        Ok(changes
            .take_while(move |it| it.as_ref().map_or(true, |it| until.contains(&it.id)))
            .filter(move |it| it.as_ref().map_or(true, |it| ids.contains(&it.id))))
    }

    /// Whether a change between public parts would show a record that has been made private since.
    fn is_private_now(&self, slug: &str, change: &RecordChange) -> Result<bool> {
        Ok(change.old.is_some() && self.old.is_private_now(slug, &change.id)?
            || change.new.is_some() && self.new.is_private_now(slug, &change.id)?)
    }

    /// How one record differs, if it does.
    pub fn record(&self, slug: &str, id: &str) -> Result<Option<RecordChange>> {
        let change = RecordChange::new(id, self.old.get(slug, id)?, self.new.get(slug, id)?);
        Ok(match self.lens.focus(slug, self.versions())? {
            _ if change.old == change.new || self.is_private_now(slug, &change)? => None,
            Some(focus) => focus.show(change),
            None => Some(change),
        })
    }

    /// Like [`records`](Self::records), but it is quicker where it need not read the unchanged columns.
    pub fn differences(
        &self,
        slug: &str,
    ) -> Result<impl Iterator<Item = Result<Difference>> + Send + use<>> {
        let (old, new) = (self.old.records(slug)?, self.new.records(slug)?);
        if self.lens.focus(slug, self.versions())?.is_some() {
            let whole = self.records(slug, None)?.map(|it| Ok(Difference::Whole(it?.into())));
            return Ok(Box::new(whole) as Box<dyn Iterator<Item = _> + Send>);
        }
        let (diff, slug) = (self.clone(), slug.to_owned());
        Ok(Box::new(old.changes_in(Detail::Touched, &new, None).map(move |change| {
            let change = match change? {
                (change, Detail::Whole) => change,
                (SlotChange { id, old: Slot::Held(_, old), new: Slot::Held(_, new) }, _)
                    if !diff.new.withholdings.has_moved_on() =>
                {
                    let fields = changed_fields(&value_of(&old), &value_of(&new));
                    return Ok(Difference::Fields { id, fields });
                }
                // Only the whole record tells whether it has been withheld since this reader began.
                (SlotChange { id, .. }, _) => {
                    SlotChange { old: old.slot(&id)?, new: new.slot(&id)?, id }
                }
            };
            Ok(Difference::Whole(diff.record_change(&slug, change)?.into()))
        })))
    }

    fn record_change(
        &self,
        slug: &str,
        SlotChange { id, old, new }: SlotChange,
    ) -> Result<RecordChange> {
        let old = self.old.record(slug, &id, old.borrowed())?;
        let new = self.new.record(slug, &id, new.borrowed())?;
        Ok(RecordChange { id, old, new })
    }
}

/// An id that is a little before a range's start.
fn just_before(start: &Bound<String>) -> Option<String> {
    match start {
        Bound::Included(id) => {
            let mut before = id.clone();
            let last = before.pop()?;
            before.extend(u32::from(last).checked_sub(1).and_then(char::from_u32));
            Some(before)
        }
        Bound::Excluded(id) => Some(id.clone()),
        Bound::Unbounded => None,
    }
}
