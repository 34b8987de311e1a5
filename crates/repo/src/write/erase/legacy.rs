//! Finds the versions of withheld records that version 0.1.0 neither listed nor erased.
//!
//! It missed those in leaves that no version named, under an older key, and in versions that came
//! from a copy that had not heard of the withholding.

use std::collections::{BTreeMap, HashSet};

use attestory_tree::Hash;

use super::search::Found;
use super::shown::hashes_in;
use crate::model::{Access, Result, Withholding, Withholdings};
use crate::read::{Version, View};

/// Those of the `unlisted` versions that a commit or a release had before their id was withheld.
pub(super) fn versions_from_before_withholding(
    view: &View,
    list: &Withholdings,
    unlisted: Vec<Found>,
) -> Result<Vec<Found>> {
    let (mut by_request, mut leftovers) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for mut found in unlisted {
        // An id that has been withheld twice is judged by the later time.
        let slug = found.withholding.slug.clone().unwrap_or_default();
        if let Some(last) = list.of_record(&slug, &found.named_id).max_by_key(|it| &it.created_at) {
            let Withholding { id, hashes, followed, key, .. } = found.withholding;
            found.withholding = Withholding { id, hashes, followed, key, ..last.clone() };
        }
        by_request.entry((slug, found.withholding.created_at.clone())).or_default().push(found);
    }
    let versions = if by_request.is_empty() { Vec::new() } else { dated_versions(view)? };
    for ((slug, time), mut found) in by_request {
        let earlier = versions.iter().filter(|(made, _)| *made < time).map(|(_, it)| it);
        let tables = earlier.flat_map(|it| Access::BOTH.map(|access| it.table(&slug, access)));
        let ids = found.iter().map(|it| it.sighting.id.clone()).collect();
        let older: HashSet<Hash> = hashes_in(tables, ids)?;
        found.retain(|it| older.contains(&it.sighting.hash));
        leftovers.extend(found);
    }
    Ok(leftovers)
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
        if let Some(hash) = view.version_of(&commit)? {
            versions.extend(time.zip(view.version_if_held(hash)?));
        }
    }
    Ok(versions)
}
