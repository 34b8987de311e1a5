//! Every change to data is a [`Draft`] of the next version, which then becomes a commit.
//!
//! A draft only holds its parts, applies changes to records, and finishes. Imports, merges and the
//! other edits are functions that are given one.

mod column_types;
mod commit;
mod files;
mod moves;
mod report;
mod rules;
mod types;

use std::collections::BTreeMap;

use attestory_store::{Kind, Staging};
use attestory_tree::{Hash, Root};
use serde_json::{Map, Value};

use self::column_types::widen_types;
pub use self::commit::{Author, Edited};
pub(crate) use self::commit::{Then, conclude, describe, edit, edit_by_hand};
pub(crate) use self::files::file_size;
use self::files::{FileChanges, stage_reference_counts, update_files};
use self::moves::{Moves, Watch};
use self::report::Report;
pub(crate) use self::rules::Rules;
use self::types::Types;
use super::guard::{Guard, Origin, catch_up, guard, secrets_of};
use crate::model::{CommitId, Content, Error, Links, Result, Stat};
use crate::read::{Revision, Version, View};
use crate::table::{Changes, Records};

pub(crate) struct Draft {
    pub(crate) staging: Staging,
    /// A view that also reads what has been staged.
    pub(crate) view: View,
    pub(crate) base: Revision,
    /// In a merge, the version whose changes come in.
    pub(crate) other_side: Option<Version>,
    pub(crate) types: Types,
    pub(crate) metadata: Option<Map<String, Value>>,
    pub(crate) files: FileChanges,
    pub(crate) rules: Rules,
    pub(crate) guard: Guard,
    /// For each type, how this draft has given records other ids.
    pub(crate) links: BTreeMap<String, Links>,
    pub(crate) moves: Moves,
    pub(crate) report: Report,
    /// Whether its changes leave each type as of the date that it had.
    pub(crate) keeps_dates: bool,
}

impl Draft {
    /// A draft that follows the commit `base`, and has caught up with the list of secrets. A clone of a site has no `salt`.
    pub(crate) fn new(
        view: &View,
        staging: &Staging,
        base: CommitId,
        salt: Option<Hash>,
    ) -> Result<Self> {
        let view = view.within(staging.objects());
        let base = view.revision(base)?;
        let mut draft = Self::on(view, staging, base, salt)?;
        catch_up(&mut draft).map(|()| draft)
    }

    /// A draft that is just like its base, which may have no commit. `view` must read from `staging`.
    pub(crate) fn on(
        view: View,
        staging: &Staging,
        base: Revision,
        salt: Option<Hash>,
    ) -> Result<Self> {
        if salt.is_some() && base.version.lacks_private_set() {
            return Err(Error::NotHeld(format!(
                "the private set of commit {:.12}",
                base.commit.id
            )));
        }

        Ok(Self {
            staging: staging.clone(),
            other_side: None,
            types: Types::of(&base, &view.objects, staging),
            metadata: base.version.root.metadata.clone(),
            files: FileChanges::default(),
            rules: Rules::of(&base.content),
            guard: Guard::of(&base, salt, secrets_of(&view, staging)?),
            links: BTreeMap::new(),
            moves: Moves::new(staging),
            report: Report::default(),
            keeps_dates: false,
            view,
            base,
        })
    }

    /// A draft on `base` that goes on from this one, with its list of secrets and its author's answer.
    pub(crate) fn successor(&self, base: Revision) -> Result<Self> {
        let view = View { secrets: Some(self.guard.list.clone()), ..self.view.clone() };
        let mut next = Self::on(view, &self.staging, base, self.guard.salt)?;
        next.guard.answer = self.guard.answer;
        catch_up(&mut next).map(|()| next)
    }

    pub(crate) fn has_private_set(&self) -> bool {
        self.guard.salt.is_some()
    }

    /// The types that differ from the base's, or whose source had rows that were left out.
    pub(crate) fn changed_types(&self) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for slug in self.types.trees.keys().filter(|slug| !self.types.unread.contains(*slug)) {
            let (before, trees) = (self.base.version.find_type(slug), self.types.trees(slug));
            let now = self.types.get(slug).map(|it| (it.schema, trees.public, trees.private));
            let is_same = before.map(|it| (it.schema, it.public, it.private)) == now;
            changed
                .extend((!is_same || self.guard.sources.contains_key(slug)).then(|| slug.clone()));
        }
        Ok(changed)
    }

    /// A type's records as they are so far.
    pub(crate) fn records(&self, slug: &str) -> Result<Records> {
        self.types.records(slug)
    }

    /// Applies changes, in order of id, to a type's records.
    pub(crate) fn write(
        &mut self,
        slug: &str,
        all_changes: impl Iterator<Item = Result<Changes>>,
    ) -> Result<Stat> {
        let writers = self.records(slug)?.tables.map(|table| table.writer(&self.staging));
        let (mut writers, mut stat) = (writers.transpose()?, Stat::default());
        let table = self.records(slug)?.tables.public;
        let mut moves = self.moves.writer(slug, self.watch(slug)?)?;
        for changes in all_changes {
            let changes = changes?;
            stat += changes.stat;
            self.view.progress.advance(changes.seen);
            moves.add(&changes, &table)?;
            self.files.references.absorb(changes.references);
            writers
                .each_mut()
                .zip(changes.rows)
                .into_iter()
                .try_for_each(|(writer, edits)| writer.apply_all(edits))?;
        }
        self.moves.add(slug, moves)?;
        self.types.trees.insert(slug.into(), writers.map(|writer| writer.finish()).transpose()?);
        let total = match self.report.stats.get(slug).copied().unwrap_or_default() {
            earlier if stat.is_empty() => earlier,
            earlier if earlier.is_empty() => stat,
            // Two writes may have changed the same record, so their counts cannot be added.
            _ => self.base.records(slug)?.stat(&self.records(slug)?)?,
        };
        self.report.stats.insert(slug.into(), total);
        Ok(stat)
    }

    /// What the guard will need to know of the changes to a type.
    fn watch(&self, slug: &str) -> Result<Watch> {
        let is_questioned = matches!(self.guard.origin, Origin::Source | Origin::Stranger);
        let has_secrets = self.guard.list.0.contains_key(slug)
            || self.view.withholdings.get()?.of_type(slug).next().is_some();
        let source = self.guard.source(slug);
        let may_ask =
            has_secrets || source.missing_private_column.is_some() || self.guard.answer.is_some();
        let key = self.base.key(slug)?.filter(|_| is_questioned && has_secrets);
        Ok(Watch {
            new_ids: is_questioned && may_ask,
            every_id: source.has_other_key,
            data: key.map(|it| it.0),
        })
    }

    /// Guards and stages the version, and gives what a commit of it would say.
    pub(crate) fn finish(&mut self) -> Result<Content> {
        let secrets = guard(self)?;
        self.stage_version(secrets)
    }

    /// The same without the guard, which only a version that no commit will have can do without.
    pub(crate) fn stage_version(&mut self, secrets: Option<Hash>) -> Result<Content> {
        widen_types(self)?;
        let (files, [mut public, mut private]) = (update_files(self)?, self.types.access_sets());
        (public.files, private.files) = (files.public, files.private);
        let private = self.guard.commit_to(private, &self.staging)?;
        let root = Root { metadata: self.metadata.clone(), public, private };
        self.staging.put_hashed(Kind::Root, root.encode())?;
        stage_reference_counts(&self.staging, root.hash(), files.counts)?;
        self.moves.note(&self.view, &mut self.report)?;
        self.report.note_left_out(self.guard.left_out.list());
        Ok(Content {
            version: root.hash(),
            declared: files.declared,
            private_ids: self.types.removed_private_ids(),
            private_types: self.types.removed_as_private.clone(),
            public_only: !self.has_private_set(),
            secrets,
            links: self.links.clone(),
            unseen: self.guard.unseen.clone(),
            shapings: self.rules.shapings.clone(),
            habits: self
                .rules
                .habits
                .clone()
                .into_iter()
                .filter(|(slug, it)| self.types.has(slug) && *it != Default::default())
                .collect(),
            checks: self.rules.checks.clone(),
        })
    }
}
