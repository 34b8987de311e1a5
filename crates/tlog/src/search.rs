//! What a reader keeps in memory of the sidecars: about 10 bytes for each key.
//!
//! Key ranges exclude almost no bundle when keys are hashes, and the filters let 1% through, which
//! is still dozens of sidecars in a million entries. A checksum of each key settles those.

use crate::manifest::Manifest;
use crate::sidecar::{Probe, Sidecar};
use crate::{Reader, Result, TileSource};

pub(crate) struct SearchIndex(Vec<Bundle>);

struct Bundle {
    filter: Box<[u8]>,
    checksums: Box<[(u32, u8)]>,
}

impl SearchIndex {
    /// Reads every sidecar, and rebuilds those that are missing or damaged.
    pub(crate) fn load(reader: &Reader<impl TileSource>) -> Result<Self> {
        let count = reader.layout().full_tiles_at(0);
        let manifest = if count == 0 { Manifest::EMPTY } else { Manifest::read(reader.source())? };
        let mut bundles = Vec::new();
        for bundle in 0..count {
            let stored = manifest.stored_sidecar(reader.source(), bundle)?;
            let bytes = stored.map_or_else(|| reader.build_sidecar(bundle), Ok)?;
            let Sidecar { filter, pairs } =
                Sidecar::parse(&bytes).ok_or(crate::Error::KeysTooLarge(bytes.len()))?;
            let checksums = pairs.iter().map(|&(key, position)| (crc32fast::hash(key), position));
            bundles.push(Bundle { filter: filter.into(), checksums: checksums.collect() });
        }
        Ok(Self(bundles))
    }

    /// The entries in full bundles that probably have `key`.
    pub(crate) fn candidates(&self, key: &[u8]) -> impl Iterator<Item = u64> {
        let (probe, checksum) = (Probe::new(key), crc32fast::hash(key));
        let bundles = self.0.iter().zip(0..).filter(move |(it, _)| probe.may_be_in(&it.filter));
        bundles.flat_map(move |(bundle, index): (_, u64)| {
            let pairs = bundle.checksums.iter().filter(move |pair| pair.0 == checksum);
            pairs.map(move |pair| index * 256 + u64::from(pair.1))
        })
    }
}
