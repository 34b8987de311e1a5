//! The rules that a type remembers for reading its sources.

use attestory_formats::{Quoting, Rule};
use attestory_repo::{CloneOptions, Error, PushOptions, Repo};
use attestory_store::storage::Memory;

use crate::desk::{Desk, author, has};
use crate::fixture::{at, publish, repo_in};

fn ignore(name: &str) -> Rule {
    Rule::Ignore(name.into())
}

fn import(desk: &Desk, text: &str, rules: &[Rule]) {
    desk.import_with(text, |it| it.read.shaping.extend(rules.to_vec()));
}

fn rules(repo: &Repo) -> Vec<Rule> {
    repo.view().unwrap().head().unwrap().shaping("t").rules().cloned().collect()
}

#[test]
fn every_rule_is_remembered_and_a_clean_export_still_reads_back() {
    let null = |column: Option<&str>, text: &str| Rule::Null {
        column: column.map(String::from),
        text: text.into(),
    };
    let rename = Rule::Rename { old: "Weight".into(), new: "kg".into() };
    let names = Rule::Columns(vec!["id".into(), "kg".into()]);
    let cases: [(&str, &[Rule]); 9] = [
        ("id,weight,at\nNA,#,1\nb,NA,2\n", &[ignore("at"), rename.clone(), null(None, "NA")]),
        (
            "[{\"id\":\"NA\",\"Weight\":#,\"at\":1},{\"id\":\"b\",\"Weight\":-9}]",
            &[ignore("at"), rename, null(Some("kg"), "-9")],
        ),
        (
            "{\"x\":[{}],\"y\":{\"z\":[{\"id\":\"NA\",\"kg\":#},{\"id\":\"b\"}]}}",
            &[Rule::Rows("y.z".into())],
        ),
        ("NA,#\nb,\n", &[Rule::NoHeader, names.clone()]),
        ("x,x\nNA,#\nb,\n", &[names]),
        (
            "id,k\n,g\nNA,#\nb,\n",
            &[
                Rule::HeaderRows { first: 1, last: 2 },
                Rule::Rename { old: "k g".into(), new: "kg".into() },
            ],
        ),
        ("id,kg,t\nNA,#,\"open\nb,,\n", &[Rule::Quote(Quoting::None), ignore("t")]),
        ("id,kg,t\nNA,#,\"a \\\", b\\\\\"\nb,,\n", &[Rule::Quote(Quoting::Backslash), ignore("t")]),
        ("id,kg\nNA,#\nb,\n\nTotal,9\n", &[Rule::Footer(2)]),
    ];
    for (source, given) in cases {
        let desk = Desk::new();
        import(&desk, &source.replace('#', "1"), given);
        assert_eq!(desk.csv(), "id,kg\nNA,1\nb,\n", "{source}");
        desk.import(&source.replace('#', "2"));
        assert_eq!(desk.csv(), "id,kg\nNA,2\nb,\n", "{source}");
        let edited = desk.import_with("id,kg\nNA,2\nb,\n", |it| it.update = true);
        assert_eq!((edited.commit, rules(&desk.repo).len()), (None, given.len()), "{source}");
    }
}

#[test]
fn rules_travel_with_push_and_clone_and_never_reach_a_site() {
    let (desk, remote) = (Desk::new(), Memory::default());
    import(&desk, "id,HIV_STATUS\na,SECRET\n", &[ignore("HIV_STATUS")]);
    desk.publish();
    assert!(!has(&desk.site, "HIV_STATUS") && !has(&desk.store, "SECRET"));
    desk.repo.push(&at(remote.clone()), &PushOptions::default()).unwrap();
    let clone = repo_in(Memory::default());
    clone.become_clone(&at(remote), &CloneOptions::default()).unwrap();
    assert_eq!(rules(&clone), [ignore("HIV_STATUS")]);

    let line = r#"{"id":"b","type":"t","data":{"id":"b","HIV_STATUS":"SECRET"}}"#;
    assert!(matches!(desk.try_import(line, |_| {}), Err(Error::Refused(_))));
    desk.remove_type();
    desk.import_saying(attestory_repo::Access::Public, "id,hiv status\nc,SECRET\n", |_| {});
    assert!(!has(&desk.store, "SECRET"));
    desk.repo.forget_rules("t", &[ignore("HIV_STATUS")], &author()).unwrap();
    desk.import("id,HIV_STATUS\nc,told\n");
    assert_eq!(desk.data("c")["HIV_STATUS"], "told");
}

#[test]
fn a_merge_takes_what_each_side_added_or_dropped() {
    let (desk, source) = (Desk::new(), "id,x,y,z\na,1,2,3\n");
    import(&desk, source, &[ignore("x")]);
    desk.on_other(|| {
        desk.repo.forget_rules("t", &[ignore("x")], &author()).unwrap();
        import(&desk, "id,y,z\na,2,3\n", &[ignore("y"), Rule::Footer(0)]);
    });
    import(&desk, &format!("{source}end\n"), &[Rule::Footer(1)]);
    assert!(desk.merge("other"));
    assert_eq!(rules(&desk.repo), [ignore("y"), Rule::Footer(1)]);
}

#[test]
fn a_misspelt_name_is_refused() {
    let try_ignoring = |desk: &Desk, name| {
        desk.try_import("id,mail\na,x\n", |it| it.read.shaping.extend([ignore(name)]))
    };
    assert!(matches!(try_ignoring(&Desk::new(), "mial"), Err(Error::Refused(_))));
}

#[test]
fn a_renamed_column_can_be_ignored_under_either_name() {
    let rename = Rule::Rename { old: "mail".into(), new: "contact".into() };
    for name in ["mail", "contact"] {
        let desk = Desk::new();
        import(&desk, "id,mail\na,SECRET\n", std::slice::from_ref(&rename));
        let export = desk.csv();
        import(&desk, "id,mail\na,SECRET\n", &[ignore(name)]);
        desk.import(&export);
        assert_eq!(desk.csv(), "id\na\n");
    }
}

#[test]
fn no_release_shows_a_new_cell_of_an_ignored_column() {
    let keep_a_cell: [fn(&Desk); 2] = [
        |desk| {
            desk.import("id,n,mail\na,1,x\nb,2,SECRET\n");
            desk.import_with("id,n,mail\na,5,x\n", |it| {
                it.patch = true;
                it.read.shaping.extend([ignore("mail")]);
            });
        },
        |desk| {
            desk.import("id,n,mail\na,1,x\nb,2,SECRET\n");
            import(desk, "id,n,mail\na,1,x\nb,2,SECRET\n", &[ignore("mail")]);
            assert!(desk.revert("HEAD"));
        },
    ];
    for (case, keep) in keep_a_cell.into_iter().enumerate() {
        for was_released in [false, true] {
            let desk = Desk::new();
            desk.import("id,n,mail\na,1,x\n");
            was_released.then(|| desk.publish());
            keep(&desk);
            let refused = publish(&desk.repo, desk.site.clone());
            assert!(matches!(refused, Err(Error::IgnoredColumns { .. })), "{case}");
            desk.import("id,n,mail\na,5,x\nb,2,SECRET\n");
            desk.publish();
            assert!(!has(&desk.site, "SECRET"), "{case}");
        }
    }
}

#[test]
fn cells_that_are_on_the_site_already_do_not_hold_a_release_back() {
    let desk = Desk::new();
    desk.import("id,n,mail\na,1,x\n");
    desk.publish();
    let edited = desk.import_with("id,n,mail\na,2,y\n", |it| {
        it.patch = true;
        it.read.shaping.extend([ignore("mail")]);
    });
    assert!(edited.notes.concat().contains("still have \"mail\""));
    assert!(desk.publish().release.is_some());
}

#[test]
fn a_remembered_rule_refuses_a_source_that_it_no_longer_fits() {
    let desk = Desk::new();
    import(&desk, "id,n\na,1\nb,2\nTotal,3\n", &[Rule::Footer(1)]);
    assert!(matches!(desk.try_import("id,n\na,1\nb,2\n", |_| {}), Err(Error::Refused(_))));
    import(&desk, "id,n\na,1\nb,2\n", &[Rule::Footer(0)]);

    desk.import(r#"{"items":[{"id":"a","n":1}],"errors":[]}"#);
    let failure = desk.try_import(r#"{"items":[],"errors":[{"id":"busy"}]}"#, |_| {});
    assert!(failure.is_err() && desk.csv() == "id,n\na,1\n");
}
