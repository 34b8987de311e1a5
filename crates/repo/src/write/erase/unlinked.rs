//! The rows that have a withheld id by the key that it was named under, but no link to its record.
//!
//! An import leaves such a row out. So one that a copy stored before it had heard is erased, and the
//! outcome is the same in either order. If the copy that withheld had such rows itself, they may be
//! other records, and then every copy goes by links alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use attestory_store::{Row, Table};

use super::inventory::{Inventory, StoredLeaf};
use super::lineage::History;
use super::search::{Found, distinct};
use crate::model::{CommitId, Result, RowKey, Withholding};
use crate::read::View;
use crate::table::rows_among;

/// A search of one type for such rows.
pub(crate) struct KeySearch {
    history: History,
    /// Every key that the type has had.
    keys: BTreeSet<RowKey>,
    /// The requests that are not ambiguous, by the key and the id that each was named by.
    requests: BTreeMap<RowKey, BTreeMap<String, Withholding>>,
}

impl KeySearch {
    pub(crate) fn new(
        view: &View,
        heads: &[CommitId],
        slug: &str,
        named: &[&Withholding],
    ) -> Result<Self> {
        let mut requests = BTreeMap::<_, BTreeMap<_, _>>::new();
        for &request in named.iter().filter(|it| !it.followed && !it.ambiguous) {
            let key = request.key.clone().filter(RowKey::has_columns);
            if let Some((key, id)) = key.zip(request.id.clone()) {
                requests.entry(key).or_default().insert(id, request.clone());
            }
        }
        let history = History::of_type(view, heads, slug)?;
        let keys = history.commits.iter().filter_map(|it| it.key.clone()).collect();
        Ok(Self { history, keys, requests })
    }

    /// The only ids that such rows can have, unless the type has had other keys. Without a link,
    /// nothing can have told a row under the very same id apart from the record.
    fn ids(&self) -> Option<BTreeSet<String>> {
        let has_one_key = self.requests.keys().all(|named| self.keys.iter().all(|it| it == named));
        let ids =
            self.requests.values().flat_map(BTreeMap::keys).filter(|_| self.history.has_links);
        has_one_key.then(|| ids.cloned().collect())
    }

    fn judge(&self, table: &Table, row: Row<'_>) -> Result<Option<Found>> {
        let Some(data) = table.data(row)? else { return Ok(None) };
        let request = self.requests.iter().find_map(|(key, ids)| ids.get(&key.id_for(&data)?));
        let Some(request) = request else { return Ok(None) };
        let is_its_key =
            |key: &&RowKey| key.id_for(&data).is_some_and(|id| id == key.plain(row.id));
        let hash = table.identity(row).0;
        // Only this version is erased, and its id is not closed for its sake.
        let withholding = Withholding {
            id: Some(row.id.into()),
            hashes: [hash].into(),
            of: request.id.clone().filter(|id| id != row.id),
            key: self.keys.iter().find(is_its_key).cloned(),
            followed: true,
            keep_out: false,
            reopened: true,
            ..request.clone()
        };
        Ok(Some(Found { withholding, hash, files: row.files(), data: Some(data.into()) }))
    }

    /// The versions that the commits have, but for the `known` ones.
    pub(crate) fn in_commits(&self, known: &[Found]) -> Result<Vec<Found>> {
        let (tables, mut found) = (self.history.tables(0..self.history.commits.len()), Vec::new());
        let mut take =
            |table: &Table, row: Row<'_>| self.judge(table, row).map(|it| found.extend(it));
        if let Some(ids) = self.ids() {
            for rows in rows_among(tables.clone(), ids)? {
                rows?.iter().try_for_each(|row| take(&tables[0], row))?;
            }
        } else {
            let mut searched = HashSet::new();
            for (table, leaf) in
                tables.iter().flat_map(|it| it.leaves().map(move |leaf| (it, leaf)))
            {
                let leaf = leaf?;
                if searched.insert(leaf.child.hash) {
                    table.leaf(&leaf)?.rows().iter().try_for_each(|row| take(table, row))?;
                }
            }
        }
        Ok(news_among(found, known))
    }

    /// The same for all that is stored, which includes what a merge has worked out under another key.
    pub(crate) fn in_store(
        self: Arc<Self>,
        inventory: &Inventory,
        known: &[Found],
    ) -> Result<Vec<Found>> {
        if self.ids().is_some() {
            return self.in_commits(known);
        }
        let slug = self.history.slug.clone();
        let in_leaf = move |table: &Table, stored: StoredLeaf| {
            let mut found = Vec::new();
            for row in stored.leaf.rows().iter() {
                found.extend(self.judge(table, row)?);
            }
            Ok(if found.is_empty() || stored.is_of(table) { found } else { Vec::new() })
        };
        let found = inventory.scan(&slug, None, in_leaf).collect::<Result<Vec<_>>>()?;
        Ok(news_among(found.into_iter().flatten().collect(), known))
    }
}

fn news_among(mut found: Vec<Found>, known: &[Found]) -> Vec<Found> {
    let known = HashSet::<_>::from_iter(known.iter().map(|it| it.hash));
    found.retain(|it| !known.contains(&it.hash));
    distinct(found)
}
