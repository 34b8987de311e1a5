//! A record that is too large for a leaf, stored as a patch to an earlier version of it.
//!
//! ```text
//! patch = u8 0, 32-byte hash of the base, steps
//! step  = 2 × length, offset        copy so many bytes of the base
//!       | 2 × length + 1, bytes
//! ```
//!
//! A record that is stored in full is JSON, and so never starts with a zero.

use attestory_tree::Hash;
use attestory_tree::record::MAX_RECORD_BYTES;
use foldhash::HashMap;

use crate::splice::{common_prefix, common_suffix};
use crate::table::{MAX_COST, patch_cost};
use crate::wire::{Reader, put_count};
use crate::{Error, Key, Kind, Objects, Result, Staging};

const MARK: u8 = 0;
/// The base is indexed in blocks of this size, so a match twice as long is always found.
const BLOCK_BYTES: usize = 16;

/// The record that these stored bytes are a patch to, if they are one.
pub(crate) fn base_of(bytes: &[u8]) -> Option<Key> {
    Some(Kind::Record.key(Reader(bytes.strip_prefix(&[MARK])?).hash()?))
}

fn encode(base: Hash, old: &[u8], new: &[u8]) -> Vec<u8> {
    let blocks = old.as_chunks::<BLOCK_BYTES>().0.iter().enumerate().rev();
    let offsets = HashMap::from_iter(blocks.map(|(number, block)| (block, number * BLOCK_BYTES)));
    let mut out = [&[MARK], &base.0[..]].concat();
    let insert = |out: &mut Vec<u8>, bytes: &[u8]| {
        if !bytes.is_empty() {
            put_count(out, 2 * bytes.len() + 1);
            out.extend_from_slice(bytes);
        }
    };
    let (mut done, mut at) = (0, 0);
    while let Some(block) = new[at..].first_chunk() {
        let Some(&offset) = offsets.get(block) else {
            at += 1;
            continue;
        };
        let before = common_suffix(&old[..offset], &new[done..at]);
        let after = common_prefix(&old[offset..], &new[at..]);
        insert(&mut out, &new[done..at - before]);
        put_count(&mut out, 2 * (before + after));
        put_count(&mut out, offset - before);
        at += after;
        done = at;
    }
    insert(&mut out, &new[done..]);
    out
}

fn apply(patch: &[u8], old: &[u8]) -> Option<Vec<u8>> {
    let (mut reader, mut new) = (Reader(patch.get(1 + size_of::<Hash>()..)?), Vec::new());
    while !reader.0.is_empty() {
        let step = reader.count(2 * (MAX_RECORD_BYTES - new.len()) + 1)?;
        new.extend_from_slice(match step % 2 {
            0 => old[reader.count(old.len())?..].get(..step / 2)?,
            _ => reader.bytes(step / 2)?,
        });
    }
    Some(new)
}

/// The record under `key`, through its chain of patches, if it is here.
pub(crate) fn read(objects: &Objects, key: &Key) -> Result<Option<Vec<u8>>> {
    // An erasure can drop a base, and store its patch in full, between the reads of the two.
    match read_within(objects, key, 2 * MAX_COST) {
        Err(Error::Damaged { .. }) => read_within(objects, key, 2 * MAX_COST),
        first => first,
    }
}

fn read_within(objects: &Objects, key: &Key, reads_left: usize) -> Result<Option<Vec<u8>>> {
    let Some(bytes) = objects.stored(key)? else { return Ok(None) };
    let Some(base) = base_of(&bytes) else { return Ok(Some(bytes)) };
    if reads_left == 0 || bytes.len() > MAX_RECORD_BYTES {
        return Err(Error::damaged(key, "ends too long a chain of patches"));
    }
    let old = read_within(objects, &base, reads_left - 1)?;
    let old = old.ok_or_else(|| Error::damaged(base, "is missing"))?;
    apply(&bytes, &old).map(Some).ok_or_else(|| Error::damaged(key, "is malformed"))
}

impl Staging {
    /// What a patch to the record `base` would cost before its own size is counted, if this store
    /// has that record.
    pub(crate) fn cost_of_base(&self, base: Hash) -> Result<Option<usize>> {
        Ok(self.objects().cost(&Kind::Record.key(base))?.map(usize::from))
    }

    /// Stores `new` as a patch to the record `base`, whose data is `old`. Says whether it was worth it.
    pub(crate) fn put_record_patch(
        &self,
        key: Key,
        new: &str,
        base: Hash,
        old: &str,
    ) -> Result<bool> {
        let Some(cost) = self.cost_of_base(base)? else { return Ok(false) };
        let patch = encode(base, old.as_bytes(), new.as_bytes());
        let Some(cost) = patch_cost(cost, MAX_COST * patch.len() / new.len()) else {
            return Ok(false);
        };
        self.replace(key, cost, &patch).map(|()| true)
    }

    /// Stages the record under `key` in full, if it is a patch to one that `keep` refuses.
    pub(crate) fn free_from_base(
        &self,
        key: Key,
        keep: &dyn Fn(&Key) -> Result<bool>,
    ) -> Result<()> {
        let base = self.objects().stored(&key)?.and_then(|bytes| base_of(&bytes));
        if base.map(|base| keep(&base)).transpose()? == Some(false) {
            self.replace(key, 0, &self.objects().require(&key)?)?;
        }
        Ok(())
    }
}
