//! Merges sorted runs.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;

use attestory_store::Row;

use super::align::Batch;
use super::run::{BATCH_BYTES, RowSource, Run, first_bytes, scratch_error};
use crate::model::Result;

/// Rows in order of id, and of source where ids are equal.
pub(crate) struct Sorted(BinaryHeap<Box<Cursor>>);

impl Sorted {
    pub(super) fn new(runs: impl IntoIterator<Item = Run>) -> io::Result<Self> {
        let mut heap = BinaryHeap::new();
        for mut run in runs {
            heap.extend(run.next().transpose()?.map(|batch| {
                Box::new(Cursor { prefix: prefix(&batch, 0), batch, position: 0, run })
            }));
        }
        Ok(Self(heap))
    }

    /// The rows as one run.
    pub(super) fn into_run(mut self) -> Run {
        Box::new(std::iter::from_fn(move || {
            let mut batch = Batch::with_capacity(BATCH_BYTES);
            while batch.rows.text().len() < BATCH_BYTES
                && let Some((row, source)) = self.peek()
            {
                batch.push(row, source);
                if let Err(error) = self.step() {
                    return Some(Err(error));
                }
            }
            (!batch.rows.is_empty()).then_some(Ok(batch))
        }))
    }

    #[inline]
    pub(crate) fn peek(&self) -> Option<(Row<'_>, RowSource)> {
        self.0.peek()?.current()
    }

    #[inline]
    pub(crate) fn advance(&mut self) -> Result<()> {
        self.step().map_err(scratch_error)
    }

    #[inline]
    fn step(&mut self) -> io::Result<()> {
        let Some(mut first) = self.0.peek_mut() else { return Ok(()) };
        first.position += 1;
        if first.position == first.batch.rows.len() {
            match first.run.next().transpose()? {
                Some(batch) => (first.batch, first.position) = (batch, 0),
                None => {
                    PeekMut::pop(first);
                    return Ok(());
                }
            }
        }
        first.prefix = prefix(&first.batch, first.position);
        Ok(())
    }
}

/// The first 16 bytes of a row's id, as a number that sorts as they do.
#[inline]
fn prefix(batch: &Batch<RowSource>, position: usize) -> u128 {
    let id = batch.rows.get(position).map_or("", |row| row.id);
    u128::from_be_bytes(first_bytes(id.as_bytes()))
}

struct Cursor {
    /// The start of the current id. It settles most comparisons, and a merge of many runs makes
    /// about ten for each row.
    prefix: u128,
    batch: Batch<RowSource>,
    position: usize,
    run: Run,
}

impl Cursor {
    #[inline]
    fn current(&self) -> Option<(Row<'_>, RowSource)> {
        Some((self.batch.rows.get(self.position)?, self.batch.extras[self.position]))
    }
}

impl Ord for Cursor {
    /// Reversed, since the heap gives its greatest.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.prefix.cmp(&self.prefix).then_with(|| {
            let [own, other] =
                [self, other].map(|cursor| cursor.current().map(|(row, source)| (row.id, source)));
            other.cmp(&own)
        })
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}
