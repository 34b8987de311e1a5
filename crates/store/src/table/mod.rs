//! Underlay trees whose leaves are stored by column or by row, in full or as patches.

mod diff;
mod leaf;
mod legacy;
mod mend;
mod new_leaf;
mod record;
mod rewrite;
mod row_patch;
mod stored;
mod touched;
mod verify;
mod writer;

use std::sync::Arc;

use attestory_tree::record::write_canonical;
use attestory_tree::{
    Child, Cursor, Entry, Hash, LeafEncoder, Node, Nodes, Subtree, Tree, TreeKind,
};

pub use diff::{Changed, Detail};
pub use leaf::Leaf;
pub use new_leaf::AddedLeaf;
pub use writer::TableWriter;

use self::stored::Contents;
use crate::{Body, Columns, Error, Kind, Objects, Result, Row, Rows, Selection};

/// The most leaves that one can be a patch to.
pub(crate) const MAX_BASES: usize = 8;
/// A full leaf costs 1. A patch costs what its bases do, plus 1, plus this limit times its share
/// of the leaf's size. So a read takes at most so many objects, and twice the leaf's bytes.
pub(crate) const MAX_COST: usize = 32;

/// What a patch costs, unless it is not worth making. Its `share` is out of [`MAX_COST`].
pub(crate) fn patch_cost(of_bases: usize, share: usize) -> Option<u8> {
    let cost = of_bases + 1 + share;
    (share < MAX_COST / 2 && cost <= MAX_COST).then_some(cost as u8)
}

/// One tree of records or of files, and the objects to read it from.
#[derive(Clone)]
pub struct Table {
    objects: Objects,
    /// The records' type. A tree of files has none, and all its rows are stubs.
    slug: Option<Arc<str>>,
    tree: Tree,
}

impl Table {
    /// A tree of records of one type.
    pub fn records(objects: &Objects, slug: &str, tree: Tree) -> Self {
        Self { objects: objects.clone(), slug: Some(slug.into()), tree }
    }

    /// A tree of files.
    pub fn files(objects: &Objects, tree: Tree) -> Self {
        Self { objects: objects.clone(), slug: None, tree }
    }

    /// Another tree of the same kind and type, in the same objects.
    #[must_use]
    pub fn at(&self, tree: Tree) -> Self {
        Self { tree, ..self.clone() }
    }

    /// The same tree, read from other objects.
    #[must_use]
    pub fn within(&self, objects: &Objects) -> Self {
        Self { objects: objects.clone(), ..self.clone() }
    }

    /// Its root and totals.
    pub fn tree(&self) -> Tree {
        self.tree
    }

    /// The records' type, unless it is a tree of files.
    pub fn slug(&self) -> Option<&str> {
        self.slug.as_deref()
    }

    /// Whether its objects have its root node, and so all of it.
    pub fn is_held(&self) -> Result<bool> {
        let Some(root) = self.tree.root else { return Ok(true) };
        Ok(self.objects.contains(&Kind::Node.key(root))?
            || self.objects.contains(&Kind::Leaf.key(root))?)
    }

    /// The body of the row of `id`, if there is one.
    pub fn get(&self, id: &str) -> Result<Option<String>> {
        let leaf = match self.tree.root {
            // Deriving the node of a root that is a leaf would hash every row.
            Some(root)
                if self.tree.count <= attestory_tree::shape::LEAF_MAX_ENTRIES as u64
                    && self.objects.contains(&Kind::Leaf.key(root))? =>
            {
                self.leaf_by_hash(&root)?
            }
            _ => match attestory_tree::leaf_for(self, &self.tree, id)? {
                Some(place) => self.leaf(&place)?,
                None => return Ok(None),
            },
        };
        Ok(leaf.only([id].into_iter()).rows().get(0).map(|row| row.body.into()))
    }

    /// The leaves in order, unread, from the one where `id` is or would be.
    pub fn leaves_from(&self, id: &str) -> impl Iterator<Item = Result<Subtree>> + Send + use<> {
        let table = self.clone();
        let mut start =
            Some(Cursor::new(self, &self.tree).and_then(|mut it| Ok((it.seek(self, id)?, it))));
        let mut cursor = None::<Cursor>;
        std::iter::from_fn(move || {
            let next = match start.take() {
                Some(start) => start,
                None => cursor.take().map(|mut it| Ok((it.next_leaf(&table)?, it)))?,
            };
            next.map(|(leaf, rest)| leaf.inspect(|_| cursor = Some(rest))).transpose()
        })
    }

    /// The leaves in order, unread.
    pub fn leaves(&self) -> impl Iterator<Item = Result<Subtree>> + Send + use<> {
        self.leaves_from("")
    }

    /// Reads a leaf of this tree.
    pub fn leaf(&self, place: &Subtree) -> Result<Arc<Leaf>> {
        fitted(self.leaf_by_hash(&place.child.hash)?, place)
    }

    /// Reads a leaf of this tree by column, for one pass over the table. It has the selected
    /// columns, and may have others. If it is stored by row, all its rows are whole.
    pub fn columns(&self, place: &Subtree, selection: &Selection) -> Result<Columns> {
        // A leaf's hash needs all its columns.
        let leaf = match self.objects.is_trusted() {
            true => {
                fitted(Leaf::load_selected(&self.objects, &place.child.hash, selection)?, place)?
            }
            false => self.leaf(place)?,
        };
        Ok(match leaf.contents.clone() {
            Contents::Rows(rows) => Columns::unsplit(rows),
            Contents::Columns(columns) => columns,
        })
    }

    /// Reads any stored leaf, which need not be of this tree or even of [its type](Self::is_type_of).
    pub fn leaf_by_hash(&self, hash: &Hash) -> Result<Arc<Leaf>> {
        let read = self.objects.leaves().get_or_insert_with(hash, || {
            let leaf = Leaf::load(&self.objects, hash)?;
            if !self.objects.is_trusted() {
                self.verify(hash, leaf.rows(), leaf.columns())?;
            }
            Ok(leaf)
        });
        match (read, self.objects.fallback()) {
            (Err(Error::Damaged { .. }), Some(fallback)) => {
                self.within(fallback).leaf_by_hash(hash)
            }
            (read, _) => read,
        }
    }

    /// Whether the leaf under `hash` holds records of this table's type. A stored leaf does not
    /// name its type, but no other type gives its rows that hash.
    pub fn is_type_of(&self, hash: &Hash, leaf: &Leaf) -> bool {
        self.summary(leaf.rows()).hash == *hash
    }

    /// A row's hash and size in its leaf's node.
    #[inline]
    fn identify(&self, row: Row<'_>, scratch: &mut String) -> (Hash, u64) {
        if let Body::Stub(stub) = row.read() {
            return (stub.hash, stub.size);
        }
        scratch.clear();
        write_canonical(scratch, row.id, self.slug().unwrap_or(""), row.body);
        (Hash::of(&scratch), scratch.len() as u64)
    }

    /// Gives `take` each row with its hash and size. Records are hashed two at a time.
    #[inline]
    fn identify_each(&self, rows: &Rows, mut take: impl FnMut(Row<'_>, Hash, u64)) {
        let mut texts = [String::new(), String::new()];
        for spans in rows.spans.chunks(2) {
            if let [first, second] = *spans
                && let pair = [rows.at(first), rows.at(second)]
                && !pair.iter().any(Row::is_stub)
            {
                for (text, row) in texts.iter_mut().zip(pair) {
                    text.clear();
                    write_canonical(text, row.id, self.slug().unwrap_or(""), row.body);
                }
                let hashes = Hash::of_two(texts.each_ref().map(String::as_bytes));
                (0..2).for_each(|at| take(pair[at], hashes[at], texts[at].len() as u64));
                continue;
            }
            for row in spans.iter().map(|&span| rows.at(span)) {
                let (hash, size) = self.identify(row, &mut texts[0]);
                take(row, hash, size);
            }
        }
    }

    /// The hash and size of a row's record or file.
    pub fn identity(&self, row: Row<'_>) -> (Hash, u64) {
        self.identify(row, &mut String::new())
    }

    /// Whether two rows of one id hold the same record, though one may be a stub of it.
    #[inline]
    pub fn same(&self, a: Row<'_>, b: Row<'_>) -> bool {
        a.body == b.body
            || (a.is_stub() || b.is_stub())
                && a.is_present()
                && b.is_present()
                && self.identity(a) == self.identity(b)
    }

    /// What a parent says of the leaf of these rows.
    fn summary(&self, rows: &Rows) -> Child {
        let last_key: String = rows.last().map_or("", |row| row.id).into();
        let (mut encoder, mut bytes) = (LeafEncoder::default(), 0_u64);
        encoder.reserve(rows.len(), last_key.len());
        self.identify_each(rows, |row, hash, size| {
            encoder.push(row.id, self.slug.is_some().then_some(&hash), size);
            bytes = bytes.saturating_add(size);
        });
        Child { last_key, hash: Hash::of(encoder.finish()), count: rows.len() as u64, bytes }
    }
}

/// Whether these are the ids that a leaf's parent says it has.
fn fits(ids: &Rows, place: &Subtree) -> bool {
    ids.len() as u64 == place.child.count
        && ids.last().is_some_and(|row| row.id == place.child.last_key)
        && ids.get(0).map(|row| row.id) > place.after.as_deref()
}

/// Refuses a leaf that has other ids than its parent says.
fn fitted(leaf: Arc<Leaf>, place: &Subtree) -> Result<Arc<Leaf>> {
    if !fits(leaf.ids(), place) {
        let key = Kind::Leaf.key(place.child.hash);
        return Err(Error::damaged(key, "does not fit its place in the tree"));
    }
    Ok(leaf)
}

impl Nodes for Table {
    type Error = Error;

    fn node(&self, hash: &Hash) -> Result<Arc<Node>> {
        if let Some(node) = self.objects.nodes().get(hash) {
            return Ok(node);
        }
        let kind = if self.slug.is_some() { TreeKind::Records } else { TreeKind::Files };
        if !self.objects.contains(&Kind::Leaf.key(*hash))? {
            let node =
                Arc::new(Node::decode(kind, &self.objects.require(&Kind::Node.key(*hash))?, hash)?);
            self.objects.nodes().insert(*hash, node.clone());
            return Ok(node);
        }
        let mut entries = Vec::new();
        self.identify_each(self.leaf_by_hash(hash)?.rows(), |row, hash, size| {
            entries.push(Entry {
                key: row.id.into(),
                hash: self.slug.is_some().then_some(hash),
                size,
            });
        });
        let node = Arc::new(Node::Leaf(entries));
        // A small table is one leaf, and every lookup in it starts from that node.
        if self.tree.root == Some(*hash) {
            self.objects.nodes().insert(*hash, node.clone());
        }
        Ok(node)
    }
}
