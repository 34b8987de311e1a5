//! INSERT, UPDATE and DELETE.

use attestory_formats::Key;
use attestory_sql::{ExecuteOptions, execute, set};
use attestory_tree::Schema;
use fastrand::Rng;
use serde_json::json;

use crate::desk::{Desk, Lines, author};

const TREES: &str = "id,n,name\na,1,Ash\nb,2,Beech\nc,3,Cedar\n";

#[test]
fn random_scripts_do_what_they_do_to_a_plain_table() {
    for seed in 0..12 {
        let (mut rng, desk) = (Rng::with_seed(seed), Desk::with("id,n\nk0,0\nk1,1\nk2,2\n"));
        let plain = rusqlite::Connection::open_in_memory().unwrap();
        plain.execute_batch("create table t(id text primary key, n integer); insert into t values ('k0', 0), ('k1', 1), ('k2', 2)").unwrap();
        for _ in 0..8 {
            let statement = |_| {
                let [a, b, n] = [0; 3].map(|_| rng.u8(..8));
                match rng.u8(..7) {
                    0 => format!("insert into t values ('k{a}', {n});"),
                    1 => format!("insert or replace into t values ('k{a}', {n}), ('k{b}', null);"),
                    2 => format!(
                        "insert or ignore into t select 'k' || n, {n} from t where n >= {a};"
                    ),
                    3 => format!("update t set n = n + {n} where id >= 'k{a}';"),
                    4 => format!("update t set id = 'k{a}' where id = 'k{b}';"),
                    5 => format!(
                        "update t set n = o.n from (select max(n) n from t) o where t.id = 'k{a}';"
                    ),
                    _ => format!("delete from t where n = {n} or id = 'k{a}';"),
                }
            };
            let script = String::from_iter((0..3).map(statement));
            let is_done = plain.execute_batch(&format!("begin; {script}")).is_ok();
            plain.execute_batch(if is_done { "commit" } else { "rollback" }).unwrap();
            assert_eq!(desk.run(&script).is_ok(), is_done, "{script}");
            let all = "select coalesce(group_concat(id || ':' || quote(n), ',' order by id), '') x from t";
            let expected: String = plain.query_one(all, (), |row| row.get(0)).unwrap();
            assert_eq!(desk.rows(all), format!("x \"{expected}\""), "{script}");
        }
        assert_eq!(desk.repo.fsck().unwrap().problems, [""; 0]);
    }
}

#[test]
fn a_script_makes_one_commit_whose_version_is_that_of_an_import() {
    let (desk, mut options) = (Desk::with(TREES), ExecuteOptions::default());
    let script = "update t set n = 1.5 where id = 'a'; delete from t where n = 2; insert into t values ('d', '4', 5)";
    options.dry_run = true;
    let dry = execute(&desk.repo, script, &options, &author(), &mut Lines::default())
        .unwrap()
        .edited
        .unwrap();
    assert_eq!(
        (dry.commit, dry.stats["t"].to_string()),
        (None, "1 added, 1 removed, 1 changed".into())
    );
    let edited = desk.run(script).unwrap().edited.unwrap();
    assert_eq!(desk.rows("select message from _log"), r#"message "Edit t" "Import t.txt""#);
    let imported =
        Desk::with("id,n,name\na,1.5,Ash\nc,3,Cedar\nd,4,5\n").repo.view().unwrap().head().unwrap();
    assert_eq!(edited.diff.versions()[1].hash(), imported.version.hash());
    assert_eq!(desk.run("update t set n = n").unwrap().edited.unwrap().commit, None);
}

#[test]
fn cells_keep_their_types_and_those_that_are_not_set_keep_their_bytes() {
    let row = r#"{"any":true,"big":1e+21,"id":"a","nil":null,"ok":true,"tags":["p"],"text":"[1]"}"#;
    let desk = Desk::with(&format!("[{row},{}]", r#"{"id":"b","any":1}"#));
    desk.run("update t set ok = not ok, tags = json_insert(tags, '$[#]', 'q'), text = '[2]' where id = 'a'").unwrap();
    assert_eq!(
        desk.data("a"),
        row.replace(r#""ok":true"#, r#""ok":false"#)
            .replace(r#"["p"]"#, r#"["p","q"]"#)
            .replace("[1]", "[2]")
    );
    let cells =
        [("ok", "true"), ("tags", r#"[ "r" ]"#), ("big", "7"), ("text", "it's"), ("any", "")]
            .map(|(name, text)| (name.into(), text.into()));
    set(&desk.repo, "t", "b", &cells, &ExecuteOptions::default(), &author()).unwrap();
    assert_eq!(desk.data("b"), r#"{"big":7,"id":"b","ok":true,"tags":["r"],"text":"it's"}"#);
    assert!(set(&desk.repo, "t", "z", &cells, &ExecuteOptions::default(), &author()).is_err());
}

#[test]
fn set_reads_a_text_as_a_file_would_be_read() {
    let desk = Desk::with("id,n,flag,code,name\na,,,,Ash\n");
    let cells = [("n", "5"), ("flag", "TRUE"), ("code", "007"), ("name", "5")]
        .map(|(name, text)| (name.into(), text.into()));
    set(&desk.repo, "t", "a", &cells, &ExecuteOptions::default(), &author()).unwrap();
    assert_eq!(desk.data("a"), r#"{"code":"007","flag":true,"id":"a","n":5,"name":"5"}"#);
}

#[test]
fn a_row_that_another_has_replaced_is_not_updated() {
    let desk = Desk::with("id,name\n1,a\n2,b\n3,c\n");
    desk.run("update or replace t set id = id + 1").unwrap();
    assert_eq!(desk.rows("select * from t"), r#"id|name 2|"a" 4|"c""#);
}

#[test]
fn a_refused_statement_changes_nothing_and_names_its_record() {
    let desk = Desk::with(TREES);
    for (sql, expected) in [
        ("update t set n = 'many' where id = 'b'", r#"t "b""#),
        ("update t set n = 0; insert into t(id) values ('a')", "already"),
        ("insert into t(n) values (1)", "the key has no value"),
        ("update t set _id = 'z' where id = 'a'", "_id cannot be"),
        ("update t set n = 9223372036854775807 + 1", "2^53"),
        ("update t set n = 0.12345678901234567890123", "would round"),
        ("update t set name = x'00'", "blob"),
    ] {
        assert!(desk.refusal(sql).contains(expected), "{}", desk.refusal(sql));
    }
    desk.repo
        .set_schema(
            "t",
            &Schema::new(json!({"properties": {"n": {"maximum": 3}}})).unwrap(),
            &author(),
        )
        .unwrap();
    assert!(desk.refusal("update t set n = n + 1").contains(r#"t "c""#));
}

#[test]
fn what_is_private_stays_so_under_any_id_until_a_statement_says_otherwise() {
    let public = |desk: &Desk| desk.rows("select group_concat(id) ids from t where not _private");
    for script in [
        "update t set id = 'z', n = 9 where id = 'b'",
        "insert into t(id, n, _private) select id || 'z', n, _private from t where id = 'b'",
        "update t set n = n + 1",
        "delete from t where id = 'b'; insert into t values ('b', 2, 'Beech')",
        "insert or replace into t values ('b', 2, 'Birch')",
        "insert into t(id, _private) values ('z', true); update t set n = 1",
    ] {
        let desk = Desk::with(TREES);
        desk.hide("t", "b");
        desk.run(script).unwrap();
        assert_eq!(public(&desk), r#"ids "a,c""#, "{script}");
    }
    let desk = Desk::with(TREES);
    desk.hide("t", "b");
    for copy in [
        "insert into t select id || 'z', n, name from t where id = 'b'",
        "insert into t select 'z', n, name from [t@HEAD~] where id = 'b'",
        "insert into t values ('z', (select max(n) from t), 'Zelkova')",
        "update t set n = (select max(n) from t) where id = 'a'",
        "update t set n = other.n from t as other where t.id = 'a' and other.id = 'b'",
    ] {
        assert!(matches!(desk.run(copy), Err(attestory_repo::Error::PrivateToPublic(_))), "{copy}");
    }
    desk.run("update t set n = (select max(n) from t), _private = false where id = 'a'").unwrap();
    desk.run("update t set _private = not _private where id < 'c'; insert into t(id) values ('d')")
        .unwrap();
    assert_eq!(public(&desk), r#"ids "b,c,d""#);
}

#[test]
fn what_is_withheld_stays_so() {
    let desk = Desk::with(TREES);
    desk.withhold("t", "a");
    for edit in [
        "insert into t values ('a', 1, 'Ash')",
        "insert into t(id, name, _private) values ('a', 'Other', false)",
        "update t set id = 'a' where id = 'b'",
    ] {
        let error = desk.run(edit).err();
        assert!(
            matches!(error, Some(attestory_repo::Error::WithheldId { .. })),
            "{edit}: {error:?}"
        );
    }
    assert_eq!(desk.rows("select group_concat(id) ids from t"), r#"ids "b,c""#);
}

#[test]
fn rows_with_no_key_or_with_given_ids_can_be_edited() {
    let desk = Desk::new();
    desk.import_keyed("t", Some(Key::Keyless), "w,n\nx,1\nx,1\ny,2\n");
    desk.run("insert into t values ('x', 1); update t set n = 1, w = 'x' where w = 'y'").unwrap();
    let imported = Desk::new();
    imported.import_keyed("t", Some(Key::Keyless), "w,n\nx,1\nx,1\nx,1\nx,1\n");
    assert_eq!(desk.rows("select _id, * from t"), imported.rows("select _id, * from t"));

    let desk = Desk::with(r#"{"id":"a","type":"t","data":{"n":1}}"#);
    assert!(desk.refusal("insert into t values (2)").contains("_id"));
    desk.run("insert into t(_id, n) values ('b', 2); update t set _id = 'c' where n = 1").unwrap();
    assert_eq!(desk.rows("select _id, n from t"), r#"_id|n "b"|2 "c"|1"#);
}

/// SQLite says what these mistakes are only in words, which a new version of it could change.
#[test]
fn each_mistake_that_sqlite_only_describes_gets_its_hint() {
    let desk = Desk::with(TREES);
    for (sql, expected) in [
        ("select * from tt", "there is no table tt"),
        ("select nme from t", "there is no column nme"),
        ("insert into t (id, nme) values ('d', 1)", "there is no column nme"),
        (r#"select * from t where name = "Ash""#, "text goes in single quotes"),
        ("select * from t@HEAD", "in double quotes"),
        ("alter table t add column x", "renamed and dropped outside SQL"),
        ("insert into t (id) values ('a') on conflict do nothing", "INSERT OR REPLACE"),
    ] {
        let refusal = desk.refusal(sql);
        assert!(refusal.contains(expected), "{sql}: {refusal}");
    }
}
