use crate::manifest::Manifest;
use crate::reader::{Edge, edge_root};
use crate::sidecar::Sidecar;
use crate::tile::WIDTH;
use crate::{File, Keys, Layout, Reader, Result, Tile, TileSource, TreeHead, bundle, merkle};

/// Works out the files that appending entries makes, and writes none.
///
/// [`Writer`](crate::Writer) is this with a lock and a tree state. Use it alone where something
/// else orders the writers, as a compare-and-swap on object storage can.
pub struct Appender {
    size: u64,
    edge: Edge,
    /// The entries after the last full bundle.
    tail: Vec<u8>,
    keys: Keys,
    manifest: Manifest,
    /// The size when the files were last taken.
    written: u64,
    bundles: Vec<File>,
    tiles: Vec<File>,
    sidecars: Vec<File>,
}

impl Appender {
    /// Continues the reader's tree. The first files taken also mend its sidecars and manifest.
    pub fn resume(reader: &Reader<impl TileSource>) -> Result<Self> {
        let mut tail = Vec::new();
        if let Some(tile) = reader.layout().partial_at(0) {
            reader.bundle(tile.index)?.iter().try_for_each(|it| bundle::push(&mut tail, it))?;
        }
        let (manifest, sidecars) = Manifest::repair(reader)?;
        let (size, edge, keys) = (reader.head().size, reader.edge.clone(), reader.keys().clone());
        let (bundles, tiles) = (Vec::new(), Vec::new());
        Ok(Self { size, edge, tail, keys, manifest, written: size, bundles, tiles, sidecars })
    }

    /// The size and root with all that has been pushed.
    pub fn head(&self) -> TreeHead {
        TreeHead { size: self.size, root: edge_root(&self.edge) }
    }

    /// Checks that [`push`](Self::push) would take `entry`.
    pub fn check(&self, entry: &[u8]) -> Result<()> {
        bundle::check(entry)?;
        self.keys.check(entry)
    }

    /// Appends an entry, or refuses it and changes nothing.
    pub fn push(&mut self, entry: &[u8]) -> Result<()> {
        self.check(entry)?;
        bundle::push(&mut self.tail, entry)?;
        self.size += 1;
        let mut hash = merkle::leaf_hash(entry);
        for (hashes, level) in self.edge.iter_mut().zip(0..) {
            hashes.push(hash);
            if hashes.len() < WIDTH.into() {
                break;
            }
            let tile = Tile::full(level, Layout::new(self.size).full_tiles_at(level) - 1);
            hash = merkle::root(hashes);
            self.tiles.push((tile.path(), std::mem::take(hashes).into_flattened()));
        }
        if self.edge[0].is_empty() {
            let tile = Tile::full(0, self.size / u64::from(WIDTH) - 1);
            let sidecar =
                Sidecar::build(&bundle::decode(&self.tail).unwrap_or_default(), &self.keys);
            self.manifest.push(&sidecar);
            self.sidecars.push((tile.sidecar_path(), sidecar));
            self.bundles.push((tile.bundle_path(), std::mem::take(&mut self.tail)));
        }
        Ok(())
    }

    /// The full bundles, tiles and sidecars so far, so that a long batch need not hold them.
    pub(crate) fn take_full_files(&mut self) -> Vec<File> {
        let files = [&mut self.bundles, &mut self.tiles, &mut self.sidecars];
        files.into_iter().flat_map(std::mem::take).collect()
    }

    /// The files that are new since the last call, in the order to write them.
    pub fn take_files(&mut self) -> Vec<File> {
        let before = Layout::new(std::mem::replace(&mut self.written, self.size));
        let mut files = self.files_of_edge(|tile| before.partial_at(tile.level) != Some(*tile));
        if before.full_tiles_at(0) < self.manifest.len() {
            files.retain(|(path, _)| path != crate::manifest::PATH);
            files.push(self.manifest.file());
        }
        files
    }

    /// The waiting files, with those of the chosen partial tiles.
    pub(crate) fn files_of_edge(&mut self, chosen: impl Fn(&Tile) -> bool) -> Vec<File> {
        for tile in Layout::new(self.size).partial_tiles().filter(chosen) {
            self.tiles.push((tile.path(), self.edge[usize::from(tile.level)].concat()));
            self.bundles.extend((tile.level == 0).then(|| (tile.bundle_path(), self.tail.clone())));
        }
        self.take_full_files()
    }
}
