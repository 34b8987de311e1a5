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

/// The first few seeds, and five that reach rare states. In one, a fast-forward brings renumbered
/// rows. In one, a contributor has erased data under a reopened id. In the others, a release or a
/// merge base is held without its private set.
const USUAL_SEEDS: &str = "0..12,200..201,878..879,1013..1014,1571..1572,1637..1638";

/// Runs `simulate` for each seed, and then reports how many faults struck.
fn for_each_seed(name: &str, simulate: impl Fn(u64)) {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or(USUAL_SEEDS.into());
    let ranges = seeds.split(',').map(|range| range.split_once("..").unwrap());
    for seed in ranges.flat_map(|(first, end)| first.parse().unwrap()..end.parse().unwrap()) {
        println!("seed {seed}");
        simulate(seed);
    }
    let faults = disk::STRUCK.get();
    assert!(faults > 0);
    // The test harness would hide what `println` writes.
    let line = format!("{name}: {faults} faults struck in the seeds {seeds}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
