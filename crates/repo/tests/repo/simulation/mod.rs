//! Seeded simulations of many copies that run random commands on storage that fails.
//!
//! `SIMULATION_SEEDS=0..5000` runs them for longer. A seed fixes the commands and the faults, though
//! not the order of threads, the ids of commits or the random names of files.

mod clocks;
mod disk;
mod formats;
mod keys;
mod secrets;

use std::io::Write;
use std::panic::{RefUnwindSafe, catch_unwind};

use attestory_repo::View;

/// The first few seeds, and some that reach rare states.
const USUAL_SEEDS: [&str; 7] = [
    "0..12",
    // A fast-forward brings renumbered rows, and a contributor has erased data under a reopened id.
    "200..201,878..879",
    // A release or a merge base is held without its private set.
    "1013..1014,1571..1572,1637..1638",
    // A publish stops between an erasure and its page.
    "295..296",
    // A contributor's pull stops between an erasure and the log's leaf for it.
    "317..318",
    // A large record follows a renamed column through a merge with two bases.
    "560..561",
    // An id is withheld and reopened by a copy that has not seen the release that has it.
    "3318..3319",
];

/// Asserts that a site is sound. After a publish that failed, its old page may have a withheld row.
fn assert_is_sound(site: &View, has_just_published: bool) {
    let mut problems = site.check().unwrap().problems;
    problems.retain(|it| has_just_published || !it.starts_with("index.html has"));
    assert_eq!(problems, [""; 0]);
}

/// Runs `simulate` for each seed, and then reports how many faults struck and which seeds failed.
fn for_each_seed(name: &str, simulate: impl Fn(u64) + RefUnwindSafe) {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or(USUAL_SEEDS.join(","));
    let ranges = seeds.split(',').map(|range| range.split_once("..").unwrap());
    let all = ranges.flat_map(|(first, end)| first.parse().unwrap()..end.parse().unwrap());
    let failed = Vec::from_iter(all.filter(|&seed| {
        println!("seed {seed}");
        catch_unwind(|| simulate(seed)).is_err()
    }));
    let faults = disk::STRUCK.get();
    assert!(faults > 0);
    // The test harness would hide what `println` writes.
    let line = format!("{name}: {faults} faults struck in the seeds {seeds}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
