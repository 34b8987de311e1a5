//! Setting and removing records directly, with no file and no SQL.

use attestory_repo::{Access, ErrorKind, RecordEdit};
use serde_json::json;

use crate::desk::{Desk, author};

fn trees() -> Desk {
    let desk = Desk::new();
    desk.import("id,height\nash,30\noak,40\n");
    desk.set_access(Access::Private, "oak");
    desk
}

#[test]
fn a_record_is_added_or_replaced_and_a_private_one_stays_so() {
    let desk = trees();
    for (id, height) in [("elm", 35), ("oak", 41)] {
        let data = json!({"id": id, "height": height});
        assert!(desk.repo.set_record("t", id, &data, &author()).unwrap().commit.is_some());
        assert_eq!(desk.data(id), data);
    }
    assert_eq!(desk.head().find_record("t", "oak").unwrap().unwrap().access, Access::Private);
}

#[test]
fn a_record_is_refused_as_a_row_of_an_import_would_be() {
    let desk = trees();
    let before = desk.commit();
    for (slug, data, kind) in [
        ("t", json!({"id": "ash", "height": "tall"}), ErrorKind::Input),
        ("t", json!({"id": "elm", "height": 1}), ErrorKind::Input),
        ("t", json!({"id": "ash", "height": u64::MAX}), ErrorKind::Input),
        ("tt", json!({"id": "ash"}), ErrorKind::NotFound),
    ] {
        let refusal = desk.repo.set_record(slug, "ash", &data, &author()).map(drop).unwrap_err();
        assert_eq!(refusal.kind(), kind, "{refusal}");
    }
    assert_eq!(desk.commit(), before);
}

#[test]
fn an_edits_text_must_be_one_value() {
    let desk = trees();
    let edit = |data: &str| {
        let (slug, id, data) = ("t".into(), "oak".into(), Some(data.into()));
        let mut editor = desk.repo.editor().unwrap();
        editor.apply([Ok(RecordEdit { former_id: None, slug, id, data, private: None })])?;
        editor.commit(&author()).map(drop)
    };
    let smuggled = edit(r#"{"id":"oak"},"private":false"#).unwrap_err();
    assert_eq!(smuggled.kind(), ErrorKind::Input);
    edit("{\r\n  \"id\": \"oak\",\n  \"height\": 4.0e1\n}").unwrap();
    assert_eq!(desk.data("oak"), json!({"id": "oak", "height": 40}));
}

#[test]
fn an_empty_list_of_ids_changes_nothing() {
    let (desk, author) = (trees(), author());
    let edits = [
        desk.repo.remove_records("t", &[], &author),
        desk.repo.set_record_access(Access::Public, "t", &[], &author),
        desk.repo.set_record_access(Access::Private, "t", &[], &author),
    ];
    assert!(edits.into_iter().all(|edited| edited.unwrap().commit.is_none()));
}
