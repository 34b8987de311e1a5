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

use attestory_store::{Kind, Staging};
use attestory_tree::{Hash, Root, Tree};
use serde_json::{Map, Value};

use self::column_types::drop_untrue_types;
pub use self::commit::{Author, Edited};
pub(crate) use self::commit::{Then, conclude, edit};
pub(crate) use self::files::file_size;
use self::files::{FileChanges, stage_reference_counts, update_files};
use self::moves::Moves;
use self::report::Report;
pub(crate) use self::report::Returns;
pub(crate) use self::rules::Rules;
use self::types::Types;
use super::guard::{Secrets, guard_all};
use crate::model::{CommitId, Content, Error, Result, Stat};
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
    pub(crate) secrets: Secrets,
    pub(crate) moves: Moves,
    pub(crate) report: Report,
}

impl Draft {
    /// A draft that follows the commit `base`. A clone of a site has no `salt`.
    pub(crate) fn new(
        view: &View,
        staging: &Staging,
        base: CommitId,
        salt: Option<Hash>,
    ) -> Result<Self> {
        let view = view.within(staging.objects());
        let base = view.revision(base)?;
        Self::on(view, staging, base, salt)
    }

    /// The same for a base that may have no commit. `view` must read from `staging`.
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
        let base = if salt.is_some() { view.with_former_keys(base)? } else { base };
        Ok(Self {
            staging: staging.clone(),
            other_side: None,
            types: Types::of(&base, &view.objects, staging),
            metadata: base.version.root.metadata.clone(),
            files: FileChanges::default(),
            rules: Rules::of(&base.content),
            secrets: Secrets::of(&base, salt),
            moves: Moves::new(staging),
            report: Report::default(),
            view,
            base,
        })
    }

    pub(crate) fn has_private_set(&self) -> bool {
        self.secrets.salt.is_some()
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
        let mut moves =
            self.moves.writer(slug, self.view.log.size() > 0, self.is_guarded(slug)?)?;
        for changes in all_changes {
            let changes = changes?;
            for (writer, rows) in writers.each_mut().zip(changes.rows.each_ref()) {
                rows.iter().try_for_each(|row| writer.apply(row))?;
            }
            stat += changes.stat;
            self.view.progress.advance(changes.seen);
            moves.add(&changes)?;
            self.files.references.absorb(changes.references);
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

    /// Whether the guard may have rows of this type to hide.
    fn is_guarded(&self, slug: &str) -> Result<bool> {
        Ok(self.secrets.predecessors.len() > 1
            || self.base.records(slug)?.hidden() != [Tree::EMPTY; 2]
            || self.view.withholdings.get()?.of_type(slug).next().is_some())
    }

    /// Stages the version, and gives what a commit of it would say.
    pub(crate) fn finish(&mut self) -> Result<Content> {
        guard_all(self)?;
        drop_untrue_types(self)?;
        let (files, [mut public, mut private]) = (update_files(self)?, self.types.access_sets());
        (public.files, private.files) = (files.public, files.private);
        let private = self.secrets.commit_to(private, &self.staging)?;
        let root = Root { metadata: self.metadata.clone(), public, private };
        self.staging.put_hashed(Kind::Root, root.encode())?;
        stage_reference_counts(&self.staging, root.hash(), files.counts)?;
        self.moves.note(&self.view, &mut self.report)?;
        self.report.note_returns();
        Ok(Content {
            version: root.hash(),
            declared: files.declared,
            private_ids: self.types.removed_private_ids(),
            private_types: self.types.removed_as_private.clone(),
            public_only: !self.has_private_set(),
            former_keys: self.has_private_set().then(|| self.secrets.former_keys.clone()),
            unseen: self.secrets.unseen.clone(),
            shapings: self.rules.shapings.clone(),
            checks: self.rules.checks.clone(),
        })
    }
}
