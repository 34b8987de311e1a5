//! Underlay trees whose leaves are stored as rows.

mod diff;
mod leaf;
mod mend;
mod patch;
mod rewrite;
mod writer;

use std::borrow::Cow;
use std::sync::Arc;

use attestory_tree::json::{Parser, Rules};
use attestory_tree::{
    Child, Cursor, Entry, Hash, LeafEncoder, Node, Nodes, Subtree, Tree, TreeKind, record,
};

pub use diff::Changed;
pub use leaf::{AddedLeaf, Leaf};
pub use writer::TableWriter;

use crate::{Body, Error, Kind, Objects, Result, Row, Rows, Stub};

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
        Ok(Some(leaf.rows.find(id)).filter(Row::is_present).map(|row| row.body.into()))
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
        let leaf = self.leaf_by_hash(&place.child.hash)?;
        let fits = leaf.rows.len() as u64 == place.child.count
            && leaf.rows.last().is_some_and(|row| row.id == place.child.last_key)
            && leaf.rows.get(0).map(|row| row.id) > place.after.as_deref();
        if !fits {
            return Err(Error::damaged(
                Kind::Leaf.key(place.child.hash),
                "does not fit its place in the tree",
            ));
        }
        Ok(leaf)
    }

    /// Reads any stored leaf, which need not be of this tree or even of [its type](Self::is_type_of).
    pub fn leaf_by_hash(&self, hash: &Hash) -> Result<Arc<Leaf>> {
        let read = self.objects.leaves().get_or_insert_with(hash, || {
            // An erasure can replace a leaf and its bases between the reads of the two.
            let leaf = match Leaf::load(&self.objects, hash) {
                Err(Error::Damaged { .. }) => Leaf::load(&self.objects, hash),
                first => first,
            }?;
            if !self.objects.is_trusted() {
                self.verify(hash, &leaf.rows)?;
            }
            Ok(Arc::new(leaf))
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
        self.summary(&leaf.rows).hash == *hash
    }

    fn verify(&self, hash: &Hash, rows: &Rows) -> Result<()> {
        let (mut parser, mut scratch) = (Parser::default(), String::new());
        let is_sound = |row: Row<'_>| match (row.read(), self.slug.is_some()) {
            (Body::Data(data), true) => is_canonical(&mut parser, &mut scratch, data),
            (Body::Stub(stub), true) => stub.size <= record::MAX_RECORD_BYTES as u64,
            (Body::Stub(stub), false) => row.id.parse() == Ok(stub.hash),
            _ => false,
        };
        let problem = if self.summary(rows).hash != *hash {
            "does not match its hash"
        } else if !rows.iter().is_sorted_by(|a, b| a.id < b.id) {
            "has keys out of order"
        } else if !rows.iter().all(is_sound) {
            "has a row that is not in canonical form"
        } else {
            return Ok(());
        };
        Err(Error::damaged(Kind::Leaf.key(*hash), problem))
    }

    /// A row's hash and size in its leaf's node.
    #[inline]
    fn identify(&self, row: Row<'_>, scratch: &mut String) -> (Hash, u64) {
        if let Body::Stub(stub) = row.read() {
            return (stub.hash, stub.size);
        }
        scratch.clear();
        record::write_canonical(scratch, row.id, self.slug().unwrap_or(""), row.body);
        (Hash::of(&scratch), scratch.len() as u64)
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
        let (mut encoder, mut scratch, mut bytes) = (LeafEncoder::default(), String::new(), 0_u64);
        for row in rows.iter() {
            let (hash, size) = self.identify(row, &mut scratch);
            encoder.push(row.id, self.slug.is_some().then_some(&hash), size);
            bytes = bytes.saturating_add(size);
        }
        let last_key = rows.last().map_or("", |row| row.id).into();
        Child { last_key, hash: Hash::of(encoder.finish()), count: rows.len() as u64, bytes }
    }

    /// A record's canonical data. There is none if the row is absent, or is a stub whose data is
    /// not stored: the caller knows whether that was withheld.
    #[inline]
    pub fn data<'a>(&self, row: Row<'a>) -> Result<Option<Cow<'a, str>>> {
        let stub = match row.read() {
            Body::Data(data) => return Ok(Some(data.into())),
            Body::Absent => return Ok(None),
            Body::Stub(stub) => stub,
        };
        let key = Kind::Record.key(stub.hash);
        let Some(bytes) = self.objects.get(&key)? else { return Ok(None) };
        let is_sound = |data: &String| {
            self.objects.is_trusted()
                || is_canonical(&mut Parser::default(), &mut String::new(), data)
                    && Stub::of_record(self.slug().unwrap_or(""), row.id, data) == stub
        };
        let data = String::from_utf8(bytes).ok().filter(is_sound);
        Ok(Some(data.ok_or_else(|| Error::damaged(key, "does not match its hash"))?.into()))
    }
}

fn is_canonical(parser: &mut Parser, scratch: &mut String, data: &str) -> bool {
    scratch.clear();
    parser.parse(data, Rules::StoredData).map(|json| json.write_canonical(scratch)).is_ok()
        && scratch == data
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
        let mut scratch = String::new();
        let entry = |row: Row<'_>| {
            let (hash, size) = self.identify(row, &mut scratch);
            Entry { key: row.id.into(), hash: self.slug.is_some().then_some(hash), size }
        };
        let node = Arc::new(Node::Leaf(self.leaf_by_hash(hash)?.rows.iter().map(entry).collect()));
        // A small table is one leaf, and every lookup in it starts from that node.
        if self.tree.root == Some(*hash) {
            self.objects.nodes().insert(*hash, node.clone());
        }
        Ok(node)
    }
}
