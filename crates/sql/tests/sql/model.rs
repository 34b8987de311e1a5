//! Queries over versions, changes and history, against the same rows in plain SQLite tables.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::Key;
use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};

use crate::desk::{Desk, try_rows};

const COLUMNS: [&str; 5] = ["k", "j", "n", "x", "s"];
const RELEASES: usize = 4;

/// Each table is in braces. A query with no `order by` is compared as a set of rows.
const QUERIES: &[&str] = &[
    "select * from {t}",
    "select _id from {t} order by _id",
    "select k, j from {t} order by k, j desc",
    "select * from {t} where _id = (select max(_id) from {t})",
    "select * from {t} where k = $K",
    "select * from {t} where k = '$K' and j = $J",
    "select * from {t} where k = $K.0 and j = '$J'",
    "select * from {t} where k in ($K, 7, 'k7', '007', null)",
    "select _id from {t} where k in (select n from {t@v1.0.0} where j = $J)",
    "select _id from {t} where k in (select n from {t} where k = $K union select 7 union select '7')",
    "select _id from {t} where k in (7, 8, 9) and j in (0, 1) order by _id",
    "select _id from {t} where (k, j) in (select k, j from {t@v1.0.0} where n = $J)",
    "select count(*) from {t} a where exists (select 1 from {t} b where b.n in (a.j, a.x) and b.j = 1)",
    "select * from {t} where k > '$K' and k <= '9'",
    "select * from {t} where k < $K or n = $J or s is null",
    "select * from {t} where _id glob '1*' and _id >= '12'",
    "select * from {t} where s = 'AB' collate nocase",
    "select * from {t} where k = x'37'",
    "select n, count(*), sum(x), max(s), sum(x / 2) from {t} group by n",
    "select count(*), sum(a.n * b.x) from {t} a join {t@v1.0.0} b on a.k = b.k and a.j = b.j",
    "select count(*), sum(a.j * b.j) from {t} a join {t@v1.1.0} b on a.n = b.k",
    "select count(*), sum(a.j * b.j) from {t} a join {t} b on a.s = b.n and b.j = $J",
    "select count(*), sum(b.j) from {t} a left join {t} b on a.x = b.n and a.j = b.j where a.n = $J",
    "select count(*) from {t} a join {t} b on a.s = b.s collate nocase and a.n is b.n where a.j = 1",
    "select count(*) from {t} a full join {t@v1.0.0} b on a._id = b._id",
    "select count(*) from {t} a, {t} b where a.n = 3 and a.j = 1 and b.n < a.n",
    "select _id from {t} a where not exists (select 1 from {t@v1.0.0} b where b.k = a.k and b.n = a.n)",
    "select * from {t@v1.0.0..v1.3.0}",
    "select * from {t@v1.2.0..v1.1.0} where _id >= '3' and _id <= '[7'",
    "select _change, count(*), sum(new_n - old_n) from {t@v1.0.0..v1.3.0} join {t} using (_id) group by 1",
    "select _id, _change, _semver, k, j, n, x, s from {t@*}",
    "select _semver, n from {t@*} where _id = (select min(_id) from {t@v1.0.0..v1.3.0}) or k = $K",
    "select count(*) from {t@*} a join {t@*} b on a._id = b._id and a._semver < b._semver",
];

type Rows = BTreeMap<String, Value>;

fn random_row(rng: &mut Rng, key: &[&str], is_text: bool, span: u32) -> (String, Value) {
    let k = rng.u32(..span);
    let k = match (is_text, rng.u8(..8)) {
        (false, _) => json!(k),
        (true, 0) => json!(format!("00{k}")),
        (true, 1) => json!(format!("k{k}")),
        (true, _) => json!(k.to_string()),
    };
    let mut row = json!({"k": k, "j": rng.u8(..4), "x": f64::from(rng.u8(..40)) / 2.0});
    if rng.u8(..9) > 0 {
        row["n"] = rng.i8(-1..30).into();
    }
    row["s"] = json!(
        rng.choice([None, Some("ab"), Some("AB"), Some("7"), Some("07"), Some("7.0"), Some("é\"")])
            .unwrap()
    );
    let id = match key {
        [_] => row["k"].as_str().map_or(row["k"].to_string(), String::from),
        _ => json!([row["k"], row["j"]]).to_string(),
    };
    (id, row)
}

struct Plain {
    connection: Connection,
    key_type: &'static str,
}

impl Plain {
    /// Each row has the values of `leading`, and then a record for each prefix.
    fn load(&self, name: &str, leading: &[&str], prefixes: &[&str], rows: Vec<Value>) {
        let mut columns = Vec::from_iter(
            leading.iter().enumerate().map(|(at, it)| (format!("{it} TEXT"), format!("$[{at}]"))),
        );
        for (column, kind) in
            COLUMNS.into_iter().zip([self.key_type, "INTEGER", "INTEGER", "REAL", "TEXT"])
        {
            for (at, prefix) in prefixes.iter().enumerate() {
                columns.push((
                    format!("{prefix}{column} {kind}"),
                    format!("$[{}].{column}", leading.len() + at),
                ));
            }
        }
        let (declared, paths): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|(it, path)| (it, format!("value ->> '{path}'"))).unzip();
        self.connection
            .execute(&format!("create table \"{name}\"({})", declared.join(", ")), ())
            .unwrap();
        let fill = format!("insert into \"{name}\" select {} from json_each(?)", paths.join(", "));
        self.connection.execute(&fill, [json!(rows).to_string()]).unwrap();
    }

    fn rows(&self, sql: &str) -> Vec<String> {
        let mut statement = self.connection.prepare(sql).unwrap();
        let count = statement.column_count();
        let text = |value: ValueRef<'_>| match value {
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => number.to_string(),
            other => json!(other.as_str().ok()).to_string(),
        };
        let line = |row: &rusqlite::Row<'_>| {
            Ok(Vec::from_iter((0..count).map(|at| text(row.get_ref_unwrap(at)))).join("|"))
        };
        statement.query_map((), line).unwrap().map(Result::unwrap).collect()
    }
}

/// The id, the kind of change, and the old and new row of each record that differs.
fn changes<'a>(
    old: &'a Rows,
    new: &'a Rows,
) -> impl Iterator<Item = (&'a String, &'static str, [Option<&'a Value>; 2])> {
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(|id| {
        let sides = [old.get(id), new.get(id)];
        let change = match sides {
            [None, _] => "added",
            [_, None] => "removed",
            _ => "changed",
        };
        (sides[0] != sides[1]).then_some((id, change, sides))
    })
}

#[test]
fn every_query_gives_what_plain_tables_do() {
    for seed in 0..8 {
        let (mut rng, desk) = (Rng::with_seed(seed), Desk::new());
        let (key, is_text) = (if seed % 2 == 0 { &["k"][..] } else { &["k", "j"] }, seed % 4 < 2);
        // The large ones have several leaves.
        let count = if seed < 2 { 2500 } else { 150 };
        let mut versions = vec![Rows::new()];
        for release in 0..RELEASES {
            let mut rows = versions[release].clone();
            rows.retain(|_, _| rng.u8(..20) > 0);
            let fresh = if release == 0 { count } else { count / 10 };
            rows.extend((0..fresh).map(|_| random_row(&mut rng, key, is_text, count)));
            let line = |row: &Value| {
                format!(
                    "{{{}}}\n",
                    Vec::from_iter(
                        COLUMNS.iter().filter_map(|it| Some(format!("\"{it}\":{}", row.get(it)?)))
                    )
                    .join(",")
                )
            };
            let mut lines = Vec::from_iter(rows.values().map(line));
            // The columns take the order of the first row.
            lines.sort_by_key(|line| !line.contains("\"n\""));
            desk.import_keyed(
                "t",
                Some(Key::Columns(key.iter().map(|&it| it.into()).collect())),
                &lines.concat(),
            );
            desk.publish().unwrap();
            versions.push(rows);
        }

        let plain = Plain {
            connection: Connection::open_in_memory().unwrap(),
            key_type: if is_text { "TEXT" } else { "INTEGER" },
        };
        for (name, version) in [("t", RELEASES), ("t@v1.0.0", 1), ("t@v1.1.0", 2)] {
            plain.load(
                name,
                &["_id"],
                &[""],
                versions[version].iter().map(|it| json!(it)).collect(),
            );
        }
        for (old, new) in [(0, 3), (2, 1)] {
            let rows = changes(&versions[old + 1], &versions[new + 1])
                .map(|(id, change, [old, new])| json!([id, change, old, new]));
            plain.load(
                &format!("t@v1.{old}.0..v1.{new}.0"),
                &["_id", "_change"],
                &["old_", "new_"],
                rows.collect(),
            );
        }
        let history = versions.windows(2).enumerate().flat_map(|(release, pair)| {
            changes(&pair[0], &pair[1]).map(move |(id, change, [old, new])| {
                json!([id, change, format!("v1.{release}.0"), new.or(old)])
            })
        });
        plain.load("t@*", &["_id", "_change", "_semver"], &[""], history.collect());

        let view = if seed % 3 == 0 { desk.site() } else { desk.repo.view().unwrap() };
        for query in QUERIES {
            let sql = query
                .replace("$K", &rng.u32(..count).to_string())
                .replace("$J", &rng.u8(..4).to_string());
            // A plain table cannot hide its ids from `*`.
            let for_plain =
                sql.replace("* from {t}", "k, j, n, x, s from {t}").replace(['{', '}'], "\"");
            let rows = try_rows(&view, &sql.replace(['{', '}'], "\""));
            if is_text && query.contains("k < $K") {
                assert!(matches!(rows, Err(attestory_repo::Error::TextAsNumber { .. })), "{sql}");
                continue;
            }
            let mut results = [rows.expect(&sql).split_off(1), plain.rows(&for_plain)];
            results.iter_mut().filter(|_| !sql.contains("order by")).for_each(|rows| rows.sort());
            assert_eq!(results[0], results[1], "seed {seed}: {sql}");
        }
    }
}
