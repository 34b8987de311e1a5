use std::collections::HashMap;
use std::sync::Arc;

use crate::{Child, Hash, Invalid, Node, Tree, shape};

/// Where nodes are kept.
pub trait Nodes {
    /// Why a node could not be had, or was refused.
    type Error: From<Invalid>;

    /// The node with this hash. Nodes from elsewhere must come through [`Node::decode`].
    fn node(&self, hash: &Hash) -> Result<Arc<Node>, Self::Error>;
}

/// Nodes in memory.
#[derive(Clone, Debug, Default)]
pub struct MemoryNodes(HashMap<Hash, Arc<Node>>);

impl Extend<(Hash, Node)> for MemoryNodes {
    fn extend<I: IntoIterator<Item = (Hash, Node)>>(&mut self, nodes: I) {
        self.0.extend(nodes.into_iter().map(|(hash, node)| (hash, Arc::new(node))));
    }
}

impl Nodes for MemoryNodes {
    type Error = Invalid;

    fn node(&self, hash: &Hash) -> Result<Arc<Node>, Invalid> {
        self.0.get(hash).cloned().ok_or(Invalid { node: *hash, problem: "is missing" })
    }
}

/// A node and all under it, as its place in a tree describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subtree {
    /// The node's level.
    pub level: u8,
    /// What its parent says of it.
    pub child: Child,
    /// The last key before the subtree, unless it is the tree's first.
    pub after: Option<String>,
    /// Whether it is the last of its level, which may end anywhere.
    pub last: bool,
}

impl Subtree {
    /// The whole of `tree`, unless it is empty.
    pub fn root<N: Nodes>(nodes: &N, tree: &Tree) -> Result<Option<Self>, N::Error> {
        let Some(hash) = tree.root else { return Ok(None) };
        let node = nodes.node(&hash)?;
        let child = node.summary(hash);
        let agrees = (child.count, child.bytes) == (tree.count, tree.bytes);
        Invalid::unless(agrees, &hash, "does not have the totals that the version gives")?;
        Invalid::unless(node.children().len() != 1, &hash, "is a root with only one child")?;
        Ok(Some(Self { level: node.level(), child, after: None, last: true }))
    }

    /// Fetches the node, and checks it against its place in the tree.
    pub fn open<N: Nodes>(&self, nodes: &N) -> Result<Arc<Node>, N::Error> {
        let hash = &self.child.hash;
        let node = nodes.node(hash)?;
        Invalid::unless(node.level() == self.level, hash, "is not one level below its parent")?;
        let agrees = node.summary(*hash) == self.child;
        Invalid::unless(agrees, hash, "does not match its parent's entry")?;
        let follows = self.after.as_deref() < node.keys().next();
        Invalid::unless(follows, hash, "has keys out of order with the node before it")?;
        Ok(node)
    }

    /// Checks that the node ends at its first boundary, and nowhere else unless it is the last.
    /// This hashes every key, so [`open`](Self::open) leaves it out.
    pub fn check_boundaries(&self, node: &Node) -> Result<(), Invalid> {
        let mut keys = node.keys().zip(1..);
        let ends = keys.any(|(key, length)| shape::ends_node(self.level, key, length));
        Invalid::unless(keys.next().is_none(), &self.child.hash, "runs past a boundary")?;
        Invalid::unless(ends || self.last, &self.child.hash, "ends before a boundary")
    }

    /// The subtrees one level down, given the node that [`open`](Self::open) returned.
    pub fn parts<'a>(&'a self, node: &'a Node) -> impl DoubleEndedIterator<Item = Self> + 'a {
        (0..node.children().len()).map(|position| self.part(node, position))
    }

    pub(crate) fn part(&self, node: &Node, position: usize) -> Self {
        let children = node.children();
        let before = children[..position].last().map(|child| &child.last_key);
        Self {
            level: self.level - 1,
            child: children[position].clone(),
            after: before.or(self.after.as_ref()).cloned(),
            last: self.last && position + 1 == children.len(),
        }
    }

    /// Whether all of the subtree, and any key that could join it, comes before `key`.
    pub(crate) fn ends_before(&self, key: &str) -> bool {
        !self.last && self.child.last_key.as_str() < key
    }
}

/// What an update does with the next part of the old tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The subtree's leaves stay as they are.
    Keep(Subtree),
    /// The leaf's entries go into new leaves.
    Rewrite(Subtree),
}

/// Walks a tree from left to right, opening only the nodes that it is asked to.
#[derive(Clone, Debug)]
pub struct Cursor {
    /// What remains, with the leftmost subtree on top.
    ahead: Vec<Subtree>,
}

impl Cursor {
    /// A cursor before the first entry of `tree`.
    pub fn new<N: Nodes>(nodes: &N, tree: &Tree) -> Result<Self, N::Error> {
        Ok(Self { ahead: Subtree::root(nodes, tree)?.into_iter().collect() })
    }

    /// The next subtree.
    pub fn peek(&self) -> Option<&Subtree> {
        self.ahead.last()
    }

    /// Takes the next subtree whole.
    pub fn skip(&mut self) -> Option<Subtree> {
        self.ahead.pop()
    }

    /// Replaces the next subtree by its parts, unless it is a leaf.
    pub fn descend<N: Nodes>(&mut self, nodes: &N) -> Result<(), N::Error> {
        if let Some(subtree) = self.ahead.pop_if(|subtree| subtree.level > 0) {
            let node = subtree.open(nodes)?;
            self.ahead.extend(subtree.parts(&node).rev());
        }
        Ok(())
    }

    /// Takes the next leaf.
    pub fn next_leaf<N: Nodes>(&mut self, nodes: &N) -> Result<Option<Subtree>, N::Error> {
        while self.peek().is_some_and(|subtree| subtree.level > 0) {
            self.descend(nodes)?;
        }
        Ok(self.skip())
    }

    /// Passes over everything before the leaf where `key` is or would be, and takes that leaf.
    pub fn seek<N: Nodes>(&mut self, nodes: &N, key: &str) -> Result<Option<Subtree>, N::Error> {
        loop {
            match self.step(nodes, Some(key), false)? {
                Some(Step::Keep(_)) => {}
                Some(Step::Rewrite(leaf)) => return Ok(Some(leaf)),
                None => return Ok(None),
            }
        }
    }

    /// The next step of an update whose next change, if any, is at `key`.
    ///
    /// `in_leaf` says that a new leaf is begun and has not ended. Then the next old leaf cannot
    /// be kept, which is how an edit shifts forced splits up to the next natural boundary.
    pub fn step<N: Nodes>(
        &mut self,
        nodes: &N,
        key: Option<&str>,
        in_leaf: bool,
    ) -> Result<Option<Step>, N::Error> {
        while let Some(subtree) = self.peek() {
            if !in_leaf && key.is_none_or(|key| subtree.ends_before(key)) {
                return Ok(self.skip().map(Step::Keep));
            }
            if subtree.level == 0 {
                return Ok(self.skip().map(Step::Rewrite));
            }
            self.descend(nodes)?;
        }
        Ok(None)
    }
}
