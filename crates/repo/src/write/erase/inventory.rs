//! Every leaf that a store physically holds, whether or not any version names it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use attestory_formats::Description;
use attestory_store::{Key, Kind, Leaf, Marks, Objects, Snapshot, Table, pipeline};
use attestory_tree::{AccessSet, Hash, Nodes, PrivateSet, Root, Tree, VersionHash};

use crate::model::{Error, Result, RowKey, Withholdings};
use crate::read::{Version, load_schema};
use crate::table::ids_between;

/// So many leaves are put in order of id at a time.
const SORTED_LEAVES: usize = 100_000;

/// A stored leaf does not name its type or its range of ids. The stored versions give both for most
/// leaves, so a search can pass over many. A leaf that no version names is always read.
pub(crate) struct Inventory {
    pub(super) objects: Objects,
    /// The nodes and leaves that the stored versions have.
    pub(super) named: Marks,
    types: BTreeMap<String, StoredType>,
}

#[derive(Default)]
struct StoredType {
    /// Every key that it has in a stored version, the head's first.
    keys: Vec<RowKey>,
    /// The root of each of its trees, and a position in `keys`.
    roots: Vec<(Hash, usize)>,
}

/// A node or a leaf of a type's tree.
struct Named {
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
        let (objects, named) = (snapshot.objects().clone(), snapshot.marks());
        let (mut types, mut schemas) = (BTreeMap::<_, StoredType>::new(), HashMap::new());
        let stored = snapshot.marks().unmarked().filter_map(|key| match key {
            Ok(key) if !matches!(key.kind, Kind::Root | Kind::PrivateSet) => None,
            key => Some(key.map_err(Error::from).and_then(|key| stored_set(&objects, &key))),
        });
        let of_head = head.iter().flat_map(|head| head.sets()).map(|set| Ok(set.clone()));
        // Says whether the tree has any leaf that no earlier one has.
        let mark = |table: Table| {
            let roots = Vec::from_iter(table.tree().root.map(|root| (root, 0)));
            walk(table, &roots, named.clone(), None).try_fold(false, |_, leaf| leaf.map(|_| true))
        };
        for set in of_head.chain(stored) {
            let set = set?;
            mark(Table::files(&objects, set.files))?;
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
                let StoredType { keys, roots } = types.entry(slug).or_default();
                let position = keys.iter().position(|it| it == key).unwrap_or_else(|| {
                    keys.push(key.clone());
                    keys.len() - 1
                });
                if mark(table)? {
                    roots.extend(entry.tree.root.map(|root| (root, position)));
                }
            }
        }
        Ok(Self { objects, named, types })
    }

    /// The hash of each stored object of one kind.
    pub(super) fn stored(&self, kind: Kind) -> impl Iterator<Item = Result<Hash>> + use<> {
        of_kind(kind, &self.named.emptied())
    }

    /// Every key that a type has had, the head's first.
    pub(crate) fn keys_of(&self, slug: &str) -> &[RowKey] {
        self.types.get(slug).map_or(&[], |stored| &stored.keys)
    }

    pub(super) fn types(&self) -> impl Iterator<Item = &str> {
        self.types.keys().map(String::as_str)
    }

    /// Those of some files that a record of any stored version references, unless it is in `erased`.
    pub(super) fn referenced(
        &self,
        files: BTreeSet<Hash>,
        erased: &Withholdings,
    ) -> Result<BTreeSet<Hash>> {
        let (wanted, mut referenced) = (Arc::new((files, erased.clone())), BTreeSet::new());
        for slug in self.types() {
            let wanted = wanted.clone();
            let in_leaf = move |table: &Table, stored: StoredLeaf| {
                let ((files, erased), slug) = (&*wanted, table.slug().unwrap_or_default());
                let rows = stored.leaf.rows().iter().filter(|_| stored.key.is_some());
                let kept = rows.filter(|row| erased.stub_for(slug, *row).is_none());
                Ok(Vec::from_iter(kept.flat_map(|row| row.files()).filter(|it| files.contains(it))))
            };
            for files in self.scan(slug, None, in_leaf) {
                referenced.extend(files?);
            }
        }
        Ok(referenced)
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
        let (table, ids) = (self.table(slug), ids.cloned());
        let roots = self.types.get(slug).map_or(&[][..], |stored| &stored.roots);
        let mut named = walk(table.clone(), roots, self.named.emptied(), ids).peekable();
        // Leaves that are neighbours in order of id patch the same bases, which are then still cached.
        let sorted = std::iter::from_fn(move || {
            named.peek()?;
            let mut leaves = Vec::from_iter(named.by_ref().take(SORTED_LEAVES));
            let through = |leaf: &Result<Named>| leaf.as_ref().ok().map(|it| it.through.clone());
            leaves.sort_by_cached_key(through);
            Some(leaves)
        });
        let named = sorted.flatten().map(|leaf| leaf.map(|it| (it.hash, Some(it.key))));
        let leaves = named.chain(of_kind(Kind::Leaf, &self.named).map(|hash| Ok((hash?, None))));
        pipeline::try_map(
            leaves,
            |_| 2 << 20,
            move |(hash, key)| {
                work(&table, StoredLeaf { hash, leaf: table.leaf_by_hash(&hash)?, key })
            },
        )
    }
}

/// The hash of each object of one kind that is not marked.
fn of_kind(kind: Kind, marks: &Marks) -> impl Iterator<Item = Result<Hash>> + use<> {
    let keys = marks.unmarked().filter(move |key| key.as_ref().map_or(true, |it| it.kind == kind));
    keys.map(|key| Ok(key?.hash))
}

/// The stored leaves under some roots that are not `seen`, and that may have one of `ids`. They and
/// the nodes above them are then seen.
fn walk(
    table: Table,
    roots: &[(Hash, usize)],
    seen: Marks,
    ids: Option<BTreeSet<String>>,
) -> impl Iterator<Item = Result<Named>> + use<> {
    let whole = |&(hash, key): &(Hash, usize)| Named { hash, key, after: None, through: None };
    let mut waiting = Vec::from_iter(roots.iter().rev().map(whole));
    let mut next = move || {
        while let Some(part) = waiting.pop() {
            if let Some((ids, through)) = ids.as_ref().zip(part.through.as_deref())
                && ids_between(ids, part.after.as_deref(), through).next().is_none()
            {
                continue;
            }
            if seen.insert(&Kind::Leaf.key(part.hash))? {
                return Ok(Some(part));
            }
            if seen.insert(&Kind::Node.key(part.hash))? {
                let mut after = part.after;
                for child in table.node(&part.hash)?.children() {
                    let through = Some(child.last_key.clone());
                    let after = std::mem::replace(&mut after, through.clone());
                    waiting.push(Named { hash: child.hash, key: part.key, after, through });
                }
            }
        }
        Ok(None)
    };
    std::iter::from_fn(move || next().transpose())
}
