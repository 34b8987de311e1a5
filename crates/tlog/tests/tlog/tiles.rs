use attestory_tlog::{DirectoryStore, Error, Layout, Policy, Reader, Tile, TreeHead};

use crate::*;

#[test]
fn at_every_size_the_tiles_give_what_the_flat_functions_do() {
    let (store, all) = (MemoryStore::new(), leaves(600));
    let mut writer = Writer::open(&store, Keys::none()).unwrap();
    for size in 1..=600_u64 {
        assert_eq!(writer.append(entries(size - 1..size)[0].as_bytes()).unwrap(), size - 1);
        let (reader, leaves) = (Reader::open(&store, Keys::none()).unwrap(), &all[..size as usize]);
        let head = TreeHead::of(leaves);
        assert_eq!((reader.head(), writer.head()), (head, head));
        for index in (0..size).filter(|index| size <= 40 || index % 85 == 0 || index + 1 == size) {
            let (inclusion, consistency) =
                (reader.inclusion(index).unwrap(), reader.consistency(index + 1).unwrap());
            assert_eq!(Some(&inclusion), merkle::inclusion_proof(leaves, index).as_ref());
            assert_eq!(Some(&consistency), merkle::consistency_proof(leaves, index + 1).as_ref());

            let old = TreeHead::of(&leaves[..=index as usize]);
            let includes = |proof: &[Hash]| {
                merkle::verify_inclusion(&leaves[index as usize], index, size, proof, &head.root)
            };
            assert!(includes(&inclusion) && head.extends(&old, &consistency));
            let damaged =
                |proof: &[Hash], at: usize| [&proof[..at], &[[0; 32]], &proof[at + 1..]].concat();
            assert!(!(0..inclusion.len()).any(|at| includes(&damaged(&inclusion, at))));
            assert!(
                !(0..consistency.len()).any(|at| head.extends(&old, &damaged(&consistency, at)))
            );
        }
    }
    assert!(files(&store) == files(&log_of(600)));
}

#[test]
fn seventy_thousand_entries_have_the_specified_shape() {
    let layout = Layout::new(70_000);
    let shape = |level| (layout.full_tiles_at(level), layout.partial_at(level).unwrap().width);
    assert_eq!((layout.levels(), [0, 1, 2].map(shape)), (3, [(273, 112), (1, 17), (0, 1)]));
    let tile = Tile { level: 2, index: 1_234_067, width: 5 };
    assert_eq!(
        (tile.path(), Tile::parse(&tile.path())),
        ("tile/2/x001/x234/067.p/5".into(), Some(tile))
    );
    assert_eq!(
        ["tile/0/7", "tile/00/007", "tile/0/x000/007", "tile/0/007.p/256"].map(Tile::parse),
        [None; 4]
    );
}

#[test]
fn damage_to_any_tile_or_bundle_is_caught_and_named() {
    let (store, all) = (log_of(70_000), leaves(70_000));
    let reader = Reader::open(&store, Keys::none()).unwrap();
    assert_eq!(reader.inclusion(65_600).ok(), merkle::inclusion_proof(&all, 65_600));
    assert_eq!(reader.consistency(300).ok(), merkle::consistency_proof(&all, 300));
    reader.audit().unwrap();

    let paths = store
        .list("tile")
        .unwrap()
        .into_iter()
        .filter(|path| !path.contains("index"))
        .collect::<Vec<_>>();
    assert_eq!(paths.len(), 551);
    for path in paths {
        let (good, tile) = (file(&store, &path), Tile::parse(&path).unwrap());
        let mut bad = good.clone();
        *bad.last_mut().unwrap() ^= 1;
        store.put(&path, &bad).unwrap();
        let first_entry = (tile.index * 256) << (8 * tile.level);
        let error = Reader::open(&store, Keys::none())
            .and_then(|reader| reader.get(first_entry))
            .unwrap_err();
        assert!(error.to_string().contains(&path), "{path}: {error}");
        store.put(&path, &good).unwrap();
    }
}

#[test]
fn an_old_checkpoint_stays_readable_by_its_partials_and_then_by_the_full_tile() {
    let folder = tempfile::tempdir().unwrap();
    let store = DirectoryStore::open(folder.path());
    let mut writer = Writer::open(&store, Keys::none()).unwrap();
    writer.append_batch(entries(0..3)).unwrap();
    let old = Policy::of_log(signer().verifier())
        .verify(&writer.checkpoint(&signer()).unwrap())
        .unwrap()
        .head;
    for (added, expected) in
        [(3..5, "000.p/3 000.p/5"), (5..9, "000.p/3 000.p/9"), (9..257, "000 001.p/1")]
    {
        writer.append_batch(entries(added)).unwrap();
        assert_eq!(store.list("tile/0").unwrap().join(" ").replace("tile/0/", ""), expected);
        assert_eq!(Reader::at(&store, old, Keys::none()).unwrap().bundle(0).unwrap().len(), 3);
    }
    let Err(Error::Locked { process, .. }) = Writer::open(&store, Keys::none()) else {
        panic!("a second writer")
    };
    assert_eq!(process, Some(std::process::id()));
}

#[test]
fn an_entry_that_is_too_long_refuses_its_whole_batch() {
    let mut writer = Writer::open(MemoryStore::new(), Keys::none()).unwrap();
    assert!(matches!(
        writer.append_batch([vec![1], vec![0; 65_536]]),
        Err(Error::EntryTooLong(65_536))
    ));
    assert_eq!(writer.append(&[0; 65_535]).unwrap(), 0);
}

#[test]
fn a_batch_that_is_written_in_parts_gives_the_files_that_small_batches_do() {
    let long = Vec::from_iter(entries(0..900).iter().map(|entry| entry.repeat(5000)));
    let log = |batch_length| {
        let store = MemoryStore::new();
        let mut writer = Writer::open(&store, Keys::none()).unwrap();
        for batch in long.chunks(batch_length) {
            writer.append_batch(batch).unwrap();
        }
        files(&store)
    };
    assert!(log(900) == log(100));
}
