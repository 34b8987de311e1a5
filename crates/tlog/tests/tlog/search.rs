use attestory_tlog::{Reader, identity_key};

use crate::*;

#[test]
fn entries_are_found_by_their_hash_and_by_the_callers_keys() {
    let last_two_digits = Keys::new(|entry| vec![entry[entry.len() - 2..].into()]);
    let store = MemoryStore::new();
    Writer::open(&store, last_two_digits.clone()).unwrap().append_batch(entries(0..600)).unwrap();
    let reader = Reader::open(&store, last_two_digits).unwrap();
    assert_eq!(reader.find(b"55").unwrap(), [55, 155, 255, 355, 455, 555]);
    assert_eq!(reader.find(&identity_key(b"entry 256")).unwrap(), [256]);
    assert_eq!(reader.find(&identity_key(b"entry 600")).unwrap(), [0; 0]);
}

#[test]
fn a_missing_or_damaged_sidecar_or_manifest_is_rebuilt_to_the_same_bytes() {
    let store = log_of(600);
    let whole = files(&store);
    assert_eq!(file(&store, "tile/index/001").len(), 9287);
    for (path, is_deleted) in
        ["tile/index/001", "manifest"].into_iter().flat_map(|path| [(path, true), (path, false)])
    {
        let mut damaged = file(&store, path);
        damaged[100] ^= 1;
        if is_deleted {
            store.delete(path).unwrap()
        } else {
            store.put(path, &damaged).unwrap()
        }

        let reader = Reader::open(&store, Keys::none()).unwrap();
        assert_eq!(reader.find(&identity_key(b"entry 300")).unwrap(), [300]);
        assert!(reader.audit().is_err());
        drop(Writer::open(&store, Keys::none()).unwrap());
        assert!(files(&store) == whole, "{path}");
    }
}
