//! Leaves by column and patches to large records, against a map.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use attestory_store::storage::{Call, Fault, Faulty, Memory};
use attestory_store::{
    Body, ColumnsBuilder, Error, FORMAT, Kind, Layout, Row, Rows, Selection, Snapshot, Store, Stub,
    Table,
};
use attestory_tree::json::{Cell, canonical};
use attestory_tree::{Hash, Tree};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// An empty body removes its id.
type Model = BTreeMap<String, String>;
/// The store keeps the tree of each version.
type Versions = Store<Vec<Tree>>;

fn table(snapshot: &Snapshot<Vec<Tree>>, version: usize) -> Table {
    let tree = snapshot.refs().get(version).copied().unwrap_or_default();
    Table::records(snapshot.objects(), "T", tree)
}

fn commit(store: &Versions, changes: &Model) -> Snapshot<Vec<Tree>> {
    let base = store.snapshot_or(Vec::new()).unwrap();
    let (transaction, old) = (store.begin(&base), table(&base, base.refs().len().max(1) - 1));
    let mut writer = old.writer(transaction.staging()).unwrap();
    for (id, data) in changes {
        let stub = old.detach(transaction.staging(), Row::new(id, data), || old.get(id)).unwrap();
        writer.apply(Row::new(id, stub.as_ref().unwrap_or(data))).unwrap();
    }
    let tree = writer.finish().unwrap();
    let add = |trees: &mut Vec<Tree>| {
        trees.push(tree);
        Ok::<_, Error>(())
    };
    transaction.commit(add).unwrap()
}

fn contents(table: &Table) -> Model {
    let mut model = Model::new();
    for leaf in table.leaves() {
        for row in table.leaf(&leaf.unwrap()).unwrap().rows().iter() {
            model.insert(row.id.into(), table.data(row).unwrap().unwrap_or(row.body.into()).into());
        }
    }
    model
}

/// The canonical form of each row's member of this name, as a scan of that column alone gives it.
fn column(table: &Table, name: &str) -> Model {
    let (selection, mut model) = (Selection::only([name.to_owned()]), Model::new());
    for leaf in table.leaves() {
        let (stored, mut builder) =
            (table.columns(&leaf.unwrap(), &selection).unwrap(), ColumnsBuilder::new(&selection));
        for (position, head) in stored.heads().iter().enumerate() {
            match table.data(head).unwrap() {
                Some(data) => builder.push(Row::new(head.id, &data)),
                None => builder.push_from(&stored, position),
            }
        }
        let columns = builder.finish();
        for (position, head) in columns.heads().iter().enumerate() {
            let cell = columns.column(name).map_or(Cell::Absent, |it| it.cell(position));
            if cell != Cell::Absent {
                cell.write(model.entry(head.id.into()).or_default());
            }
        }
    }
    model
}

const NAMES: [&str; 7] = ["", "a", "b", "a\"\n", "é", "\u{e000}", "😀"];

/// Dates and times in every spelling, and texts that are nearly such.
fn moment() -> impl Strategy<Value = String> {
    r"(0000|1969|2024|9999)-(02|12)-(01|29|31)([ T](00|23|24):(00|59):(00|59|60)(\.(000|5|120|000001|123456789))?Z?)?"
}

fn value() -> impl Strategy<Value = Value> {
    let texts = [
        "",
        "x",
        "é😀",
        "è😁",
        "a\"b\\c\n\u{1}",
        "null",
        "12",
        "a long text, shared",
        "a longer text, shared",
    ];
    let plain = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-300..300_i64).prop_map(Value::from),
        (any::<i64>(), 0..19_u32, 0..22_i32).prop_map(|(digits, cut, scale)| {
            json!((digits / 10_i64.pow(cut)) as f64 / 10_f64.powi(scale))
        }),
        prop::num::f64::NORMAL.prop_map(Value::from),
        prop::sample::select(Vec::from(texts)).prop_map(Value::from),
        moment().prop_map(Value::from),
        prop::collection::vec(prop::num::f64::NORMAL, 0..9).prop_map(Value::from),
        prop::collection::vec(-1.0..1.0_f32, 6..20).prop_map(|singles| {
            singles.iter().map(|it| it.to_string().parse::<f64>().unwrap()).collect()
        }),
        (0..9_u8).prop_map(|n| json!(format!("{}{n}", "a large record ".repeat(300)))),
    ];
    plain.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            inner.prop_map(|value| json!({"}\",": value})),
        ]
    })
}

/// What happens to each of some rows.
#[derive(Clone, Debug)]
enum Edit {
    /// Rows take the values in turn.
    Set(&'static str, Vec<Value>),
    Unset(&'static str),
    /// Sets a member from the row's id, in one of the ways that a key does.
    SetFromId(&'static str, u8),
    Replace(Value),
    Withhold,
    Remove,
}

fn edit() -> impl Strategy<Value = Edit> {
    let name = || prop::sample::select(Vec::from(NAMES));
    prop_oneof![
        8 => (name(), prop::collection::vec(value(), 1..12)).prop_map(|(name, it)| Edit::Set(name, it)),
        2 => (name(), moment(), prop::collection::vec(1000..9999, 1..12)).prop_map(|(name, moment, years)| {
            Edit::Set(name, years.iter().map(|year| json!(format!("{year}{}", &moment[4..]))).collect())
        }),
        2 => name().prop_map(Edit::Unset),
        3 => (name(), 0..4_u8).prop_map(|(name, way)| Edit::SetFromId(name, way)),
        1 => value().prop_map(Edit::Replace),
        1 => Just(Edit::Withhold),
        1 => Just(Edit::Remove),
    ]
}

impl Edit {
    fn apply(&self, number: usize, id: &str, old: &str) -> String {
        let mut data = serde_json::from_str(old).ok().filter(Value::is_object).unwrap_or(json!({}));
        let of_id = serde_json::from_str::<Value>(id).unwrap_or(json!(id));
        match self {
            Self::Set(name, values) => data[name] = values[number % values.len()].clone(),
            Self::Unset(name) => drop(data.as_object_mut().unwrap().remove(*name)),
            Self::SetFromId(name, 0) => data[name] = json!(format!("<{id}>")),
            Self::SetFromId(name, 1) => data[name] = of_id,
            Self::SetFromId(name, item) => data[name] = of_id[usize::from(item - 2)].clone(),
            Self::Replace(value) => data = value.clone(),
            Self::Withhold => return Stub::new(Hash::of(id), 9).to_string(),
            Self::Remove => return String::new(),
        }
        canonical(&data)
    }
}

/// In each form, a few of the first 300 end a leaf.
fn id(form: u8, number: usize) -> String {
    let spell = |number: usize| match form {
        0 => format!("é/{number:04}"),
        1 => number.to_string(),
        _ => format!(r#"["k\"{}",{number}.5]"#, number / 50),
    };
    let boundaries = (1000..).map(spell).filter(|id| attestory_tree::shape::ends_node(0, id, 1));
    if number % 100 == 50 {
        boundaries.into_iter().nth(number / 100).unwrap()
    } else {
        spell(number)
    }
}

fn layout() -> impl Strategy<Value = Layout> {
    prop::sample::select(vec![Layout::Columns, Layout::WebColumns])
}

/// Changes the state so that an upgrade has work to do. It reads objects of any format alike.
fn labelled_as_format_1(store: &Versions) -> Snapshot<Vec<Tree>> {
    let file = store.storage().read("state", u64::MAX).unwrap().unwrap();
    let mut state: Value = serde_json::from_slice(&file.bytes).unwrap();
    state.as_object_mut().unwrap().retain(|name, _| name != "checksum");
    state["format"] = 1.into();
    state["checksum"] = format!("{:.16}", Hash::of(canonical(&state))).into();
    store.storage().write("state", canonical(&state).as_bytes()).unwrap();
    store.snapshot().unwrap().unwrap()
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(48))]

    /// In the round `upgrade`, every object is stored again in `layout`.
    #[test]
    fn any_rows_come_back_exactly_through_any_chain_of_patches(
        form in 0..3_u8,
        layout in layout(),
        upgrade in 0..4_usize,
        rounds in prop::collection::vec((edit(), 0..300_usize, prop::sample::select(vec![1, 1, 7, 50])), 4..12),
    ) {
        let (storage, ids) = (Memory::default(), Vec::from_iter((0..300).map(|it| id(form, it))));
        let mut store = Versions::new(storage.clone());
        let mut models = Vec::<Model>::new();
        for (round, (edit, start, step)) in rounds.into_iter().enumerate() {
            let mut model = models.last().cloned().unwrap_or_default();
            let chosen = ids.iter().enumerate().skip(if round < 2 { 0 } else { start }).step_by(step);
            let changes = Model::from_iter(chosen.map(|(number, id)| {
                (id.clone(), edit.apply(number, id, model.get(id).map_or("", |it| it)))
            }));
            commit(&store, &changes);
            if round == upgrade {
                store = store.with_layout(layout);
                store.upgrade(&labelled_as_format_1(&store), &|_| {}).unwrap();
            }
            model.extend(changes);
            model.retain(|_, data| !data.is_empty());
            models.push(model);
        }

        for (version, model) in models.iter().enumerate() {
            let snapshot = store.snapshot().unwrap().unwrap();
            prop_assert_eq!(snapshot.oldest_format(), FORMAT);
            let name = NAMES[version % NAMES.len()];
            let member = |(id, data): (&String, &String)| {
                Some((id.clone(), canonical(serde_json::from_str::<Value>(data).ok()?.get(name)?)))
            };
            let (new, old) = (table(&snapshot, version), table(&snapshot, version / 2));
            prop_assert_eq!(column(&new, name), Model::from_iter(model.iter().filter_map(member)));
            let changed = old.diff(&new).flat_map(|it| Vec::from_iter(it.unwrap().iter().map(|(old, _)| old.id.to_owned())));
            let mut expected = Vec::from_iter(ids.iter().filter(|id| models[version / 2].get(*id) != model.get(*id)).cloned());
            expected.sort();
            prop_assert_eq!(Vec::from_iter(changed), expected);
            prop_assert_eq!(&contents(&new.within(&snapshot.objects().verified())), model);
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    /// The store is told that a body is canonical, and must not rely on that.
    #[test]
    fn text_that_only_looks_like_an_object_comes_back_as_it_was(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "\"a\":", "\"b\":", "\"\\u0061\":", ",", ",", "}", "[", "]", "{", " ", "\"x\"", "\"\\/\"", "\"\\n\"",
            "1", "1.0", "-0", "01", "1e2", "0.0000001", "-", "null", "nul", "\"",
        ]), 0..6),
    ) {
        let store = Versions::new(Memory::default());
        for body in [format!("{{{}}}", pieces.concat()), format!("{{\"a\":{}}}", pieces.concat())] {
            let model = Model::from([("1".into(), r#"{"a":1}"#.into()), ("2".into(), body)]);
            let snapshot = commit(&store, &model);
            prop_assert_eq!(contents(&table(&snapshot, snapshot.refs().len() - 1)), model);
        }
    }
}

fn random_number(seed: impl std::fmt::Debug) -> u16 {
    let [high, low, ..] = Hash::of(format!("{seed:?}")).0;
    u16::from_be_bytes([high, low])
}

#[test]
fn redrawing_a_column_adds_little_more_than_its_numbers() {
    let store = Versions::new(Memory::default());
    let night = |night: usize| {
        let row = |row: usize| {
            let cell = |column| {
                (
                    format!("c{column}"),
                    random_number((row, column, night * usize::from(column == 3))),
                )
            };
            (format!("{row:04}"), canonical(&Value::from_iter((0..8).map(cell))))
        };
        Model::from_iter((0..1500).map(row))
    };
    let mut sizes = vec![commit(&store, &night(0)).size().1];
    sizes.extend((1..8).map(|it| commit(&store, &night(it)).size().1));
    assert!(sizes[0] < 1500 * 8 * 2 * 5 / 4, "{sizes:?}");
    assert!(sizes.windows(2).all(|pair| pair[1] - pair[0] < 1500 * 2 * 4 / 3), "{sizes:?}");
}

fn large_record(edition: usize) -> Model {
    let words = (0..4000).map(|at| random_number((at, if at % 500 == 0 { edition } else { 0 })));
    Model::from([("large".into(), json!(Vec::from_iter(words)).to_string())])
}

fn record_key(table: &Table) -> attestory_store::Key {
    let Body::Stub(stub) = Row::new("large", &table.get("large").unwrap().unwrap()).read() else {
        panic!()
    };
    Kind::Record.key(stub.hash)
}

#[test]
fn a_large_record_is_a_patch_to_its_last_version_and_outlives_it() {
    let store = Versions::new(Memory::default());
    let first = commit(&store, &large_record(0)).size().1;
    (1..39).for_each(|edition| drop(commit(&store, &large_record(edition))));
    let snapshot = commit(&store, &large_record(39));
    assert!(snapshot.size().1 < 4 * first, "{} after {first}", snapshot.size().1);

    let dropped = [0, 5, 6].map(|version| record_key(&table(&snapshot, version)));
    let mut transaction = store.begin(&snapshot);
    transaction.retain(move |key| !dropped.contains(key));
    let snapshot = transaction.commit(|_| Ok::<_, Error>(())).unwrap();
    for version in 0..40 {
        let table = table(&snapshot, version).within(&snapshot.objects().verified());
        assert_eq!(contents(&table) == large_record(version), ![0, 5, 6].contains(&version));
    }
}

/// One cell can hold the text of two. The rows and their hash are then right, and a scan is not.
#[test]
fn a_verified_read_refuses_cells_that_are_cut_in_the_wrong_places() {
    let store = Versions::new(Memory::default());
    let data = r#"{"a":[1],"b":[2]}"#;
    let tree = commit(&store, &Model::from([("x".into(), data.into())])).refs()[0];
    let text = |text: &str| [&[0, 2 * text.len() as u8, 0], text.as_bytes()].concat();
    let part = |bytes: Vec<u8>| [vec![2 * bytes.len() as u8], bytes].concat();
    let cells = [vec![1, 16 + 7], text(r#"[1],"b":[2]"#)].concat();
    let leaf = [vec![32, 0, 1, 4 + 2], part(text("x")), vec![0, 1, 1, b'a'], part(cells)].concat();

    let transaction = store.begin(&store.empty(Vec::new()));
    transaction.staging().put(Kind::Leaf.key(tree.root.unwrap()), &leaf).unwrap();
    let objects = transaction.staging().objects();
    assert_eq!(Table::records(objects, "T", tree).get("x").unwrap().as_deref(), Some(data));
    let error = Table::records(&objects.verified(), "T", tree).get("x").unwrap_err();
    assert!(error.to_string().ends_with("is not in canonical form"), "{error}");
}

#[test]
fn no_changed_or_missing_byte_of_a_leaf_causes_a_panic() {
    let store = Versions::new(Memory::default());
    let row = |n: usize| {
        let (id, word) = (format!("[\"é\",{n}]"), ["x", "y"][n % 2]);
        (
            id.clone(),
            canonical(
                &json!({"a": n, "b": word, "c": format!("<{id}>"), "d": [n], "e": n as f64 / 8.0}),
            ),
        )
    };
    commit(&store, &Model::from_iter((0..12).map(row)));
    let changes = [
        (row(1).0, row(1).1.replace("[1]", "[11]")),
        (row(2).0, "7".into()),
        (row(3).0, "".into()),
    ];
    let snapshot = commit(&store, &Model::from(changes));
    let mut readable = 0;
    for tree in snapshot.refs() {
        let leaf = snapshot.objects().require(&Kind::Leaf.key(tree.root.unwrap())).unwrap();
        let changed = (0..leaf.len()).flat_map(|at| {
            [0, 1, 3, 127, 255].map(|byte| [&leaf[..at], &[byte], &leaf[at + 1..]].concat())
        });
        for bytes in changed.chain((0..leaf.len()).map(|end| leaf[..end].into())) {
            let (transaction, hash) = (store.begin(&snapshot), Hash([7; 32]));
            transaction.staging().put(Kind::Leaf.key(hash), &bytes).unwrap();
            let read =
                Table::records(transaction.staging().objects(), "T", *tree).leaf_by_hash(&hash);
            readable += usize::from(read.is_ok_and(|leaf| *leaf.rows() != Rows::default()));
        }
    }
    assert!(readable > 100, "only {readable} reached the end of the decoder");
}

#[test]
fn an_upgrade_that_dies_at_any_write_leaves_a_whole_store_and_goes_on_from_there() {
    let original = Memory::default();
    let old = Versions::new(original.clone());
    let models = Vec::from_iter((0..3).map(large_record));
    models.iter().for_each(|model| drop(commit(&old, model)));
    labelled_as_format_1(&old);
    for (fault, dying) in [Fault::Refused, Fault::ReplyLost]
        .into_iter()
        .flat_map(|it| (0..22).map(move |at| (it, at)))
    {
        let (storage, writes) = (Memory::default(), Arc::new(AtomicUsize::new(0)));
        *storage.files() = original.files().clone();
        let upgrade = |dying: usize| {
            let counter = writes.clone();
            let decide = move |call, _: &str| match call {
                Call::Read | Call::List => None,
                _ => counter
                    .fetch_add(1, SeqCst)
                    .checked_sub(dying)
                    .map(|since| if since == 0 { fault } else { Fault::Refused }),
            };
            let store = Versions::new(Faulty::new(storage.clone(), decide));
            store.upgrade(&store.snapshot().unwrap().unwrap(), &|_| {}).is_ok()
        };
        let whole = || {
            let snapshot = Versions::new(storage.clone()).snapshot().unwrap().unwrap();
            assert!((0..3).all(|version| contents(&table(&snapshot, version)) == models[version]));
            snapshot
        };
        assert!(!upgrade(dying) || whole().oldest_format() == FORMAT);
        let has_all_layers = whole().oldest_format() == 1 && dying >= 9;
        writes.store(0, SeqCst);
        assert!(upgrade(usize::MAX) && whole().oldest_format() == FORMAT);
        let named = whole().size().0;
        assert_eq!(storage.files().len(), named + 1, "{fault:?} at write {dying}");
        let deletions = original.files().len() + 8;
        assert!(
            !has_all_layers || writes.load(SeqCst) <= deletions + 6,
            "it began again after write {dying}"
        );
    }
}

#[test]
fn an_upgrade_keeps_records_and_files_of_several_blocks() {
    let store = Versions::new(Memory::default());
    let model = Model::from([("large".into(), json!("x".repeat(5 << 20)).to_string())]);
    let (transaction, file) = (store.begin(&commit(&store, &model)), vec![7; 9 << 20]);
    transaction.staging().put_file(Hash::of(&file), file.len() as u64, &file[..]).unwrap();
    transaction.commit(|_| Ok::<_, Error>(())).unwrap();
    let new = store.upgrade(&labelled_as_format_1(&store), &|_| {}).unwrap();
    assert!(contents(&table(&new, 0)) == model);
    assert!(new.objects().require(&Kind::File.key(Hash::of(&file))).unwrap() == file);
}

/// Every row of a base can share one word. Copying it for each would take gigabytes.
#[test]
fn a_patch_to_bases_that_are_vast_when_written_out_is_read_in_little_memory() {
    let number = |number: usize| postcard::to_stdvec(&number).unwrap();
    let part = |bytes: Vec<u8>| [number(2 * bytes.len()), bytes].concat();
    let every_row =
        |word: &[u8]| [&[3, 1, 0], &number(2 * word.len())[..], &[0], word, &[0, 0]].concat();
    let cells = [vec![1], number(16 * 8192 + 6), every_row(&vec![b'x'; 16 << 20])].concat();
    let vast = [
        vec![32, 0, 1],
        number(4 * 8192 + 2),
        part(every_row(b"a")),
        vec![0, 1, 1, b'a'],
        part(cells),
    ]
    .concat();
    let patch = [&[32, 2], &[1; 64][..], &[1], &number(4 * 8192), &[0, 0, 0]].concat();

    let store = Versions::new(Memory::default());
    let transaction = store.begin(&store.empty(Vec::new()));
    for (name, bytes) in [(1, vast), (2, patch)] {
        transaction.staging().put(Kind::Leaf.key(Hash([name; 32])), &bytes).unwrap();
    }
    let read = Table::records(transaction.staging().objects(), "T", Tree::EMPTY)
        .leaf_by_hash(&Hash([2; 32]));
    assert!(read.unwrap_err().to_string().ends_with("is too large"));
}
