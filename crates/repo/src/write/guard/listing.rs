//! Records a draft's own secrets in the data set's list.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use attestory_formats::advice::step;
use attestory_formats::{Rule, Shaping, advise};
use attestory_store::{Row, Table};

use super::fingerprints::{columns_of, key_of};
use super::{Origin, hide, id_rows};
use crate::model::{
    Access, Error, Fingerprint, Layout, Mark, Result, Trace, Withholding, Withholdings, id_table,
};
use crate::read::LazyWithholdings;
use crate::table::{
    Matcher, change_entries, entries_among, ids_in, put_entries, rows_among, rows_of,
};
use crate::write::draft::Draft;

/// The tree of a type's traces.
pub(super) fn traces(draft: &Draft, slug: &str) -> Table {
    id_table(&draft.view.objects, draft.guard.list.of_type(slug).traces)
}

/// The traces that the list had of some ids before this draft.
pub(super) fn stored_traces(
    draft: &Draft,
    slug: &str,
    ids: BTreeSet<String>,
) -> Result<BTreeMap<String, Trace>> {
    let tree = draft.view.secrets.as_ref().map(|list| list.of_type(slug).traces);
    entries_among(&id_table(&draft.view.objects, tree.unwrap_or_default()), ids)
}

/// The tree of a type's marks.
pub(super) fn marks(draft: &Draft, slug: &str) -> Table {
    id_table(&draft.view.objects, draft.guard.list.of_type(slug).marks)
}

/// Drops those of `ids` that someone has said the source no longer has.
pub(super) fn drop_gone(draft: &Draft, slug: &str, ids: &mut BTreeSet<String>) -> Result<()> {
    let known = entries_among::<Trace>(&traces(draft, slug), ids.clone())?;
    ids.retain(|id| known.get(id).is_none_or(|trace| !trace.gone));
    Ok(())
}

/// Those of `ids` that a person has made private.
pub(super) fn pinned_among(
    draft: &Draft,
    slug: &str,
    ids: BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    let known = entries_among::<Mark>(&marks(draft, slug), ids)?;
    Ok(known.into_iter().filter(|(_, mark)| mark.is_pinned()).map(|(id, _)| id).collect())
}

pub(super) fn change_traces<'a>(
    draft: &mut Draft,
    slug: &str,
    ids: impl IntoIterator<Item = &'a String>,
    change: impl Fn(&str, &mut Trace),
) -> Result<()> {
    let (table, ids) = (traces(draft, slug), BTreeSet::from_iter(ids.into_iter().cloned()));
    let (known, mut changed) = (entries_among::<Trace>(&table, ids.clone())?, BTreeMap::new());
    for id in &ids {
        let old = known.get(id).cloned().unwrap_or_default();
        let new = old.after(|trace| change(id, trace));
        changed.extend((new != old).then(|| (id.clone(), new)));
    }
    let tree = put_entries(&table, &draft.staging, &changed)?;
    draft.guard.list.change(slug, |it| it.traces = tree);
    Ok(())
}

/// Records that the source has dropped these secret records.
pub(super) fn record_gone(draft: &mut Draft, slug: &str, ids: &BTreeSet<String>) -> Result<()> {
    change_traces(draft, slug, ids, |_, trace| trace.gone = true)
}

/// Keeps a trace of each private record that the draft removes, and of each withheld one that its
/// source still has. A teammate's commits have left their own traces.
pub(super) fn note_traces(draft: &mut Draft, slug: &str) -> Result<()> {
    if draft.guard.origin == Origin::Team || draft.types.is_private(slug) {
        return Ok(());
    }
    let (before, now) = (draft.base.records(slug)?, draft.records(slug)?);
    let mut removed = BTreeSet::new();
    for changed in before.tables.remembered.diff(&now.tables.remembered) {
        removed.extend(changed?.iter().filter(|it| it.1.is_present()).map(|it| it.1.id.to_owned()));
    }
    trace_records(draft, slug, &before.tables.private, &removed)?;
    let left_out = draft.guard.left_out.of_type(slug).into_iter();
    let left_out = BTreeMap::from_iter(left_out.map(|it| (it.record.clone(), it.fingerprint())));
    let (key, columns) = (key_of(draft, slug)?, columns_of(draft, slug)?);
    let layout = Layout::of_columns(&key, columns.iter().map(String::as_str));
    let number = layout.number();
    change_traces(draft, slug, left_out.keys(), |id, trace| {
        // Only a snapshot shows that a row in another layout is still this record's.
        trace.layouts.extend(trace.layouts.is_empty().then_some(number));
        trace.add(left_out[id]);
        trace.gone = false;
    })?;
    draft.guard.list.change(slug, |it| it.layouts.extend((!left_out.is_empty()).then_some(layout)));
    Ok(())
}

/// Opens the ids that the draft has made public. One that a person made private goes back to the
/// private set, unless a person has made it public.
pub(super) fn note_made_public(draft: &mut Draft, slug: &str) -> Result<()> {
    if !draft.has_private_set() || draft.types.is_private(slug) {
        return Ok(());
    }
    let (origin, made_public) = (draft.guard.origin, draft.moves.made_public(slug));
    let mut pinned = BTreeSet::new();
    // A merge opens nothing, since whoever made a record public has opened it already.
    if draft.other_side.is_none() && made_public.tree().count > 0 {
        let opened = ids_in(rows_of(&made_public))?;
        if origin != Origin::Person {
            pinned = pinned_among(draft, slug, opened.clone())?;
        }
        set_marks(draft, slug, id_rows(&opened), origin, false)?;
        let erasures = draft.view.withholdings.get()?;
        let open = opened.difference(&pinned).filter(|id| !erasures.names(slug, id));
        change_traces(draft, slug, open, |_, trace| trace.open(|_| true))?;
    }
    if let Some(first) = pinned.first() {
        hide(draft, slug, id_rows(&pinned))?;
        draft.moves.forget(slug, &pinned)?;
        let more = if pinned.len() > 1 {
            format!(" and {} more", pinned.len() - 1)
        } else {
            String::new()
        };
        let fact = format!(
            "the source marks {slug} {first:?}{more} as public, but someone has made that private, and so it stays"
        );
        draft.report.notes.push(advise!(
            "{}; {} changes that",
            fact,
            step("set_access").on("public")
        ));
    }
    Ok(())
}

/// Lists the ids that the draft has made private.
pub(super) fn note_made_private(draft: &mut Draft, slug: &str) -> Result<()> {
    if !draft.has_private_set() || draft.types.is_private(slug) {
        return Ok(());
    }
    let (origin, made_private) = (draft.guard.origin, draft.moves.made_private(slug));
    let is_decided = origin == Origin::Person || draft.guard.answer == Some(Access::Private);
    if is_decided && made_private.tree().count > 0 {
        let ids = ids_in(rows_of(&made_private))?;
        // No mark in their source moves with their data, and other branches may never have had them.
        trace_records(draft, slug, &draft.records(slug)?.tables.private, &ids)?;
    }
    set_marks(draft, slug, rows_of(&made_private), origin, true)
}

/// Keeps a trace of the records that a table has under these ids.
pub(super) fn trace_records(
    draft: &mut Draft,
    slug: &str,
    table: &Table,
    ids: &BTreeSet<String>,
) -> Result<()> {
    let (key, mut layouts, mut found) = (key_of(draft, slug)?, BTreeMap::new(), BTreeMap::new());
    for rows in rows_among([table.clone()], ids.clone())? {
        for row in rows?.iter() {
            let Some(data) = table.data(row)? else { continue };
            let layout = layouts.entry(Layout::of(&key, row.id, &data));
            let number = *layout.or_insert_with_key(Layout::number);
            found.insert(row.id.to_owned(), (Fingerprint::of(&key, row.id, &data), number));
        }
    }
    draft.guard.list.change(slug, |it| it.layouts.extend(layouts.into_keys()));
    change_traces(draft, slug, found.keys(), |id, trace| {
        let (fingerprint, layout) = found[id];
        trace.layouts.insert(layout);
        trace.add(fingerprint);
        trace.gone = false;
    })
}

/// Makes these records private as the author's own decision, which no mark in their source undoes.
pub(super) fn hide_as_told(draft: &mut Draft, slug: &str, ids: &BTreeSet<String>) -> Result<()> {
    hide(draft, slug, id_rows(ids))?;
    set_marks(draft, slug, id_rows(ids), Origin::Person, true)
}

fn set_marks(
    draft: &mut Draft,
    slug: &str,
    ids: impl Iterator<Item = Result<attestory_store::Rows>>,
    origin: Origin,
    secret: bool,
) -> Result<()> {
    let table = marks(draft, slug);
    let tree = change_entries(&table, &draft.staging, ids, move |_, mark: Mark| {
        let is_decision = origin == Origin::Person && mark.secret != secret;
        Ok(if is_decision { mark.decided(secret) } else { mark.told(secret) })
    })?;
    draft.guard.list.change(slug, |it| it.marks = tree);
    Ok(())
}

/// Records a person's decision on some ids, whatever this branch has under them. It also lets new
/// data be stored under those that were withheld, and gives those.
pub(crate) fn decide(
    draft: &mut Draft,
    slug: &str,
    ids: &BTreeSet<String>,
    access: Access,
) -> Result<BTreeSet<String>> {
    if access == Access::Private && !draft.has_private_set() && !ids.is_empty() {
        return Err(Error::PublicCopy);
    }
    let (erasures, records) = (draft.view.withholdings.get()?, draft.records(slug)?);
    let closed = Matcher::closed(&erasures, slug, &draft.types.key(slug)?.unwrap_or_default());
    let (mut list, mut reopened) = (Withholdings::clone(&erasures), BTreeSet::new());
    for id in ids.iter().filter(|_| !closed.is_empty()) {
        let body = records.slot(id)?.body().unwrap_or_default();
        for request in closed.of_row(id, records.table().data(Row::new(id, &body))?.as_deref()) {
            list.add(Withholding { reopened: true, ..request.clone() });
            reopened.insert(id.clone());
        }
    }
    if !reopened.is_empty() {
        draft.guard.new_withholdings = Some(list.stage(&draft.staging)?);
        let list = Arc::new(list);
        draft.view.withholdings = LazyWithholdings::new(move || Ok(Withholdings::clone(&list)));
    }
    if draft.has_private_set() {
        let (secret, named) = (access == Access::Private, reopened.clone());
        let table = marks(draft, slug);
        let tree = change_entries(&table, &draft.staging, id_rows(ids), move |row, mark: Mark| {
            let is_so = if secret { mark.is_pinned() } else { !mark.secret };
            Ok(if is_so && !named.contains(row.id) { mark } else { mark.decided(secret) })
        })?;
        draft.guard.list.change(slug, |it| it.marks = tree);
        if secret {
            for table in [&records.tables.public, &records.tables.private] {
                trace_records(draft, slug, table, ids)?;
            }
        }
    }
    Ok(reopened)
}

/// Lists the types that the draft has made private and the columns that it leaves out, and opens
/// the types that it has made public.
pub(super) fn note_types_and_columns(draft: &mut Draft) {
    for slug in draft.types.slugs() {
        let before = draft.base.version.find_type(slug).map(|info| info.access);
        let (secret, is_merge) = (draft.types.is_private(slug), draft.other_side.is_some());
        let is_change = match secret {
            true => before != Some(Access::Private),
            false => before == Some(Access::Private) && !is_merge,
        };
        if is_change && draft.guard.list.of_type(slug).whole.secret != secret {
            draft.guard.list.change(slug, |it| it.whole = it.whole.decided(secret));
        }
    }
    for (slug, shaping) in draft.rules.shapings().filter(|_| draft.other_side.is_none()) {
        let before = draft.base.shaping(slug);
        for rule in shaping.rules().filter(|rule| !before.has(rule)) {
            if let Rule::Ignore(name) = rule {
                draft.guard.list.change(slug, |it| {
                    let mark = it.ignored.entry(name.clone()).or_default();
                    *mark = mark.decided(true);
                });
            }
        }
    }
}

/// Lets a column into releases again, on every branch.
pub(crate) fn forget_column(draft: &mut Draft, slug: &str, name: &str) {
    let rule = Shaping::from_iter([Rule::Ignore(name.into())]);
    draft.guard.list.change(slug, |it| {
        for (_, mark) in it.ignored.iter_mut().filter(|(name, it)| it.secret && rule.ignores(name))
        {
            *mark = mark.decided(false);
        }
    });
}

/// Lists every private record and type of a draft whose base did not come from any copy's commit.
pub(super) fn list_private_records(draft: &mut Draft) -> Result<()> {
    for slug in Vec::from_iter(draft.types.slugs().cloned()) {
        if draft.types.is_private(&slug) {
            draft.guard.list.change(&slug, |it| it.whole = it.whole.told(true));
        } else {
            let private = rows_of(&draft.records(&slug)?.tables.private);
            set_marks(draft, &slug, private, Origin::Source, true)?;
        }
    }
    Ok(())
}
