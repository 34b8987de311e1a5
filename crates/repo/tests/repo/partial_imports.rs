//! Imports that take only some rows, or only some columns.

use attestory_repo::{Access, Error, ImportOptions};
use serde_json::{Value, json};

use crate::desk::{Desk, has, schema};

const BASE: &str = "id,n,name\na,1,Ash\nb,2,Beech\nc,3,Cedar\nd,4,Deal\n";

fn planted() -> Desk {
    let desk = Desk::new();
    desk.import(BASE);
    desk
}

/// Gives the line and the code of each reject.
fn import_rejecting(
    desk: &Desk,
    text: &str,
    set: impl FnOnce(&mut ImportOptions),
) -> Vec<(u64, String)> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rejects.ndjson");
    desk.import_with(text, |it| {
        it.rejects = Some(path.clone());
        set(it);
    });
    let describe = |line: &str| {
        let reject: Value = line.parse().unwrap();
        let line = reject["line"].as_u64().unwrap();
        assert_eq!(reject["row"], text.lines().nth(line as usize - 1).unwrap());
        (line, reject["code"].as_str().unwrap().to_owned())
    };
    std::fs::read_to_string(path).unwrap().lines().map(describe).collect()
}

fn codes<const N: usize>(rejects: [(u64, &str); N]) -> Vec<(u64, String)> {
    rejects.map(|(line, code)| (line, code.into())).into()
}

#[test]
fn the_record_of_a_refused_row_stays_as_it_was_and_the_rest_is_committed() {
    let desk = planted();
    let rejects = import_rejecting(&desk, "id,n\na,heavy\nb,7\nb,8\n,9\nc,30\nf,oops\n", |_| {});
    let expected = [
        (2, "type_change"),
        (3, "duplicate_id"),
        (4, "duplicate_id"),
        (5, "bad_id"),
        (7, "type_change"),
    ];
    assert_eq!(rejects, codes(expected));
    assert_eq!(desk.csv(), "id,n,name\na,1,Ash\nb,2,Beech\nc,30,\n");
    desk.assert_is_sound();
}

#[test]
fn a_garbled_row_could_be_of_any_record_so_none_is_removed() {
    let desk = planted();
    assert_eq!(
        import_rejecting(&desk, "id,n,name\na,10,Ash\nx,b,2,Beech\n", |_| {}),
        codes([(3, "field_count")])
    );
    assert_eq!(desk.csv(), BASE.replace("a,1,", "a,10,"));
}

#[test]
fn rows_of_json_are_rejected_one_by_one_unless_all_are() {
    let desk = planted();
    let rows = "{\"id\":\"a\",\"n\":\"x\"}\n{\"id\":\"b\",\"n\":20}\n{\"id\":\"c\",\"n\":[]}\n";
    assert_eq!(
        import_rejecting(&desk, rows, |_| {}),
        codes([(1, "type_change"), (3, "type_change")])
    );
    assert_eq!(desk.csv(), "id,n,name\na,1,Ash\nb,20,\nc,3,Cedar\n");
    let folder = tempfile::tempdir().unwrap();
    let all_bad =
        desk.try_import("id,n\na,x\n", |it| it.rejects = Some(folder.path().join("r.csv")));
    assert!(matches!(all_bad, Err(Error::Refused(_))) && desk.data("b")["n"] == 20);
}

#[test]
fn a_patch_sets_only_the_columns_that_it_has() {
    let (desk, long) = (planted(), "x".repeat(5000));
    desk.set_access(Access::Private, "b");
    desk.import_with(&format!("id,note\na,{long}\n"), |it| it.patch = true);
    desk.import_saying(Access::Public, "id,n\na,10\nb,20\nc,\ne,5\n", |it| it.patch = true);
    desk.import_with(r#"[{"id":"d","name":null}]"#, |it| it.patch = true);
    let expected = [
        json!({"id": "a", "n": 10, "name": "Ash", "note": long}),
        json!({"id": "b", "n": 20, "name": "Beech"}),
        json!({"id": "c", "name": "Cedar"}),
        json!({"id": "d", "n": 4, "name": null}),
        json!({"id": "e", "n": 5}),
    ];
    assert_eq!(["a", "b", "c", "d", "e"].map(|id| desk.data(id)), expected);
    assert!(!desk.public_lines().contains("Beech"));
    desk.assert_is_sound();
}

#[test]
fn a_patched_record_passes_the_schema_whole_and_brings_back_nothing_withheld() {
    let desk = planted();
    let rules =
        json!({"required": ["name"], "properties": {"n": {"type": "integer", "maximum": 9}}});
    desk.repo.set_schema("t", &schema(rules), &crate::desk::author()).unwrap();
    desk.withhold("c", "Asked");
    let patch = "id,n\na,5\nb,10\nc,3\ne,1\n";
    let Err(Error::Refused(problems)) = desk.try_import(patch, |it| it.patch = true) else {
        panic!()
    };
    assert_eq!(problems.total(), 3);
    assert_eq!(
        import_rejecting(&desk, patch, |it| it.patch = true),
        codes([(3, "schema"), (5, "schema")])
    );
    assert!(
        desk.data("a") == json!({"id": "a", "n": 5, "name": "Ash"}) && !has(&desk.store, "Cedar")
    );
}

#[test]
fn a_refused_row_that_may_be_private_makes_its_record_so() {
    let marked = |it: &mut ImportOptions| it.read.private_column = Some("hide".into());
    let line = r#"{"id":"a","type":"t","data":{"id":"a","n":"x"},"private":true}"#;
    type Setting = fn(&mut ImportOptions);
    let cases: [(&str, Setting); 6] = [
        ("id,n,hide\na,heavy,true\nb,2,\n", marked),
        ("id,n,hide\na,1,perhaps\nb,2,\n", marked),
        ("id,n,hide\na,1,false\na,1,true\nb,2,\n", marked),
        ("{\"id\":\"a\",\"hide\":\"perhaps\"}\n{\"id\":\"b\"}\n", marked),
        (&format!("{line}\n{}\n", r#"{"id":"b","type":"t","data":{"id":"b"}}"#), |_| {}),
        ("id,n\na,heavy\nb,2\n", |it| it.private = true),
    ];
    for (text, set) in cases {
        let desk = planted();
        import_rejecting(&desk, text, |it| {
            (it.update, it.force) = (true, true);
            set(it);
        });
        let public = desk.public_lines();
        assert!(!public.contains("Ash") && public.contains("Cedar"), "{text}");
        assert_eq!(desk.data("a"), json!({"id": "a", "n": 1, "name": "Ash"}));
        desk.assert_is_sound();
    }
}

#[test]
fn the_rejects_never_take_the_place_of_their_source() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut options) = (folder.path().join("t.csv"), ImportOptions::default());
    std::fs::write(&path, BASE).unwrap();
    options.rejects = Some(folder.path().join("./t.csv"));
    let inputs = attestory_repo::open_source(&path, &options.read).unwrap();
    assert!(Desk::new().repo.import(&inputs, &options, &crate::desk::author()).is_err());
    assert_eq!(std::fs::read_to_string(path).unwrap(), BASE);
}
