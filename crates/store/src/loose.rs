//! Blocks that no sound index lists. Their checksums still tell which key each is for.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::block::{self, Block};
use crate::layer::{self, MAX_SEGMENT_BYTES};
use crate::objects::{Source, take_blocks};
use crate::read_ahead::read_exactly;
use crate::storage::Storage;
use crate::{Error, Key, Result};

/// A file, and a range in it.
type Place = (Arc<str>, Range<u64>);

pub(crate) struct Loose {
    storage: Arc<dyn Storage>,
    /// Where each block is, by the fingerprint of its key.
    places: HashMap<u32, Vec<Place>>,
}

impl Loose {
    /// Finds the blocks in these files, up to the first that cannot be made out in each.
    pub(crate) fn find(storage: &Arc<dyn Storage>, names: &[String]) -> Result<Self> {
        let mut places = HashMap::<_, Vec<_>>::new();
        for name in names {
            let (path, mut start) = (Arc::<str>::from(layer::path(name)), 0);
            let bytes = read_exactly(&**storage, &path, 0..MAX_SEGMENT_BYTES)?.unwrap_or_default();
            while let Some((length, fingerprint)) = block::identify(&bytes[start..]) {
                let range = start as u64..(start + length) as u64;
                places.entry(fingerprint).or_default().push((path.clone(), range));
                start += length;
            }
        }
        Ok(Self { storage: storage.clone(), places })
    }

    fn read(&self, (path, range): &(Arc<str>, Range<u64>)) -> Result<Vec<u8>> {
        Ok(read_exactly(&*self.storage, path, range.clone())?.unwrap_or_default())
    }

    fn block(&self, key: &Key, number: u32) -> Result<Option<Block>> {
        for place in self.places.get(&block::fingerprint(key, number)).into_iter().flatten() {
            if let Some(block) = Block::check(key, number, self.read(place)?) {
                return Ok(Some(block));
            }
        }
        Ok(None)
    }

    /// What each block holds, whatever its key.
    pub(crate) fn contents(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.places.values().flatten().filter_map(|place| {
            self.read(place)
                .map(|bytes| Some(Block::unchecked(bytes)?.unpack()?.into()))
                .transpose()
        })
    }
}

impl Source for Loose {
    fn cost(&self, key: &Key) -> Result<Option<u8>> {
        Ok(self.block(key, 0)?.map(|_| 1))
    }

    fn blocks(&self, key: &Key, numbers: Range<u32>) -> Result<Option<Vec<Block>>> {
        let block =
            |number| self.block(key, number)?.ok_or_else(|| Error::damaged(key, "is cut short"));
        self.cost(key)?.map(|_| take_blocks(numbers, block)).transpose()
    }
}
