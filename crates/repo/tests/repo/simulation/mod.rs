//! Seeded simulations of many copies that run random commands on storage that fails.
//!
//! `SIMULATION_SEEDS=0..5000` runs them for longer. A seed fixes the commands and the faults, though
//! not the order of threads, the ids of commits or the random names of files.

mod clocks;
mod disk;
mod keys;
mod secrets;

use std::io::Write;
use std::panic::{RefUnwindSafe, catch_unwind};

use attestory_repo::View;

/// Few enough for every run of the tests. `.ci/run` goes on from there.
const USUAL_SEEDS: &str = "0..3";

fn assert_is_sound(site: &View) {
    assert_eq!(site.check().unwrap().problems, [""; 0]);
}

fn seeds() -> String {
    std::env::var("SIMULATION_SEEDS").unwrap_or(USUAL_SEEDS.into())
}

/// Runs `simulate` for each seed, and then reports which seeds failed.
fn run_seeds(simulate: impl Fn(u64) + RefUnwindSafe) {
    let seeds = seeds();
    let ranges = seeds.split(',').map(|range| range.split_once("..").unwrap());
    let all = ranges.flat_map(|(first, end)| first.parse().unwrap()..end.parse().unwrap());
    let failed = Vec::from_iter(all.filter(|&seed| {
        println!("seed {seed}");
        catch_unwind(|| simulate(seed)).is_err()
    }));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

/// The same for a simulation with faults, which reports how many struck.
fn for_each_seed(name: &str, simulate: impl Fn(u64) + RefUnwindSafe) {
    run_seeds(simulate);
    let faults = disk::STRUCK.get();
    assert!(faults > 0);
    // The test harness would hide what `println` writes.
    let line = format!("{name}: {faults} faults struck in the seeds {}\n", seeds());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
