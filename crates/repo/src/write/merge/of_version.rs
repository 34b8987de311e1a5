//! Merges whole versions, and finds the base to merge them against.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_dag::{Dag, Entry, Position};
use attestory_formats::ColumnMap;
use attestory_store::{Staging, Table};
use attestory_tree::Hash;
use serde_json::Value;

use super::Report;
use super::conflict::{Choices, Conflict, ConflictKind};
use super::of_type::TypeMerge;
use super::rules::{keep_shapings, merge_checks, merge_shapings};
use super::terms::{Purpose, Sight, Terms};
use super::unseen::Unseen;
use crate::model::{
    ALGORITHM, CommitId, Content, Error, Result, Sides, changed_side, merge_fields, merge_flag,
};
use crate::read::{Revision, Version, View};
use crate::write::draft::Draft;
use crate::write::edit::check_metadata;
use crate::write::guard::{Origin, Source};

/// Applies what changed from `base` to `theirs`. What conflicts stays as it is here.
pub(super) fn merge_versions(
    draft: &mut Draft,
    base: &Revision,
    theirs: &Revision,
    mut terms: Terms,
    report: &mut Report<'_>,
) -> Result<()> {
    let (ours, mut base, mut theirs) = (draft.base.clone(), base.clone(), theirs.clone());
    let is_blind = |side: &Revision| draft.has_private_set() && side.content.public_only;
    terms.base_sight = if is_blind(&base) { Sight::Blind } else { Sight::Whole };
    // A revert's base is the commit that it undoes, so it is as blind as that commit's maker.
    let undoes_blind = terms.purpose == Purpose::Revert && is_blind(&base);
    if terms.their_sight == Sight::Whole && (is_blind(&theirs) || undoes_blind) {
        terms.their_sight = Sight::Blind;
    }
    if terms.their_sight != Sight::Whole {
        [base, theirs] = [base, theirs].map(|it| Revision {
            version: it.version.public_only(),
            content: Content::of_version(it.content.version, true),
            ..it
        });
    }
    let (sides, terms) = (Sides { base: &base, ours: &ours, theirs: &theirs }, Arc::new(terms));
    let commitments = sides.map(|side| side.version.root.private);
    draft.guard.carried_commitment = changed_side(commitments).unwrap_or(commitments.ours);
    draft.other_side = Some(theirs.version.clone());
    note_sources(draft, &ours, &theirs)?;

    let was_private =
        |slug: &String| merge_flag(sides.map(|side| side.content.private_types.contains(slug)));
    let remembered = sides.iter().flat_map(|side| &side.content.private_types);
    draft
        .types
        .removed_as_private
        .retain(|slug| terms.purpose == Purpose::Revert || was_private(slug));
    draft.types.removed_as_private.extend(remembered.filter(|slug| was_private(slug)).cloned());

    let slugs = sides.iter().flat_map(|side| {
        let types = side.version.types().into_iter().map(|info| info.slug);
        types.chain(side.content.private_ids.keys().cloned())
    });
    for slug in BTreeSet::from_iter(slugs) {
        let Sides { base, ours, theirs } =
            sides.map(|side| (side.version.find_type(&slug), side.content.private_ids.get(&slug)));
        if theirs == base || theirs == ours {
            continue;
        }
        let is_held = sides.base.holds(&slug)? && sides.theirs.holds(&slug)?;
        // The list of secrets has any ids that our side has come to remember, so none is lost by this.
        if ours.0 == base.0 && !is_held {
            draft.types.take(&slug, sides.theirs);
        } else {
            TypeMerge::new(draft, &terms, &mut |conflict| report(conflict), &slug, sides)?.run()?;
        }
    }
    draft.types.unmark_those_that_returned();
    match terms.purpose {
        Purpose::Revert => keep_shapings(draft, sides)?,
        _ => merge_shapings(draft, sides)?,
    }
    merge_checks(draft, sides.map(|side| &side.content.checks));
    merge_declared_files(draft, &base, &theirs)?;
    merge_metadata(draft, sides, &terms, report)
}

/// Tells the guard that the other side is a snapshot of each of its types. A side that ignores a
/// column, or still has it, has not brought it back under another name.
fn note_sources(draft: &mut Draft, ours: &Revision, theirs: &Revision) -> Result<()> {
    for info in theirs.version.types() {
        let (slug, description) = (&info.slug, theirs.version.description(&info.slug)?);
        let (listed, shaping) = (draft.guard.list.of_type(slug), theirs.shaping(slug));
        let is_known = |name: &&String| shaping.ignores(name) || description.shape.has(name);
        let own =
            ours.version.find_type(slug).map(|_| ours.version.description(slug)).transpose()?;
        let own_key = own.map(|own| ColumnMap::between(&own, &description).key(&own.key));
        let source = Source {
            is_snapshot: true,
            is_forced: true,
            has_other_key: own_key.is_some_and(|key| key != description.key),
            ignored_columns: listed.ignored_columns().filter(is_known).cloned().collect(),
            ..Source::default()
        };
        draft.guard.sources.insert(info.slug, source);
    }
    Ok(())
}

fn merge_declared_files(draft: &mut Draft, base: &Revision, theirs: &Revision) -> Result<()> {
    let [old, new] =
        [base, theirs].map(|it| Table::files(&it.version.objects, it.content.declared));
    for changed in old.diff(&new) {
        for (before, after) in changed?.iter() {
            let (hash, size) = new.identity(if after.is_present() { after } else { before });
            draft.files.declarations.insert(hash, after.is_present().then_some(size));
        }
    }
    Ok(())
}

fn merge_metadata(
    draft: &mut Draft,
    sides: Sides<&Revision>,
    terms: &Terms,
    report: &mut Report<'_>,
) -> Result<()> {
    let values =
        sides.map(|side| Value::Object(side.version.root.metadata.clone().unwrap_or_default()));
    let (choice, mut open) = (terms.choices.first(ConflictKind::Metadata, "", ""), Vec::new());
    let merged = merge_fields(values.each_ref().map(Some), &mut |path, sides| {
        terms.settle_field(choice, path, sides, &mut open)
    });
    if !open.is_empty() {
        let conflict = Conflict::new(
            ConflictKind::Metadata,
            "",
            "",
            "both sides changed it",
            values.map(Some),
        );
        return report(conflict.in_fields(open));
    }
    draft.metadata =
        merged.as_ref().and_then(Value::as_object).filter(|it| !it.is_empty()).cloned();
    draft.metadata.as_ref().map_or(Ok(()), check_metadata)
}

/// The history behind some commits, as a DAG of headers.
pub(super) struct Ancestry {
    dag: Dag,
    view: View,
    salt: Option<Hash>,
    pub(super) unseen: Unseen,
}

impl Ancestry {
    pub(super) fn new(view: &View, sides: [&Revision; 2], salt: Option<Hash>) -> Result<Self> {
        let mut dag = Dag::new(ALGORITHM);
        for commit in view.missing_commits(&sides.map(|it| it.commit.id), |_| Ok(true))? {
            let (hash, meta) = (commit.id.into(), Default::default());
            dag.receive(Entry { hash, header: commit.header, payload: None, meta })
                .map_err(malformed)?;
        }
        Ok(Self { dag, view: view.clone(), salt, unseen: Unseen::of(view, sides) })
    }

    /// The newest commits that both positions have behind them.
    pub(super) fn bases(&self, ours: &[CommitId], theirs: &[CommitId]) -> Result<Vec<CommitId>> {
        let [ours, theirs] =
            [ours, theirs].map(|ids| Position::from_iter(ids.iter().map(|&id| id.into())));
        Ok(self
            .dag
            .fork(&ours, &theirs)
            .map_err(malformed)?
            .common_frontier
            .into_iter()
            .map(Into::into)
            .collect())
    }

    /// The one base, or a merge of the several, which is staged in `scratch` and never committed.
    pub(super) fn merge_bases(&self, bases: &[CommitId], scratch: &Staging) -> Result<Revision> {
        let revision = |id| self.unseen.base(id);
        let mut merged =
            revision(*bases.first().ok_or_else(|| malformed("has two first commits"))?)?;
        for (count, &next) in bases.iter().enumerate().skip(1) {
            let base = self.merge_bases(&self.bases(&bases[..count], &[next])?, scratch)?;
            let (view, mut sides) =
                (self.view.within(scratch.objects()), [merged, revision(next)?]);
            sides.sort_by_key(|side| (side.content.public_only, side.version.lacks_private_set()));
            let [mut ours, theirs] = sides;
            ours.version = ours.version.within(&view.objects);
            // If neither base is held with its private set, their public sets alone are merged.
            let salt = self.salt.filter(|_| !ours.version.lacks_private_set());
            let mut draft = Draft::on(view, scratch, ours, salt)?;
            draft.guard.origin = Origin::Team;
            let terms = Terms::new(Purpose::Bases, Choices::default());
            merge_versions(&mut draft, &base, &theirs, terms, &mut |_| Ok(()))?;
            // A base is only compared with, so no secret is applied to it.
            let content = draft.stage_version(None)?;
            merged = Revision {
                version: Version::load(&draft.view, content.version)?,
                content,
                ..draft.base
            };
        }
        Ok(merged)
    }
}

fn malformed(problem: impl std::fmt::Display) -> Error {
    Error::damaged("the history", format_args!("is malformed: {problem}"))
}
