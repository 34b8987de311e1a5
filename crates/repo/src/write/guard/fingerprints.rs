//! Finds the rows of a table that have the same data as others, apart from their keys.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use attestory_formats::{Key, Shape};
use attestory_store::{Changed, Row, Table, pipeline};
use attestory_tree::Tree;

use crate::model::{Fingerprint, Result};
use crate::table::rows_among;
use crate::write::draft::Draft;

/// The former data of secret records, each with its record's id.
pub(super) type FormerData = HashMap<Fingerprint, String>;

/// The ids of public rows that have a secret's former data, each with that secret's id.
pub(super) type Holders = BTreeMap<String, String>;

/// Takes the fingerprints of one type's rows.
#[derive(Clone)]
pub(super) struct Fingerprinter {
    pub(super) key: Key,
    /// The columns that are left out besides the key's.
    pub(super) skipped: BTreeSet<String>,
}

/// A row that differs between two tables, with the fingerprint that it has in each.
pub(super) struct Difference {
    pub(super) id: String,
    pub(super) old: Option<Fingerprint>,
    pub(super) new: Option<Fingerprint>,
}

impl Fingerprinter {
    pub(super) fn under(key: Key) -> Self {
        Self { key, skipped: BTreeSet::new() }
    }

    /// It goes by the base's key, so that both sides of a change agree.
    pub(super) fn of_type(draft: &Draft, slug: &str) -> Result<Self> {
        Ok(Self::under(draft.base.key(slug)?.or(draft.types.key(slug)?).unwrap_or_default().0))
    }

    /// Also leaves out the columns that only one of two shapes has, or that only one has as text.
    pub(super) fn skip_what_differs(&mut self, shapes: [&Shape; 2]) {
        let is_text = |types: Vec<&str>| types.iter().any(|it| ["string", "date"].contains(it));
        let [old, new] = shapes.map(|shape| {
            BTreeSet::from_iter(shape.field_types().map(|(name, types)| (name, is_text(types))))
        });
        self.skipped.extend(old.symmetric_difference(&new).map(|&(name, _)| name.into()));
    }

    pub(super) fn of_data(&self, id: &str, data: &str) -> Option<Fingerprint> {
        Fingerprint::without(&self.skipped, &self.key, id, data)
    }

    fn of_row(&self, table: &Table, row: Row<'_>) -> Result<Option<Fingerprint>> {
        Ok(table.data(row)?.and_then(|data| self.of_data(row.id, &data)))
    }

    /// The fingerprint of each row that some tables have under any of `ids`.
    pub(super) fn among(
        &self,
        tables: &[Table],
        ids: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, Option<Fingerprint>>> {
        let mut found = BTreeMap::new();
        for table in tables {
            for rows in rows_among([table.clone()], ids.clone())? {
                for row in rows?.iter() {
                    found.insert(row.id.to_owned(), self.of_row(table, row)?);
                }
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
            if let Some(data) = new.filter(|it| former.get(it) != Some(&id)) {
                former.remove(&data);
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
                let secret = new.and_then(|data| former.get_key_value(&data));
                if let Some((&data, secret)) = secret.filter(|(_, secret)| **secret != id) {
                    found.insert(data, secret.clone());
                    rows.push((id, data));
                }
            })?;
        }
        self.drop_shared(&mut found, before)?;
        Ok(rows
            .into_iter()
            .filter_map(|(id, data)| Some((id, found.get(&data)?.clone())))
            .collect())
    }
}
