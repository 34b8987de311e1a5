//! Names, types, and what a query may and may not read.

use std::sync::Arc;

use attestory_formats::arrow::types::DataType;
use attestory_repo::{Cancel, CloneOptions, ErrorKind, Location, MergeOptions, Repo};
use attestory_sql::{ArrowResults, query};
use attestory_store::storage::Memory;
use attestory_tree::Schema;
use serde_json::json;

use crate::desk::{Desk, Lines, author, try_rows};

#[test]
fn values_keep_their_types() {
    let desk = Desk::with(
        r#"[{"id":"a","ok":true,"x":2,"tags":["p"],"any":1,"big":1e21},{"id":"b","x":0.5,"any":"1","ok":null}]"#,
    );
    assert_eq!(
        desk.rows("select * from t"),
        r#"id|ok|x|tags|any|big "a"|true|2|["p"]|1|1e+21 "b"|null|0.5|null|"1"|null"#
    );
    assert_eq!(
        desk.rows("select x / 4 a, tags ->> 0 a, ok + 1 a from t where ok"),
        r#"a|a:2|a:3 0.5|"p"|2"#
    );
    let mut table = ArrowResults::default();
    query(
        &desk.repo.view().unwrap(),
        "HEAD",
        "select ok, x, any, 9007199254740993 from t",
        &mut table,
    )
    .unwrap();
    let batch = table.batches().next().unwrap().unwrap();
    let types = Vec::from_iter(batch.columns().iter().map(|it| it.data_type().clone()));
    assert_eq!(types, [DataType::Boolean, DataType::Float64, DataType::Utf8, DataType::Int64]);
    assert!(format!("{batch:?}").contains("9007199254740993"));
}

#[test]
fn any_name_can_be_queried_and_none_is_taken_for_another() {
    let desk = Desk::with(r#"[{"id":"a","Name":1,"name":2,"_id":3,"a \"b\"":4,"":5}]"#);
    for slug in ["Work", "work", "_log", "a@b", "json_each", "sqlite_x", "select"] {
        desk.import(slug, &format!("id\n{slug}\n"));
    }
    assert_eq!(desk.rows("select * from t"), r#"id|Name|name|_id|a "b"| "a"|1|2|3|4|5"#);
    assert_eq!(desk.rows(r#"select "name:2" x, "_id:1" y, _id from t"#), r#"x|y|_id 2|3|"a""#);
    assert!(desk.refusal("select name from t").contains(r#""Name:1" or "name:2""#));
    assert!(desk.refusal("select * from work").contains(r#""Work:1" or "work:2""#));
    for (name, id) in [
        ("work:2", "work"),
        ("Work:1@HEAD", "Work"),
        ("_log:1", "_log"),
        ("a@b", "a@b"),
        ("a@b@HEAD", "a@b"),
        ("json_each", "json_each"),
        ("sqlite_x", "sqlite_x"),
        ("select", "select"),
    ] {
        assert_eq!(desk.rows(&format!("select * from \"{name}\"")), format!("id \"{id}\""));
    }
}

#[test]
fn an_unknown_name_gets_its_nearest_spelling() {
    let desk = Desk::new();
    desk.import("airports", "icao,country\nKJFK,US\n");
    for (sql, expected) in [
        ("select * from airprts", "did you mean airports?"),
        ("select * from \"airprts@HEAD\"", "did you mean airports?"),
        ("select a.contry from airports a", "did you mean country?"),
        ("select \"contry\" from airports", "did you mean country?"),
        ("update airports set contry = 1", "did you mean country?"),
        ("insert into airports(contry) values (1)", "did you mean country?"),
        ("select * from \"airports@nowhere\"", "is called nowhere"),
    ] {
        assert!(desk.refusal(sql).contains(expected), "{}", desk.refusal(sql));
    }
}

#[test]
fn a_schema_that_was_set_hides_no_column_and_any_data_is_a_table() {
    let lines = |data: &str| format!(r#"{{"id":"a","type":"t","data":{data}}}"#);
    let desk = Desk::with(&lines(r#"{"n":1}"#));
    desk.repo
        .set_schema(
            "t",
            &Schema::new(json!({"properties": {"n": {"type": "integer"}}})).unwrap(),
            &author(),
        )
        .unwrap();
    desk.import("t", &lines(r#"{"n":1,"more":true}"#));
    assert_eq!(desk.rows("select * from t"), "n|more 1|true");
    assert_eq!(desk.rows("select more from t"), "more true");
    assert_eq!(desk.rows("select new_more from \"t@HEAD~..HEAD\""), "new_more true");
    assert_eq!(desk.rows("select more from \"t@*\""), "more null true");
    let plain = Desk::with(&lines("[1]"));
    assert_eq!(plain.rows("select _id, data ->> 0 x from t"), r#"_id|x "a"|1"#);
}

#[test]
fn a_history_follows_renames_along_one_side_of_a_merge() {
    let desk = Desk::with("id,n,m\na,1,1\nb,1,1\n");
    desk.repo.create_branch("other", "HEAD").unwrap();
    desk.repo.rename_columns("t", &[("n".into(), "count".into())], &author()).unwrap();
    desk.run("update t set m = 2 where id = 'a'").unwrap();
    desk.publish().unwrap();
    desk.repo.switch("other").unwrap();
    desk.run("update t set n = 3").unwrap();
    desk.repo.switch("main").unwrap();
    assert_eq!(
        desk.rows(r#"select _id, old_n, new_n from "t@main...other""#),
        r#"_id|old_n|new_n "a"|1|3 "b"|1|3"#
    );
    desk.repo.merge("other", &MergeOptions::default(), &author()).unwrap();
    let history = desk.rows(r#"select _id, count, m from "t@*" order by 1, 2, 3"#);
    assert_eq!(history, r#"_id|count|m "a"|1|1 "a"|1|2 "a"|3|2 "b"|1|1 "b"|3|1"#);
    assert_eq!(
        desk.rows(
            r#"select count(*) n from "t@*" join _log on _log.id = _commit where author = 'Tester'"#
        ),
        "n 3"
    );
}

#[test]
fn no_query_gives_what_is_withheld_and_no_public_one_what_is_private() {
    let desk = Desk::with("id,v\na,GONE\nb,HIDDEN\nc,1\n");
    desk.hide("t", "b");
    desk.publish().unwrap();
    desk.import("t", "id,v\na,GONE\nb,HIDDEN 2\nc,2\n");
    desk.withhold("t", "a");
    desk.publish().unwrap();
    let all = r#"select * from t; select * from "t@*"; select * from "t@v1.0.0"; select * from "t@v1.0.0..HEAD"; select * from _log"#;
    let mut lines = Lines::default();
    let notes = query(&desk.repo.view().unwrap(), "HEAD", all, &mut lines).unwrap().notes;
    assert!(lines.0.concat().contains("HIDDEN 2") && !lines.0.concat().contains("GONE"));
    assert_eq!(notes, ["left out the withheld records of t"]);
    let on_site = try_rows(&desk.site(), all).unwrap().concat();
    assert!(on_site.contains("v1.1.0") && !on_site.contains("HIDDEN") && !on_site.contains("GONE"));
    assert_eq!(
        try_rows(&desk.repo.view().unwrap().public_only(), "select id from t").unwrap(),
        ["id", "\"c\""]
    );
    assert!(
        try_rows(&desk.site(), "delete from t").unwrap_err().to_string().contains("can only read")
    );
}

#[test]
fn nothing_but_the_data_set_can_be_reached() {
    let (desk, folder) = (Desk::with("id\na\n"), tempfile::tempdir().unwrap());
    let file = folder.path().join("made.db");
    for sql in [
        &format!("attach '{}' as other", file.display()),
        &format!("vacuum into '{}'", file.display()),
        "select load_extension('x')",
        "pragma temp_store_directory = '.'",
        "create table u(a)",
        "create temp view v as select 1",
        "drop table t",
        "begin",
        "delete from _log",
        "update \"t@HEAD\" set id = 1",
        "select ?",
    ] {
        desk.refusal(sql);
    }
    assert!(!file.exists());
    assert_eq!(
        desk.rows(
            "-- a comment;\n select ';' a; ; select name from pragma_table_info('t') /* ; */"
        ),
        r#"a ";" name "id""#
    );
}

#[test]
fn an_endless_query_can_be_cancelled() {
    let cancel = Cancel::default();
    let view = Desk::with("id\na\n").repo.view().unwrap().with_cancel(&cancel);
    let endless = std::thread::spawn(move || {
        try_rows(
            &view,
            "with recursive c(n) as (select 1 union all select n + 1 from c) select max(n) from c",
        )
    });
    std::thread::sleep(std::time::Duration::from_millis(50));
    cancel.cancel();
    assert_eq!(endless.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_shallow_clone_has_the_changes_between_the_versions_that_it_holds() {
    let (desk, mut options) = (Desk::with("id,n\na,1\nb,1\n"), CloneOptions::default());
    desk.publish().unwrap();
    for sql in [
        "update t set n = 2 where id = 'a'",
        "update t set n = 3 where id = 'a'",
        "delete from t where id = 'b'",
    ] {
        desk.run(sql).unwrap();
    }
    let (remote, clone) = (
        Location::Storage(Arc::new(Memory::default())),
        Repo::in_storage(Arc::new(Memory::default())),
    );
    desk.repo.push(&remote, &Default::default()).unwrap();
    options.depth = Some(1);
    clone.become_clone(&remote, &options).unwrap();
    let history =
        try_rows(&clone.view().unwrap(), "select _id || _change || n x from [t@*]").unwrap();
    assert_eq!(history.join(" "), r#"x "aadded1" "badded1" "achanged3" "bremoved1""#);
}

#[test]
fn a_statement_ends_only_at_a_semicolon_of_its_own() {
    for (text, expected) in [
        ("select 1;", true),
        ("-- a\n", true),
        ("a; -- b", true),
        ("select ';", false),
        ("a /* ; */", false),
        ("a; /*", false),
        ("[;] `;` \";\"", false),
    ] {
        assert_eq!(attestory_sql::is_complete(text), expected, "{text}");
    }
}
