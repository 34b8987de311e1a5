//! Recognises a record's data under another id.

use std::collections::BTreeSet;

use attestory_formats::Key;
use attestory_tree::Hash;
use attestory_tree::json::{Parser, Rules};
use serde::{Deserialize, Serialize};

/// JSON holds an integer of so many bits exactly.
const BITS: u32 = 53;

/// Stands for the values of a record's cells, apart from its key. It is the sum of their hashes, so
/// it stays the same when a column is renamed. A number that becomes text keeps its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint(u64);

/// The columns that a fingerprint was taken from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Layout(pub(crate) BTreeSet<String>);

impl Fingerprint {
    /// A record that has nothing but its key has none.
    pub(crate) fn of(key: &Key, id: &str, data: &str) -> Option<Self> {
        let mut sum = None;
        for_each_cell(key, id, data, |_, text, is_key| {
            sum = if is_key { sum } else { Some(hash(text).wrapping_add(sum.unwrap_or(0))) };
        });
        sum.map(Self::of_sum)
    }

    /// The record's own fingerprint, and those that it would have with only the columns of each layout.
    pub(crate) fn in_each(layouts: &[Layout], key: &Key, id: &str, data: &str) -> Vec<Self> {
        let mut sums = vec![None; layouts.len() + 1];
        for_each_cell(key, id, data, |name, text, is_key| {
            let (hash, counts) = (hash(text), layouts.iter().map(|it| it.0.contains(name)));
            for (sum, _) in sums.iter_mut().zip(counts.chain([!is_key])).filter(|it| it.1) {
                *sum = Some(hash.wrapping_add(sum.unwrap_or(0)));
            }
        });
        sums.into_iter().flatten().map(Self::of_sum).collect()
    }

    /// For each cell, the fingerprint of all the others. Two rows that differ in one cell share one.
    pub(crate) fn without_each_cell(key: &Key, id: &str, data: &str) -> Vec<Self> {
        let mut cells = Vec::new();
        for_each_cell(key, id, data, |_, text, is_key| cells.extend((!is_key).then(|| hash(text))));
        let sum = cells.iter().fold(0, |sum: u64, hash| sum.wrapping_add(*hash));
        let has_others = cells.len() > 1;
        cells.iter().filter(|_| has_others).map(|it| Self::of_sum(sum.wrapping_sub(*it))).collect()
    }

    fn of_sum(sum: u64) -> Self {
        Self(sum % (1 << BITS))
    }
}

impl Layout {
    /// The columns of a record's own fingerprint.
    pub(crate) fn of(key: &Key, id: &str, data: &str) -> Self {
        let mut names = BTreeSet::new();
        for_each_cell(key, id, data, |name, _, is_key| {
            names.extend((!is_key).then(|| name.into()))
        });
        Self(names)
    }

    /// Those of some columns that are not the key's.
    pub(crate) fn of_columns<'a>(key: &Key, columns: impl Iterator<Item = &'a str>) -> Self {
        Self(columns.map(String::from).filter(|name| !key.involves(name)).collect())
    }

    /// What a trace calls it.
    pub(crate) fn number(&self) -> u32 {
        hash(&serde_json::json!(self).to_string()) as u32
    }
}

fn hash(text: &str) -> u64 {
    let Hash(bytes) = Hash::of(text);
    u64::from_be_bytes(std::array::from_fn(|at| bytes[at]))
}

/// Gives `take` each cell's name and text, and whether it is of the key. Data that is no object is one cell.
fn for_each_cell(key: &Key, id: &str, data: &str, mut take: impl FnMut(&str, &str, bool)) {
    if !data.starts_with('{') {
        return take("", data, false);
    }
    let (mut parser, mut json) = (Parser::default(), String::new());
    let row = parser.parse(data, Rules::Stored);
    for (name, cell) in row.into_iter().flat_map(|row| row.sorted_members()) {
        json.clear();
        cell.write_canonical(&mut json);
        let text = json.trim_matches('"');
        // A record line has no key, but often repeats its id in a field.
        let is_key = match key {
            Key::Given => text == id,
            key => key.involves(name),
        };
        take(name, text, is_key);
    }
}
