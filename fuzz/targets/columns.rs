//! A leaf that is stored by column, which can patch a sound leaf. What it decodes to must be the
//! same whichever columns are read, and must come back exactly when it is stored again.

#![no_main]

use attestory_store::storage::Memory;
use attestory_store::{Kind, Row, Rows, Selection, Store, Table};
use attestory_tree::json::Cell;
use attestory_tree::{Child, Hash, Subtree, Tree};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let store = Store::<()>::new(Memory::default());
    let transaction = store.begin(&store.empty(()));
    let (staging, stub) = (transaction.staging(), format!("#{} 9", Hash([0; 32])));
    let [base, hash, again] = b"abc".map(|name| Hash([name; 32]));
    let rows = [
        Row::new("1", r#"{"a":"é","b":1.5}"#),
        Row::new("2", &stub),
        Row::new(r#"["x",3]"#, r#"{"a":[1,2],"c":null}"#),
    ];
    staging.put_unchecked_leaf(base, &Rows::from_iter(rows)).unwrap();
    staging.put(Kind::Leaf.key(hash), &[&[32], bytes].concat()).unwrap();
    let table = Table::records(staging.objects(), "t", Tree::EMPTY);
    let _ = table.own_stubs(hash);
    let Ok(leaf) = table.leaf_by_hash(&hash) else { return };

    let (last_key, count) = (leaf.ids().last().unwrap().id.into(), leaf.ids().len() as u64);
    let child = Child { last_key, hash, count, bytes: 0 };
    let place = Subtree { level: 0, child, after: None, last: true };
    let all = table.columns(&place, &Selection::default()).unwrap();
    let uncached = table.within(&staging.objects().with_cache(0));
    let one = uncached.columns(&place, &Selection::only(["a".into()])).unwrap();
    for position in 0..leaf.ids().len() {
        let cells =
            [&all, &one].map(|it| it.column("a").map_or(Cell::Absent, |it| it.cell(position)));
        assert_eq!(cells[0], cells[1]);
    }
    if leaf.rows().iter().all(|row| row.body.len() <= attestory_store::MAX_INLINE_BYTES) {
        staging.put_unchecked_leaf(again, leaf.rows()).unwrap();
        assert!(table.leaf_by_hash(&again).unwrap().rows() == leaf.rows());
    }
});
