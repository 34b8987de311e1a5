//! A run: rows sorted in memory, and kept there or written to a temporary file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use attestory_store::{Row, Rows};

use super::align::Batch;
use crate::model::Error;

/// Small, since a merge holds one batch of each run.
pub(super) const BATCH_BYTES: usize = 128 << 10;
/// So many rows are touched before any is copied, so that their cache misses overlap.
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

/// Where a row is among some batches. Finding its text takes no other reading of memory.
struct Entry {
    /// The eight bytes of its id after those that all ids share. They settle most comparisons.
    prefix: u64,
    source: RowSource,
    batch: u32,
    start: u32,
    body: u32,
    end: u32,
}

impl Entry {
    #[inline]
    fn row<'a>(&self, batches: &'a [Rows]) -> Row<'a> {
        let text = batches[self.batch as usize].text();
        let [start, body, end] = [self.start, self.body, self.end].map(|it| it as usize);
        Row::new(&text[start..body], &text[body..end])
    }

    /// Reads a byte of each cache line that the row is on.
    #[inline]
    fn touch(&self, batches: &[Rows]) -> u8 {
        let bytes =
            &batches[self.batch as usize].text().as_bytes()[self.start as usize..self.end as usize];
        bytes.chunks(CACHE_LINE).fold(*bytes.last().unwrap_or(&0), |sum, line| sum ^ line[0])
    }
}

fn entries(batches: &[Batch<RowSource>]) -> Vec<Entry> {
    let ids = || batches.iter().flat_map(|batch| batch.rows.iter()).map(|row| row.id.as_bytes());
    let first = ids().next().unwrap_or_default();
    let shared = ids().fold(first.len(), |shared, id| {
        first[..shared].iter().zip(id).take_while(|(a, b)| a == b).count()
    });
    let mut entries = Vec::with_capacity(batches.iter().map(|batch| batch.rows.len()).sum());
    for (rows, batch) in batches.iter().zip(0..) {
        // A batch's rows were pushed, so they lie end to end in its text.
        let mut start = 0;
        for (row, &source) in rows.iter() {
            let prefix = u64::from_be_bytes(first_bytes(&row.id.as_bytes()[shared..]));
            let body = start + row.id.len() as u32;
            let end = body + row.body.len() as u32;
            entries.push(Entry { prefix, source, batch, start, body, end });
            start = end;
        }
    }
    entries
}

/// The start of `bytes`, filled out with zeros.
#[inline]
pub(super) fn first_bytes<const COUNT: usize>(bytes: &[u8]) -> [u8; COUNT] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut first = [0; COUNT];
        first[..bytes.len()].copy_from_slice(bytes);
        first
    })
}

/// Sorts rows by id, and equal ids in the order given.
pub(super) fn sort_run(batches: Vec<Batch<RowSource>>) -> Run {
    let mut order = entries(&batches);
    let batches = Vec::from_iter(batches.into_iter().map(|batch| batch.rows));
    order.sort_unstable_by_key(|entry| entry.prefix);
    for ties in order.chunk_by_mut(|a, b| a.prefix == b.prefix).filter(|ties| ties.len() > 1) {
        ties.sort_unstable_by_key(|entry| (entry.row(&batches).id, entry.batch, entry.start));
    }

    let mut order = order.into_iter();
    Box::new(std::iter::from_fn(move || {
        let mut sorted = Batch::with_capacity(BATCH_BYTES + (16 << 10));
        while sorted.rows.text().len() < BATCH_BYTES && order.len() > 0 {
            let next = order.as_slice().iter().take(LOOKAHEAD);
            std::hint::black_box(next.fold(0, |sum, entry| sum ^ entry.touch(&batches)));
            for entry in order.by_ref().take(LOOKAHEAD) {
                sorted.push(entry.row(&batches), entry.source);
            }
        }
        (!sorted.rows.is_empty()).then_some(Ok(sorted))
    }))
}

/// Whether a run is compressed on disk. That costs a tenth of an import's time, and halves its
/// temporary files, which pays once they no longer fit in the system's cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    Plain,
    Lz4,
}

/// A batch in a temporary file: each row's two lengths and source, and then the text.
struct Spilled {
    rows: usize,
    stored_bytes: usize,
}

/// Appends a run to `file`, and gives a run that reads it back.
pub(super) fn spill_run(run: Run, file: &Arc<Mutex<File>>, packing: Packing) -> io::Result<Run> {
    let mut out = file.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut offset, mut batches) = (out.seek(SeekFrom::End(0))?, Vec::new());
    for batch in run {
        let batch = batch?;
        let numbers = batch.iter().flat_map(|(row, source)| {
            [(row.id.len() as u64) << 32 | row.body.len() as u64, source.0]
        });
        let (numbers, text) =
            (Vec::from_iter(numbers.flat_map(u64::to_le_bytes)), batch.rows.text().as_bytes());
        let text: Cow<'_, [u8]> = match packing {
            Packing::Plain => text.into(),
            Packing::Lz4 => lz4_flex::compress_prepend_size(text).into(),
        };
        out.write_all(&numbers).and_then(|()| out.write_all(&text))?;
        batches.push(Spilled { rows: batch.rows.len(), stored_bytes: numbers.len() + text.len() });
    }
    let file = file.clone();
    Ok(Box::new(batches.into_iter().map(move |Spilled { rows, stored_bytes }| {
        let mut bytes = vec![0; stored_bytes];
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        offset += stored_bytes as u64;
        decode(&bytes, rows, packing)
            .ok_or_else(|| io::Error::other("it did not read back as it was written"))
    })))
}

fn decode(bytes: &[u8], count: usize, packing: Packing) -> Option<Batch<RowSource>> {
    let (numbers, text) = bytes.split_at_checked(16 * count)?;
    let text: Cow<'_, [u8]> = match packing {
        Packing::Plain => text.into(),
        Packing::Lz4 => lz4_flex::decompress_size_prepended(text).ok()?.into(),
    };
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
    let rows = Rows::from_text(simdutf8::basic::from_utf8(&text).ok()?.into(), lengths)?;
    Some(Batch { rows, extras: pairs().map(|[_, source]| RowSource(source)).collect() })
}
