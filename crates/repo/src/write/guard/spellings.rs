//! Tells an id from its other spellings, such as `007` and `7`, or a day and its midnight.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A set of ids. To save memory, it maps the hash of each id's [`parts`] to the hash of the id itself.
#[derive(Default)]
pub(super) struct Spellings(HashMap<u64, u64>);

impl Spellings {
    pub(super) fn add(&mut self, id: &str) {
        self.0.insert(hash(parts(id)), hash(id));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has another spelling of this id.
    pub(super) fn has_other_than(&self, id: &str) -> bool {
        !self.is_empty() && self.0.get(&hash(parts(id))).is_some_and(|known| *known != hash(id))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// An id's words and numbers, without letter case, punctuation, leading zeros, or any last parts that are only zeros.
fn parts(id: &str) -> Vec<String> {
    let characters = Vec::from_iter(id.to_lowercase().chars());
    let runs = characters.chunk_by(|a, b| {
        (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric())
    });
    let mut parts = Vec::from_iter(
        runs.filter(|run| run[0].is_alphanumeric())
            .map(|run| String::from_iter(run.iter().skip_while(|it| **it == '0'))),
    );
    // The T and the Z of a time such as 2020-01-01T00:00:00Z are only punctuation.
    if id.contains(':') {
        parts.retain(|part| part != "t" && part != "z");
    }
    while parts.len() > 1 && parts.last().is_some_and(String::is_empty) {
        parts.pop();
    }
    parts
}
