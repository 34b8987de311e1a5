//! Commits, readers and faults.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use attestory_store::storage::{Fault, Faulty, Folder, Memory, Storage};
use attestory_store::{Error, Kind, Result, Snapshot, Store};
use attestory_tree::Hash;

/// The state lists the numbers whose objects have been committed.
type Numbers = Store<Vec<u32>>;

fn object(number: u32) -> String {
    format!("object {number} ").repeat(30)
}

fn add_on(store: &Numbers, base: &Snapshot<Vec<u32>>, number: u32) -> Result<Snapshot<Vec<u32>>> {
    let transaction = store.begin(base);
    transaction.staging().put_hashed(Kind::Schema, object(number))?;
    transaction.commit(|numbers| {
        numbers.push(number);
        Ok(())
    })
}

fn add(store: &Numbers, number: u32) -> Result<Snapshot<Vec<u32>>> {
    add_on(store, &store.snapshot_or(Vec::new())?, number)
}

fn read_all(snapshot: &Snapshot<Vec<u32>>) -> Result<Vec<u32>> {
    for &number in snapshot.refs() {
        let bytes = snapshot.objects().require(&Kind::Schema.key(Hash::of(object(number))))?;
        assert_eq!(bytes, object(number).as_bytes());
    }
    Ok(snapshot.refs().clone())
}

fn stored(storage: &Memory) -> Result<Vec<u32>> {
    read_all(&Numbers::new(storage.clone()).snapshot_or(Vec::new())?)
}

#[test]
fn files_stay_few_and_an_old_reader_keeps_reading() {
    let storage = Memory::default();
    let store = Numbers::new(storage.clone());
    let old = (0..3).fold(None, |_, number| add(&store, number).ok()).unwrap();
    for number in 3..1000 {
        add(&store, number).unwrap();
        assert!(storage.files().len() <= 17);
    }
    assert_eq!(read_all(&old).unwrap(), [0, 1, 2]);
    assert_eq!(stored(&storage).unwrap(), Vec::from_iter(0..1000));
}

#[test]
fn racing_writers_on_a_folder_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let store = Numbers::new(Folder::new(folder.path()));
    add(&store, 0).unwrap();
    std::thread::scope(|scope| {
        for writer in 0..6 {
            let store = &store;
            scope.spawn(move || (1..=10).for_each(|n| drop(add(store, writer * 10 + n).unwrap())));
        }
    });
    let snapshot = store.snapshot().unwrap().unwrap();
    let mut numbers = read_all(&snapshot).unwrap();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..=60));
    assert_eq!(store.storage().list("segments").unwrap().len(), snapshot.size().0);
}

#[test]
fn a_fault_at_any_call_leaves_the_old_state_or_the_new() {
    for (fault, lasts) in [(Fault::Refused, 1), (Fault::ReplyLost, 1), (Fault::ReplyLost, 1000)] {
        for failing in 0.. {
            let (storage, calls) = (Memory::default(), Arc::new(AtomicUsize::new(0)));
            // The ninth commit also merges layers.
            (0..8).for_each(|number| drop(add(&Numbers::new(storage.clone()), number).unwrap()));
            let counter = calls.clone();
            let decide = move |_, _: &str| {
                (failing..failing + lasts).contains(&counter.fetch_add(1, SeqCst)).then_some(fault)
            };
            let acknowledged = add(&Numbers::new(Faulty::new(storage.clone(), decide)), 8).is_ok();
            let count = stored(&storage).unwrap().len();
            assert!(count == 9 || count == 8 && !acknowledged, "{fault:?} at call {failing}");
            assert!(lasts > 1 || acknowledged == (count == 9), "{fault:?} at call {failing}");
            if calls.load(SeqCst) <= failing {
                break;
            }
        }
    }
}

#[test]
fn dropping_objects_erases_them_and_stops_older_writers() {
    let storage = Memory::default();
    let store = Numbers::new(storage.clone());
    let base = (0..3).fold(None, |_, number| add(&store, number).ok()).unwrap();
    storage.write("segments/0-abc", b"a crashed writer left this").unwrap();

    let mut transaction = store.begin(&base);
    transaction.retain(|key| key.hash != Hash::of(object(1)));
    let after = transaction
        .commit(|numbers| {
            *numbers = vec![0, 2];
            Ok::<_, Error>(())
        })
        .unwrap();
    assert_eq!((after.keys().unwrap().len(), storage.files().len()), (2, 3));

    assert!(matches!(add_on(&store, &base, 3), Err(Error::Changed(_))));
    assert_eq!((stored(&storage).unwrap(), storage.files().len()), (vec![0, 2], 3));
}

#[test]
fn any_damaged_byte_gives_an_error_that_names_the_file() {
    let storage = Memory::default();
    (0..2).for_each(|number| drop(add(&Numbers::new(storage.clone()), number).unwrap()));
    let files = storage.files().clone();
    for (path, bytes) in &files {
        let flipped = (0..bytes.len())
            .map(|at| [&bytes[..at], &[bytes[at] ^ 0x10], &bytes[at + 1..]].concat());
        for damaged in flipped.chain([bytes[..bytes.len() / 2].into()]) {
            storage.write(path, &damaged).unwrap();
            let error = stored(&storage).unwrap_err().to_string();
            assert!(error.contains(path), "{path}: {error}");
        }
        storage.write(path, bytes).unwrap();
    }
}

#[test]
fn a_newer_format_is_refused() {
    let storage = Memory::default();
    storage.write("state", br#"{"format": 4}"#).unwrap();
    assert!(matches!(stored(&storage), Err(Error::NewerFormat { found: 4, .. })));
}

#[test]
fn a_large_file_streams_through_segments_that_hosts_accept() {
    let storage = Memory::default();
    let store = Numbers::new(storage.clone());
    let bytes: Vec<u8> = (0..900_000_u32).flat_map(|n| Hash::of(n.to_be_bytes()).0).collect();
    let (hash, size) = (Hash::of(&bytes), bytes.len() as u64);
    let begin = || store.begin(&store.empty(Vec::new()));
    assert!(begin().staging().put_file(hash, size, &bytes[1..]).is_err());
    assert!(storage.files().is_empty());

    let transaction = begin();
    transaction.staging().put_file(hash, size, &bytes[..]).unwrap();
    let snapshot = transaction.commit(|_| Ok::<_, Error>(())).unwrap();
    let parts = snapshot.objects().stream(Kind::File.key(hash)).collect::<Result<Vec<_>>>();
    assert!(parts.unwrap().concat() == bytes);
    assert!(storage.files().values().all(|file| file.len() < 25_000_000));
}

/// Past 400,000 objects, a transaction writes a layer out and starts another.
#[test]
fn a_transaction_too_large_for_one_layer_keeps_every_object_once() {
    let store = Store::<u8>::new(Memory::default());
    let transaction = store.begin(&store.snapshot_or(0).unwrap());
    let put = |number: u32| transaction.staging().put_hashed(Kind::Schema, number.to_le_bytes());
    let hashes = Vec::from_iter((0..400_100).map(|number| put(number).unwrap()));
    put(7).unwrap();
    assert_eq!(transaction.staging().keys().unwrap().len(), hashes.len());
    let staged = transaction.staging().objects().require(&Kind::Schema.key(hashes[7]));
    assert_eq!(staged.unwrap(), 7_u32.to_le_bytes());

    transaction.commit(|_| Ok::<_, Error>(())).unwrap();
    let snapshot = store.snapshot().unwrap().unwrap();
    for number in (0..400_000).step_by(997).chain(399_990..400_100_u32) {
        let stored = snapshot.objects().require(&Kind::Schema.key(hashes[number as usize]));
        assert_eq!(stored.unwrap(), number.to_le_bytes());
    }
}
