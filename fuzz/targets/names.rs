//! What people type for a revision, a date or an address, and the name of a snapshot's file.

#![no_main]

use std::sync::{Arc, LazyLock};

use attestory_repo::{Archive, ArchiveOptions, AsOf, Author, InitOptions, Location, Repo, View};
use attestory_store::storage::Memory;

static VIEW: LazyLock<View> = LazyLock::new(|| {
    Repo::in_storage(Arc::new(fuzz::folder("archive/.attestory"))).view().unwrap()
});
static EMPTY: LazyLock<Repo> =
    LazyLock::new(|| Repo::init_in(Arc::new(Memory::default()), InitOptions::default()).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (VIEW.resolve(text), VIEW.resolve_range(text, |rev| VIEW.resolve(rev)));
    if let Ok(date) = text.parse::<AsOf>() {
        assert_eq!(date.as_str().parse::<AsOf>().unwrap(), date);
    }
    let _ = format!("https://{text}").parse::<Location>().map(|it| it.to_string());

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(text.replace('/', "-") + ".csv");
    if std::fs::write(&file, "").is_ok() {
        let _ = EMPTY.import_archive(
            &Archive::Files(vec![file]),
            &ArchiveOptions::default(),
            &Author::default(),
        );
    }
});
