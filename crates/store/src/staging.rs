use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use attestory_tree::{Hash, Hasher, Tree};

use crate::block::{BLOCK_BYTES, Block};
use crate::layer::{Layer, LayerWriter};
use crate::layers::Fixed;
use crate::objects::{Source, take_blocks};
use crate::pipeline::Pipeline;
use crate::{AddedLeaf, Error, Key, Kind, Layout, Objects, Result, Row, Table};

/// After so many blocks a layer is written out, so that its index leaves memory.
const MAX_OPEN_ENTRIES: usize = 400_000;

/// Takes a transaction's new objects, from any thread.
#[derive(Clone)]
pub struct Staging {
    staged: Arc<Mutex<Staged>>,
    objects: Objects,
    pub(crate) layout: Layout,
    pub(crate) inspector: Option<Arc<Inspector>>,
}

type Inspector = dyn Fn(&AddedLeaf<'_>) -> bool + Send + Sync;

struct Staged {
    writer: LayerWriter,
    /// The layers that have been written out.
    closed: Fixed,
    /// How many objects are being added a block at a time. All of an object must be in one layer.
    streams: usize,
}

impl Staged {
    fn cost(&self, key: &Key) -> Result<Option<u8>> {
        let open = self.writer.entries.get(&(*key, 0));
        open.map_or_else(|| self.closed.cost(key), |entry| Ok(Some(entry.cost)))
    }

    /// Writes the open layer out, and gives all the layers.
    fn close(&mut self) -> Result<Vec<Layer>> {
        let closed = self.closed.readers.iter().map(|reader| reader.layer.clone());
        let layers = Vec::from_iter(closed.chain(self.writer.finish()?));
        self.closed = Fixed::new(self.writer.storage.clone(), &layers);
        Ok(layers)
    }
}

fn lock(staged: &Mutex<Staged>) -> MutexGuard<'_, Staged> {
    staged.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Source for Mutex<Staged> {
    fn cost(&self, key: &Key) -> Result<Option<u8>> {
        lock(self).cost(key)
    }

    fn blocks(&self, key: &Key, numbers: Range<u32>) -> Result<Option<Vec<Block>>> {
        let Staged { writer, closed, .. } = &mut *lock(self);
        if !writer.entries.contains_key(&(*key, 0)) {
            return closed.blocks(key, numbers);
        }
        let block = |number| {
            let entry = writer.entries.get(&(*key, number)).copied();
            writer.read(&entry.ok_or_else(|| Error::damaged(key, "is cut short"))?)
        };
        take_blocks(numbers, block).map(Some)
    }
}

impl Staging {
    pub(crate) fn new(writer: LayerWriter, base: &Objects, layout: Layout) -> Self {
        let closed = Fixed::new(writer.storage.clone(), &[]);
        let staged = Arc::new(Mutex::new(Staged { writer, closed, streams: 0 }));
        Self { objects: base.under(staged.clone()), staged, layout, inspector: None }
    }

    /// Another staging, for objects that no commit will have. Its files go when it is dropped.
    #[must_use]
    pub fn scratch(&self) -> Self {
        let writer = lock(&self.staged).writer.another();
        Self::new(writer, &Objects::new(Vec::new()), self.layout)
    }

    /// The same staging, which shows `inspect` each leaf before it is stored. A leaf that it
    /// refuses is left out, and then the transaction must not be committed.
    #[must_use]
    pub fn inspected(
        &self,
        inspect: impl Fn(&AddedLeaf<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { inspector: Some(Arc::new(inspect)), ..self.clone() }
    }

    /// The keys of the objects staged so far, in order.
    pub fn keys(&self) -> Result<Vec<Key>> {
        let staged = lock(&self.staged);
        let open = staged.writer.entries.values().filter(|it| it.number == 0).copied().map(Ok);
        let keys = staged.closed.objects().chain(open).map(|entry| Ok(entry?.key));
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        keys.sort_unstable();
        Ok(keys)
    }

    pub(crate) fn finish(&self) -> Result<Vec<Layer>> {
        lock(&self.staged).close()
    }

    /// A state may name its files now, so dropping it must leave them.
    pub(crate) fn keep_files(&self) {
        lock(&self.staged).writer.keep_files();
    }

    /// The store's objects, and those staged so far.
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// Adds an object, unless there is one under its key.
    pub fn put(&self, key: Key, bytes: &[u8]) -> Result<()> {
        if self.objects.contains(&key)? { Ok(()) } else { self.replace(key, 0, bytes) }
    }

    /// Adds an object under the hash of its bytes, and gives that hash.
    pub fn put_hashed(&self, kind: Kind, bytes: impl AsRef<[u8]>) -> Result<Hash> {
        let hash = Hash::of(&bytes);
        self.put(kind.key(hash), bytes.as_ref()).map(|()| hash)
    }

    /// Adds an object in place of any that the store has.
    pub(crate) fn replace(&self, key: Key, cost: u8, bytes: &[u8]) -> Result<()> {
        self.put_blocks(key, cost, &Block::pack_object(&key, bytes, self.layout.codec())?)
    }

    /// Like [`replace`](Self::replace), with the object's blocks.
    pub(crate) fn put_blocks(&self, key: Key, cost: u8, blocks: &[Block]) -> Result<()> {
        self.objects.check_cancel(&key)?;
        let mut staged = lock(&self.staged);
        if staged.cost(&key)?.is_some() {
            return Ok(());
        }
        if staged.writer.entries.len() >= MAX_OPEN_ENTRIES && staged.streams == 0 {
            staged.close()?;
        }
        let writer = &mut staged.writer;
        blocks
            .iter()
            .zip(0..)
            .try_for_each(|(block, number)| writer.append(key, number, cost, block.bytes()))
    }

    /// If a record's canonical data is too large to stand in a leaf, stores it apart, and gives
    /// the body to put in its row instead.
    pub fn detach(&self, slug: &str, id: &str, data: &str) -> Result<Option<String>> {
        Table::records(&self.objects, slug, Tree::EMPTY)
            .detach(self, Row::new(id, data), || Ok(None))
    }

    /// Streams in the file with this hash and size, unless it is there already.
    /// Other bytes are an error, after which the transaction must not be committed.
    pub fn put_file(&self, hash: Hash, size: u64, mut source: impl Read) -> Result<()> {
        let key = Kind::File.key(hash);
        if self.objects.contains(&key)? {
            return Ok(());
        }
        let count = u32::try_from(size.div_ceil(BLOCK_BYTES as u64).max(1))
            .map_err(|_| Error::TooLarge(key.to_string()))?;
        let (mut hasher, mut length) = (Hasher::default(), 0);
        let mismatch = || Error::damaged(key, "does not match its hash and size");
        let parts = (1..=u64::from(count)).map(|end| {
            let mut part = Vec::with_capacity(BLOCK_BYTES.min(size as usize));
            let mut block = source.by_ref().take(BLOCK_BYTES as u64);
            block.read_to_end(&mut part).map_err(Error::io(key))?;
            hasher.update(&part);
            length += part.len() as u64;
            if length < size.min(end * BLOCK_BYTES as u64) { Err(mismatch()) } else { Ok(part) }
        });
        self.put_parts(key, parts)?;
        if (hasher.finish(), length) == (hash, size) { Ok(()) } else { Err(mismatch()) }
    }

    /// Adds an object from its parts, each of which but the last fills a block.
    pub(crate) fn put_parts(
        &self,
        key: Key,
        parts: impl Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<()> {
        let (mut parts, mut pipeline, codec) =
            (parts.peekable(), Pipeline::new(), self.layout.codec());
        let append = |packed: Result<(u32, Block)>| {
            let (number, block) = packed?;
            self.objects.check_cancel(&key)?;
            lock(&self.staged).writer.append(key, number, 0, block.bytes())
        };
        lock(&self.staged).streams += 1;
        for number in 0.. {
            let Some(part) = parts.next().transpose()? else { break };
            if part.len() > BLOCK_BYTES {
                return Err(Error::TooLarge(key.to_string()));
            }
            let more = parts.peek().is_some();
            pipeline.spawn(4 * part.len(), move || {
                (number, Block::pack(&key, number, &part, more, codec))
            });
            std::iter::from_fn(|| pipeline.pop_if_full()).try_for_each(append)?;
        }
        std::iter::from_fn(|| pipeline.pop()).try_for_each(append)?;
        lock(&self.staged).streams -= 1;
        Ok(())
    }
}
