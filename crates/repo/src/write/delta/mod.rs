//! Underlay's delta push (§11.4): changes to the last release, from a client that has no copy.

mod lines;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;

use attestory_formats::{Description, ReadOptions};
use attestory_store::pipeline;
use attestory_tree::{Hash, Schema};
use serde_json::{Map, Value};

pub use self::lines::{BadLine, Upload};
use crate::model::{
    Access, Commit, CommitId, Error, Refs, Result, Returned, RowKey, check_name, retry,
};
use crate::read::{DataSet, Version};
use crate::table::{
    Changes, Coverage, Ids, KEPT_OUT, REMOVAL, RowSource, Slot, Sorted, Sorter, Unsorted,
};
use crate::write::draft::{Author, Draft, file_size};
use crate::write::edit::check_metadata;
use crate::write::edit::{change_schema, drop_type, move_all};
use crate::write::guard::Intake;

/// All that a push says of its version, apart from the records.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Delta {
    /// The whole type set. A type that it lacks is removed.
    pub schemas: BTreeMap<String, Arc<Schema>>,
    /// The whole metadata.
    pub metadata: Option<Map<String, Value>>,
    /// Files to declare.
    pub add_files: BTreeSet<Hash>,
    /// Files to declare no longer.
    pub remove_files: BTreeSet<Hash>,
    /// Whether fields that a schema does not list are dropped, rather than refused.
    pub strip_unknown_fields: bool,
    /// Whether a new field can be public, though the type ignores one that the push cannot have.
    pub public_columns: bool,
}

/// The commit of a push.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CommittedPush {
    /// Its id.
    pub commit: CommitId,
    /// The rows that came under withheld ids, unless an earlier call made the commit.
    pub returned: Vec<Returned>,
}

/// Where the parts of a push are kept until it is committed.
pub trait Uploads {
    /// The uploads, oldest first. Of two lines for one record, the later counts.
    fn batches(&self) -> impl Iterator<Item = Result<Upload>>;

    /// An uploaded file's size and bytes, if it has been uploaded.
    fn file(&self, hash: Hash) -> Result<Option<(u64, impl Read)>>;
}

impl Delta {
    /// One that changes nothing of `base`.
    pub fn of(base: &Version) -> Result<Self> {
        let schema = |slug: String| Ok((slug.clone(), Schema::new(base.schema(&slug)?)?.into()));
        let schemas =
            base.types().into_iter().map(|info| schema(info.slug)).collect::<Result<_>>()?;
        Ok(Self { schemas, metadata: base.root.metadata.clone(), ..Self::default() })
    }

    /// Refuses metadata that is past the limits.
    pub fn check(&self) -> Result<()> {
        self.metadata.as_ref().map_or(Ok(()), check_metadata)
    }
}

pub(crate) fn commit_delta(
    data_set: &DataSet,
    branch: &str,
    base: Option<CommitId>,
    delta: &Delta,
    uploads: &impl Uploads,
    author: &Author,
) -> Result<CommittedPush> {
    check_name(branch)?;
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let (refs, transaction) = (snapshot.refs(), data_set.store.begin(&snapshot));
        if let Some(&commit) = refs.branches.get(branch) {
            return Ok(CommittedPush { commit, returned: Vec::new() });
        }
        let base = base.map_or_else(|| Commit::first_id(&refs.collection), Ok)?;
        let mut draft =
            Draft::new(&data_set.view_of(&snapshot)?, transaction.staging(), base, refs.salt)?;
        let mut read = ReadOptions::default();
        read.scratch.clone_from(&data_set.folder);
        (draft.guard.answer, draft.guard.public_columns) = (author.new_rows, delta.public_columns);
        apply_delta(&mut draft, delta, uploads, Sorter::new(read))?;
        take_files(&mut draft, delta, uploads)?;
        let content = draft.finish()?;
        if content.version == draft.base.content.version {
            return Err(Error::NothingToPublish);
        }
        let commit = Commit::stage(
            &draft.staging,
            &[draft.base.commit.clone()],
            &content,
            Some(author.stamp("Push")),
        )?;
        let stored = transaction.commit(|now| {
            now.branches.entry(branch.into()).or_insert(commit);
            draft.guard.store_lists(now, refs)
        })?;
        Ok(CommittedPush {
            commit: stored.refs().head_of(branch)?,
            returned: draft.report.returned,
        })
    })
}

pub(crate) fn end_delta(data_set: &DataSet, branch: &str) -> Result<()> {
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let (before, view) = (snapshot.refs(), data_set.view_of(&snapshot)?);
        if !before.branches.contains_key(branch) {
            return Ok(());
        }
        let (head, latest) = (before.head()?, view.latest_release()?.map(|release| release.commit));
        let is_behind = view.descend(latest, head)? && before.merging.is_none();
        let update = |refs: &mut Refs| {
            refs.branches.remove(branch);
            latest.filter(|_| is_behind).map_or(Ok(()), |latest| refs.advance(before, latest))
        };
        data_set.store.begin(&snapshot).commit(update).map(drop)
    })
}

fn apply_delta(
    draft: &mut Draft,
    delta: &Delta,
    uploads: &impl Uploads,
    mut sorter: Sorter,
) -> Result<()> {
    let key_of = |slug: &str| {
        RowKey(
            delta.schemas.get(slug).map(|it| Description::of(it.value()).key).unwrap_or_default(),
        )
    };
    let (shared, intake) = (Arc::new(delta.clone()), Intake::new(draft, key_of)?);
    let numbered = uploads.batches().enumerate().map(|(number, upload)| Ok((number, upload?)));
    let read = move |(number, upload): (usize, Upload)| {
        let mut batches = BTreeMap::<_, Unsorted>::new();
        let changes = shared
            .read(&upload)
            .map_err(|_| Error::damaged("an upload", "is not what was accepted"))?;
        for (change, line) in changes.into_iter().zip(1..) {
            let stub = intake.stub(&change.slug, &change.id, &change.data)?;
            let body = Some(stub.as_deref().unwrap_or(&change.data)).filter(|it| !it.is_empty());
            let source = RowSource::new(number, line, change.private);
            batches.entry(change.slug).or_default().push(
                &change.id,
                body.unwrap_or(REMOVAL).into(),
                source,
            );
        }
        Ok::<_, Error>(Vec::from_iter(batches.into_iter().map(|(slug, rows)| (slug, rows.sort()))))
    };
    for batches in pipeline::try_map(numbered, |(_, upload)| 3 * upload.bytes().len(), read) {
        batches?.into_iter().try_for_each(|(slug, batch)| sorter.push(slug, batch))?;
    }

    for slug in Vec::from_iter(
        draft.types.slugs().filter(|slug| !delta.schemas.contains_key(*slug)).cloned(),
    ) {
        drop_type(draft, &slug)?;
    }
    for (slug, schema) in &delta.schemas {
        let is_private = schema.is_private();
        if !is_private && draft.types.get(slug).is_some_and(|state| state.access == Access::Private)
        {
            if schema.value()["private"] != false {
                return Err(Error::PrivacyUnsaid(format!("the type {slug}")));
            }
            move_all(draft, slug, Access::Public)?;
        }
        let is_new = !draft.types.has(slug);
        let changes = draft.records(slug)?.align(
            last_of_each(sorter.take(slug)?),
            Coverage::Sparse,
            move |records, loaded, rows: &Sorted, positions| {
                let mut changes = Changes::default();
                for (id, body, source) in rows.rows(positions) {
                    let (old, told) =
                        (loaded.slot_ref(id), is_private.then_some(true).or(source.private()));
                    let new = Slot::Held(Access::private_if(told == Some(true)), body);
                    match told {
                        _ if body.is(REMOVAL) => changes.set(records, id, old, old.removed()),
                        Some(_) => changes.set_as_told(records, id, old, new),
                        // To Underlay such a line is public, and here it would stay private. Neither is safe to assume.
                        None if old.is_private() && !body.is(KEPT_OUT) => {
                            return Err(Error::PrivacyUnsaid(format!("{} {id:?}", records.slug())));
                        }
                        None => changes.set(records, id, old, new),
                    }
                }
                Ok(changes)
            },
        );
        draft.write(slug, changes)?;
        if is_new {
            draft.types.set_schema(slug, schema)?
        } else {
            change_schema(draft, slug, schema.clone())?
        }
    }
    draft.metadata.clone_from(&delta.metadata);
    Ok(())
}

/// Stores the uploaded files that the version needs, and refuses it if any has not been uploaded.
fn take_files(draft: &mut Draft, delta: &Delta, uploads: &impl Uploads) -> Result<()> {
    let mut missing = Vec::new();
    draft.files.declarations.extend(delta.remove_files.iter().map(|&hash| (hash, None)));
    for hash in &delta.add_files | &draft.files.newly_referenced() {
        let mut size = file_size(draft, hash)?;
        if size.is_none()
            && draft.view.withholdings.get()?.find(&hash).is_none()
            && let Some((length, bytes)) = uploads.file(hash)?
        {
            draft.staging.put_file(hash, *size.insert(length), bytes)?;
        }
        missing.extend(size.is_none().then_some(hash));
        draft.files.declarations.extend(delta.add_files.contains(&hash).then_some((hash, size)));
    }
    if missing.is_empty() { Ok(()) } else { Err(Error::FilesNeeded(missing)) }
}

/// Only the last row of each id.
fn last_of_each(
    sorted: impl Iterator<Item = Result<Sorted>>,
) -> impl Iterator<Item = Result<Sorted>> {
    let mut sorted = sorted.filter(|rows| !rows.as_ref().is_ok_and(|it| it.len() == 0)).peekable();
    std::iter::from_fn(move || {
        Some(sorted.next()?.map(|rows| {
            let next = sorted.peek().and_then(|it| it.as_ref().ok()?.ids().get(0));
            if !rows.has_repeats && next.map(|it| it.id) != rows.ids().last().map(|it| it.id) {
                return rows;
            }
            let (later_ids, mut kept) =
                (rows.ids().iter().skip(1).map(Some).chain([next]), Unsorted::default());
            for ((id, body, source), later) in rows.iter().zip(later_ids) {
                if later.is_none_or(|it| it.id != id) {
                    kept.push(id, body, source);
                }
            }
            kept.sort()
        }))
    })
}
