//! A secret record's former data is not public under another id until someone says so.
//!
//! The draft has gathered fingerprints of the rows that it changed. Only if those of a secret and a
//! public row meet are the rows themselves read, to find which they are.

use std::collections::{BTreeSet, HashSet};

use super::fingerprints::{Fingerprinter, FormerData, Holders};
use super::listing::{change_traces, drop_gone, hide_as_told, stored_traces, traces};
use super::logged_data::holders_of_untraced_erasures;
use super::new_rows::settle_rows;
use crate::model::{Access, Error, Question, Reason, Result, RowKey, SomeIds, Trace};
use crate::table::entries;
use crate::write::draft::Draft;

pub(super) fn settle_former_data(draft: &mut Draft, slug: &str) -> Result<()> {
    let Some(seen) = draft.moves.fingerprints(slug) else { return Ok(()) };
    let (before, now) = (draft.base.records(slug)?, draft.records(slug)?);
    let (public, whole) = ([before.table(), now.table()], Fingerprinter::of_type(draft, slug)?);
    let (mut former, mut earlier_keys) = (FormerData::new(), BTreeSet::new());
    let arrived = foldhash::HashSet::from_iter(&seen.arrived);
    let may_have_arrived =
        |trace: &Trace| !trace.keys.is_empty() || trace.data().any(|it| arrived.contains(&it));
    let traced = (!arrived.is_empty()).then(|| entries(&traces(draft, slug), may_have_arrived));
    for (id, trace) in traced.transpose()?.unwrap_or_default() {
        former.extend(trace.data().map(|it| (it, id.clone())));
        earlier_keys.extend(trace.keys.into_iter().filter(|it| it.0 != whole.key));
    }
    let mut holders = holders_of_untraced_erasures(draft, slug, &whole.key)?;
    for RowKey(key) in earlier_keys {
        holders.extend(Fingerprinter::under(key).holders(&former, public)?);
    }
    if seen.arrived.iter().any(|it| former.contains_key(it) || seen.left_private.contains(it)) {
        holders.extend(holders_in_draft(draft, slug, &whole, former)?);
    }
    settle_holders(draft, slug, &holders)?;

    let left_out = draft.guard.left_out.of_type(slug);
    let moved = left_out.into_iter().filter_map(|row| Some((row.fingerprint?, row.record)));
    let moved = FormerData::from_iter(moved.filter(|(it, _)| seen.left_public.contains(it)));
    // Read backwards, the draft brings the data of those rows to public ids.
    let displaced = whole.holders(&moved, [now.table(), before.table()])?;
    match draft.guard.answer.is_none() && !displaced.is_empty() {
        true => Err(question(slug, &displaced, Reason::Displaced)),
        false => Ok(()),
    }
}

/// Rows that gain or lose columns no longer have anyone's data as it was, so they are compared on
/// the columns that stay. Erased data cannot be compared on fewer columns than it had, so then
/// every row that is new or has changed is in question.
pub(super) fn settle_other_columns(draft: &mut Draft, slug: &str) -> Result<()> {
    let Some(seen) = draft.moves.fingerprints(slug) else { return Ok(()) };
    let Some(described) = draft.types.description(slug)? else { return Ok(()) };
    let (before, now, base) =
        (draft.base.records(slug)?, draft.records(slug)?, &draft.base.version);
    let shapes = match base.description(slug)? {
        old if old.inferred && described.inferred => [old.shape, described.shape],
        // A schema that was set need not list every column, but another column changes every row.
        _ if seen.left_public.len() as u64 >= before.table().tree().count => {
            [base.shape_of(&before)?, base.shape_of(&now)?]
        }
        _ => return Ok(()),
    };
    let mut shared = Fingerprinter::of_type(draft, slug)?;
    shared.skip_what_differs(shapes.each_ref());
    if shared.skipped.is_empty() || seen.arrived.is_empty() {
        return Ok(());
    }
    let holders = holders_in_draft(draft, slug, &shared, traced_data(draft, slug)?)?;
    settle_holders(draft, slug, &holders)?;

    let unrecognised = unrecognised_erasures(draft, slug)?;
    let mut rows = BTreeSet::new();
    if !unrecognised.is_empty() && shared.skipped.iter().any(|name| shapes[0].has(name)) {
        shared.compare([before.table(), now.table()], |it| {
            rows.extend((it.new.is_some() && it.new != it.old).then_some(it.id));
        })?;
    }
    settle_rows(draft, slug, &rows, Reason::OtherColumns(unrecognised.into_iter().collect()))
}

/// All the former data that a type's traces have.
pub(super) fn traced_data(draft: &Draft, slug: &str) -> Result<FormerData> {
    let traces = entries(&traces(draft, slug), |_: &Trace| true)?;
    Ok(traces.iter().flat_map(|(id, trace)| trace.data().map(|it| (it, id.clone()))).collect())
}

/// The withheld ids under which the source does not show known data, unless it has dropped them.
fn unrecognised_erasures(draft: &Draft, slug: &str) -> Result<BTreeSet<String>> {
    let mut ids = draft.view.withholdings.get()?.closed_ids(slug);
    let known = stored_traces(draft, slug, ids.clone())?;
    for row in draft.guard.left_out.of_type(slug) {
        let is_known = |trace: &Trace| trace.data().any(|it| Some(it) == row.fingerprint);
        if row.is_erased || known.get(&row.record).is_some_and(is_known) {
            ids.remove(&row.record);
        }
    }
    drop_gone(draft, slug, &mut ids).map(|()| ids)
}

/// The public rows that have gained some `former` data, or that of a private row which has changed.
fn holders_in_draft(
    draft: &Draft,
    slug: &str,
    fingerprinter: &Fingerprinter,
    mut former: FormerData,
) -> Result<Holders> {
    let (before, now) = (draft.base.records(slug)?.tables, draft.records(slug)?.tables);
    fingerprinter.compare([&before.private, &now.private], |row| {
        former.extend(row.old.map(|it| (it, row.id)));
    })?;
    // Data that its own id still has has not moved. A record that an update or a rejected row
    // leaves alone says nothing of its source.
    let source = draft.guard.source(slug);
    let shown = former.values().filter(|_| source.is_snapshot && !source.has_rejects);
    let own = fingerprinter.among(&[now.public.clone(), now.private], &shown.cloned().collect())?;
    former.retain(|&data, id| {
        let own = own.get(id).copied().flatten();
        own.or_else(|| draft.guard.left_out.fingerprint_under(slug, id)) != Some(data)
    });
    fingerprinter.holders(&former, [&before.public, &now.public])
}

/// Asks about the rows that have secrets' former data, or puts them where the author has said.
pub(super) fn settle_holders(draft: &mut Draft, slug: &str, holders: &Holders) -> Result<()> {
    let rows = holders.keys().cloned().collect();
    match draft.guard.answer {
        _ if holders.is_empty() => Ok(()),
        None => Err(question(slug, holders, Reason::FormerData)),
        Some(Access::Private) => hide_as_told(draft, slug, &rows),
        Some(Access::Public) => {
            let public = [draft.records(slug)?.table().clone()];
            let said = Fingerprinter::of_type(draft, slug)?.among(&public, &rows)?;
            let said = HashSet::<_>::from_iter(said.into_values().flatten());
            change_traces(draft, slug, holders.values(), |_, trace| {
                trace.open(|it| said.contains(&it))
            })
        }
    }
}

fn question(slug: &str, holders: &Holders, reason: fn(SomeIds) -> Reason) -> Error {
    let secrets = BTreeSet::from_iter(holders.values()).into_iter().collect();
    let (slug, rows) = (slug.into(), holders.keys().collect());
    Error::NewRows(Question { slug, rows, reason: reason(secrets) }.into())
}
