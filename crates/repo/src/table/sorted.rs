//! Rows in order of id, in memory and by column.

use std::ops::Range;
use std::sync::Arc;

use attestory_store::{BodyRef, Columns, Picks, Rows};

use super::align::Ids;

/// Where a row came from and what it said of its privacy. Sources sort in the order of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowSource(pub(super) u64);

impl RowSource {
    pub(crate) fn new(input: usize, line: u64, private: Option<bool>) -> Self {
        Self((input as u64) << 42 | line << 2 | private.map_or(0, |private| 2 | u64::from(private)))
    }

    pub(crate) fn input(self) -> usize {
        (self.0 >> 42) as usize
    }

    pub(crate) fn line(self) -> u64 {
        self.0 << 22 >> 24
    }

    pub(crate) fn private(self) -> Option<bool> {
        (self.0 & 2 != 0).then_some(self.0 & 1 != 0)
    }
}

/// Stands for the removal of a record, since every row that is sorted must have a body.
pub(crate) const REMOVAL: &str = "-";

/// Rows in any order.
#[derive(Default)]
pub(crate) struct Unsorted {
    rows: Picks,
    sources: Vec<RowSource>,
}

/// Rows in order of id, and of source where ids are equal.
#[derive(Clone, Default)]
pub(crate) struct Sorted {
    pub(crate) columns: Arc<Columns>,
    pub(crate) sources: Vec<RowSource>,
    /// Whether any two have the same id.
    pub(crate) has_repeats: bool,
}

impl Unsorted {
    /// With room for so many rows, and so many bytes of ids and texts.
    pub(crate) fn with_capacity(rows: usize, bytes: usize) -> Self {
        Self { rows: Picks::with_capacity(rows, bytes), sources: Vec::with_capacity(rows) }
    }

    #[inline]
    pub(crate) fn push(&mut self, id: &str, body: BodyRef<'_>, source: RowSource) {
        self.rows.push(id, body);
        self.sources.push(source);
    }

    pub(crate) fn len(&self) -> usize {
        self.sources.len()
    }

    /// Sorts references to the rows, and then gathers their cells.
    pub(crate) fn sort(&self) -> Sorted {
        let ids = Vec::from_iter(self.rows.heads().iter().map(|head| head.id.as_bytes()));
        let mut order = Vec::from_iter((0..ids.len()).map(|position| (0, position)));
        let has_repeats = sort_by_id(&mut order, &ids, &self.sources, 0);
        let positions = order.iter().map(|&(_, position)| position);
        let sources = positions.clone().map(|position| self.sources[position]).collect();
        Sorted { columns: self.rows.gather(positions), sources, has_repeats }
    }
}

/// Sorts positions by the eight bytes of their ids that follow those which all share, and then does
/// the same to each group that this leaves tied. Says whether any id repeats.
fn sort_by_id(
    order: &mut [(u64, usize)],
    ids: &[&[u8]],
    sources: &[RowSource],
    depth: usize,
) -> bool {
    if order.len() < 16 || depth == 4 {
        order.sort_unstable_by_key(|&(_, at)| (ids[at], sources[at]));
        return order.windows(2).any(|pair| ids[pair[0].1] == ids[pair[1].1]);
    }
    let first = ids[order[0].1];
    let shared = order.iter().fold(first.len(), |shared, &(_, at)| {
        match ids[at].starts_with(&first[..shared]) {
            true => shared,
            false => first.iter().zip(ids[at]).take_while(|(a, b)| a == b).count(),
        }
    });
    for (key, at) in order.iter_mut() {
        let rest = &ids[*at][shared..];
        *key = match rest.first_chunk() {
            Some(bytes) => u64::from_be_bytes(*bytes),
            None => rest
                .iter()
                .zip((0..8).rev())
                .map(|(&byte, place)| u64::from(byte) << (8 * place))
                .sum(),
        };
    }
    order.sort_unstable_by_key(|&(key, _)| key);
    let ties = order.chunk_by_mut(|a, b| a.0 == b.0).filter(|ties| ties.len() > 1);
    ties.fold(false, |found, ties| sort_by_id(ties, ids, sources, depth + 1) | found)
}

impl Sorted {
    pub(crate) fn len(&self) -> usize {
        self.sources.len()
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        self.columns.bytes() + size_of_val(&self.sources[..])
    }

    /// The rows at these positions.
    #[inline]
    pub(crate) fn rows(
        &self,
        positions: Range<usize>,
    ) -> impl Iterator<Item = (&str, BodyRef<'_>, RowSource)> {
        positions.filter_map(|at| {
            Some((self.ids().get(at)?.id, self.columns.body(at), self.sources[at]))
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, BodyRef<'_>, RowSource)> {
        self.rows(0..self.len())
    }

    /// How many rows come no later than one with this id and source.
    pub(super) fn count_through(&self, (id, source): &(String, RowSource)) -> usize {
        let before = self.ids().count_before(id);
        if self.ids().get(before).is_none_or(|row| row.id != id) {
            return before;
        }
        let end = self.ids().positions(None, Some(id)).end;
        before + self.sources[before..end].partition_point(|it| it <= source)
    }
}

impl Ids for Sorted {
    fn ids(&self) -> &Rows {
        self.columns.heads()
    }

    fn row_bytes(&self) -> usize {
        self.bytes() / self.len().max(1)
    }
}
