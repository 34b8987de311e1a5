use std::collections::{BTreeMap, VecDeque};

use crate::{Builder, Built, Cursor, Entry, Hash, Node, Nodes, Step, Tree, shape};

/// A change to one key of a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Adds or replaces the entry.
    Put(Entry),
    /// Removes the key, if it is there.
    Remove(String),
}

/// Applies `changes` to `tree`, rebuilding only the ranges that they touch.
///
/// The changes may come in any order; of two to one key, the later counts. A caller that streams,
/// or hashes leaves on many cores, can drive a [`Cursor`] and a [`Builder`] as this does.
pub fn update<N: Nodes>(
    nodes: &N,
    tree: &Tree,
    changes: impl IntoIterator<Item = Change>,
) -> Result<Built, N::Error> {
    let by_key = changes.into_iter().map(|change| match change {
        Change::Put(entry) => (entry.key.clone(), Some(entry)),
        Change::Remove(key) => (key, None),
    });
    let mut rebuild = Rebuild {
        cursor: Cursor::new(nodes, tree)?,
        old: VecDeque::new(),
        open: Vec::new(),
        leaves: Vec::new(),
        builder: Builder::default(),
    };
    for (key, entry) in by_key.collect::<BTreeMap<_, _>>() {
        rebuild.carry_over(nodes, Some(&key))?;
        rebuild.old.pop_front_if(|old| old.key == key);
        entry.into_iter().for_each(|entry| rebuild.push(entry));
    }
    rebuild.carry_over(nodes, None)?;
    rebuild.end_leaf();
    let interior = rebuild.builder.finish(nodes)?;
    rebuild.leaves.extend(interior.nodes);
    Ok(Built { tree: interior.tree, nodes: rebuild.leaves })
}

struct Rebuild {
    cursor: Cursor,
    /// What remains of the old leaf being rewritten.
    old: VecDeque<Entry>,
    /// The new leaf so far.
    open: Vec<Entry>,
    leaves: Vec<(Hash, Node)>,
    builder: Builder,
}

impl Rebuild {
    /// Carries over everything before `key`, or all that is left.
    fn carry_over<N: Nodes>(&mut self, nodes: &N, key: Option<&str>) -> Result<(), N::Error> {
        loop {
            let before = |entry: &mut Entry| key.is_none_or(|key| entry.key.as_str() < key);
            while let Some(entry) = self.old.pop_front_if(before) {
                self.push(entry);
            }
            if !self.old.is_empty() {
                return Ok(());
            }
            match self.cursor.step(nodes, key, !self.open.is_empty())? {
                Some(Step::Keep(subtree)) => self.builder.keep(nodes, subtree)?,
                Some(Step::Rewrite(leaf)) => self.old = leaf.open(nodes)?.entries().to_vec().into(),
                None => return Ok(()),
            }
        }
    }

    fn push(&mut self, entry: Entry) {
        let ends_leaf = shape::ends_node(0, &entry.key, self.open.len() + 1);
        self.open.push(entry);
        if ends_leaf {
            self.end_leaf();
        }
    }

    fn end_leaf(&mut self) {
        if !self.open.is_empty() {
            let leaf = Node::Leaf(std::mem::take(&mut self.open));
            let hash = Hash::of(leaf.encode());
            self.builder.push_leaf(leaf.summary(hash));
            self.leaves.push((hash, leaf));
        }
    }
}
