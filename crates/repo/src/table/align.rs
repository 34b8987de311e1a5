//! Cuts a sorted stream of rows at the leaves of the records that they will be compared with, so
//! that each comparison is a job of its own and reads at most one leaf of each tree.

use attestory_store::{Row, Rows, pipeline};

use super::records::{Loaded, Records, Span};
use crate::model::Result;

pub(crate) const BATCH_BYTES: usize = 512 << 10;

/// Rows in order of id, and one extra value for each.
#[derive(Clone, Debug)]
pub(crate) struct Batch<T> {
    pub(crate) rows: Rows,
    pub(crate) extras: Vec<T>,
}

impl<T> Batch<T> {
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        Self { rows: Rows::with_capacity(bytes), extras: Vec::new() }
    }

    #[inline]
    pub(crate) fn push(&mut self, row: Row<'_>, extra: T) {
        self.rows.push(row);
        self.extras.push(extra);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Row<'_>, &T)> {
        self.rows.iter().zip(&self.extras)
    }
}

/// Gathers ids into batches. Each item is an id, its extra value, and that value's size in bytes.
pub(crate) fn batches<T>(
    mut items: impl Iterator<Item = Result<(String, T, usize)>>,
) -> impl Iterator<Item = Result<Batch<T>>> {
    std::iter::from_fn(move || {
        let (mut batch, mut bytes) = (Batch::with_capacity(0), 0);
        while bytes < BATCH_BYTES
            && let Some(item) = items.next()
        {
            let (id, extra, size) = match item {
                Ok(item) => item,
                Err(error) => return Some(Err(error)),
            };
            batch.push(Row::absent(&id), extra);
            bytes += id.len() + size;
        }
        (bytes > 0).then_some(Ok(batch))
    })
}

/// Which of the old records a stream of rows replaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// All of them, so every leaf is visited.
    Whole,
    /// Only those with its ids.
    Sparse,
}

struct Aligner<T, I> {
    records: Records,
    coverage: Coverage,
    batches: I,
    current: Batch<T>,
    taken: usize,
    /// The id after which the next span starts, if any. The outer option is empty after the last
    /// span.
    after: Option<Option<String>>,
}

impl<T: Clone, I: Iterator<Item = Result<Batch<T>>>> Aligner<T, I> {
    /// Makes sure that `current` has a row left, unless the stream has ended.
    fn refill(&mut self) -> Result<bool> {
        while self.taken == self.current.rows.len() {
            let Some(batch) = self.batches.next() else { return Ok(false) };
            (self.current, self.taken) = (batch?, 0);
        }
        Ok(true)
    }

    fn next_job(&mut self, after: Option<String>) -> Result<Option<(Span, Batch<T>)>> {
        self.refill()?;
        let mut span = match (self.coverage, self.current.rows.get(self.taken)) {
            (Coverage::Whole, _) => self.records.span_after(after)?,
            (Coverage::Sparse, Some(row)) => self.records.span_from(after, row.id)?,
            (Coverage::Sparse, None) => return Ok(None),
        };
        let is_within =
            |row: &Row<'_>| span.through.as_deref().is_none_or(|through| row.id <= through);
        let mut batch = Batch::with_capacity(0);
        if self.taken == 0 && self.current.rows.last().is_some_and(|row| is_within(&row)) {
            std::mem::swap(&mut batch, &mut self.current);
        } else if self.coverage == Coverage::Whole {
            batch = Batch::with_capacity(span.bytes().min(BATCH_BYTES));
        }
        while batch.rows.bytes() < BATCH_BYTES
            && self.refill()?
            && let Some(row) = self.current.rows.get(self.taken).filter(is_within)
        {
            batch.push(row, self.current.extras[self.taken].clone());
            self.taken += 1;
        }
        if batch.rows.bytes() >= BATCH_BYTES {
            span.through = batch.rows.last().map(|row| row.id.into());
        }
        self.after = span.through.clone().map(Some);
        Ok(Some((span, batch)))
    }
}

impl Records {
    /// Runs `work` on every core over the rows of `batches` and the old records that they cover.
    pub(crate) fn compare<T, U, I, W>(
        &self,
        batches: I,
        coverage: Coverage,
        work: W,
    ) -> impl Iterator<Item = Result<U>> + use<T, U, I, W>
    where
        T: Clone + Send + 'static,
        U: Send + 'static,
        I: Iterator<Item = Result<Batch<T>>>,
        W: Fn(&Records, &Loaded, &Batch<T>) -> Result<U> + Send + Sync + 'static,
    {
        let (records, current) = (self.clone(), Batch::with_capacity(0));
        let mut aligner = Aligner {
            records: self.clone(),
            coverage,
            batches,
            current,
            taken: 0,
            after: Some(None),
        };
        let jobs = std::iter::from_fn(move || {
            aligner.after.take().and_then(|after| aligner.next_job(after).transpose())
        });
        let bytes = |(span, batch): &(Span, Batch<T>)| span.bytes() + 2 * batch.rows.bytes();
        pipeline::try_map(jobs, bytes, move |(span, batch)| {
            let loaded = records.load(span)?;
            let loaded =
                if coverage == Coverage::Sparse { loaded.only(&batch.rows) } else { loaded };
            work(&records, &loaded, &batch)
        })
    }
}
