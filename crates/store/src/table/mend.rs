//! Gets back a leaf that is missing or cannot be read.

use attestory_tree::Hash;

use super::MAX_COST;
use super::new_leaf::NewLeaf;
use super::stored::{Contents, Stored};
use crate::{Kind, Leaf, Result, Rows, Staging, Table};

impl Table {
    /// The leaves that the one stored under `hash` is a patch to.
    pub fn bases_of(&self, hash: Hash) -> Result<Vec<Hash>> {
        let key = Kind::Leaf.key(hash);
        let bytes = self.objects.require(&key)?;
        Ok(Stored::parse(key, &bytes)?.bases().into())
    }

    /// Stages the leaf under `hash` as it is stored here. `staging` must have its bases.
    pub fn copy_leaf(&self, staging: &Staging, hash: Hash) -> Result<()> {
        let (key, mut cost) = (Kind::Leaf.key(hash), 1);
        for base in self.bases_of(hash)? {
            cost += usize::from(staging.objects().cost(&Kind::Leaf.key(base))?.unwrap_or(1));
        }
        staging.replace(key, cost.min(MAX_COST) as u8, &self.objects.require(&key)?)
    }

    /// Stages `rows` as the leaf under `hash`, in place of any that is stored. They must have that hash.
    pub fn restore_leaf(&self, staging: &Staging, hash: Hash, rows: &Rows) -> Result<()> {
        let contents = Contents::Rows(rows.clone().into());
        self.verify(&hash, &Leaf::of(contents.clone()))?;
        let rows = &contents.to_columns();
        NewLeaf { staging, slug: self.slug(), hash, rows }.store_in_full()
    }
}
