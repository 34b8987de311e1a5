use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use attestory_tree::{Hash, Hasher};

use crate::block::{BLOCK_BYTES, Block};
use crate::layer::LayerWriter;
use crate::objects::{MAX_BLOCKS, Source, take_blocks};
use crate::pipeline::Pipeline;
use crate::{AddedLeaf, Error, Key, Kind, MAX_INLINE_BYTES, Objects, Result, Stub};

/// Takes a transaction's new objects, from any thread.
#[derive(Clone)]
pub struct Staging {
    writer: Arc<Staged>,
    objects: Objects,
    pub(crate) inspector: Option<Arc<Inspector>>,
}

type Inspector = dyn Fn(&AddedLeaf<'_>) -> bool + Send + Sync;

struct Staged(Mutex<LayerWriter>);

impl Staged {
    fn lock(&self) -> MutexGuard<'_, LayerWriter> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Source for Staged {
    fn cost(&self, key: &Key) -> Result<Option<u8>> {
        Ok(self.lock().entries.get(&(*key, 0)).map(|entry| entry.cost))
    }

    fn blocks(&self, key: &Key, numbers: Range<u32>) -> Result<Option<Vec<Block>>> {
        let mut writer = self.lock();
        if !writer.entries.contains_key(&(*key, 0)) {
            return Ok(None);
        }
        let block = |number| {
            let entry = writer.entries.get(&(*key, number)).copied();
            writer.read(&entry.ok_or_else(|| Error::damaged(key, "is cut short"))?)
        };
        take_blocks(numbers, block).map(Some)
    }
}

impl Staging {
    pub(crate) fn new(writer: LayerWriter, base: &Objects) -> Self {
        let writer = Arc::new(Staged(Mutex::new(writer)));
        Self { objects: base.under(writer.clone()), writer, inspector: None }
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
    pub fn keys(&self) -> Vec<Key> {
        let writer = self.writer();
        writer.entries.keys().filter(|(_, number)| *number == 0).map(|(key, _)| *key).collect()
    }

    pub(crate) fn writer(&self) -> MutexGuard<'_, LayerWriter> {
        self.writer.lock()
    }

    /// The store's objects, and those staged so far.
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// Adds an object, unless there is one under its key.
    pub fn put(&self, key: Key, bytes: &[u8]) -> Result<()> {
        if self.objects.contains(&key)? {
            Ok(())
        } else {
            self.put_blocks(key, 0, &pack(&key, bytes)?)
        }
    }

    /// Adds an object under the hash of its bytes, and gives that hash.
    pub fn put_hashed(&self, kind: Kind, bytes: impl AsRef<[u8]>) -> Result<Hash> {
        let hash = Hash::of(&bytes);
        self.put(kind.key(hash), bytes.as_ref()).map(|()| hash)
    }

    /// Adds an object in place of any that the store has.
    pub(crate) fn put_blocks(&self, key: Key, cost: u8, blocks: &[Block]) -> Result<()> {
        self.objects.check_cancel(&key)?;
        let mut writer = self.writer();
        if writer.entries.contains_key(&(key, 0)) {
            return Ok(());
        }
        blocks
            .iter()
            .zip(0..)
            .try_for_each(|(block, number)| writer.append(key, number, cost, block.bytes()))
    }

    /// If a record's canonical data is too large to stand in a leaf, stores it apart, and gives
    /// the body to put in its row instead.
    pub fn detach(&self, slug: &str, id: &str, data: &str) -> Result<Option<String>> {
        if data.len() <= MAX_INLINE_BYTES {
            return Ok(None);
        }
        let stub = Stub::of_record(slug, id, data);
        self.put(Kind::Record.key(stub.hash), data.as_bytes())?;
        Ok(Some(stub.to_string()))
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
        let (mut hasher, mut length, mut pipeline) = (Hasher::default(), 0, Pipeline::new());
        let append = |packed: Result<(u32, Block)>| {
            let (number, block) = packed?;
            self.objects.check_cancel(&key)?;
            self.writer().append(key, number, 0, block.bytes())
        };
        for number in 0..count {
            let mut part = Vec::with_capacity(BLOCK_BYTES.min(size as usize));
            source
                .by_ref()
                .take(BLOCK_BYTES as u64)
                .read_to_end(&mut part)
                .map_err(Error::io(key))?;
            hasher.update(&part);
            length += part.len() as u64;
            if length < size.min(u64::from(number + 1) * BLOCK_BYTES as u64) {
                break;
            }
            pipeline.spawn(4 * part.len(), move || {
                (number, Block::pack(&key, number, &part, number + 1 < count))
            });
            std::iter::from_fn(|| pipeline.pop_if_full()).try_for_each(append)?;
        }
        std::iter::from_fn(|| pipeline.pop()).try_for_each(append)?;
        if (hasher.finish(), length) != (hash, size) {
            return Err(Error::damaged(key, "does not match its hash and size"));
        }
        Ok(())
    }
}

pub(crate) fn pack(key: &Key, bytes: &[u8]) -> Result<Vec<Block>> {
    if bytes.len() > MAX_BLOCKS as usize * BLOCK_BYTES {
        return Err(Error::TooLarge(key.to_string()));
    }
    Ok(Block::pack_object(key, bytes))
}
