//! Asks the usual questions of commits whose authors did not know all the secrets.
//!
//! A record may have been given another id on one branch while someone made it secret on another.
//! Each commit names the list that it agrees with, so one that names the present list is not looked at.

use std::collections::BTreeSet;

use attestory_formats::Key;
use attestory_store::{Rows, Table};

use super::fingerprints::{Fingerprinter, Holders};
use super::former_data::{settle_holders, traced_data};
use super::listing::{drop_gone, marks, record_gone, traces};
use super::new_rows::{ask, has_secrets, make_type_private, settle_rows, types_with_secrets};
use super::other_columns::{blind_traces, stored_columns};
use super::{Guard, catch_up};
use crate::model::{Access, Error, Layout, Reason, Result, Trace, Withholding};
use crate::read::{Revision, Version, View};
use crate::table::{added_ids, entries_among, ids_in, marked_ids, rows_among};
use crate::write::draft::Draft;

/// Public rows of one line of history that could be secrets under other ids.
pub(super) struct Doubt {
    slug: String,
    /// The secret ids that the line lacks, and the ids that it has gained since its last release.
    missing: BTreeSet<String>,
    gained: BTreeSet<String>,
    /// The secret ids that were unknown to an update which brought new ids.
    beside_update: BTreeSet<String>,
    /// The secret ids whose data had columns that the line's rows lack, and the rows that have changed.
    unrecognised: BTreeSet<String>,
    changed: BTreeSet<String>,
    holders: Holders,
}

impl Doubt {
    /// Drops the rows in question if no secret is left that they could stand for.
    fn if_still_open(mut self) -> Option<Self> {
        self.gained.retain(|_| !(self.missing.is_empty() && self.beside_update.is_empty()));
        self.missing.retain(|_| !self.gained.is_empty());
        self.changed.retain(|_| !self.unrecognised.is_empty());
        (self.gained.len() + self.changed.len() + self.holders.len() > 0).then_some(self)
    }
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
    if !draft.has_private_set() || draft.guard.agrees_with_list(side, &draft.view)? {
        return Ok(());
    }
    let (mut earlier, types) = (None, side.version.types());
    for slug in types.iter().filter(|it| it.public.count > 0).map(|it| &it.slug) {
        if side.holds(slug)? && has_secrets(draft, slug)? {
            let line = earlier.take().map_or_else(|| Line::behind(&draft.view, side), Ok)?;
            draft.guard.doubts.extend(doubt(draft, side, earlier.insert(line), slug)?);
        }
    }
    Ok(())
}

/// The secret ids that `side` has neither as private records nor as removed ones, as far as this copy can see.
fn unknown_secrets(draft: &Draft, side: &Revision, slug: &str) -> Result<BTreeSet<String>> {
    let hidden = match side.records(slug) {
        Err(Error::NotHeld(_)) => Vec::new(),
        records => records.map(|it| vec![it.tables.private, it.tables.remembered])?,
    };
    let erasures = draft.view.withholdings.get()?;
    let closed = erasures.of_type(slug).filter(|it| it.is_closed()).filter_map(|it| it.id.clone());
    let mut unknown = BTreeSet::new();
    let mut add_unknown = |mut ids: BTreeSet<String>| {
        for rows in rows_among(hidden.clone(), ids.clone())? {
            rows?.iter().for_each(|row| _ = ids.remove(row.id));
        }
        unknown.extend(ids);
        Ok::<_, Error>(())
    };
    add_unknown(closed.collect())?;
    for secret in marked_ids(&marks(draft, slug), true) {
        add_unknown(ids_in([secret])?)?;
    }
    drop_gone(draft, slug, &mut unknown).map(|()| unknown)
}

/// The versions behind a commit, back to the last release.
struct Line {
    /// Newest first.
    revisions: Vec<Revision>,
    /// The last release's, whose rows are public already.
    released: Version,
}

impl Line {
    fn behind(view: &View, side: &Revision) -> Result<Self> {
        let (mut revisions, mut released) = (Vec::new(), view.empty_version());
        for commit in view.commits([side.commit.id]) {
            let commit = commit?;
            let Some(version) = view.held_version_of(&commit)? else { continue };
            revisions.push(view.revision(commit.id)?);
            if view.release_of(&commit)?.is_some() {
                released = version;
                break;
            }
        }
        Ok(Self { revisions, released })
    }

    /// A type's public records in each version, where they differ from the next one's.
    fn public_tables(&self, slug: &str) -> Result<Vec<Table>> {
        let mut tables = Vec::new();
        for table in self.revisions.iter().map(|it| it.version.table(slug, Access::Public)) {
            tables.extend(table.is_held()?.then_some(table));
        }
        tables.dedup_by_key(|table| table.tree());
        Ok(tables)
    }

    /// The last commit that agreed with any list of secrets.
    fn last_informed(&self) -> Option<&Revision> {
        self.revisions.iter().find(|it| it.content.secrets.is_some())
    }

    /// The first commit whose update brought new ids to a type, unless a later one has agreed with
    /// a list that had secrets of that type.
    fn unasked_update(&self, slug: &str) -> Option<&Revision> {
        let is_settled = |it: &Revision| {
            let has_private = it.version.find_type(slug).is_some_and(|it| it.private.count > 0);
            it.content.secrets.is_some()
                && (has_private || it.content.private_ids.contains_key(slug))
        };
        let is_draft = |it: &Revision| it.version.hash() != self.released.hash();
        let unsettled = self.revisions.iter().take_while(|it| is_draft(it) && !is_settled(it));
        unsettled.filter(|it| it.content.links.get(slug).is_some_and(|it| it.has_unsaid_ids)).last()
    }
}

fn doubt(draft: &Draft, side: &Revision, line: &Line, slug: &str) -> Result<Option<Doubt>> {
    let unknown = unknown_secrets(draft, side, slug)?;
    let (now, released) = (side.records(slug)?, line.released.table(slug, Access::Public));
    let released = if released.is_held()? { released } else { released.at(Default::default()) };
    let (mut absent, tables) = (unknown.clone(), line.public_tables(slug)?);
    for rows in rows_among([now.table().clone()], unknown.clone())? {
        rows?.iter().for_each(|row| _ = absent.remove(row.id));
    }
    // A record that this line never had can be any of its new rows, unless its source marks it.
    let mut missing = BTreeSet::from_iter(
        entries_among::<Trace>(&traces(draft, slug), absent.clone())?.into_keys(),
    );
    missing.extend(ids_in(rows_among(tables.clone(), absent)?)?);
    let columns = common_columns([&released, now.table()])?;
    let mut fingerprinter = Fingerprinter::new(
        draft,
        slug,
        side.key(slug)?.unwrap_or_default().0,
        &stored_columns(&side.version, slug)?,
    );
    for revision in line.revisions.iter().filter(|it| it.version.find_type(slug).is_some()) {
        fingerprinter.add_shared([&stored_columns(&revision.version, slug)?, &columns]);
    }
    // The line may have a secret id as private, but for another record, if its source was renumbered.
    let mut former = traced_data(draft, slug, |_| true)?;
    former.extend(fingerprinter.among(&tables, &unknown)?);
    // A secret's own id may still have its data only because an update left that alone.
    let mut holders = fingerprinter.holders(&former, [&released, now.table()])?;
    holders.retain(|id, _| !unknown.contains(id));
    let mut gained = added_ids(&released, now.table())?;
    gained.retain(|id| !unknown.contains(id));
    let beside_update = line.unasked_update(slug).map(|it| unknown_secrets(draft, it, slug));
    let beside_update = beside_update.transpose()?.unwrap_or_default();
    let blind = blind_traces(&draft.view, &draft.guard.list.of_type(slug), &columns, |_| true)?;
    let mut unrecognised = BTreeSet::from_iter(blind.into_keys());
    if let Some(informed) = line.last_informed().filter(|_| !unrecognised.is_empty()) {
        unrecognised = &unrecognised & &unknown_secrets(draft, informed, slug)?;
    }
    let mut changed = BTreeSet::new();
    if !unrecognised.is_empty() {
        changed = &fingerprinter.changed_ids([&released, now.table()])? - &unknown;
    }
    let slug = slug.into();
    Ok(Doubt { slug, missing, gained, beside_update, unrecognised, changed, holders }
        .if_still_open())
}

/// The columns that all the rows have which are new or changed in the second table.
fn common_columns([old, new]: [&Table; 2]) -> Result<BTreeSet<String>> {
    let mut common = None::<BTreeSet<String>>;
    for changed in old.diff(new) {
        for (_, row) in changed?.iter() {
            if let Some(data) = new.data(row)? {
                let Layout(own) = Layout::of(&Key::Keyless, row.id, &data);
                common = Some(common.map(|it| &it & &own).unwrap_or(own));
            }
        }
    }
    Ok(common.unwrap_or_default())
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
    for Doubt { slug, missing, gained, unrecognised, changed, mut holders, .. } in doubts {
        let public = draft.records(&slug)?.table().clone();
        let still_public = |ids: BTreeSet<String>| {
            let rows = rows_among([public.clone()], ids)?.collect::<Result<Vec<Rows>>>()?;
            Ok::<_, Error>(BTreeSet::from_iter(
                rows.iter().flat_map(Rows::iter).map(|it| it.id.to_owned()),
            ))
        };
        let (gained, held) =
            (still_public(gained)?, still_public(holders.keys().cloned().collect())?);
        let reason = match missing.is_empty() {
            true => Reason::NoSnapshot,
            false => Reason::Missing(missing.iter().collect()),
        };
        settle_rows(draft, &slug, &gained, reason)?;
        let reason = Reason::OtherColumns(unrecognised.into_iter().collect());
        settle_rows(draft, &slug, &still_public(changed)?, reason)?;
        if draft.guard.answer.is_some() {
            record_gone(draft, &slug, &missing)?;
        }
        holders.retain(|id, _| held.contains(id));
        settle_holders(draft, &slug, &holders)?;
    }
    if has_any { catch_up::apply_list(draft) } else { Ok(()) }
}

/// Drops the doubts about records that the author has just withheld, with this branch before their eyes.
pub(crate) fn settle_withheld(draft: &mut Draft, erased: &[Withholding]) -> Result<()> {
    let erased = BTreeSet::from_iter(erased.iter().filter_map(Withholding::record));
    for mut doubt in std::mem::take(&mut draft.guard.doubts) {
        let is_other = |id: &String| !erased.contains(&(&doubt.slug, id));
        doubt.missing.retain(is_other);
        doubt.beside_update.retain(is_other);
        doubt.unrecognised.retain(is_other);
        doubt.holders.retain(|_, secret| is_other(secret));
        draft.guard.doubts.extend(doubt.if_still_open());
    }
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
