//! Cuts a sorted stream of rows at the leaves of the records that they will be compared with, so
//! that each comparison is a job of its own and reads at most one leaf of each tree.

use std::ops::Range;
use std::sync::Arc;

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

/// Some rows in order of id.
pub(crate) trait Ids: Default + Send + Sync + 'static {
    /// The rows, which need not have their bodies.
    fn ids(&self) -> &Rows;

    /// About how much memory each row takes.
    fn row_bytes(&self) -> usize;
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T: Send + Sync + 'static> Ids for Batch<T> {
    fn ids(&self) -> &Rows {
        &self.rows
    }

    fn row_bytes(&self) -> usize {
        self.rows.bytes() / self.rows.len().max(1)
    }
}

/// The rows at some positions of a batch, and the span that they are in.
type Job<B> = (Span, Arc<B>, Range<usize>);

struct Aligner<B, I> {
    records: Records,
    coverage: Coverage,
    batches: I,
    current: Arc<B>,
    taken: usize,
    /// The id after which the next span starts, if any. The outer option is empty after the last
    /// span.
    after: Option<Option<String>>,
}

impl<B: Ids, I: Iterator<Item = Result<B>>> Aligner<B, I> {
    fn next_job(&mut self, after: Option<String>) -> Result<Option<Job<B>>> {
        while self.taken == self.current.ids().len()
            && let Some(batch) = self.batches.next()
        {
            (self.current, self.taken) = (batch?.into(), 0);
        }
        let ids = self.current.ids();
        let mut span = match (self.coverage, ids.get(self.taken)) {
            (Coverage::Whole, _) => self.records.span_after(after)?,
            (Coverage::Sparse, Some(row)) => self.records.span_from(after, row.id)?,
            (Coverage::Sparse, None) => return Ok(None),
        };
        let end = ids.positions(None, span.through.as_deref()).end.max(self.taken);
        // The next batch may have more of the span's ids.
        if self.taken < end && end == ids.len() {
            span.through = ids.last().map(|row| row.id.into());
        }
        self.after = span.through.clone().map(Some);
        Ok(Some((span, self.current.clone(), std::mem::replace(&mut self.taken, end)..end)))
    }
}

impl Records {
    /// Runs `work` on every core over some positions of one of `batches` at a time, with the old
    /// records that those cover.
    pub(crate) fn align<B, U, I, W>(
        &self,
        batches: I,
        coverage: Coverage,
        work: W,
    ) -> impl Iterator<Item = Result<U>> + use<B, U, I, W>
    where
        B: Ids,
        U: Send + 'static,
        I: Iterator<Item = Result<B>>,
        W: Fn(&Records, Loaded, &B, Range<usize>) -> Result<U> + Send + Sync + 'static,
    {
        let (records, current) = (self.clone(), Arc::default());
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
        let bytes =
            |(span, batch, positions): &Job<B>| span.bytes() + batch.row_bytes() * positions.len();
        pipeline::try_map(jobs, bytes, move |(span, batch, positions)| {
            work(&records, records.load(span)?, &batch, positions)
        })
    }

    /// The same, for work on rows of text.
    pub(crate) fn compare<T, U, I, W>(
        &self,
        batches: I,
        coverage: Coverage,
        work: W,
    ) -> impl Iterator<Item = Result<U>> + use<T, U, I, W>
    where
        T: Clone + Send + Sync + 'static,
        U: Send + 'static,
        I: Iterator<Item = Result<Batch<T>>>,
        W: Fn(&Records, &Loaded, &Batch<T>) -> Result<U> + Send + Sync + 'static,
    {
        self.align(batches, coverage, move |records, loaded, all, positions| {
            let rows = positions.clone().filter_map(|at| all.rows.get(at)).collect();
            let batch = Batch { rows, extras: all.extras[positions].into() };
            let loaded =
                if coverage == Coverage::Sparse { loaded.only(&batch.rows) } else { loaded };
            work(records, &loaded, &batch)
        })
    }
}
