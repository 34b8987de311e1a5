use crate::bundle::{self, MAX_BUNDLE_BYTES};
use crate::{Error, Keys, Policy, Reader, Result, Tile, TileStore, TreeHead, recovery};

/// What an [`audit`] covered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Audited {
    /// The tree of the checkpoint.
    pub signed: TreeHead,
    /// The tree of all that has been appended, which extends it.
    pub committed: TreeHead,
    /// How many files lie past that tree: of a write under way or torn, or of a lost tree state.
    pub files_beyond: u64,
}

/// Rehashes all of a log: its checkpoint's tree, what has been appended since, its sidecars, and
/// the partial tiles kept for older checkpoints. Gives the first damage as an error.
pub fn audit(store: &impl TileStore, policy: &Policy, keys: &Keys) -> Result<Audited> {
    let signed = Reader::open_checkpoint(store, policy, keys.clone())?.head();
    recovery::check_state(store)?;
    let reader = Reader::open(store, keys.clone())?;
    if !reader.extends(&signed)? {
        return Err(Error::damaged(
            crate::checkpoint::PATH,
            "is not of this tree, nor of an earlier one",
        ));
    }
    reader.audit()?;

    let mut files_beyond = 0;
    for path in store.list("tile")? {
        let is_within = |tile: Tile| {
            reader.layout().tile(tile.level, tile.index).is_some_and(|now| tile.width <= now.width)
        };
        files_beyond += u64::from(!Tile::parse(&path).is_some_and(is_within));
        let older = |tile: &Tile| {
            reader.layout().tile(tile.level, tile.index).filter(|now| tile.width < now.width)
        };
        let Some((tile, now)) = Tile::parse(&path).and_then(|tile| Some((tile, older(&tile)?)))
        else {
            continue;
        };
        let Some(bytes) = store.get(&path, MAX_BUNDLE_BYTES)? else { continue };
        let width = usize::from(tile.width);
        let is_sound = if path == tile.path() {
            bytes == reader.hashes(now)?[..width].as_flattened()
        } else {
            let entries = reader.bundle(tile.index)?;
            bundle::decode(&bytes).is_some_and(|found| found == entries[..width])
        };
        if !is_sound {
            return Err(Error::damaged(path, "is not the start of its wider tile"));
        }
    }
    Ok(Audited { signed, committed: reader.head(), files_beyond })
}
