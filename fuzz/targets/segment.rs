//! A count of index entries, those entries, and a segment. Every checksum is made right.

#![no_main]

use attestory_store::storage::Memory;
use attestory_store::{Error, Store};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&count, rest)) = bytes.split_first() else { return };
    let Some((entries, segment)) = rest.split_at_checked(50 * usize::from(count)) else { return };
    let (mut index, mut segment) = (Vec::new(), segment.to_vec());
    for (page, entries) in (0_u64..).zip(entries.chunks(50 * 80)) {
        index.extend(entries);
        index.extend(crc32fast::hash(&[&page.to_be_bytes(), entries].concat()).to_be_bytes());
    }
    for entry in entries.chunks(50) {
        let [offset, length] =
            [42, 46].map(|at| u32::from_be_bytes(entry[at..at + 4].try_into().unwrap()) as usize);
        if let Some((block, sum)) =
            segment.get_mut(offset..offset + length).and_then(|it| it.split_last_chunk_mut())
        {
            *sum = crc32fast::hash(&[&entry[..37], block].concat()).to_be_bytes();
        }
    }
    let storage = Memory::default();
    let layer = json!({"entries": count, "index": ["0-a"], "segments": [{"name": "0-b", "bytes": segment.len()}]});
    storage.files().extend([("segments/0-a".into(), index), ("segments/0-b".into(), segment)]);
    fuzz::put_state(
        &storage,
        json!({"format": 1, "serial": 1, "epoch": 0, "swaps": [], "layers": [layer], "refs": 0}),
    );

    let store = Store::<u8>::new(storage);
    let Ok(Some(snapshot)) = store.snapshot() else { return };
    for key in snapshot.keys().unwrap_or_default() {
        let _ = (snapshot.objects().get(&key), snapshot.objects().stream(key).count());
    }
    let mut transaction = store.begin(&snapshot);
    transaction.retain(|key| key.hash.0[0] < 128);
    let _ = (snapshot.check(), transaction.commit(|_| Ok::<_, Error>(())));
});
