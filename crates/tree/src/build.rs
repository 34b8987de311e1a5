use crate::{Child, Hash, Node, Nodes, Subtree, Tree, shape};

/// A tree, and the nodes that were made for it.
#[derive(Clone, Debug)]
pub struct Built {
    /// The root and its totals.
    pub tree: Tree,
    /// The new nodes. Children come before their parents.
    pub nodes: Vec<(Hash, Node)>,
}

/// Builds the interior of a tree from its leaves and from kept subtrees, in key order.
#[derive(Debug, Default)]
pub struct Builder {
    /// For each level, the nodes that have no parent yet.
    orphans: Vec<Vec<Child>>,
    made: Vec<(Hash, Node)>,
}

impl Builder {
    /// Adds a leaf that ends where [`shape::ends_node`] says, or is the last.
    pub fn push_leaf(&mut self, leaf: Child) {
        self.push(0, leaf);
    }

    /// Adds a subtree of an older tree. It is opened only if the nodes before it have shifted.
    pub fn keep<N: Nodes>(&mut self, nodes: &N, subtree: Subtree) -> Result<(), N::Error> {
        if self.orphans.iter().take(subtree.level.into()).all(Vec::is_empty) {
            self.push(subtree.level, subtree.child);
            return Ok(());
        }
        let node = subtree.open(nodes)?;
        subtree.parts(&node).try_for_each(|part| self.keep(nodes, part))
    }

    fn push(&mut self, level: u8, child: Child) {
        self.orphans.resize_with(self.orphans.len().max(usize::from(level) + 1), Vec::new);
        let siblings = &mut self.orphans[usize::from(level)];
        let ends_parent = shape::ends_node(level + 1, &child.last_key, siblings.len() + 1);
        siblings.push(child);
        if ends_parent {
            self.make_parent(level);
        }
    }

    fn make_parent(&mut self, level: u8) {
        let children = std::mem::take(&mut self.orphans[usize::from(level)]);
        let node = Node::Interior { level: level + 1, children };
        let child = node.summary(Hash::of(node.encode()));
        self.made.push((child.hash, node));
        self.push(level + 1, child);
    }

    /// Ends the tree. `nodes` holds the kept subtrees.
    pub fn finish<N: Nodes>(mut self, nodes: &N) -> Result<Built, N::Error> {
        let mut level = 0;
        let mut root = loop {
            let is_top = usize::from(level) + 1 == self.orphans.len();
            match self.orphans.get(usize::from(level)).map(Vec::as_slice) {
                None => return Ok(Built { tree: Tree::EMPTY, nodes: Vec::new() }),
                Some([only]) if is_top => break only.clone(),
                Some([]) => {}
                Some(_) => self.make_parent(level),
            }
            level += 1;
        };

        // The root is the node of the lowest level that has only one.
        for _ in 0..level {
            let only_child = |node: &Node| <&[Child; 1]>::try_from(node.children()).ok().cloned();
            let child = match self.made.last() {
                Some((hash, node)) if *hash == root.hash => only_child(node),
                _ => only_child(&*nodes.node(&root.hash)?),
            };
            let Some([child]) = child else { break };
            self.made.pop_if(|(hash, _)| *hash == root.hash);
            root = child;
        }
        let tree = Tree { root: Some(root.hash), count: root.count, bytes: root.bytes };
        Ok(Built { tree, nodes: self.made })
    }
}
