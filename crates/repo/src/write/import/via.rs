//! A source's own branch, which has its rows as they come and is merged into the corrected one.

use std::collections::BTreeSet;

use attestory_formats::Rule;

use super::ImportOptions;
use super::corrections::{SinceSnapshot, later_given_date};
use crate::model::{AsOf, CommitId, Error, Result};
use crate::read::{DataSet, View};
use crate::write::branch::{adopt_branch, catch_up_with_remotes, create_branch};
use crate::write::draft::Author;
use crate::write::merge::{MergeOptions, Merged, merge};

/// Settles which branch an import goes through, and gives the data set with that as its current one.
/// `slugs` has each input's type, or `None` where that could be any.
pub(in crate::write) fn on_source_branch(
    data_set: &DataSet,
    options: &mut ImportOptions,
    slugs: &[Option<String>],
) -> Result<DataSet> {
    let view = data_set.view()?;
    let is_imported =
        |known: &String| slugs.iter().any(|it| it.as_ref().is_none_or(|it| it == known));
    let types = view.head()?.version.types().into_iter().filter(|it| it.count() > 0);
    let types = Vec::from_iter(types.map(|it| it.slug).filter(is_imported));
    if options.branch.is_none() && !options.is_update() {
        options.branch = remembered_branch(&view, &types)?.filter(|it| view.branch() != Some(it));
    }
    let Some(name) = options.branch.clone() else { return Ok(data_set.clone()) };
    if view.branch() == Some(&name) {
        return Err(Error::BadArgument(format!(
            "{name} is the current branch, and a source needs one of its own"
        )));
    } else if !adopt_branch(data_set, &name)? {
        let start =
            start_of_branch(&view, &types)?.ok_or_else(|| Error::NoSourceBranch(name.clone()))?;
        if options.dry_run {
            return Ok(data_set.clone());
        } else if view.held_version_of(&view.commit(start)?)?.is_none() {
            return Err(Error::BadArgument(format!(
                "this clone lacks the source's last snapshot, where the branch {name} must start; do this once in a full clone, and push all its branches"
            )));
        }
        create_branch(data_set, &name, &start.to_string())?;
    }
    // Rows that a colleague's import has brought in would otherwise pass for corrections.
    catch_up_with_remotes(data_set, &name)?;
    Ok(DataSet { branch: Some(name), ..data_set.clone() })
}

fn remembered_branch(view: &View, types: &[String]) -> Result<Option<String>> {
    let head = view.head()?;
    let of_type = |slug: &String| {
        head.shaping(slug)
            .rules()
            .find_map(|it| if let Rule::Via(name) = it { Some(name.clone()) } else { None })
    };
    let mut names = BTreeSet::from_iter(types.iter().map(of_type));
    if names.len() > 1 {
        return Err(Error::BadArgument(format!(
            "the types {} do not all come through the same source's branch, so import them apart",
            types.join(", ")
        )));
    }
    Ok(names.pop_first().flatten())
}

/// The commit of the earliest of the types' last snapshots. There is none if a type's commits do not say.
fn start_of_branch(view: &View, types: &[String]) -> Result<Option<CommitId>> {
    let head = view.head()?.commit;
    let mut start = head.clone();
    for slug in types {
        let Some(own) = SinceSnapshot::find(view, head.id, slug)?.snapshot else { return Ok(None) };
        start = if own.height < start.height { own } else { start };
    }
    Ok(Some(start.id))
}

/// Merges each commit of the source's branch that the current one lacks, oldest first, so that each
/// snapshot can have a release. It stops at a conflict, and the next import goes on from there.
pub(in crate::write) fn merge_source(
    data_set: &DataSet,
    options: &ImportOptions,
    author: &Author,
) -> Result<Option<Merged>> {
    let Some(name) = options.branch.as_ref().filter(|_| !options.dry_run) else { return Ok(None) };
    let view = data_set.view()?;
    let (head, source) = (view.head_id()?, view.resolve(name)?.commit);
    let mut lacking = 0;
    if !view.descend([source.id], head)? {
        for commit in view.line(source) {
            if view.descend([head], commit?.id)? {
                break;
            }
            lacking += 1;
        }
    }
    let (keep_ours, public_columns) = (options.keep_corrections, options.public_columns);
    let options = MergeOptions { keep_ours, public_columns, ..MergeOptions::default() };
    let merge_one = |rev: &str| {
        let as_of = date_of_merge(&data_set.view()?, rev)?;
        let author = Author { as_of, new_rows: author.new_rows, ..Author::named(&author.name) };
        merge(data_set, rev, &options, &author)
    };
    let mut notes = Vec::new();
    for back in (1..lacking).rev() {
        match merge_one(&format!("{name}~{back}"))? {
            Merged::Done(done) => notes.extend(done.notes),
            stopped => return Ok(Some(stopped)),
        }
    }
    let mut merged = merge_one(name)?;
    if let Merged::Done(done) = &mut merged {
        done.notes.splice(..0, notes);
    }
    Ok(Some(merged))
}

/// A source's dates can lag behind the day on which a correction was made. The merge then has the
/// snapshot's date, or else no date would name it. Any other merge needs none of its own.
fn date_of_merge(view: &View, rev: &str) -> Result<Option<AsOf>> {
    let (head, snapshot) = (view.head()?.commit, view.resolve(rev)?);
    let Some(date) = &snapshot.commit.as_of else { return Ok(None) };
    let mut is_lagging = false;
    for slug in snapshot.content.links.keys() {
        if view.type_as_of(&head, slug)?.is_some_and(|own| own > *date) {
            if later_given_date(view, head.id, slug, date)?.is_some() {
                return Ok(None);
            }
            is_lagging = true;
        }
    }
    Ok((is_lagging && !view.descend([snapshot.commit.id], head.id)?).then(|| date.clone()))
}
