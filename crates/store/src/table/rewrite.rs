//! Stores leaves anew under their old hashes: to erase rows, and to free them of their bases.

use std::collections::HashSet;

use attestory_tree::{Hash, Subtree};

use super::leaf::NewLeaf;
use super::patch::{self, MAX_COST, Patch};
use crate::{Body, Error, Key, Kind, Leaf, Result, Row, Rows, Staging, Stub, Table};

impl Table {
    /// Stages `leaf` with the body that `stub_for` gives in place of each row that it gives one for.
    ///
    /// A patch can hold a part of another version of its row, so this must be done to every stored
    /// leaf that has one of those ids, and the commit must [drop](crate::Transaction::retain) the
    /// old copies. The table must not read from `staging`.
    pub fn erase(
        &self,
        staging: &Staging,
        leaf: &Subtree,
        stub_for: impl Fn(Row<'_>) -> Result<Option<String>>,
    ) -> Result<()> {
        self.leaf(leaf)?;
        self.erase_by_hash(staging, leaf.child.hash, stub_for).map(drop)
    }

    /// Like [`erase`](Self::erase), for any stored leaf of this type. Says whether the leaf or one
    /// of its bases had anything to erase. If not, nothing is staged.
    pub fn erase_by_hash(
        &self,
        staging: &Staging,
        hash: Hash,
        stub_for: impl Fn(Row<'_>) -> Result<Option<String>>,
    ) -> Result<bool> {
        let mut has_erased = false;
        let mut erased = |leaf: &Leaf| {
            let mut rows = Rows::with_capacity(leaf.rows.text.len());
            for row in leaf.rows.iter() {
                let stub = stub_for(row)?.filter(|stub| stub != row.body);
                has_erased |= stub.is_some();
                rows.push(Row::new(row.id, stub.as_deref().unwrap_or(row.body)));
            }
            Ok(rows)
        };
        let leaf = self.leaf_by_hash(&hash)?;
        let bases = leaf
            .bases
            .iter()
            .map(|base| erased(&*self.leaf_by_hash(base)?))
            .collect::<Result<Vec<_>>>()?;
        let rows = erased(&leaf)?;
        if has_erased {
            let bases = Vec::from_iter(leaf.bases.iter().copied().zip(&bases));
            let cost = self.objects.cost(&Kind::Leaf.key(hash))?.unwrap_or(1);
            NewLeaf { staging, slug: self.slug(), hash, rows: &rows }
                .store(&patch::encode(&rows, &bases), cost)?;
        }
        Ok(has_erased)
    }

    /// The stubs in the bytes stored under `hash`. The leaf's other stubs are in its bases.
    pub fn own_stubs(&self, hash: Hash) -> Result<Vec<Stub>> {
        let key = Kind::Leaf.key(hash);
        let bytes = self.objects.require(&key)?;
        let patch = Patch::parse(&bytes).ok_or_else(|| Error::damaged(key, "is malformed"))?;
        Ok(patch.stubs().collect())
    }

    /// Readies the leaf under `hash` for a commit that keeps only the leaves in `live`.
    ///
    /// It is staged in full if it is a patch to one that will go. If it is `hot` and its chain is
    /// long, it is staged as a patch to the chain's origins. Gives the records or files to keep.
    pub fn repack(
        &self,
        staging: &Staging,
        hash: Hash,
        live: &HashSet<Key>,
        hot: bool,
    ) -> Result<Vec<Key>> {
        let key = Kind::Leaf.key(hash);
        let bytes = self.objects.require(&key)?;
        let patch = Patch::parse(&bytes).ok_or_else(|| Error::damaged(key, "is malformed"))?;
        let is_live = |base: &Hash| live.contains(&Kind::Leaf.key(*base));
        let is_slow = hot && self.objects.cost(&key)? > Some(MAX_COST as u8 / 4);
        let stubs = if patch.bases.iter().all(is_live) && !is_slow {
            // Any other stubs of the leaf come from its bases, which are kept too.
            patch.stubs().collect()
        } else {
            let leaf = self.leaf_by_hash(&hash)?;
            let new = NewLeaf { staging, slug: self.slug(), hash, rows: &leaf.rows };
            let origins_are_live = leaf.origins.iter().all(is_live);
            if !(origins_are_live
                && new.store_against_origins(&self.objects, [&*leaf].into_iter())?)
            {
                new.store_in_full()?;
            }
            let stub =
                |row: Row<'_>| if let Body::Stub(stub) = row.read() { Some(stub) } else { None };
            leaf.rows.iter().filter_map(stub).collect::<Vec<_>>()
        };
        let kind = if self.slug.is_some() { Kind::Record } else { Kind::File };
        Ok(stubs.into_iter().map(|stub| kind.key(stub.hash)).collect())
    }
}
