use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use attestory_tree::{Hash, Node};

use crate::block::{BLOCK_BYTES, Block, MAX_BLOCKS};
use crate::hash_cache::HashCache;
use crate::read_ahead::{SizedCache, Weigh, sized_cache};
use crate::{Cancel, Error, Key, Kind, Leaf, Result, record_patch};

const LEAF_CACHE_BYTES: u64 = 48 << 20;
const BASE_CACHE_BYTES: u64 = 12 << 20;
const NODE_CACHE_BYTES: u64 = 16 << 20;

/// Somewhere that blocks are.
pub(crate) trait Source: Send + Sync {
    /// The object's cost, if it is here.
    fn cost(&self, key: &Key) -> Result<Option<u8>>;

    /// The object's blocks with these numbers, as far as it has them, if it is here.
    fn blocks(&self, key: &Key, numbers: Range<u32>) -> Result<Option<Vec<Block>>>;
}

pub(crate) fn take_blocks(
    numbers: Range<u32>,
    mut block: impl FnMut(u32) -> Result<Block>,
) -> Result<Vec<Block>> {
    let mut blocks = Vec::<Block>::new();
    for number in numbers {
        blocks.push(block(number)?);
        if !blocks.last().is_some_and(Block::has_more) {
            break;
        }
    }
    Ok(blocks)
}

/// Reads objects, and keeps the leaves and nodes that it has decoded. Clones share them.
#[derive(Clone)]
pub struct Objects(Arc<Inner>);

struct Inner {
    reach: Reach,
    leaves: OnceLock<SizedCache<Hash, Leaf>>,
    /// Full leaves that patches have been read from. They have not been verified.
    bases: OnceLock<SizedCache<Hash, Leaf>>,
    nodes: OnceLock<SizedCache<Hash, Node>>,
}

/// Where objects are read from, and how.
#[derive(Clone, Default)]
struct Reach {
    sources: Vec<Arc<dyn Source>>,
    is_verified: bool,
    /// Tried for a leaf that cannot be read from `sources`.
    fallback: Option<Objects>,
    /// Those among `sources` that need no verifying.
    held: Option<Objects>,
    hashes: Option<Arc<HashCache>>,
    cancel: Cancel,
}

impl Weigh for Node {
    fn bytes(&self) -> usize {
        let keys = self.entries().iter().map(|entry| &entry.key);
        keys.chain(self.children().iter().map(|child| &child.last_key))
            .map(|key| key.len() + 96)
            .sum()
    }
}

impl Objects {
    pub(crate) fn new(sources: Vec<Arc<dyn Source>>) -> Self {
        Self::of(Reach { sources, ..Reach::default() })
    }

    pub(crate) fn with_hashes(&self, hashes: Option<HashCache>) -> Self {
        Self::of(Reach { hashes: hashes.map(Arc::new), ..self.0.reach.clone() })
    }

    fn of(reach: Reach) -> Self {
        let (leaves, bases, nodes) = Default::default();
        Self(Arc::new(Inner { reach, leaves, bases, nodes }))
    }

    pub(crate) fn under(&self, newer: Arc<dyn Source>) -> Self {
        let sources = [&[newer], &self.0.reach.sources[..]].concat();
        Self::of(Reach { sources, fallback: None, held: None, ..self.0.reach.clone() })
    }

    /// These objects, whose rows, files and commits can no longer be read once `cancel` says so.
    #[must_use]
    pub fn with_cancel(&self, cancel: &Cancel) -> Self {
        Self::of(Reach { cancel: cancel.clone(), ..self.0.reach.clone() })
    }

    /// Only reads and writes of these kinds are cancelled, since long work loops over them. The
    /// others stay readable, so that work which has been committed can say what it did.
    pub(crate) fn check_cancel(&self, key: &Key) -> Result<()> {
        match key.kind {
            Kind::Leaf | Kind::Record | Kind::File | Kind::Header => self.0.reach.cancel.check(),
            _ => Ok(()),
        }
    }

    /// These objects, with every leaf and record checked against its Underlay hash as it is read.
    /// Otherwise a checksum is enough for those, and only interior nodes are hashed.
    #[must_use]
    pub fn verified(&self) -> Self {
        let Reach { sources, cancel, .. } = self.0.reach.clone();
        Self::of(Reach { sources, cancel, is_verified: true, ..Reach::default() })
    }

    /// Like [`verified`](Self::verified), but what `held` has is read from there, and not fetched.
    #[must_use]
    pub fn verified_beside(&self, held: &Self) -> Self {
        let sources = [&held.0.reach.sources[..], &self.0.reach.sources].concat();
        // A patch from here can edit a row that `held` has withheld.
        let fallback = Some(self.verified());
        let (reach, held) = (held.0.reach.clone(), Some(held.clone()).filter(Self::is_trusted));
        Self::of(Reach { sources, is_verified: true, fallback, held, ..reach })
    }

    /// These objects, with a cache of their own that keeps about so many bytes of leaves.
    #[must_use]
    pub fn with_cache(&self, bytes: u64) -> Self {
        let objects = Self::of(self.0.reach.clone());
        objects.0.leaves.get_or_init(|| sized_cache(bytes));
        objects
    }

    /// Whether these are the same objects as `other`, or a clone of them.
    pub(crate) fn are(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn is_trusted(&self) -> bool {
        !self.0.reach.is_verified
    }

    pub(crate) fn fallback(&self) -> Option<&Self> {
        self.0.reach.fallback.as_ref()
    }

    pub(crate) fn held(&self) -> Option<&Self> {
        self.0.reach.held.as_ref()
    }

    pub(crate) fn hashes(&self) -> Option<&HashCache> {
        self.0.reach.hashes.as_deref()
    }

    pub(crate) fn leaves(&self) -> &SizedCache<Hash, Leaf> {
        self.0.leaves.get_or_init(|| sized_cache(LEAF_CACHE_BYTES))
    }

    pub(crate) fn bases(&self) -> &SizedCache<Hash, Leaf> {
        self.0.bases.get_or_init(|| sized_cache(BASE_CACHE_BYTES))
    }

    pub(crate) fn nodes(&self) -> &SizedCache<Hash, Node> {
        self.0.nodes.get_or_init(|| sized_cache(NODE_CACHE_BYTES))
    }

    fn first<T>(&self, ask: impl Fn(&dyn Source) -> Result<Option<T>>) -> Result<Option<T>> {
        self.0.reach.sources.iter().find_map(|source| ask(&**source).transpose()).transpose()
    }

    pub(crate) fn cost(&self, key: &Key) -> Result<Option<u8>> {
        self.first(|source| source.cost(key))
    }

    /// Whether the object is here.
    pub fn contains(&self, key: &Key) -> Result<bool> {
        Ok(self.cost(key)?.is_some())
    }

    pub(crate) fn blocks(&self, key: &Key) -> Result<Option<Vec<Block>>> {
        self.check_cancel(key)?;
        let blocks = self.first(|source| source.blocks(key, 0..MAX_BLOCKS))?;
        if blocks.as_ref().and_then(|blocks| blocks.last()).is_some_and(Block::has_more) {
            return Err(Error::damaged(key, "is too large"));
        }
        Ok(blocks)
    }

    /// The object, if it is here.
    pub fn get(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        if key.kind == Kind::Record { record_patch::read(self, key) } else { self.stored(key) }
    }

    /// The bytes that are stored under a key, which for a record may be a patch.
    pub(crate) fn stored(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        self.blocks(key)?.map(|blocks| Ok(unpack(key, &blocks)?.into())).transpose()
    }

    /// The object, which is damage if it is not here.
    pub fn require(&self, key: &Key) -> Result<Vec<u8>> {
        self.get(key)?.ok_or_else(|| Error::damaged(key, "is missing"))
    }

    /// An object of any size, in parts of up to 4 MiB.
    pub fn stream(&self, key: Key) -> impl Iterator<Item = Result<Vec<u8>>> + Send + use<> {
        let (objects, mut next, mut record) = (self.clone(), Some(0_u32), None);
        std::iter::from_fn(move || {
            let number = next.take()?;
            if key.kind == Kind::Record {
                // It may be a patch, so it is read whole, once, and then cut into parts.
                let data = objects
                    .check_cancel(&key)
                    .and_then(|()| record.take().map_or_else(|| objects.require(&key), Ok));
                return Some(data.map(|data: Vec<u8>| {
                    let mut parts = data.chunks(BLOCK_BYTES).skip(number as usize);
                    let part = parts.next().unwrap_or_default().into();
                    next = parts.next().map(|_| number + 1);
                    record = next.map(|_| data);
                    part
                }));
            }
            let blocks = objects
                .check_cancel(&key)
                .and_then(|()| objects.first(|source| source.blocks(&key, number..number + 1)));
            let blocks = blocks.and_then(|it| it.ok_or_else(|| Error::damaged(key, "is missing")));
            Some(blocks.and_then(|blocks| {
                next = blocks
                    .iter()
                    .any(Block::has_more)
                    .then_some(number + 1)
                    .filter(|&it| it < u32::MAX);
                Ok(unpack(&key, &blocks)?.into())
            }))
        })
    }
}

pub(crate) fn unpack<'a>(key: &Key, blocks: &'a [Block]) -> Result<Cow<'a, [u8]>> {
    let mut parts = blocks
        .iter()
        .map(|it| it.unpack().ok_or_else(|| Error::damaged(key, "does not decompress")));
    let mut whole = parts.next().transpose()?.unwrap_or_default();
    parts.try_for_each(|part| part.map(|part| whole.to_mut().extend_from_slice(&part)))?;
    Ok(whole)
}
