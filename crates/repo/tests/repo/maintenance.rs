use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::fixture::*;

#[test]
fn gc_keeps_every_version_and_leaves_two_files() {
    let (repo, storage) = new_repo();
    update(&repo, &numbered_rows(3000));
    (0..40).for_each(|n| {
        update(&repo, &format!("id,n,text\nr{},0,{}\n", n * 7, "long ".repeat(n * 30)))
    });
    assert!(storage.files().len() <= 17);
    let versions = || {
        Vec::from_iter(
            (0..=40).map(|back| export(&repo.view().unwrap(), &format!("HEAD~{back}")).unwrap()),
        )
    };
    let (before, old_reader) = (versions(), repo.view().unwrap());

    assert_eq!(repo.gc().unwrap().after.files, 2);
    assert!(versions() == before && export(&old_reader, "HEAD").unwrap() == before[0]);
    assert_eq!(storage.files().len(), 3);
    assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
}

#[test]
fn gc_runs_beside_a_reader_and_a_writer() {
    let (repo, _) = new_repo();
    update(&repo, &numbered_rows(2000));
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) {
                assert!(export(&repo.view().unwrap(), "HEAD").unwrap().lines().count() >= 2000);
            }
        });
        let writer =
            scope.spawn(|| (0..30).for_each(|n| update(&repo, &format!("id,n\nnew{n},1\n"))));
        let collected: Vec<_> = (0..10).map(|_| repo.gc()).collect();
        let written = writer.join();
        done.store(true, SeqCst);
        written.unwrap();
        collected.into_iter().for_each(|result| assert!(result.is_ok(), "{result:?}"));
    });
    assert_eq!(export(&repo.view().unwrap(), "HEAD").unwrap().lines().count(), 2030);
    assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
}
