//! An index that is made for one statement, so that a join on any column is not quadratic.
//!
//! SQLite makes such an index for a table of its own, but never for a virtual one.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use attestory_repo::Result;
use foldhash::fast::RandomState;

use crate::row::{Row, Value};
use crate::spool::Spool;

/// An entry has a hash above these bits, and its row's offset in them.
const OFFSET_BITS: u32 = 40;

pub(super) struct Index {
    rows: Spool,
    entries: Vec<u64>,
    hasher: RandomState,
}

impl Index {
    pub(super) fn new(memory_bytes: usize) -> Self {
        Self { rows: Spool::new(memory_bytes), entries: Vec::new(), hasher: RandomState::default() }
    }

    pub(super) fn memory(&self) -> usize {
        self.rows.memory() + 8 * self.entries.len()
    }

    pub(super) fn push<'a>(
        &mut self,
        key: impl Iterator<Item = Value<'a>>,
        row: impl Iterator<Item = Value<'a>>,
    ) -> Result<()> {
        self.entries.push(self.hash(key) << OFFSET_BITS | self.rows.end());
        self.rows.push(row)
    }

    /// Rows of the same hash stay in the order in which they came.
    pub(super) fn finish(mut self) -> Self {
        self.entries.sort_unstable();
        self
    }

    /// The entries of the rows that may have this key.
    pub(super) fn find<'a>(&self, key: impl Iterator<Item = Value<'a>>) -> Range<usize> {
        let hash = self.hash(key);
        let start = self.entries.partition_point(|entry| entry >> OFFSET_BITS < hash);
        start
            ..start
                + self.entries[start..]
                    .iter()
                    .take_while(|&entry| entry >> OFFSET_BITS == hash)
                    .count()
    }

    pub(super) fn read(&self, entry: usize, row: &mut Row) -> Result<()> {
        self.rows.read(self.entries[entry] & ((1 << OFFSET_BITS) - 1), row).map(drop)
    }

    /// Values have the same hash if SQLite can take them as equal, under any affinity or collation.
    fn hash<'a>(&self, key: impl Iterator<Item = Value<'a>>) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        for value in key {
            match as_number(value) {
                Value::Integer(number) => hasher.write_i64(number),
                Value::Real(number) if number.fract() == 0.0 && number.abs() < 9.3e18 => {
                    hasher.write_i64(number as i64)
                }
                Value::Real(number) => hasher.write_u64(number.to_bits()),
                Value::Text(text) => {
                    for part in text.trim_end_matches(' ').as_bytes().chunks(8) {
                        let fold =
                            |word: u64, byte: &u8| word << 8 | u64::from(byte.to_ascii_lowercase());
                        hasher.write_u64(part.iter().fold(0, fold));
                    }
                }
                _ => hasher.write_u8(0),
            }
        }
        hasher.finish() >> OFFSET_BITS
    }
}

/// A long run of digits stays text, since many such would round to one double.
fn as_number(value: Value<'_>) -> Value<'_> {
    let Value::Text(text) = value else { return value };
    let text = text.trim_ascii();
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return value;
    }
    let real = || text.parse().ok().filter(|_| text.contains(['.', 'e', 'E'])).map(Value::Real);
    text.parse().ok().map(Value::Integer).or_else(real).unwrap_or(value)
}
