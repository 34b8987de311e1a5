use std::sync::Arc;

use attestory_tree::{Builder, Child, Cursor, Hash, Step, Subtree, Tree, shape};

use super::leaf::NewLeaf;
use super::patch::{MAX_BASES, is_storable};
use crate::pipeline::Pipeline;
use crate::{Error, Kind, Leaf, Result, Row, Rows, Staging, Table};

/// Makes a new tree from an old one and a stream of changes.
///
/// This thread finds where the new leaves end. Hashing and compressing them uses every core.
pub struct TableWriter {
    old: Table,
    staging: Staging,
    original: Option<Table>,
    cursor: Cursor,
    /// The old leaf being rewritten, and the position of its next row.
    rewriting: Option<(Hash, Arc<Leaf>, usize)>,
    /// The new leaf so far, and the old leaves that it has drawn on.
    open: Rows,
    replaced: Vec<(Hash, Arc<Leaf>)>,
    last_id: String,
    pieces: Pipeline<Result<Piece>>,
    builder: Builder,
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
            open: Rows::default(),
            replaced: Vec::new(),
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
        if row.id <= self.last_id.as_str() || row.is_present() && !is_storable(row) {
            return Err(Error::damaged(
                format_args!("the row {:?}", row.id),
                "is out of order, or too large for a leaf",
            ));
        }
        row.id.clone_into(&mut self.last_id);
        self.carry_over(Some(row.id))?;
        let mut replaces = false;
        if let Some((_, leaf, next)) = &mut self.rewriting {
            replaces = leaf.rows.get(*next).is_some_and(|old| old.id == row.id);
            *next += usize::from(replaces);
        }
        if row.is_present() {
            self.push(row, replaces, true)?;
        }
        Ok(())
    }

    /// Carries over everything before `id`, or all that is left.
    fn carry_over(&mut self, id: Option<&str>) -> Result<()> {
        loop {
            if let Some((hash, leaf, mut next)) = self.rewriting.clone() {
                while let Some(row) =
                    leaf.rows.get(next).filter(|row| id.is_none_or(|id| row.id < id))
                {
                    next += 1;
                    // No row but a leaf's last can be a boundary, which saves hashing the others.
                    self.push(row, true, next == leaf.rows.len())?;
                }
                self.rewriting = (next < leaf.rows.len()).then_some((hash, leaf, next));
                if self.rewriting.is_some() {
                    return Ok(());
                }
            }
            match self.cursor.step(&self.old, id, !self.open.is_empty())? {
                Some(Step::Keep(subtree)) => self.pieces.push(Ok(Piece::Kept(subtree))),
                Some(Step::Rewrite(leaf)) => {
                    self.rewriting = Some((leaf.child.hash, self.old.leaf(&leaf)?, 0))
                }
                None => return Ok(()),
            }
        }
    }

    #[inline]
    fn push(&mut self, row: Row<'_>, is_from_old: bool, may_be_boundary: bool) -> Result<()> {
        self.open.push(row);
        if is_from_old
            && let Some((hash, leaf, _)) = &self.rewriting
            && self.replaced.len() <= MAX_BASES
            && self.replaced.last().is_none_or(|(last, _)| last != hash)
        {
            self.replaced.push((*hash, leaf.clone()));
        }
        let length = self.open.len();
        if length == shape::LEAF_MAX_ENTRIES
            || may_be_boundary && shape::ends_node(0, row.id, length)
        {
            self.end_leaf()?;
        }
        Ok(())
    }

    fn end_leaf(&mut self) -> Result<()> {
        if !self.open.is_empty() {
            let rows = std::mem::replace(&mut self.open, Rows::with_capacity(1 << 19));
            let replaced = std::mem::take(&mut self.replaced);
            let (old, staging, original) =
                (self.old.clone(), self.staging.clone(), self.original.clone());
            self.pieces.spawn(3 * rows.bytes(), move || {
                store_leaf(&old, &staging, original, &rows, &replaced).map(Piece::Leaf)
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
    rows: &Rows,
    replaced: &[(Hash, Arc<Leaf>)],
) -> Result<Child> {
    let twin = original.map(|table| twin_in(&table, rows)).transpose()?.flatten();
    let (child, blocks) = match twin {
        Some((child, leaf)) => (child, leaf.blocks.clone()),
        None => (old.summary(rows), None),
    };
    let leaf = NewLeaf { staging, slug: old.slug(), hash: child.hash, rows };
    if !staging.objects().contains(&Kind::Leaf.key(child.hash))?
        && !leaf.store_as_patch(&old.objects, replaced)?
    {
        blocks.map_or_else(|| leaf.store_in_full(), |blocks| leaf.store_blocks(&blocks))?;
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
    Ok((leaf.rows == *rows).then_some((place.child, leaf)))
}
