//! `merge`, `revert` and `resolve`.
//!
//! A merge that stops at conflicts stores only the other side and the user's choices. The merge is
//! worked out afresh from those each time, so there is no half-merged version to go stale.

mod columns;
mod conflict;
mod keyless;
mod links;
mod of_type;
mod of_version;
mod record;
mod rekey;
mod renames;
mod repeats;
mod rules;
mod schema;
mod supplied;
mod terms;
mod unseen;

use attestory_formats::advice::step;
use attestory_formats::advise;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use attestory_store::{Snapshot, Staging, Transaction};

use self::conflict::Choices;
pub use self::conflict::{Choice, Conflict, ConflictKind, Scope};
use self::of_version::{Ancestry, merge_versions};
use self::supplied::check_choice;
use self::terms::{Purpose, Sight, Terms};
use super::refs::update_refs;
use crate::model::{Commit, CommitId, Error, Merging, Refs, Result, retry};
use crate::read::{DataSet, Revision, View};
use crate::write::draft::{Author, Draft, Edited, conclude, describe};
use crate::write::guard::{
    Origin, guard_successor, keep_opened_rows_public, review_side, settle_new_types,
};

const CONFLICTS_KEPT: usize = 10;
const OVERRULED_NOTED: usize = 100;
const UNSEEN_PRIVATE_SET: &str = "these releases came without their private records, so this copy keeps its own; \
    a record that they removed will be private if it returns, but one that they added as private is not known here, \
and nor is the withholding of a record that no release had";

type Report<'a> = dyn FnMut(Conflict) -> Result<()> + 'a;

/// Drops the records that were supplied for the ids that `is_erased` picks. Their conflicts open again.
pub(crate) fn forget_supplied_records(
    merging: &mut Merging,
    staging: &Staging,
    is_erased: impl Fn(&str, &str) -> bool,
) -> Result<()> {
    if merging.choices.is_some() {
        let mut choices = Choices::load(staging.objects(), merging.choices)?;
        choices.forget_records(is_erased);
        merging.choices = Some(choices.stage(staging)?);
    }
    Ok(())
}

/// How to merge or revert.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MergeOptions {
    /// Whether a public schema may come to name columns that only private records have.
    pub public_columns: bool,
    /// To revert a merge, the `REV` of the parent whose side stays.
    pub parent: Option<String>,
    /// Whether to change nothing, and only say what would come of it.
    pub dry_run: bool,
    /// Whether our side stays where the sides conflict in a record. A note then tells of each, unless
    /// the merge stops at other conflicts.
    pub keep_ours: bool,
}

/// What a merge, a revert or a resolution came to.
pub enum Merged {
    /// It is complete. The branch has moved, unless there was nothing to bring in.
    Done(Box<Edited>),
    /// The branch stays where it was until these are resolved.
    Stopped(Conflicts),
}

impl fmt::Debug for Merged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done(edited) => f.debug_tuple("Done").field(&edited.commit).finish(),
            Self::Stopped(conflicts) => f.debug_tuple("Stopped").field(conflicts).finish(),
        }
    }
}

/// The conflicts that are open.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Conflicts {
    /// How many there are.
    pub count: u64,
    /// The first few. [`Repo::conflicts`](crate::Repo::conflicts) gives all.
    pub first: Vec<Conflict>,
    /// How many lie in the scopes that `resolve` was given. Its choices uncovered those conflicts,
    /// or did not settle them.
    pub in_scope: u64,
}

/// A merge, as far as it has been decided.
struct Step<'a> {
    merging: Merging,
    choices: Option<Choices>,
    /// Those of the choices that are new.
    chosen: &'a BTreeMap<Scope, Choice>,
    is_dry_run: bool,
}

/// A merge that has been worked out, and not committed.
struct Attempt {
    transaction: Transaction<Refs>,
    draft: Draft,
    /// For a merge in which one side is behind the other, the one that is ahead.
    ahead: Option<Revision>,
    parents: Vec<Commit>,
}

pub(crate) fn merge(
    data_set: &DataSet,
    rev: &str,
    options: &MergeOptions,
    author: &Author,
) -> Result<Merged> {
    start_merge(data_set, rev, Purpose::Merge, options, author)
}

pub(crate) fn revert(
    data_set: &DataSet,
    rev: &str,
    options: &MergeOptions,
    author: &Author,
) -> Result<Merged> {
    start_merge(data_set, rev, Purpose::Revert, options, author)
}

fn start_merge(
    data_set: &DataSet,
    rev: &str,
    purpose: Purpose,
    options: &MergeOptions,
    author: &Author,
) -> Result<Merged> {
    retry(|| {
        let snapshot = data_set.snapshot()?;
        snapshot.refs().check_not_merging()?;
        let view = data_set.view_of(&snapshot)?;
        let commit = view.resolve(rev)?.commit.id;
        let is_revert = purpose == Purpose::Revert;
        let revert_to = is_revert.then(|| revert_target(&view, commit, options)).transpose()?;
        let default =
            if is_revert { format!("Revert {commit:.12}") } else { format!("Merge {rev}") };
        let message = author.message.clone().unwrap_or(default);
        let merging = Merging {
            commit,
            revert_to,
            public_columns: options.public_columns,
            new_rows: author.new_rows,
            message,
            choices: None,
        };
        let overruled = options.keep_ours.then(|| overruled(data_set, &snapshot, &merging, rev));
        let notes = overruled.transpose()?.unwrap_or_default();
        let choices = (!notes.is_empty()).then(|| {
            let mut choices = Choices::default();
            choices.add(&Scope::All, ConflictKind::Record, &Choice::Ours);
            choices
        });
        let step = Step { merging, choices, chosen: &BTreeMap::new(), is_dry_run: options.dry_run };
        let mut merged = advance_merge(data_set, &snapshot, step, author)?;
        if let Merged::Done(edited) = &mut merged {
            edited.notes.extend(notes);
        }
        Ok(merged)
    })
}

/// A note on each of the first conflicts in records, and one for the rest.
fn overruled(
    data_set: &DataSet,
    snapshot: &Snapshot<Refs>,
    merging: &Merging,
    rev: &str,
) -> Result<Vec<String>> {
    let (mut notes, mut more) = (Vec::new(), 0);
    attempt_merge(data_set, snapshot, merging, Choices::default(), &mut |conflict| {
        match conflict.kind {
            ConflictKind::Record if notes.len() < OVERRULED_NOTED => {
                notes.push(format!("kept ours in {}", conflict.in_detail(rev)));
            }
            kind => more += u64::from(kind == ConflictKind::Record),
        }
        Ok(())
    })?;
    notes.extend((more > 0).then(|| format!("kept ours in {more} more records")));
    Ok(notes)
}

pub(crate) fn conflicts(
    data_set: &DataSet,
    mut each: impl FnMut(Conflict) -> Result<()>,
) -> Result<()> {
    let snapshot = data_set.snapshot()?;
    let Some(merging) = &snapshot.refs().merging else { return Ok(()) };
    attempt_merge(
        data_set,
        &snapshot,
        merging,
        Choices::load(snapshot.objects(), merging.choices)?,
        &mut each,
    )
    .map(drop)
}

pub(crate) fn resolve(
    data_set: &DataSet,
    chosen: &BTreeMap<Scope, Choice>,
    author: &Author,
) -> Result<Merged> {
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let mut merging = snapshot.refs().merging.clone().ok_or(Error::NotMerging)?;
        merging.new_rows = author.new_rows.or(merging.new_rows);
        let mut choices = Choices::load(snapshot.objects(), merging.choices)?;
        let mut kinds = BTreeMap::<_, BTreeSet<_>>::new();
        let attempt =
            attempt_merge(data_set, &snapshot, &merging, choices.clone(), &mut |conflict| {
                for scope in Scope::of(&conflict).into_iter().filter(|it| chosen.contains_key(it)) {
                    kinds.entry(scope).or_default().insert(conflict.kind);
                }
                Ok(())
            })?;
        for (scope, choice) in chosen {
            let kinds = kinds.remove(scope).ok_or_else(|| Error::NoConflict(scope.to_string()))?;
            check_choice(&attempt.draft, scope, choice)?;
            kinds.into_iter().for_each(|kind| choices.add(scope, kind, choice));
        }
        drop(attempt);
        let step = Step { merging, choices: Some(choices), chosen, is_dry_run: false };
        advance_merge(data_set, &snapshot, step, author)
    })
}

pub(crate) fn abort_merge(data_set: &DataSet) -> Result<()> {
    update_refs(data_set, |refs| refs.merging.take().map(drop).ok_or(Error::NotMerging))
}

/// Commits the merge if it has no conflicts left, and otherwise stores how far it has come.
fn advance_merge(
    data_set: &DataSet,
    snapshot: &Snapshot<Refs>,
    Step { mut merging, choices, chosen, is_dry_run }: Step<'_>,
    author: &Author,
) -> Result<Merged> {
    let (refs, mut open) = (snapshot.refs(), Conflicts::default());
    let Attempt { transaction, mut draft, ahead, parents } = attempt_merge(
        data_set,
        snapshot,
        &merging,
        choices.clone().unwrap_or_default(),
        &mut |conflict| {
            open.count += 1;
            open.in_scope +=
                u64::from(Scope::of(&conflict).iter().any(|it| chosen.contains_key(it)));
            open.first.extend((open.first.len() < CONFLICTS_KEPT).then_some(conflict));
            Ok(())
        },
    )?;
    if open.count > 0 && is_dry_run {
        return Ok(Merged::Stopped(open));
    } else if open.count > 0 {
        let transaction = data_set.store.begin(snapshot);
        merging.choices = choices.map(|it| it.stage(transaction.staging())).transpose()?;
        transaction.commit(|now| {
            now.advance(refs, draft.base.commit.id)?;
            now.merging = Some(merging.clone());
            now.check_branch(&refs.branch)
        })?;
        return Ok(Merged::Stopped(open));
    }

    let (content, commit) = if let Some(mut ahead) = ahead {
        if ahead.commit.id != draft.base.commit.id {
            ahead = guard_successor(&mut draft, ahead)?;
        }
        let diff = draft.base.version.diff(&ahead.version);
        for change in diff.types() {
            if diff.holds(&change.slug)? {
                draft.report.stats.insert(change.slug.clone(), diff.stat(&change.slug)?);
            }
        }
        if author.has_remarks() {
            let what = if author.message.is_some() { "message" } else { "date" };
            let note = format!(
                "one side is ahead of the other, so there is no merge commit to take the {what}"
            );
            draft.report.notes.push(note.into());
        }
        (ahead.content, Some(ahead.commit.id).filter(|&id| id != draft.base.commit.id))
    } else {
        let content = draft.finish()?;
        let has_author = merging.revert_to.is_some() || choices.is_some() || author.has_remarks();
        let mut authorship = has_author.then(|| author.stamp(&merging.message));
        // A source's snapshot keeps its date, whoever settles its conflicts and whenever.
        if let (Some(own), [_, theirs]) =
            (authorship.as_mut().filter(|it| it.as_of.is_none()), &parents[..])
            && theirs.is_uncorrected()
            && theirs.as_of.is_some()
        {
            own.as_of = theirs.as_of.clone().max(draft.date_before(&content)?);
        }
        let is_news = merging.revert_to.is_none() || content.is_news_after(&draft.base.content);
        let commit = is_news.then(|| Commit::stage(&draft.staging, &parents, &content, authorship));
        (content, commit.transpose()?)
    };
    if is_dry_run {
        return Ok(Merged::Done(
            describe(data_set, draft, &content, refs, Some(transaction))?.into(),
        ));
    }
    if commit.is_none() && refs.merging.is_some() {
        abort_merge(data_set)?;
    }
    Ok(Merged::Done(conclude(data_set, transaction, draft, &content, refs, commit)?.into()))
}

fn attempt_merge(
    data_set: &DataSet,
    snapshot: &Snapshot<Refs>,
    merging: &Merging,
    choices: Choices,
    report: &mut Report<'_>,
) -> Result<Attempt> {
    let (refs, view, transaction) =
        (snapshot.refs(), data_set.view_of(snapshot)?, data_set.store.begin(snapshot));
    let view = view.within(transaction.staging().objects());
    let mut draft =
        Draft::on(view.clone(), transaction.staging(), view.revision(refs.head()?)?, refs.salt)?;
    (draft.guard.answer, draft.guard.must_settle) = (merging.new_rows, true);
    (draft.guard.origin, draft.guard.public_columns) = (Origin::Stranger, merging.public_columns);
    let (ours, other) = (draft.base.clone(), draft.view.revision(merging.commit)?);
    let (mut ahead, mut parents) = (None, vec![ours.commit.clone()]);
    let terms =
        Terms { public_columns: merging.public_columns, ..Terms::new(Purpose::Merge, choices) };
    if let Some(before) = merging.revert_to {
        let (before, terms) =
            (draft.view.revision(before)?, Terms { purpose: Purpose::Revert, ..terms });
        review_side(&mut draft, &ours)?;
        // What comes back was guarded by the very list that holds now.
        if before.content.secrets == draft.guard.list.name(&*draft.view.withholdings.get()?) {
            draft.guard.origin = Origin::Team;
        }
        merge_versions(&mut draft, &other, &before, terms, report)?;
        links::link_back(&mut draft, &other)?;
        if before.version.types().iter().zip(other.version.types()).any(|(old, new)| {
            old.private.count < new.private.count && old.public.count > new.public.count
        }) {
            draft.report.notes.push(advise!(
                "what is private stays so; {} changes that",
                step("set_access").on("public")
            ));
        }
    } else {
        // All sides are read through one view, so that a leaf and its patches are decoded once.
        let view = draft.view.clone();
        let ancestry = Ancestry::new(&view, [&ours, &other], refs.salt)?;
        let bases = ancestry.bases(&[ours.commit.id], &[other.commit.id])?;
        // A side that was made without sight of the private set is never taken as it stands, since
        // its rows may clash with private ones.
        let is_whole = refs.salt.is_none() || !other.content.public_only;
        let is_only_base = |side: &Revision| {
            Ok::<_, Error>(
                bases == [side.commit.id] && !ancestry.unseen.sets_apart(side.commit.id)?,
            )
        };
        if is_only_base(&other)? {
            ahead = Some(ours);
        } else if is_only_base(&ours)? && is_whole {
            ahead = Some(other);
        } else {
            let scratch = data_set.store.begin(snapshot);
            let base = ancestry.merge_bases(&bases, scratch.staging())?;
            let may_have_hidden = !is_whole
                && ancestry.unseen.arriving()?.is_some()
                && base.version.root.private.or(other.version.root.private).is_some();
            if may_have_hidden {
                draft.report.notes.push(UNSEEN_PRIVATE_SET.into());
            }
            let their_sight = if may_have_hidden { Sight::PublicPart } else { Sight::Whole };
            // What a release shows is public already.
            if is_whole || view.release_of(&other.commit)?.is_some() {
                draft.guard.origin = Origin::Team;
            }
            merge_versions(&mut draft, &base, &other, Terms { their_sight, ..terms }, report)?;
            review_side(&mut draft, &ours)?;
            if is_whole {
                keep_opened_rows_public(&mut draft, &other.version)?;
                review_side(&mut draft, &other)?;
                settle_new_types(&mut draft, &base, &other)?;
            }
            if refs.salt.is_some() {
                draft.guard.unseen = ancestry.unseen.after_merge(&bases)?;
            }
            parents.push(other.commit);
            parents.retain(|parent| bases != [parent.id]);
        }
    }
    Ok(Attempt { transaction, draft, ahead, parents })
}

fn revert_target(view: &View, id: CommitId, options: &MergeOptions) -> Result<CommitId> {
    let commit = view.commit(id)?;
    if !view.descend([view.head_id()?], id)? {
        return Err(Error::NotOnBranch(id));
    }
    match options.parent.as_deref().map(|rev| view.resolve(rev)).transpose()? {
        Some(parent) if commit.parents.contains(&parent.commit.id) => Ok(parent.commit.id),
        None if commit.parents.len() < 2 => view.parent(&commit)?.ok_or(Error::FirstCommit),
        _ => Err(Error::ChooseParent(commit.parents)),
    }
}
