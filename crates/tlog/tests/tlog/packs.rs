use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use attestory_tlog::{Error, PackStore, Reader};

use crate::*;

fn new_path() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.pack");
    (folder, path)
}

#[test]
fn two_entries_compact_to_532_bytes_and_three_paths() {
    let (folder, path) = new_path();
    let pack = PackStore::open(&path).unwrap();
    let early_reader = PackStore::open_read(&path).unwrap();
    let mut writer = Writer::open(&pack, Keys::none()).unwrap();
    ["one", "two"].iter().for_each(|entry| assert!(writer.append(entry.as_bytes()).is_ok()));
    let compacted = pack.compact().unwrap();
    assert_eq!((compacted.after, compacted.paths, fs::read(&path).unwrap().len()), (532, 3, 532));

    writer.append(b"three").unwrap();
    assert_eq!(Reader::open(&early_reader, Keys::none()).unwrap().get(2).unwrap(), b"three");
    drop(writer);
    drop(pack);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_torn_tail_is_ignored_and_damage_before_it_is_never_cut_away() {
    let (_folder, path) = new_path();
    let pack = PackStore::open(&path).unwrap();
    pack.put("first", &[7; 5000]).unwrap();
    let first_end = fs::read(&path).unwrap().len();
    assert!(first_end < 200, "it is deflated");
    pack.put("second", b"bytes").unwrap();
    drop(pack);
    let whole = fs::read(&path).unwrap();

    for end in first_end..whole.len() {
        fs::write(&path, &whole[..end]).unwrap();
        PackStore::open(&path).unwrap().rename("first", "moved").unwrap();
        assert_eq!(files(&PackStore::open_read(&path).unwrap()), [("moved".into(), vec![7; 5000])]);
    }
    for at in 0..first_end {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x40;
        fs::write(&path, &damaged).unwrap();
        assert!(matches!(PackStore::open(&path), Err(Error::Damaged { .. })), "byte {at}");
        assert_eq!(fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn a_lock_can_be_broken_only_once_its_holder_is_gone() {
    let (folder, path) = new_path();
    let [a, b] = [(); 2].map(|()| PackStore::open_shared_waiting(&path, Duration::ZERO).unwrap());
    a.put("a", b"1").and_then(|()| b.put("b", b"2")).unwrap();
    assert_eq!(a.list("").unwrap(), ["a", "b"]);

    let exclusive = PackStore::open(&path).unwrap();
    for result in
        [a.put("c", b"3"), PackStore::break_lock(&path).map(drop), PackStore::open(&path).map(drop)]
    {
        assert!(matches!(result, Err(Error::Locked { .. })));
    }
    assert!(
        PackStore::open_read(&path).unwrap().put("c", b"3").is_err()
            && exclusive.put("../c", b"3").is_err()
    );
    drop(exclusive);
    fs::write(folder.path().join("log.pack.lock"), "99999\n").unwrap();
    assert_eq!([(); 2].map(|()| PackStore::break_lock(&path).unwrap()), [true, false]);
}

#[test]
fn damage_that_runs_over_several_records_to_the_end_is_no_torn_tail() {
    let (_folder, path) = new_path();
    let pack = PackStore::open(&path).unwrap();
    ["a", "b", "c"].iter().for_each(|name| pack.put(name, b"bytes").unwrap());
    drop(pack);
    let mut bytes = fs::read(&path).unwrap();
    bytes.iter_mut().rev().take(60).for_each(|byte| *byte = 0);
    fs::write(&path, bytes).unwrap();
    assert!(matches!(PackStore::open(&path), Err(Error::Damaged { .. })));
}

#[cfg(unix)]
#[test]
fn a_link_to_a_pack_shares_its_lock_and_stays_a_link() {
    let (folder, path) = new_path();
    let (pack, link) = (PackStore::open(&path).unwrap(), folder.path().join("link.pack"));
    std::os::unix::fs::symlink(&path, &link).unwrap();
    assert!(matches!(PackStore::open(&link), Err(Error::Locked { .. })));
    drop(pack);
    PackStore::open(&link).unwrap().compact().unwrap();
    assert!(link.is_symlink());
}
