//! Finds withheld data that is still stored.
//!
//! Version 0.1.0 could leave some: in leaves that no version named, under an older key, and in
//! versions that came from a copy that had not heard. It also drops a mark from the state whenever
//! it writes one, which tells a later version to look.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use attestory_store::Kind;
use attestory_tree::Hash;

use super::amend::{Amendment, amend_withholdings};
use super::search::Found;
use super::shown::hashes_in;
use crate::model::{Access, Error, Result, Withholding};
use crate::read::{DataSet, Version, View};

impl Amendment {
    /// The stored versions of withheld records, but for data that came later under their ids.
    pub(super) fn leftovers(&self) -> Result<Vec<Found>> {
        let mut by_request = BTreeMap::<_, Vec<_>>::new();
        let mut leftovers = Vec::new();
        for mut found in self.search(self.list.all().iter())? {
            if self.list.find(&found.sighting.hash).is_some() {
                leftovers.push(found);
                continue;
            }
            // An id that has been withheld twice is judged by the later time.
            let slug = found.withholding.slug.clone().unwrap_or_default();
            if let Some(last) =
                self.list.of_record(&slug, &found.named_id).max_by_key(|it| &it.created_at)
            {
                let Withholding { id, hashes, followed, key, .. } = found.withholding;
                found.withholding = Withholding { id, hashes, followed, key, ..last.clone() };
            }
            by_request.entry((slug, found.withholding.created_at.clone())).or_default().push(found);
        }
        let versions = if by_request.is_empty() { Vec::new() } else { dated_versions(&self.view)? };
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

/// A sentence for each withheld record or file whose data is still stored.
pub(crate) fn describe_leftovers(data_set: &DataSet) -> Result<BTreeSet<String>> {
    let amendment = Amendment::new(data_set)?;
    let (list, mut sentences) = (&amendment.list, BTreeSet::new());
    let is_unswept = amendment.snapshot.refs().may_have_leftovers();
    for Found { sighting, withholding, named_id } in amendment.leftovers()? {
        if sighting.has_data && (is_unswept || list.find(&sighting.hash).is_some()) {
            sentences.insert(
                Error::still_stored(withholding.slug.as_deref().unwrap_or(""), &named_id)
                    .to_string(),
            );
        }
    }
    for &hash in list.all().iter().filter(|it| it.record().is_none()).flat_map(|it| &it.hashes) {
        if amendment.view.objects.contains(&Kind::File.key(hash))? {
            sentences.insert(Error::file_still_stored(hash).to_string());
        }
    }
    Ok(sentences)
}

/// Erases any withheld data that is still stored, if the state says that there may be some.
pub(crate) fn erase_leftovers(data_set: &DataSet) -> Result<()> {
    amend_withholdings(data_set, |_| Ok(())).map(drop)
}
