//! Checks, and the gate in a publish.

use std::sync::Arc;
use std::time::Duration;

use attestory_repo::{Check, CloneOptions, Error, Location, MergeOptions, Repo};
use attestory_sql::Checks;
use attestory_store::storage::Memory;

use crate::desk::{Desk, author, try_rows};

const TREES: &str = "id,n,kind\na,1,ash\nb,2,ash\nc,3,elm\nd,4,\n";

fn checked(check: &Check) -> Desk {
    let desk = Desk::with(TREES);
    desk.import("kinds", "id\nash\nelm\n");
    desk.repo.add_check("sound", check, &author()).unwrap();
    desk.publish().unwrap();
    desk
}

fn references() -> Check {
    Check::References { child: "t".into(), column: "kind".into(), parent: "kinds".into() }
}

#[test]
fn a_failed_check_names_its_rows_and_leaves_the_site_as_it_was() {
    let cases = [
        (
            Check::MaxRemoved { basis_points: 2500, slug: None },
            "id,n,kind\na,1,ash\nb,2,ash\n",
            r#"{"_id":"c","id":"c","kind":"elm","n":3}"#,
        ),
        (
            Check::KeepColumns { slug: Some("t".into()) },
            "id,n\na,1\n",
            r#"{"column":"kind","type":"t"}"#,
        ),
        (references(), "id,n,kind\na,1,oak\n", r#"{"_id":"a","kind":"oak"}"#),
        (
            Check::Sql(r#"select _id from "t@latest..HEAD" where new_n < old_n"#.into()),
            "id,n,kind\nb,1,ash\n",
            r#"{"_id":"b"}"#,
        ),
        (Check::Sql("select id from t where kind = 'yew'".into()), "id,n\na,1\n", "no column kind"),
    ];
    for (check, bad, expected) in cases {
        let desk = checked(&check);
        desk.import("t", &TREES.replace("d,4,\n", ""));
        desk.publish().unwrap();
        desk.import("t", bad);
        let before = desk.site.files().clone();
        let error = desk.publish().unwrap_err();
        assert!(
            matches!(error, Error::ChecksFailed { .. }) && error.to_string().contains(expected),
            "{error}"
        );
        assert!(
            *desk.site.files() == before && desk.repo.run_checks().unwrap()[0].offence.is_some()
        );
        assert!(desk.publish_with(|it| it.skip_checks = true).unwrap().release.is_some());
    }
}

#[test]
fn each_release_of_a_series_is_checked_against_the_one_before() {
    let desk = checked(&Check::MaxRemoved { basis_points: 0, slug: None });
    desk.import("t", "id,n,kind\na,1,ash\n");
    desk.import("t", &TREES.replace('4', "5"));
    let published = desk.publish_with(|it| it.each = true).unwrap();
    assert!(published.earlier.is_empty() && published.notes[0].contains("passed over"));

    desk.import("t", &TREES.replace('4', "6"));
    desk.import("t", "id,n,kind\na,1,ash\n");
    let error = desk.publish_with(|it| it.each = true).unwrap_err();
    assert!(error.to_string().contains("up to v1.2.0, but not the newest"), "{error}");
    assert_eq!(try_rows(&desk.site(), "select max(n) n from t").unwrap(), ["n", "6"]);
}

#[test]
fn an_erasure_goes_out_whatever_fails_and_breaks_no_reference() {
    let desk = checked(&references());
    desk.withhold("kinds", "elm");
    assert_eq!(desk.repo.run_checks().unwrap()[0].offence, None);
    desk.run("update t set kind = 'oak' where id = 'a'").unwrap();
    assert!(matches!(desk.publish(), Err(Error::ChecksFailed { erased: 1, .. })));
    assert_eq!(
        try_rows(&desk.site(), "select id from kinds union all select max(kind) from t").unwrap(),
        ["id", "\"ash\"", "\"elm\""]
    );
}

#[test]
fn before_a_type_is_released_its_last_release_is_empty() {
    let desk = Desk::with(TREES);
    let add = |query: &str| {
        desk.repo.add_check("x", &Check::Sql(query.into()), &author()).map(|it| it.notes.len())
    };
    assert_eq!(add("select * from [t@latest] where n > 0").unwrap(), 0);
    assert_eq!(add("select * from t; select * from [t@latest..HEAD] where 0").unwrap(), 1);
    assert!(add("select m from [t@latest]").is_err() && add("select * from [t@latests]").is_err());
}

#[test]
fn removing_a_withheld_record_or_renaming_a_reference_fails_no_check() {
    let desk = checked(&Check::MaxRemoved { basis_points: 0, slug: None });
    desk.repo.add_check("kinds", &references(), &author()).unwrap();
    desk.withhold("t", "d");
    desk.import("t", &TREES.replace("d,4,\n", ""));
    desk.repo.rename_columns("t", &[("kind".into(), "sort".into())], &author()).unwrap();
    desk.run("update t set sort = '' where id = 'a'").unwrap();
    desk.publish().unwrap();
}

#[test]
fn a_check_sees_nothing_private() {
    let desk = checked(&Check::Sql("select * from t where n > 100".into()));
    desk.run("insert into t(id, n, _private) values ('z', 101, true)").unwrap();
    desk.publish().unwrap();
}

#[test]
fn a_check_can_only_read_and_only_so_much() {
    let (desk, mut checks) = (Desk::with(TREES), Checks::default());
    checks.time_limit = Duration::from_millis(1500);
    let repo = desk.repo.clone().with_check_runner(Arc::new(checks));
    let wide = vec!["zeroblob(16000000) || ''"; 40].join(", ");
    for (query, expected) in [
        ("delete from t", "can only read"),
        ("attach ':memory:' as other", "only SELECT"),
        ("-- nothing", "no query"),
        (
            "with recursive c(n) as (select 1 union all select n + 1 from c) select max(n) from c",
            "more time",
        ),
        ("select length(randomblob(1000000000))", "more memory"),
        (&format!("select {wide}"), "more memory"),
    ] {
        let error =
            repo.add_check("x", &Check::Sql(query.into()), &author()).map(drop).unwrap_err();
        assert!(error.to_string().contains(expected), "{query}: {error}");
    }
}

#[test]
fn checks_travel_and_merge_and_no_program_publishes_past_them_unawares() {
    let desk = checked(&references());
    desk.repo.create_branch("other", "HEAD").unwrap();
    desk.repo.remove_check("sound", &author()).unwrap();
    desk.repo.switch("other").unwrap();
    desk.repo.add_check("SECRET", &Check::KeepColumns { slug: None }, &author()).unwrap();
    desk.repo.switch("main").unwrap();
    desk.repo.merge("other", &MergeOptions::default(), &author()).unwrap();
    let remote = Location::Storage(Arc::new(Memory::default()));
    desk.repo.push(&remote, &Default::default()).unwrap();

    let repo =
        Repo::in_storage(Arc::new(Memory::default())).with_signer(desk.repo.signer().unwrap());
    repo.become_clone(&remote, &CloneOptions::default()).unwrap();
    assert_eq!(Vec::from_iter(repo.view().unwrap().head().unwrap().checks().keys()), ["SECRET"]);
    let clone = Desk { repo, site: desk.site.clone() };
    clone.run("update t set n = 0").unwrap();
    assert!(clone.publish().unwrap_err().to_string().contains("runner"));
    assert!(desk.site().head().unwrap().checks().is_empty());
}
