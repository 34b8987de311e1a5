//! Drops what no branch or release reaches, and packs the rest.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use attestory_store::{Key, Kind, Table, pipeline};
use attestory_tree::{Cursor, Hash};

use crate::model::{Content, Error, Result, Unit, retry};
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

/// Marks the objects that are in use. It takes about 100 bytes of memory for each leaf.
#[derive(Default)]
struct Marker {
    live: HashSet<Key>,
    /// Each leaf, a table of its kind, and whether a branch's head has it.
    leaves: HashMap<Hash, (Table, bool)>,
}

impl Marker {
    fn mark_version(&mut self, view: &View, content: &Content, is_head: bool) -> Result<()> {
        let Some(version) = view.version_if_held(content.version)? else { return Ok(()) };
        self.live.extend([Kind::Root, Kind::References].map(|kind| kind.key(content.version.0)));
        self.live.extend(version.root.private.map(|commitment| Kind::PrivateSet.key(commitment)));
        self.live.extend(version.types().iter().map(|info| Kind::Schema.key(info.schema)));
        for table in version.all_tables(content)? {
            self.mark_tree(&table, is_head)?;
        }
        Ok(())
    }

    fn mark_tree(&mut self, table: &Table, is_head: bool) -> Result<()> {
        if table.tree().root.is_some_and(|root| {
            [Kind::Node, Kind::Leaf].iter().any(|kind| self.live.contains(&kind.key(root)))
        }) {
            return Ok(());
        }
        let mut cursor = Cursor::new(table, &table.tree())?;
        while let Some(subtree) = cursor.peek() {
            let (hash, is_leaf) = (subtree.child.hash, subtree.level == 0);
            if self.live.insert(if is_leaf { Kind::Leaf } else { Kind::Node }.key(hash)) && !is_leaf
            {
                cursor.descend(table)?;
                continue;
            }
            if is_leaf {
                self.leaves.entry(hash).or_insert_with(|| (table.clone(), is_head));
            }
            cursor.skip();
        }
        Ok(())
    }
}

pub(crate) fn gc(data_set: &DataSet) -> Result<Collected> {
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let (view, refs, mut marker) =
            (data_set.view_of(&snapshot)?, snapshot.refs(), Marker::default());
        let heads = view.heads()?;
        let head_commits = heads.iter().map(|&id| (view.commit(id), true));
        for (commit, is_head) in
            head_commits.chain(view.commits(heads.clone()).map(|commit| (commit, false)))
        {
            let commit = commit?;
            marker.live.extend([Kind::Header, Kind::Payload].map(|kind| kind.key(commit.id.0)));
            if let Some(content) = view.content_of(&commit)? {
                marker.mark_version(&view, &content, is_head)?;
            }
        }
        marker.live.extend(
            (0..refs.log_size)
                .map(leaf_key)
                .chain(refs.withholdings.map(|it| Kind::Withholdings.key(it)))
                .chain(refs.merging.iter().filter_map(|it| Some(Kind::Choices.key(it.choices?)))),
        );

        let mut transaction = data_set.store.begin(&snapshot);
        let (Marker { mut live, leaves }, staging) = (marker, transaction.staging().clone());
        data_set.progress.start("Packing", leaves.len() as u64, Unit::Items);
        let live_leaves = Arc::new(live.clone());
        let repack = move |(hash, (table, is_hot)): (Hash, (Table, bool))| {
            table.repack(&staging, hash, &live_leaves, is_hot)
        };
        for needed in pipeline::try_map(leaves.into_iter().map(Ok), |_| 4 << 20, repack) {
            live.extend(needed?);
            data_set.progress.advance(1);
        }
        transaction.retain(move |key| live.contains(key));
        let sizes = [snapshot.size(), transaction.commit(|_| Ok::<_, Error>(()))?.size()];
        let [before, after] = sizes.map(|(files, bytes)| StoreSize { files, bytes });
        Ok(Collected { before, after })
    })
}
