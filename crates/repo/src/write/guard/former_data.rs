//! A secret record's former data is not public under another id until someone says so.
//!
//! The draft has gathered fingerprints of the rows that it changed. Only if those of a secret and a
//! public row meet are the rows themselves read, to find which they are.

use std::collections::{BTreeSet, HashSet};

use super::fingerprints::{Fingerprinter, FormerData, Holders};
use super::listing::{change_traces, hide_as_told, traces};
use super::logged_data::holders_of_untraced_erasures;
use super::other_columns::fingerprinter_of;
use crate::model::{Access, Error, Fingerprint, Question, Reason, Result, SomeIds, Trace};
use crate::table::entries;
use crate::write::draft::Draft;

pub(super) fn settle_former_data(draft: &mut Draft, slug: &str) -> Result<()> {
    let Some(seen) = draft.moves.fingerprints(slug) else { return Ok(()) };
    let fingerprinter = fingerprinter_of(draft, slug)?;
    let mut holders = holders_of_untraced_erasures(draft, slug, &fingerprinter.key)?;
    if !seen.arrived.is_empty() {
        // The draft has gathered only each row's own fingerprint.
        let has_others = !fingerprinter.layouts.is_empty();
        let arrived = foldhash::HashSet::from_iter(&seen.arrived);
        let may_have_arrived = |data| has_others || arrived.contains(&data);
        let former = traced_data(draft, slug, may_have_arrived)?;
        if !former.is_empty() || seen.left_private.iter().copied().any(may_have_arrived) {
            holders.extend(holders_in_draft(draft, slug, &fingerprinter, former)?);
        }
    }
    settle_holders(draft, slug, &holders)?;

    let left_out = draft.guard.left_out.of_type(slug);
    let moved = left_out.into_iter().filter_map(|row| Some((row.fingerprint()?, row.record)));
    let left_public = foldhash::HashSet::from_iter(&seen.left_public);
    let moved = FormerData::from_iter(moved.filter(|(it, _)| left_public.contains(it)));
    // Read backwards, the draft brings the data of those rows to public ids.
    let (before, now) = (draft.base.records(slug)?, draft.records(slug)?);
    let displaced = fingerprinter.holders(&moved, [now.table(), before.table()])?;
    match draft.guard.answer.is_none() && !displaced.is_empty() {
        true => Err(question(slug, &displaced, Reason::Displaced)),
        false => Ok(()),
    }
}

/// The former data of a type's traces that have any which `is_wanted`.
pub(super) fn traced_data(
    draft: &Draft,
    slug: &str,
    is_wanted: impl Fn(Fingerprint) -> bool,
) -> Result<FormerData> {
    let traces = entries(&traces(draft, slug), |trace: &Trace| trace.data().any(&is_wanted))?;
    Ok(traces.iter().flat_map(|(id, trace)| trace.data().map(|it| (it, id.clone()))).collect())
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
        former.extend(row.old.into_iter().map(|it| (it, row.id.clone())));
    })?;
    let public = [&before.public, &now.public];
    let holders = fingerprinter.holders(&former, public)?;
    // Data that its own id still has has not moved. A record that an update or a rejected row
    // leaves alone says nothing of its source.
    let (source, secrets) =
        (draft.guard.source(slug), BTreeSet::from_iter(holders.values().cloned()));
    let mut in_place = Vec::new();
    for id in &secrets {
        let left_out = draft.guard.left_out.fingerprints_under(slug, id);
        in_place.extend(left_out.into_iter().map(|data| (data, id.clone())));
    }
    if source.is_snapshot && !source.has_rejects {
        in_place.extend(fingerprinter.among(&[now.public.clone(), now.private], &secrets)?);
    }
    let count = former.len();
    for (data, id) in in_place {
        if former.get(&data) == Some(&id) {
            former.remove(&data);
        }
    }
    if former.len() == count { Ok(holders) } else { fingerprinter.holders(&former, public) }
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
            let said = fingerprinter_of(draft, slug)?.among(&public, &rows)?;
            let said = HashSet::<_>::from_iter(said.into_iter().map(|(data, _)| data));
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
