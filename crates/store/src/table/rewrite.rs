//! Stores leaves anew under their old hashes: to erase rows, to free them of their bases, and to
//! change their layout.

use std::sync::Arc;

use attestory_tree::Hash;

use super::MAX_COST;
use super::new_leaf::NewLeaf;
use super::stored::{Base, Contents, Stored, malformed};
use crate::{Body, Error, Key, Kind, Leaf, Result, Row, Rows, Selection, Staging, Stub, Table};

impl Table {
    /// Stages the leaf under `hash` with the body that `stub_for` gives in place of each row that it
    /// gives one for. Says whether the leaf or one of its bases had anything to erase. If not,
    /// nothing is staged.
    ///
    /// A patch can hold a part of another version of its row, so this must be done to every stored
    /// leaf that has one of those ids, and the commit must [drop](crate::Transaction::retain) the
    /// old copies. The table must not read from `staging`.
    pub fn erase(
        &self,
        staging: &Staging,
        hash: Hash,
        stub_for: impl Fn(Row<'_>) -> Result<Option<String>>,
    ) -> Result<bool> {
        let mut has_erased = false;
        let mut erased = |leaf: &Leaf| {
            let mut rows = Rows::with_capacity(leaf.row_bytes());
            for row in leaf.rows().iter() {
                let stub = stub_for(row)?.filter(|stub| stub != row.body);
                has_erased |= stub.is_some();
                rows.push(Row::new(row.id, stub.as_deref().unwrap_or(row.body)));
            }
            Ok(Arc::new(rows))
        };
        let leaf = self.leaf_by_hash(&hash)?;
        let bases = leaf
            .bases
            .iter()
            .map(|base| erased(&*self.leaf_by_hash(base)?))
            .collect::<Result<Vec<_>>>()?;
        let rows = erased(&leaf)?;
        if has_erased {
            let bases = leaf
                .bases
                .iter()
                .zip(&bases)
                .map(|(&hash, rows)| Base { hash, contents: Contents::Rows(rows.clone()) });
            self.store_again(staging, hash, &Contents::Rows(rows), &Vec::from_iter(bases))?;
        }
        Ok(has_erased)
    }

    /// Stages the leaf under `hash` in the layout of `staging`, with the bases that it has here.
    pub(crate) fn convert_leaf(&self, staging: &Staging, hash: Hash) -> Result<()> {
        // The bases are read first, so that the leaf can be read from them.
        let load = |hash| Ok((hash, self.leaf_by_hash(&hash)?));
        let bases = self.bases_of(hash)?.into_iter().map(load).collect::<Result<Vec<_>>>()?;
        let bases = Vec::from_iter(bases.iter().map(|(hash, leaf)| leaf.as_base(*hash)));
        let (key, leaf) = (Kind::Leaf.key(hash), self.leaf_by_hash(&hash)?);
        self.store_again(staging, hash, &leaf.contents, &bases)?;

        // The old bytes are about to go, so the new ones are read back.
        let (bytes, bases) =
            (staging.objects().require(&key)?, bases.into_iter().map(|it| it.contents));
        let read = Stored::parse(key, &bytes)?.apply(bases.collect(), &Selection::default());
        match read.and_then(Contents::into_rows).as_deref() == Some(leaf.rows()) {
            true => Ok(()),
            false => Err(Error::damaged(key, "did not read back as it was written")),
        }
    }

    fn store_again(
        &self,
        staging: &Staging,
        hash: Hash,
        contents: &Contents,
        bases: &[Base],
    ) -> Result<()> {
        let cost = self.objects.cost(&Kind::Leaf.key(hash))?.unwrap_or(1);
        NewLeaf { staging, slug: self.slug(), hash, rows: &contents.to_columns() }
            .store_against(bases, cost)
    }

    /// The stubs in the bytes stored under `hash`. The leaf's other stubs are in its bases.
    pub fn own_stubs(&self, hash: Hash) -> Result<Vec<Stub>> {
        let key = Kind::Leaf.key(hash);
        Stored::parse(key, &self.objects.require(&key)?)?.stubs().ok_or_else(|| malformed(key))
    }

    /// Readies the leaf under `hash` for a commit that keeps only the leaves that `is_live` picks.
    ///
    /// It is staged in full if it is a patch to one that will go. If it is `hot` and its chain is
    /// long, it is staged as a patch to the chain's origins. Gives the records or files to keep.
    pub fn repack(
        &self,
        staging: &Staging,
        hash: Hash,
        is_live: impl Fn(&Key) -> Result<bool>,
        hot: bool,
    ) -> Result<Vec<Key>> {
        let key = Kind::Leaf.key(hash);
        let bytes = self.objects.require(&key)?;
        let stored = Stored::parse(key, &bytes)?;
        let are_live = |leaves: &[Hash]| -> Result<bool> {
            leaves.iter().try_fold(true, |all, &hash| Ok(all && is_live(&Kind::Leaf.key(hash))?))
        };
        let is_slow = hot && self.objects.cost(&key)? > Some(MAX_COST as u8 / 4);
        let stubs = if !is_slow && are_live(stored.bases())? {
            // Any other stubs of the leaf come from its bases, which are kept too.
            stored.stubs().ok_or_else(|| malformed(key))?
        } else {
            let leaf = self.leaf_by_hash(&hash)?;
            let rows = &leaf.contents.to_columns();
            let new = NewLeaf { staging, slug: self.slug(), hash, rows };
            if !(are_live(&leaf.origins)?
                && new.store_against_origins(&self.objects, [&*leaf].into_iter())?)
            {
                new.store_in_full()?;
            }
            let stub =
                |row: Row<'_>| if let Body::Stub(stub) = row.read() { Some(stub) } else { None };
            leaf.ids().iter().filter_map(stub).collect::<Vec<_>>()
        };
        let kind = if self.slug.is_some() { Kind::Record } else { Kind::File };
        Ok(stubs.into_iter().map(|stub| kind.key(stub.hash)).collect())
    }
}
