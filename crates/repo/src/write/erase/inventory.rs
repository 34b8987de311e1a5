//! Every leaf that a store physically holds, whether or not any version names it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use attestory_formats::Description;
use attestory_store::{Key, Kind, Leaf, Objects, Snapshot, Table, pipeline};
use attestory_tree::{AccessSet, Hash, Nodes, PrivateSet, Root, Tree, VersionHash};

use crate::model::{Error, Result, RowKey};
use crate::read::{Version, load_schema};
use crate::table::ids_between;

/// A stored leaf does not name its type or its range of ids. The stored versions give both for most
/// leaves, so a search can pass over many. A leaf that no version names is always read.
pub(crate) struct Inventory {
    pub(super) objects: Objects,
    pub(super) keys: Vec<Key>,
    types: BTreeMap<String, StoredType>,
    unnamed: Vec<Hash>,
}

#[derive(Default)]
struct StoredType {
    /// Every key that it has in a stored version, the head's first.
    keys: Vec<RowKey>,
    leaves: Vec<NamedLeaf>,
}

struct NamedLeaf {
    hash: Hash,
    /// A position in its type's keys.
    key: usize,
    after: Option<String>,
    /// Its last id, unless it is a whole tree.
    through: Option<String>,
}

/// A leaf as a scan finds it.
pub(super) struct StoredLeaf {
    pub(super) hash: Hash,
    pub(super) leaf: Arc<Leaf>,
    /// A position in its type's keys. There is none if no version names the leaf, and then it may
    /// be of another type.
    pub(super) key: Option<usize>,
}

impl StoredLeaf {
    pub(super) fn is_of(&self, table: &Table) -> bool {
        self.key.is_some() || table.is_type_of(&self.hash, &self.leaf)
    }
}

fn stored_set(objects: &Objects, key: &Key) -> Result<AccessSet> {
    let bytes = objects.require(key)?;
    let set = match key.kind {
        Kind::Root => Root::decode(&bytes, &VersionHash(key.hash)).map(|root| root.public),
        _ => PrivateSet::decode(&bytes, &key.hash).map(|private| private.set),
    };
    set.map_err(|problem| Error::damaged(key, problem))
}

impl Inventory {
    pub(crate) fn take<R>(snapshot: &Snapshot<R>, head: Option<&Version>) -> Result<Self> {
        let (objects, keys) = (snapshot.objects().clone(), snapshot.keys()?);
        let mut unseen: HashSet<_> = keys.iter().copied().collect();
        let (mut types, mut schemas) = (BTreeMap::<_, StoredType>::new(), HashMap::new());
        let stored = keys.iter().filter(|key| matches!(key.kind, Kind::Root | Kind::PrivateSet));
        let of_head = head.iter().flat_map(|head| head.sets()).map(|set| Ok(set.clone()));
        for set in of_head.chain(stored.map(|key| stored_set(&objects, key))) {
            let set = set?;
            walk(&Table::files(&objects, set.files), &mut unseen, &mut Vec::new(), 0)?;
            for (slug, entry) in set.types {
                if let std::collections::hash_map::Entry::Vacant(e) = schemas.entry(entry.schema) {
                    // A schema that a repair could not mend leaves its leaves unnamed.
                    if !objects.contains(&Kind::Schema.key(entry.schema))? {
                        continue;
                    }
                    let key = Description::of(&load_schema(&objects, entry.schema)?).key;
                    e.insert(RowKey(key));
                }
                let (table, key) =
                    (Table::records(&objects, &slug, entry.tree), &schemas[&entry.schema]);
                let StoredType { keys, leaves } = types.entry(slug).or_default();
                let position = keys.iter().position(|it| it == key).unwrap_or_else(|| {
                    keys.push(key.clone());
                    keys.len() - 1
                });
                walk(&table, &mut unseen, leaves, position)?;
            }
        }
        // Leaves that are neighbours in this order patch the same bases, which are then still
        // cached.
        types.values_mut().for_each(|it| it.leaves.sort_by(|a, b| a.through.cmp(&b.through)));
        let unnamed = unseen.into_iter().filter(|key| key.kind == Kind::Leaf).map(|key| key.hash);
        Ok(Self { objects, keys, types, unnamed: unnamed.collect() })
    }

    /// Every key that a type has had, the head's first.
    pub(crate) fn keys_of(&self, slug: &str) -> &[RowKey] {
        self.types.get(slug).map_or(&[], |stored| &stored.keys)
    }

    pub(super) fn table(&self, slug: &str) -> Table {
        Table::records(&self.objects, slug, Tree::EMPTY)
    }

    /// Runs `work` on every core over each leaf that may hold a row of this type, or if `ids` are
    /// given, one of those.
    pub(super) fn scan<T: Send + 'static, W>(
        &self,
        slug: &str,
        ids: Option<&BTreeSet<String>>,
        work: W,
    ) -> impl Iterator<Item = Result<T>> + use<T, W>
    where
        W: Fn(&Table, StoredLeaf) -> Result<T> + Send + Sync + 'static,
    {
        let may_hold = |leaf: &&NamedLeaf| match ids.zip(leaf.through.as_deref()) {
            Some((ids, through)) => {
                ids_between(ids, leaf.after.as_deref(), through).next().is_some()
            }
            None => true,
        };
        let named = self.types.get(slug).into_iter().flat_map(|it| &it.leaves).filter(may_hold);
        let unnamed = self.unnamed.iter().map(|&hash| (hash, None));
        let leaves = Vec::from_iter(named.map(|it| (it.hash, Some(it.key))).chain(unnamed).map(Ok));
        let table = self.table(slug);
        pipeline::try_map(
            leaves,
            |_| 2 << 20,
            move |(hash, key)| {
                work(&table, StoredLeaf { hash, leaf: table.leaf_by_hash(&hash)?, key })
            },
        )
    }
}

/// Adds those of a tree's leaves that are `unseen`, and takes them and its nodes out of that.
fn walk(
    table: &Table,
    unseen: &mut HashSet<Key>,
    leaves: &mut Vec<NamedLeaf>,
    key: usize,
) -> Result<()> {
    let whole = |hash| NamedLeaf { hash, key, after: None, through: None };
    let mut waiting = Vec::from_iter(table.tree().root.map(whole));
    while let Some(part) = waiting.pop() {
        if unseen.remove(&Kind::Leaf.key(part.hash)) {
            leaves.push(part);
        } else if unseen.remove(&Kind::Node.key(part.hash)) {
            let mut after = part.after;
            for child in table.node(&part.hash)?.children() {
                let through = Some(child.last_key.clone());
                let after = std::mem::replace(&mut after, through.clone());
                waiting.push(NamedLeaf { hash: child.hash, key, after, through });
            }
        }
    }
    Ok(())
}
