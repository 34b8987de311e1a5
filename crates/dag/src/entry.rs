use std::collections::BTreeSet;

use crate::{Algorithm, B64Hash, Literal, Meta};

/// A point in history: these entries and all before them.
pub type Position = BTreeSet<B64Hash>;

/// The part of an entry that its hash covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The hash of the payload's canonical form.
    pub payload_hash: B64Hash,
    /// The entry's predecessors, which are a minimal cover.
    pub predecessors: Position,
}

impl Header {
    /// The header of `payload` appended after `predecessors`.
    pub fn new(algorithm: Algorithm, payload: &Literal, predecessors: Position) -> Self {
        Self { payload_hash: algorithm.hash(&payload.canonical()), predecessors }
    }

    /// The text that is hashed. It is also JSON, since Base64 needs no escapes.
    pub fn canonical(&self) -> String {
        let mut predecessors: Vec<String> = self.predecessors.iter().map(|&p| p.into()).collect();
        predecessors.sort_unstable();
        let mut out = String::with_capacity(96 + 50 * predecessors.len());
        out.extend([r#"{"payloadHash":""#, &String::from(self.payload_hash)]);
        out.push_str(r#"","prevEntryHashes":{"#);
        for (position, hash) in predecessors.iter().enumerate() {
            out.extend([if position > 0 { ",\"" } else { "\"" }, hash, r#"":"""#]);
        }
        out + "}}"
    }

    /// The entry's hash.
    pub fn hash(&self, algorithm: Algorithm) -> B64Hash {
        algorithm.hash(&self.canonical())
    }
}

/// One entry of a DAG.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The hash of the header.
    pub hash: B64Hash,
    /// The payload's hash and the predecessors.
    pub header: Header,
    /// The operation, unless the entry is held as a header alone.
    pub payload: Option<Literal>,
    /// What this peer derived from the payload, to find the entry by. It is never hashed or sent.
    pub meta: Meta,
}
