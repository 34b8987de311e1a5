//! The bytes that a store writes.

use std::collections::BTreeMap;

use attestory_repo::CloneOptions;
use attestory_store::storage::Memory;
use serde_json::json;

use crate::desk::{Desk, has};
use crate::fixture::{at, export, repo_in, sound_site};
use crate::stored_bytes::{blocks, columns::Leaf};

fn varied_lines(count: usize) -> String {
    String::from_iter((0..count).map(|n| {
        let (word, time) = (["ash", "elm", ""][n % 3], format!("2020-01-01 10:{:04}", n));
        let mut data =
            json!({"k": word.len() + 1, "n": n, "x": n as f64 / -8.0, "word": word, "time": time});
        data["odd"] =
            [json!(null), json!([n]), json!(true), json!(1e-9), json!("\"\n")][n % 5].clone();
        format!("{data}\n")
    }))
}

#[test]
fn a_second_reader_gets_every_row_from_a_data_sets_bytes_and_from_a_sites() {
    let desk = Desk::new();
    desk.import_with(&varied_lines(1500), |options| {
        options.read.key = Some(attestory_formats::Key::Columns(vec!["k".into(), "n".into()]));
    });
    desk.publish();
    let records = desk.head().list_records("t", None).unwrap().map(Result::unwrap);
    let expected = BTreeMap::from_iter(records.map(|it| (it.id, it.data.unwrap())));
    for place in [&desk.store, &desk.site] {
        let blocks = Vec::from_iter(place.files().values().flat_map(|file| blocks(file)));
        let leaves = blocks.iter().filter_map(|block| Leaf::parse(block));
        assert!(BTreeMap::from_iter(leaves.flat_map(|leaf| leaf.rows)) == expected);
    }
    let has_zstd = |file: &Vec<u8>| memchr::memmem::find(file, &[0x28, 0xB5, 0x2F, 0xFD]).is_some();
    assert!(desk.store.files().values().any(has_zstd) && !desk.site.files().values().any(has_zstd));
}

#[test]
fn erasure_reaches_dictionaries_least_numbers_and_the_starts_that_texts_share() {
    let desk = Desk::new();
    let row = |n: usize| match n {
        7 => "r07,Only-of-seven,-987654321,Shared start of seven\n".to_owned(),
        _ => format!("r{n:02},Usual,{n},Shared start {n}\n"),
    };
    desk.import(&String::from_iter(
        ["id,word,n,text\n".into()].into_iter().chain((0..40).map(row)),
    ));
    desk.publish();
    let traces = || {
        ["Only-of-seven", "-987654321", "of seven"]
            .map(|it| [&desk.store, &desk.site].map(|place| has(place, it)))
    };
    assert_eq!(traces(), [[true; 2]; 3]);
    desk.withhold("r07", "Asked");
    desk.publish();
    assert_eq!(traces(), [[false; 2]; 3]);
    assert_eq!(desk.data("r08")["text"], "Shared start 8");
}

fn large(id: &str, edition: &str) -> String {
    let words =
        Vec::from_iter((0..400).map(|n| attestory_tree::Hash::of(format!("{id}{n}")).to_string()));
    format!("{}\n", json!({"id": id, "edition": edition, "words": words}))
}

#[test]
fn an_edit_to_a_large_record_is_small_everywhere_and_erasure_reaches_every_version() {
    let (desk, copy) = (Desk::new(), Memory::default());
    let size = |place: &Memory| place.files().values().map(Vec::len).sum::<usize>();
    desk.import(&(large("a", "The first") + &large("b", "The first")));
    desk.publish();
    let before = [&desk.store, &desk.site].map(size);
    desk.import(&(large("a", "A hushed one") + &large("b", "A second")));
    desk.publish();
    repo_in(copy.clone()).become_clone(&at(desk.site.clone()), &CloneOptions::default()).unwrap();
    assert!(size(&desk.store) < before[0] + 5000 && size(&desk.site) < before[1] + 5000);
    assert!(size(&copy) < before[0] + 5000);

    let word = attestory_tree::Hash::of("a7").to_string();
    assert!([&desk.store, &desk.site].iter().all(|it| has(it, &word) && has(it, "hushed")));
    desk.withhold("a", "Asked");
    desk.publish();
    assert!([&desk.store, &desk.site].iter().all(|it| !has(it, &word) && !has(it, "hushed")));
    assert_eq!(export(&sound_site(&desk.site), "HEAD").unwrap(), desk.lines());
    desk.assert_is_sound();
}

#[test]
fn a_repair_restores_a_large_record_whose_base_is_lost() {
    let desk = Desk::new();
    desk.import(&large("a", "The first"));
    let (path, _) =
        desk.store.files().clone().into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap();
    desk.import(&large("a", "The second"));
    desk.publish();
    desk.store.files().get_mut(&path).unwrap()[5000] ^= 1;
    assert!(desk.head().find_record("t", "a").unwrap_err().is_damage());
    // The site has only the second version.
    let repaired = desk.repo.clone().with_source(at(desk.site.clone())).repair().unwrap();
    assert_eq!(
        (desk.data("a")["edition"].as_str(), repaired.checked.problems.len()),
        (Some("The second"), 1)
    );
}
