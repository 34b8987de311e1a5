//! Reads a leaf that is stored by column.
//!
//! ```text
//! leaf = u8 32; count, 32-byte base hashes; count, steps; ids part; wholes part; count, columns
//! step = 4 × rows + action
//! column = name length, name, cells part
//! ```
//!
//! The steps go through the rows of the bases, and make the leaf's list of rows. The columns then
//! set cells in those rows. A full leaf has no bases, and only inserts.

use std::ops::Range;
use std::sync::Arc;

use attestory_tree::Hash;
use attestory_tree::json::key_order;
use attestory_tree::record::MAX_ID_BYTES;
use attestory_tree::shape::LEAF_MAX_ENTRIES;

use super::cells::{self, take_runs};
use super::column::{Column, Slot};
use super::part::{Part, StoredPart};
use super::texts::Texts;
use super::{Columns, Draft, MAX_CELLS, MAX_LEAF_BYTES, Named, Selection};
use crate::table::MAX_BASES;
use crate::wire::Reader;
use crate::{Row, Rows, Stub};

/// A leaf that is stored by row starts with its count of bases, which is less.
pub(super) const MARK: u8 = 32;
/// The most memory that a leaf may take while it is read, unused text included.
const MAX_MEMORY: usize = 2 * MAX_LEAF_BYTES;

/// The numbers are part of the format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// Keep the next rows of the bases.
    Keep = 0,
    /// Pass over them.
    Skip = 1,
    /// Insert objects with the next ids. They have no cells until a column sets some.
    Insert = 2,
    /// Insert rows with the next ids and the next whole bodies.
    InsertWhole = 3,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) action: Action,
    pub(super) rows: usize,
}

pub(crate) struct ColumnPatch<'a> {
    pub(crate) bases: Vec<Hash>,
    steps: Vec<Step>,
    ids: StoredPart<'a>,
    wholes: StoredPart<'a>,
    columns: Vec<(&'a str, StoredPart<'a>)>,
    /// Whether it is from a temporary file, where a whole row can be anything.
    is_temporary: bool,
}

impl<'a> ColumnPatch<'a> {
    pub(crate) fn is_one(bytes: &[u8]) -> bool {
        bytes.first() == Some(&MARK)
    }

    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let reader = &mut Reader(bytes.strip_prefix(&[MARK])?);
        let bases = (0..reader.count(MAX_BASES)?).map(|_| reader.hash()).collect::<Option<_>>()?;
        let step = |reader: &mut Reader<'_>| {
            let step = reader.count(4 * MAX_BASES * LEAF_MAX_ENTRIES + 3)?;
            let actions = [Action::Keep, Action::Skip, Action::Insert, Action::InsertWhole];
            Some(Step { action: actions[step % 4], rows: step / 4 })
        };
        let steps = (0..reader.count(2 * LEAF_MAX_ENTRIES)?)
            .map(|_| step(reader))
            .collect::<Option<_>>()?;
        let (ids, wholes) = (StoredPart::take(reader)?, StoredPart::take(reader)?);
        let columns = (0..reader.count(MAX_CELLS)?)
            .map(|_| Some((reader.text()?, StoredPart::take(reader)?)))
            .collect::<Option<_>>()?;
        reader.finish()?;

        let patch = Self { bases, steps, ids, wholes, columns, is_temporary: false };
        let raw_bytes = patch.parts().fold(0, |sum, it| it.raw_length.saturating_add(sum));
        let is_sound = (1..=LEAF_MAX_ENTRIES).contains(&patch.len())
            && raw_bytes <= MAX_LEAF_BYTES
            && patch.columns.is_sorted_by(|a, b| key_order(a.0, b.0).is_lt());
        is_sound.then_some(patch)
    }

    fn parts(&self) -> impl Iterator<Item = StoredPart<'a>> {
        [self.ids, self.wholes].into_iter().chain(self.columns.iter().map(|(_, part)| *part))
    }

    pub(crate) fn has_compressed_parts(&self) -> bool {
        self.parts().any(|part| part.is_compressed)
    }

    /// The same leaf, to be compressed in another way.
    pub(crate) fn to_draft(&self) -> Option<Draft> {
        let open = |part: StoredPart<'_>| Some(Part::from(part.open()?.into_owned()));
        let columns = self.columns.iter().map(|&(name, part)| Some((name.into(), open(part)?)));
        let (ids, wholes, columns) =
            (open(self.ids)?, open(self.wholes)?, columns.collect::<Option<_>>()?);
        Some(Draft { steps: self.steps.clone(), ids, wholes, columns })
    }

    /// Whether its rows are the first so many of its bases' rows. It may drop the rest.
    pub(crate) fn keeps_first_rows(&self) -> bool {
        matches!(self.steps[..], [Step { action: Action::Keep, .. }])
    }

    /// The names of the columns in which it sets cells.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.columns.iter().map(|(name, _)| *name)
    }

    fn count(&self, actions: &[Action]) -> usize {
        self.steps.iter().filter(|it| actions.contains(&it.action)).map(|it| it.rows).sum()
    }

    /// How many rows the leaf has.
    fn len(&self) -> usize {
        self.count(&[Action::Keep, Action::Insert, Action::InsertWhole])
    }

    fn texts(part: StoredPart<'_>, count: usize) -> Option<Texts> {
        let bytes = part.open()?;
        let mut reader = Reader(&bytes);
        Texts::take(&mut reader, count, std::iter::empty()).filter(|_| reader.finish().is_some())
    }

    fn whole_bodies(&self) -> Option<Texts> {
        Self::texts(self.wholes, self.count(&[Action::InsertWhole]))
    }

    /// The stubs that it inserts.
    pub(crate) fn stubs(&self) -> Option<Vec<Stub>> {
        Some(self.whole_bodies()?.iter().filter_map(Stub::parse).collect())
    }

    /// The positions, among the leaf's rows, of those that it inserts or sets a cell in.
    pub(crate) fn written(&self) -> Option<Vec<usize>> {
        let steps = self.steps.iter().filter(|step| step.action != Action::Skip);
        let mut are_written = Vec::from_iter(
            steps.flat_map(|step| std::iter::repeat_n(step.action != Action::Keep, step.rows)),
        );
        for (_, part) in self.columns.iter().filter(|_| !self.bases.is_empty()) {
            for run in take_runs(&mut Reader(&part.open()?), are_written.len())? {
                are_written[run.rows].fill(true);
            }
        }
        Some((0..are_written.len()).filter(|&position| are_written[position]).collect())
    }

    /// Turns the rows of the bases into the leaf's. Columns that it does not touch stay shared.
    pub(crate) fn apply(&self, leaf: Columns, selection: &Selection) -> Option<Columns> {
        let (mut leaf, rows) = (leaf.select(selection), self.len());
        let selected = || self.columns.iter().filter(|(name, _)| selection.has(name));
        let new_names = Vec::from_iter(selected().filter(|(name, _)| leaf.find(name).is_err()));
        ((leaf.columns.len() + new_names.len()).checked_mul(rows)? <= MAX_CELLS).then_some(())?;
        if !(self.keeps_first_rows() && rows == leaf.heads.len()) {
            leaf = self.rearrange(leaf)?;
        }
        for (name, _) in new_names {
            let column = Column { slots: vec![Slot::Absent; rows], ..Column::default() };
            leaf.columns.push(Named { name: (*name).into(), column: column.into() });
        }
        leaf.columns.sort_by(|a, b| key_order(&a.name, &b.name));

        let (wholes, mut memory) = (leaf.whole_positions(), leaf.bytes());
        for (name, part) in selected() {
            let (bytes, at) = (part.open()?, leaf.find(name).ok()?);
            let mut reader = Reader(&bytes);
            let runs = take_runs(&mut reader, rows)?;
            // A row can be a stub in one store and not in another, so nothing edits a whole row.
            let has_whole = |rows: &Range<usize>| {
                wholes
                    .get(wholes.partition_point(|&it| it < rows.start))
                    .is_some_and(|it| rows.contains(it))
            };
            (!runs.iter().any(|run| has_whole(&run.rows))).then_some(())?;
            let column = Arc::make_mut(&mut leaf.columns[at].column);
            let before = column.buffer_bytes();
            cells::apply(&runs, reader, &leaf.heads, column)?;
            memory += column.buffer_bytes() - before;
            (memory <= MAX_MEMORY).then_some(())?;
            if before > 0 {
                column.trim();
            }
        }
        leaf.columns.retain(|named| named.column.has_cells());
        Some(leaf)
    }

    /// Follows the steps.
    fn rearrange(&self, Columns { heads: old, mut columns, .. }: Columns) -> Option<Columns> {
        let ids = Self::texts(self.ids, self.count(&[Action::Insert, Action::InsertWhole]))?;
        let (bodies, rows) = (self.whole_bodies()?, self.len());
        let mut heads = Rows::with_capacity(old.text.len() + ids.text.len() + bodies.text.len());
        heads.spans.reserve(rows);
        let (mut ids, mut bodies, mut next) = (ids.iter(), bodies.iter(), 0);
        // For each stretch of kept rows, where it was and where it now starts.
        let mut kept = Vec::new();
        for &Step { action, rows } in &self.steps {
            if let Action::Keep | Action::Skip = action {
                (next + rows <= old.len()).then_some(())?;
                if action == Action::Keep {
                    kept.push((next..next + rows, heads.len()));
                    heads.extend_from(&old, next..next + rows);
                }
                next += rows;
                continue;
            }
            for _ in 0..rows {
                let id = ids.next().filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()))?;
                heads.push(match action {
                    Action::InsertWhole => Some(Row::new(id, bodies.next()?))
                        .filter(|it| self.is_temporary || it.is_storable())?,
                    _ => Row::absent(id),
                });
                (heads.text.len() <= MAX_LEAF_BYTES).then_some(())?;
            }
        }
        for Named { column, .. } in &mut columns {
            let mut slots = Vec::with_capacity(rows);
            for (range, start) in &kept {
                slots.resize(*start, Slot::Absent);
                slots.extend_from_slice(&column.slots[range.clone()]);
            }
            slots.resize(rows, Slot::Absent);
            let mut moved = Column { slots, ..Arc::unwrap_or_clone(std::mem::take(column)) };
            moved.trim();
            *column = moved.into();
        }
        Some(Columns::new(heads.into(), columns))
    }
}

impl Columns {
    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let patch = ColumnPatch { is_temporary: true, ..ColumnPatch::parse(bytes)? };
        patch.apply(Self::default(), &Selection::default())
    }

    fn whole_positions(&self) -> Vec<usize> {
        let spans = self.heads.spans.iter().enumerate();
        spans.filter(|(_, span)| span.body < span.end).map(|(position, _)| position).collect()
    }

    /// The rows of several leaves, one leaf after another, unless they are too many.
    pub(crate) fn join(leaves: Vec<Self>) -> Option<Self> {
        let mut leaves = leaves.into_iter();
        let mut joined = leaves.next().unwrap_or_default();
        for leaf in leaves {
            let (start, rows) = (joined.heads.len(), joined.heads.len() + leaf.heads.len());
            let new = Vec::from_iter(leaf.names().filter(|name| joined.find(name).is_err()));
            ((joined.columns.len() + new.len()) * rows <= MAX_CELLS
                && joined.bytes() + leaf.bytes() <= MAX_MEMORY)
                .then_some(())?;
            let empty = |name: &str| Named { name: name.into(), column: Arc::default() };
            joined.columns.extend(new.into_iter().map(empty));
            joined.columns.sort_by(|a, b| key_order(&a.name, &b.name));
            for Named { name, column } in &mut joined.columns {
                let column = Arc::make_mut(column);
                column.resize(start);
                leaf.column(name).into_iter().for_each(|more| column.extend_with_all(more));
                column.resize(rows);
            }
            Arc::make_mut(&mut joined.heads).extend(leaf.heads.iter());
        }
        Some(Self::new(joined.heads, joined.columns))
    }
}
