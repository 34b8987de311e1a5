//! Sorts any amount of input by type and id, in runs on disk once it outgrows its share of memory.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use attestory_formats::ReadOptions;
use attestory_store::{Row, pipeline};

use super::align::Batch;
use super::run::{RowSource, Run, sort_run, spill_run};
use crate::model::{Error, Result};

/// One run of this size fills while the last is written out.
const RUN_BYTES: usize = 64 << 20;

type RunsByType = Vec<(String, Run)>;

fn scratch_error(error: io::Error) -> Error {
    Error::io("a temporary file")(error)
}

pub(crate) struct Sorter {
    options: ReadOptions,
    run_bytes: usize,
    waiting: BTreeMap<String, Vec<Batch<RowSource>>>,
    waiting_bytes: usize,
    count: u64,
    file: Option<Arc<Mutex<File>>>,
    spilling: Option<JoinHandle<io::Result<RunsByType>>>,
    spilled: BTreeMap<String, Vec<Run>>,
}

impl Sorter {
    pub(crate) fn new(options: ReadOptions) -> Self {
        let (waiting, spilled) = Default::default();
        Self {
            options,
            run_bytes: RUN_BYTES,
            waiting,
            waiting_bytes: 0,
            count: 0,
            file: None,
            spilling: None,
            spilled,
        }
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn push(&mut self, slug: String, batch: Batch<RowSource>) -> Result<()> {
        self.count += batch.rows.len() as u64;
        // With each row's source and its sort key.
        self.waiting_bytes += batch.rows.bytes() + 24 * batch.rows.len() + 256;
        self.waiting.entry(slug).or_default().push(batch);
        if self.waiting_bytes > self.run_bytes {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        self.finish_spilling()?;
        let file = match &self.file {
            Some(file) => file.clone(),
            None => self
                .file
                .insert(Arc::new(Mutex::new(self.options.scratch_file().map_err(scratch_error)?)))
                .clone(),
        };
        let waiting = std::mem::take(&mut self.waiting);
        let spill_all = move || {
            waiting
                .into_iter()
                .map(|(slug, batches)| Ok((slug, spill_run(sort_run(batches), &file)?)))
                .collect()
        };
        (self.spilling, self.waiting_bytes) =
            (Some(thread::Builder::new().spawn(spill_all).map_err(scratch_error)?), 0);
        Ok(())
    }

    fn finish_spilling(&mut self) -> Result<()> {
        let Some(thread) = self.spilling.take() else { return Ok(()) };
        for (slug, run) in pipeline::join(thread)?.map_err(scratch_error)? {
            self.spilled.entry(slug).or_default().push(run);
        }
        Ok(())
    }

    /// The rows of one type.
    pub(crate) fn take(&mut self, slug: &str) -> Result<Sorted> {
        let last = sort_run(self.waiting.remove(slug).unwrap_or_default());
        self.finish_spilling()?;
        let mut heap = BinaryHeap::new();
        for mut run in self.spilled.remove(slug).into_iter().flatten().chain([last]) {
            heap.extend(run.next().transpose().map_err(scratch_error)?.map(|batch| {
                Box::new(Cursor { prefix: prefix(&batch, 0), batch, position: 0, run })
            }));
        }
        Ok(Sorted(heap))
    }
}

impl Drop for Sorter {
    /// No thread outlives the work that started it.
    fn drop(&mut self) {
        let _ = self.finish_spilling();
    }
}

/// Rows in order of id, and of source where ids are equal.
pub(crate) struct Sorted(BinaryHeap<Box<Cursor>>);

impl Sorted {
    #[inline]
    pub(crate) fn peek(&self) -> Option<(Row<'_>, RowSource)> {
        self.0.peek()?.current()
    }

    #[inline]
    pub(crate) fn advance(&mut self) -> Result<()> {
        let Some(mut first) = self.0.peek_mut() else { return Ok(()) };
        first.position += 1;
        if first.position == first.batch.rows.len() {
            match first.run.next().transpose().map_err(scratch_error)? {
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
    let (id, mut bytes) = (batch.rows.get(position).map_or("", |row| row.id).as_bytes(), [0; 16]);
    match id.first_chunk() {
        Some(first) => bytes = *first,
        None => bytes[..id.len()].copy_from_slice(id),
    }
    u128::from_be_bytes(bytes)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// No input that a test can afford reaches the real size of a run.
    #[test]
    fn runs_on_disk_merge_into_the_order_of_a_plain_sort() {
        let mut sorter = Sorter::new(ReadOptions::default());
        sorter.run_bytes = 300_000;
        let mut expected = BTreeMap::<_, Vec<_>>::new();
        for first_line in (0..60_000_u64).step_by(500) {
            let (slug, mut batch) =
                (["a", "b"][first_line as usize / 500 % 2], Batch::with_capacity(0));
            for line in first_line..first_line + 500 {
                let id = format!(
                    "é/{}{}",
                    ["", "long shared prefix "][line as usize % 2],
                    line * 7919 % 20_011
                );
                batch.push(Row::new(&id, &line.to_string()), RowSource::new(1, line, Some(true)));
                expected.entry(slug).or_default().push((id, line));
            }
            sorter.push(slug.into(), batch).unwrap();
        }
        assert!(sorter.spilled["a"].len() > 5);
        for (slug, mut rows) in expected {
            rows.sort();
            let mut sorted = sorter.take(slug).unwrap();
            for (id, line) in rows {
                let (row, source) = sorted.peek().unwrap();
                assert_eq!(
                    (row, source.line(), source.input(), source.private()),
                    (Row::new(&id, &line.to_string()), line, 1, Some(true))
                );
                sorted.advance().unwrap();
            }
            assert!(sorted.peek().is_none());
        }
    }
}
