//! Finds the versions of withheld records that version 0.1.0 neither listed nor erased.
//!
//! It missed those in leaves that no version named, under an older key, and in versions that came
//! from a copy that had not heard of the withholding.

use std::collections::{BTreeMap, HashMap, HashSet};

use attestory_store::Table;

use attestory_tree::Hash;

use super::amend::{Amendment, by_type};
use super::inventory::StoredLeaf;
use super::search::Found;
use super::shown::hashes_in;
use crate::model::{Access, Result, Withholding};
use crate::read::{Version, View};

/// Those of the `unlisted` versions under withheld ids, and of the versions under older keys, that a
/// commit or a release had before the id was withheld. Only that version's withholdings lack a key.
pub(super) fn versions_from_before_withholding(
    amendment: &Amendment,
    unlisted: Vec<Found>,
) -> Result<Vec<Found>> {
    let (view, list) = (&amendment.view, &amendment.list);
    let (mut by_request, mut leftovers) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for mut found in unlisted.into_iter().chain(under_older_keys(amendment)?) {
        // An id that has been withheld twice is judged by the later time.
        let slug = found.withholding.slug.clone().unwrap_or_default();
        let requests = list.of_record(&slug, found.withholding.named_id().unwrap_or_default());
        if let Some(last) = requests.filter(|it| it.key.is_none()).max_by_key(|it| &it.created_at) {
            let Withholding { id, hashes, followed, of, key, .. } = found.withholding;
            found.withholding = Withholding { id, hashes, followed, of, key, ..last.clone() };
            by_request.entry((slug, last.created_at.clone())).or_default().push(found);
        }
    }
    let versions = if by_request.is_empty() { Vec::new() } else { dated_versions(view)? };
    for ((slug, time), mut found) in by_request {
        let earlier = versions.iter().filter(|(made, _)| *made < time).map(|(_, it)| it);
        let tables = earlier.flat_map(|it| Access::BOTH.map(|access| it.table(&slug, access)));
        let ids = found.iter().map(|it| it.id().to_owned()).collect();
        let older: HashSet<Hash> = hashes_in(tables, ids)?;
        found.retain(|it| older.contains(&it.hash));
        leftovers.extend(found);
    }
    Ok(leftovers)
}

/// The rows under a type's other keys to which the head's key gives a withheld id.
fn under_older_keys(amendment: &Amendment) -> Result<Vec<Found>> {
    let (inventory, mut found) = (amendment.inventory()?, Vec::new());
    for (slug, requests) in by_type(amendment.list.all().iter().filter(|it| it.key.is_none())) {
        let keys = inventory.keys_of(slug).to_vec();
        let requests =
            HashMap::<_, _>::from_iter(requests.into_iter().map(|it| (it.id.clone(), it.clone())));
        let has_other_keys = keys.len() > 1;
        let in_leaf = move |table: &Table, stored: StoredLeaf| {
            let mut found = Vec::new();
            let Some(key @ 1..) = stored.key else { return Ok(found) };
            for row in stored.leaf.rows().iter() {
                let (data, hash) = (table.data(row)?.map(String::from), table.identity(row).0);
                let of = data.as_ref().and_then(|data| keys[0].id_for(data));
                let Some(request) = requests.get(&of).cloned() else { continue };
                let (id, key) = (Some(row.id.into()), Some(keys[key].clone()));
                let withholding =
                    Withholding { id, hashes: [hash].into(), followed: true, of, key, ..request };
                found.push(Found { withholding, hash, files: row.files(), data });
            }
            Ok(found)
        };
        for part in inventory.scan(slug, None, in_leaf).take_while(|_| has_other_keys) {
            found.extend(part?);
        }
    }
    Ok(found)
}

/// The versions that this copy holds, each with the time of its commit or its release.
fn dated_versions(view: &View) -> Result<Vec<(String, Version)>> {
    let (mut times, mut versions) = (BTreeMap::<_, String>::new(), Vec::new());
    for commit in view.commits(view.heads()?).collect::<Result<Vec<_>>>()?.into_iter().rev() {
        let released = view.release_of(&commit)?.map(|release| release.entry.created_at);
        // A clean merge has no time of its own, and no data but its parents'.
        let of_parents = commit.parents.iter().filter_map(|it| times.get(it)).max().cloned();
        let time = match commit.is_header_only() {
            true => released.or(of_parents),
            false => commit.time.clone().or(of_parents),
        };
        times.insert(commit.id, time.clone().unwrap_or_default());
        versions.extend(time.zip(view.held_version_of(&commit)?));
    }
    Ok(versions)
}
