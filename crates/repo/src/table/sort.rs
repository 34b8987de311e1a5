//! Sorts any amount of input by type and id, in runs on disk once it outgrows its share of memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use attestory_formats::ReadOptions;
use attestory_store::pipeline;

use super::align::Batch;
use super::run::{Packing, RowSource, Run, scratch_error, sort_run, spill_run};
use super::sorted::Sorted;
use crate::model::Result;

/// One run of this size fills while the last is written out.
const RUN_BYTES: usize = 64 << 20;
/// So many runs are merged into one longer run, since a merge holds a batch of each.
const FAN_IN: usize = 512;
/// The first so many runs stay in memory, so most tables need no temporary file.
const HELD_RUNS: usize = 2;
/// Once there are so many runs those are written out too, since merging many needs their memory.
const MANY_RUNS: usize = 8;
/// Later runs are compressed on disk.
const PLAIN_RUNS: usize = 16;

/// The runs that have been sorted.
struct Runs {
    options: ReadOptions,
    fan_in: usize,
    count: usize,
    /// Each is a run of each type.
    held: Vec<BTreeMap<String, Run>>,
    /// Those that have been written out, the shortest first.
    tiers: Vec<Option<Tier>>,
}

/// Runs of about one length, in one temporary file that goes when they have been read.
struct Tier {
    file: Arc<Mutex<File>>,
    /// How many times a run of each type has been added.
    count: usize,
    runs: BTreeMap<String, Vec<Run>>,
}

impl Runs {
    fn add(&mut self, runs: impl Iterator<Item = (String, Run)>) -> io::Result<()> {
        self.count += 1;
        if self.count <= HELD_RUNS {
            self.held.push(runs.collect());
            return Ok(());
        }
        while let Some(held) = self.held.pop_if(|_| self.count >= MANY_RUNS) {
            self.write(0, &mut held.into_iter().map(Ok))?;
        }
        self.write(0, &mut runs.map(Ok))
    }

    fn take(&mut self, slug: &str) -> impl Iterator<Item = Run> {
        let held = self.held.iter_mut().filter_map(|runs| runs.remove(slug));
        held.chain(self.tiers.iter_mut().flatten().filter_map(|it| it.runs.remove(slug)).flatten())
    }

    /// Writes a run of each type. A tier that this fills is merged into the next.
    fn write(
        &mut self,
        level: usize,
        runs: &mut dyn Iterator<Item = io::Result<(String, Run)>>,
    ) -> io::Result<()> {
        self.tiers.resize_with(self.tiers.len().max(level + 1), || None);
        let mut tier = match self.tiers[level].take() {
            Some(tier) => tier,
            None => Tier {
                file: Arc::new(self.options.scratch_file()?.into()),
                count: 0,
                runs: BTreeMap::new(),
            },
        };
        let packing = if self.count < PLAIN_RUNS { Packing::Plain } else { Packing::Lz4 };
        for run in runs {
            let (slug, run) = run?;
            tier.runs.entry(slug).or_default().push(spill_run(run, &tier.file, packing)?);
        }
        tier.count += 1;
        if tier.count < self.fan_in {
            self.tiers[level] = Some(tier);
            return Ok(());
        }
        let merge = |(slug, runs)| Ok((slug, Sorted::new(runs)?.into_run()));
        self.write(level + 1, &mut tier.runs.into_iter().map(merge))
    }
}

pub(crate) struct Sorter {
    run_bytes: usize,
    waiting: BTreeMap<String, Vec<Batch<RowSource>>>,
    waiting_bytes: usize,
    count: u64,
    runs: Arc<Mutex<Runs>>,
    spilling: Option<JoinHandle<io::Result<()>>>,
}

fn lock(runs: &Mutex<Runs>) -> std::sync::MutexGuard<'_, Runs> {
    runs.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Sorter {
    pub(crate) fn new(options: ReadOptions) -> Self {
        let runs = Arc::new(Mutex::new(Runs {
            options,
            fan_in: FAN_IN,
            count: 0,
            held: Vec::new(),
            tiers: Vec::new(),
        }));
        let waiting = BTreeMap::new();
        Self { run_bytes: RUN_BYTES, waiting, waiting_bytes: 0, count: 0, runs, spilling: None }
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn push(&mut self, slug: String, batch: Batch<RowSource>) -> Result<()> {
        self.count += batch.rows.len() as u64;
        // With each row's source and its sort key.
        self.waiting_bytes += batch.rows.bytes() + 40 * batch.rows.len() + 256;
        self.waiting.entry(slug).or_default().push(batch);
        if self.waiting_bytes > self.run_bytes {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        self.finish_spilling()?;
        let (waiting, runs) = (std::mem::take(&mut self.waiting), self.runs.clone());
        let sort = |(slug, batches)| (slug, sort_run(batches));
        let spill = move || lock(&runs).add(waiting.into_iter().map(sort));
        self.spilling = Some(thread::Builder::new().spawn(spill).map_err(scratch_error)?);
        self.waiting_bytes = 0;
        Ok(())
    }

    fn finish_spilling(&mut self) -> Result<()> {
        let Some(thread) = self.spilling.take() else { return Ok(()) };
        pipeline::join(thread)?.map_err(scratch_error)
    }

    /// The rows of one type.
    pub(crate) fn take(&mut self, slug: &str) -> Result<Sorted> {
        let last = sort_run(self.waiting.remove(slug).unwrap_or_default());
        self.finish_spilling()?;
        Sorted::new(lock(&self.runs).take(slug).chain([last])).map_err(scratch_error)
    }
}

impl Drop for Sorter {
    /// No thread outlives the work that started it.
    fn drop(&mut self) {
        let _ = self.finish_spilling();
    }
}

#[cfg(test)]
mod tests {
    use attestory_store::Row;

    use super::*;

    /// No input that a test can afford reaches the real size of a run.
    #[test]
    fn runs_on_disk_merge_into_the_order_of_a_plain_sort() {
        let mut sorter = Sorter::new(ReadOptions::default());
        (sorter.run_bytes, lock(&sorter.runs).fan_in) = (200_000, 3);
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
        assert_eq!(lock(&sorter.runs).tiers.len(), 3);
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
