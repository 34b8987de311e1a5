//! Chooses how to store a new leaf: as a patch to those that it replaces, or in full.

use std::sync::Arc;

use attestory_tree::Hash;

use super::short_chains::{deeper_bases, read_base};
use super::stored::{Base, Encoded, Stored};
use super::{MAX_BASES, MAX_COST};
use crate::block::Block;
use crate::objects::unpack;
use crate::{BodyRef, Columns, Kind, Layout, Leaf, Objects, Result, Rows, Staging, Table};

impl Staging {
    /// Adds the rows of a leaf that are only said to have this hash. Such a transaction is for
    /// [verified](Objects::verified) reading, and must not be committed.
    pub fn put_unchecked_leaf(&self, hash: Hash, rows: &Rows) -> Result<()> {
        let rows = &Columns::split(rows.clone().into()).into();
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
    pub rows: Vec<(&'a str, BodyRef<'a>)>,
}

fn as_bases(leaves: &[(Hash, Arc<Leaf>)]) -> Vec<Base> {
    leaves.iter().map(|(hash, leaf)| leaf.as_base(*hash)).collect()
}

/// A leaf to be stored.
pub(super) struct NewLeaf<'a> {
    pub(super) staging: &'a Staging,
    pub(super) slug: Option<&'a str>,
    pub(super) hash: Hash,
    pub(super) rows: &'a Arc<Columns>,
}

impl NewLeaf<'_> {
    /// Stores it as a patch to the leaves of `old` that it replaces, or if their chains are too long, to
    /// leaves further down those. Says whether that was worth it.
    /// The rows that `are_kept` come from those leaves unchanged.
    pub(super) fn store_as_patch(
        &self,
        old: &Table,
        replaced: &[(Hash, Arc<Leaf>)],
        are_kept: &[bool],
    ) -> Result<bool> {
        if self.staging.layout == Layout::Columns {
            return Ok(self.store_if_worth_it(replaced, are_kept)?
                || self.store_against_origins(
                    &old.objects,
                    replaced.iter().map(|(_, leaf)| &**leaf),
                )?);
        }
        let (site, hashes) =
            (self.staging.objects(), replaced.iter().map(|(hash, _)| *hash).collect());
        let own_bytes = || Encoded::new(self.rows, are_kept, &as_bases(replaced)).bytes();
        match deeper_bases(site, hashes, own_bytes)? {
            None => self.store_if_worth_it(replaced, are_kept),
            Some(bases) if self.cost_of(bases.iter())?.is_none() => Ok(false),
            Some(bases) => {
                let read = |hash| Ok((hash, read_base(old, site, &hash)?));
                self.store_if_worth_it(
                    &bases.into_iter().map(read).collect::<Result<Vec<_>>>()?,
                    &[],
                )
            }
        }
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
        let load = |hash| Ok((hash, Leaf::load(objects, &hash)?));
        self.store_if_worth_it(&origins.into_iter().map(load).collect::<Result<Vec<_>>>()?, &[])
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

    fn store_if_worth_it(&self, bases: &[(Hash, Arc<Leaf>)], are_kept: &[bool]) -> Result<bool> {
        let Some(cost) = self.cost_of(bases.iter().map(|(hash, _)| hash))? else {
            return Ok(false);
        };
        let encoded = Encoded::new(self.rows, are_kept, &as_bases(bases));
        let Some(cost) = super::patch_cost(cost, encoded.share(MAX_COST)) else { return Ok(false) };
        self.store(encoded, cost).map(|()| true)
    }

    pub(super) fn store_in_full(&self) -> Result<()> {
        self.store_against(&[], 1)
    }

    /// Stores it as a patch to these bases, whatever its size.
    pub(super) fn store_against(&self, bases: &[Base], cost: u8) -> Result<()> {
        self.store(Encoded::new(self.rows, &[], bases), cost)
    }

    fn store(&self, encoded: Encoded, cost: u8) -> Result<()> {
        let (key, (bytes, codec)) =
            (Kind::Leaf.key(self.hash), encoded.finish(self.staging.layout));
        if self.passes(|| Stored::parse(key, &bytes).ok()?.written()) {
            self.staging.put_blocks(key, cost, &Block::pack_object(&key, &bytes, codec)?)?;
        }
        Ok(())
    }

    /// Stores it in full, with as much as can be reused of the bytes of a leaf that has the same rows.
    pub(super) fn store_like(&self, twin: &Leaf) -> Result<()> {
        let (key, layout) = (Kind::Leaf.key(self.hash), self.staging.layout);
        if twin.layouts.contains(&layout) {
            if self.passes(|| None) {
                self.staging.put_blocks(key, 1, &twin.blocks)?;
            }
            return Ok(());
        }
        if !twin.blocks.is_empty()
            && let Some(encoded) =
                Encoded::of_stored(&Stored::parse(key, &unpack(&key, &twin.blocks)?)?)
        {
            return self.store(encoded, 1);
        }
        self.store_in_full()
    }

    /// `written` gives the positions of the rows that its bytes hold, unless they may hold all.
    fn passes(&self, written: impl FnOnce() -> Option<Vec<usize>>) -> bool {
        let Some(inspect) = &self.staging.inspector else { return true };
        let positions = written().unwrap_or_else(|| (0..self.rows.heads().len()).collect());
        let row = |at| Some((self.rows.heads().get(at)?.id, self.rows.body(at)));
        inspect(&AddedLeaf {
            hash: self.hash,
            slug: self.slug,
            rows: positions.into_iter().filter_map(row).collect(),
        })
    }
}
