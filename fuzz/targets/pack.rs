//! A pack after its magic, with the hash of each record made right. Compacting must keep its files.

#![no_main]

use attestory_tlog::{PackStore, Result, TileSource, TileStore};
use attestory_tree::Hash;

fn files(pack: &PackStore) -> Result<Vec<Option<Vec<u8>>>> {
    pack.list("")?.iter().map(|path| pack.get(path, 1 << 20)).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut records = bytes.to_vec();
    let mut rest = &mut records[..];
    while let [_, _, p0, p1, s0, s1, s2, s3, ..] = *rest
        && let length = 12
            + usize::from(u16::from_be_bytes([p0, p1]))
            + u32::from_be_bytes([s0, s1, s2, s3]) as usize
        && let Some(record) = rest.split_off_mut(..length + 32)
    {
        let hash = Hash::of(&record[..length]);
        record[length..].copy_from_slice(&hash.0);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [b"rfc9162-tiles/pack/v2\n", &records[..]].concat()).unwrap();
    let Ok(pack) = PackStore::open(&file) else { return };
    if let (_, Ok(before), Ok(_)) = (pack.check(), files(&pack), pack.compact()) {
        assert_eq!(files(&pack).unwrap(), before);
    }
});
