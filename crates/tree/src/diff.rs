use std::collections::BTreeMap;

use crate::{Cursor, Entry, Nodes, Subtree, Tree};

/// A key whose entry differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The entry in the old tree.
    pub old: Option<Entry>,
    /// The entry in the new tree.
    pub new: Option<Entry>,
}

/// The entries that differ, in key order. Equal subtrees are not opened.
pub fn diff<N: Nodes>(nodes: &N, old: &Tree, new: &Tree) -> Result<Vec<Difference>, N::Error> {
    let mut leaves = LeafDiff::new(Cursor::new(nodes, old)?, Cursor::new(nodes, new)?);
    let mut differences = Vec::new();
    while let Some(run) = leaves.next(nodes, nodes)? {
        let mut pairs = BTreeMap::<String, [Option<Entry>; 2]>::new();
        for (side, leaf) in [&run.old, &run.new].into_iter().enumerate() {
            let Some(leaf) = leaf else { continue };
            for entry in leaf.open(nodes)?.entries().iter().filter(|e| run.contains(&e.key)) {
                pairs.entry(entry.key.clone()).or_default()[side] = Some(entry.clone());
            }
        }
        let changed = pairs.into_values().filter(|[old, new]| old != new);
        differences.extend(changed.map(|[old, new]| Difference { old, new }));
    }
    Ok(differences)
}

/// A range of keys in which two trees may differ, and the one leaf of each that covers it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeafRun {
    /// The old tree's leaf, unless that tree ends before the range.
    pub old: Option<Subtree>,
    /// The new tree's leaf, likewise.
    pub new: Option<Subtree>,
    /// The key before the range, unless it is the first.
    pub after: Option<String>,
    /// The last key of the range.
    pub through: String,
}

impl LeafRun {
    /// Whether `key` is in the range.
    pub fn contains(&self, key: &str) -> bool {
        self.after.as_deref() < Some(key) && key <= self.through.as_str()
    }
}

/// Finds the leaves in which two trees differ, without opening any leaf or any equal subtree.
/// Each [`LeafRun`] can be compared apart from the others, on any thread.
#[derive(Clone, Debug)]
pub struct LeafDiff {
    old: Cursor,
    new: Cursor,
    done_through: Option<String>,
}

impl LeafDiff {
    /// Compares what lies ahead of two cursors.
    pub fn new(old: Cursor, new: Cursor) -> Self {
        Self { old, new, done_through: None }
    }

    /// The next range that may differ.
    pub fn next<N: Nodes>(&mut self, old: &N, new: &N) -> Result<Option<LeafRun>, N::Error> {
        loop {
            let level = |cursor: &Cursor| cursor.peek().map_or(0, |subtree| subtree.level);
            match (self.old.peek(), self.new.peek()) {
                (Some(a), Some(b)) if a.child.hash == b.child.hash => {
                    self.new.skip();
                    self.done_through = self.old.skip().map(|subtree| subtree.child.last_key);
                }
                _ if level(&self.old) > level(&self.new) => self.old.descend(old)?,
                _ if level(&self.new) > 0 => self.new.descend(new)?,
                _ => return Ok(self.take_run()),
            }
        }
    }

    fn take_run(&mut self) -> Option<LeafRun> {
        let (old, new) = (self.old.peek().cloned(), self.new.peek().cloned());
        let through = old.iter().chain(&new).map(|leaf| &leaf.child.last_key).min()?.clone();
        for cursor in [&mut self.old, &mut self.new] {
            if cursor.peek().is_some_and(|leaf| leaf.child.last_key == through) {
                cursor.skip();
            }
        }
        let after = self.done_through.replace(through.clone());
        Some(LeafRun { old, new, after, through })
    }
}
