//! Every change to data is a [`Draft`] of the next version, which then becomes a commit.

mod access;
mod checks;
mod column_types;
mod columns;
mod files;
mod former_names;
mod guard;
mod intake;
mod metadata;
mod moves;
mod references;
mod reopen;
mod schema;
mod shaping;
mod spellings;
mod succession;

use attestory_formats::advice::Advice;
use attestory_formats::{Description, Shaping};
use attestory_store::Cancel;
use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Kind, Staging, Transaction};
use attestory_tree::{AccessSet, Hash, PrivateSet, Root, Schema, Tree, TypeEntry};
use serde_json::{Map, Value};

pub(crate) use self::access::{remove_records, remove_type, set_record_access, set_type_access};
pub(crate) use self::checks::{add_check, remove_check};
pub(crate) use self::columns::{drop_columns, rename_columns};
pub use self::files::AddedFile;
pub(crate) use self::files::{add_files, hash_file, remove_files};
pub(crate) use self::former_names::Namings;
pub(crate) use self::guard::{OtherSide, Predecessor, private_by_default};
pub(crate) use self::intake::Intake;
use self::intake::Returns;
pub(crate) use self::metadata::{check_metadata, set_metadata};
use self::moves::Moves;
use self::references::stage_reference_counts;
pub(crate) use self::schema::{infer_schema, set_schema, violation};
pub(crate) use self::shaping::forget_rules;
use crate::model::{
    Access, AsOf, Authorship, Check, Commit, CommitId, Content, Error, FormerKeys, Refs, Result,
    Returned, RowKey, Stat, Trees, now, retry,
};
use crate::read::{DataSet, Diff, Revision, Version, View, load_schema};
use crate::table::{Changes, Records, ReferenceChanges};

/// Who makes a commit, and why.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Author {
    /// The author's name.
    pub name: String,
    /// The message. The default says what was done.
    pub message: Option<String>,
    /// When the data was true. The default is the time of the commit.
    pub as_of: Option<AsOf>,
}

impl Author {
    /// An author with no message.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn stamp(&self, default_message: &str) -> Authorship {
        let message = self.message.clone().unwrap_or_else(|| default_message.into());
        let (author, as_of) = (self.name.clone(), self.as_of.clone());
        Authorship { author, time: now(), message, as_of, ..Authorship::default() }
    }

    /// Whether it has a message or a date, which even a clean merge must then keep.
    pub(crate) fn has_remarks(&self) -> bool {
        self.message.is_some() || self.as_of.is_some()
    }
}

/// What a change did.
#[non_exhaustive]
pub struct Edited {
    /// The new commit. There is none if nothing changed, or in a dry run.
    pub commit: Option<CommitId>,
    /// The branch.
    pub branch: String,
    /// From the old version to the new.
    pub diff: Diff,
    /// How many records of each type changed.
    pub stats: BTreeMap<String, Stat>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
    /// The rows that came under withheld ids.
    pub returned: Vec<Returned>,
    /// Keeps a dry run's objects readable.
    _uncommitted: Option<Transaction<Refs>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TypeState {
    pub(crate) schema: Hash,
    pub(crate) access: Access,
}

pub(crate) struct Draft {
    pub(crate) staging: Staging,
    /// A view that also reads what has been staged.
    pub(crate) view: View,
    pub(crate) base: Revision,
    /// The private set's salt. A clone of a site has none, and carries the private commitment over
    /// unchanged.
    salt: Option<Hash>,
    pub(crate) carried_commitment: Option<Hash>,
    /// In a merge, the version whose changes come in.
    pub(crate) other_side: Option<Version>,
    pub(crate) types: BTreeMap<String, TypeState>,
    /// Each type's trees. A removed type keeps an entry, for its remembered ids.
    trees: BTreeMap<String, Trees<Tree>>,
    pub(crate) metadata: Option<Map<String, Value>>,
    pub(crate) private_types: BTreeSet<String>,
    references: ReferenceChanges,
    /// Files to declare, with their sizes, and to declare no longer.
    pub(crate) declarations: BTreeMap<Hash, Option<u64>>,
    pub(crate) stats: BTreeMap<String, Stat>,
    moves: BTreeMap<String, Moves>,
    /// Holds the trees of the moves.
    scratch: Staging,
    pub(crate) notes: Vec<Advice>,
    /// The revisions whose private rows must stay private. The first is the one that it replaces.
    pub(crate) predecessors: Vec<Predecessor>,
    pub(crate) former_keys: BTreeMap<String, FormerKeys>,
    pub(crate) unseen: BTreeMap<CommitId, CommitId>,
    shapings: BTreeMap<String, Shaping>,
    checks: BTreeMap<String, Check>,
    /// Each type's key and trees when it was last guarded.
    guarded: BTreeMap<String, (Option<RowKey>, Trees<Tree>)>,
    returns: Returns,
    pub(crate) namings: Namings,
    /// The types that a merge has taken from the other side without reading their records.
    unread: BTreeSet<String>,
    /// The types whose every record has come in the Arrow types that the schema keeps.
    pub(crate) typed: BTreeSet<String>,
    /// The list of withholdings, if the draft has reopened an id in it.
    new_withholdings: Option<Hash>,
}

impl Draft {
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
        let mut types = BTreeMap::new();
        let remembered = base.content.private_ids.iter();
        let mut trees: BTreeMap<_, _> = remembered
            .map(|(slug, ids)| (slug.clone(), Trees { remembered: *ids, ..Trees::default() }))
            .collect();
        for info in base.version.types() {
            types.insert(info.slug.clone(), TypeState { schema: info.schema, access: info.access });
            let trees = trees.entry(info.slug).or_default();
            (trees.public, trees.private) = (info.public, info.private);
        }
        Ok(Self {
            staging: staging.clone(),
            view,
            salt,
            carried_commitment: base.version.root.private,
            other_side: None,
            types,
            trees,
            metadata: base.version.root.metadata.clone(),
            private_types: base.content.private_types.clone(),
            references: ReferenceChanges::default(),
            declarations: BTreeMap::new(),
            stats: BTreeMap::new(),
            moves: BTreeMap::new(),
            scratch: staging.scratch(),
            notes: Vec::new(),
            predecessors: vec![Predecessor::new(&base, None)],
            former_keys: base.content.former_keys.clone().unwrap_or_default(),
            unseen: base.content.unseen.clone(),
            shapings: base.content.shapings.clone(),
            checks: base.content.checks.clone(),
            guarded: BTreeMap::new(),
            returns: Returns::default(),
            namings: Namings::default(),
            unread: BTreeSet::new(),
            typed: BTreeSet::new(),
            new_withholdings: None,
            base,
        })
    }

    fn trees(&self, slug: &str) -> Trees<Tree> {
        self.trees.get(slug).copied().unwrap_or_default()
    }

    /// A type's key and columns as they are so far, if the type is there.
    fn description(&self, slug: &str) -> Result<Option<Description>> {
        let schema =
            self.types.get(slug).map(|state| load_schema(&self.view.objects, state.schema));
        Ok(schema.transpose()?.as_ref().map(Description::of))
    }

    fn key(&self, slug: &str) -> Result<Option<RowKey>> {
        Ok(self.description(slug)?.map(|it| RowKey(it.key)))
    }

    /// Whether it changes the list of withholdings, so that no other draft can follow before it is committed.
    pub(crate) fn has_reopened_ids(&self) -> bool {
        self.new_withholdings.is_some()
    }

    pub(crate) fn has_private_set(&self) -> bool {
        self.salt.is_some()
    }

    /// A type's records as they are so far.
    pub(crate) fn records(&self, slug: &str) -> Result<Records> {
        Records::new(&self.view.objects, slug, self.trees(slug))
    }

    /// Gives a type its schema, and makes it if need be. Its records must already fit.
    pub(crate) fn set_schema(&mut self, slug: &str, schema: &Schema) -> Result<()> {
        let state = TypeState {
            schema: self.staging.put_hashed(Kind::Schema, schema.canonical())?,
            access: Access::private_if(schema.is_private()),
        };
        self.types.insert(slug.into(), state);
        self.private_types.remove(slug);
        Ok(())
    }

    /// Takes a type as `other` has it, without reading its records.
    pub(crate) fn take_type(&mut self, slug: &str, other: &Revision) {
        let [public, private] = other.version.sets().map(|set| set.tree(slug));
        let remembered = other.content.private_ids.get(slug).copied().unwrap_or_default();
        self.types.remove(slug);
        let info = other.version.find_type(slug);
        self.types
            .extend(info.map(|it| (it.slug, TypeState { schema: it.schema, access: it.access })));
        self.trees.insert(slug.into(), Trees { public, private, remembered });
        self.unread.insert(slug.into());
    }

    /// Applies changes, in order of id, to a type's records.
    pub(crate) fn write(
        &mut self,
        slug: &str,
        all_changes: impl Iterator<Item = Result<Changes>>,
    ) -> Result<Stat> {
        let writers = self.records(slug)?.tables.map(|table| table.writer(&self.staging));
        let (mut writers, mut stat) = (writers.transpose()?, Stat::default());
        let mut moves = self.moves_writer(slug)?;
        for changes in all_changes {
            let changes = changes?;
            for (writer, rows) in writers.each_mut().zip(changes.rows.each_ref()) {
                rows.iter().try_for_each(|row| writer.apply(row))?;
            }
            stat += changes.stat;
            self.view.progress.advance(changes.seen);
            moves.add(&changes)?;
            self.references.absorb(changes.references);
        }
        self.moves.insert(slug.into(), moves.finish()?);
        self.trees.insert(slug.into(), writers.map(|writer| writer.finish()).transpose()?);
        let total = match self.stats.get(slug).copied().unwrap_or_default() {
            earlier if stat.is_empty() => earlier,
            earlier if earlier.is_empty() => stat,
            // Two writes may have changed the same record, so their counts cannot be added.
            _ => self.base.records(slug)?.stat(&self.records(slug)?)?,
        };
        self.stats.insert(slug.into(), total);
        Ok(stat)
    }

    /// Stages the version, and gives what a commit of it would say.
    pub(crate) fn finish(&mut self) -> Result<Content> {
        self.guard_all()?;
        self.drop_untrue_types()?;
        let files = self.update_files()?;
        let [mut public, mut private] =
            [files.public, files.private].map(|files| AccessSet { files, ..AccessSet::default() });
        for (slug, state) in &self.types {
            let Trees { public: in_public, private: in_private, .. } = self.trees(slug);
            let entry = |tree| (slug.clone(), TypeEntry { schema: state.schema, tree });
            public.types.extend((state.access == Access::Public).then(|| entry(in_public)));
            private.types.extend(
                (state.access == Access::Private || in_private.count > 0)
                    .then(|| entry(in_private)),
            );
        }
        let commitment = match self.salt {
            Some(_) if private.is_empty() => None,
            Some(salt) => Some(
                self.staging
                    .put_hashed(Kind::PrivateSet, PrivateSet { set: private, salt }.encode())?,
            ),
            None if private.is_empty() => self.carried_commitment,
            None => return Err(Error::PublicCopy),
        };
        let root = Root { metadata: self.metadata.clone(), public, private: commitment };
        self.staging.put_hashed(Kind::Root, root.encode())?;
        stage_reference_counts(&self.staging, root.hash(), files.counts)?;
        self.note_moves()?;
        self.note_returns();

        let remembered = self.trees.iter().filter(|(_, trees)| trees.remembered.count > 0);
        Ok(Content {
            version: root.hash(),
            declared: files.declared,
            private_ids: remembered.map(|(slug, trees)| (slug.clone(), trees.remembered)).collect(),
            private_types: self.private_types.clone(),
            public_only: self.salt.is_none(),
            former_keys: self.salt.map(|_| self.former_keys.clone()),
            unseen: self.unseen.clone(),
            shapings: self.shapings.clone(),
            checks: self.checks.clone(),
        })
    }
}

/// What a change asks for once its draft is ready.
pub(crate) enum Then {
    Commit {
        default_message: String,
    },
    DryRun,
    /// Start again with a new draft.
    Again,
}

impl Then {
    pub(crate) fn commit(default_message: impl Into<String>) -> Result<Self> {
        Ok(Self::Commit { default_message: default_message.into() })
    }
}

/// Drafts a change on the current branch and commits it, starting again if the branch moves.
pub(crate) fn edit(
    data_set: &DataSet,
    author: &Author,
    mut change: impl FnMut(&mut Draft) -> Result<Then>,
) -> Result<Edited> {
    retry(|| {
        loop {
            let snapshot = data_set.snapshot()?;
            let (transaction, refs) =
                (data_set.store.begin(&snapshot), &data_set.refs_of(&snapshot));
            refs.check_not_merging()?;
            let mut draft = Draft::new(
                &data_set.view_of(&snapshot)?,
                transaction.staging(),
                refs.head()?,
                refs.salt,
            )?;
            let authorship = match change(&mut draft)? {
                Then::Again => continue,
                Then::DryRun => None,
                Then::Commit { default_message } => Some(Authorship {
                    uncorrected: data_set.branch.is_some(),
                    ..author.stamp(&default_message)
                }),
            };
            let content = draft.finish()?;
            let mut commit = None;
            if authorship.is_some() && content != draft.base.content {
                commit = Some(Commit::stage(
                    &draft.staging,
                    &[draft.base.commit.clone()],
                    &content,
                    authorship,
                )?);
            }
            return conclude(data_set, transaction, draft, &content, refs, commit);
        }
    })
}

/// Moves the branch that was current in `before` to `commit`, if there is one.
pub(crate) fn conclude(
    data_set: &DataSet,
    transaction: Transaction<Refs>,
    draft: Draft,
    content: &Content,
    before: &Refs,
    commit: Option<CommitId>,
) -> Result<Edited> {
    let (mut view, mut uncommitted) = (draft.view, None);
    if commit.is_none() && draft.new_withholdings.is_none() {
        uncommitted = Some(transaction);
    } else {
        let snapshot = transaction.commit(|refs| {
            if draft.new_withholdings.is_some() {
                if refs.withholdings != before.withholdings {
                    return Err(attestory_store::Error::Changed("the withholdings".into()).into());
                }
                refs.withholdings = draft.new_withholdings;
            }
            commit.map_or(Ok(()), |commit| refs.advance(before, commit))
        })?;
        // What has been committed can no longer be cancelled.
        view = data_set
            .view_with(snapshot.refs(), snapshot.objects().with_cancel(&Cancel::default()))?;
    }
    let diff =
        draft.base.version.within(&view.objects).diff(&Version::load(&view, content.version)?);
    Ok(Edited {
        commit,
        branch: before.branch.clone(),
        diff,
        stats: draft.stats,
        notes: draft.notes.iter().map(|note| note.worded(&*data_set.wording)).collect(),
        returned: draft.returns.list(),
        _uncommitted: uncommitted,
    })
}
