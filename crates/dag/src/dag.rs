use foldhash::HashMap;

use crate::graph::{Graph, Id};
use crate::meta::MetaIndex;
use crate::{Algorithm, B64Hash, Entry, Filter, Header, Literal, Meta, Position};

/// Why an entry or a query is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("entry {0} is not in the DAG")]
    Unknown(B64Hash),
    #[error("entry {0} does not match its header")]
    WrongHash(B64Hash),
    #[error("the payload of entry {0} does not match its header")]
    WrongPayload(B64Hash),
    #[error("the predecessors of entry {0} are not a minimal cover")]
    NotMinimal(B64Hash),
    #[error("the DAG cannot hold more entries")]
    Full,
}

/// Where the histories of two positions, A and B, diverge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fork {
    /// The minimal cover of what they share.
    pub common_frontier: Position,
    /// Shared entries that have a successor only in A or only in B.
    pub common: Position,
    /// Entries only in A that have a shared predecessor, or none at all.
    pub fork_a: Position,
    /// Likewise for B.
    pub fork_b: Position,
}

/// A DAG in memory, with its index.
#[derive(Clone, Debug)]
pub struct Dag {
    algorithm: Algorithm,
    entries: Vec<Entry>,
    ids: HashMap<B64Hash, Id>,
    frontier: Position,
    graph: Graph,
    meta: MetaIndex,
}

impl Dag {
    /// A DAG with no entries.
    pub fn new(algorithm: Algorithm) -> Self {
        Self {
            algorithm,
            entries: Vec::new(),
            ids: HashMap::default(),
            frontier: Position::new(),
            graph: Graph::default(),
            meta: MetaIndex::default(),
        }
    }

    /// The hash function.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// All entries, each after its predecessors.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entry with this hash.
    pub fn get(&self, hash: &B64Hash) -> Option<&Entry> {
        self.ids.get(hash).map(|&id| &self.entries[id as usize])
    }

    /// Appends `payload` at the minimal cover of `position`. Doing so again changes nothing.
    pub fn append(
        &mut self,
        payload: Literal,
        position: &Position,
        meta: Meta,
    ) -> Result<B64Hash, Error> {
        let predecessors = self.graph.cover(self.ids(position)?);
        let header = Header::new(self.algorithm, &payload, self.hashes(&predecessors));
        let hash = header.hash(self.algorithm);
        self.insert(Entry { hash, header, payload: Some(payload), meta }, predecessors)?;
        Ok(hash)
    }

    /// Checks and adds an entry from a peer, whose `meta` the caller has derived.
    /// An entry held as a header alone gains its payload and metadata this way.
    pub fn receive(&mut self, entry: Entry) -> Result<(), Error> {
        let Entry { hash, header, payload, .. } = &entry;
        if header.hash(self.algorithm) != *hash {
            return Err(Error::WrongHash(*hash));
        }
        if payload.iter().any(|it| self.algorithm.hash(&it.canonical()) != header.payload_hash) {
            return Err(Error::WrongPayload(*hash));
        }
        let predecessors = self.graph.cover(self.ids(&header.predecessors)?);
        if predecessors.len() != header.predecessors.len() {
            return Err(Error::NotMinimal(*hash));
        }
        self.insert(entry, predecessors)
    }

    fn insert(&mut self, entry: Entry, predecessors: Vec<Id>) -> Result<(), Error> {
        if let Some(&id) = self.ids.get(&entry.hash) {
            let held = &mut self.entries[id as usize];
            if held.payload.is_none() && entry.payload.is_some() {
                self.meta.add(id, self.graph.chains.chain(id), &entry.meta);
                *held = entry;
            }
            return Ok(());
        }
        let id = Id::try_from(self.entries.len() + 1).map_err(|_| Error::Full)? - 1;
        self.graph.push(predecessors);
        self.meta.add(id, self.graph.chains.chain(id), &entry.meta);
        for predecessor in &entry.header.predecessors {
            self.frontier.remove(predecessor);
        }
        self.frontier.insert(entry.hash);
        self.ids.insert(entry.hash, id);
        self.entries.push(entry);
        Ok(())
    }

    /// The entries that have no successor.
    pub fn frontier(&self) -> Position {
        self.frontier.clone()
    }

    /// The smallest subset of `position` that has the same history.
    pub fn cover(&self, position: &Position) -> Result<Position, Error> {
        Ok(self.hashes(&self.graph.cover(self.ids(position)?)))
    }

    /// The minimal cover of those entries in the history of `from` that match `filter`.
    pub fn cover_matching(&self, from: &Position, filter: &Filter) -> Result<Position, Error> {
        let mut found = self.ids(from)?;
        if let Some(postings) = self.meta.rarest(filter) {
            let matches = |id: Id| filter.matches(&self.entries[id as usize].meta);
            found = self.graph.newest_matches(found, postings, matches);
        }
        Ok(self.hashes(&self.graph.cover(found)))
    }

    /// Where the histories of `a` and `b` diverge.
    pub fn fork(&self, a: &Position, b: &Position) -> Result<Fork, Error> {
        let divergence = self.graph.diverge([&self.ids(a)?, &self.ids(b)?]);
        Ok(Fork {
            common_frontier: self.hashes(&self.graph.cover(divergence.shared_tips)),
            common: self.hashes(&divergence.boundary),
            fork_a: self.hashes(&divergence.first[0]),
            fork_b: self.hashes(&divergence.first[1]),
        })
    }

    /// The minimal cover of the history that all of `positions` share. It is empty if there are none.
    pub fn meet(&self, positions: &[Position]) -> Result<Position, Error> {
        let positions = positions.iter().map(|p| self.ids(p)).collect::<Result<Vec<_>, _>>()?;
        let shared = positions.into_iter().reduce(|a, b| self.graph.diverge([&a, &b]).shared_tips);
        Ok(self.hashes(&self.graph.cover(shared.unwrap_or_default())))
    }

    fn ids(&self, position: &Position) -> Result<Vec<Id>, Error> {
        position
            .iter()
            .map(|hash| self.ids.get(hash).copied().ok_or(Error::Unknown(*hash)))
            .collect()
    }

    fn hashes(&self, ids: &[Id]) -> Position {
        ids.iter().map(|&id| self.entries[id as usize].hash).collect()
    }
}
