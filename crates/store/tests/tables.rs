//! Tables against a map, and against the tree that the same records build.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use attestory_store::storage::{Faulty, Memory};
use attestory_store::{Detail, Error, Layout, Row, Snapshot, Store, Table};
use attestory_tree::{Change, MemoryNodes, Record, Tree, shape};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

type Model = BTreeMap<String, String>;

fn table(snapshot: &Snapshot<Tree>) -> Table {
    Table::records(snapshot.objects(), "T", *snapshot.refs())
}

/// Empty data removes its id.
fn commit(store: &Store<Tree>, changes: &Model) -> Snapshot<Tree> {
    let base = store.snapshot_or(Tree::EMPTY).unwrap();
    let transaction = store.begin(&base);
    let mut writer = table(&base).writer(transaction.staging()).unwrap();
    for (id, data) in changes {
        let stub = transaction.staging().detach("T", id, data).unwrap();
        writer.apply(Row::new(id, stub.as_ref().unwrap_or(data))).unwrap();
    }
    let tree = writer.finish().unwrap();
    transaction
        .commit(|kept| {
            *kept = tree;
            Ok::<_, Error>(())
        })
        .unwrap()
}

fn contents(table: &Table) -> Model {
    let mut model = Model::new();
    for leaf in table.leaves() {
        for row in table.leaf(&leaf.unwrap()).unwrap().rows().iter() {
            model.insert(row.id.into(), table.data(row).unwrap().unwrap().into());
        }
    }
    model
}

fn expected_tree(model: &Model) -> Tree {
    let record = |(id, data): (&String, &String)| Record {
        id: id.clone(),
        slug: "T".into(),
        data: data.clone(),
    };
    let changes = model.iter().map(|pair| Change::Put(record(pair).entry()));
    attestory_tree::update(&MemoryNodes::default(), &Tree::EMPTY, changes).unwrap().tree
}

fn data(id: &str, edition: usize) -> String {
    let padding = if edition == 4 && id.ends_with("00") { 5000 } else { 40 };
    let accent = ["é", "è", "😀", "", "ê"][edition % 5];
    format!(r#"{{"a":"{}","b":"{accent}","c":{}}}"#, "x".repeat(padding), edition / 5)
}

fn ids() -> Vec<String> {
    (0..20_000).map(|n| format!("{n:05}")).collect()
}

/// For each id that differs, the members that each side has and the other lacks, as their text.
fn changed_members(old: &Table, new: &Table, detail: Detail) -> Vec<(String, [Vec<String>; 2])> {
    let only_in = |own: Row<'_>, other: Row<'_>| {
        let [own, other] = [own, other].map(|it| it.body.trim_matches(['{', '}']).split(','));
        Vec::from_iter(own.filter(|it| other.clone().all(|other| other != *it)).map(String::from))
    };
    let describe =
        |(old, new): (Row<'_>, Row<'_>)| (old.id.into(), [only_in(old, new), only_in(new, old)]);
    old.diff_in(detail, new, None)
        .flat_map(|it| Vec::from_iter(it.unwrap().iter().map(describe)))
        .collect()
}

#[test]
fn a_diff_of_touched_columns_leaves_the_others_out_in_either_direction() {
    let store = Store::new(Memory::default());
    let edit = |step, edition| {
        let changes = ids().into_iter().step_by(step).map(|id| (id.clone(), data(&id, edition)));
        *commit(&store, &changes.collect()).refs()
    };
    let trees = [edit(1, 0), edit(97, 5), edit(89, 1)];
    let snapshot = store.snapshot().unwrap().unwrap();
    let [first, second, third] = trees.map(|tree| Table::records(snapshot.objects(), "T", tree));
    for (old, new) in [(&first, &second), (&third, &first), (&second, &third)] {
        let [touched, whole] =
            [Detail::Touched, Detail::Whole].map(|it| changed_members(old, new, it));
        assert!(touched == whole && whole.len() > 200);
        for changed in old.diff_in(Detail::Touched, new, None).map(Result::unwrap) {
            let is_whole = changed.detail() == Detail::Whole;
            assert!(changed.iter().all(|(old, _)| old.body.contains("xxx") == is_whole));
        }
        let mut details = old.diff_in(Detail::Touched, new, None).map(|it| it.unwrap().detail());
        assert!(details.any(|it| it == Detail::Touched));
    }
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    /// Editing the boundaries alone splits and joins leaves, and without them splits are forced.
    #[test]
    fn every_version_reads_back_with_the_right_tree(
        rounds in prop::collection::vec(
            (any::<bool>(), 0..20_000_usize, 1..20_000_usize, prop::sample::select(vec![1, 1, 97, 5000]), prop::option::of(0..5_usize)),
            1..7,
        ),
    ) {
        let store = Store::new(Memory::default());
        let mut model: Model = ids().into_iter().map(|id| (id.clone(), data(&id, 0))).collect();
        let mut versions = vec![(*commit(&store, &model).refs(), model.clone())];
        for (boundaries, start, length, step, edition) in rounds {
            let chosen: Vec<_> = match boundaries {
                true => ids().into_iter().skip(start / 4).filter(|id| shape::ends_node(0, id, 1)).collect(),
                false => ids().into_iter().skip(start).take(length).step_by(step).collect(),
            };
            let changes: Model = chosen.into_iter().map(|id| (id.clone(), edition.map_or(String::new(), |it| data(&id, it)))).collect();
            model.extend(changes.clone());
            model.retain(|_, data| !data.is_empty());
            versions.push((*commit(&store, &changes).refs(), model.clone()));
        }

        let snapshot = store.snapshot().unwrap().unwrap();
        let at = |tree: &Tree| Table::records(&snapshot.objects().verified(), "T", *tree);
        let (first_tree, first) = &versions[0];
        for (tree, model) in &versions {
            prop_assert_eq!(*tree, expected_tree(model));
            prop_assert!(contents(&at(tree)) == *model);
            let changed = at(first_tree).diff(&at(tree)).flat_map(|it| Vec::from_iter(it.unwrap().iter().map(|(old, _)| old.id.to_owned())));
            prop_assert!(changed.eq(ids().into_iter().filter(|id| first.get(id) != model.get(id))));
        }
        let trusted = |tree: &Tree| Table::records(snapshot.objects(), "T", *tree);
        for pair in versions.windows(2) {
            let [old, new] = [&pair[0].0, &pair[1].0].map(trusted);
            prop_assert!(changed_members(&old, &new, Detail::Touched) == changed_members(&old, &new, Detail::Whole));
        }
    }
}

#[test]
fn a_long_history_stays_small_and_quick_to_read() {
    let (storage, ids) = (Memory::default(), &ids()[..3000]);
    let store = Store::new(storage.clone());
    let noisy =
        |id: &String, night: usize| format!(r#"["{}",{night}]"#, attestory_tree::Hash::of(id));
    let mut model: Model = ids.iter().map(|id| (id.clone(), noisy(id, 0))).collect();
    let first = commit(&store, &model).size().1;
    for night in 1..=200 {
        let changes: Model = ids
            .iter()
            .skip(night % 100)
            .step_by(100)
            .map(|id| (id.clone(), noisy(id, night)))
            .collect();
        let snapshot = commit(&store, &changes);
        model.extend(changes);
        assert!(snapshot.size().1 < first + 2500 * night as u64, "night {night}");
    }

    let reads = Arc::new(AtomicUsize::new(0));
    let counter = reads.clone();
    let count = move |_, _: &str| {
        counter.fetch_add(1, SeqCst);
        None
    };
    let newest = table(&Store::new(Faulty::new(storage, count)).snapshot().unwrap().unwrap());
    assert_eq!(newest.get("01500").unwrap().as_ref(), model.get("01500"));
    assert!(reads.load(SeqCst) < 32 + 32, "{reads:?} reads of patches and index pages");
    assert_eq!(contents(&newest), model);
}

/// Changes one cell in every so many rows, from a row that depends on the edition.
fn scattered(ids: &[String], step: usize, edition: usize) -> Model {
    let chosen = ids.iter().skip(edition * 7 % step).step_by(step);
    chosen.map(|id| (id.clone(), data(id, 5 * edition))).collect()
}

#[test]
fn a_cache_that_is_deleted_stale_or_damaged_changes_no_tree() {
    let (folder, ids) = (tempfile::tempdir().unwrap(), ids());
    let cache = folder.path().join("cache");
    let files = || Vec::from_iter(std::fs::read_dir(&cache).unwrap().map(|it| it.unwrap().path()));
    let (store, mut model) = (Store::new(Memory::default()).with_cache_in(&cache), Model::new());
    for round in 0..24 {
        let mut changes = scattered(&ids, if round == 0 { 1 } else { 211 }, round);
        // A row that comes or goes moves the others in its leaf.
        changes.values_mut().skip(round).step_by(3).filter(|_| round > 0).for_each(String::clear);
        model.extend(changes.clone());
        model.retain(|_, data| !data.is_empty());
        assert_eq!(*commit(&store, &changes).refs(), expected_tree(&model), "round {round}");
        assert!((1..=4).contains(&files().len()));

        for path in files() {
            let mut bytes = std::fs::read(&path).unwrap();
            let spot = round * 7919 % bytes.len().max(1);
            match round % 6 {
                1 => bytes.iter_mut().skip(spot % 997).step_by(40_009).for_each(|byte| *byte ^= 1),
                2 => bytes.truncate(spot),
                3 => bytes.rotate_left(spot),
                _ => {}
            }
            std::fs::write(path, bytes).unwrap();
        }
        if round % 6 == 4 {
            std::fs::remove_dir_all(&cache).unwrap();
        } else if round % 12 == 5 {
            // Another store has the same ids, with other data.
            commit(&Store::new(Memory::default()).with_cache_in(&cache), &scattered(&ids, 1, 99));
        }
    }
}

#[test]
fn a_leaf_of_a_site_is_at_most_two_patches_from_a_full_one() {
    let (store, ids) =
        (Store::new(Memory::default()).with_layout(Layout::WebColumns), &ids()[..3000]);
    let mut model = scattered(ids, 1, 0);
    let first = commit(&store, &model).size().1;
    for edition in 1..=80 {
        let changes = scattered(ids, 100, edition);
        let table = table(&commit(&store, &changes));
        model.extend(changes);
        let mut level = Vec::from_iter(table.leaves().map(|it| it.unwrap().child.hash));
        for _ in 0..3 {
            level = level.iter().flat_map(|&hash| table.bases_of(hash).unwrap()).collect();
        }
        assert!(level.is_empty() && contents(&table) == model, "edition {edition}");
    }
    let added = store.snapshot().unwrap().unwrap().size().1 - first;
    assert!(added < 80 * 2500, "{added}");
}
