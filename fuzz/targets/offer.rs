//! An offer to a server, which has the files of a clone as uploads. It leaves the collection sound.

#![no_main]

use std::sync::Arc;

use attestory_repo::{Repo, internal};
use attestory_store::storage::Storage;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(offer) = serde_json::from_slice(bytes) else { return };
    let state = fuzz::FIXTURE
        .keys()
        .find(|it| it.starts_with("root/") && it.ends_with("/.attestory/state"));
    let repo = Repo::in_storage(Arc::new(fuzz::folder(state.unwrap().trim_end_matches("/state"))));
    let uploads = internal::transit(&repo).unwrap().below("uploads");
    for (path, bytes) in fuzz::folder("team/.attestory").files().iter() {
        uploads.write(path, bytes).unwrap();
    }
    let _ = internal::accept(&repo, &offer, "uploads");
    assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
});
