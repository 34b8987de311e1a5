//! Sorts any amount of input by type and id, in temporary files once it outgrows its share of memory.
//!
//! Rows come in blocks that are sorted already. Samples of their ids cut them all into ranges, and each
//! range is merged by itself on any core. So no step on one thread goes through the rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_formats::ReadOptions;
use attestory_store::pipeline;

use super::block::{Block, SAMPLE_BYTES, SortKey, scratch_error};
use super::sorted::{Sorted, Unsorted};
use crate::model::Result;

/// Rows stay in memory until they take so much, so most tables need no temporary file.
const MEMORY_BYTES: usize = 160 << 20;
/// So many spills are merged into one, since a merge holds a block of each.
const FAN_IN: usize = 256;
/// A range has about so many bytes, or more if its rows are wide.
const RANGE_BYTES: usize = 4 << 20;
const MAX_RANGE_BYTES: usize = 8 << 20;

/// Blocks by type.
type Blocks = BTreeMap<String, Vec<Block>>;

pub(crate) struct Sorter {
    options: ReadOptions,
    memory_bytes: usize,
    fan_in: usize,
    count: u64,
    /// The blocks that are in memory, each with its type and its size.
    held: Vec<(String, Block, usize)>,
    held_bytes: usize,
    spilled_bytes: usize,
    /// The blocks that are in files, with the count of their spills. Each tier's spills are longer than the last's.
    tiers: Vec<(Blocks, usize)>,
}

impl Sorter {
    pub(crate) fn new(options: ReadOptions) -> Self {
        let (count, held, held_bytes, spilled_bytes, tiers) = Default::default();
        Self {
            options,
            memory_bytes: MEMORY_BYTES,
            fan_in: FAN_IN,
            count,
            held,
            held_bytes,
            spilled_bytes,
            tiers,
        }
    }

    /// The same, with room for so many more bytes in memory.
    pub(crate) fn with_more_memory(self, bytes: usize) -> Self {
        Self { memory_bytes: self.memory_bytes.saturating_add(bytes), ..self }
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn push(&mut self, slug: String, rows: Sorted) -> Result<()> {
        self.count += rows.len() as u64;
        let bytes = rows.bytes() + 256;
        let Some(block) = Block::new(rows) else { return Ok(()) };
        self.held_bytes += bytes;
        self.held.push((slug, block, bytes));
        // The first spills are small, so that a table which nearly fits pays only for what does not.
        if self.held_bytes > self.memory_bytes {
            self.spill_held(self.spilled_bytes.max(self.memory_bytes / 5))
        } else {
            Ok(())
        }
    }

    /// Spills the newest blocks, until those have so many bytes.
    fn spill_held(&mut self, bytes: usize) -> Result<()> {
        let (mut blocks, left) = (Blocks::new(), self.held_bytes.saturating_sub(bytes));
        while self.held_bytes > left
            && let Some((slug, block, size)) = self.held.pop()
        {
            (self.held_bytes, self.spilled_bytes) =
                (self.held_bytes - size, self.spilled_bytes + size);
            blocks.entry(slug).or_default().push(block);
        }
        self.spill(blocks, 0)
    }

    /// Merges blocks into a file of a tier. A tier that this fills is merged into the next.
    fn spill(&mut self, blocks: Blocks, level: usize) -> Result<()> {
        let file = Arc::new(self.options.scratch_file().map_err(scratch_error)?);
        self.tiers.resize_with(self.tiers.len().max(level + 1), Default::default);
        let (tier, spills) = &mut self.tiers[level];
        for (slug, blocks) in blocks {
            let written = tier.entry(slug).or_default();
            for packed in merge(blocks, Block::pack) {
                packed?
                    .into_iter()
                    .try_for_each(|it| it.write(&file).map(|block| written.push(block)))?;
            }
        }
        *spills += 1;
        if *spills < self.fan_in {
            return Ok(());
        }
        let (full, _) = std::mem::take(&mut self.tiers[level]);
        self.spill(full, level + 1)
    }

    /// The rows of one type, in order.
    pub(crate) fn take(
        &mut self,
        slug: &str,
    ) -> Result<impl Iterator<Item = Result<Sorted>> + Send + use<>> {
        // Reading spilled blocks back needs memory. Once most rows have spilled, spilling the rest adds little time.
        if self.spilled_bytes > 2 * self.memory_bytes && self.held_bytes > 0 {
            self.spill_held(self.held_bytes)?;
        }
        let held = self.held.extract_if(.., |(own, ..)| own == slug).map(|(_, block, size)| {
            self.held_bytes -= size;
            block
        });
        let spilled = self.tiers.iter_mut().filter_map(|(blocks, _)| blocks.remove(slug)).flatten();
        Ok(merge(spilled.chain(held).collect(), Ok))
    }
}

/// The rows above one key and up to another, and the blocks that may have any. `None` is no bound.
struct KeyRange {
    after: Option<SortKey>,
    through: Option<SortKey>,
    blocks: Vec<Arc<Block>>,
}

impl KeyRange {
    fn merge(&self) -> Result<Sorted> {
        let mut parts = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            let rows = block.rows()?;
            let start = self.after.as_ref().map_or(0, |key| rows.count_through(key));
            let end = self.through.as_ref().map_or(rows.len(), |key| rows.count_through(key));
            parts.push((rows, start..end));
        }
        let count = parts.iter().map(|(_, positions)| positions.len()).sum();
        let mut all = Unsorted::with_capacity(count, 16 * count);
        for (rows, positions) in &parts {
            rows.rows(positions.clone()).for_each(|(id, body, source)| all.push(id, body, source));
        }
        Ok(all.sort())
    }
}

/// Merges blocks a range at a time, and runs `work` over the rows of each, on every core.
fn merge<T: Send + 'static>(
    mut blocks: Vec<Block>,
    work: fn(Sorted) -> Result<T>,
) -> impl Iterator<Item = Result<T>> + Send {
    let row_bytes = blocks.first().map_or(0, |block| block.row_bytes);
    let range_bytes = (1024 * row_bytes).clamp(RANGE_BYTES, MAX_RANGE_BYTES);
    let mut samples =
        Vec::from_iter(blocks.iter_mut().flat_map(|it| std::mem::take(&mut it.samples)));
    samples.sort();
    let step = range_bytes / SAMPLE_BYTES;
    let ends = Vec::from_iter(samples.into_iter().skip(step).step_by(step).map(Some).chain([None]));
    blocks.sort_by(|a, b| a.first.cmp(&b.first));

    let (mut waiting, mut open, mut after) =
        (blocks.into_iter().peekable(), Vec::<Arc<Block>>::new(), None);
    let ranges = ends.into_iter().map(move |through: Option<SortKey>| {
        open.retain(|block| Some(&block.last) > after.as_ref());
        let has_begun = |block: &Block| through.as_ref().is_none_or(|end| block.first <= *end);
        open.extend(std::iter::from_fn(|| waiting.next_if(has_begun)).map(Arc::new));
        let blocks = if through.is_some() { open.clone() } else { std::mem::take(&mut open) };
        Ok(KeyRange { after: std::mem::replace(&mut after, through.clone()), through, blocks })
    });
    pipeline::try_map(ranges, move |_| 2 * range_bytes, move |range| work(range.merge()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::RowSource;

    /// No input that a test can afford outgrows the real share of memory.
    #[test]
    fn spilled_rows_merge_into_the_order_of_a_plain_sort() {
        let mut sorter = Sorter::new(ReadOptions::default());
        (sorter.memory_bytes, sorter.fan_in) = (2_000_000, 3);
        let mut expected = BTreeMap::<_, Vec<_>>::new();
        for first_line in (0..120_000_u64).step_by(500) {
            let (slug, mut rows) = (["a", "b"][first_line as usize / 500 % 2], Unsorted::default());
            for line in first_line..first_line + 500 {
                let start = ["", "long shared prefix ", "\0"][line as usize % 3];
                // A quarter of the rows have one id, so that ranges must end among them.
                let id =
                    format!("é/{start}{}", if line % 4 == 0 { 7 } else { line * 7919 % 20_011 });
                let body = match line % 7 {
                    0 => line.to_string(),
                    _ => format!(r#"{{"line":{line},"text":"{id:>260}"}}"#).replace('\0', ""),
                };
                let source = RowSource::new(1, line, Some(true));
                rows.push(&id, body.as_str().into(), source);
                expected.entry(slug).or_default().push((id, source, body));
            }
            sorter.push(slug.into(), rows.sort()).unwrap();
        }
        assert_eq!(sorter.tiers.len(), 3);
        for (slug, mut rows) in expected {
            rows.sort();
            let ranges = sorter.take(slug).unwrap().collect::<Result<Vec<_>>>().unwrap();
            assert!(ranges.len() > 2);
            let sorted = ranges.iter().flat_map(Sorted::iter);
            assert!(
                sorted.map(|(id, body, source)| (id.into(), source, body.text().into())).eq(rows)
            );
        }
    }
}
