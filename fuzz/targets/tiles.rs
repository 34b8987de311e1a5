//! A sidecar, manifest, tile, bundle or tree state, as the first byte says. No answer may be wrong.

#![no_main]

use attestory_tlog::{Keys, MemoryStore, Reader, TileStore, Writer, identity_key};

const PATHS: [&str; 5] =
    ["tile/index/000", "manifest", "tile/0/001.p/44", "tile/entries/000", ".state/treeState"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, bytes)) = bytes.split_first() else { return };
    let store = MemoryStore::new();
    store.put_all(&Vec::from_iter(fuzz::folder("log").files().clone())).unwrap();
    store.put(PATHS[usize::from(choice) % PATHS.len()], bytes).unwrap();
    if let Ok(reader) = Reader::open_checkpoint(&store, &fuzz::policy(), Keys::none()) {
        assert!(reader.get(6).map_or(true, |entry| entry == b"7"));
        assert!(reader.find(&identity_key(b"7")).map_or(true, |found| found == [6]));
    }
    let _ = Writer::open(&store, Keys::none());
});
