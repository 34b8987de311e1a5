//! Asks the usual questions of commits whose authors did not know all the secrets.
//!
//! A record may have been given another id on one branch while someone made it secret on another.
//! Each commit names the list that it agrees with, so one that names the present list is not looked at.

use std::collections::BTreeSet;

use attestory_store::{Row, Rows, Table};

use super::former_data::{FormerData, Holders, fingerprint, holders_of, settle_holders};
use super::listing::{record_gone, traces};
use super::new_rows::{ask, make_type_private, types_with_secrets};
use super::{Guard, catch_up, hide, id_rows};
use crate::model::{Access, Entry, Error, Mark, Question, Reason, Result, Withholding, id_table};
use crate::read::{Revision, Version, View};
use crate::table::{Records, rows_among, rows_of};
use crate::write::draft::Draft;

/// Public rows of one line of history that could be secrets under other ids.
pub(super) struct Doubt {
    slug: String,
    /// The secret ids that the line lacks, and the ids that it has gained since its last release.
    missing: BTreeSet<String>,
    gained: BTreeSet<String>,
    holders: Holders,
}

impl Guard {
    /// The missing secret ids of a type that a question is still open about.
    pub(super) fn in_doubt(&self, slug: &str) -> BTreeSet<String> {
        let of_type = self.doubts.iter().filter(|it| it.slug == slug);
        of_type.flat_map(|it| it.missing.iter().chain(it.holders.values())).cloned().collect()
    }
}

/// Notes the doubts about the commits behind `side` that have not been released.
pub(crate) fn review_side(draft: &mut Draft, side: &Revision) -> Result<()> {
    let erasures = draft.view.withholdings.get()?;
    if !draft.has_private_set() || side.content.secrets == draft.guard.list.name(&erasures) {
        return Ok(());
    }
    let (mut earlier, types) = (None, side.version.types());
    for slug in types.iter().filter(|it| it.public.count > 0).map(|it| &it.slug) {
        let unknown =
            if side.holds(slug)? { unknown_secrets(draft, side, slug)? } else { continue };
        if !unknown.is_empty() || draft.guard.list.of_type(slug).traces.count > 0 {
            let line = earlier.take().map_or_else(|| Line::behind(&draft.view, side), Ok)?;
            draft.guard.doubts.extend(doubt(draft, side, earlier.insert(line), slug, unknown)?);
        }
    }
    Ok(())
}

/// The secret ids that `side` has neither as private records nor as removed ones.
fn unknown_secrets(draft: &Draft, side: &Revision, slug: &str) -> Result<BTreeSet<String>> {
    let (erasures, records) = (draft.view.withholdings.get()?, side.records(slug)?);
    let closed = erasures.of_type(slug).filter(|it| it.is_closed()).filter_map(|it| it.id.clone());
    let marks = id_table(&draft.view.objects, draft.guard.list.of_type(slug).marks);
    let (mut unknown, traces) = (BTreeSet::new(), traces(draft, slug)?);
    let mut add_unknown = |mut ids: BTreeSet<String>| {
        let hidden = [records.tables.private.clone(), records.tables.remembered.clone()];
        for rows in rows_among(hidden, ids.clone())? {
            rows?.iter().for_each(|row| _ = ids.remove(row.id));
        }
        unknown.extend(ids.into_iter().filter(|id| traces.get(id).is_none_or(|it| !it.gone)));
        Ok::<_, Error>(())
    };
    add_unknown(closed.collect())?;
    for rows in rows_of(&marks) {
        let mut ids = BTreeSet::new();
        for row in rows?.iter() {
            ids.extend(Mark::read(row.body)?.secret.then(|| row.id.to_owned()));
        }
        add_unknown(ids)?;
    }
    Ok(unknown)
}

/// The versions behind a commit, back to the last release.
struct Line {
    /// Newest first.
    versions: Vec<Version>,
    /// The last release's, whose rows are public already.
    released: Version,
}

impl Line {
    fn behind(view: &View, side: &Revision) -> Result<Self> {
        let (mut versions, mut released) = (Vec::new(), view.empty_version());
        for commit in view.commits([side.commit.id]) {
            let commit = commit?;
            let held = view.version_of(&commit)?.map(|hash| view.version_if_held(hash));
            let Some(version) = held.transpose()?.flatten() else { continue };
            versions.push(version.clone());
            if view.release_of(&commit)?.is_some() {
                released = version;
                break;
            }
        }
        Ok(Self { versions, released })
    }
}

fn doubt(
    draft: &Draft,
    side: &Revision,
    line: &Line,
    slug: &str,
    unknown: BTreeSet<String>,
) -> Result<Option<Doubt>> {
    let (now, key) = (side.records(slug)?, side.key(slug)?.unwrap_or_default().0);
    let (mut former, traces) = (FormerData::new(), traces(draft, slug)?);
    // The line may have a secret id as private, but for another record, if its source was renumbered.
    for (id, trace) in &traces {
        former.extend(trace.data.iter().map(|&it| (it, id.clone())));
    }
    let (mut absent, mut missing) = (unknown.clone(), BTreeSet::new());
    for rows in rows_among([now.table().clone()], unknown.clone())? {
        rows?.iter().for_each(|row| _ = absent.remove(row.id));
    }
    let mut last = now.table().tree();
    for version in &line.versions {
        let table = version.table(slug, Access::Public);
        if std::mem::replace(&mut last, table.tree()) == table.tree() || !table.is_held()? {
            continue;
        }
        for rows in rows_among([table.clone()], unknown.clone())? {
            for row in rows?.iter() {
                former.extend(fingerprint(&table, &key, row)?.map(|it| (it, row.id.to_owned())));
                missing.extend(absent.take(row.id));
            }
        }
    }
    let own = |id: &str| own_fingerprint(&now, &key, id);
    let mut moved = FormerData::new();
    for (data, id) in former {
        moved.extend((own(&id)? != Some(data)).then_some((data, id)));
    }
    let released = line.released.table(slug, Access::Public);
    let released = if released.is_held()? { released } else { released.at(Default::default()) };
    // A record that this line never had can be any of its new rows, unless its source marks it.
    missing.extend(absent.into_iter().filter(|id| traces.contains_key(id)));
    let mut holders = holders_of(moved, &released, now.table(), &key, own)?;
    holders.retain(|id, _| !unknown.contains(id));
    let mut gained = added_ids(&released, now.table())?;
    gained.retain(|id| !missing.is_empty() && !unknown.contains(id));
    missing.retain(|_| !gained.is_empty());
    let is_any = !gained.is_empty() || !holders.is_empty();
    Ok(is_any.then(|| Doubt { slug: slug.into(), missing, gained, holders }))
}

fn own_fingerprint(
    records: &Records,
    key: &attestory_formats::Key,
    id: &str,
) -> Result<Option<crate::model::Fingerprint>> {
    let body = records.slot(id)?.body().unwrap_or_default();
    fingerprint(records.table(), key, Row::new(id, &body))
}

fn added_ids(old: &Table, new: &Table) -> Result<BTreeSet<String>> {
    let mut added = BTreeSet::new();
    for changed in old.diff(new) {
        added.extend(changed?.iter().filter(|it| !it.0.is_present()).map(|it| it.1.id.to_owned()));
    }
    Ok(added)
}

/// Asks about each doubt, or settles it as the author has said. An ordinary edit is not stopped by
/// what earlier commits did. It leaves its version without the list's name, so a publish will ask.
pub(super) fn settle_doubts(draft: &mut Draft) -> Result<()> {
    let doubts = std::mem::take(&mut draft.guard.doubts);
    let has_any = !doubts.is_empty();
    if has_any && draft.guard.answer.is_none() && !draft.guard.must_settle {
        draft.guard.is_caught_up = false;
        return Ok(());
    }
    for Doubt { slug, missing, gained, mut holders } in doubts {
        let public = draft.records(&slug)?.table().clone();
        let still_public = |ids: BTreeSet<String>| {
            let rows = rows_among([public.clone()], ids)?.collect::<Result<Vec<Rows>>>()?;
            Ok::<_, Error>(BTreeSet::from_iter(
                rows.iter().flat_map(Rows::iter).map(|it| it.id.to_owned()),
            ))
        };
        let (gained, held) =
            (still_public(gained)?, still_public(holders.keys().cloned().collect())?);
        match draft.guard.answer {
            None if gained.is_empty() => {}
            None => {
                let (rows, reason) =
                    (gained.iter().collect(), Reason::Missing(missing.iter().collect()));
                return Err(Error::NewRows(Question { slug, rows, reason }.into()));
            }
            Some(answer) => {
                hide(draft, &slug, id_rows(gained.iter().filter(|_| answer == Access::Private)))?;
                record_gone(draft, &slug, &missing)?;
            }
        }
        holders.retain(|id, _| held.contains(id));
        settle_holders(draft, &slug, &holders)?;
    }
    if has_any { catch_up::apply_list(draft) } else { Ok(()) }
}

/// Drops the doubts about records that the author has just withheld, with this branch before their eyes.
pub(crate) fn settle_withheld(draft: &mut Draft, erased: &[Withholding]) -> Result<()> {
    let erased = BTreeSet::from_iter(erased.iter().filter_map(Withholding::record));
    for Doubt { slug, missing, gained, holders } in &mut draft.guard.doubts {
        let is_other = |id: &String| !erased.contains(&(slug, id));
        missing.retain(is_other);
        gained.retain(|_| !missing.is_empty());
        holders.retain(|_, secret| is_other(secret));
    }
    draft.guard.doubts.retain(|it| !(it.gained.is_empty() && it.holders.is_empty()));
    catch_up::apply_list(draft)
}

/// Asks about the types that a merge brings from a side which knew of no secret, and so was not asked.
pub(crate) fn settle_new_types(draft: &mut Draft, base: &Revision, side: &Revision) -> Result<()> {
    let others = types_with_secrets(draft)?;
    if others.is_empty() || side.content.secrets.is_some() {
        return Ok(());
    }
    for info in side.version.types().iter().filter(|it| it.public.count > 0) {
        let is_known = base.version.find_type(&info.slug).is_some() || others.contains(&info.slug);
        match draft.guard.answer {
            _ if is_known || draft.types.is_private(&info.slug) => {}
            None => {
                let rows = side.version.table(&info.slug, Access::Public);
                return ask(&info.slug, &rows, Reason::NewType(others));
            }
            Some(Access::Private) => make_type_private(draft, &info.slug)?,
            Some(Access::Public) => {}
        }
    }
    Ok(())
}
