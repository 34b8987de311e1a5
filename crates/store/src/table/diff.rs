use attestory_tree::{Cursor, LeafDiff, LeafRun, Subtree};

use crate::{MAX_INLINE_BYTES, Result, Row, Rows, Table, pipeline};

/// Some of the rows that differ between two tables, in order of id.
#[derive(Clone, Debug, Default)]
pub struct Changed {
    old: Rows,
    new: Rows,
}

impl Changed {
    /// Each id's old and new row. An added one was absent, and a removed one is.
    pub fn iter(&self) -> impl Iterator<Item = (Row<'_>, Row<'_>)> {
        self.old.iter().zip(self.new.iter())
    }
}

impl Table {
    /// About how much memory a leaf's rows take.
    pub fn leaf_bytes(leaf: &Subtree) -> usize {
        leaf.child.bytes.min(leaf.child.count.saturating_mul(MAX_INLINE_BYTES as u64)).min(1 << 30)
            as usize
    }

    /// The rows that differ from this table to `new`, compared on every core.
    /// Equal subtrees are not read.
    pub fn diff(&self, new: &Self) -> impl Iterator<Item = Result<Changed>> + Send + use<> {
        self.diff_after(new, None)
    }

    /// Like [`diff`](Self::diff), for the ids above `after`.
    pub fn diff_after(
        &self,
        new: &Self,
        after: Option<String>,
    ) -> impl Iterator<Item = Result<Changed>> + Send + use<> {
        let (old, new) = (self.clone(), new.clone());
        let start = after.clone();
        let runs = old.differing_runs(&new).filter(move |run| {
            run.as_ref().map_or(true, |run| Some(&run.through) > start.as_ref())
        });
        let bytes = |run: &LeafRun| run.old.iter().chain(&run.new).map(Self::leaf_bytes).sum();
        pipeline::try_map(runs, bytes, move |run| {
            let (old_leaf, new_leaf) = (
                run.old.map(|it| old.leaf(&it)).transpose()?,
                run.new.map(|it| new.leaf(&it)).transpose()?,
            );
            let after = run.after.as_deref().max(after.as_deref());
            let (through, mut changed) = (Some(run.through.as_str()), Changed::default());
            let mut add = |(before, after): (Row<'_>, Row<'_>)| {
                if !new.same(before, after) {
                    changed.old.push(before);
                    changed.new.push(after);
                }
            };
            let leaves = [&old_leaf, &new_leaf];
            if let [Some(old), Some(new)] = leaves.map(|leaf| leaf.as_ref()?.columns()) {
                let [from, to] = [old, new].map(|it| it.heads().positions(after, through));
                let [old, new] = old.differences(from, new, to);
                old.iter().zip(new.iter()).for_each(&mut add);
            } else {
                let [old, new] =
                    leaves.map(|leaf| leaf.iter().flat_map(|it| it.rows().between(after, through)));
                Rows::join(old, new).for_each(add);
            }
            Ok(changed)
        })
    }

    fn differing_runs(&self, new: &Self) -> impl Iterator<Item = Result<LeafRun>> + Send + use<> {
        let (old, new) = (self.clone(), new.clone());
        let start =
            || Ok(LeafDiff::new(Cursor::new(&old, &old.tree)?, Cursor::new(&new, &new.tree)?));
        let mut state = (old.tree != new.tree).then(start);
        std::iter::from_fn(move || {
            let next = state.take()?.and_then(|mut diff| Ok((diff.next(&old, &new)?, diff)));
            next.map(|(run, diff)| run.inspect(|_| state = Some(Ok(diff)))).transpose()
        })
    }
}
