//! Statements that need only a part of a table read only that, and give what a scan of all of it does.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use attestory_repo::{Location, View};
use attestory_store::storage::Faulty;

use crate::desk::{Desk, try_rows};

fn with_ids(ids: impl Iterator<Item = i64>) -> Desk {
    let rows = ids.map(|id| format!("{id},{}\n", id.rem_euclid(97)));
    let desk = Desk::with(&String::from_iter(["id,v\n".into()].into_iter().chain(rows)));
    desk.publish().unwrap();
    desk
}

/// The result on the site, and how many reads it took.
fn on_site(desk: &Desk, sql: &str) -> (String, usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let site = Faulty::new(desk.site.clone(), move |_, _: &str| {
        counter.fetch_add(1, Ordering::Relaxed);
        None
    });
    let view = View::of_site(&Location::Storage(Arc::new(site)), &Default::default()).unwrap();
    try_rows(&view, "select v from t where 0").unwrap();
    let before = count.load(Ordering::Relaxed);
    (try_rows(&view, sql).unwrap()[1..].join(" "), count.load(Ordering::Relaxed) - before)
}

#[test]
fn a_condition_on_the_key_reads_only_its_leaves() {
    let desk = with_ids(0..40_000);
    let (_, all) = on_site(&desk, "select v from t where +id = 777");
    for (sql, expected) in [
        ("select v from t where id = 777", "1"),
        ("select v from t where _id = '777'", "1"),
        ("select v from t where id in ('12', '777')", "12 1"),
        ("select count(v) from t where _id between '777' and '7775'", "7"),
        ("select count(v) from t where id between 9990 and 10010", "21"),
        ("select count(v) from t where id >= 39900", "100"),
        ("select count(v) from t where id > 40000", "0"),
        ("select min(id), max(id) from t", "0|39999"),
        (
            "select count(v) from (select 20 n union select 31000) join t on id between n and n + 2",
            "6",
        ),
    ] {
        let (rows, reads) = on_site(&desk, sql);
        assert!(rows == expected && reads < all / 2, "{sql}: {rows} in {reads} of {all}");
    }
    let (count, reads) = on_site(&desk, "select count(*) from t");
    let (_, for_one_leaf) = on_site(&desk, "select v from t where id = 777");
    assert!(count == "40000" && reads < for_one_leaf, "{count} in {reads}");
}

#[test]
fn ranges_counts_and_extremes_of_an_integer_key_agree_with_a_scan() {
    let mut rng = fastrand::Rng::with_seed(1);
    let any =
        |rng: &mut fastrand::Rng| rng.i64(-4000..9000) * 10_i64.pow(rng.u32(0..3) * rng.u32(0..6));
    let desk = with_ids(
        std::collections::BTreeSet::from_iter((0..6000).map(|_| any(&mut rng))).into_iter(),
    );
    let end = |which: &str| desk.rows(&format!("select {which}(+id) e from t"))[2..].to_owned();
    for round in 0..7 {
        match round {
            1 => drop(
                desk.run("insert into t values (900000000000000, 1), (-900000000000000, 1)")
                    .unwrap(),
            ),
            2 => drop(desk.run(&format!("delete from t where id = {}", end("max"))).unwrap()),
            3 => desk.hide("t", &end("max")),
            4 => desk.withhold("t", &end("min")),
            _ => {}
        }
        for is_released in [false, true] {
            if is_released {
                desk.publish().unwrap();
            }
            let [low, high] = [any(&mut rng), any(&mut rng)];
            for view in [desk.repo.view().unwrap(), desk.site()] {
                for query in [
                    "count(*) n from t where KEY = KEY".into(),
                    "min(KEY) a, max(KEY) b from t".into(),
                    "max(KEY) a, v from t".into(),
                    "max(KEY) a from t where v = 5".into(),
                    format!("count(*) n, sum(v) from t where KEY between {low} and {high}"),
                    format!("count(*) n, sum(v) from t where KEY > {low}.5"),
                    format!("count(*) n, sum(v) from t where KEY < {high} and v > 9"),
                    format!("count(*) n, sum(v) from t where KEY > {high} or KEY <= {low}"),
                    format!(
                        "count(*) n from (select {low} a union select null) join t on KEY between a and a + 5000"
                    ),
                ] {
                    let [planned, scanned] = [
                        query.replace(" where KEY = KEY", "").replace("KEY", "id"),
                        query.replace("KEY", "(id + 0)"),
                    ];
                    let [planned, scanned] = [planned, scanned]
                        .map(|it| try_rows(&view, &format!("select {it}")).unwrap());
                    assert_eq!(planned, scanned, "round {round}: {query}");
                }
            }
        }
    }
    assert_eq!(desk.repo.fsck().unwrap().problems, [""; 0]);
}

#[test]
fn an_update_of_cells_gives_the_version_that_one_with_a_query_does() {
    let rows = String::from_iter((0..5000).map(|n| {
        format!("{n},{},{}\n", n % 7, "x".repeat(if n % 999 == 1 { 5000 } else { n % 3 }))
    }));
    let desks = [0, 1].map(|_| Desk::with(&format!("id,v,w\n{rows}")));
    for (assignments, condition) in [
        ("v = v + 1", "1"),
        ("v = nullif(v, 3), w = w || 'y'", "id % 2"),
        ("w = null", "id in (4999, 1, 1000, 20)"),
        ("v = 2.5", "id = 7 or v = 2"),
        ("v = v", "1"),
    ] {
        for (desk, more) in desks.iter().zip(["", " and (select 1)"]) {
            desk.run(&format!("update t set {assignments} where ({condition}){more}")).unwrap();
        }
        let [plain, queried] =
            desks.each_ref().map(|it| it.repo.view().unwrap().head().unwrap().version.hash());
        assert_eq!(plain, queried, "{assignments}");
    }
    assert_eq!(desks[0].rows("select v, length(w) n from t where id = 2999"), "v|n 4|3");
}

#[test]
fn a_table_too_wide_for_sqlite_has_the_columns_that_a_statement_names() {
    let table = |first: usize| {
        let row = |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..1200).map(cell)).join(",");
        format!(
            "id,{}\na,{}\n",
            row(&|at| format!("c{at}")),
            row(&|at| (at.max(first)).to_string())
        )
    };
    let desk = Desk::with(&table(0));
    desk.import("t", &table(1));
    let changes = r#""t@HEAD~..HEAD""#;
    let statements =
        format!("select count(*) n from {changes}; select old_c0, NEW_C1199 from {changes}");
    assert_eq!(desk.rows(&statements), "n 1 old_c0|new_c1199 0|1199");
    assert!(desk.refusal(&format!("select * from {changes}")).contains("would have 2405 columns"));
}

#[test]
fn a_type_too_wide_for_sqlite_can_be_edited_by_naming_its_columns() {
    let names = Vec::from_iter((0..2100).map(|at| format!("c{at}"))).join(",");
    let desk = Desk::with(&format!("id,natural_gas,{names}\na,1{}\n", ",2".repeat(2100)));
    desk.run("insert into t(id, c7) values ('b', 3); update t set natural_gas = c7 + 1").unwrap();
    assert_eq!(desk.rows("select natural_gas n, c2099 from t"), "n|c2099 3|2 4|null");
    assert!(desk.refusal("insert into t values ('c', 1)").contains("would have 2104 columns"));
    assert!(desk.refusal("select naturel_gas from t").contains("natural_gas"));
}
