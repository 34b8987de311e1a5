use attestory_tree::{Cursor, LeafDiff, LeafRun, Subtree};

use super::stored::Contents;
use crate::{BodyRef, Columns, Error, MAX_INLINE_BYTES, Picks, Result, Row, Rows, Table, pipeline};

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
        self.differences(detail, new, after, |[old, new], detail| {
            Ok(Changed { old: old.into_rows(), new: new.into_rows(), detail })
        })
    }

    /// Runs `work` on every core over the old and the new rows that differ, which are not written out.
    pub fn diff_with<T: Send + 'static, E: From<Error> + Send + 'static, W>(
        &self,
        new: &Self,
        work: W,
    ) -> impl Iterator<Item = Result<T, E>> + Send + use<T, E, W>
    where
        W: Fn(&Picks, &Picks) -> Result<T, E> + Send + Sync + 'static,
    {
        self.differences(Detail::Whole, new, None, move |[old, new], _| work(&old, &new))
    }

    /// The leaves of `new` that this table lacks, in order and unread.
    pub fn new_leaves(&self, new: &Self) -> impl Iterator<Item = Result<Subtree>> + Send + use<> {
        let mut last = None;
        let leaves = self.differing_runs(new).filter_map(|run| run.map(|it| it.new).transpose());
        leaves.filter(move |leaf| {
            leaf.as_ref().map_or(true, |it| last.replace(it.child.hash) != Some(it.child.hash))
        })
    }

    fn differences<T: Send + 'static, E: From<Error> + Send + 'static, W>(
        &self,
        detail: Detail,
        new: &Self,
        after: Option<String>,
        work: W,
    ) -> impl Iterator<Item = Result<T, E>> + Send + use<T, E, W>
    where
        W: Fn([Picks; 2], Detail) -> Result<T, E> + Send + Sync + 'static,
    {
        let (old, new) = (self.clone(), new.clone());
        let start = after.clone();
        let runs = old.differing_runs(&new).filter(move |run| {
            run.as_ref().map_or(true, |run| Some(&run.through) > start.as_ref())
        });
        let bytes = |run: &LeafRun| run.old.iter().chain(&run.new).map(Self::leaf_bytes).sum();
        pipeline::try_map(runs.map(|run| Ok(run?)), bytes, move |run| {
            let after = run.after.as_deref().max(after.as_deref());
            let (rows, detail) = old.diff_run(detail, &new, &run, after)?;
            work(rows, detail)
        })
    }

    fn diff_run(
        &self,
        detail: Detail,
        new: &Self,
        run: &LeafRun,
        after: Option<&str>,
    ) -> Result<([Picks; 2], Detail)> {
        let (through, mut changed) = (Some(run.through.as_str()), <[Picks; 2]>::default());
        let mut add = |id: &str, bodies: [BodyRef<'_>; 2]| {
            changed.iter_mut().zip(bodies).for_each(|(rows, body)| rows.push(id, body));
        };
        let positions = |leaf: &Columns| leaf.heads().positions(after, through);
        if detail == Detail::Touched
            && self.objects.are(&new.objects)
            && let (Some(from), Some(to)) = (&run.old, &run.new)
            && let Some([old, new]) = self.touched_columns(from, to)
        {
            old.differences(positions(&old), &new, positions(&new), add);
            return Ok((changed, detail));
        }

        let read = |table: &Self, place: &Option<Subtree>| {
            place.as_ref().map(|it| table.leaf(it)).transpose()
        };
        let leaves = [read(self, &run.old)?, read(new, &run.new)?];
        let [from, to] =
            leaves.map(|leaf| match leaf.map(|it| it.contents.clone()).unwrap_or_default() {
                Contents::Rows(rows) => Columns::unsplit(rows).into(),
                Contents::Columns(columns) => columns,
            });
        from.differences(positions(&from), &to, positions(&to), |id, [before, after]| {
            // Cells that differ are of different records, but one row may be whole or a stub.
            if matches!([before, after], [BodyRef::Cells(..), BodyRef::Cells(..)])
                || !new.same_body(id, before, after)
            {
                add(id, [before, after]);
            }
        });
        Ok((changed, Detail::Whole))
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
