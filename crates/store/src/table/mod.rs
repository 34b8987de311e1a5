//! Underlay trees whose leaves are stored by column or by row, in full or as patches.

mod diff;
mod edits;
mod identity;
mod leaf;
mod legacy;
mod mend;
mod new_leaf;
mod range;
mod record;
mod rewrite;
mod row_patch;
mod short_chains;
mod stored;
mod touched;
mod verify;
mod writer;

use std::sync::Arc;

use attestory_tree::{Cursor, Entry, Hash, Node, Nodes, Subtree, Tree, TreeKind};

pub use diff::{Changed, Detail};
pub use edits::Edits;
pub use leaf::Leaf;
pub use new_leaf::AddedLeaf;
pub use writer::TableWriter;

use self::stored::Contents;
use crate::{Columns, Error, Kind, Objects, Result, Row, Rows, Selection};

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
            Contents::Columns(columns) => Arc::unwrap_or_clone(columns),
        })
    }

    /// Reads any stored leaf, which need not be of this tree or even of [its type](Self::is_type_of).
    pub fn leaf_by_hash(&self, hash: &Hash) -> Result<Arc<Leaf>> {
        let read = self.objects.leaves().get_or_insert_with(hash, || {
            let leaf = Leaf::load(&self.objects, hash)?;
            if !self.objects.is_trusted() {
                self.verify(hash, &leaf)?;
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
        let leaf = self.leaf_by_hash(hash)?;
        let entry = |(row, (hash, size)): (Row<'_>, _)| Entry {
            key: row.id.into(),
            hash: self.slug.is_some().then_some(hash),
            size,
        };
        let identities = self.identities(&leaf.contents.row_writer(), &[]);
        let node = Arc::new(Node::Leaf(leaf.ids().iter().zip(identities).map(entry).collect()));
        // A small table is one leaf, and every lookup in it starts from that node.
        if self.tree.root == Some(*hash) {
            self.objects.nodes().insert(*hash, node.clone());
        }
        Ok(node)
    }
}
