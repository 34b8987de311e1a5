//! The stored data that targets start from, and the checksums that a liar would recompute.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::LazyLock;

use attestory_formats::{self, Input, ReadOptions, Reading, Survey};
use attestory_store::storage::Memory;
use attestory_tlog::Policy;
use attestory_tree::Hash;
use attestory_tree::json::{Rules, canonical, parse};
use serde_json::Value;

/// The files of the fixture of format 2.
pub static FIXTURE: LazyLock<BTreeMap<String, Vec<u8>>> = LazyLock::new(|| {
    let archive = include_bytes!("../../crates/cli/tests/fixtures/format-2.tar.gz");
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(&archive[..])).entries().unwrap() {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        if entry.header().entry_type().is_file() {
            files.insert(entry.path().unwrap().display().to_string()[2..].into(), bytes);
        }
    }
    files
});

/// A copy of one of its folders.
pub fn folder(name: &str) -> Memory {
    let memory = Memory::default();
    let below = |(path, bytes): (&String, &Vec<u8>)| {
        Some((path.strip_prefix(name)?.strip_prefix('/')?.into(), bytes.clone()))
    };
    memory.files().extend(FIXTURE.iter().filter_map(below));
    memory
}

/// The policy that trusts its key.
pub fn policy() -> Policy {
    Policy::of_log(str::from_utf8(&FIXTURE["expected/key"]).unwrap().trim().parse().unwrap())
}

/// Writes a state file whose checksum is right.
pub fn put_state(storage: &Memory, mut state: Value) {
    if let Some(members) = state.as_object_mut() {
        members.remove("checksum");
        state["checksum"] = format!("{:.16}", Hash::of(canonical(&state))).into();
    }
    storage.files().insert("state".into(), state.to_string().into());
}

/// Reads a source as an import would, and stores nothing. Each record must be canonical JSON.
pub fn read_source(
    name: &str,
    bytes: &[u8],
    options: ReadOptions,
) -> attestory_formats::Result<()> {
    let inputs = Input::all_from_reader(name, bytes, &options)?;
    let mut reading = Reading::new(inputs, Default::default(), options)?;
    for _ in 0..10 {
        let mut survey = Survey::default();
        for chunk in reading.chunks() {
            survey.absorb(reading.convert(&chunk?, &mut |record| {
                let data = record.body.text();
                assert_eq!(canonical(&parse(&data, Rules::Stored).unwrap()), data);
                Ok(())
            }));
        }
        if !reading.revise(&survey)? {
            reading.notes(&survey);
            return Ok(());
        }
    }
    panic!("the guess at the columns' types does not settle");
}
