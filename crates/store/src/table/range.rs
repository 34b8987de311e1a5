//! Builds the leaves of one range of ids. It needs nothing from any other range, so any thread can.

use std::ops::Range;
use std::sync::Arc;

use attestory_tree::shape::LEAF_MAX_ENTRIES;
use attestory_tree::{Child, Hash, Subtree};

use super::edits::unsound;
use super::new_leaf::NewLeaf;
use super::{Edits, MAX_BASES};
use crate::hash_cache::Identity;
use crate::{BodyRef, Columns, Kind, Leaf, Picks, Result, Staging, Table};

/// The ids from the end of one new leaf up to the next boundary, with what is to be in them.
#[derive(Default)]
pub(super) struct LeafRange {
    /// The old rows up to this id belong to earlier ranges.
    pub(super) after: Option<String>,
    pub(super) old: Vec<Subtree>,
    pub(super) edits: Vec<(Arc<Edits>, Range<usize>)>,
}

/// The rows of a range.
#[derive(Default)]
pub(super) struct Merged {
    pub(super) rows: Picks,
    /// For each row, which old leaf has its id.
    origins: Vec<Option<u8>>,
    /// For each row, whether it is as that leaf has it.
    are_kept: Vec<bool>,
    /// For each row, its identity if it is kept and the cache has that.
    known: Vec<Option<Identity>>,
    old: Vec<(Hash, Arc<Leaf>)>,
}

/// Where new leaves come from and go to.
#[derive(Clone)]
pub(super) struct LeafBuilder {
    pub(super) old: Table,
    pub(super) staging: Staging,
    /// The tree that is being copied, if one is.
    pub(super) original: Option<Table>,
}

impl LeafRange {
    pub(super) fn is_empty(&self) -> bool {
        self.old.is_empty() && self.edits.is_empty()
    }

    fn edits(&self) -> impl Iterator<Item = (&str, BodyRef<'_>)> {
        self.edits
            .iter()
            .flat_map(|(edits, positions)| positions.clone().map(|at| edits.rows.at(at)))
    }

    fn edit_count(&self) -> usize {
        self.edits.iter().map(|(_, positions)| positions.len()).sum()
    }

    /// Whether it has gone on for longer than ids do by chance, as it does where many are removed.
    pub(super) fn is_long(&self) -> bool {
        self.old.len() > MAX_BASES || self.edit_count() > 2 * LEAF_MAX_ENTRIES
    }

    /// About how much memory its rows take.
    pub(super) fn bytes(&self) -> usize {
        let of_edits = self
            .edits
            .iter()
            .map(|(it, positions)| it.rows.bytes() / it.rows.len() * positions.len());
        of_edits.chain(self.old.iter().map(Table::leaf_bytes)).sum()
    }
}

impl LeafBuilder {
    /// Stores the leaves of a range, whose last id is `through` if it is not the tree's last range.
    pub(super) fn build(&self, range: LeafRange, through: Option<&str>) -> Result<Vec<Child>> {
        if let Some(leaf) = self.edit_in_place(&range, through)? {
            return Ok(vec![leaf]);
        }
        let merged = self.merge(&range, through)?;
        let count = merged.rows.len();
        drop(range);
        self.store_leaves(merged, count)
    }

    /// Stores the range's leaf, if that is an old one with a few of its rows replaced. The others then need no work.
    fn edit_in_place(&self, range: &LeafRange, through: Option<&str>) -> Result<Option<Child>> {
        let (count, [place]) = (range.edit_count(), &range.old[..]) else { return Ok(None) };
        if count as u64 > place.child.count / 8 {
            return Ok(None);
        }
        let (hash, leaf) = (place.child.hash, self.old.leaf(place)?);
        let (ids, mut new, mut positions) = (leaf.ids(), Picks::default(), Vec::new());
        for (id, body) in range.edits() {
            positions.extend(ids.position(id).filter(|_| body.is_present()));
            new.push(id, body);
        }
        let is_same_leaf = positions.len() == count
            && ids.positions(range.after.as_deref(), through).len() == ids.len();
        let old = leaf.columns().filter(|_| is_same_leaf);
        let Some(rows) =
            old.and_then(|it| it.with_rows_replaced(&positions, &new.gather(0..count)))
        else {
            return Ok(None);
        };
        let (mut are_kept, mut known) =
            (vec![true; ids.len()], Vec::from_iter(self.recall(&hash).into_iter().map(Some)));
        for position in positions {
            are_kept[position] = false;
            known.get_mut(position).map(Option::take);
        }
        self.store_rows(&rows.into(), &[(hash, leaf)], &are_kept, &known).map(Some)
    }

    /// What the cache has of an old leaf's records. A copy needs none of it.
    fn recall(&self, leaf: &Hash) -> Vec<Identity> {
        self.original.is_none().then(|| self.old.recall(leaf)).flatten().unwrap_or_default()
    }

    /// Applies a range's edits to its old rows.
    pub(super) fn merge(&self, range: &LeafRange, through: Option<&str>) -> Result<Merged> {
        let load = |place: &Subtree| Ok((place.child.hash, self.old.leaf(place)?));
        let old = range.old.iter().map(load).collect::<Result<Vec<_>>>()?;
        let count =
            range.edit_count() + old.iter().map(|(_, leaf)| leaf.ids().len()).sum::<usize>();
        let mut merged =
            Merged { rows: Picks::with_capacity(count, 16 * count), ..Merged::default() };
        let mut add = |(id, body): (&str, BodyRef<'_>), origin, is_kept, known| {
            if body.is_present() {
                merged.rows.push(id, body);
                merged.origins.push(origin);
                merged.are_kept.push(is_kept);
                merged.known.push(known);
            }
        };
        let mut edits = range.edits().peekable();
        for ((hash, leaf), origin) in old.iter().zip(0..) {
            let after = range.after.as_deref();
            let identities = self.recall(hash);
            for (row, position) in
                leaf.bodies(after, through).zip(leaf.ids().positions(after, through))
            {
                while let Some(edit) = edits.next_if(|edit| edit.0 < row.0) {
                    add(edit, None, false, None);
                }
                let edit = edits.next_if(|edit| edit.0 == row.0);
                let known = identities.get(position).copied().filter(|_| edit.is_none());
                add(edit.unwrap_or(row), Some(origin), edit.is_none(), known);
            }
        }
        edits.for_each(|edit| add(edit, None, false, None));
        Ok(Merged { old, ..merged })
    }

    /// Stores the first so many rows, as leaves that are full but for the last.
    pub(super) fn store_leaves(&self, mut merged: Merged, count: usize) -> Result<Vec<Child>> {
        let starts = (0..count).step_by(LEAF_MAX_ENTRIES);
        let leaves = starts.map(|start| start..count.min(start + LEAF_MAX_ENTRIES));
        let leaves = Vec::from_iter(
            leaves.map(|positions| (merged.rows.gather(positions.clone()), positions)),
        );
        // The places that the rows came from are freed first, since a wide table's leaf can take 70 MB.
        merged.rows = Picks::default();
        leaves.into_iter().map(|(rows, positions)| self.store(&rows, &merged, positions)).collect()
    }

    fn store(
        &self,
        rows: &Arc<Columns>,
        merged: &Merged,
        positions: Range<usize>,
    ) -> Result<Child> {
        let mut origins = Vec::from_iter(merged.origins[positions.clone()].iter().flatten());
        origins.dedup();
        let replaced =
            Vec::from_iter(origins.into_iter().map(|&at| merged.old[usize::from(at)].clone()));
        self.store_rows(
            rows,
            &replaced,
            &merged.are_kept[positions.clone()],
            &merged.known[positions],
        )
    }

    /// Stores one leaf. Its rows that `are_kept` are as the `replaced` leaves have them.
    fn store_rows(
        &self,
        rows: &Arc<Columns>,
        replaced: &[(Hash, Arc<Leaf>)],
        are_kept: &[bool],
        known: &[Option<Identity>],
    ) -> Result<Child> {
        let twin = self.original.as_ref().map(|table| twin_in(table, rows)).transpose()?.flatten();
        let child = match &twin {
            Some((child, _)) => child.clone(),
            None => {
                let writer = if known.iter().any(Option::is_some) {
                    rows.row_writer()
                } else {
                    rows.row_writer().for_many()
                };
                let summary = self.old.summarise(&writer, known);
                summary.too_large.as_deref().map_or(Ok(()), |id| Err(unsound(id)))?;
                self.old.remember(&summary);
                summary.child
            }
        };
        let leaf =
            NewLeaf { staging: &self.staging, slug: self.old.slug(), hash: child.hash, rows };
        if !self.staging.objects().contains(&Kind::Leaf.key(child.hash))?
            && !leaf.store_as_patch(&self.old, replaced, are_kept)?
        {
            twin.map_or_else(|| leaf.store_in_full(), |(_, twin)| leaf.store_like(&twin))?;
        }
        Ok(child)
    }
}

/// The leaf of `table` that has just these rows.
fn twin_in(table: &Table, rows: &Arc<Columns>) -> Result<Option<(Child, Arc<Leaf>)>> {
    let last_id = rows.heads().last().map_or("", |row| row.id);
    let Some(place) = attestory_tree::leaf_for(table, &table.tree, last_id)? else {
        return Ok(None);
    };
    let leaf = table.leaf(&place)?;
    let (its, mut is_same) = (leaf.contents.to_columns(), true);
    its.differences(0..its.heads().len(), rows, 0..rows.heads().len(), |_, _| is_same = false);
    Ok(is_same.then_some((place.child, leaf)))
}
