//! Two leaves, with a byte of 255 between, which can patch a sound leaf, each other or themselves.

#![no_main]

use attestory_store::storage::Memory;
use attestory_store::{Kind, Row, Rows, Store, Table};
use attestory_tree::{Hash, Nodes, Tree};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let store = Store::<()>::new(Memory::default());
    let transaction = store.begin(&store.empty(()));
    let (staging, stub) = (transaction.staging(), format!("#{} 9", Hash([0; 32])));
    let rows = [Row::new("a", r#""é""#), Row::new("b", &stub), Row::new("c", "[1,2]")];
    staging.put_unchecked_leaf(Hash([b'a'; 32]), &Rows::from_iter(rows)).unwrap();
    for (leaf, name) in bytes.splitn(2, |&byte| byte == 255).zip(*b"bc") {
        staging.put(Kind::Leaf.key(Hash([name; 32])), leaf).unwrap();
    }
    let root = Hash([b'b'; 32]);
    let table =
        Table::records(staging.objects(), "t", Tree { root: Some(root), count: 3, bytes: 99 });
    let _ = (table.get("a"), table.node(&root), table.repack(staging, root, |_| Ok(false), true));
    assert!(table.within(&staging.objects().verified()).get("a").is_err());
});
