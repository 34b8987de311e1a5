//! One column of some rows, in memory.

use std::ops::Range;

use attestory_tree::json::Cell;

/// A range of a column's text, or of its lists' bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed)]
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

    /// Lengthens `stretch` to cover this extent, which must start in it or at its end. Gives the
    /// range that the extent will have once the stretch has been copied to the offset `start`.
    #[inline]
    fn within(self, stretch: &mut Range<usize>, start: usize) -> Self {
        let own = self.range();
        stretch.end = stretch.end.max(own.end);
        Self::new(start + own.start - stretch.start..start + own.end - stretch.start)
    }

    #[inline]
    pub(super) fn shifted(self, by: usize) -> Self {
        Self { start: self.start + by as u32, end: self.end + by as u32 }
    }
}

/// A [`Cell`] whose text or list is in its column. Nothing in it is aligned, so it takes nine bytes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    Absent,
    Null,
    Bool(bool),
    Number([u8; 8]),
    Single([u8; 4]),
    Text(Extent),
    Json(Extent),
    Doubles(Extent),
    Singles(Extent),
}

/// A cell for each row.
#[derive(Clone, Debug, Default)]
pub struct Column {
    pub(super) slots: Vec<Slot>,
    /// Slots can share a part of it, and a patch can leave parts that no slot uses.
    pub(super) text: String,
    /// The items of its lists of numbers.
    pub(super) lists: Vec<u8>,
}

impl Column {
    /// An empty column with room for so many cells, and so many bytes of text.
    pub fn with_capacity(cells: usize, text: usize) -> Self {
        Self {
            slots: Vec::with_capacity(cells),
            text: String::with_capacity(text),
            lists: Vec::new(),
        }
    }

    /// The cell of the row at `position`. It is absent past the last row.
    #[inline(always)]
    pub fn cell(&self, position: usize) -> Cell<'_> {
        self.read(self.slots.get(position).unwrap_or(&Slot::Absent))
    }

    /// The cells of the rows at these positions.
    #[inline]
    pub fn cells(
        &self,
        positions: Range<usize>,
    ) -> impl ExactSizeIterator<Item = Cell<'_>> + Clone {
        self.slots.get(positions).unwrap_or(&[]).iter().map(|slot| self.read(slot))
    }

    #[inline(always)]
    pub(super) fn read(&self, slot: &Slot) -> Cell<'_> {
        match *slot {
            Slot::Absent => Cell::Absent,
            Slot::Null => Cell::Null,
            Slot::Bool(flag) => Cell::Bool(flag),
            Slot::Number(bytes) => Cell::Number(f64::from_le_bytes(bytes)),
            Slot::Single(bytes) => Cell::Single(f32::from_le_bytes(bytes)),
            Slot::Text(extent) => Cell::Text(&self.text[extent.range()]),
            Slot::Json(extent) => Cell::Json(&self.text[extent.range()]),
            Slot::Doubles(extent) => Cell::Doubles(self.lists[extent.range()].as_chunks().0),
            Slot::Singles(extent) => Cell::Singles(self.lists[extent.range()].as_chunks().0),
        }
    }

    /// Whether one of its cells is the same as one of another column's.
    #[inline]
    pub(super) fn has_at(&self, position: usize, other: &Self, its_position: usize) -> bool {
        match (self.slot(position), other.slot(its_position)) {
            (Slot::Number(own), Slot::Number(its)) if own == its => true,
            (Slot::Text(own), Slot::Text(its)) => {
                self.text.as_bytes()[own.range()] == other.text.as_bytes()[its.range()]
            }
            (own, its) => self.read(&own) == other.read(&its),
        }
    }

    /// A slot for `cell`, whose text or list joins the column's.
    #[inline(always)]
    pub(super) fn store(&mut self, cell: Cell<'_>) -> Slot {
        match cell {
            Cell::Absent => Slot::Absent,
            Cell::Null => Slot::Null,
            Cell::Bool(flag) => Slot::Bool(flag),
            Cell::Number(number) => Slot::Number(number.to_le_bytes()),
            Cell::Single(number) => Slot::Single(number.to_le_bytes()),
            Cell::Text(text) => Slot::Text(self.append([text])),
            Cell::Json(text) => Slot::Json(self.append([text])),
            Cell::Doubles(items) => Slot::Doubles(self.append_list(items.as_flattened())),
            Cell::Singles(items) => Slot::Singles(self.append_list(items.as_flattened())),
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

    fn append_list(&mut self, items: &[u8]) -> Extent {
        self.lists.extend_from_slice(items);
        Extent::new(self.lists.len() - items.len()..self.lists.len())
    }

    /// Adds the next row's cell.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        let slot = self.store(cell);
        self.slots.push(slot);
    }

    /// Adds the cell of the row at `position`. The rows that it passes over are absent.
    #[inline]
    pub(super) fn push_at(&mut self, position: usize, cell: Cell<'_>) {
        if self.slots.len() != position {
            self.resize(position);
        }
        self.push(cell);
    }

    #[inline]
    pub(super) fn resize(&mut self, rows: usize) {
        self.slots.resize(rows, Slot::Absent);
    }

    #[inline]
    pub(super) fn slot(&self, position: usize) -> Slot {
        *self.slots.get(position).unwrap_or(&Slot::Absent)
    }

    /// Copies in the texts and the lists of its slots, each of which is from the next of `sources`.
    pub(super) fn adopt<'a>(&mut self, sources: impl Iterator<Item = &'a Self>) {
        let (mut text, mut lists) = (0, 0);
        for slot in &self.slots {
            match slot {
                Slot::Text(extent) | Slot::Json(extent) => text += extent.range().len(),
                Slot::Doubles(extent) | Slot::Singles(extent) => lists += extent.range().len(),
                _ => {}
            }
        }
        self.text.reserve_exact(text);
        self.lists.reserve_exact(lists);
        for (slot, source) in self.slots.iter_mut().zip(sources) {
            match slot {
                Slot::Text(extent) | Slot::Json(extent) => {
                    let start = self.text.len();
                    self.text.push_str(&source.text[extent.range()]);
                    *extent = Extent::new(start..self.text.len());
                }
                Slot::Doubles(extent) | Slot::Singles(extent) => {
                    let start = self.lists.len();
                    self.lists.extend_from_slice(&source.lists[extent.range()]);
                    *extent = Extent::new(start..self.lists.len());
                }
                _ => {}
            }
        }
    }

    /// Adds the cells that `more` has at these positions. Texts and lists that lie together there are copied together.
    pub(super) fn extend(&mut self, more: &Self, positions: Range<usize>) {
        let (first, count) = (self.slots.len(), positions.len());
        self.slots.extend_from_slice(more.slots.get(positions).unwrap_or(&[]));
        self.resize(first + count);
        // What is yet to be copied of each buffer.
        let (mut text, mut lists) = (0..0, 0..0);
        for slot in
            self.slots[first..].iter_mut().take(if more.buffer_bytes() > 0 { count } else { 0 })
        {
            match slot {
                Slot::Text(extent) | Slot::Json(extent) => {
                    if !(text.start..=text.end).contains(&extent.range().start) {
                        self.text
                            .push_str(&more.text[std::mem::replace(&mut text, extent.range())]);
                    }
                    *extent = extent.within(&mut text, self.text.len());
                }
                Slot::Doubles(extent) | Slot::Singles(extent) => {
                    if !(lists.start..=lists.end).contains(&extent.range().start) {
                        self.lists.extend_from_slice(
                            &more.lists[std::mem::replace(&mut lists, extent.range())],
                        );
                    }
                    *extent = extent.within(&mut lists, self.lists.len());
                }
                _ => {}
            }
        }
        self.text.push_str(&more.text[text]);
        self.lists.extend_from_slice(&more.lists[lists]);
    }

    /// Adds all the cells of `more`. Those that share a text there share it here too.
    pub(super) fn extend_with_all(&mut self, more: &Self) {
        let (text, lists) = (self.text.len(), self.lists.len());
        self.text.push_str(&more.text);
        self.lists.extend_from_slice(&more.lists);
        self.slots.extend(more.slots.iter().map(|&slot| match slot {
            Slot::Text(extent) => Slot::Text(extent.shifted(text)),
            Slot::Json(extent) => Slot::Json(extent.shifted(text)),
            Slot::Doubles(extent) => Slot::Doubles(extent.shifted(lists)),
            Slot::Singles(extent) => Slot::Singles(extent.shifted(lists)),
            slot => slot,
        }));
    }

    pub(super) fn has_cells(&self) -> bool {
        self.slots.iter().any(|slot| !matches!(slot, Slot::Absent))
    }

    /// The same cells with each list of numbers as its JSON text, if it has any such list.
    pub fn with_lists_as_text(&self) -> Option<Self> {
        let is_list = |slot: &Slot| matches!(slot, Slot::Doubles(_) | Slot::Singles(_));
        self.slots.iter().any(is_list).then(|| {
            let mut spelled =
                Self { lists: Vec::new(), slots: self.slots.clone(), text: self.text.clone() };
            for slot in spelled.slots.iter_mut().filter(|slot| is_list(slot)) {
                let start = spelled.text.len();
                self.read(slot).write(&mut spelled.text);
                *slot = Slot::Json(Extent::new(start..spelled.text.len()));
            }
            spelled
        })
    }

    /// About how many bytes its cells take in their rows, each with a label of this length.
    pub(super) fn written_bytes(&self, label: usize) -> usize {
        let bytes = |slot: &Slot| match slot {
            Slot::Absent => 0,
            Slot::Text(extent)
            | Slot::Json(extent)
            | Slot::Doubles(extent)
            | Slot::Singles(extent) => label + 3 + extent.range().len(),
            _ => label + 2,
        };
        self.slots.iter().map(bytes).sum()
    }

    /// How many bytes its texts and its lists take.
    pub(super) fn buffer_bytes(&self) -> usize {
        self.text.len() + self.lists.len()
    }

    /// How much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        self.buffer_bytes() + size_of_val(&self.slots[..])
    }

    /// Frees the texts and lists that no slot uses, once those are most of them.
    pub(super) fn trim(&mut self) {
        if self.buffer_bytes() > 0 && self.buffer_bytes() > 2 * self.written_bytes(0) {
            let mut trimmed = Self::default();
            self.slots.iter().for_each(|slot| trimmed.push(self.read(slot)));
            *self = trimmed;
        }
    }
}
