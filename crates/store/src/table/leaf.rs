//! Reads a leaf through its chain of patches, and chooses how to store a new one.

use std::sync::Arc;

use attestory_tree::Hash;

use super::patch::{self, MAX_BASES, MAX_COST, Patch};
use crate::block::Block;
use crate::objects::unpack;
use crate::read_ahead::Weigh;
use crate::rows::Span;
use crate::staging::pack;
use crate::{Error, Kind, Objects, Result, Row, Rows, Staging};

/// Racing writers can leave a chain longer than either of them meant, though never by this much.
const MAX_READS: usize = 4 * MAX_COST;

/// A leaf's rows.
#[derive(Clone, Debug, Default)]
pub struct Leaf {
    pub(super) rows: Rows,
    pub(super) bases: Vec<Hash>,
    /// The full leaves at the far ends of its chain, in key order.
    pub(super) origins: Vec<Hash>,
    /// The blocks of a full leaf, so that a copy of it need not be compressed again.
    pub(super) blocks: Option<Arc<[Block]>>,
}

impl Weigh for Leaf {
    fn bytes(&self) -> usize {
        let blocks = self.blocks.iter().flat_map(|blocks| blocks.iter());
        self.rows.bytes() + blocks.map(|block| block.bytes().len()).sum::<usize>()
    }
}

impl Leaf {
    /// The rows, in order of id.
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// Reads the rows stored under `hash`, without checking that they have that hash.
    pub(super) fn load(objects: &Objects, hash: &Hash) -> Result<Self> {
        Self::load_within(objects, hash, &mut { MAX_READS })
    }

    fn load_within(objects: &Objects, hash: &Hash, reads_left: &mut usize) -> Result<Self> {
        let key = Kind::Leaf.key(*hash);
        *reads_left = reads_left
            .checked_sub(1)
            .ok_or_else(|| Error::damaged(key, "ends too long a chain of patches"))?;
        let blocks = objects.blocks(&key)?.ok_or_else(|| Error::damaged(key, "is missing"))?;
        let (bytes, malformed) = (unpack(&key, &blocks)?, || Error::damaged(key, "is malformed"));
        let patch = Patch::parse(&bytes).ok_or_else(malformed)?;

        let mut leaf = Self { bases: patch.bases.clone(), ..Self::default() };
        for base in &patch.bases {
            let base = match objects.leaves().peek(base) {
                Some(cached) => Self::clone(&cached),
                None => Self::load_within(objects, base, reads_left)?,
            };
            append(&mut leaf.rows, base.rows).ok_or_else(malformed)?;
            leaf.origins.extend(base.origins);
        }
        patch.apply(&mut leaf.rows).ok_or_else(malformed)?;
        leaf.origins.dedup();
        if patch.bases.is_empty() {
            (leaf.origins, leaf.blocks) = (vec![*hash], Some(blocks.into()));
        }
        Ok(leaf)
    }
}

pub(super) fn append(rows: &mut Rows, more: Rows) -> Option<()> {
    let shift = u32::try_from(rows.text.len()).ok().filter(|&shift| shift < 1 << 30)?;
    if shift == 0 {
        *rows = more;
    } else {
        rows.text.push_str(&more.text);
        let moved = |it: &Span| Span {
            start: it.start + shift,
            body: it.body + shift,
            end: it.end + shift,
        };
        rows.spans.extend(more.spans.iter().map(moved));
    }
    Some(())
}

impl Staging {
    /// Adds the rows of a leaf that are only said to have this hash. Such a transaction is for
    /// [verified](Objects::verified) reading, and must not be committed.
    pub fn put_unchecked_leaf(&self, hash: Hash, rows: &Rows) -> Result<()> {
        NewLeaf { staging: self, slug: None, hash, rows }.store_in_full()
    }
}

/// A leaf on its way into a store, as an [inspector](Staging::inspected) sees it.
#[non_exhaustive]
pub struct AddedLeaf<'a> {
    /// Its hash.
    pub hash: Hash,
    /// Its records' type. A leaf of files has none.
    pub slug: Option<&'a str>,
    /// The rows that its bytes hold, whole or in part. It takes its other rows from its bases.
    pub rows: Vec<Row<'a>>,
}

/// A leaf to be stored.
pub(super) struct NewLeaf<'a> {
    pub(super) staging: &'a Staging,
    pub(super) slug: Option<&'a str>,
    pub(super) hash: Hash,
    pub(super) rows: &'a Rows,
}

impl NewLeaf<'_> {
    /// Stores it as a patch to the leaves that it replaces, or if their chains are too long, to
    /// those chains' origins. `objects` has the rows of both. Says whether either was worth it.
    pub(super) fn store_as_patch(
        &self,
        objects: &Objects,
        replaced: &[(Hash, Arc<Leaf>)],
    ) -> Result<bool> {
        if self.store_against(&Vec::from_iter(
            replaced.iter().map(|(hash, leaf)| (*hash, &leaf.rows)),
        ))? {
            return Ok(true);
        }
        let leaves = replaced.iter().map(|(_, leaf)| &**leaf);
        self.store_against_origins(objects, leaves)
    }

    pub(super) fn store_against_origins<'l>(
        &self,
        objects: &Objects,
        leaves: impl Iterator<Item = &'l Leaf> + Clone,
    ) -> Result<bool> {
        let mut origins: Vec<_> = leaves.clone().flat_map(|leaf| leaf.origins.clone()).collect();
        origins.dedup();
        // Bases that this store lacks, or has not verified, must not be read or named.
        let is_new = leaves.into_iter().any(|leaf| !leaf.bases.is_empty());
        if !is_new || !objects.is_trusted() || self.cost_of(origins.iter())?.is_none() {
            return Ok(false);
        }
        let loaded =
            origins.iter().map(|hash| Leaf::load(objects, hash)).collect::<Result<Vec<_>>>()?;
        self.store_against(&Vec::from_iter(origins.into_iter().zip(loaded.iter().map(Leaf::rows))))
    }

    /// What reading these bases costs, if the store has them all and a patch may name them.
    fn cost_of<'h>(&self, bases: impl ExactSizeIterator<Item = &'h Hash>) -> Result<Option<usize>> {
        let mut total = Some(0).filter(|_| (1..=MAX_BASES).contains(&bases.len()));
        for base in bases.take(MAX_BASES) {
            let cost = self.staging.objects().cost(&Kind::Leaf.key(*base))?;
            total = total.zip(cost).map(|(total, cost)| total + usize::from(cost));
        }
        Ok(total.filter(|&total| total < MAX_COST))
    }

    fn store_against(&self, bases: &[(Hash, &Rows)]) -> Result<bool> {
        let Some(cost) = self.cost_of(bases.iter().map(|(hash, _)| hash))? else {
            return Ok(false);
        };
        let bytes = patch::encode(self.rows, bases);
        let share = MAX_COST * bytes.len() / self.rows.text.len();
        let is_worth_it = share < MAX_COST / 2 && cost + 1 + share <= MAX_COST;
        if is_worth_it {
            self.store(&bytes, (cost + 1 + share) as u8)?;
        }
        Ok(is_worth_it)
    }

    pub(super) fn store_in_full(&self) -> Result<()> {
        self.store(&patch::encode(self.rows, &[]), 1)
    }

    pub(super) fn store(&self, bytes: &[u8], cost: u8) -> Result<()> {
        let key = Kind::Leaf.key(self.hash);
        let written = || match Patch::parse(bytes) {
            Some(patch) => patch.written().filter_map(|at| self.rows.get(at)).collect(),
            None => self.rows.iter().collect(),
        };
        if self.passes(written) {
            self.staging.put_blocks(key, cost, &pack(&key, bytes)?)?;
        }
        Ok(())
    }

    /// Stores it as the blocks of a full leaf that has the same rows.
    pub(super) fn store_blocks(&self, blocks: &[Block]) -> Result<()> {
        if self.passes(|| self.rows.iter().collect()) {
            self.staging.put_blocks(Kind::Leaf.key(self.hash), 1, blocks)?;
        }
        Ok(())
    }

    fn passes<'r>(&'r self, written: impl FnOnce() -> Vec<Row<'r>>) -> bool {
        self.staging.inspector.as_ref().is_none_or(|inspect| {
            inspect(&AddedLeaf { hash: self.hash, slug: self.slug, rows: written() })
        })
    }
}
