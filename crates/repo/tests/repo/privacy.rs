//! What is private stays so, and stays off the site.

use attestory_formats::Key;
use attestory_repo::{Access, Choice, Error, ImportOptions, PullOptions, Scope};
use serde_json::json;

use crate::desk::{Desk, author, has, key, schema};
use crate::fixture::{at, signer};

fn private_ids(desk: &Desk) -> Vec<String> {
    let records = desk.head().list_records("t", None).unwrap().map(Result::unwrap);
    records.filter(|it| it.access == Access::Private).map(|it| it.id).collect()
}

fn marked_by(column: &str) -> impl Fn(&mut ImportOptions) {
    move |options| options.read.private_column = Some(column.into())
}

#[test]
fn a_site_holds_nothing_private_and_nothing_unreleased() {
    let desk = Desk::new();
    let line = |id: &str, text: &str, private: bool| {
        format!(
            "{}\n",
            json!({"id": id, "type": "notes", "data": {"text": text}, "private": private})
        )
    };
    let filler = (0..300)
        .map(|n| line(&format!("f{n}"), "some filler, so that edits become patches", false));
    let kept = String::from_iter(filler)
        + &line("open", "PUBLIC-MARKER", false)
        + &line("SECRET-ID", "SECRET-DATA", true)
        + &line("long", &"SECRET-LARGE ".repeat(500), true);
    desk.import(&(kept.clone() + &line("draft", "SECRET-DRAFT-ROW", false)));
    desk.import_with("id,SECRET-COLUMN\n1,x\n", |it| {
        (it.read.slug, it.private) = (Some("SECRET-TYPE".into()), true)
    });
    desk.add_file("SECRET-FILE ".repeat(50)).unwrap();
    desk.import(&kept);
    let mut talkative = author();
    talkative.message = Some("SECRET-MESSAGE".into());
    desk.repo.set_metadata(&[("name".into(), Some("Notes".into()))], &talkative).unwrap();
    desk.publish();
    for text in ["SECRET-DRAFT-EDIT", "LATER-PUBLIC-ROW"] {
        desk.import_with(&line("open", text, false), |it| it.update = true);
    }
    desk.publish();

    let salt = desk.head().private_set().unwrap().salt.to_string();
    let secrets =
        ["ID", "DATA", "LARGE", "DRAFT-ROW", "DRAFT-EDIT", "MESSAGE", "COLUMN", "TYPE", "FILE"]
            .map(|name| format!("SECRET-{name}"));
    for secret in secrets.iter().chain([&salt]) {
        assert_eq!((has(&desk.store, secret), has(&desk.site, secret)), (true, false), "{secret}");
    }
    assert!(!has(&desk.site, signer().to_secret()));
    assert!(has(&desk.site, "PUBLIC-MARKER") && has(&desk.site, "LATER-PUBLIC-ROW"));
}

#[test]
fn a_record_stays_private_until_someone_says_otherwise() {
    let desk = Desk::new();
    desk.import_with("id,n,embargo\na,1,\nb,2,yes\nc,3,no\n", marked_by("embargo"));
    for night in ["id,n\na,1\nb,5\nc,3\n", "id,n\na,1\nc,3\n", "id,n\na,1\nb,6\nc,3\n"] {
        desk.import_with(night, |it| it.force = true);
        assert!(!desk.public_lines().contains(r#""b""#));
    }
    desk.remove_type();
    desk.import_saying(Access::Public, "id,n,embargo\na,1,\nb,2,\nc,3,\n", marked_by("embargo"));
    assert_eq!(private_ids(&desk), ["b"]);
    desk.import("id,n,Embargo\na,1,true\nb,2,false\nc,3,\n");
    assert_eq!(private_ids(&desk), ["a"]);
    assert_eq!(desk.csv(), "embargo,id,n\ntrue,a,1\nfalse,b,2\nfalse,c,3\n");
}

#[test]
fn a_private_type_is_private_again_when_it_comes_back() {
    let desk = Desk::new();
    desk.import_with("id\na\n", |it| it.private = true);
    desk.remove_type();
    desk.import("id\nb\n");
    assert!(desk.head().root().public.types.is_empty());
}

#[test]
fn an_unchanged_private_set_keeps_its_commitment() {
    let desk = Desk::new();
    desk.import("id,n\na,1\nb,2\n");
    desk.set_access(Access::Private, "b");
    desk.publish();
    desk.import("id,n\na,9\nb,2\n");
    desk.publish();
    let commitment = |rev| desk.at(rev).root().private.unwrap();
    assert_eq!(commitment("v1.0.0"), commitment("v1.1.0"));
    desk.import("id,n\na,9\nb,3\n");
    assert_ne!(commitment("HEAD"), commitment("v1.1.0"));
    desk.import("id,n\na,9\nb,2\n");
    assert_eq!(desk.publish().release, None);
}

#[test]
fn the_order_of_columns_in_a_given_schema_names_no_private_column() {
    let refusal = Desk::new().try_import("id,diagnosis,hide\na,,\nb,flu,true\n", |it| {
        (it.schema, it.read.private_column) = (Some(schema(json!({})).into()), Some("hide".into()));
    });
    assert!(
        matches!(refusal, Err(Error::PrivateColumns { columns, .. }) if columns == ["diagnosis"])
    );
}

#[test]
fn a_row_that_may_be_a_private_one_under_another_id_is_asked_about() {
    for (first_key, csv, next_key) in [
        (key("id"), "id,name,hide\n1,ann,\n2,SECRET,\n", key("name")),
        (Some(Key::Keyless), "id,name,hide\n1,ann,\n2,SECRET edited,\n", None),
        (key("id"), "id,name\n1,ann\n3,SECRET\n", None),
        (key("id"), "id,name,hide\n1,ann,\n002,SECRET,\n", None),
        (key("id"), "id,name,hide\n1,ann,\n2.0,SECRET,\n", None),
    ] {
        let desk = Desk::new();
        desk.import_with("id,name,hide\n1,ann,\n2,SECRET,yes\n", |it| {
            it.read.all_text = true;
            (it.read.key, it.read.private_column) = (first_key, Some("hide".into()))
        });
        let refusal = desk.try_import(csv, |it| it.read.key = next_key.clone()).err().unwrap();
        assert!(matches!(refusal, Error::NewRows(_)), "{refusal}");
        desk.import_saying(Access::Private, csv, |it| it.read.key = next_key);
        assert!(
            desk.lines().contains("SECRET") && !desk.public_lines().contains("SECRET"),
            "{csv}"
        );
    }
}

#[test]
fn neither_a_schema_nor_a_key_makes_something_private_public() {
    let desk = Desk::new();
    let has_no_public_type = || desk.head().root().public.types.is_empty();
    for private in [true, false] {
        desk.import_with("id\na\n", |it| {
            (it.schema, it.private) = (Some(schema(json!({})).into()), private)
        });
        assert!(has_no_public_type());
    }
    desk.remove_type();
    desk.set_schema(json!({}));
    assert!(has_no_public_type());
    let line = r#"{"id":"a","type":"u","data":1,"private":true}"#;
    assert!(matches!(desk.try_import(line, |it| it.read.key = key("id")), Err(Error::Refused(_))));
}

#[test]
fn a_contributors_new_key_is_not_refused_for_private_rows_that_they_could_not_see() {
    let owner = Desk::new();
    owner.import("id\n1\n2\n");
    owner.set_access(Access::Private, "2");
    owner.publish();
    let contributor = Desk::clone_of(&owner.site, &owner.site);
    contributor.import_with("number\nn1\n", |it| (it.read.key, it.force) = (key("number"), true));

    let mut options = PullOptions::default();
    options.drafts = true;
    owner.repo.pull(&at(contributor.store.clone()), &options, &author()).unwrap();
    owner.assert_is_sound();
}

#[test]
fn rows_that_a_colleague_renumbered_before_hearing_of_a_withholding_are_asked_about() {
    let owner = Desk::new();
    owner.import("id,name\n1,ann\n2,SECRET\n");
    let colleague = Desk::clone_of(&owner.store, &owner.site);
    owner.withhold("2", "Asked");
    colleague.import_with("number,name\nn1,ann\nn2,SECRET\n", |it| {
        (it.read.key, it.force) = (key("number"), true)
    });

    let source = at(colleague.store.clone());
    let take_theirs = |author| {
        owner.repo.pull(&source, &Default::default(), &author)?;
        while owner.repo.view()?.merging().is_some() {
            owner.repo.resolve(&[(Scope::All, Choice::Theirs)].into(), &author)?;
        }
        Ok(())
    };
    assert!(matches!(take_theirs(author()), Err(Error::NewRows(_))));
    let _ = owner.repo.abort_merge();
    take_theirs(crate::fixture::saying(Access::Private)).unwrap();
    assert_eq!(private_ids(&owner), ["n1", "n2"]);
}

#[test]
fn a_contributor_adds_rows_without_the_column_that_marks_private_ones() {
    let owner = Desk::new();
    owner.import_with("id,n,hide\na,1,false\nb,2,true\n", |it| {
        it.read.private_column = Some("hide".into())
    });
    owner.publish();
    let contributor = Desk::clone_of(&owner.site, &owner.site);
    contributor.import(&(contributor.csv() + "c,3\n"));
    assert_eq!(contributor.csv(), "id,n\na,1\nc,3\n");
}
