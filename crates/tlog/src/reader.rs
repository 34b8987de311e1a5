use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use quick_cache::sync::Cache;

use crate::bundle::{self, MAX_BUNDLE_BYTES};
use crate::manifest::Manifest;
use crate::merkle::{self, leaf_hash, node_hash};
use crate::search::SearchIndex;
use crate::sidecar::Sidecar;
use crate::store::read_note;
use crate::tile::{LEVELS, WIDTH};
use crate::{Error, Hash, Keys, Layout, Policy, Result, Tile, TileSource, TreeHead};
use crate::{checkpoint, recovery};

/// 8 MB of full tiles.
const CACHED_TILES: usize = 1024;

/// The partial tile of each level, which together give the root.
pub(crate) type Edge = [Vec<Hash>; LEVELS as usize];

/// Reads one tree from a source that need not be trusted.
///
/// The partial tiles are checked against the root when it opens, each full tile against the tile
/// above it, and each bundle against its tile.
pub struct Reader<S> {
    source: S,
    head: TreeHead,
    keys: Keys,
    pub(crate) edge: Edge,
    full_tiles: Cache<Tile, Arc<[Hash]>>,
    search: OnceLock<SearchIndex>,
    /// The entries of the partial bundle, if they were read while it was sure to be there.
    tail: Option<Vec<Vec<u8>>>,
}

impl<S: TileSource> Reader<S> {
    /// Reads all that the writer of a local log has appended, checkpointed or not.
    pub fn open(source: S, keys: Keys) -> Result<Self> {
        // A writer removes partial tiles as it replaces them, so the edge is read in one go.
        let committed = || {
            Ok::<_, Error>(recovery::committed_head(&source)?.ok_or_else(recovery::lost_state)?.0)
        };
        loop {
            let head = committed()?;
            let read = Reader::at(&source, head, keys.clone()).map(|reader| {
                let tail = reader.layout().partial_at(0).map(|tile| reader.bundle(tile.index).ok());
                (reader.edge, tail)
            });
            if matches!(read, Err(_) | Ok((_, Some(None)))) && committed()? != head {
                continue;
            }
            let (edge, tail) = read?;
            return Ok(Self { edge, tail: tail.flatten(), ..Self::unread(source, head, keys) });
        }
    }

    fn unread(source: S, head: TreeHead, keys: Keys) -> Self {
        let (edge, full_tiles) = (Edge::default(), Cache::new(CACHED_TILES));
        Self { source, head, keys, edge, full_tiles, search: OnceLock::new(), tail: None }
    }

    /// Reads the tree of the source's checkpoint, which must meet `policy`.
    pub fn open_checkpoint(source: S, policy: &Policy, keys: Keys) -> Result<Self> {
        let note = read_note(&source, checkpoint::PATH)?;
        let note = note.ok_or_else(|| Error::damaged(checkpoint::PATH, "is missing"))?;
        Self::at(source, policy.verify(&note)?.head, keys)
    }

    /// Reads the tree of a head that the caller trusts.
    pub fn at(source: S, head: TreeHead, keys: Keys) -> Result<Self> {
        let mut reader = Self::unread(source, head, keys);
        let mut paths = Vec::new();
        for tile in reader.layout().partial_tiles() {
            let (path, hashes) = reader.fetch_hashes(tile)?;
            reader.edge[usize::from(tile.level)] = hashes;
            paths.push(path);
        }
        if edge_root(&reader.edge) != head.root {
            let paths = if paths.is_empty() { "the empty tree".into() } else { paths.join(" or ") };
            return Err(Error::damaged(paths, "does not match the log's root"));
        }
        Ok(reader)
    }

    /// The tree's size and root.
    pub fn head(&self) -> TreeHead {
        self.head
    }

    /// Its tiles.
    pub fn layout(&self) -> Layout {
        Layout::new(self.head.size)
    }

    /// Where the tiles come from.
    pub fn source(&self) -> &S {
        &self.source
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.keys
    }

    /// Fetches a tile's file, or the full tile's if a partial one is gone. Says which it was.
    fn fetch(&self, tile: Tile, path: fn(&Tile) -> String, limit: u64) -> Result<(Tile, Vec<u8>)> {
        let full = Tile::full(tile.level, tile.index);
        for tile in [tile].into_iter().chain((tile != full).then_some(full)) {
            if let Some(bytes) = self.source.get(&path(&tile), limit)? {
                return Ok((tile, bytes));
            }
        }
        Err(Error::damaged(path(&tile), "is missing"))
    }

    fn fetch_hashes(&self, tile: Tile) -> Result<(String, Vec<Hash>)> {
        let (found, bytes) = self.fetch(tile, Tile::path, 32 * u64::from(WIDTH))?;
        if bytes.len() != 32 * usize::from(found.width) {
            return Err(Error::damaged(found.path(), "has the wrong length"));
        }
        Ok((found.path(), bytes.as_chunks().0[..tile.width.into()].to_vec()))
    }

    pub(crate) fn hashes(&self, tile: Tile) -> Result<Arc<[Hash]>> {
        if !tile.is_full() {
            return Ok(self.edge[usize::from(tile.level)].as_slice().into());
        }
        self.full_tiles.get_or_insert_with(&tile, || {
            let (path, hashes) = self.fetch_hashes(tile)?;
            let span = 1 << (8 * (tile.level + 1));
            if merkle::root(&hashes)
                != self.subtree_root(tile.index * span..(tile.index + 1) * span)?
            {
                return Err(Error::damaged(path, "does not match the tile above it"));
            }
            Ok(hashes.into())
        })
    }

    /// The root of a subtree of this tree or of an earlier one.
    fn subtree_root(&self, leaves: Range<u64>) -> Result<Hash> {
        let count = leaves.end - leaves.start;
        if !count.is_power_of_two() {
            let middle = leaves.start + merkle::split(count);
            let left = self.subtree_root(leaves.start..middle)?;
            return Ok(node_hash(&left, &self.subtree_root(middle..leaves.end)?));
        }
        let level = (count.ilog2() / 8) as u8;
        let (first, width) = (leaves.start >> (8 * level), (count >> (8 * level)) as usize);
        let tile = self.layout().tile(level, first / 256).ok_or(self.out_of_range(leaves.start))?;
        Ok(merkle::root(&self.hashes(tile)?[first as usize % 256..][..width]))
    }

    fn out_of_range(&self, index: u64) -> Error {
        Error::OutOfRange { index, size: self.head.size }
    }

    /// The hashes of its leaves from `start` on.
    pub fn leaf_hashes(&self, start: u64) -> Result<Vec<Hash>> {
        let mut hashes = Vec::new();
        for tile in (start / 256..).map_while(|index| self.layout().tile(0, index)) {
            hashes.extend_from_slice(&self.hashes(tile)?);
        }
        Ok(hashes.split_off(hashes.len().min(start as usize % 256)))
    }

    /// The entries of one bundle: those from `256 × index` on.
    pub fn bundle(&self, index: u64) -> Result<Vec<Vec<u8>>> {
        let tile =
            self.layout().tile(0, index).ok_or(self.out_of_range(index.saturating_mul(256)))?;
        if let Some(tail) = self.tail.as_ref().filter(|_| !tile.is_full()) {
            return Ok(tail.clone());
        }
        let hashes = self.hashes(tile)?;
        let (found, bytes) = self.fetch(tile, Tile::bundle_path, MAX_BUNDLE_BYTES)?;
        let entries = bundle::decode(&bytes)
            .filter(|entries| entries.len() == usize::from(found.width))
            .filter(|entries| entries.iter().zip(&*hashes).all(|(it, hash)| leaf_hash(it) == *hash))
            .ok_or_else(|| Error::damaged(found.bundle_path(), "does not match its tile"))?;
        Ok(entries[..hashes.len()].iter().map(|entry| entry.to_vec()).collect())
    }

    /// One entry.
    pub fn get(&self, index: u64) -> Result<Vec<u8>> {
        if index >= self.head.size {
            return Err(self.out_of_range(index));
        }
        Ok(self.bundle(index / 256)?.swap_remove(index as usize % 256))
    }

    /// The proof that entry `index` is in the tree.
    pub fn inclusion(&self, index: u64) -> Result<Vec<Hash>> {
        let subtrees = merkle::inclusion_subtrees(index, self.head.size);
        subtrees
            .ok_or(self.out_of_range(index))?
            .into_iter()
            .map(|it| self.subtree_root(it))
            .collect()
    }

    /// The proof that the tree extends that of its first `old` entries.
    pub fn consistency(&self, old: u64) -> Result<Vec<Hash>> {
        let subtrees = merkle::consistency_subtrees(old, self.head.size);
        subtrees
            .ok_or(self.out_of_range(old))?
            .into_iter()
            .map(|it| self.subtree_root(it))
            .collect()
    }

    /// Whether the tree is `old`, or grew from it.
    pub fn extends(&self, old: &TreeHead) -> Result<bool> {
        Ok(old.size <= self.head.size && self.head.extends(old, &self.consistency(old.size)?))
    }

    /// The indexes of the entries that have `key`, ascending.
    ///
    /// Each is checked against its entry. But no checkpoint covers the sidecars, so a source that
    /// forges them can hide an entry: [`audit`](Self::audit) would find that.
    pub fn find(&self, key: &[u8]) -> Result<Vec<u64>> {
        let search = match self.search.get() {
            Some(search) => search,
            None => {
                let loaded = SearchIndex::load(self)?;
                self.search.get_or_init(|| loaded)
            }
        };
        let unsealed = self.head.size / 256 * 256..self.head.size;
        let candidates: BTreeSet<_> = search.candidates(key).chain(unsealed).collect();
        let mut found = Vec::new();
        for indexes in Vec::from_iter(candidates).chunk_by(|a, b| a / 256 == b / 256) {
            let entries = self.bundle(indexes[0] / 256)?;
            let has_key = |index: &&u64| {
                self.keys.of(&entries[**index as usize % 256]).iter().any(|it| it == key)
            };
            found.extend(indexes.iter().filter(has_key));
        }
        Ok(found)
    }

    pub(crate) fn build_sidecar(&self, bundle: u64) -> Result<Vec<u8>> {
        Ok(Sidecar::build(&self.bundle(bundle)?, &self.keys))
    }

    /// Rehashes every entry and tile. If the log has a manifest, checks it and the sidecars too.
    pub fn audit(&self) -> Result<()> {
        let manifest = Manifest::read(&self.source)?;
        let indexed = self.source.get(crate::manifest::PATH, u64::MAX)?.is_some()
            || self.source.get(&Tile::full(0, 0).sidecar_path(), u64::MAX)?.is_some();
        for tile in self.layout().tiles().take_while(|tile| tile.level == 0) {
            let entries = self.bundle(tile.index)?;
            if !indexed || !tile.is_full() {
                continue;
            }
            let stored = manifest.stored_sidecar(&self.source, tile.index)?;
            let sound = |bytes: Vec<u8>| {
                Sidecar::parse(&bytes).is_some_and(|it| it.finds_all(&entries, &self.keys))
            };
            if !stored.is_some_and(sound) {
                let path = format!("{} or its row in the manifest", tile.sidecar_path());
                return Err(Error::damaged(path, "is missing or does not match its bundle"));
            }
        }
        Ok(())
    }
}

pub(crate) fn edge_root(edge: &Edge) -> Hash {
    // Each tile splits into perfect subtrees. The root joins them all from the right.
    let mut root = None;
    for hashes in edge {
        let mut rest = hashes.as_slice();
        while !rest.is_empty() {
            let perfect;
            (rest, perfect) = rest.split_at(rest.len() - (1 << rest.len().trailing_zeros()));
            let left = merkle::root(perfect);
            root = Some(root.map_or(left, |right| node_hash(&left, &right)));
        }
    }
    root.unwrap_or_else(|| merkle::root(&[]))
}
