//! `cargo bench -p attestory-dag -- FILE`: builds the DAG in a gzipped JSON file, checks the answer
//! to each of its queries, and times both.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::BufReader;
use std::time::Instant;

use attestory_dag::{Algorithm, B64Hash, Dag, Literal, Meta, Position};
use serde::Deserialize;
use serde_json::json;

/// Entries are named by their index.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Workload {
    prev: Vec<Vec<usize>>,
    frontier_hashes: Position,
    queries: Vec<Query>,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Query {
    Fork { set: String, a: Vec<usize>, b: Vec<usize>, expect: BTreeMap<String, Vec<usize>> },
    Cover { set: String, p: Vec<usize>, expect: Vec<usize> },
}

fn position(hashes: &[B64Hash], indexes: &[usize]) -> Position {
    indexes.iter().map(|&index| hashes[index]).collect()
}

fn timed<T>(times: &mut Vec<f64>, query: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let answer = query();
    times.push(start.elapsed().as_secs_f64() * 1e3);
    answer
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().skip(1).find(|it| it != "--bench").ok_or("name the workload")?;
    let text = BufReader::new(flate2::read::GzDecoder::new(File::open(path)?));
    let workload: Workload = serde_json::from_reader(text)?;

    let (mut dag, mut hashes, start) = (Dag::new(Algorithm::Sha256), Vec::new(), Instant::now());
    for (id, predecessors) in workload.prev.iter().enumerate() {
        let payload = Literal::deserialize(json!({"id": id}))?;
        hashes.push(dag.append(payload, &position(&hashes, predecessors), Meta::default())?);
    }
    println!("appends: {:.0} a second", hashes.len() as f64 / start.elapsed().as_secs_f64());
    assert_eq!(dag.frontier(), workload.frontier_hashes);

    let (at, mut times) = (|indexes| position(&hashes, indexes), BTreeMap::new());
    for query in &workload.queries {
        match query {
            Query::Fork { set, a, b, expect } => {
                let (a, b) = (at(a), at(b));
                let fork = timed(times.entry((set, "fork")).or_default(), || dag.fork(&a, &b))?;
                assert_eq!(
                    [fork.common_frontier, fork.common, fork.fork_a, fork.fork_b],
                    ["commonFrontier", "common", "forkA", "forkB"].map(|name| at(&expect[name]))
                );
            }
            Query::Cover { set, p, expect } => {
                let given = at(p);
                let cover = timed(times.entry((set, "cover")).or_default(), || dag.cover(&given))?;
                assert_eq!(cover, at(expect));
            }
        }
    }
    for ((set, query), times) in times {
        let mean = times.iter().sum::<f64>() / times.len() as f64;
        println!("{query}, {set}: {} right, {mean:.4} ms each", times.len());
    }
    Ok(())
}
