use std::ops::Range;
use std::{panic, thread};

use crate::recovery::{self, Quarantined};
use crate::store::read_note;
use crate::{Appender, Checkpoint, Error, File, Keys, Layout, Lock, Note, Reader, Result, Signer};
use crate::{TileStore, TreeHead, checkpoint, manifest};

/// A long batch is cut into parts of about this size. Each is hashed while the one before is written.
const PART_BYTES: usize = 16 << 20;

/// The one writer of a log. It holds `.state/treeState.lock` until it is dropped.
///
/// A write puts bundles, tiles, sidecars and the manifest, and then the tree state, which commits
/// it. Until then a path may yet get other bytes, so serve no tile beyond the checkpoint.
pub struct Writer<S> {
    store: S,
    keys: Keys,
    /// Gone once a write has failed, since it may then be ahead of the store.
    appender: Option<Appender>,
    head: TreeHead,
    checkpointed: Layout,
    quarantined: Option<Quarantined>,
    _lock: Lock,
}

impl<S: TileStore> Writer<S> {
    /// Opens a log, or starts one in an empty store.
    ///
    /// It moves aside what an interrupted write left, and rebuilds missing or damaged sidecars.
    /// If the tree state is lost it recovers from the checkpoint, or fails if there is none.
    pub fn open(store: S, keys: Keys) -> Result<Self> {
        let lock = store.lock("treeState")?;
        let (head, recovered) = match recovery::committed_head(&store)? {
            Some(found) => found,
            None if store.get(manifest::PATH, u64::MAX)?.is_none()
                && store.list("tile")?.is_empty() =>
            {
                (TreeHead::of(&[]), true)
            }
            None => return Err(recovery::lost_state()),
        };
        let reader = Reader::at(&store, head, keys.clone())?;
        let checkpointed = check_checkpoint(&reader)?;
        let mut appender = Appender::resume(&reader)?;
        // The reader may have cut the edge from full tiles, which are about to be moved aside.
        store.put_all(&appender.files_of_edge(|_| recovered))?;
        if recovered {
            recovery::write_state(&store, &head)?;
        }
        let quarantined = recovery::quarantine(&store, reader.layout())?;
        if quarantined.is_some() && reader.layout().full_tiles_at(0) == 0 {
            store.delete(manifest::PATH)?;
        }
        drop(reader);
        Ok(Self {
            store,
            keys,
            appender: Some(appender),
            head,
            checkpointed,
            quarantined,
            _lock: lock,
        })
    }

    /// The committed size and root.
    pub fn head(&self) -> TreeHead {
        self.head
    }

    /// What was moved aside when the log was opened.
    pub fn quarantined(&self) -> Option<&Quarantined> {
        self.quarantined.as_ref()
    }

    /// The store.
    pub fn store(&self) -> &S {
        &self.store
    }

    /// Appends an entry durably, and gives its index.
    pub fn append(&mut self, entry: &[u8]) -> Result<u64> {
        Ok(self.append_batch([entry])?.start)
    }

    /// Appends all of the entries durably, or none of them, and gives their indexes.
    pub fn append_batch<E: AsRef<[u8]>>(&mut self, entries: impl AsRef<[E]>) -> Result<Range<u64>> {
        let (entries, start) = (entries.as_ref(), self.head.size);
        let checker = self.appender.as_ref().ok_or(Error::Poisoned)?;
        entries.iter().try_for_each(|entry| checker.check(entry.as_ref()))?;

        let mut appender = self.appender.take().ok_or(Error::Poisoned)?;
        let (mut part, mut bytes, mut files) = (Vec::new(), 0, Vec::new());
        for entry in entries {
            part.push(entry.as_ref());
            bytes += entry.as_ref().len() + 100;
            if bytes > PART_BYTES {
                self.push_while_writing(&mut appender, &part, &files)?;
                (part, bytes, files) = (Vec::new(), 0, appender.take_full_files());
            }
        }
        self.push_while_writing(&mut appender, &part, &files)?;
        self.store.put_all(&appender.take_files())?;
        recovery::write_state(&self.store, &appender.head())?;
        self.head = appender.head();
        self.appender = Some(appender);
        // The entries are committed, and a partial tile left behind does no harm.
        let _ = self.remove_superseded(Layout::new(start));
        Ok(start..self.head.size)
    }

    fn push_while_writing(
        &self,
        appender: &mut Appender,
        entries: &[&[u8]],
        files: &[File],
    ) -> Result<()> {
        let mut push = || entries.iter().try_for_each(|entry| appender.push(entry));
        if files.is_empty() {
            return push();
        }
        thread::scope(|scope| {
            let pushing = thread::Builder::new()
                .spawn_scoped(scope, push)
                .map_err(Error::io("a new thread"))?;
            self.store.put_all(files)?;
            pushing.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }

    /// A partial tile that a checkpoint named stays until its full tile exists, because a client
    /// cannot list a folder to find a wider one.
    fn remove_superseded(&self, before: Layout) -> Result<()> {
        let now = Layout::new(self.head.size);
        for old in before.partial_tiles().filter(|old| now.partial_at(old.level) != Some(*old)) {
            for path in old.paths() {
                if old.index < now.full_tiles_at(old.level) {
                    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
                    self.store.list(folder)?.iter().try_for_each(|path| self.store.delete(path))?;
                } else if self.checkpointed.partial_at(old.level) != Some(old) {
                    self.store.delete(&path)?;
                }
            }
        }
        Ok(())
    }

    /// Signs and stores a checkpoint of all that is committed. Its origin is the key's name.
    pub fn checkpoint(&mut self, signer: &Signer) -> Result<Note> {
        self.checkpoint_with(signer, |_, _| Ok(()))
    }

    /// Like [`checkpoint`](Self::checkpoint), but `cosign` may add to the note before it is stored.
    pub fn checkpoint_with<E: From<Error>>(
        &mut self,
        signer: &Signer,
        cosign: impl FnOnce(&mut Note, &Reader<&S>) -> Result<(), E>,
    ) -> Result<Note, E> {
        self.appender.as_ref().ok_or(Error::Poisoned)?;
        let _lock = self.store.lock("publish")?;
        let origin = signer.verifier().name().to_owned();
        if let Some(note) = read_note(&self.store, checkpoint::PATH)? {
            let found = note.checkpoint()?.origin;
            if found != origin {
                return Err(Error::OtherOrigin { expected: origin, found }.into());
            }
            note.signature_by(&signer.verifier())?.ok_or(Error::OtherKey)?;
        }
        let reader = Reader::at(&self.store, self.head, self.keys.clone())?;
        check_checkpoint(&reader)?;
        recovery::write_head(&self.store, recovery::SIGNING_PATH, &self.head)?;
        // Witnesses may serve it even if it is never stored, so its partial tiles must stay.
        self.checkpointed = reader.layout();
        let mut note = signer.sign(&Checkpoint::new(&origin, self.head).to_string())?;
        cosign(&mut note, &reader)?;
        // If the write's outcome is unknown, either checkpoint may be the one that clients see.
        let appender = self.appender.take();
        self.store.put(checkpoint::PATH, note.to_string().as_bytes())?;
        self.appender = appender;
        // The checkpoint says as much now.
        let _ = self.store.delete(recovery::SIGNING_PATH);
        Ok(note)
    }
}

/// Checks that the tree extends the last signed checkpoint, and gives that checkpoint's layout.
fn check_checkpoint(reader: &Reader<&impl TileStore>) -> Result<Layout> {
    let signed = recovery::signed_head(reader.source())?.unwrap_or(TreeHead::of(&[]));
    if !reader.extends(&signed)? {
        return Err(Error::damaged(checkpoint::PATH, "is not of this tree, nor of an earlier one"));
    }
    Ok(Layout::new(signed.size))
}
