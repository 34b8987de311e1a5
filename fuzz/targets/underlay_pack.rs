//! An Underlay pack that is accepted leaves a sound data set.

#![no_main]

use std::sync::Arc;

use attestory_repo::{Author, InitOptions, Repo};
use attestory_store::storage::Memory;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let repo = Repo::init_in(Arc::new(Memory::default()), InitOptions::default()).unwrap();
    if repo.receive_underlay_pack(bytes, &[], &Author::default()).is_ok() {
        assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
    }
});
