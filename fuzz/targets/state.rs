//! A state file over the segments of a data set and of a site.

#![no_main]

use std::sync::Arc;

use attestory_repo::{Location, Repo, Result, View};

fn read(view: Result<View>) -> Result<Option<String>> {
    let view = view?;
    let _ = view.heads().map(|heads| view.commits(heads).take(20).count());
    view.prove("notes", "large", None)?;
    Ok(view.head()?.version.find_record("notes", "hidden")?.and_then(|record| record.data))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(state) = serde_json::from_slice::<serde_json::Value>(bytes) else { return };
    let [own, site] = ["own/.attestory", "site"].map(|name| {
        let storage = fuzz::folder(name);
        fuzz::put_state(&storage, state.clone());
        Arc::new(storage)
    });
    let _ = read(Repo::in_storage(own).view());
    assert!(!matches!(read(View::of_site(&Location::Storage(site), &fuzz::policy())), Ok(Some(_))));
});
