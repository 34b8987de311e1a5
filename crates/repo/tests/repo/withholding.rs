//! What a withholding erases, and what it leaves standing.

use attestory_repo::{Access, Diff, Difference};
use attestory_tree::Hash;

use crate::desk::{Desk, has};
use crate::fixture::policy;
use crate::stored_bytes::holds;

fn table(victim: &str, neighbour: &str) -> String {
    let filler =
        String::from_iter((0..2500).map(|n| format!("f{n},filler so that edits become patches\n")));
    format!("id,text\n{filler}v,{victim}\nw,{neighbour}\n")
}

fn log_has(desk: &Desk, text: &str) -> bool {
    desk.site
        .files()
        .iter()
        .any(|(path, bytes)| path.starts_with("tile/entries") && holds(bytes, text))
}

#[test]
fn withholding_erases_every_version_and_breaks_no_proof() {
    let (desk, large) = (Desk::new(), "THIRD-LARGE ".repeat(500));
    for (victim, neighbour) in
        [("FIRST-TEXT", "1"), ("second_text", "1"), ("second_text", "2"), (&large, "2")]
    {
        desk.import(&table(victim, neighbour));
        desk.publish();
    }
    desk.import(&table("unreleased~text", "2"));
    desk.import(&table(&large, "2"));
    let (version, unreleased) =
        (desk.head().hash(), desk.at("HEAD~").find_record("t", "v").unwrap().unwrap().hash);
    let prove = |rev| {
        let view = desk.repo.view().unwrap();
        view.prove("t", "w", Some(&view.resolve(rev).unwrap())).unwrap()
    };
    let (old_proof, markers) = (prove("v1.0.0"), ["FIRST-TEXT", "second_text", "THIRD-LARGE"]);
    assert!(markers.iter().all(|marker| has(&desk.site, marker) && has(&desk.store, marker)));
    assert!(has(&desk.store, "unreleased~text"));

    desk.withhold("v", "A court order");
    assert!(!markers.iter().chain(&["unreleased~text"]).any(|marker| has(&desk.store, marker)));
    desk.publish();
    assert!(!markers.iter().any(|marker| has(&desk.site, marker)));
    assert!(log_has(&desk, "A court order") && !has(&desk.site, unreleased.to_string()));
    assert_eq!(desk.at("HEAD~").hash(), version);
    desk.assert_is_sound();
    assert!([old_proof, prove("v1.1.0")].iter().all(|proof| proof.verify(&policy()).is_ok()));

    for victim in ["FIRST-TEXT", &large] {
        desk.import(&table(victim, "3"));
        desk.publish();
    }
    assert!(!markers.iter().any(|marker| has(&desk.site, marker) || has(&desk.store, marker)));
}

#[test]
fn a_record_that_was_never_published_stays_out_of_the_log() {
    let desk = Desk::new();
    desk.import("id\na\nhidden\n");
    desk.set_access(Access::Private, "hidden");
    desk.withhold("hidden", "ON-REQUEST");
    desk.publish();
    assert!(!has(&desk.site, r#""hidden""#) && !has(&desk.site, "ON-REQUEST"));
    desk.set_access(Access::Public, "hidden");
    desk.publish();
    assert!(!log_has(&desk, "ON-REQUEST"));
}

#[test]
fn a_diff_of_changed_fields_that_began_before_an_erasure_gives_none_of_the_record() {
    let desk = Desk::new();
    let table = |name: &str| {
        let row = |n| format!("r{n},{},{}\n", if n == 7 { name } else { "same" }, Hash::of([n]));
        String::from_iter(["id,name,noise\n".into()].into_iter().chain((0..200).map(row)))
    };
    desk.import(&table("FIRST-NAME"));
    desk.import(&table("SECOND-NAME"));
    let open = || {
        let view = desk.repo.view().unwrap();
        let [old, new] = ["HEAD~", "HEAD"].map(|rev| view.resolve(rev).unwrap().version);
        old.diff(&new)
    };
    let differences =
        |diff: Diff| Vec::from_iter(diff.differences("t").unwrap().map(Result::unwrap));
    let (read, unread) = (open(), open());
    let fields = read.records("t", None).unwrap().next().unwrap().unwrap().fields();
    assert_eq!(differences(read), [Difference::Fields { id: "r7".into(), fields }]);

    desk.withhold("r7", "Asked");
    let seen = format!("{:?}", differences(unread));
    assert!(seen.contains("r7") && !seen.contains("NAME"), "{seen}");
}

#[test]
fn withholding_erases_numbers_times_and_lists_that_are_stored_in_binary() {
    let row = |id: &str, seed: u32| {
        let double = |at: u32| f64::from(seed * 7 + at + 2).ln() / 7.0;
        let singles =
            (0..12).map(|at| f64::from(100_001 + (seed * 977 + at * 31) % 89_999 * 10) / 1e7);
        serde_json::json!({
            "id": id,
            "double": double(0),
            "word": f64::from(seed.max(5000) + seed % 3).sqrt() / 3.0,
            "time": format!("{}-03-04T05:06:07.{:03}Z", 1000 + seed, 1 + seed % 999),
            "doubles": Vec::from_iter((1..6).map(double)),
            "singles": Vec::from_iter(singles),
        })
    };
    let desk = Desk::new();
    let victims = [row("v", 7001), row("v", 8002)];
    for victim in &victims {
        let rows = (0..1500).map(|n| row(&format!("f{n}"), n)).chain([victim.clone()]);
        desk.import(&String::from_iter(rows.map(|it| format!("{it}\n"))));
        desk.publish();
    }
    let cells = victims.iter().flat_map(|it| {
        ["double", "word", "time", "doubles", "singles"].map(|name| it[name].to_string())
    });
    let (cells, raw) = (
        Vec::from_iter(cells),
        victims.each_ref().map(|it| it["double"].as_f64().unwrap().to_le_bytes()),
    );
    let count_found = |place| {
        cells.iter().filter(|it| has(place, it)).count()
            + raw.iter().filter(|it| has(place, it)).count()
    };
    assert!(count_found(&desk.store) >= 10 && count_found(&desk.site) >= 10);

    desk.withhold("v", "A court order");
    desk.publish();
    assert_eq!([count_found(&desk.store), count_found(&desk.site)], [0, 0]);
    desk.assert_is_sound();
}
