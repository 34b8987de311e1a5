//! What the pages for people say. The tests in `web/` show them in a browser.

use attestory_formats::{Input, ReadOptions};
use attestory_repo::{Author, ImportOptions, PublishOptions, Subject};
use attestory_server::Scope;
use serde_json::{Value, json};

use crate::caller::{Caller, eventually, line, private};
use crate::hosting::Hosting;

fn hosted(lines: &[Value]) -> (Hosting, Caller) {
    let hosting = Hosting::of(&[("o/c", true)]);
    let writer = hosting.caller("o/c", Some(Scope::Write));
    writer.push(&json!({"schemas": {"T": {"x-attestory": {"key": ["n"]}}, "U": {}}}), lines);
    (hosting, writer)
}

/// The main part of the page at a path below the collection's releases.
fn page(caller: &Caller, path: &str) -> String {
    let page = caller.get(&format!("/o/c/releases/{path}")).text();
    page.split_once("<main>").unwrap().1.into()
}

#[track_caller]
fn assert_says(page: &str, texts: &[&str]) {
    texts.iter().for_each(|text| assert!(page.contains(text), "{text} is not in {page}"));
}

#[test]
fn the_changed_part_of_any_value_is_marked_however_wide_the_table() {
    let long = |word| format!("{0}{word} {0}", "Some more words. ".repeat(100));
    let data = |changed: Value| {
        let mut data = Value::from_iter((0..300).map(|n| (format!("c{n:03}"), json!(n))));
        data.as_object_mut().unwrap().extend(changed.as_object().unwrap().clone());
        line("a", data)
    };
    let (_hosting, writer) =
        hosted(&[data(json!({"long": long("old"), "n": 5, "s": "x", "tags": ["p", "q", "r"]}))]);
    writer.push(
        &json!({"message": "Edits"}),
        &[data(json!({"long": long("new"), "n": "5", "s": "x ", "tags": ["q", "r"]}))],
    );
    let changes = page(&writer, "v1.1.0/changes");
    assert_says(
        &changes,
        &[
            "0 added, 0 removed, 1 changed",
            "Edits",
            "words. <del>old</del> Some",
            "words. <ins>new</ins> Some",
            "<del>5</del>",
            "<ins>&quot;5&quot;</ins>",
            "&quot;x<ins> </ins>&quot;",
            "[<del>&quot;p&quot;, </del>&quot;q&quot;",
        ],
    );
    assert!(changes.len() < 3000 && !changes.contains("c299"));
    assert_says(&page(&writer, "v1.1.0/records/T"), &["Columns 1 to 100 of 304", "column=100"]);
    assert_says(&page(&writer, "v1.1.0/records/T?column=200"), &["c299"]);
    assert_says(&page(&writer, "v1.0.0/changes"), &["The latest release is"]);
}

#[test]
fn pages_are_whole_and_turn_both_ways_among_large_records() {
    let big = |n: usize| {
        line(&format!("r{n:03}"), json!({"text": format!("{}END", "word ".repeat(20_000))}))
    };
    let (_hosting, writer) = hosted(&Vec::from_iter((0..120).map(big)));
    for (path, items) in [("records/T", "Records"), ("changes", "Changes")] {
        let second = page(&writer, &format!("v1.0.0/{path}?offset=50"));
        let position = format!("{items} 51 to 100 of 120");
        assert_says(
            &second,
            &[&position, ">r050<", ">r099<", "?offset=0\">Previous", "?offset=100\">Next"],
        );
    }
    let cursor = writer.json("versions/v1.0.0/diff?limit=7")["pagination"]["nextCursor"].take();
    let by_cursor = page(&writer, &format!("v1.0.0/changes?cursor={}", cursor.as_str().unwrap()));
    assert_says(&by_cursor, &["Changes 8 to 57 of 120"]);
    let record = page(&writer, "v1.0.0/record/T?id=r007");
    assert!(!record.contains("END") && record.contains("id=r007&amp;whole=true"));
    assert_says(&page(&writer, "v1.0.0/record/T?id=r007&whole=true"), &["END"]);
}

#[test]
fn a_jump_forgives_case_and_spaces_and_a_key_shows_once() {
    let (_hosting, writer) = hosted(&[line("7", json!({"n": 7, "in": {"a": [1]}}))]);
    assert_eq!(page(&writer, "v1.0.0/records/T").matches(">7<").count(), 1);
    assert_says(&page(&writer, "v1.0.0/record/T?id=7"), &["{\n  &quot;a&quot;: [\n    1\n  ]\n}"]);
    writer.push(&json!({}), &[line("KJFK", json!({}))]);
    for typed in ["kjfk", "KJFK%20"] {
        let table = page(&writer, &format!("v1.1.0/records/T?from={typed}"));
        assert!(table.contains("class=\"found\"") && !table.contains("No record"), "{table}");
    }
}

#[test]
fn what_is_withheld_or_private_is_said_and_no_link_leads_to_an_error() {
    let (hosting, writer) = hosted(&[]);
    let files = ["kept", "erased"].map(|text| writer.put_file(text));
    let not_an_object = json!({"id": "u", "type": "U", "data": [1]});
    let lines = [
        line("a", json!({"files": files})),
        line("b", json!({})),
        private(line("p", json!({}))),
        not_an_object,
    ];
    writer.push(&json!({}), &lines);
    let hash = files[1]["$file"].as_str().unwrap().trim_start_matches("sha256:");
    let subjects = [
        Subject::File(hash.parse().unwrap()),
        Subject::Record { slug: "T".into(), id: "b".into() },
    ];
    subjects.iter().for_each(|it| drop(hosting.data_set().withhold(it, "Asked").unwrap()));
    writer.push(&json!({"metadata": {"name": "Later"}}), &[]);
    let stranger = writer.stranger();
    eventually(|| page(&stranger, "v1.1.0").contains("1 more is withheld, and in no download."));
    assert_eq!(stranger.get("versions/v1.1.0/table/T").headers["x-attestory-withheld"], "1");

    let (front, record) = (page(&stranger, "v1.1.0"), page(&stranger, "v1.1.0/record/T?id=a"));
    assert_says(&record, &["Download the file", "is withheld: Asked"]);
    let links = (front + &record)
        .split("href=\"/")
        .skip(1)
        .map(|rest| format!("/{}", rest.split('"').next().unwrap()))
        .collect::<Vec<_>>();
    assert!(links.len() > 12);
    links.iter().for_each(|link| assert_eq!(stranger.get(link).status, 200, "{link}"));

    assert_says(&page(&writer, "v1.1.0"), &["2 records, of which 1 private."]);
    assert_says(&page(&writer, "v1.1.0/changes"), &["4 added", ">private<", "Withheld: Asked"]);
    assert_says(&page(&writer, "v1.1.0/record/T?id=p"), &[">private<"]);
}

#[test]
fn a_record_is_followed_across_a_rename_and_a_withheld_one_is_not_counted() {
    let hosting = Hosting::of(&[("o/c", true)]);
    let (reader, repo, mut author) =
        (hosting.caller("o/c", None), hosting.data_set(), Author::default());
    let csv = "id,old\na,1\nb,2\n".as_bytes();
    let input = Input::from_reader("T.csv", csv, &ReadOptions::default()).unwrap();
    repo.import(&[input], &ImportOptions::default(), &author).unwrap();
    let mut first = PublishOptions::default();
    first.site = Some(hosting.first_folder().join("site").to_str().unwrap().parse().unwrap());
    repo.publish(&first).unwrap();
    author.as_of = Some("2020-03-14".parse().unwrap());
    repo.rename_columns("T", &[("old".into(), "fresh".into())], &author).unwrap();
    repo.withhold(&Subject::Record { slug: "T".into(), id: "b".into() }, "Asked").unwrap();
    repo.publish(&PublishOptions::default()).unwrap();
    eventually(|| reader.get("versions/v2.0.0").status == 200);

    let record = page(&reader, "v2.0.0/record/T?id=a");
    assert!(record.contains("fresh") && !record.contains(">old<"), "{record}");
    assert_eq!(reader.json("records/T/a/history")["changes"].as_array().unwrap().len(), 2);
    assert_says(&reader.get("/").text(), &[", 1 record<"]);
    assert!(reader.json("versions/v2.0.0")["asOf"].as_str().unwrap().starts_with("2020-03-14"));
}
