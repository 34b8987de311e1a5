//! Keeps a snapshot from undoing what a person has corrected by hand.

use std::collections::{BTreeSet, HashSet};

use crate::model::{AsOf, Commit, CommitId, Error, Result, value_of};
use crate::read::{Record, RecordChange, View};
use crate::write::draft::Draft;

/// The search ends once it has so many ids to name.
const IDS_NAMED: usize = 4;

/// What has happened to a type since its source last gave all of it.
#[derive(Default)]
pub(super) struct SinceSnapshot {
    /// The commits before and after each edit by hand.
    edits: Vec<[CommitId; 2]>,
    /// The commit of that snapshot, if one says so.
    pub(super) snapshot: Option<Commit>,
    /// The commits from that snapshot onward whose authors gave them a date.
    dated: Vec<Commit>,
}

impl SinceSnapshot {
    pub(super) fn find(view: &View, head: CommitId, slug: &str) -> Result<Self> {
        let (mut found, mut open) = (Self::default(), HashSet::from([head]));
        for commit in view.commits([head]) {
            let commit = commit?;
            if !open.remove(&commit.id) {
                continue;
            }
            let links = commit.links(slug);
            found.dated.extend(commit.as_of.is_some().then(|| commit.clone()));
            // Earlier versions marked only the commits of a source's branch. All that differs from one was a correction.
            let is_of_old_source = commit.is_uncorrected()
                && commit
                    .content
                    .as_ref()
                    .is_some_and(|it| it.links.values().all(|it| !it.is_snapshot))
                && changes_rows(view, &commit, slug)?;
            if links.is_snapshot || is_of_old_source {
                found.edits.extend(is_of_old_source.then_some([commit.id, head]));
                found.snapshot.get_or_insert(commit);
            } else {
                found.edits.extend(
                    commit.parents.first().filter(|_| links.is_by_hand).map(|&it| [it, commit.id]),
                );
                open.extend(commit.parents);
            }
            if open.is_empty() {
                break;
            }
        }
        Ok(found)
    }
}

/// The latest date after `date` that was given for any of a type's rows at `head`. The time of an edit
/// that was given none does not count, since it says nothing of when the data was true.
pub(in crate::write) fn later_given_date(
    view: &View,
    head: CommitId,
    slug: &str,
    date: &AsOf,
) -> Result<Option<AsOf>> {
    let mut latest = None;
    for commit in SinceSnapshot::find(view, head, slug)?.dated {
        if commit.as_of.as_ref() > Some(date) && changes_rows(view, &commit, slug)? {
            latest = latest.max(commit.as_of);
        }
    }
    Ok(latest)
}

fn changes_rows(view: &View, commit: &Commit, slug: &str) -> Result<bool> {
    let rows =
        |commit: &Commit| view.held_version_of(commit).map(|it| it.map(|it| it.trees_of(slug)));
    let before = commit.parents.first().map(|&id| rows(&view.commit(id)?)).transpose()?.flatten();
    Ok(rows(commit)?.flatten().is_some_and(|own| before != Some(Some(own))))
}

/// Refuses a draft in which a snapshot has changed what an edit by hand left.
pub(super) fn check_none_is_undone(draft: &Draft, slug: &str) -> Result<()> {
    let edits = SinceSnapshot::find(&draft.view, draft.base.commit.id, slug)?.edits;
    if edits.is_empty() {
        return Ok(());
    }
    let (head, records) = (draft.base.version.within(&draft.view.objects), draft.records(slug)?);
    let ids = draft.view.or_borrowing(|view| {
        let mut ids = BTreeSet::new();
        for &[before, after] in &edits {
            let diff = view.revision(before)?.version.diff(&view.revision(after)?.version);
            for edit in diff.in_names_of(&head).records(slug, None)? {
                let edit = edit?;
                let next = head.record(slug, &edit.id, records.slot(&edit.id)?.borrowed())?;
                if is_undone(&edit, head.get(slug, &edit.id)?, next)
                    && ids.insert(edit.id)
                    && ids.len() == IDS_NAMED
                {
                    return Ok(ids);
                }
            }
        }
        Ok(ids)
    })?;
    if ids.is_empty() {
        Ok(())
    } else {
        Err(Error::UndoesCorrections { slug: slug.into(), ids: ids.into_iter().collect() })
    }
}

/// Whether any part of an edit stands in the record as it is `now`, and not in the `next`.
fn is_undone(edit: &RecordChange, now: Option<Record>, next: Option<Record>) -> bool {
    let [now, next] = [now, next].map(|it| it?.data.as_deref().map(value_of));
    match (&edit.old, &edit.new, now) {
        (_, None, now) => now.is_none() && next.is_some(),
        (_, Some(_), None) => false,
        (None, Some(_), now) => now != next,
        (Some(_), Some(_), Some(now)) => edit.fields().into_iter().any(|field| {
            let cell = |data: Option<&'_ serde_json::Value>| {
                field.path.iter().try_fold(data?, |it, name| it.get(name)).cloned()
            };
            cell(Some(&now)) == field.new && (next.is_none() || cell(next.as_ref()) != field.new)
        }),
    }
}
