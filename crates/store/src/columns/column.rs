//! One column of a leaf, in memory.

use std::ops::Range;

use attestory_tree::json::{Cell, Decimal};

/// A range of a column's text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Extent {
    #[inline]
    pub(super) fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    #[inline]
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub(super) fn shifted(self, by: usize) -> Self {
        Self { start: self.start + by as u32, end: self.end + by as u32 }
    }
}

/// A [`Cell`] whose text is in its column.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    Absent,
    Null,
    Bool(bool),
    Decimal(Decimal),
    Text(Extent),
    Json(Extent),
}

/// A cell for each row.
#[derive(Clone, Debug, Default)]
pub struct Column {
    pub(super) slots: Vec<Slot>,
    /// Slots can share a part of it, and a patch can leave parts that no slot uses.
    pub(super) text: String,
}

impl Column {
    /// The cell of the row at `position`. It is absent past the last row.
    #[inline(always)]
    pub fn cell(&self, position: usize) -> Cell<'_> {
        self.read(*self.slots.get(position).unwrap_or(&Slot::Absent))
    }

    #[inline(always)]
    pub(super) fn read(&self, slot: Slot) -> Cell<'_> {
        match slot {
            Slot::Absent => Cell::Absent,
            Slot::Null => Cell::Null,
            Slot::Bool(flag) => Cell::Bool(flag),
            Slot::Decimal(decimal) => Cell::Decimal(decimal),
            Slot::Text(extent) => Cell::Text(&self.text[extent.range()]),
            Slot::Json(extent) => Cell::Json(&self.text[extent.range()]),
        }
    }

    /// A slot for `cell`, whose text joins the column's.
    #[inline]
    pub(super) fn store(&mut self, cell: Cell<'_>) -> Slot {
        match cell {
            Cell::Absent => Slot::Absent,
            Cell::Null => Slot::Null,
            Cell::Bool(flag) => Slot::Bool(flag),
            Cell::Decimal(decimal) => Slot::Decimal(decimal),
            Cell::Text(text) => Slot::Text(self.append([text])),
            Cell::Json(text) => Slot::Json(self.append([text])),
        }
    }

    /// Adds one text, from its pieces.
    #[inline]
    pub(super) fn append<const N: usize>(&mut self, pieces: [&str; N]) -> Extent {
        let start = self.text.len();
        pieces
            .into_iter()
            .filter(|piece| !piece.is_empty())
            .for_each(|piece| self.text.push_str(piece));
        Extent::new(start..self.text.len())
    }

    /// Adds the cell of the row at `position`. The rows that it passes over are absent.
    #[inline]
    pub(super) fn push_at(&mut self, position: usize, cell: Cell<'_>) {
        let slot = self.store(cell);
        if self.slots.len() != position {
            self.resize(position);
        }
        self.slots.push(slot);
    }

    #[inline]
    pub(super) fn resize(&mut self, rows: usize) {
        self.slots.resize(rows, Slot::Absent);
    }

    /// Adds all the cells of `more`. Those that share a text there share it here too.
    pub(super) fn extend(&mut self, more: &Self) {
        let shift = self.text.len();
        self.text.push_str(&more.text);
        self.slots.extend(more.slots.iter().map(|&slot| match slot {
            Slot::Text(extent) => Slot::Text(extent.shifted(shift)),
            Slot::Json(extent) => Slot::Json(extent.shifted(shift)),
            slot => slot,
        }));
    }

    pub(super) fn has_cells(&self) -> bool {
        self.slots.iter().any(|slot| !matches!(slot, Slot::Absent))
    }

    /// About how many bytes its cells take in their rows, each with a label of this length.
    pub(super) fn written_bytes(&self, label: usize) -> usize {
        let bytes = |slot: &Slot| match slot {
            Slot::Absent => 0,
            Slot::Text(extent) | Slot::Json(extent) => label + 3 + extent.range().len(),
            _ => label + 6,
        };
        self.slots.iter().map(bytes).sum()
    }

    /// How much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.slots[..])
    }

    /// Frees the text that no slot uses, once that is most of it.
    pub(super) fn trim(&mut self) {
        if self.text.len() > 2 * self.written_bytes(0) {
            let mut trimmed = Self::default();
            trimmed.slots = self.slots.iter().map(|&slot| trimmed.store(self.read(slot))).collect();
            *self = trimmed;
        }
    }
}
