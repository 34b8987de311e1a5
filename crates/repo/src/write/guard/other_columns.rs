//! A secret record's data cannot be recognised in rows that lack one of its columns. Every row
//! that is new or has changed is then in question, until a snapshot or an answer has settled that.

use std::collections::{BTreeMap, BTreeSet};

use super::fingerprints::{Fingerprinter, FormerData, columns_of, key_of};
use super::former_data::settle_holders;
use super::listing::{change_traces, trace_records};
use super::new_rows::settle_rows;
use crate::model::{Access, Layout, Reason, Result, Trace, TypeSecrets, id_table};
use crate::read::{Version, View};
use crate::table::entries;
use crate::write::draft::Draft;

pub(super) fn settle_blind_rows(draft: &mut Draft, slug: &str) -> Result<()> {
    let listed = draft.view.secrets.as_ref().map(|list| list.of_type(slug)).unwrap_or_default();
    let columns = columns_of(draft, slug)?;
    let mut had = BTreeSet::new();
    if listed.layouts.iter().any(|it| !it.0.is_subset(&columns)) {
        had = held_columns(&draft.base.version, slug)?;
    }
    let blind = blind_traces(&draft.view, &listed, &columns, |it| it.0.is_subset(&had))?;
    if blind.is_empty() {
        return Ok(());
    }
    // A record is accounted for if it is stored and can be compared, or came as the very version that was erased.
    let (before, now) = (draft.base.records(slug)?, draft.records(slug)?);
    let (fingerprinter, ids) = (fingerprinter_of(draft, slug)?, blind.keys().cloned().collect());
    let stored =
        fingerprinter.among(&[before.tables.private.clone(), now.tables.private.clone()], &ids)?;
    let is_traced = |(data, id): &(_, String)| blind[id].data().any(|it| it == *data);
    let known =
        BTreeSet::from_iter(stored.iter().filter(|it| is_traced(it)).map(|it| it.1.clone()));
    let erased = draft.guard.left_out.of_type(slug).into_iter().filter(|row| row.is_erased);
    let lost = &(&ids - &known) - &erased.map(|row| row.record).collect();
    let mut former = FormerData::from_iter(stored);
    // An update leaves a private record as it was, and its trace has none of the shared columns.
    former.retain(|_, id| known.contains(id) && !draft.guard.source(slug).is_snapshot);
    settle_holders(draft, slug, &fingerprinter.holders(&former, [before.table(), now.table()])?)?;
    if !lost.is_empty() {
        let rows = fingerprinter.changed_ids([before.table(), now.table()])?;
        settle_rows(draft, slug, &rows, Reason::OtherColumns(lost.into_iter().collect()))?;
    }
    if draft.guard.source(slug).is_snapshot || draft.guard.answer == Some(Access::Public) {
        let layout = Layout::of_columns(&fingerprinter.key, columns.iter().map(String::as_str));
        let number = layout.number();
        trace_records(draft, slug, &now.tables.private, &ids)?;
        change_traces(draft, slug, &ids, |_, trace| _ = trace.layouts.insert(number))?;
        draft.guard.list.change(slug, |it| _ = it.layouts.insert(layout));
    }
    Ok(())
}

/// The traces whose records would not be recognised in rows that have these columns.
///
/// Another line of history may have settled the loss of a column. That says nothing of this line's
/// rows, so a trace is also blind if it has a layout that `was_whole` here and is whole no longer.
pub(super) fn blind_traces(
    view: &View,
    listed: &TypeSecrets,
    columns: &BTreeSet<String>,
    was_whole: impl Fn(&Layout) -> bool,
) -> Result<BTreeMap<String, Trace>> {
    let whole = listed.layouts.iter().filter(|it| it.0.is_subset(columns));
    let whole = BTreeSet::from_iter(whole.map(Layout::number));
    if whole.len() == listed.layouts.len() || columns.is_empty() {
        return Ok(BTreeMap::new());
    }
    let cut = listed.layouts.iter().filter(|it| was_whole(it)).map(Layout::number);
    let cut = &BTreeSet::from_iter(cut) - &whole;
    let is_blind =
        |it: &Trace| it.is_blind_without(&whole) || !it.gone && !it.layouts.is_disjoint(&cut);
    entries(&id_table(&view.objects, listed.traces), is_blind)
}

/// The columns that any of a type's records have. A schema that was set can list others.
fn held_columns(version: &Version, slug: &str) -> Result<BTreeSet<String>> {
    if version.find_type(slug).is_none() {
        return Ok(BTreeSet::new());
    }
    let description = version.description(slug)?;
    let shape = if description.inferred { description.shape } else { version.shape(slug)? };
    Ok(shape.columns().map(String::from).collect())
}

/// What compares a draft's rows with the traces, and with the base's rows if those had other columns.
pub(super) fn fingerprinter_of(draft: &Draft, slug: &str) -> Result<Fingerprinter> {
    let (base, columns) = (&draft.base.version, columns_of(draft, slug)?);
    let mut fingerprinter = Fingerprinter::new(draft, slug, key_of(draft, slug)?, &columns);
    if base.find_type(slug).is_some() && !columns.is_empty() {
        fingerprinter.add_shared([&stored_columns(base, slug)?, &columns]);
    }
    Ok(fingerprinter)
}

/// The columns that a type's schema lists, and those of its first private record, since a schema
/// that was set need not list them all.
pub(super) fn stored_columns(version: &Version, slug: &str) -> Result<BTreeSet<String>> {
    let description = version.description(slug)?;
    let mut columns = BTreeSet::from_iter(description.shape.columns().map(String::from));
    let private = version.table(slug, Access::Private);
    if let Some(leaf) = private.leaves().next().filter(|_| !description.inferred) {
        let leaf = private.leaf(&leaf?)?;
        for row in leaf.rows().iter().take(1) {
            let layout = private.data(row)?.map(|it| Layout::of(&description.key, row.id, &it));
            columns.extend(layout.unwrap_or_default().0);
        }
    }
    Ok(columns)
}
