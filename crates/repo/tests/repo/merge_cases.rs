//! Small merges, each of a kind that is easy to get wrong.

use attestory_formats::Key;
use attestory_repo::{
    Access, Author, Change, Choice, ConflictKind, Error, MergeOptions, Merged, Scope,
};
use serde_json::{Value, json};

use crate::desk::{Desk, author, has, key};

/// Imports `base`, then `theirs` on the branch `other`, then `ours` on `main`.
fn parted(base: &str, ours: &str, theirs: &str) -> Desk {
    let desk = Desk::new();
    desk.import(base);
    desk.on_other(|| desk.import(theirs));
    desk.import(ours);
    desk
}

fn supply(desk: &Desk, id: &str, data: Value) -> attestory_repo::Result<attestory_repo::Merged> {
    desk.try_resolve(Scope::Record("t".into(), id.into()), Choice::Record { data, private: false })
}

fn changes(desk: &Desk, id: &str) -> Vec<Change> {
    let events = desk.repo.view().unwrap().history("t", id, desk.commit()).unwrap();
    events.iter().map(|event| event.change.change()).collect()
}

#[test]
fn edits_of_different_fields_merge_to_one_commit_from_either_side() {
    let desk = parted("id,a,b\n1,p,q\n", "id,a,b\n1,P,q\n", "id,a,b\n1,p,Q\n");
    desk.repo.create_branch("before", "HEAD").unwrap();
    assert!(desk.merge("other"));
    assert_eq!(desk.csv(), "id,a,b\n1,P,Q\n");
    let commit = desk.commit();
    desk.repo.switch("other").unwrap();
    for rev in ["before", "main"] {
        assert!(desk.merge(rev));
        assert_eq!(desk.commit(), commit);
    }
}

#[test]
fn a_dropped_column_conflicts_with_an_edit_of_it() {
    for (side, expected) in [(Choice::Ours, "id\n1\n2\n"), (Choice::Theirs, "id,fax\n1,22\n2,\n")] {
        let desk = parted("id,fax\n1,11\n2,5\n", "id\n1\n2\n", "id,fax\n1,22\n2,5\n");
        let head = desk.commit();
        assert!(!desk.merge("other") && desk.commit() == head);
        let conflict = desk.only_conflict();
        assert_eq!(conflict.id.unwrap(), "1");
        assert_eq!(conflict.fields, [["fax"]]);
        assert!(desk.resolve(Scope::All, side));
        assert_eq!(desk.csv(), expected);
    }
}

#[test]
fn a_new_column_is_not_an_edit_of_each_row() {
    let desk = parted("id,a\n1,p\n2,q\n", "id,a,b\n1,p,x\n2,q,y\n", "id,a,c\n1,P,7\n3,r,8\n");
    assert!(desk.merge("other"));
    assert_eq!(desk.csv(), "id,a,b,c\n1,P,x,7\n3,r,,8\n");
}

#[test]
fn resolving_a_schema_for_either_side_keeps_a_new_record() {
    for (side, limit) in [(Choice::Ours, 10), (Choice::Theirs, 20)] {
        let desk = parted("id,n\n1,1\n", "id,n\n1,1\n", "id,n\n1,1\n2,2\n");
        let schema = |limit| json!({"properties": {"n": {"type": "integer", "maximum": limit}}});
        desk.set_schema(schema(10));
        desk.on_other(|| desk.set_schema(schema(20)));
        assert!(!desk.merge("other"));
        assert!(desk.only_conflict().to_string().contains("the schema of t"));
        assert!(desk.resolve(Scope::Schema("t".into()), side));
        assert_eq!(desk.head().schema("t").unwrap()["properties"]["n"]["maximum"], limit);
        assert_eq!(desk.csv(), "id,n\n1,1\n2,2\n");
    }
}

#[test]
fn a_record_that_fails_the_merged_schema_is_a_conflict() {
    let desk = parted("id,n\n1,1\n", "id,n\n1,1\n", "id,n\n1,1\n2,99\n");
    desk.set_schema(json!({"properties": {"n": {"maximum": 10}}}));
    assert!(!desk.merge("other"));
    assert_eq!(desk.only_conflict().kind, ConflictKind::Invalid);
    assert!(!desk.resolve(Scope::All, Choice::Theirs));
    supply(&desk, "2", json!({"id": "2", "n": 11})).unwrap();
    assert_eq!(desk.only_conflict().kind, ConflictKind::Invalid);
    assert!(matches!(supply(&desk, "2", json!({"id": "3", "n": 1})), Err(Error::BadRecord { .. })));
    supply(&desk, "2", json!({"id": "2", "n": 9})).unwrap();
    assert_eq!(desk.csv(), "id,n\n1,1\n2,9\n");
}

#[test]
fn changing_a_type_conflicts_with_removing_it() {
    for (side, lines) in [(Choice::Ours, 2), (Choice::Theirs, 0)] {
        let desk = parted("id\n1\n", "id\n1\n2\n", "id\n1\n");
        desk.on_other(|| desk.remove_type());
        assert!(!desk.merge("other"));
        let conflict = desk.only_conflict();
        assert!(conflict.to_string().contains("the type t") && conflict.slug.unwrap() == "t");
        assert!(desk.resolve(Scope::Type("t".into()), side));
        assert_eq!(desk.lines().lines().count(), lines);
    }
}

#[test]
fn inferred_schemas_conflict_on_a_columns_type_and_on_the_key() {
    let desk = parted("id\n1\n2\n", "id,x\n1,5\n2,\n", "id,x\n1,\n2,five\n");
    assert!(!desk.merge("other"));
    assert_eq!(desk.only_conflict().fields, [["properties", "x"]]);

    let theirs = "id,c,n\n1,a,1\n2,b,3\n";
    let desk = parted("id,c,n\n1,a,1\n", "id,c,n\n1,a,2\n", theirs);
    desk.on_other(|| desk.import_with(theirs, |it| it.read.key = key("c")));
    assert!(!desk.merge("other") && desk.resolve(Scope::All, Choice::Theirs));
    assert_eq!(desk.data("a")["n"], 2);
    desk.assert_is_sound();
}

#[test]
fn metadata_files_and_access_merge_too() {
    let desk = parted("id,n\n1,1\n2,2\n", "id,n\n1,5\n2,2\n", "id,n\n1,1\n2,2\n");
    let set = |name: &str, text: &str| {
        desk.repo.set_metadata(&[(name.into(), Some(text.into()))], &author()).unwrap()
    };
    let access = || desk.head().find_record("t", "1").unwrap().unwrap().access;
    set("name", "Trees");
    desk.on_other(|| {
        desk.set_access(Access::Private, "1");
        set("licence", "CC0");
        desk.add_file("bytes").unwrap();
    });
    assert!(desk.merge("other"));
    assert_eq!(json!(desk.head().root().metadata), json!({"licence": "CC0", "name": "Trees"}));
    assert_eq!(desk.head().file_totals().unwrap(), (1, 5));
    assert_eq!((&desk.data("1")["n"], access()), (&json!(5), Access::Private));
    assert!(desk.revert("other~2"));
    assert_eq!(access(), Access::Private);
}

#[test]
fn a_withheld_record_stays_withheld_through_a_merge() {
    let desk = parted("id,a,b\n1,p,q\n", "id,a,b\n1,p,q\n2,r,s\n", "id,a,b\n1,SECRET,q\n");
    assert!(has(&desk.store, "SECRET"));
    desk.withhold("1", "Asked");
    assert!(desk.merge("other"));
    assert_eq!(desk.head().find_record("t", "1").unwrap(), None);
    let other = desk.at("other");
    let refusal = other.require_data(&other.find_record("t", "1").unwrap().unwrap());
    assert!(refusal.unwrap_err().to_string().contains("withheld: Asked"));
    assert!(!has(&desk.store, "SECRET"));
    desk.assert_is_sound();
}

#[test]
fn sides_that_settled_a_conflict_differently_conflict_again() {
    let desk = parted("id,n\n1,0\n", "id,n\n1,1\n", "id,n\n1,2\n");
    desk.repo.create_branch("before", "HEAD").unwrap();
    desk.repo.create_branch("kept", "other").unwrap();
    for (branch, rev) in [("other", "before"), ("main", "kept")] {
        desk.repo.switch(branch).unwrap();
        assert!(!desk.merge(rev) && desk.resolve(Scope::All, Choice::Ours));
    }
    assert!(!desk.merge("other"));
}

#[test]
fn the_history_of_a_record_that_came_back() {
    let desk = Desk::new();
    for csv in ["id\nm\nn\n", "id\nm\n", "id\nm\nn\n"] {
        desk.import(csv);
    }
    assert_eq!(changes(&desk, "n"), [Change::Added, Change::Removed, Change::Added]);
}

#[test]
fn a_private_row_does_not_come_back_public_under_another_id() {
    const KEYED: &str = "id,c,v\n1,a,SECRET\n2,b,y\n";
    fn keyless(desk: &Desk, first: &str) {
        desk.import_with(&format!("a,b\n{first},SECRET\ny,2\n"), |it| {
            it.read.key = Some(Key::Keyless)
        });
    }
    /// Says whether it is done. If it asks about new rows, they are private.
    fn settles(run: impl Fn(&Author) -> Result<Merged, Error>) -> bool {
        let merged = match run(&author()) {
            Err(Error::NewRows(_)) => run(&crate::fixture::saying(Access::Private)),
            merged => merged,
        };
        matches!(merged.unwrap(), Merged::Done(_))
    }
    fn merges(desk: &Desk) -> bool {
        settles(|author| desk.repo.merge("other", &Default::default(), author))
    }
    fn mark(desk: &Desk) {
        desk.import_with("a,b,p\nx,SECRET,true\ny,2,false\n", |it| {
            it.read.private_column = Some("p".into())
        });
    }
    let stories: [fn(&Desk) -> bool; 4] = [
        |desk| {
            desk.import(KEYED);
            desk.import_with("id,c,v,p\n1,a,SECRET,true\n2,b,y,false\n", |it| {
                (it.read.key, it.read.private_column) = (key("c"), Some("p".into()))
            });
            settles(|author| desk.repo.revert("HEAD", &Default::default(), author))
        },
        |desk| {
            keyless(desk, "x");
            desk.on_other(|| keyless(desk, "z"));
            mark(desk);
            merges(desk)
        },
        |desk| {
            keyless(desk, "z");
            keyless(desk, "x");
            mark(desk);
            settles(|author| desk.repo.revert("HEAD~", &Default::default(), author))
        },
        |desk| {
            desk.import(KEYED);
            desk.on_other(|| {
                desk.import_with("id,c,v\n1,a,SECRET!\n2,b,y\n", |it| it.read.key = key("c"))
            });
            desk.set_access(Access::Private, "1");
            desk.remove("1");
            let theirs = [(Scope::All, Choice::Theirs)].into();
            merges(desk) || (0..2).any(|_| settles(|author| desk.repo.resolve(&theirs, author)))
        },
    ];
    for (number, story) in stories.iter().enumerate() {
        let desk = Desk::new();
        assert!(story(&desk), "{number}");
        assert!(
            desk.lines().contains("SECRET") && !desk.public_lines().contains("SECRET"),
            "{number}"
        );
    }
}

#[test]
fn a_merge_must_be_told_to_make_a_private_columns_name_public() {
    let (desk, mut options) = (Desk::new(), MergeOptions::default());
    desk.import_with("id,v\n1,a\n", |it| it.private = true);
    desk.on_other(|| desk.import("id,v,ill\n1,a,\n2,b,yes\n"));
    desk.repo.set_type_access(Access::Public, "t", &author()).unwrap();
    let refusal = desk.repo.merge("other", &options, &author()).err().unwrap();
    assert!(refusal.hints()[0].contains("public_columns"), "{refusal}");
    options.public_columns = true;
    desk.repo.merge("other", &options, &author()).unwrap();
    assert!(desk.csv().contains("ill"));
}

#[test]
fn repeats_of_a_keyless_row_merge_to_what_an_import_gives() {
    let desk = Desk::new();
    desk.import_with("a\nx\nx\nx\n", |it| it.read.key = Some(Key::Keyless));
    desk.on_other(|| desk.import("a\nx\nx\n"));
    desk.import("a\nx\nx\nx\nx\n");
    assert!(desk.merge("other"));
    assert_eq!(desk.import("a\nx\nx\nx\n").commit, None);
}

#[test]
fn a_supplied_record_keeps_the_columns_types() {
    let desk = parted("id,v\n1,1\n", "id,v\n1,2\n", "id,v\n1,3\n");
    assert!(!desk.merge("other"));
    let refusal = supply(&desk, "1", json!({"id": 1, "v": "4"})).err().unwrap();
    assert!(refusal.to_string().contains("has been integer"), "{refusal}");
    supply(&desk, "1", json!({"id": 1, "v": 4})).unwrap();
    assert_eq!(desk.csv(), "id,v\n1,4\n");
}

#[test]
fn a_merge_repeats_no_change_in_history_and_is_reverted_to_a_named_parent() {
    let desk = parted("id,a,b\n1,p,q\n", "id,a,b\n1,P,q\n", "id,a,b\n1,p,Q\n");
    let revert = |rev, parent: Option<&str>| {
        let mut options = MergeOptions::default();
        options.parent = parent.map(String::from);
        desk.repo.revert(rev, &options, &author())
    };
    assert!(matches!(revert("other", None), Err(Error::NotOnBranch(_))));
    assert!(desk.merge("other"));
    assert_eq!(changes(&desk, "1").len(), 3);
    assert!(revert("HEAD", None).err().unwrap().hints()[0].contains("parent"));
    revert("HEAD", Some("other")).unwrap();
    assert_eq!(desk.csv(), "id,a,b\n1,p,Q\n");
}
