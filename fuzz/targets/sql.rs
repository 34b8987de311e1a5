//! A script of SQL, with any names of tables. What it commits passes `fsck`.

#![no_main]

use std::sync::{Arc, mpsc};
use std::time::Duration;

use attestory_formats::{Input, ReadOptions};
use attestory_repo::{Author, Cancel, ImportOptions, InitOptions, Repo};
use attestory_sql::{ArrowResults, ExecuteOptions, execute, is_complete};
use attestory_store::storage::Memory;

static FILES: std::sync::LazyLock<Memory> = std::sync::LazyLock::new(|| {
    let files = Memory::default();
    let repo = Repo::init_in(Arc::new(files.clone()), InitOptions::default()).unwrap();
    for csv in ["id,n,text\na,1,x\nb,2.5,\n", "id,n,text\na,3,x\nc,,é\n"] {
        let input = Input::from_reader("t.csv", csv.as_bytes(), &ReadOptions::default()).unwrap();
        repo.import(&[input], &ImportOptions::default(), &Author::default()).unwrap();
    }
    files
});

libfuzzer_sys::fuzz_target!(|script: &str| {
    let (files, cancel, (running, ended)) =
        (Memory::default(), Cancel::default(), mpsc::channel::<()>());
    files.files().clone_from(&FILES.files());
    let repo = Repo::in_storage(Arc::new(files));
    let stoppable = repo.clone().with_cancel(&cancel);
    // A query may rightly never end.
    std::thread::spawn(move || {
        let _ = ended.recv_timeout(Duration::from_millis(200));
        cancel.cancel();
    });
    is_complete(script);
    let (options, author) = (ExecuteOptions::default(), Author::default());
    let ran = execute(&stoppable, script, &options, &author, &mut ArrowResults::default());
    drop(running);
    if ran.is_ok_and(|it| it.edited.is_some()) {
        assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
    }
});
