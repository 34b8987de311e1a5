//! The manifest: one row for each full bundle, with its key range and its sidecar's hash.

use serde::{Deserialize, Serialize};

use crate::merkle::sha256;
use crate::sidecar::Sidecar;
use crate::store::File;
use crate::{Reader, Result, Tile, TileSource};

pub(crate) const PATH: &str = "manifest";
const MAX_BYTES: u64 = 1 << 30;
const MAX_SIDECAR_BYTES: u64 = 1 << 28;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    version: u32,
    bundles: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Row {
    index: usize,
    min: String,
    max: String,
    sidecar: String,
    keys: usize,
}

impl Row {
    fn new(index: usize, sidecar: &[u8]) -> Option<Self> {
        let pairs = Sidecar::parse(sidecar)?.pairs;
        Some(Self {
            index,
            min: const_hex::encode(pairs.first()?.0),
            max: const_hex::encode(pairs.last()?.0),
            sidecar: const_hex::encode(sha256(sidecar)),
            keys: pairs.len(),
        })
    }
}

impl Manifest {
    pub(crate) const EMPTY: Self = Self { version: 1, bundles: Vec::new() };

    /// The stored manifest. One that is missing or unreadable has no rows.
    pub(crate) fn read(source: &impl TileSource) -> Result<Self> {
        let parse = |bytes: Vec<u8>| serde_json::from_slice::<Self>(&bytes).ok();
        let stored = source.get(PATH, MAX_BYTES)?.and_then(parse);
        Ok(stored.filter(|stored| stored.version == Self::EMPTY.version).unwrap_or(Self::EMPTY))
    }

    pub(crate) fn len(&self) -> u64 {
        self.bundles.len() as u64
    }

    /// Adds the row of the next bundle.
    pub(crate) fn push(&mut self, sidecar: &[u8]) {
        self.bundles.extend(Row::new(self.bundles.len(), sidecar));
    }

    pub(crate) fn file(&self) -> File {
        (PATH.into(), serde_json::to_vec(self).unwrap_or_default())
    }

    /// The stored sidecar of a bundle, if it is there and matches its row.
    pub(crate) fn stored_sidecar(
        &self,
        source: &impl TileSource,
        bundle: u64,
    ) -> Result<Option<Vec<u8>>> {
        let Some(row) = self.bundles.get(bundle as usize) else { return Ok(None) };
        let stored = source.get(&Tile::full(0, bundle).sidecar_path(), MAX_SIDECAR_BYTES)?;
        Ok(stored.filter(|bytes| Row::new(bundle as usize, bytes).as_ref() == Some(row)))
    }

    /// The manifest that the reader's tree should have, and the files that would make it so.
    pub(crate) fn repair(reader: &Reader<impl TileSource>) -> Result<(Self, Vec<File>)> {
        let (mut manifest, mut files) = (Self::EMPTY, Vec::new());
        let bundles = reader.layout().full_tiles_at(0);
        let stored = if bundles == 0 { Self::EMPTY } else { Self::read(reader.source())? };
        for bundle in 0..bundles {
            if stored.stored_sidecar(reader.source(), bundle)?.is_some() {
                manifest.bundles.push(stored.bundles[bundle as usize].clone());
            } else {
                let sidecar = reader.build_sidecar(bundle)?;
                manifest.push(&sidecar);
                files.push((Tile::full(0, bundle).sidecar_path(), sidecar));
            }
        }
        files.extend((manifest != stored).then(|| manifest.file()));
        Ok((manifest, files))
    }
}
