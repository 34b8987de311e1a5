//! Keeps the hashes of the records in recent leaves, so that an edit hashes only the rows that it changes.
//!
//! ```text
//! file  = entries
//! entry = 32-byte key, u32 count, records, u32 CRC-32 of all before it
//! record = 32-byte hash, u32 size
//! ```
//!
//! A key is the hash of a type's name and a leaf's hash, so an entry is never out of date. Any failure
//! to read or to write is only a miss. Each writer appends to a file of its own.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use attestory_disk::read_at;
use attestory_tree::Hash;
use attestory_tree::shape::LEAF_MAX_ENTRIES;

/// The most bytes in one file, and in all the older ones together.
const MAX_BYTES: u64 = 128 << 20;
const MAX_OLDER_FILES: usize = 3;
/// Work on fewer leaves than this is quicker without the cache.
const MIN_LEAVES: usize = 8;
const HEADER_BYTES: usize = 36;
const RECORD_BYTES: usize = 36;

/// A record's hash, and the size of its canonical form.
pub(crate) type Identity = (Hash, u64);

pub(crate) struct HashCache {
    folder: PathBuf,
    entries: OnceLock<HashMap<Hash, Entry>>,
    /// The file that is being written, and how many bytes it has.
    own: OnceLock<Option<Mutex<(File, u64)>>>,
    reads: AtomicUsize,
    writes: AtomicUsize,
}

struct Entry {
    file: Arc<File>,
    offset: u64,
    length: usize,
}

fn key(slug: &str, leaf: &Hash) -> Hash {
    Hash::of([slug.as_bytes(), &leaf.0].concat())
}

/// The folder's files with their sizes, the newest first.
fn files_in(folder: &Path) -> Vec<(PathBuf, u64)> {
    let described = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((metadata.modified().ok()?, entry.path(), metadata.len()))
    };
    let mut files =
        Vec::from_iter(fs::read_dir(folder).into_iter().flatten().filter_map(described));
    files.sort();
    files.into_iter().rev().map(|(_, path, bytes)| (path, bytes)).collect()
}

impl HashCache {
    pub(crate) fn new(folder: &Path) -> Self {
        let (entries, own, reads, writes) = Default::default();
        Self { folder: folder.into(), entries, own, reads, writes }
    }

    /// The identity of each of a leaf's records, if they are known.
    pub(crate) fn get(&self, slug: &str, leaf: &Hash) -> Option<Vec<Identity>> {
        (self.reads.fetch_add(1, Ordering::Relaxed) >= MIN_LEAVES).then_some(())?;
        let key = key(slug, leaf);
        let Entry { file, offset, length } = self.entries.get_or_init(|| self.list()).get(&key)?;
        let mut bytes = vec![0; *length];
        read_at(file, *offset, &mut bytes).ok()?;
        let (covered, crc) = bytes.split_last_chunk()?;
        (covered.starts_with(&key.0) && crc32fast::hash(covered).to_le_bytes() == *crc)
            .then_some(())?;
        let identity = |record: &[u8; RECORD_BYTES]| {
            Some((Hash(*record.first_chunk()?), u32::from_le_bytes(*record.last_chunk()?).into()))
        };
        covered[HEADER_BYTES..].as_chunks().0.iter().map(identity).collect()
    }

    fn list(&self) -> HashMap<Hash, Entry> {
        let mut entries = HashMap::new();
        for (path, _) in files_in(&self.folder).into_iter().take(1 + MAX_OLDER_FILES) {
            let Ok(file) = File::open(path).map(Arc::new) else {
                continue;
            };
            let (mut offset, mut header) = (0, [0; HEADER_BYTES]);
            while offset < MAX_BYTES && read_at(&file, offset, &mut header).is_ok() {
                let [key @ .., a, b, c, d] = header;
                let count @ 1..=LEAF_MAX_ENTRIES = u32::from_le_bytes([a, b, c, d]) as usize else {
                    break;
                };
                let length = HEADER_BYTES + count * RECORD_BYTES + 4;
                entries.entry(Hash(key)).or_insert(Entry { file: file.clone(), offset, length });
                offset += length as u64;
            }
        }
        entries
    }

    /// Keeps the identity of each of a leaf's records, if there is room.
    pub(crate) fn put(&self, slug: &str, leaf: &Hash, records: &[Identity]) -> Option<()> {
        (self.writes.fetch_add(1, Ordering::Relaxed) >= MIN_LEAVES).then_some(())?;
        let own = self
            .own
            .get_or_init(|| self.start_file().ok().map(|file| Mutex::new((file, 0))))
            .as_ref()?;
        let mut entry = Vec::with_capacity(HEADER_BYTES + records.len() * RECORD_BYTES + 4);
        entry.extend(key(slug, leaf).0);
        entry.extend((records.len() as u32).to_le_bytes());
        for (hash, size) in records {
            entry.extend_from_slice(&hash.0);
            entry.extend_from_slice(&u32::try_from(*size).ok()?.to_le_bytes());
        }
        entry.extend(crc32fast::hash(&entry).to_le_bytes());
        let (file, bytes) = &mut *own.lock().unwrap_or_else(PoisonError::into_inner);
        *bytes += entry.len() as u64;
        (*bytes <= MAX_BYTES).then(|| file.write_all(&entry).ok())?
    }

    /// Removes the oldest files, and makes a new one that only its owner can read.
    fn start_file(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let mut total = 0;
        for (position, (path, bytes)) in files_in(&self.folder).into_iter().enumerate() {
            total += bytes;
            if position >= MAX_OLDER_FILES || total > MAX_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(tempfile::Builder::new().prefix("hashes-").tempfile_in(&self.folder)?.keep()?.0)
    }
}
