//! Keeps a site's chains to two patches, since each object of a chain costs a reader a round trip.
//!
//! The lower patch has all that had changed since the full leaf when it was made, and the upper one all
//! that has changed since. Each release writes the upper one again, a little larger. Once those rewritings
//! have cost about as much as the lower patch has, that is written again instead. So after n like
//! changes, one more adds about √n times its own size.

use std::sync::Arc;

use attestory_tree::Hash;

use super::MAX_COST;
use super::stored::Stored;
use crate::{Kind, Leaf, Objects, Result, Table};

/// Some leaves, one step further down their chains than the level above.
struct Level {
    leaves: Vec<Hash>,
    /// The size of the patches that lead from these leaves to that level's.
    patch_bytes: usize,
}

/// The leaves that a change of `bytes` should be a patch to, if not those that it `replaces`.
pub(super) fn deeper_bases(
    site: &Objects,
    replaces: Vec<Hash>,
    bytes: impl FnOnce() -> usize,
) -> Result<Option<Vec<Hash>>> {
    let mut levels = vec![Level { leaves: replaces, patch_bytes: 0 }];
    while levels.len() <= MAX_COST
        && let Some(level) = level_below(site, &levels[levels.len() - 1].leaves)?
    {
        levels.push(level);
    }
    let [_, .., middle, full] = &levels[..] else { return Ok(None) };
    let upper: usize = levels[..levels.len() - 1].iter().map(|level| level.patch_bytes).sum();
    let is_due = upper.saturating_mul(upper) >= full.patch_bytes.saturating_mul(2 * bytes());
    Ok(Some(if is_due { &full.leaves } else { &middle.leaves }.clone()))
}

/// There is none if all the leaves are full.
fn level_below(site: &Objects, leaves: &[Hash]) -> Result<Option<Level>> {
    let mut below = Level { leaves: Vec::new(), patch_bytes: 0 };
    for &hash in leaves {
        let key = Kind::Leaf.key(hash);
        // A full leaf costs 1, and is too large to read only to learn that it is no patch.
        if site.cost(&key)?.is_some_and(|cost| cost > 1) {
            let patch = site.require(&key)?;
            let stored = Stored::parse(key, &patch)?;
            below.patch_bytes += patch.len() - size_of_val(stored.bases());
            below.leaves.extend(stored.bases());
        } else {
            below.leaves.push(hash);
        }
    }
    below.leaves.dedup();
    below.leaves.truncate(2 * MAX_COST);
    Ok((below.patch_bytes > 0).then_some(below))
}

/// Reads a leaf that `site` has. The table's own copy saves fetching and verifying it.
pub(super) fn read_base(table: &Table, site: &Objects, hash: &Hash) -> Result<Arc<Leaf>> {
    match table.objects.contains(&Kind::Leaf.key(*hash))? {
        true => table.leaf_by_hash(hash),
        false => table.within(&site.verified()).leaf_by_hash(hash),
    }
}
