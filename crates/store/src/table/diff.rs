use attestory_tree::{Cursor, LeafDiff, LeafRun, Subtree};

use crate::{Columns, MAX_INLINE_BYTES, Result, Row, Rows, Table, pipeline};

/// How much of a changed row a diff gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// All of it.
    #[default]
    Whole,
    /// An object that is on both sides may lack members that are the same on both. The columns
    /// that no patch has touched then need not be read.
    Touched,
}

/// Some of the rows that differ between two tables, in order of id.
#[derive(Clone, Debug, Default)]
pub struct Changed {
    old: Rows,
    new: Rows,
    detail: Detail,
}

impl Changed {
    /// Each id's old and new row. An added one was absent, and a removed one is.
    pub fn iter(&self) -> impl Iterator<Item = (Row<'_>, Row<'_>)> {
        self.old.iter().zip(self.new.iter())
    }

    /// How much it has of these rows.
    pub fn detail(&self) -> Detail {
        self.detail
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
        self.diff_in(Detail::Whole, new, None)
    }

    /// Like [`diff`](Self::diff), for the ids above `after`, and with at least so much detail.
    pub fn diff_in(
        &self,
        detail: Detail,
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
            let after = run.after.as_deref().max(after.as_deref());
            old.diff_run(detail, &new, &run, after)
        })
    }

    fn diff_run(
        &self,
        detail: Detail,
        new: &Self,
        run: &LeafRun,
        after: Option<&str>,
    ) -> Result<Changed> {
        let through = Some(run.through.as_str());
        let differences = |[old, new]: [&Columns; 2]| {
            let [from, to] = [old, new].map(|it| it.heads().positions(after, through));
            old.differences(from, new, to)
        };
        if detail == Detail::Touched
            && self.objects.are(&new.objects)
            && let (Some(from), Some(to)) = (&run.old, &run.new)
            && let Some(leaves) = self.touched_columns(from, to)
        {
            let [old, new] = differences(leaves.each_ref());
            return Ok(Changed { old, new, detail });
        }

        let read = |table: &Self, place: &Option<Subtree>| {
            place.as_ref().map(|it| table.leaf(it)).transpose()
        };
        let (leaves, mut changed) =
            ([read(self, &run.old)?, read(new, &run.new)?], Changed::default());
        let add = |(before, after): (Row<'_>, Row<'_>)| {
            if !new.same(before, after) {
                changed.old.push(before);
                changed.new.push(after);
            }
        };
        if let [Some(old), Some(new)] = leaves.each_ref().map(|leaf| leaf.as_ref()?.columns()) {
            let [old, new] = differences([old, new]);
            old.iter().zip(new.iter()).for_each(add);
        } else {
            let [old, new] = leaves
                .each_ref()
                .map(|leaf| leaf.iter().flat_map(|it| it.rows().between(after, through)));
            Rows::join(old, new).for_each(add);
        }
        Ok(changed)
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
