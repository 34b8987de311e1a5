use std::sync::Arc;

use crate::{Entry, Hash, Invalid, Node, Nodes, Subtree, Tree, TreeKind};

/// The leaf where `key` is or would be, which is not opened. Past the last key, the last leaf.
pub fn leaf_for<N: Nodes>(nodes: &N, tree: &Tree, key: &str) -> Result<Option<Subtree>, N::Error> {
    descend(nodes, tree, key, |_, _| Ok(()))
}

fn descend<N: Nodes>(
    nodes: &N,
    tree: &Tree,
    key: &str,
    mut visit: impl FnMut(&Subtree, &Node) -> Result<(), Invalid>,
) -> Result<Option<Subtree>, N::Error> {
    let Some(mut subtree) = Subtree::root(nodes, tree)? else { return Ok(None) };
    while subtree.level > 0 {
        let node = subtree.open(nodes)?;
        visit(&subtree, &node)?;
        let children = node.children();
        let position = children.partition_point(|child| child.last_key.as_str() < key);
        subtree = subtree.part(&node, position.min(children.len() - 1));
    }
    Ok(Some(subtree))
}

/// The encoded nodes from the root down to [`leaf_for`]: a proof of presence or of absence.
pub fn path<N: Nodes>(nodes: &N, tree: &Tree, key: &str) -> Result<Vec<String>, N::Error> {
    let mut path = Vec::new();
    let leaf = descend(nodes, tree, key, |_, node| {
        path.push(node.encode());
        Ok(())
    })?;
    if let Some(leaf) = leaf {
        path.push(leaf.open(nodes)?.encode());
    }
    Ok(path)
}

/// Checks a [`path`] for `key` against `tree`, and gives the key's entry or proves it absent.
pub fn verify_path(
    kind: TreeKind,
    tree: &Tree,
    key: &str,
    path: &[String],
) -> Result<Option<Entry>, Invalid> {
    let nodes = PathNodes { kind, path };
    let mut used = 0;
    let mut visit = |subtree: &Subtree, node: &Node| {
        let hash = &subtree.child.hash;
        let in_place = path.get(used).is_some_and(|text| Hash::of(text) == *hash);
        used += 1;
        Invalid::unless(in_place, hash, "is out of place in the path")?;
        subtree.check_boundaries(node)
    };
    let mut entry = None;
    if let Some(leaf) = descend(&nodes, tree, key, &mut visit)? {
        let node = leaf.open(&nodes)?;
        visit(&leaf, &node)?;
        entry = node.entries().iter().find(|entry| entry.key == key).cloned();
    }
    match path.get(used) {
        Some(extra) => Err(Invalid { node: Hash::of(extra), problem: "is not on the path" }),
        None => Ok(entry),
    }
}

struct PathNodes<'a> {
    kind: TreeKind,
    path: &'a [String],
}

impl Nodes for PathNodes<'_> {
    type Error = Invalid;

    fn node(&self, hash: &Hash) -> Result<Arc<Node>, Invalid> {
        let text = self.path.iter().find(|text| Hash::of(text) == *hash);
        let text = text.ok_or(Invalid { node: *hash, problem: "is missing from the path" })?;
        Node::decode(self.kind, text.as_bytes(), hash).map(Arc::new)
    }
}
