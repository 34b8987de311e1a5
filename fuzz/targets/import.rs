//! CSV, NDJSON or a JSON array. What is imported passes `fsck`, and importing it again changes nothing.

#![no_main]

use std::sync::Arc;

use attestory_formats::{Input, ReadOptions};
use attestory_repo::{Author, ImportOptions, InitOptions, Repo, Result};
use attestory_store::storage::Memory;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let repo = Repo::init_in(Arc::new(Memory::default()), InitOptions::default()).unwrap();
    let import = || -> Result<_> {
        let input = Input::from_reader("t", bytes, &ReadOptions::default())?;
        Ok(repo.import(&[input], &ImportOptions::default(), &Author::default())?.edited.commit)
    };
    if import().is_ok() {
        assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
        assert_eq!(import().unwrap(), None);
    }
});
