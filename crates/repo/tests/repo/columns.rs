//! Renamed and dropped columns, through diffs, histories, imports and merges.

use attestory_repo::{Access, Choice, ConflictKind, Error, MergeOptions, Merged, Result, Scope};
use serde_json::json;

use crate::desk::{Desk, author, has};

fn try_rename(desk: &Desk, pairs: &[(&str, &str)]) -> Result<()> {
    let pairs = Vec::from_iter(pairs.iter().map(|&(old, new)| (old.into(), new.into())));
    desk.repo.rename_columns("t", &pairs, &author()).map(drop)
}

#[track_caller]
fn rename(desk: &Desk, pairs: &[(&str, &str)]) {
    try_rename(desk, pairs).unwrap();
}

fn with(text: &str) -> Desk {
    let desk = Desk::new();
    desk.import(text);
    desk
}

/// Merges one side into the other and the other way round, which must give the same version.
fn merged(base: &str, one: impl Fn(&Desk), other: impl Fn(&Desk)) -> String {
    type Side<'a> = &'a dyn Fn(&Desk);
    let sides: [[Side<'_>; 2]; 2] = [[&one, &other], [&other, &one]];
    let [first, second] = sides.map(|[ours, theirs]| {
        let desk = with(base);
        desk.on_other(|| theirs(&desk));
        ours(&desk);
        assert!(desk.merge("other"));
        desk.assert_is_sound();
        (desk.head().hash(), desk.csv())
    });
    assert_eq!(first, second);
    first.1
}

#[test]
fn a_merge_follows_a_renamed_column() {
    let (base, long) = ("id,name\na,Ash\nb,Beech\n", "x".repeat(5000));
    let edit = |desk: &Desk| drop(desk.import(&format!("id,name\na,{long}\nb,Beech\nc,Cedar\n")));
    let expected = |header| format!("{header}\na,{long}\nb,Beech\nc,Cedar\n");
    assert_eq!(merged(base, |it| rename(it, &[("name", "title")]), edit), expected("id,title"));
    assert_eq!(merged(base, |it| rename(it, &[("id", "code")]), edit), expected("code,name"));
    let both =
        merged(base, |it| rename(it, &[("id", "code")]), |it| rename(it, &[("name", "title")]));
    assert_eq!(both, "code,title\na,Ash\nb,Beech\n");
}

#[test]
fn a_large_record_follows_a_rename_when_the_merge_has_two_bases() {
    let long = "x".repeat(5000);
    let table = |header: &str, a: u8, b: u8| format!("id,{header},b,long\nx,{a},{b},{long}\n");
    // The rename is in one of the bases, or comes after both.
    for (in_a_base, by_other) in [(true, true), (true, false), (false, true), (false, false)] {
        let desk = with(&table("a", 0, 0));
        let rename_once = |is_due| match (is_due, by_other) {
            (true, true) => desk.on_other(|| rename(&desk, &[("a", "c")])),
            (true, false) => rename(&desk, &[("a", "c")]),
            (false, _) => {}
        };
        desk.on_other(|| desk.import(&table("a", 0, 1)));
        desk.import(&table("a", 1, 0));
        rename_once(in_a_base);
        let before = desk.commit().to_string();
        // Without this edit, the two merges would be one commit.
        desk.add_file("A file").unwrap();
        assert!(desk.merge("other"));
        desk.on_other(|| assert!(desk.merge(&before)));

        let header = if in_a_base { "c" } else { "a" };
        desk.on_other(|| desk.import(&table(header, 1, 2)));
        desk.import(&table(header, 2, 1));
        rename_once(!in_a_base);
        assert!(desk.merge("other"));
        assert_eq!(desk.csv(), table("c", 2, 2));
        desk.assert_is_sound();
    }
}

#[test]
fn an_edit_follows_its_column_through_a_swap() {
    let edit = |desk: &Desk| drop(desk.import("id,a,b\nx,10,2\n"));
    assert_eq!(
        merged("id,a,b\nx,1,2\n", |it| rename(it, &[("a", "b"), ("b", "a")]), edit),
        "id,b,a\nx,10,2\n"
    );
    let in_steps = |desk: &Desk| {
        [("a", "c"), ("b", "a"), ("c", "b")].into_iter().for_each(|it| rename(desk, &[it]))
    };
    assert_eq!(merged("id,a,b\nx,1,2\n", in_steps, edit), "id,b,a\nx,10,2\n");
}

#[test]
fn a_dropped_column_comes_back_with_no_merge_or_import() {
    let drop_mail =
        |desk: &Desk| drop(desk.repo.drop_columns("t", &["mail".into()], &author()).unwrap());
    let source = "id,n,mail\na,2,SECRET\nb,3,SECRET\n";
    assert_eq!(
        merged("id,n,mail\na,1,x\n", drop_mail, |it| drop(it.import(source))),
        "id,n\na,2\nb,3\n"
    );
    let desk = with("id,n,mail\na,1,x\n");
    drop_mail(&desk);
    desk.import(source);
    assert!(!has(&desk.store, "SECRET"));
}

#[test]
fn names_that_cannot_both_hold_are_a_conflict() {
    let others: [fn(&Desk); 2] =
        [|it| rename(it, &[("name", "label")]), |it| drop(it.import("id,name,title\na,Ash,Dr\n"))];
    for (other, theirs) in
        others.into_iter().zip(["id,label\na,Ash\n", "id,name,title\na,Ash,Dr\n"])
    {
        for (choice, expected) in [(Choice::Ours, "id,title\na,Ash\n"), (Choice::Theirs, theirs)] {
            let desk = with("id,name\na,Ash\n");
            desk.on_other(|| other(&desk));
            rename(&desk, &[("name", "title")]);
            assert!(!desk.merge("other") && desk.only_conflict().kind == ConflictKind::Schema);
            assert!(desk.resolve(Scope::All, choice));
            assert_eq!(desk.csv(), expected);
        }
    }
}

#[test]
fn a_diff_and_a_history_follow_it_and_a_source_keeps_its_old_name() {
    let desk = with("id,name\na,Ash\nb,Beech\n");
    let first = desk.head();
    rename(&desk, &[("name", "title")]);
    assert_eq!(desk.import("id,title\na,Ash\nb,Beech\n").commit, None);
    desk.import("id,name\na,Alder\nb,Beech\n");
    let diff = first.diff(&desk.head());
    assert_eq!(
        (diff.stat("t").unwrap().changed, diff.following_renames().stat("t").unwrap().changed),
        (2, 1)
    );
    assert_eq!(diff.following_renames().column_counts("t").unwrap(), [("title".into(), 1)].into());
    let history = |id| desk.repo.view().unwrap().history("t", id, desk.commit()).unwrap();
    assert_eq!(
        (history("a")[1].change.fields()[0].name(), history("b").len()),
        ("title".into(), 1)
    );

    rename(&desk, &[("title", "name")]);
    desk.import("id,name\na,Ash\nb,Beech\n");
    assert_eq!(desk.head().hash(), first.hash());
}

#[test]
fn the_next_snapshot_undoes_no_revert_and_no_choice_of_a_name() {
    let (desk, source) = (with("id,a\nx,1\n"), "id,a\nx,2\n");
    rename(&desk, &[("a", "c")]);
    assert!(desk.revert("HEAD"));
    desk.import(source);
    assert_eq!(desk.csv(), source);
    desk.on_other(|| rename(&desk, &[("a", "d")]));
    rename(&desk, &[("a", "c")]);
    assert!(!desk.merge("other") && desk.resolve(Scope::All, Choice::Theirs));
    assert_eq!(desk.import(source).commit, None);
}

#[test]
fn a_rename_keeps_each_record_in_its_set_and_a_schema_in_force() {
    let desk = with("id,n\na,1\nb,2\nc,3\n");
    desk.set_schema(
        json!({"required": ["n"], "properties": {"n": {"type": "integer", "maximum": 9}}}),
    );
    desk.set_access(Access::Private, "b");
    desk.remove("b");
    desk.set_access(Access::Private, "c");
    rename(&desk, &[("id", "code"), ("n", "count")]);
    desk.import_with("code,count\na,1\nb,2\nc,3\nd,4\n", |it| it.force = true);
    assert_eq!(
        desk.export(&desk.head().public_only(), attestory_formats::Format::Csv, None),
        "code,count\na,1\nd,4\n"
    );
    assert!(matches!(desk.try_import("code,count\na,10\n", |_| {}), Err(Error::Refused(_))));
}

#[test]
fn what_cannot_be_renamed_is_refused() {
    let desk = with("id,a,b\nx,1,GONE\ny,2,3\n");
    assert!(has(&desk.store, "GONE"));
    desk.withhold("x", "Asked");
    for pairs in [
        &[("a", "b")][..],
        &[("a", "")],
        &[("c", "d")],
        &[("a", "c"), ("a", "d")],
        &[("id", "code")],
    ] {
        assert!(try_rename(&desk, pairs).is_err(), "{pairs:?}");
    }
    assert!(desk.repo.drop_columns("t", &["id".into()], &author()).is_err());
    rename(&desk, &[("b", "c")]);
    desk.publish();
    assert!(!has(&desk.store, "GONE") && desk.csv() == "id,a,c\ny,2,3\n");
}

#[test]
fn a_dry_run_of_a_merge_changes_nothing() {
    let (desk, mut options) = (with("id,n\na,1\n"), MergeOptions::default());
    options.dry_run = true;
    desk.on_other(|| desk.import("id,n\na,2\n"));
    for (ours, is_clean) in
        [("id,n\na,1\n", true), ("id,n\na,1\nb,1\n", true), ("id,n\na,3\n", false)]
    {
        desk.import(ours);
        let before = desk.store.files()["state"].clone();
        match desk.repo.merge("other", &options, &author()).unwrap() {
            Merged::Done(edited) => assert!(is_clean && edited.diff.total().unwrap().changed == 1),
            Merged::Stopped(conflicts) => assert!(!is_clean && conflicts.count == 1),
        }
        assert_eq!(desk.store.files()["state"], before);
    }
}
