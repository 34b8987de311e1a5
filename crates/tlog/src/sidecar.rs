//! Key sidecars, which say where in a full bundle each key is.
//!
//! ```text
//! sidecar = 0x01, u16 pair count, u32 filter length, filter, pairs
//! pair    = u16 key length, key, u8 position in the bundle
//! ```
//!
//! Numbers are big-endian, and pairs ascend by key and then position. The filter is Parquet's
//! split-block Bloom filter at 10 bits for each distinct key.

use std::sync::Arc;

use crate::merkle::sha256;
use crate::{Error, Hash, Result};

const VERSION: u8 = 1;
/// So that the pairs of 256 entries can be counted in a u16.
const MAX_KEYS_PER_ENTRY: usize = 255;
const BLOCK_BYTES: usize = 32;
const SALTS: [u32; 8] = [
    0x47b6_137b,
    0x4497_4d91,
    0x8824_ad5b,
    0xa2b7_289d,
    0x7054_95c7,
    0x2df1_424b,
    0x9efc_4947,
    0x5c6b_fb31,
];

/// The key that every entry has: its plain SHA-256.
pub fn identity_key(entry: &[u8]) -> Hash {
    sha256(entry)
}

type KeyFn = dyn Fn(&[u8]) -> Vec<Vec<u8>> + Send + Sync;

/// Gives entries keys beyond their [`identity_key`]: up to 254 each, of up to 65,535 bytes.
///
/// The function is not stored, so the writer and the readers of a log must be given the same one.
#[derive(Clone)]
pub struct Keys(Arc<KeyFn>);

impl Keys {
    /// No further keys.
    pub fn none() -> Self {
        Self::new(|_| Vec::new())
    }

    /// The keys that `function` finds in an entry.
    pub fn new(function: impl Fn(&[u8]) -> Vec<Vec<u8>> + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }

    /// Checks that the entry's keys will fit in a sidecar.
    pub(crate) fn check(&self, entry: &[u8]) -> Result<()> {
        let keys = self.0(entry);
        let longest = keys.iter().map(Vec::len).max().unwrap_or(0);
        let fits = keys.len() < MAX_KEYS_PER_ENTRY && longest <= u16::MAX.into();
        if fits { Ok(()) } else { Err(Error::KeysTooLarge(longest)) }
    }

    pub(crate) fn of(&self, entry: &[u8]) -> Vec<Vec<u8>> {
        let mut keys = self.0(entry);
        keys.push(identity_key(entry).into());
        keys
    }
}

/// A sidecar's parts.
pub(crate) struct Sidecar<'a> {
    pub(crate) filter: &'a [u8],
    pub(crate) pairs: Vec<(&'a [u8], u8)>,
}

impl<'a> Sidecar<'a> {
    pub(crate) fn build(entries: &[impl AsRef<[u8]>], keys: &Keys) -> Vec<u8> {
        let mut pairs = Vec::new();
        for (entry, position) in entries.iter().zip(0..=u8::MAX) {
            pairs.extend(keys.of(entry.as_ref()).into_iter().map(|key| (key, position)));
        }
        pairs.sort_unstable();
        pairs.dedup();
        let distinct = pairs.chunk_by(|a, b| a.0 == b.0).count();
        let mut filter = vec![0; BLOCK_BYTES * (10 * distinct).div_ceil(256).max(1)];
        for (key, _) in &pairs {
            for (byte, bit) in Probe::new(key).bits(filter.len()) {
                filter[byte] |= bit;
            }
        }

        let mut bytes = vec![VERSION];
        bytes.extend((pairs.len() as u16).to_be_bytes());
        bytes.extend((filter.len() as u32).to_be_bytes());
        bytes.extend(filter);
        for (key, position) in pairs {
            bytes.extend((key.len() as u16).to_be_bytes());
            bytes.extend(key);
            bytes.push(position);
        }
        bytes
    }

    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (count, rest) = bytes.strip_prefix(&[VERSION])?.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (filter, mut rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        let mut pairs = Vec::new();
        for _ in 0..u16::from_be_bytes(*count) {
            let (length, after) = rest.split_first_chunk()?;
            let (key, after) = after.split_at_checked(u16::from_be_bytes(*length).into())?;
            let position;
            (position, rest) = after.split_first()?;
            pairs.push((key, *position));
        }
        let valid = rest.is_empty()
            && !filter.is_empty()
            && filter.len() % BLOCK_BYTES == 0
            && pairs.is_sorted_by(|a, b| a < b);
        valid.then_some(Self { filter, pairs })
    }

    /// Whether a search would find each entry by each of its keys.
    pub(crate) fn finds_all(&self, entries: &[Vec<u8>], keys: &Keys) -> bool {
        entries.iter().zip(0..=u8::MAX).all(|(entry, position)| {
            keys.of(entry).iter().all(|key| {
                self.pairs.binary_search(&(key, position)).is_ok()
                    && Probe::new(key).may_be_in(self.filter)
            })
        })
    }
}

/// A key, hashed once to be looked for in many filters.
pub(crate) struct Probe(u64);

impl Probe {
    pub(crate) fn new(key: &[u8]) -> Self {
        let [a, b, c, d, e, f, g, h, ..] = sha256(key);
        Self(u64::from_le_bytes([a, b, c, d, e, f, g, h]))
    }

    /// One bit in each little-endian word of one block, as a byte's position and a mask.
    fn bits(&self, filter_length: usize) -> impl Iterator<Item = (usize, u8)> + use<> {
        let (high, low) = (self.0 >> 32, self.0 as u32);
        let block = ((high * (filter_length / BLOCK_BYTES) as u64) >> 32) as usize;
        SALTS.into_iter().enumerate().map(move |(word, salt)| {
            let bit = (low.wrapping_mul(salt) >> 27) as usize;
            (block * BLOCK_BYTES + word * 4 + bit / 8, 1 << (bit % 8))
        })
    }

    pub(crate) fn may_be_in(&self, filter: &[u8]) -> bool {
        self.bits(filter.len()).all(|(byte, bit)| filter[byte] & bit != 0)
    }
}
