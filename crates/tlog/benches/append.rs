//! `cargo bench -p attestory-tlog`: a million durable appends against as many plain durable files
//! as that log has, and the time of a warm `find`. It works in the system's temporary folder.

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::time::Instant;

use attestory_tlog::{DirectoryStore, Keys, Reader, Writer, identity_key};

const ENTRIES: u64 = 1_000_000;
const FILES: u32 = 11_721;
const FINDS: u64 = 1000;

fn entry(index: u64) -> Vec<u8> {
    identity_key(&index.to_be_bytes()).into_iter().cycle().take(100).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let (store, entries) =
        (DirectoryStore::open(folder.path().join("log")), Vec::from_iter((0..ENTRIES).map(entry)));

    let start = Instant::now();
    for number in 0..FILES {
        let temporary = folder.path().join("temporary");
        let mut file = File::create(&temporary)?;
        file.write_all(&[7; 8192])?;
        file.sync_all()?;
        fs::rename(temporary, folder.path().join(number.to_string()))?;
    }
    let plain = start.elapsed().as_secs_f64();

    let start = Instant::now();
    Writer::open(&store, Keys::none())?.append_batch(&entries)?;
    let append = start.elapsed().as_secs_f64();
    println!("{FILES} files one at a time: {plain:.2} s");
    println!("{ENTRIES} appends: {append:.2} s, {:.2} of that", append / plain);

    let reader = Reader::open(&store, Keys::none())?;
    let start = Instant::now();
    reader.find(b"")?;
    println!("first find: {:.0} ms", start.elapsed().as_secs_f64() * 1e3);
    for (label, first) in [("hit", 0), ("miss", ENTRIES)] {
        let start = Instant::now();
        for index in (first..first + ENTRIES).step_by((ENTRIES / FINDS) as usize) {
            let expected = Vec::from_iter(Some(index).filter(|&index| index < ENTRIES));
            assert_eq!(reader.find(&identity_key(&entry(index)))?, expected);
        }
        println!(
            "warm find, {label}: {:.3} ms",
            start.elapsed().as_secs_f64() * 1e3 / FINDS as f64
        );
    }
    Ok(())
}
