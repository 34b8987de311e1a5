//! Cuts a type's records into parts that any thread, or any process, can read alone.

use std::ops::{Bound, Range};

use attestory_store::{Body, BodyRef, Columns, MAX_INLINE_BYTES, Row, Rows, Selection};
use serde::{Deserialize, Serialize};

use super::records::{Records, Span};
use crate::model::{Access, Result};

const PART_BYTES: u64 = 4 << 20;

/// A range of ids.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IdRange {
    pub(crate) start: Bound<String>,
    pub(crate) end: Bound<String>,
}

impl IdRange {
    pub(crate) const ALL: Self = Self { start: Bound::Unbounded, end: Bound::Unbounded };

    /// The ids above `after`, or all of them.
    pub(crate) fn above(after: Option<String>) -> Self {
        Self { start: after.map_or(Bound::Unbounded, Bound::Excluded), end: Bound::Unbounded }
    }

    /// The positions of its ids in a sorted list.
    fn positions(&self, rows: &Rows) -> Range<usize> {
        let through = |id: &str| rows.positions(None, Some(id)).end;
        let start = match &self.start {
            Bound::Included(id) => rows.count_before(id),
            Bound::Excluded(id) => through(id),
            Bound::Unbounded => 0,
        };
        start..match &self.end {
            Bound::Included(id) => through(id),
            Bound::Excluded(id) => rows.count_before(id),
            Bound::Unbounded => rows.len(),
        }
    }

    /// Whether it may have ids above `id`.
    fn goes_past(&self, id: &str) -> bool {
        match &self.end {
            Bound::Included(end) | Bound::Excluded(end) => id < end.as_str(),
            Bound::Unbounded => true,
        }
    }
}

/// The rows that one leaf has in a part.
pub(crate) struct Stretch {
    pub(crate) columns: Columns,
    pub(crate) rows: Range<usize>,
    pub(crate) access: Access,
}

impl Stretch {
    pub(crate) fn first(&self) -> Option<Row<'_>> {
        self.columns.heads().get(self.rows.start)
    }
}

impl Records {
    /// The spans that have the ids of a range. The first may have earlier ids, and the last later ones.
    pub(crate) fn spans(&self, ids: &IdRange) -> impl Iterator<Item = Result<Span>> + Send + use<> {
        let (records, ids) = (self.clone(), ids.clone());
        let first = match &ids.start {
            Bound::Included(id) => self.span_from(None, id),
            Bound::Excluded(id) => self.span_after(Some(id.clone())),
            Bound::Unbounded => self.span_after(None),
        };
        std::iter::successors(Some(first), move |last| {
            let through = last.as_ref().ok()?.through.clone().filter(|id| ids.goes_past(id))?;
            Some(records.span_after(Some(through)))
        })
    }

    /// Spans whose data fits in memory many times over, each with about the memory that it needs.
    /// A row is taken to need `row_bytes` besides its data. A span of small records that needs up to `whole_bytes` is not cut.
    pub(crate) fn parts(
        &self,
        ids: &IdRange,
        row_bytes: u64,
        whole_bytes: u64,
    ) -> impl Iterator<Item = Result<(Span, usize)>> + Send + use<> {
        let records = self.clone();
        self.spans(ids).flat_map(move |span| {
            match span.and_then(|span| records.split(span, row_bytes, whole_bytes)) {
                Ok(parts) => parts.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            }
        })
    }

    fn split(&self, span: Span, row_bytes: u64, whole_bytes: u64) -> Result<Vec<(Span, usize)>> {
        let leaves = || span.leaves.iter().flatten().map(|leaf| &leaf.child);
        let of_leaves =
            leaves().map(|it| it.count.saturating_mul(row_bytes).saturating_add(it.bytes));
        let whole = of_leaves.fold(0, u64::saturating_add);
        let mean_bytes = leaves().map(|it| it.bytes / it.count.max(1)).max().unwrap_or(0);
        if whole <= 2 * PART_BYTES || whole <= whole_bytes && mean_bytes <= MAX_INLINE_BYTES as u64
        {
            return Ok(vec![(span, 2 * whole as usize)]);
        }
        let (mut parts, mut after, mut bytes) = (Vec::new(), span.after.clone(), 0);
        for (id, slot) in self.load(span.clone())?.slot_refs() {
            bytes += row_bytes
                + match slot.body() {
                    Some(BodyRef::Text(body)) => {
                        if let Body::Stub(stub) = Row::new(id, body).read() {
                            stub.size
                        } else {
                            body.len() as u64
                        }
                    }
                    _ => mean_bytes.min(MAX_INLINE_BYTES as u64),
                };
            if bytes >= PART_BYTES {
                let through = Some(id.to_owned());
                let part = Span { after: after.replace(id.into()), through, ..span.clone() };
                parts.push((part, 2 * std::mem::take(&mut bytes) as usize));
            }
        }
        parts.push((Span { after, ..span }, 2 * bytes as usize));
        Ok(parts)
    }

    /// The rows of each set that are in a span and in a range, by column.
    pub(crate) fn stretches(
        &self,
        span: &Span,
        ids: &IdRange,
        selection: &Selection,
    ) -> Result<Vec<Stretch>> {
        let (after, through) = (span.after.as_deref(), span.through.as_deref());
        let sets = [
            (Access::Public, &self.tables.public, &span.leaves.public),
            (Access::Private, &self.tables.private, &span.leaves.private),
        ];
        let mut stretches = Vec::new();
        for (access, table, place) in sets {
            let Some(place) = place else { continue };
            // A leaf that other spans need too is read whole, which caches it.
            if after > place.after.as_deref()
                || through.is_some_and(|id| *id < *place.child.last_key)
            {
                table.leaf(place)?;
            }
            let columns = table.columns(place, selection)?;
            let (of_span, of_range) =
                (columns.heads().positions(after, through), ids.positions(columns.heads()));
            let rows = of_span.start.max(of_range.start)..of_span.end.min(of_range.end);
            stretches.extend((!rows.is_empty()).then_some(Stretch { columns, rows, access }));
        }
        Ok(stretches)
    }

    /// Cuts a range at the ends of leaves into at most so many, which have about as many records.
    #[cfg(feature = "parquet")]
    pub(crate) fn cut(&self, ids: &IdRange, most: usize) -> Result<Vec<IdRange>> {
        // A leaf counts in the span that it ends.
        let count = |span: &Span| -> u128 {
            let ends = |leaf: &&attestory_tree::Subtree| {
                span.through.as_ref().is_none_or(|id| *id == leaf.child.last_key)
            };
            span.leaves.iter().flatten().filter(ends).map(|leaf| u128::from(leaf.child.count)).sum()
        };
        let total = self.spans(ids).map(|span| Ok(count(&span?))).sum::<Result<u128>>()?;
        let (mut ranges, mut start, mut seen) = (Vec::new(), ids.start.clone(), 0);
        for span in self.spans(ids) {
            let span = span?;
            seen += count(&span);
            let is_due = ranges.len() + 1 < most
                && seen.saturating_mul(most as u128) >= total * (ranges.len() as u128 + 1);
            if let Some(id) = span.through.filter(|id| is_due && ids.goes_past(id)) {
                let start = std::mem::replace(&mut start, Bound::Excluded(id.clone()));
                ranges.push(IdRange { start, end: Bound::Included(id) });
            }
        }
        ranges.push(IdRange { start, end: ids.end.clone() });
        Ok(ranges)
    }
}
