//! Reads two versions of a leaf with only the columns that the patches between them touch.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_tree::{Hash, Subtree};

use super::{Leaf, MAX_COST, Table, fits};
use crate::columns::ColumnPatch;
use crate::{Columns, Kind, Objects, Selection};

/// A walk down a leaf's chain of patches.
struct Descent {
    /// The leaf that it has come to.
    at: Hash,
    /// The bytes of the patches that it has passed, the newest first.
    patches: Vec<Vec<u8>>,
}

impl Descent {
    /// Goes to the base, and adds the names of the columns that the patch sets. It gives `None`
    /// unless the leaf is a patch that leaves each row that it keeps at the same position.
    fn step(&mut self, objects: &Objects, touched: &mut BTreeSet<String>) -> Option<()> {
        let key = Kind::Leaf.key(self.at);
        // A full leaf costs 1, and is too large to read only to learn that it is no patch.
        (objects.cost(&key).ok()?? > 1 && self.patches.len() < MAX_COST).then_some(())?;
        let bytes = objects.stored(&key).ok()??;
        let patch = ColumnPatch::parse(&bytes).filter(ColumnPatch::keeps_first_rows)?;
        let [base] = patch.bases[..] else { return None };
        touched.extend(patch.names().map(String::from));
        self.at = base;
        self.patches.push(bytes);
        Some(())
    }

    /// The leaf that it started from, given the one that it has come to.
    fn climb(&self, base: &Columns, selection: &Selection) -> Option<Columns> {
        let apply = |leaf, bytes: &Vec<u8>| ColumnPatch::parse(bytes)?.apply(leaf, selection);
        self.patches.iter().rev().try_fold(base.clone().select(selection), apply)
    }
}

impl Table {
    /// The two leaves with only the columns that can differ, if they have the same ids and their
    /// chains of patches meet.
    ///
    /// This is a shortcut, so it gives `None` for anything unexpected. Only the full read that
    /// follows can say that a leaf is damaged.
    pub(super) fn touched_columns(
        &self,
        old: &Subtree,
        new: &Subtree,
    ) -> Option<[Arc<Columns>; 2]> {
        let objects = &self.objects;
        // A leaf's hash needs all its columns.
        if !objects.is_trusted() || old.child.count != new.child.count {
            return None;
        }
        let [mut from, mut to] =
            [old, new].map(|it| Descent { at: it.child.hash, patches: vec![] });
        let mut touched = BTreeSet::new();
        while from.at != to.at {
            // A patch costs more than its base, so the costlier leaf is the one to step down from.
            let cost = |it: &Descent| objects.cost(&Kind::Leaf.key(it.at)).ok();
            let newer = if cost(&from)? > cost(&to)? { &mut from } else { &mut to };
            newer.step(objects, &mut touched)?;
        }
        let selection = Selection::only(touched);
        let base = Leaf::load_selected(objects, &to.at, &selection).ok()?;
        let climb = |descent: Descent, place| {
            descent.climb(base.columns()?, &selection).filter(|leaf| fits(leaf.heads(), place))
        };
        Some([climb(from, old)?.into(), climb(to, new)?.into()])
    }
}
