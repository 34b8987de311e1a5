use std::ops::Range;
use std::sync::Arc;

use attestory_tree::shape::LEAF_MAX_ENTRIES;
use attestory_tree::{Builder, Child, Cursor, Step, Subtree, Tree};

use super::Edits;
use super::edits::{is_boundary, unsound};
use super::range::{LeafBuilder, LeafRange};
use crate::pipeline::Pipeline;
use crate::{Kind, Result, Row, Staging, Table};

/// Single rows wait until they have so many bytes.
const WAITING_BYTES: usize = 256 << 10;

/// Makes a new tree from an old one and a stream of changes.
///
/// This thread only finds the ranges of ids whose leaves must be built again, for which it reads no
/// leaf. Each range is then built on any core.
pub struct TableWriter {
    leaves: LeafBuilder,
    cursor: Cursor,
    /// The old leaf that the last edit was in.
    rewriting: Option<Subtree>,
    open: LeafRange,
    /// The id of the last edit that has been given to a range.
    last_id: String,
    waiting: Edits,
    pieces: Pipeline<Result<Piece>>,
    builder: Builder,
}

enum Piece {
    Kept(Subtree),
    Leaves(Vec<Child>),
}

impl Table {
    /// Starts a new tree from this one, all of which the store of `staging` must hold.
    /// It can be read from elsewhere, such as a local copy of a remote store.
    pub fn writer(&self, staging: &Staging) -> Result<TableWriter> {
        Ok(TableWriter {
            leaves: LeafBuilder { old: self.clone(), staging: staging.clone(), original: None },
            cursor: Cursor::new(self, &self.tree)?,
            rewriting: None,
            open: LeafRange::default(),
            last_id: String::new(),
            waiting: Edits::default(),
            pieces: Pipeline::new(),
            builder: Builder::default(),
        })
    }
}

impl TableWriter {
    /// Says that the result should be a copy of `original`, whose leaves then need not be hashed
    /// or compressed again.
    #[must_use]
    pub fn copying(mut self, original: &Table) -> Self {
        self.leaves.original = Some(original.clone());
        self
    }

    /// Makes one [edit](Edits::push).
    pub fn apply(&mut self, row: Row<'_>) -> Result<()> {
        self.check_order(row.id)?;
        self.waiting.push(row.id, row.body.into());
        self.waiting.check()?;
        if self.waiting.rows.heads().bytes() >= WAITING_BYTES {
            self.apply_waiting()
        } else {
            Ok(())
        }
    }

    /// Makes some edits, whose ids come after all those so far.
    pub fn apply_all(&mut self, edits: Edits) -> Result<()> {
        let count = edits.rows.len();
        self.apply_first(edits, count)
    }

    /// Makes only the first so many of them.
    pub fn apply_first(&mut self, edits: Edits, count: usize) -> Result<()> {
        self.apply_waiting()?;
        self.place(edits.into(), 0..count)
    }

    fn check_order(&self, id: &str) -> Result<()> {
        if id <= self.last_id.as_str() { Err(unsound(id)) } else { Ok(()) }
    }

    fn apply_waiting(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let count = waiting.rows.len();
        self.place(waiting.into(), 0..count)
    }

    /// Gives the edits at these positions to their ranges.
    fn place(&mut self, edits: Arc<Edits>, mut positions: Range<usize>) -> Result<()> {
        edits.check()?;
        let (ids, mut boundaries) = (edits.rows.heads(), edits.boundaries.iter().peekable());
        while let Some(first) = ids.get(positions.start).filter(|_| !positions.is_empty()) {
            self.check_order(first.id)?;
            self.pass_over(Some(first.id))?;
            let last_in_leaf = self.rewriting.as_ref().map(|leaf| leaf.child.last_key.as_str());
            let end = positions.end.min(ids.positions(None, last_in_leaf).end);
            let boundary = boundaries.next_if(|&&at| at < end);
            let end = boundary.map_or(end, |at| at + 1);
            self.open
                .edits
                .push((edits.clone(), std::mem::replace(&mut positions.start, end)..end));
            edits.rows.at(end - 1).0.clone_into(&mut self.last_id);
            match boundary {
                Some(_) => self.end_range(Some(self.last_id.clone()))?,
                None => self.shorten_range(self.last_id.clone())?,
            }
        }
        Ok(())
    }

    /// Passes over the old leaves that end before `id`, or over all that are left.
    fn pass_over(&mut self, id: Option<&str>) -> Result<()> {
        loop {
            if let Some(leaf) =
                self.rewriting.take_if(|it| id.is_none_or(|id| *id > *it.child.last_key))
            {
                let last_key = leaf.child.last_key;
                match last_key > self.last_id {
                    true if is_boundary(&last_key) => self.end_range(Some(last_key))?,
                    true => self.shorten_range(last_key)?,
                    // An edit has put or removed that id.
                    false => {}
                }
            } else if self.rewriting.is_some() {
                return Ok(());
            }
            match self.cursor.step(&self.leaves.old, id, !self.open.is_empty())? {
                Some(Step::Keep(subtree)) => self.pieces.push(Ok(Piece::Kept(subtree))),
                Some(Step::Rewrite(leaf)) => {
                    self.open.old.push(self.rewriting.insert(leaf).clone())
                }
                None => return Ok(()),
            }
        }
    }

    /// Takes the open range, and starts one after `through`.
    fn take_range(&mut self, through: Option<String>) -> LeafRange {
        let goes_on = |leaf: &Subtree| through.as_ref().is_some_and(|id| leaf.child.last_key > *id);
        let old = self.rewriting.clone().filter(goes_on).into_iter().collect();
        std::mem::replace(&mut self.open, LeafRange { after: through, old, edits: Vec::new() })
    }

    fn end_range(&mut self, through: Option<String>) -> Result<()> {
        let (range, leaves) = (self.take_range(through.clone()), self.leaves.clone());
        if !range.is_empty() {
            self.pieces.spawn(3 * range.bytes(), move || {
                leaves.build(range, through.as_deref()).map(Piece::Leaves)
            });
        }
        while let Some(piece) = self.pieces.pop_if_full() {
            self.build(piece??)?;
        }
        Ok(())
    }

    /// Keeps a range that has no end in sight from taking ever more memory. The leaves that its rows
    /// fill are stored, and the rest of those rows start the range again.
    fn shorten_range(&mut self, through: String) -> Result<()> {
        if !self.open.is_long() {
            return Ok(());
        }
        let range = self.take_range(Some(through.clone()));
        let merged = self.leaves.merge(&range, Some(&through))?;
        let (count, mut rest) = (merged.rows.len(), Edits::default());
        let full = count - count % LEAF_MAX_ENTRIES;
        let rows = merged.rows.gather(full..count);
        self.pieces.push(Ok(Piece::Leaves(self.leaves.store_leaves(merged, full)?)));
        rows.heads().iter().enumerate().for_each(|(at, head)| rest.push(head.id, rows.body(at)));
        self.open.edits.extend((full < count).then(|| (rest.into(), 0..count - full)));
        Ok(())
    }

    fn build(&mut self, piece: Piece) -> Result<()> {
        match piece {
            Piece::Kept(subtree) => self.builder.keep(&self.leaves.old, subtree)?,
            Piece::Leaves(leaves) => {
                leaves.into_iter().for_each(|leaf| self.builder.push_leaf(leaf))
            }
        }
        Ok(())
    }

    /// Stores what remains, and gives the new tree.
    pub fn finish(mut self) -> Result<Tree> {
        self.apply_waiting()?;
        self.pass_over(None)?;
        self.end_range(None)?;
        while let Some(piece) = self.pieces.pop() {
            self.build(piece??)?;
        }
        let built = self.builder.finish(&self.leaves.old)?;
        for (hash, node) in built.nodes {
            self.leaves.staging.put(Kind::Node.key(hash), node.encode().as_bytes())?;
        }
        Ok(built.tree)
    }
}
