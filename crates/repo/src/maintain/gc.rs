//! Drops what no branch or release reaches, and packs the rest.

use attestory_store::{Key, Kind, Marks, Snapshot, Table, pipeline};
use attestory_tree::{Cursor, Hash};

use crate::model::{Commit, Error, Result, Unit, retry};
use crate::read::{DataSet, View, leaf_key};

/// The store's size before and after a `gc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Collected {
    /// What it was.
    pub before: StoreSize,
    /// What it is.
    pub after: StoreSize,
}

/// How large a store is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct StoreSize {
    /// How many segment and index files it has.
    pub files: usize,
    /// Their size in bytes.
    pub bytes: u64,
}

impl StoreSize {
    pub(super) fn of<R>(snapshot: &Snapshot<R>) -> Self {
        let (files, bytes) = snapshot.size();
        Self { files, bytes }
    }
}

/// A leaf that some version has.
struct Reached {
    hash: Hash,
    /// A table of its kind.
    table: Table,
    /// Whether a branch's head has it.
    is_hot: bool,
}

/// Marks all that the commits reach but large records and files, and gives `each` every leaf once.
fn mark(view: &View, marks: &Marks, mut each: impl FnMut(Reached) -> Result<()>) -> Result<()> {
    let heads = view.heads()?;
    let head_commits = heads.iter().map(|&id| (view.commit(id), true));
    let all = view.commits(heads.clone()).map(|commit| (commit, false));
    for table in view.secrets.iter().flat_map(|list| list.tables(&view.objects)) {
        mark_tree(&table, marks, |hash| {
            each(Reached { hash, table: table.clone(), is_hot: true })
        })?;
    }
    for (commit, is_hot) in head_commits.chain(all) {
        for table in mark_commit(view, &commit?, marks)? {
            mark_tree(&table, marks, |hash| each(Reached { hash, table: table.clone(), is_hot }))?;
        }
    }
    Ok(())
}

fn mark_all(marks: &Marks, keys: impl IntoIterator<Item = Key>) -> Result<()> {
    Ok(keys.into_iter().try_for_each(|key| marks.insert(&key).map(drop))?)
}

/// Gives the trees of the commit's version.
fn mark_commit(view: &View, commit: &Commit, marks: &Marks) -> Result<Vec<Table>> {
    mark_all(marks, [Kind::Header, Kind::Payload].map(|kind| kind.key(commit.id.0)))?;
    let Some(content) = view.content_of(commit)? else { return Ok(Vec::new()) };
    let Some(version) = view.version_if_held(content.version)? else { return Ok(Vec::new()) };
    mark_all(marks, [Kind::Root, Kind::References].map(|kind| kind.key(content.version.0)))?;
    mark_all(marks, version.root.private.map(|commitment| Kind::PrivateSet.key(commitment)))?;
    mark_all(marks, version.types().iter().map(|info| Kind::Schema.key(info.schema)))?;
    version.all_tables(&content)
}

fn mark_tree(table: &Table, marks: &Marks, mut each: impl FnMut(Hash) -> Result<()>) -> Result<()> {
    let Some(root) = table.tree().root else { return Ok(()) };
    if marks.contains(&Kind::Node.key(root))? || marks.contains(&Kind::Leaf.key(root))? {
        return Ok(());
    }
    let mut cursor = Cursor::new(table, &table.tree())?;
    while let Some(subtree) = cursor.peek() {
        let (hash, is_leaf) = (subtree.child.hash, subtree.level == 0);
        let key = if is_leaf { Kind::Leaf } else { Kind::Node }.key(hash);
        // One that is missing is new each time, so that reading it reports the damage.
        let is_new = marks.insert(&key)? || !marks.contains(&key)?;
        if is_new && !is_leaf {
            cursor.descend(table)?;
            continue;
        }
        if is_new {
            each(hash)?;
        }
        cursor.skip();
    }
    Ok(())
}

pub(crate) fn gc(data_set: &DataSet) -> Result<Collected> {
    /// So many leaves are packed at a time, on every core.
    const BATCH_LEAVES: usize = 4096;
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let (view, refs, live) = (data_set.view_of(&snapshot)?, snapshot.refs(), snapshot.marks());
        let mut count = 0;
        mark(&view, &live, |_| {
            count += 1;
            Ok(())
        })?;
        mark_all(&live, (0..refs.log_size).map(leaf_key))?;
        mark_all(&live, refs.withholdings.map(|it| Kind::Withholdings.key(it)))?;
        mark_all(&live, refs.merging.iter().filter_map(|it| Some(Kind::Choices.key(it.choices?))))?;

        let mut transaction = data_set.store.begin(&snapshot);
        data_set.progress.start("Packing", count, Unit::Items);
        let pack = |leaves: Vec<Reached>| -> Result<()> {
            let (staging, kept) = (transaction.staging().clone(), live.clone());
            let repack = move |Reached { hash, table, is_hot }| {
                table.repack(&staging, hash, |key| kept.contains(key), is_hot)
            };
            for needed in pipeline::try_map(leaves.into_iter().map(Ok), |_| 4 << 20, repack) {
                mark_all(&live, needed?)?;
                data_set.progress.advance(1);
            }
            Ok(())
        };
        // The leaves are walked again, since a list of them would grow with the history.
        let mut batch = Vec::new();
        mark(&view, &snapshot.marks(), |leaf| {
            batch.push(leaf);
            if batch.len() < BATCH_LEAVES { Ok(()) } else { pack(std::mem::take(&mut batch)) }
        })?;
        pack(batch)?;
        transaction.try_retain(move |key| live.contains(key));
        let after = StoreSize::of(&transaction.commit(|_| Ok::<_, Error>(()))?);
        Ok(Collected { before: StoreSize::of(&snapshot), after })
    })
}
