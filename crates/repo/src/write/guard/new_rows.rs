//! A new type, or a new id beside a secret one, is not public until someone says so.

use std::collections::BTreeSet;

use attestory_store::Table;
use attestory_tree::Schema;

use super::columns::secret_columns;
use super::listing::{drop_gone, hide_as_told, marks, pinned_among, record_gone};
use super::{Origin, hide};
use crate::model::{Access, Error, Question, Reason, Result, SomeIds};
use crate::table::{Records, added_ids, marked_ids, rows_among, rows_of};
use crate::write::draft::Draft;
use crate::write::edit::change_schema;

/// Whether the list has any secret of this type.
pub(crate) fn has_secrets(draft: &Draft, slug: &str) -> Result<bool> {
    if draft.guard.list.of_type(slug).whole.secret
        || draft.view.withholdings.get()?.of_type(slug).next().is_some()
    {
        return Ok(true);
    }
    for secret in marked_ids(&marks(draft, slug), true) {
        if !secret?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The types that have secret records or ignored columns.
pub(super) fn types_with_secrets(draft: &Draft) -> Result<Vec<String>> {
    let (erasures, list) = (draft.view.withholdings.get()?, &draft.guard.list);
    let mut types = Vec::new();
    for slug in BTreeSet::from_iter(list.0.keys().map(String::as_str).chain(erasures.types())) {
        let is_ignoring =
            secret_columns(draft, slug).iter().any(|it| !draft.guard.archive_rules.ignores(it));
        types.extend((is_ignoring || has_secrets(draft, slug)?).then(|| slug.into()));
    }
    Ok(types)
}

/// Asks about the public rows that no one has marked and whose ids are new, or puts them where the
/// author has said.
pub(super) fn settle_new_ids(draft: &mut Draft, slug: &str) -> Result<()> {
    let (unsaid, source) = (draft.moves.unsaid(slug), draft.guard.source(slug));
    let public = draft.types.trees(slug).public;
    let is_new_type = public.count > 0 && draft.base.records(slug)?.count() == 0;
    if !source.is_snapshot && draft.guard.answer.is_none() && draft.moves.has_unsaid_ids(slug) {
        draft.links.entry(slug.into()).or_default().has_unsaid_ids = true;
    }
    if source.is_snapshot && draft.guard.origin == Origin::Source && !is_new_type {
        settle_marked_ids(draft, slug)?;
    }
    match draft.guard.answer {
        Some(answer) => {
            if source.is_snapshot {
                record_gone(draft, slug, &missing_secrets(draft, slug)?)?;
            }
            match answer {
                Access::Private if is_new_type => make_type_private(draft, slug),
                Access::Private => hide(draft, slug, rows_of(&unsaid)),
                Access::Public => Ok(()),
            }
        }
        None if is_new_type && let others @ [_, ..] = &types_with_secrets(draft)?[..] => {
            ask(slug, draft.records(slug)?.table(), Reason::NewType(others.into()))
        }
        None if unsaid.tree().count == 0 => Ok(()),
        None => reason_to_ask(draft, slug)?.map_or(Ok(()), |reason| ask(slug, &unsaid, reason)),
    }
}

/// A source's marks know nothing of the records that a person has made private or withheld. So while
/// a snapshot lacks one of those, its new ids are in question even if it marks them as public.
fn settle_marked_ids(draft: &mut Draft, slug: &str) -> Result<()> {
    if draft.report.stats.get(slug).is_none_or(|stat| stat.added == 0) {
        return Ok(());
    }
    let (erasures, mut missing) = (draft.view.withholdings.get()?, missing_secrets(draft, slug)?);
    let pinned = pinned_among(draft, slug, missing.clone())?;
    missing.retain(|id| pinned.contains(id) || erasures.is_closed(slug, id));
    if missing.is_empty() {
        return Ok(());
    }
    let rows = added_ids(draft.base.records(slug)?.table(), draft.records(slug)?.table())?;
    settle_rows(draft, slug, &rows, Reason::Missing(missing.into_iter().collect()))
}

/// Asks about some public rows, or puts them where the author has said.
pub(super) fn settle_rows(
    draft: &mut Draft,
    slug: &str,
    rows: &BTreeSet<String>,
    reason: Reason,
) -> Result<()> {
    match draft.guard.answer {
        None if !rows.is_empty() => Err(Error::NewRows(
            Question { slug: slug.into(), rows: rows.iter().collect(), reason }.into(),
        )),
        Some(Access::Private) => hide_as_told(draft, slug, rows),
        _ => Ok(()),
    }
}

fn reason_to_ask(draft: &Draft, slug: &str) -> Result<Option<Reason>> {
    let source = draft.guard.source(slug);
    if let Some(column) = source.missing_private_column.filter(|_| draft.has_private_set()) {
        return Ok(Some(Reason::NoPrivateColumn(column)));
    }
    let missing = missing_secrets(draft, slug)?;
    let has_any = !missing.is_empty()
        || draft.base.records(slug)?.tables.private.tree().count > 0
        || !draft.guard.left_out.of_type(slug).is_empty();
    Ok(match has_any {
        true if source.has_other_key => Some(Reason::OtherKey),
        true if !source.is_snapshot => Some(Reason::NoSnapshot),
        _ => (!missing.is_empty()).then(|| Reason::Missing(missing.into_iter().collect())),
    })
}

/// The ids of the private and withheld records that the source lacks, and that no one has said are gone.
fn missing_secrets(draft: &Draft, slug: &str) -> Result<BTreeSet<String>> {
    let (erasures, now) = (draft.view.withholdings.get()?, draft.records(slug)?);
    // The source of a merge is its other side, which may lack records that the result keeps.
    let other = draft.other_side.as_ref().filter(|_| draft.guard.origin == Origin::Stranger);
    let private = other.map(|_| &now.tables.private);
    let mut missing = BTreeSet::new();
    for rows in private.into_iter().chain([&now.tables.remembered]).flat_map(rows_of) {
        let rows = rows?;
        let ids = rows.iter().map(|row| row.id).filter(|id| !erasures.is_closed(slug, id));
        missing.extend(ids.map(String::from));
    }
    missing.extend(erasures.closed_ids(slug));
    draft.guard.left_out.of_type(slug).iter().for_each(|row| _ = missing.remove(&row.record));
    drop_gone(draft, slug, &mut missing)?;

    let source: Records = other.map_or(Ok(now), |version| version.records(slug))?;
    for rows in rows_among([source.tables.public, source.tables.private], missing.clone())? {
        rows?.iter().for_each(|row| _ = missing.remove(row.id));
    }
    Ok(missing)
}

pub(super) fn make_type_private(draft: &mut Draft, slug: &str) -> Result<()> {
    let Some(mut schema) = draft.types.schema(slug)? else { return Ok(()) };
    schema["private"] = true.into();
    change_schema(draft, slug, Schema::new(schema)?.into())
}

/// Refuses the draft because of all the rows of a table.
pub(super) fn ask(slug: &str, rows: &Table, reason: Reason) -> Result<()> {
    let mut ids = SomeIds::default();
    if let Some(leaf) = rows.leaves().next() {
        rows.leaf(&leaf?)?.ids().iter().for_each(|row| ids.push(row.id));
    }
    ids.count = rows.tree().count;
    Err(Error::NewRows(Question { slug: slug.into(), rows: ids, reason }.into()))
}

/// Refuses a snapshot that looks like an export of the public records alone, and so would remove
/// every private one. One record that goes from a source with no private column is an ordinary removal.
pub(super) fn check_private_records_stay(draft: &Draft, slug: &str) -> Result<()> {
    let (source, count) = (draft.guard.source(slug), draft.base.records(slug)?.hidden()[0].count);
    let is_unsettled = source.is_snapshot && !source.is_forced && draft.guard.answer.is_none();
    let Some(description) = draft.types.description(slug)?.filter(|_| is_unsettled) else {
        return Ok(());
    };
    let could_be_export = match description.private_column {
        Some(_) => count > 0 && source.missing_private_column.is_some(),
        None => count > 1,
    };
    match could_be_export && draft.types.trees(slug).private.count == 0 {
        true => Err(Error::NoPrivateRecordsLeft { slug: slug.into(), count }),
        false => Ok(()),
    }
}
