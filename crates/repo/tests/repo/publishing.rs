use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use attestory_repo::{Error, PublishOptions, Subject};
use attestory_store::storage::{Call, Fault, Faulty, Memory};
use serde_json::Value;

use crate::desk::has;
use crate::fixture::*;
use crate::stored_bytes::holds;

#[test]
fn whoever_comes_next_finishes_an_interrupted_publish() {
    let ((repo, storage), site) = (new_repo(), Memory::default());
    update(&repo, "id,n\na,SECRET\nb,2\n");
    let mut options = PublishOptions::default();
    (options.site, options.downloads) = (Some(at(site.clone())), Some(true));
    repo.publish(&options).unwrap();
    for file in ["segments/", "index.html", "latest/t.csv"] {
        assert!(
            site.files().iter().any(|(path, it)| path.starts_with(file) && holds(it, "SECRET"))
        );
    }
    update(&repo, "id,n\nc,3\n");
    crate::fixture::withhold_here(
        &repo,
        &Subject::Record { slug: "t".into(), id: "a".into() },
        "A reason",
    )
    .unwrap();

    for fault in [Fault::Refused, Fault::ReplyLost] {
        for failing in 0.. {
            let (storage, site, calls) =
                (copy_of(&storage), copy_of(&site), Arc::new(AtomicUsize::new(0)));
            let counter = calls.clone();
            let crash = move |_, _: &str| match counter.fetch_add(1, SeqCst).checked_sub(failing)? {
                0 => Some(fault),
                _ => Some(Fault::Refused),
            };
            let _ = publish(
                &repo_in(Faulty::new(storage.clone(), crash.clone())),
                Faulty::new(site.clone(), crash),
            );

            // Once the state counts the erasure as done, only segments that it no longer names are left.
            let state: Value = serde_json::from_slice(&site.files()["state"]).unwrap();
            for (path, bytes) in site.files().iter().filter(|_| state["refs"]["erased"] == 3) {
                assert!(path.starts_with("segments/") || !holds(bytes, "SECRET"), "{path}");
            }
            let repo = repo_in(storage);
            publish(&repo, site.clone()).unwrap();
            let view = sound_site(&site);
            assert_eq!(view.log_leaves().count(), 3, "{fault:?} at call {failing}");
            assert_eq!(
                export(&view, "v1.1.0").unwrap(),
                export(&repo.view().unwrap(), "HEAD").unwrap()
            );
            assert!(!has(&site, "SECRET"), "{fault:?} at call {failing}");
            assert!(repo.fsck().unwrap().problems.is_empty());
            if calls.load(SeqCst) <= failing {
                break;
            }
        }
    }
}

#[test]
fn a_release_never_silently_undoes_another() {
    let ((ours, storage), site) = (new_repo(), Memory::default());
    update(&ours, "id,n\na,1\n");
    publish(&ours, site.clone()).unwrap();
    let (theirs, rewound) = (repo_in(copy_of(&storage)), copy_of(&site));
    update(&ours, "id,n\na,2\n");
    update(&theirs, "id,n\na,3\n");
    publish(&ours, site.clone()).unwrap();
    assert!(matches!(publish(&theirs, site), Err(Error::Behind { .. })));

    publish(&theirs, rewound.clone()).unwrap();
    assert!(matches!(publish(&ours, rewound), Err(Error::Fork { .. })));
}

#[test]
fn a_site_that_was_rolled_back_gets_the_same_releases_again() {
    let ((repo, _), site) = (new_repo(), Memory::default());
    update(&repo, "id,n\na,1\n");
    publish(&repo, site.clone()).unwrap();
    let backup = copy_of(&site);
    update(&repo, "id,n\na,2\n");
    publish(&repo, site.clone()).unwrap();
    publish(&repo, backup.clone()).unwrap();
    assert_eq!(backup.files()["checkpoint"], site.files()["checkpoint"]);
    sound_site(&backup);
}

#[test]
fn a_partial_tile_stays_until_its_full_tile_exists() {
    let ((repo, _), site) = (new_repo(), Memory::default());
    let tiles = || site.files().keys().filter(|path| path.starts_with("tile/0/")).count();
    for n in 1..=257 {
        update(&repo, &format!("id,n\na,{n}\n"));
        publish(&repo, site.clone()).unwrap();
        assert_eq!(tiles(), n % 256 + n / 256);
    }
    assert!(site.files().contains_key("manifest"));
    assert!(export(&sound_site(&site), "v1.6.0").unwrap().contains(r#""n":7"#));
}

#[test]
fn the_next_release_removes_what_a_publish_that_died_has_left() {
    let ((repo, _), site) = (new_repo(), Memory::default());
    update(&repo, "id,n\na,1\n");
    publish(&repo, site.clone()).unwrap();
    update(&repo, "id,n\na,2\n");
    let before = site.files().clone();
    let dies = |call, _: &str| matches!(call, Call::Swap | Call::Delete).then_some(Fault::Refused);
    publish(&repo, Faulty::new(site.clone(), dies)).unwrap_err();
    let left = Vec::from_iter(site.files().keys().filter(|it| !before.contains_key(*it)).cloned());

    update(&repo, "id,n\na,3\n");
    publish(&repo, site.clone()).unwrap();
    assert!(!left.is_empty() && left.iter().all(|path| !site.files().contains_key(path)));
    sound_site(&site);
}
