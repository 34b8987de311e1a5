//! Recognises a record's data under another id.

use std::collections::BTreeSet;

use attestory_formats::Key;
use attestory_tree::Hash;
use attestory_tree::json::{Parser, Rules};
use serde::{Deserialize, Serialize};

/// JSON holds an integer of so many bits exactly.
const BITS: u32 = 53;

/// Stands for the values of a record's cells, apart from its key. It is the sum of their hashes, so
/// it stays the same when a column is renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    /// A record that has nothing but its key has none.
    pub(crate) fn of(key: &Key, id: &str, data: &str) -> Option<Self> {
        Self::without(&BTreeSet::new(), key, id, data)
    }

    /// The fingerprint that a record would have if it lacked these columns.
    pub(crate) fn without(
        columns: &BTreeSet<String>,
        key: &Key,
        id: &str,
        data: &str,
    ) -> Option<Self> {
        let cells = cell_hashes(columns, key, id, data);
        (!cells.is_empty()).then(|| Self::of_sum(sum(&cells)))
    }

    /// For each cell, the fingerprint of all the others. Two rows that differ in one cell share one.
    pub(crate) fn without_each_cell(key: &Key, id: &str, data: &str) -> Vec<Self> {
        let cells = cell_hashes(&BTreeSet::new(), key, id, data);
        let (sum, has_others) = (sum(&cells), cells.len() > 1);
        cells.iter().filter(|_| has_others).map(|it| Self::of_sum(sum.wrapping_sub(*it))).collect()
    }

    fn of_sum(sum: u64) -> Self {
        Self(sum % (1 << BITS))
    }
}

fn sum(hashes: &[u64]) -> u64 {
    hashes.iter().fold(0, |sum, hash| sum.wrapping_add(*hash))
}

fn cell_hashes(skipped: &BTreeSet<String>, key: &Key, id: &str, data: &str) -> Vec<u64> {
    let hash = |text: &str| {
        let Hash(bytes) = Hash::of(text);
        u64::from_be_bytes(std::array::from_fn(|at| bytes[at]))
    };
    if !data.starts_with('{') {
        return vec![hash(data)];
    }
    let (mut parser, mut text, mut hashes) = (Parser::default(), String::new(), Vec::new());
    let row = parser.parse(data, Rules::Stored);
    for (name, cell) in row.into_iter().flat_map(|row| row.sorted_members()) {
        text.clear();
        cell.write_canonical(&mut text);
        // A record line has no key, but often repeats its id in a field.
        let is_key = match key {
            Key::Given => text.trim_matches('"') == id,
            key => key.columns().iter().any(|column| column == name),
        };
        hashes.extend((!is_key && !skipped.contains(name)).then(|| hash(&text)));
    }
    hashes
}
