use std::ops::Range;
use std::sync::Arc;

use attestory_tree::{Builder, Child, Cursor, Hash, Step, Subtree, Tree, shape};

use super::MAX_BASES;
use super::new_leaf::NewLeaf;
use crate::pipeline::Pipeline;
use crate::{Error, Kind, Leaf, Result, Row, Rows, Staging, Table};

/// Makes a new tree from an old one and a stream of changes.
///
/// This thread finds where the new leaves end. Putting them together, hashing them and compressing
/// them uses every core.
pub struct TableWriter {
    old: Table,
    staging: Staging,
    original: Option<Table>,
    cursor: Cursor,
    /// The old leaf being rewritten, and the position of its next row.
    rewriting: Option<(Hash, Arc<Leaf>, usize)>,
    open: OpenLeaf,
    last_id: String,
    pieces: Pipeline<Result<Piece>>,
    builder: Builder,
}

/// A new leaf so far.
#[derive(Default)]
struct OpenLeaf {
    /// The rows that were put in it.
    new: Rows,
    /// The rows that it keeps of old leaves.
    kept: Vec<Kept>,
    len: usize,
    /// The old leaves that it has drawn on.
    replaced: Vec<(Hash, Arc<Leaf>)>,
}

struct Kept {
    /// How many of the new rows come before these.
    after: usize,
    leaf: Arc<Leaf>,
    positions: Range<usize>,
}

impl OpenLeaf {
    fn draw_on(&mut self, hash: Hash, leaf: &Arc<Leaf>) {
        if self.replaced.len() <= MAX_BASES && self.replaced.last().is_none_or(|it| it.0 != hash) {
            self.replaced.push((hash, leaf.clone()));
        }
    }

    /// About how much memory its rows take.
    fn bytes(&self) -> usize {
        let of_kept = |it: &Kept| it.leaf.row_bytes() / it.leaf.ids().len() * it.positions.len();
        self.new.bytes() + self.kept.iter().map(of_kept).sum::<usize>()
    }

    /// Its rows, and which of them are kept.
    fn take_rows(&mut self) -> (Rows, Vec<bool>) {
        if self.kept.is_empty() {
            return (std::mem::take(&mut self.new), Vec::new());
        }
        let (mut rows, mut next) = (Rows::with_capacity(self.bytes() + (8 << 10)), 0);
        let mut are_kept = vec![false; self.len];
        for stretches in self.kept.chunk_by(|a, b| Arc::ptr_eq(&a.leaf, &b.leaf)) {
            let columns = stretches[0].leaf.unwritten_columns();
            let writer = columns.map(|columns| columns.row_writer().for_many());
            for Kept { after, leaf, positions } in stretches {
                rows.extend_from(&self.new, std::mem::replace(&mut next, *after)..*after);
                are_kept[rows.len()..][..positions.len()].fill(true);
                match &writer {
                    Some(writer) => positions.clone().for_each(|at| writer.push(at, &mut rows)),
                    None => rows.extend_from(leaf.rows(), positions.clone()),
                }
            }
        }
        rows.extend_from(&self.new, next..self.new.len());
        (rows, are_kept)
    }
}

enum Piece {
    Kept(Subtree),
    Leaf(Child),
}

impl Table {
    /// Starts a new tree from this one, all of which the store of `staging` must hold.
    /// It can be read from elsewhere, such as a local copy of a remote store.
    pub fn writer(&self, staging: &Staging) -> Result<TableWriter> {
        Ok(TableWriter {
            old: self.clone(),
            staging: staging.clone(),
            original: None,
            cursor: Cursor::new(self, &self.tree)?,
            rewriting: None,
            open: OpenLeaf::default(),
            last_id: String::new(),
            pieces: Pipeline::new(),
            builder: Builder::default(),
        })
    }
}

impl TableWriter {
    /// Says that the result should be a copy of `original`, whose leaves then need not be hashed
    /// or compressed again.
    #[must_use]
    pub fn copying(self, original: &Table) -> Self {
        Self { original: Some(original.clone()), ..self }
    }

    /// Puts a row, or removes its id if it is absent. Ids must ascend, and data that is too large
    /// for a leaf must have been [detached](Staging::detach).
    pub fn apply(&mut self, row: Row<'_>) -> Result<()> {
        if row.id <= self.last_id.as_str() || row.is_present() && !row.is_storable() {
            return Err(Error::damaged(
                format_args!("the row {:?}", row.id),
                "is out of order, or too large for a leaf",
            ));
        }
        row.id.clone_into(&mut self.last_id);
        self.carry_over(Some(row.id))?;
        if let Some((hash, leaf, next)) = &mut self.rewriting
            && leaf.ids().get(*next).is_some_and(|old| old.id == row.id)
        {
            *next += 1;
            if row.is_present() {
                self.open.draw_on(*hash, leaf);
            }
        }
        if row.is_present() {
            self.open.new.push(row);
            self.open.len += 1;
            if shape::ends_node(0, row.id, self.open.len) {
                self.end_leaf()?;
            }
        }
        Ok(())
    }

    /// Carries over everything before `id`, or all that is left.
    fn carry_over(&mut self, id: Option<&str>) -> Result<()> {
        loop {
            if let Some((hash, leaf, next)) = self.rewriting.take() {
                let ids = leaf.ids();
                let end = id.map_or(ids.len(), |id| ids.count_before(id)).max(next);
                self.keep(hash, &leaf, next..end)?;
                if end < ids.len() {
                    self.rewriting = Some((hash, leaf, end));
                    return Ok(());
                }
            }
            match self.cursor.step(&self.old, id, self.open.len > 0)? {
                Some(Step::Keep(subtree)) => self.pieces.push(Ok(Piece::Kept(subtree))),
                Some(Step::Rewrite(leaf)) => {
                    self.rewriting = Some((leaf.child.hash, self.old.leaf(&leaf)?, 0))
                }
                None => return Ok(()),
            }
        }
    }

    /// Carries over the rows at these positions of an old leaf.
    fn keep(&mut self, hash: Hash, leaf: &Arc<Leaf>, mut positions: Range<usize>) -> Result<()> {
        while !positions.is_empty() {
            let count = positions.len().min(shape::LEAF_MAX_ENTRIES - self.open.len);
            let taken = positions.start..positions.start + count;
            positions.start += count;
            self.open.draw_on(hash, leaf);
            self.open.len += count;
            self.open.kept.push(Kept {
                after: self.open.new.len(),
                leaf: leaf.clone(),
                positions: taken,
            });
            // No row but a leaf's last can be a boundary, which saves hashing the others.
            let last = leaf.ids().last().filter(|_| positions.start == leaf.ids().len());
            if self.open.len == shape::LEAF_MAX_ENTRIES
                || last.is_some_and(|row| shape::ends_node(0, row.id, self.open.len))
            {
                self.end_leaf()?;
            }
        }
        Ok(())
    }

    fn end_leaf(&mut self) -> Result<()> {
        if self.open.len > 0 {
            // The next leaf is likely to be as new as this one.
            let room = if self.open.kept.is_empty() { 1 << 19 } else { 0 };
            let next = OpenLeaf { new: Rows::with_capacity(room), ..OpenLeaf::default() };
            let open = std::mem::replace(&mut self.open, next);
            let (old, staging, original) =
                (self.old.clone(), self.staging.clone(), self.original.clone());
            self.pieces.spawn(4 * open.bytes(), move || {
                store_leaf(&old, &staging, original, open).map(Piece::Leaf)
            });
        }
        while let Some(piece) = self.pieces.pop_if_full() {
            self.build(piece??)?;
        }
        Ok(())
    }

    fn build(&mut self, piece: Piece) -> Result<()> {
        match piece {
            Piece::Kept(subtree) => self.builder.keep(&self.old, subtree)?,
            Piece::Leaf(leaf) => self.builder.push_leaf(leaf),
        }
        Ok(())
    }

    /// Stores what remains, and gives the new tree.
    pub fn finish(mut self) -> Result<Tree> {
        self.carry_over(None)?;
        self.end_leaf()?;
        while let Some(piece) = self.pieces.pop() {
            self.build(piece??)?;
        }
        let built = self.builder.finish(&self.old)?;
        for (hash, node) in built.nodes {
            self.staging.put(Kind::Node.key(hash), node.encode().as_bytes())?;
        }
        Ok(built.tree)
    }
}

fn store_leaf(
    old: &Table,
    staging: &Staging,
    original: Option<Table>,
    mut open: OpenLeaf,
) -> Result<Child> {
    let (rows, are_kept) = open.take_rows();
    let twin = original.map(|table| twin_in(&table, &rows)).transpose()?.flatten();
    let child = twin.as_ref().map_or_else(|| old.summary(&rows), |(child, _)| child.clone());
    let leaf = NewLeaf { staging, slug: old.slug(), hash: child.hash, rows: &rows };
    if !staging.objects().contains(&Kind::Leaf.key(child.hash))?
        && !leaf.store_as_patch(&old.objects, &open.replaced, &are_kept)?
    {
        twin.map_or_else(|| leaf.store_in_full(), |(_, twin)| leaf.store_like(&twin))?;
    }
    Ok(child)
}

/// The leaf of `table` that has just these rows.
fn twin_in(table: &Table, rows: &Rows) -> Result<Option<(Child, Arc<Leaf>)>> {
    let last_id = rows.last().map_or("", |row| row.id);
    let Some(place) = attestory_tree::leaf_for(table, &table.tree, last_id)? else {
        return Ok(None);
    };
    let leaf = table.leaf(&place)?;
    Ok((leaf.rows() == rows).then_some((place.child, leaf)))
}
