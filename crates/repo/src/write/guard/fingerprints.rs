//! Finds the rows of a table that have the same data as others, apart from their keys.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use attestory_formats::Key;
use attestory_store::{Changed, Row, Table, pipeline};
use attestory_tree::Tree;

use crate::model::{Fingerprint, Layout, Result};
use crate::table::rows_among;
use crate::write::draft::Draft;

/// The former data of secret records, each with its record's id.
pub(super) type FormerData = HashMap<Fingerprint, String>;

/// The ids of public rows that have a secret's former data, each with that secret's id.
pub(super) type Holders = BTreeMap<String, String>;

/// Takes the fingerprints of one type's rows: each row's own, and one in each of some other layouts.
#[derive(Clone)]
pub(super) struct Fingerprinter {
    pub(super) key: Key,
    pub(super) layouts: Vec<Layout>,
}

/// A row that differs between two tables, with the fingerprints that it has in each.
pub(super) struct Difference {
    pub(super) id: String,
    pub(super) old: Vec<Fingerprint>,
    pub(super) new: Vec<Fingerprint>,
}

impl Fingerprinter {
    /// For rows that have these columns, and that may be secrets which were traced with others.
    pub(super) fn new(draft: &Draft, slug: &str, key: Key, columns: &BTreeSet<String>) -> Self {
        let own = Layout::of_columns(&key, columns.iter().map(String::as_str));
        let listed = draft.guard.list.of_type(slug).layouts.into_iter();
        Self { key, layouts: listed.filter(|it| *it != own && it.0.is_subset(columns)).collect() }
    }

    /// Also compares rows on the columns that both of two sets have, if those differ.
    pub(super) fn add_shared(&mut self, [old, new]: [&BTreeSet<String>; 2]) {
        let shared = Layout::of_columns(&self.key, old.intersection(new).map(String::as_str));
        self.layouts.extend((old != new && !self.layouts.contains(&shared)).then_some(shared));
    }

    pub(super) fn of_data(&self, id: &str, data: &str) -> Vec<Fingerprint> {
        Fingerprint::in_each(&self.layouts, &self.key, id, data)
    }

    fn of_row(&self, table: &Table, row: Row<'_>) -> Result<Vec<Fingerprint>> {
        Ok(table.data(row)?.map(|data| self.of_data(row.id, &data)).unwrap_or_default())
    }

    /// The fingerprints of the rows that some tables have under any of `ids`, each with its row's id.
    pub(super) fn among(
        &self,
        tables: &[Table],
        ids: &BTreeSet<String>,
    ) -> Result<Vec<(Fingerprint, String)>> {
        let mut found = Vec::new();
        for rows in rows_among(tables.to_vec(), ids.clone())? {
            for row in rows?.iter() {
                found.extend(
                    self.of_row(&tables[0], row)?.into_iter().map(|it| (it, row.id.into())),
                );
            }
        }
        Ok(found)
    }

    /// Gives `take` each row that differs between two tables.
    pub(super) fn compare(
        &self,
        [old, new]: [&Table; 2],
        mut take: impl FnMut(Difference),
    ) -> Result<()> {
        let (own, table) = (self.clone(), new.clone());
        let of_part = move |changed: Changed| {
            let of_pair = |(old, new): (Row<'_>, Row<'_>)| {
                let id = new.id.into();
                Ok(Difference { id, old: own.of_row(&table, old)?, new: own.of_row(&table, new)? })
            };
            changed.iter().map(of_pair).collect::<Result<Vec<_>>>()
        };
        for part in pipeline::try_map(old.diff(new).map(|it| Ok(it?)), |_| 1 << 20, of_part) {
            part?.into_iter().for_each(&mut take);
        }
        Ok(())
    }

    /// Drops the data that a row of `table` has under another id than its record's. That is no secret.
    pub(super) fn drop_shared(&self, former: &mut FormerData, table: &Table) -> Result<()> {
        if former.is_empty() {
            return Ok(());
        }
        self.compare([&table.at(Tree::EMPTY), table], |Difference { id, new, .. }| {
            for data in new {
                if former.get(&data) != Some(&id) {
                    former.remove(&data);
                }
            }
        })
    }

    /// The rows of `now` that have gained some former data since `before`, where no other row had it.
    pub(super) fn holders(
        &self,
        former: &FormerData,
        [before, now]: [&Table; 2],
    ) -> Result<Holders> {
        let (mut rows, mut found) = (Vec::new(), FormerData::new());
        if !former.is_empty() {
            self.compare([before, now], |Difference { id, new, .. }| {
                let secrets = new.iter().filter_map(|data| former.get_key_value(data));
                for (&data, secret) in secrets.filter(|(_, secret)| **secret != id) {
                    found.insert(data, secret.clone());
                    rows.push((id.clone(), data));
                }
            })?;
        }
        self.drop_shared(&mut found, before)?;
        Ok(rows
            .into_iter()
            .filter_map(|(id, data)| Some((id, found.get(&data)?.clone())))
            .collect())
    }

    /// The ids of the rows that are new, or that have changed in every layout.
    pub(super) fn changed_ids(&self, tables: [&Table; 2]) -> Result<BTreeSet<String>> {
        let mut ids = BTreeSet::new();
        self.compare(tables, |Difference { id, old, new }| {
            ids.extend((!new.is_empty() && !new.iter().any(|it| old.contains(it))).then_some(id));
        })?;
        Ok(ids)
    }
}

/// The key whose columns a fingerprint leaves out. It is the base's, so that both sides of a change agree.
pub(super) fn key_of(draft: &Draft, slug: &str) -> Result<Key> {
    Ok(draft.base.key(slug)?.or(draft.types.key(slug)?).unwrap_or_default().0)
}

/// The columns that the rows which a draft brings to a type have.
pub(super) fn columns_of(draft: &Draft, slug: &str) -> Result<BTreeSet<String>> {
    let source = draft.guard.source(slug);
    if !source.columns.is_empty() && !source.is_patch {
        return Ok(source.columns.into_iter().collect());
    }
    let shape = draft.types.description(slug)?.unwrap_or_default().shape;
    Ok(shape.columns().map(String::from).collect())
}
