//! The rows that have a withheld id by the key that it was named under, but no link to its record.
//!
//! An import leaves such a row out. So one that a copy stored before it had heard is erased, and the
//! outcome is the same in either order. If the copy that withheld had such rows itself, they may be
//! other records, and then every copy goes by links alone.

use std::collections::{BTreeMap, HashSet};

use attestory_store::{Row, Table};
use attestory_tree::Hash;

use super::lineage::History;
use super::search::Found;
use crate::model::{CommitId, Result, RowKey, Withholding};
use crate::read::View;
use crate::table::rows_among;

/// Those rows behind `heads`, for the `requests` of one type, but for the versions that are `known`.
pub(crate) fn unlinked_versions(
    view: &View,
    heads: &[CommitId],
    slug: &str,
    requests: &[&Withholding],
    known: &[Found],
) -> Result<Vec<Found>> {
    let mut by_key = BTreeMap::<RowKey, BTreeMap<String, &Withholding>>::new();
    for request in requests.iter().filter(|it| !it.followed && !it.ambiguous) {
        if let Some((key, id)) =
            request.key.clone().filter(RowKey::has_columns).zip(request.id.clone())
        {
            by_key.entry(key).or_default().insert(id, request);
        }
    }
    let mut seen = HashSet::<Hash>::from_iter(known.iter().map(|it| it.hash));
    let (history, mut found) = (History::of_type(view, heads, slug)?, Vec::new());
    for (named_key, requests) in &by_key {
        let mut take = |key: &Option<RowKey>, table: &Table, row: Row<'_>| -> Result<()> {
            let data = table.data(row)?;
            let named = data.as_ref().and_then(|data| named_key.id_for(data));
            let Some(request) = named.and_then(|id| requests.get(&id)) else { return Ok(()) };
            let hash = table.identity(row).0;
            // Only this version is erased, and its id is not closed for its sake.
            let withholding = Withholding {
                id: Some(row.id.into()),
                hashes: [hash].into(),
                of: request.id.clone().filter(|id| id != row.id),
                key: key.clone(),
                followed: true,
                keep_out: false,
                reopened: true,
                ..(*request).clone()
            };
            let (files, data) = (row.files(), data.map(String::from));
            found.extend(seen.insert(hash).then_some(Found { withholding, hash, files, data }));
            Ok(())
        };
        let (same_key, other_keys): (Vec<_>, Vec<_>) =
            history.commits.iter().partition(|it| it.key.as_ref() == Some(named_key));
        let mut searched = HashSet::new();
        for (commit, table) in
            other_keys.iter().flat_map(|it| it.tables.iter().map(move |table| (it, table)))
        {
            for leaf in table.leaves() {
                let leaf = leaf?;
                if searched.insert(leaf.child.hash) {
                    table
                        .leaf(&leaf)?
                        .rows()
                        .iter()
                        .try_for_each(|row| take(&commit.key, table, row))?;
                }
            }
        }
        // Only a link can have told a row under the very same id apart from the record.
        let tables = same_key.iter().flat_map(|it| it.tables.clone());
        let tables = Vec::from_iter(tables.filter(|_| history.has_links));
        for rows in rows_among(tables.clone(), requests.keys().cloned().collect())? {
            rows?.iter().try_for_each(|row| take(&same_key[0].key, &tables[0], row))?;
        }
    }
    Ok(found)
}
