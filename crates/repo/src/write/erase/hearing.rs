//! Erases what other copies have withheld, and what comes from a copy that had not heard.
//!
//! A copy erases every version of a record that it has when its list first gets the request. So
//! whether a copy's data under a withheld id came later is a look-up in that copy's list.

use std::collections::{BTreeSet, HashSet};

use attestory_store::Kind;
use attestory_tree::Hash;

use super::amend::{Amendment, amend_withholdings, by_type};
use super::search::{Found, Search};
use super::shown::{hashes_in, shown_in};
use super::unlinked::KeySearch;
use crate::model::{Access, CommitId, Result, Withholding, Withholdings};
use crate::read::{DataSet, Version, View};
use crate::table::rows_of;

/// Takes in withholdings, and gives the hashes that were news. A request that is new here also
/// erases the versions of its record that only this copy had.
///
/// What a site's releases have is erased only by its hash, since the log lists every version that is
/// to go. The exception is a closed request that `is_from_owner`, and that the log may not have yet.
pub(crate) fn hear(
    data_set: &DataSet,
    withholdings: &[Withholding],
    is_from_owner: bool,
) -> Result<Vec<Withholding>> {
    let amended = amend_withholdings(data_set, |amendment| {
        let unheard = withholdings.iter().filter(|it| !amendment.list.has_request(it));
        let unheard = Vec::from_iter(unheard.filter(|it| it.is_its_records_id()));
        let mut found = amendment.search(unheard.iter().copied())?;
        let unlinked = amendment.unlinked(unheard.iter().copied(), &found)?;
        // An unlinked row's own id is always left open, so its request says whether it is closed.
        let closed = unheard.iter().filter(|it| it.is_closed()).map(|it| (&it.slug, it.named_id()));
        let closed = BTreeSet::from_iter(closed);
        let is_open = |it: &Withholding| !closed.contains(&(&it.slug, it.named_id()));
        let spared = found.iter().map(|it| (it, it.withholding.reopened));
        let spared = spared.chain(unlinked.iter().map(|it| (it, is_open(&it.withholding))));
        let spared = spared.filter(|(_, is_open)| *is_open || !is_from_owner);
        let spared = Withholdings::new(spared.map(|(it, _)| it.withholding.clone()));
        found.extend(unlinked);
        if !spared.all().is_empty() {
            let spared = shown_in(&spared, &versions_from_sites(&amendment.view)?)?;
            found.retain(|it| !spared.contains(&it.hash));
        }
        withholdings.iter().for_each(|withholding| amendment.add(withholding.clone()));
        // The other copy has judged the files of the versions that it had, and may know of other references.
        let is_listed = |it: &&Found| amendment.list.find(&it.hash).is_some();
        let judged =
            HashSet::<_>::from_iter(found.iter().filter(is_listed).flat_map(|it| it.files.clone()));
        found.iter_mut().for_each(|it| it.files.retain(|file| !judged.contains(file)));
        amendment.erase(&found).map(drop)
    });
    amended.map(|((), news)| news)
}

fn versions_from_sites(view: &View) -> Result<Vec<Version>> {
    let mut versions = Vec::new();
    for release in view.releases() {
        let release = release?;
        if view.commit(release.commit)?.is_header_only() {
            versions.extend(view.version_if_held(release.entry.version_hash)?);
        }
    }
    Ok(versions)
}

/// Erases the versions of the records of `requests` that are in the commits behind `heads`, and
/// that this copy does not hold yet. `staged` has those commits, and must not be committed if this
/// gives any. They then arrive as stubs when they are copied again.
pub(crate) fn erase_arrivals(
    data_set: &DataSet,
    staged: &View,
    heads: &[CommitId],
    requests: &[Withholding],
) -> Result<Vec<Withholding>> {
    let (own, mut arrivals) = (data_set.view()?, Vec::new());
    let list = own.withholdings.get()?;
    for (slug, requests) in by_type(requests.iter().filter(|it| it.is_its_records_id())) {
        let all_heads = [own.heads_from_current()?, heads.into()].concat();
        let mut found = Search::new(staged, &all_heads, slug, &requests)?.in_commits()?;
        found.extend(KeySearch::new(staged, &all_heads, slug, &requests)?.in_commits(&found)?);
        found.retain(|it| list.find(&it.hash).is_none());
        let held = held_hashes(&own, slug, found.iter().map(|it| it.id().into()).collect())?;
        arrivals.extend(found.into_iter().filter(|it| !held.contains(&it.hash)));
    }
    if arrivals.is_empty() {
        return Ok(Vec::new());
    }
    let shared = files_of_other_records(staged, heads, &arrivals)?;
    arrivals.iter_mut().for_each(|it| it.files.retain(|file| !shared.contains(file)));
    amend_withholdings(data_set, |amendment| amendment.erase(&arrivals)).map(|(_, news)| news)
}

/// The files that the heads' records reference, but for the `erased` ones, if those have any files.
fn files_of_other_records(
    view: &View,
    heads: &[CommitId],
    erased: &[Found],
) -> Result<HashSet<Hash>> {
    let (hashes, mut files) =
        (HashSet::<_>::from_iter(erased.iter().map(|it| it.hash)), HashSet::new());
    for &head in heads.iter().filter(|_| erased.iter().any(|it| !it.files.is_empty())) {
        for table in view.revision(head)?.version.all_tables(&view.revision(head)?.content)? {
            for rows in rows_of(&table) {
                let rows = rows?;
                let others = rows.iter().filter(|row| {
                    !row.files().is_empty() && !hashes.contains(&table.identity(*row).0)
                });
                files.extend(others.flat_map(|row| row.files()));
            }
        }
    }
    Ok(files)
}

/// Takes a contributor's word for what it has erased of its own because of a request that is here
/// too. Its word erases nothing that this copy holds, and closes no id.
pub(crate) fn hear_contributor(data_set: &DataSet, theirs: &Withholdings) -> Result<()> {
    let (view, mut taken) = (data_set.view()?, Vec::new());
    let own = view.withholdings.get()?;
    let is_asked_for =
        |it: &Withholding| own.all().iter().any(|known| known.created_at == it.created_at);
    for mut news in theirs.all().iter().filter_map(|it| own.news_in(it)).filter(is_asked_for) {
        news.check()?;
        let mut held = match news.record() {
            Some((slug, id)) => held_hashes(&view, slug, [id.into()].into())?,
            None => HashSet::new(),
        };
        for &hash in &news.hashes {
            for kind in [Kind::Record, Kind::File] {
                held.extend(view.objects.contains(&kind.key(hash))?.then_some(hash));
            }
        }
        news.hashes.retain(|hash| !held.contains(hash));
        let known = news.record().and_then(|(slug, id)| own.of_record(slug, id).last());
        let other = Withholding {
            followed: news.id.is_some(),
            reopened: news.id.is_some(),
            keep_out: false,
            ..news.clone()
        };
        let entry =
            known.map_or(other, |known| Withholding { hashes: news.hashes, ..known.clone() });
        taken.extend((!entry.hashes.is_empty()).then_some(entry));
    }
    if taken.is_empty() {
        return Ok(());
    }
    let add = |amendment: &mut Amendment| {
        taken.iter().for_each(|it| amendment.add(it.clone()));
        Ok(())
    };
    amend_withholdings(data_set, add).map(drop)
}

/// The versions that this copy's commits have under some ids.
fn held_hashes(view: &View, slug: &str, ids: BTreeSet<String>) -> Result<HashSet<Hash>> {
    let mut tables = Vec::new();
    for commit in view.commits(view.heads()?).take_while(|_| !ids.is_empty()) {
        if let Some(version) = view.held_version_of(&commit?)? {
            tables.extend(Access::BOTH.map(|access| version.table(slug, access)));
        }
    }
    hashes_in(tables.into_iter(), ids)
}
