//! A run: rows sorted in memory, and kept there or written to a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use attestory_store::Rows;

use super::align::Batch;
use crate::model::Error;

/// Small, since a merge holds one batch of each run.
pub(super) const BATCH_BYTES: usize = 128 << 10;
/// So many rows are found and touched before any is copied, so that their cache misses overlap.
const LOOKAHEAD: usize = 32;
const CACHE_LINE: usize = 64;

/// Where a row came from and what it said of its privacy. Sources sort in the order of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowSource(u64);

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

pub(super) type Run = Box<dyn Iterator<Item = io::Result<Batch<RowSource>>> + Send>;

pub(super) fn scratch_error(error: io::Error) -> Error {
    Error::io("a temporary file")(error)
}

/// Sorts rows by id, and equal ids in the order given.
pub(super) fn sort_run(batches: Vec<Batch<RowSource>>) -> Run {
    let ids = || batches.iter().flat_map(|batch| batch.rows.iter()).map(|row| row.id.as_bytes());
    // Most comparisons are settled by the eight bytes after what all ids share.
    let first = ids().next().unwrap_or_default();
    let shared = ids().fold(first.len(), |shared, id| {
        first[..shared].iter().zip(id).take_while(|(a, b)| a == b).count()
    });
    let mut order = Vec::with_capacity(batches.iter().map(|batch| batch.rows.len()).sum());
    for (batch, number) in batches.iter().zip(0_u32..) {
        for (row, position) in batch.rows.iter().zip(0_u32..) {
            let (rest, mut prefix) = (&row.id.as_bytes()[shared..], [0; 8]);
            prefix[..rest.len().min(8)].copy_from_slice(&rest[..rest.len().min(8)]);
            order.push((u64::from_be_bytes(prefix), number, position));
        }
    }
    order.sort_unstable_by_key(|key| key.0);
    for ties in order.chunk_by_mut(|a, b| a.0 == b.0).filter(|ties| ties.len() > 1) {
        ties.sort_unstable_by_key(|&(_, number, position)| {
            (
                batches[number as usize].rows.get(position as usize).map(|row| row.id),
                number,
                position,
            )
        });
    }

    let mut order = order.into_iter();
    Box::new(std::iter::from_fn(move || {
        let mut sorted = Batch::with_capacity(BATCH_BYTES + (16 << 10));
        let mut found = Vec::with_capacity(LOOKAHEAD);
        while sorted.rows.text().len() < BATCH_BYTES && order.len() > 0 {
            for (_, number, position) in order.by_ref().take(LOOKAHEAD) {
                let batch = &batches[number as usize];
                found.push((batch.rows.get(position as usize)?, batch.extras[position as usize]));
            }
            let lines = found.iter().flat_map(|(row, _)| row.body.as_bytes().iter().step_by(CACHE_LINE));
            std::hint::black_box(lines.fold(0, |sum, byte| sum ^ byte));
            found.drain(..).for_each(|(row, source)| sorted.push(row, source));
        }
        (!sorted.rows.is_empty()).then_some(Ok(sorted))
    }))
}

/// Appends a run to `file`, and gives a run that reads it back.
///
/// A batch is each row's two lengths and source, and then the text.
pub(super) fn spill_run(run: Run, file: &Arc<Mutex<File>>) -> io::Result<Run> {
    let mut out = file.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut offset, mut sizes) = (out.seek(SeekFrom::End(0))?, Vec::new());
    for batch in run {
        let batch = batch?;
        let numbers = batch.iter().flat_map(|(row, source)| {
            [(row.id.len() as u64) << 32 | row.body.len() as u64, source.0]
        });
        out.write_all(&Vec::from_iter(numbers.flat_map(u64::to_le_bytes)))?;
        out.write_all(batch.rows.text().as_bytes())?;
        sizes.push((batch.rows.len(), batch.rows.text().len()));
    }
    let (file, mut bytes) = (file.clone(), Vec::new());
    Ok(Box::new(sizes.into_iter().map(move |(count, length)| {
        bytes.resize(16 * count + length, 0);
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        offset += bytes.len() as u64;
        decode(&bytes, count)
            .ok_or_else(|| io::Error::other("it did not read back as it was written"))
    })))
}

fn decode(bytes: &[u8], count: usize) -> Option<Batch<RowSource>> {
    let (numbers, text) = bytes.split_at(16 * count);
    let pairs = || {
        numbers
            .as_chunks::<8>()
            .0
            .as_chunks::<2>()
            .0
            .iter()
            .map(|pair| pair.map(u64::from_le_bytes))
    };
    let lengths = pairs().map(|[lengths, _]| ((lengths >> 32) as u32, lengths as u32));
    let rows = Rows::from_text(simdutf8::basic::from_utf8(text).ok()?.into(), lengths)?;
    Some(Batch { rows, extras: pairs().map(|[_, source]| RowSource(source)).collect() })
}
