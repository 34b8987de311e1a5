//! Seeded simulations of many copies that run random commands on storage that fails.
//!
//! `SIMULATION_SEEDS=0..5000` runs them for longer. A seed fixes the commands and the faults, though
//! not the order of threads, the ids of commits or the random names of files.

mod clocks;
mod disk;
mod secrets;

fn seeds() -> impl Iterator<Item = u64> {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").unwrap();
    (first.parse().unwrap()..end.parse().unwrap()).inspect(|seed| println!("seed {seed}"))
}
