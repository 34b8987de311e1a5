//! Opens a data set or a site's folder, scans a type to Arrow, and prints the rows and the seconds.
//!
//! ```text
//! scan-bench keep|drop PLACE REV TYPE [COLUMN…]
//! ```
//!
//! With `keep` it holds every batch, as a reader of a whole table does, and gives the best of three
//! times. With `drop` it reads once and holds none.

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use attestory_repo::tlog::Policy;
use attestory_repo::{Location, Repo, ScanOptions, View};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn open(place: &Path) -> attestory_repo::Result<View> {
    match place.join("checkpoint").exists() {
        true => View::of_site(&Location::Folder(place.into()), &Policy::default()),
        false => Repo::open(place)?.view(),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [mode, place, rev, slug, columns @ ..] = &arguments[..] else {
        return Err("usage: scan-bench keep|drop PLACE REV TYPE [COLUMN…]".into());
    };
    let (keeps, mut options) = (mode == "keep", ScanOptions::default());
    options.columns = (!columns.is_empty()).then(|| columns.into());
    let (mut best, mut rows) = (Duration::MAX, 0);
    for _ in 0..if keeps { 3 } else { 1 } {
        let (start, mut kept) = (Instant::now(), Vec::new());
        rows = 0;
        for part in open(place.as_ref())?.resolve(rev)?.version.scan(slug, &options)?.batches()? {
            let batch = part?.batch;
            rows += batch.num_rows();
            kept.extend(keeps.then_some(batch));
        }
        best = best.min(start.elapsed());
    }
    println!("{rows} {}", best.as_secs_f64());
    Ok(())
}
