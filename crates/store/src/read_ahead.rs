//! Turns many small reads of immutable files into few requests.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

use crate::storage::{Fetched, Storage};
use crate::{Error, Result};

/// Chunks are aligned, and grow from 128 KiB to 4 MiB while reads stay close together. One is at
/// most an eighth of what those reads have covered, so a reader of one range wastes little.
const CHUNK_BITS: std::ops::RangeInclusive<u32> = 17..=22;
/// The size class of a whole file.
const WHOLE: u32 = 63;
const CACHE_BYTES: u64 = 96 << 20;

/// Something whose size in memory counts against a cache's capacity.
pub(crate) trait Weigh {
    fn bytes(&self) -> usize;
}

impl Weigh for Vec<u8> {
    fn bytes(&self) -> usize {
        self.len()
    }
}

#[derive(Clone)]
pub(crate) struct ByBytes;

impl<K, V: Weigh> Weighter<K, Arc<V>> for ByBytes {
    fn weight(&self, _: &K, value: &Arc<V>) -> u64 {
        value.bytes() as u64 + 128
    }
}

pub(crate) type SizedCache<K, V> = Cache<K, Arc<V>, ByBytes>;

/// A cache that gives most of its room to what was used last, as work that moves along needs.
pub(crate) fn sized_cache<K: Eq + Hash, V: Weigh>(bytes: u64) -> SizedCache<K, V> {
    let mut options = OptionsBuilder::new();
    options.shards(1).estimated_items_capacity(256).weight_capacity(bytes).hot_allocation(0.3);
    match options.build() {
        Ok(options) => {
            Cache::with_options(options, ByBytes, Default::default(), DefaultLifecycle::default())
        }
        Err(_) => Cache::with_weighter(256, bytes, ByBytes),
    }
}

/// Reads a range with no cache. It comes back short if the file is.
pub(crate) fn read_exactly(
    storage: &dyn Storage,
    path: &str,
    range: Range<u64>,
) -> Result<Option<Vec<u8>>> {
    Ok(storage.read_range(path, range.clone())?.map(|fetched| match fetched {
        Fetched::Range(bytes) => bytes,
        Fetched::Whole(bytes) => slice(&bytes, 0, &range).into(),
    }))
}

/// What `chunk`, which starts at `start` in its file, has of `range`.
fn slice<'a>(chunk: &'a [u8], start: u64, range: &Range<u64>) -> &'a [u8] {
    let [from, to] =
        [range.start, range.end].map(|at| (at - start).min(chunk.len() as u64) as usize);
    &chunk[from..to]
}

pub(crate) struct ReadAhead {
    pub(crate) storage: Arc<dyn Storage>,
    /// By path, size class and number.
    chunks: OnceLock<SizedCache<(String, u32, u64), Vec<u8>>>,
    streaks: Mutex<HashMap<String, Streak>>,
}

/// The offsets of the first and the last of a file's latest requests that were close together.
#[derive(Clone, Copy)]
struct Streak {
    first: u64,
    last: u64,
}

impl Streak {
    fn chunk_bits(self) -> u32 {
        let eighth = self.first.abs_diff(self.last) / 8;
        eighth.max(1).ilog2().clamp(*CHUNK_BITS.start(), *CHUNK_BITS.end())
    }
}

impl ReadAhead {
    pub(crate) fn new(storage: Arc<dyn Storage>) -> Self {
        Self { storage, chunks: OnceLock::new(), streaks: Mutex::default() }
    }

    /// Reads a range of a file of `size` bytes. It comes back short if the file is.
    pub(crate) fn read(
        &self,
        path: &str,
        size: u64,
        mut range: Range<u64>,
    ) -> Result<Option<Vec<u8>>> {
        if !self.storage.is_remote() {
            return read_exactly(&*self.storage, path, range);
        }
        let mut bytes = Vec::new();
        while range.start < range.end.min(size) {
            let Some((start, chunk)) = self.chunk(path, size, &range)? else { return Ok(None) };
            let part = slice(&chunk, start, &range);
            if part.is_empty() {
                break;
            }
            bytes.extend_from_slice(part);
            range.start += part.len() as u64;
        }
        Ok(Some(bytes))
    }

    /// Bytes that include the start of `range`, and where they start.
    fn chunk(
        &self,
        path: &str,
        size: u64,
        range: &Range<u64>,
    ) -> Result<Option<(u64, Arc<Vec<u8>>)>> {
        let chunks = self.chunks.get_or_init(|| sized_cache(CACHE_BYTES));
        let key = |bits: u32| (path.to_owned(), bits, range.start >> bits);
        let start = |bits: u32| range.start >> bits << bits;
        let cached = |bits| Some((start(bits), chunks.get(&key(bits))?));
        if let Some(found) = CHUNK_BITS.chain([WHOLE]).find_map(cached) {
            return Ok(Some(found));
        }
        let streak = self.extend_streak(path, range.start);
        let has =
            |at: u64| { CHUNK_BITS }.any(|it| chunks.contains_key(&(path.into(), it, at >> it)));
        let length = range.end - range.start;
        let mut bits = streak.chunk_bits().max(length.ilog2().min(*CHUNK_BITS.end()));
        while bits > *CHUNK_BITS.start() && has(start(bits)) {
            bits -= 1;
        }
        let fetch = |range| match self.storage.read_range(path, range) {
            Ok(Some(Fetched::Range(bytes))) => Ok(Arc::new(bytes)),
            Ok(Some(Fetched::Whole(bytes))) => {
                let bytes = Arc::new(bytes);
                chunks.insert(key(WHOLE), bytes.clone());
                Err(Ok::<_, Error>(Some((0, bytes))))
            }
            Ok(None) => Err(Ok(None)),
            Err(error) => Err(Err(error)),
        };
        let fetched = if streak.first == streak.last && length > 1 << (CHUNK_BITS.start() - 2) {
            fetch(range.clone()).map(|bytes| (range.start, bytes))
        } else {
            // Threads that miss the same chunk share one request.
            let whole_chunk = start(bits)..size.min(start(bits) + (1 << bits));
            chunks.get_or_insert_with(&key(bits), || fetch(whole_chunk)).map(|it| (start(bits), it))
        };
        fetched.map_or_else(|other| other, |found| Ok(Some(found)))
    }

    fn extend_streak(&self, path: &str, offset: u64) -> Streak {
        let mut streaks = self.streaks.lock().unwrap_or_else(PoisonError::into_inner);
        let streak = streaks.entry(path.into()).or_insert(Streak { first: offset, last: offset });
        if streak.last.abs_diff(offset) > 4 << streak.chunk_bits() {
            streak.first = offset;
        }
        streak.last = offset;
        *streak
    }
}
