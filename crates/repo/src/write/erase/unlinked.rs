//! The rows that have a withheld id by the key that it was named under, in commits with other keys.
//!
//! An import leaves such a row out. So one that a copy stored before it had heard is erased, though
//! no link leads to it, and the outcome is the same in either order. If the copy that withheld had
//! such rows itself, they may be other records, and then every copy goes by links alone.

use std::collections::{BTreeMap, HashSet};

use attestory_store::{Table, pipeline};
use attestory_tree::Hash;

use super::lineage::History;
use super::search::Found;
use crate::model::{CommitId, Error, Result, RowKey, Withholding};
use crate::read::View;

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
        let (mut leaves, mut searched) = (Vec::new(), HashSet::new());
        for commit in history.commits.iter().filter(|it| it.key.as_ref() != Some(named_key)) {
            for table in &commit.tables {
                for leaf in table.leaves() {
                    let leaf = leaf?;
                    leaves.extend(
                        searched
                            .insert(leaf.child.hash)
                            .then(|| (commit.key.clone(), table.clone(), leaf)),
                    );
                }
            }
        }
        let size = |(_, _, leaf): &_| Table::leaf_bytes(leaf);
        let load =
            |(key, table, leaf): (_, Table, _)| Ok::<_, Error>((key, table.leaf(&leaf)?, table));
        for loaded in pipeline::try_map(leaves.into_iter().map(Ok), size, load) {
            let (key, leaf, table) = loaded?;
            for row in leaf.rows().iter() {
                let data = table.data(row)?;
                let named = data.as_ref().and_then(|data| named_key.id_for(data));
                let Some(request) = named.and_then(|id| requests.get(&id)) else { continue };
                let hash = table.identity(row).0;
                // Only this version is erased, and its id stays open.
                let withholding = Withholding {
                    id: Some(row.id.into()),
                    hashes: [hash].into(),
                    of: request.id.clone(),
                    key: key.clone(),
                    followed: true,
                    keep_out: false,
                    reopened: true,
                    ..(*request).clone()
                };
                let (files, data) = (row.files(), data.map(String::from));
                found.extend(seen.insert(hash).then_some(Found { withholding, hash, files, data }));
            }
        }
    }
    Ok(found)
}
