//! Small inputs on which data tools often go wrong, each with its right result.

use std::io::Write;

use rust_xlsxwriter::Workbook;

use crate::shell::Shell;

/// A data set with one table `t`.
fn with(csv: &str, flags: &str) -> Shell {
    let shell = Shell::new();
    shell.write("t.csv", csv).ok(&format!("import t.csv {flags}"));
    shell
}

/// A query's rows as CSV, with a space between them.
#[track_caller]
fn rows(shell: &Shell, query: &str) -> String {
    shell.write("q.sql", query);
    Vec::from_iter(shell.ok("sql --file q.sql --format csv").lines().skip(1)).join(" ")
}

#[track_caller]
fn assert_refuses(shell: &Shell, csv: &str, flags: &str, words: &[&str]) {
    let before = shell.ok("log");
    let said = shell.write("t.csv", csv).ends_with(1, &format!("import t.csv {flags}"));
    assert!(words.iter().all(|it| said.contains(it)), "{said}");
    assert_eq!(shell.ok("log"), before);
}

const NUMBERED: &str = "id,v\n1,a\n9,b\n10,c\n100,d\n";

#[test]
fn a_key_has_the_type_of_its_cells() {
    let shell = with(NUMBERED, "");
    shell.ok("sql 'delete from t where id < 9'");
    assert_eq!(rows(&shell, "select count(*), max(id) from t"), "3,100");
    let shell = with("day,n\n12/31/2024,1\n10/13/2025,2\n", "--key day");
    assert_eq!(rows(&shell, "select max(day) from t"), "2025-10-13");
    for codes in ["1.9 1.10", "007 7", "1 NA"] {
        let shell = with(&format!("id\n{}\n", codes.replace(' ', "\n")), "");
        assert!(
            codes.split(' ').all(|id| shell.run(&format!("get t {id}")).status.success()),
            "{codes}"
        );
    }
}

#[test]
fn text_is_not_ordered_against_a_number_or_added_up_until_it_has_a_type() {
    let shell = with(NUMBERED, "--text id");
    for query in [
        "delete from t where id < 9",
        "select * from t where 9 >= id",
        "select * from t where id between 1 and 9",
        "select * from t where not (id > 2 + 2) or v is null",
        "select case when id < 9.5 then 1 end from t",
        "select * from t where id < :n",
        "select * from (select id as n from t order by v limit 3) where n < 9",
        "with c(n) as materialized (select id from t) select * from c where n < 9",
        "select v from t group by v having max(id) > 9",
        "select * from t where id < (select count(*) from t)",
        "delete from t where coalesce(id, 0) > 50",
        "select * from t where iif(v = 'a', id, 0) > 50",
        "select * from t where nullif(id, '') > 50",
        "select * from (select id from t union all select 5 limit 9) where id > 50",
        "select * from (select id from t union select 5) where id > 50",
        "select sum(id) from t",
        "select v, avg(id) from t group by v",
        "select total(id) over (order by v) from t",
    ] {
        let said = shell.write("q.sql", query).ends_with(2, "sql --file q.sql --param n=9");
        assert!(said.contains("column type t id"), "{query}: {said}");
    }
    for (query, expected) in [
        ("select count(*) from t where cast(id as integer) < 10", "2"),
        ("select count(*) from t where id < '9' and length(id) > 1", "2"),
        ("select sum(length(id)), sum(id = 9), sum(cast(id as real)) from t", "7,1,120"),
    ] {
        assert_eq!(rows(&shell, query), expected, "{query}");
    }
    shell.ok("column type t id integer");
    assert_eq!(rows(&shell, "select sum(id) from t where id < 10"), "10");
    assert!(shell.import(NUMBERED).contains("Nothing changed"));
}

#[test]
fn a_new_type_for_a_key_links_the_ids_that_change() {
    let csv = "id,name,kg\n007,ERASED,NA\n8,Ann,2.50\n09,PRIVATE,3\n";
    let shell = with(csv, "--text kg");
    assert_eq!(rows(&shell, "select id from t where id = cast(7 as integer)"), "007");
    shell.ok("access private t 09");
    shell.ok("publish site");
    assert!(shell.ends_with(1, "column type t kg integer").contains("2.50"));
    for line in ["column type t kg number", "column type t id integer", "publish"] {
        shell.ok(line);
    }
    assert_eq!(rows(&shell, "select _id, kg, _private from t"), "7,,false 8,2.5,false 9,3,true");
    assert!(shell.import(csv).contains("Nothing changed"));
    shell.ok("withhold t 7 --reason Asked --yes");
    assert!(!shell.has("site", "ERASED") && !shell.has("site", "PRIVATE"));

    let shell = with("id,day\n07,03/04/2026\n7,05/04/2026\n", "--text day");
    assert!(shell.ends_with(1, "column type t id integer").contains("both have the id"));
    assert!(shell.ends_with(1, "column type t day date").contains("--dates"));
    shell.ok("column type t day date --dates dmy");
    assert!(shell.import("id,day\n07,03/04/2026\n7,05/04/2026\n").contains("Nothing changed"));
    shell.ok("column type t day text");
    assert_eq!(rows(&shell, "select min(day) from t"), "2026-04-03");
}

#[test]
fn a_parameter_is_a_value_and_never_sql() {
    let shell = with("id,n,code\na,9,007\nb,10,1.10\n", "");
    for (condition, value, expected) in [
        ("n > :x", "9", "b"),
        ("n * 1 < :x", "9.50", "a"),
        ("code = :x", "007", "a"),
        ("code = :x", "1.10", "b"),
        ("id = :x", "0/**/or/**/1", ""),
    ] {
        let found = shell.ok(&format!(
            "sql 'select id from t where {condition}' --param x={value} --format csv"
        ));
        assert_eq!(found.lines().nth(1).unwrap_or(""), expected, "{condition}");
    }
    assert!(shell.ends_with(2, "sql 'select :x'").contains(":x has no value"));
}

#[test]
fn long_doubles_and_one_mark_for_missing_values_are_numbers() {
    let shell = with("id,rate\na,9.5\nb,38.9\nc,4.4980082257325424\n", "");
    assert_eq!(rows(&shell, "select max(rate) from t"), "38.9");
    assert_refuses(&shell, "id,rate\na,1234567890123456.7\n", "--update", &["line 2"]);
    let shell = with("id,temp,land\na,10,NA\nb,NA,ZA\nc,20,NA\nd,9,DE\n", "");
    assert_eq!(rows(&shell, "select avg(temp), count(land) from t"), "13,4");
    let shell = with("id,x\na,4.0\nb,inf\nc,NaN\n", "");
    assert_eq!(rows(&shell, "select x from t order by x"), "4 inf NaN");
    assert_eq!(rows(&shell, "select min(x) / 8, count(x + 1) from t"), "0.5,2");
}

#[test]
fn how_a_column_was_read_is_remembered() {
    let shell = with("id,kg\n1,1.250\n2,3.125\n", "");
    assert_refuses(
        &shell,
        "id,kg\n1,1.250\n2,3.125\n3,\"2,5\"\n",
        "",
        &["line 4", "--decimal comma"],
    );
    assert_refuses(&shell, "id;kg\n1;1.250\n2;3.125\n3;2,5\n", "", &["--decimal"]);
    assert!(shell.import("id;kg\n1;1,25\n2;3,125\n").contains("Nothing changed"));

    let shell = with("id;n\na;1.200\n", "--decimal comma");
    shell.ok("column rename t n count");
    assert!(shell.import("id;n\na;1.200\n").contains("Nothing changed"));
    assert!(shell.import(shell.ok("export --format csv")).contains("Nothing changed"));

    let shell = with("id,day\n1,03/04/2026\n", "--dates dmy");
    assert_refuses(&shell, "id,day\n1,03/04/2026\n2,04/13/2026\n", "", &["line 3"]);
    assert!(shell.import("id,day\n1,03/04/2026\n").contains("Nothing changed"));
    assert_refuses(
        &Shell::new(),
        "id,h,n\na,\"12,5\",1.200\nb,\"3,25\",42.000\n",
        "",
        &["--decimal"],
    );
}

#[test]
fn an_import_that_would_lose_something_by_accident_is_refused() {
    assert_refuses(&with("id,a,b\n1,x,y\n", ""), "id,a\n1,z\n", "--update", &["--patch"]);
    let table = |count| {
        format!("id,n\n{}", String::from_iter((0..count).map(|n| format!("r{n},123456\n"))))
    };
    let (whole, part) = (table(1000), table(583));
    for ending in [whole.as_str(), whole.trim_end()] {
        assert_refuses(&with(ending, ""), &part[..part.len() - 4], "", &["line 584", "--force"]);
    }
    assert_refuses(&with(&table(99), ""), &table(1), "", &["--force"]);
    with(&whole, "").import(part.trim_end());

    let shell = with(",name,kg\n0,ash,3\n1,elm,4\n", "");
    assert_refuses(&shell, ",name,kg\n0,alder,2\n1,ash,3\n2,elm,4\n", "", &["--ignore row"]);
    shell.ok("import t.csv --ignore row");
}

#[test]
fn a_first_or_last_row_that_does_not_fit_the_others_is_asked_about() {
    for (csv, flag) in [
        ("id,name,n\n1,Mere,10\n2,Tarn,20\n© Water Board 2025,,\n", "--footer 1"),
        ("name,side,n\nMere,north,10\nTarn,south,20\n© Water Board 2025,,\n", "--footer 1"),
        ("name,n\nMere,10\nTarn,20\nTotal,30\n", "--footer 1"),
        ("year,n\n2020,10\n2021,20\n2022,5\nAll years,35\n", "--footer 1"),
        ("name,n\na,1\nb,2\nc,3\nd,4\nGesamt,10\n", "--footer 1"),
        ("name,n\nMere,10\nTarn,20\nUpdated,yesterday\n", "--footer 1"),
        ("name,depth\n,m\nMere,10\nTarn,20\n", "--header-row 1-2"),
        ("L1,Mere,north\nL2,Tarn,south\nL3,Pool,north\n", "--no-header"),
    ] {
        let shell = Shell::new();
        assert_refuses(&shell, csv, "", &[flag]);
        shell.ok(&format!("import t.csv {flag}"));
        assert!(shell.import(csv).contains("Nothing changed"), "{csv}");
    }
    for csv in [
        "id,n\n1,10\n2,20\n3,unknown\n",
        "id,n\na,1\nb,2\nc,3\n",
        "id,n\na,1\nb,2\nc,007\n",
        "id,n\na,1\nb,2\nc,\n",
    ] {
        with(csv, "");
    }
}

#[test]
fn a_total_above_the_rows_is_left_out_by_its_label_or_kept() {
    let years = String::from_iter((2001..=2030).map(|year| format!("{year},10\n")));
    let places = "Mere,100\nTarn,150\nPool,50\n";
    for (label, n, rows) in
        [("Total", 300, &*years), ("Mean", 10, &years), ("Total", 7, places), ("Alle", 300, places)]
    {
        let (shell, clean) = (Shell::new(), format!("id,n\n{rows}"));
        let csv = format!("id,n\n{label},{n}\n{rows}");
        assert_refuses(&shell, &csv, "", &[&format!("--total {label}"), "--total none"]);
        shell.ok(&format!("import t.csv --total {label}"));
        assert_eq!(shell.ok("export"), with(&clean, "").ok("export"));
        for later in [&csv, &clean, &format!("{clean}{label},{n}\n")] {
            assert!(shell.import(later).contains("Nothing changed"), "{later}");
        }
        let kept = with(&csv, "--total none");
        kept.ok(&format!("get t {label}"));
        assert!(kept.import(&csv).contains("Nothing changed"));
    }
    let shell = with(&format!("id,n\n{places}"), "");
    assert_refuses(&shell, &format!("id,n\nTotal,300\n{places}"), "", &["--total Total"]);
}

#[test]
fn objects_that_each_have_another_name_still_have_their_key() {
    let shell = Shell::new();
    shell.write(
        "t.ndjson",
        String::from_iter((0..20_000).map(|n| format!("{{\"id\":{n},\"k{n}\":1}}\n"))),
    );
    assert!(shell.ok("import t.ndjson").contains("with the key id"));
}

#[test]
fn a_table_that_its_source_no_longer_has_is_asked_about() {
    let shell = Shell::new();
    shell.write("other.csv", "id\nz\n").ok("import other.csv");
    std::fs::create_dir(shell.path("all")).unwrap();
    shell.write("all/a.csv", "id\na\n").write("all/b.csv", "id\nb\n").ok("import all");
    shell.ok("import all/b.csv");
    std::fs::remove_file(shell.path("all/b.csv")).unwrap();
    assert!(shell.ends_with(1, "import all").contains("the table b"));
    shell.ok("import all --update");
    shell.ok("import all --force");
    assert_eq!(shell.ok("export").lines().count(), 2);
}

#[test]
fn a_spreadsheets_arithmetic_leaves_no_noise() {
    let mut workbook = Workbook::new();
    workbook
        .add_worksheet()
        .write_row(0, 0, ["id", "x"])
        .unwrap()
        .write(1, 0, "a")
        .unwrap()
        .write(1, 1, 0.1 + 0.2)
        .unwrap();
    let shell = Shell::new();
    shell.write("t.xlsx", workbook.save_to_buffer().unwrap()).ok("import t.xlsx");
    assert_eq!(rows(&shell, "select x from t"), "0.3");
}

#[test]
fn a_file_that_is_sound_is_not_called_damaged() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(NUMBERED.as_bytes()).unwrap();
    let mut zstd = zstd::Encoder::new(Vec::new(), 3).unwrap();
    zstd.window_log(31).and_then(|()| zstd.write_all(NUMBERED.as_bytes())).unwrap();
    let shell = with(NUMBERED, "");
    shell
        .write("t.csv.gz", [gzip.finish().unwrap(), vec![0; 512]].concat())
        .write("t.csv.zst", zstd.finish().unwrap());
    assert!(
        ["gz", "zst"]
            .iter()
            .all(|it| shell.ok(&format!("import t.csv.{it}")).contains("Nothing changed"))
    );
    shell.write("t.parquet", "version https://git-lfs.github.com/spec/v1\n");
    assert!(shell.refused("import t.parquet").contains("Git LFS"));
}

#[test]
fn undoing_a_drop_lets_the_column_in_again() {
    let shell = with("id,a,b\n1,x,y\n", "");
    shell.ok("column drop t b");
    shell.ok("revert HEAD");
    assert!(shell.import("id,a,b\n1,x,y\n").contains("Nothing changed"));
    shell.ok("publish site");
}

#[test]
fn a_patch_under_a_columns_former_name_is_asked_about() {
    let shell = with("id,price\n1,5\n", "");
    shell.ok("column rename t price old_price");
    assert_refuses(&shell, "id,price\n1,6\n", "--patch", &["rename=price=old_price"]);
    shell.ok("shaping t --forget rename=price=old_price");
    shell.ok("import t.csv --patch");
    assert_eq!(rows(&shell, "select old_price, price from t"), "5,6");
}

#[test]
fn a_merge_follows_a_column_that_a_snapshot_has_renamed() {
    for (renamer, other) in [("main", "side"), ("side", "main")] {
        let shell = with("id,name\n1,Ann\n2,Bo\n", "");
        shell.ok("branch side");
        for (branch, csv) in
            [(renamer, "id,title\n1,Ann\n2,Bo\n"), (other, "id,name\n1,Ann\n2,Bo\n3,Cy\n")]
        {
            shell.ok(&format!("switch {branch}"));
            shell.import(csv);
        }
        shell.ok(&format!("merge {renamer}"));
        assert_eq!(shell.ok("export --format csv"), "id,title\n1,Ann\n2,Bo\n3,Cy\n");
    }
}

#[test]
fn two_edits_of_one_keyless_row_conflict() {
    let shell = with("name,n\nash,1\nelm,2\n", "--keyless");
    for (line, csv) in [
        ("switch -c side", "name,n\nash,5\nelm,2\noak,3\n"),
        ("switch main", "name,n\nash,7\nelm,2\n"),
    ] {
        shell.ok(line);
        shell.import(csv);
    }
    assert!(shell.ends_with(1, "merge side").contains("both sides edited"));
    shell.ok("resolve --theirs");
    assert_eq!(rows(&shell, "select * from t order by name"), "ash,5 elm,2 oak,3");
}

#[test]
fn the_coordinate_system_of_geojson_is_kept() {
    let shell = Shell::new();
    let feature = r#"{"type":"Feature","id":1,"properties":{},"geometry":{"type":"Point","coordinates":[5,6]}}"#;
    let system = r#""crs":{"type":"name","properties":{"name":"EPSG:27700"}},"#;
    let file = |system| format!(r#"{{"type":"FeatureCollection",{system}"features":[{feature}]}}"#);
    shell.write("t.geojson", file(system)).ok("import t.geojson");
    shell.ok("export -o t.parquet");
    shell.ok("import t.parquet --type copy");
    assert!(
        ["t", "copy"]
            .iter()
            .all(|slug| shell.ok(&format!("schema show {slug}")).contains("EPSG:27700"))
    );
    assert!(
        shell
            .write("t.geojson", file(""))
            .ends_with(1, "import t.geojson --update")
            .contains("coordinate system")
    );
}

#[test]
fn a_date_is_compared_by_its_value() {
    let shell = with("day,n\n12/31/2024,1\n10/13/2025,2\n", "--key day");
    for (condition, expected) in [
        ("day < '2024-12-31 00:00:00'", ""),
        ("day = '2024-12-31T00:00'", "1"),
        ("day >= '2024-12-31 00:00:01'", "2"),
        ("day > '2024-12-31' and day <= '2025-10-13'", "2"),
        ("day >= '2025'", "2"),
        ("day in ('2024-12-31 00:00', '2025-10-13')", "1 2"),
        ("coalesce(day, '9999') < '2025' and strftime('%Y', day) = '2024'", "1"),
        ("julianday(day) - julianday('2024-12-31') > 200", "2"),
    ] {
        assert_eq!(
            rows(&shell, &format!("select n from t where {condition}")),
            expected,
            "{condition}"
        );
    }
    for (statement, cause) in [
        ("delete from t where day > '12/31/2025'", "is not a time"),
        ("select day - '2024-12-31' from t", "julianday"),
        ("select n from t where strftime('%Y', day) > 2024", "cast"),
        ("select n from t where n < '2019-01'", "cast"),
    ] {
        assert!(
            shell.write("q.sql", statement).ends_with(2, "sql --file q.sql").contains(cause),
            "{statement}"
        );
    }
    assert_eq!(rows(&shell, "select count(*) from t"), "2");
}

#[test]
fn a_column_that_was_text_earlier_is_not_ordered_against_a_number_in_its_history() {
    let shell = with("id,v\na,5\nb,20\nc,100\n", "--text v");
    shell.ok("column type t v integer");
    for query in [
        r#"select id from "t@*" where v > 10"#,
        r#"select max(v) from "t@*""#,
        r#"select _id from "t@HEAD~..HEAD" where old_v > 10"#,
    ] {
        assert!(
            shell.write("q.sql", query).ends_with(2, "sql --file q.sql").contains("cast"),
            "{query}"
        );
    }
    assert_eq!(rows(&shell, r#"select max(cast(v as real)) from "t@*""#), "100");
}

#[test]
fn a_source_cannot_swap_the_day_and_the_month_of_dates_whose_order_was_never_recorded() {
    let shell = with("id,day\n1,2026-04-03\n", "");
    assert_refuses(&shell, "id,day\n1,03/04/2026\n2,04/13/2026\n", "", &["--dates"]);
    assert!(
        shell
            .import("id,day\n1,03/04/2026\n2,13/04/2026\n")
            .contains("1 added, 0 removed, 0 changed")
    );
}

#[test]
fn an_update_does_not_repeat_an_instant_in_a_key_of_text() {
    let shell = with("at,place,n\n2020-01-01T00:00:00+01:00,a,1\n", "--key at,place");
    assert_refuses(
        &shell,
        "at,place,n\n2019-12-31T23:00:00Z,a,1\n",
        "--update",
        &["the same time"],
    );
    shell.write("t.csv", "at,place,n\n2019-12-31T23:00:00Z,b,1\n").ok("import t.csv --update");
}
