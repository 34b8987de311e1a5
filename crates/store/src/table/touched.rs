//! Reads two versions of a leaf with only the columns that the patches between them touch.

use std::collections::BTreeSet;

use attestory_tree::{Hash, Subtree};

use super::{MAX_COST, Table};
use crate::columns::ColumnPatch;
use crate::{Columns, Kind, Objects, Result, Selection};

/// A walk down a leaf's chain of patches.
struct Descent {
    /// The leaf that it has come to.
    at: Hash,
    /// The bytes of the patches that it has passed, the newest first.
    patches: Vec<Vec<u8>>,
}

impl Descent {
    /// Goes to the base, and adds the names of the columns that the patch sets. Says whether this
    /// leaf is a patch that only sets cells.
    fn step(&mut self, objects: &Objects, touched: &mut BTreeSet<String>) -> Result<bool> {
        let bytes = objects.stored(&Kind::Leaf.key(self.at))?.unwrap_or_default();
        let Some(patch) = ColumnPatch::parse(&bytes) else { return Ok(false) };
        let (&[base], true) = (&patch.bases[..], patch.only_keeps_rows()) else { return Ok(false) };
        touched.extend(patch.names().map(String::from));
        self.at = base;
        self.patches.push(bytes);
        Ok(true)
    }

    /// The leaf that it started from, given the one that it has come to.
    fn climb(&self, base: &Columns, selection: &Selection) -> Option<Columns> {
        let apply = |leaf, bytes: &Vec<u8>| ColumnPatch::parse(bytes)?.apply(leaf, selection);
        let leaf = self.patches.iter().rev().try_fold(base.clone().select(selection), apply)?;
        (leaf.heads().len() == base.heads().len()).then_some(leaf)
    }
}

impl Table {
    /// The two leaves with only the columns that can differ, if their chains meet and no row comes
    /// or goes on the way.
    pub(super) fn touched_columns(
        &self,
        old: &Subtree,
        new: &Subtree,
    ) -> Result<Option<[Columns; 2]>> {
        let objects = &self.objects;
        // A leaf's hash needs all its columns.
        if !objects.is_trusted() || old.child.count != new.child.count {
            return Ok(None);
        }
        let [mut from, mut to] =
            [old, new].map(|it| Descent { at: it.child.hash, patches: vec![] });
        let mut touched = BTreeSet::new();
        while from.at != to.at {
            // A patch costs more than its base, and a full leaf costs 1.
            let cost = |it: &Descent| objects.cost(&Kind::Leaf.key(it.at));
            let (of_old, of_new) = (cost(&from)?, cost(&to)?);
            let newer = if of_old > of_new { &mut from } else { &mut to };
            if of_old.max(of_new) <= Some(1)
                || newer.patches.len() == MAX_COST
                || !newer.step(objects, &mut touched)?
            {
                return Ok(None);
            }
        }
        let selection = Selection::only(touched);
        // An erasure may have dropped the shared base since its patches were read.
        let Ok(base) = super::Leaf::load_selected(objects, &to.at, &selection) else {
            return Ok(None);
        };
        let base = super::fitted(base, old)?;
        let climb = |it: Descent| it.climb(base.columns()?, &selection);
        Ok(climb(from).zip(climb(to)).map(<[_; 2]>::from))
    }
}
