use std::cell::Cell;

use attestory_tlog::{Error, Lock, Reader, Result, TreeHead};

use crate::*;

/// Fails one call, after making it or instead of that.
struct Failing<'a> {
    inner: &'a MemoryStore,
    calls_left: Cell<i64>,
    takes_effect: bool,
}

impl Failing<'_> {
    fn attempt<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.calls_left.replace(self.calls_left.get() - 1) != 0 {
            return call();
        }
        self.takes_effect.then(call);
        Err(Error::io("the store")(std::io::Error::other("injected fault")))
    }
}

impl TileSource for Failing<'_> {
    fn get(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        self.attempt(|| self.inner.get(path, limit))
    }
}

impl TileStore for Failing<'_> {
    fn put(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.attempt(|| self.inner.put(path, bytes))
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.attempt(|| self.inner.delete(path))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.attempt(|| self.inner.rename(from, to))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.attempt(|| self.inner.list(folder))
    }

    fn lock(&self, name: &str) -> Result<Lock> {
        self.attempt(|| self.inner.lock(name))
    }
}

#[test]
fn a_fault_at_any_call_loses_no_acknowledged_entry_and_signs_no_fork() {
    for takes_effect in [false, true] {
        for failing in 0.. {
            let inner = MemoryStore::new();
            let store = Failing { inner: &inner, calls_left: failing.into(), takes_effect };
            let (mut acknowledged, mut signed) = (Vec::new(), Vec::<TreeHead>::new());
            for (round, count) in [3, 250, 10, 300, 1].into_iter().enumerate() {
                let Ok(mut writer) = Writer::open(&store, Keys::none()) else { continue };
                // The writer is used again after a failure, and with other entries.
                for half in 0..2 {
                    let batch: Vec<_> = (0..count).map(|n| format!("{round} {half} {n}")).collect();
                    acknowledged
                        .extend(writer.append_batch(&batch).into_iter().flatten().zip(batch));
                    let _ = writer.checkpoint_with(&signer(), |note, _| {
                        note.checkpoint().map(|it| signed.push(it.head))
                    });
                }
            }
            drop(Writer::open(&inner, Keys::none()).unwrap());
            let reader = Reader::open(&inner, Keys::none()).unwrap();
            reader.audit().unwrap();
            let all: Vec<_> = (0..reader.head().size.div_ceil(256))
                .flat_map(|n| reader.bundle(n).unwrap())
                .collect();
            assert!(
                acknowledged.iter().all(|(index, entry)| all[*index as usize] == entry.as_bytes()),
                "call {failing}"
            );
            assert!(
                signed.len() >= 7 && signed.iter().all(|head| reader.extends(head).unwrap()),
                "call {failing}"
            );
            if store.calls_left.get() >= 0 {
                break;
            }
        }
    }
}

#[test]
fn files_past_the_tree_state_are_quarantined() {
    let store = log_of(3);
    let (whole, torn) = (files(&store), ["tile/0/000", "tile/entries/000.p/9", "tile/stray"]);
    torn.iter().for_each(|path| store.put(path, b"torn").unwrap());
    let quarantined = Writer::open(&store, Keys::none()).unwrap().quarantined().cloned().unwrap();
    assert!(quarantined.folder.starts_with(".state/torn-20") && quarantined.paths == torn);
    assert_eq!(file(&store, &format!("{}/tile/stray", quarantined.folder)), b"torn");
    assert!(files(&store).into_iter().filter(|(path, _)| !path.contains("torn")).eq(whole));
}

#[test]
fn a_lost_tree_state_is_never_an_empty_log() {
    let store = log_of(5);
    let state = file(&store, ".state/treeState");
    store.delete(".state/treeState").unwrap();
    assert!(matches!(Writer::open(&store, Keys::none()), Err(Error::Damaged { .. })));

    store.put(".state/treeState", &state).unwrap();
    let mut writer = Writer::open(&store, Keys::none()).unwrap();
    writer.checkpoint(&signer()).and_then(|_| writer.append_batch(entries(5..300))).unwrap();
    drop(writer);
    store.put(".state/treeState", b"garbage").unwrap();
    let mut writer = Writer::open(&store, Keys::none()).unwrap();
    assert_eq!(writer.head(), TreeHead::of(&leaves(5)));
    assert!(writer.quarantined().unwrap().paths.contains(&"tile/entries/000".into()));
    assert_eq!(writer.append(b"entry 5").unwrap(), 5);
    Reader::open(&store, Keys::none()).unwrap().audit().unwrap();
}

#[test]
fn what_was_signed_for_witnesses_outlasts_a_lost_tree_state() {
    let store = log_of(3);
    let mut writer = Writer::open(&store, Keys::none()).unwrap();
    writer.checkpoint(&signer()).and_then(|_| writer.append_batch(entries(3..6))).unwrap();
    assert!(
        writer
            .checkpoint_with(&signer(), |_, _| Err(Error::NoQuorum { missing: Vec::new() }))
            .is_err()
    );
    drop(writer);
    store.delete(".state/treeState").unwrap();
    let mut writer = Writer::open(&store, Keys::none()).unwrap();
    assert_eq!(writer.head(), TreeHead::of(&leaves(6)));
    let namesake = Signer::from_seed("example.org/log", &[2; 32]).unwrap();
    assert!(matches!(writer.checkpoint(&namesake), Err(Error::OtherKey)));
}

#[test]
fn a_reader_keeps_its_tree_while_a_writer_replaces_the_partial_tiles() {
    let store = log_of(3);
    let reader = Reader::open(&store, Keys::none()).unwrap();
    Writer::open(&store, Keys::none()).unwrap().append(b"more").unwrap();
    assert_eq!(reader.get(2).unwrap(), b"entry 2");
}

#[test]
fn a_log_is_not_started_over_a_file_that_it_would_replace() {
    let store = MemoryStore::new();
    store.put("manifest", b"something else's").unwrap();
    assert!(Writer::open(&store, Keys::none()).is_err());
}
