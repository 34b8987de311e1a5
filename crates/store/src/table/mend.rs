//! Gets back a leaf that is missing or cannot be read.

use attestory_tree::Hash;

use super::MAX_COST;
use super::new_leaf::NewLeaf;
use super::row_patch::RowPatch;
use super::stored::Stored;
use crate::{Kind, Result, Row, Rows, Staging, Table};

/// How many combinations of stubs are tried for one leaf.
const MAX_GUESSES: usize = 1000;

impl Table {
    /// The leaves that the one stored under `hash` is a patch to.
    #[doc(hidden)]
    pub fn bases_of(&self, hash: Hash) -> Result<Vec<Hash>> {
        let key = Kind::Leaf.key(hash);
        let bytes = self.objects.require(&key)?;
        Ok(Stored::parse(key, &bytes)?.bases().into())
    }

    /// Stages the leaf under `hash` as it is stored here. `staging` must have its bases.
    #[doc(hidden)]
    pub fn copy_leaf(&self, staging: &Staging, hash: Hash) -> Result<()> {
        let (key, mut cost) = (Kind::Leaf.key(hash), 1);
        for base in self.bases_of(hash)? {
            cost += usize::from(staging.objects().cost(&Kind::Leaf.key(base))?.unwrap_or(1));
        }
        staging.replace(key, cost.min(MAX_COST) as u8, &self.objects.require(&key)?)
    }

    /// Stages `rows` as the leaf under `hash`, in place of any that is stored. They must have that hash.
    #[doc(hidden)]
    pub fn restore_leaf(&self, staging: &Staging, hash: Hash, rows: &Rows) -> Result<()> {
        self.verify(&hash, rows, None)?;
        NewLeaf { staging, slug: self.slug(), hash, rows }.store_in_full()
    }

    /// The rows of a leaf whose patch edits a row that has since been erased from its base, which
    /// version 0.1.0 could leave.
    ///
    /// The edited row can only be a stub now. `stubs_of` gives the stubs that an id has in other
    /// leaves, and the one that gives the leaf its hash is the right one.
    #[doc(hidden)]
    pub fn rows_over_erased_base(
        &self,
        hash: Hash,
        stubs_of: impl Fn(&str) -> Vec<String>,
    ) -> Result<Option<Rows>> {
        let bytes = self.objects.require(&Kind::Leaf.key(hash))?;
        let (Some(patch), mut bases) = (RowPatch::parse(&bytes), Rows::default()) else {
            return Ok(None);
        };
        for base in &patch.bases {
            bases.extend(self.leaf_by_hash(base)?.rows().iter());
        }
        let Some((rows, unknown)) = patch.keep_edited_stubs(&bases) else { return Ok(None) };
        let choices =
            Vec::from_iter(unknown.iter().filter_map(|&at| Some((at, stubs_of(rows.get(at)?.id)))));
        let count = choices.iter().fold(1_usize, |count, it| count.saturating_mul(it.1.len()));
        let guess = |mut number: usize| {
            let mut bodies = Vec::from_iter(rows.iter().map(|row| row.body));
            for (at, stubs) in &choices {
                bodies[*at] = &stubs[number % stubs.len()];
                number /= stubs.len();
            }
            Rows::from_iter(rows.iter().zip(bodies).map(|(row, body)| Row::new(row.id, body)))
        };
        Ok((0..count.min(MAX_GUESSES)).map(guess).find(|rows| self.summary(rows).hash == hash))
    }
}
