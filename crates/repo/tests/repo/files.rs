//! Files, and the sets that they are in.

use attestory_repo::{Access, Error};
use attestory_tree::Hash;
use serde_json::json;

use crate::desk::{Desk, author, has};

#[test]
fn a_file_is_in_each_set_that_references_it_and_private_while_declared() {
    let (desk, hash) = (Desk::new(), Hash::of("A SCANNED PAGE"));
    let line = |id: &str, padding: usize| {
        let data = json!([{"$file": format!("sha256:{hash}")}, "x".repeat(padding)]);
        format!("{}\n", json!({"id": id, "type": "t", "data": data}))
    };
    let lines = line("a", 0) + &line("b", 9000);
    let refusal = desk.try_import(&lines, |_| {}).err().unwrap();
    assert!(matches!(refusal, Error::MissingFile { hash: missing, .. } if missing == hash));
    assert!(refusal.hints()[0].contains("add_files"));
    let steps: [(&dyn Fn(), _); 8] = [
        (&|| assert_eq!(desk.add_file("A SCANNED PAGE").unwrap(), hash), [0, 1]),
        (&|| drop(desk.import(&lines)), [1, 1]),
        (&|| drop(desk.repo.remove_files(&[hash], &author()).unwrap()), [1, 0]),
        (&|| drop(desk.publish()), [1, 0]),
        (&|| desk.set_access(Access::Private, "a"), [1, 1]),
        (&|| desk.remove("b"), [0, 1]),
        (&|| desk.remove("a"), [0, 0]),
        (&|| desk.import_saying(Access::Public, &lines, |it| it.force = true), [1, 1]),
    ];
    for (number, (step, expected)) in steps.into_iter().enumerate() {
        step();
        let head = desk.head();
        let private = head.private_set().map_or(0, |it| it.set.files.count);
        assert_eq!([head.root().public.files.count, private], expected, "after step {number}");
    }
    assert_eq!(desk.read_file(hash).unwrap(), b"A SCANNED PAGE");
    assert!(has(&desk.site, "A SCANNED PAGE"));
    desk.repo.gc().unwrap();
    desk.assert_is_sound();
}

#[test]
fn a_declared_file_outlasts_snapshots_and_is_stored_once() {
    let desk = Desk::new();
    let bytes = Vec::from_iter((0..5000_u32).flat_map(|n| Hash::of(n.to_be_bytes()).0));
    let hash = desk.add_file(&bytes).unwrap();
    for csv in ["id\na\n", "id\nb\n"] {
        desk.import(csv);
        assert_eq!(desk.head().file_totals().unwrap(), (1, bytes.len() as u64));
    }
    desk.add_file(&bytes).unwrap();
    assert!(desk.repo.gc().unwrap().before.bytes < bytes.len() as u64 * 11 / 10);
    assert!(desk.read_file(hash).unwrap() == bytes);
}
