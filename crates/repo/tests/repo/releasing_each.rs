//! A release for each commit, and a site that stays small and quick to ask.

use std::sync::{Arc, Mutex};

use attestory_formats::Rule;
use attestory_repo::{
    Access, CloneOptions, Error, PublishOptions, Published, PullOptions, Result, View,
};
use attestory_store::storage::{Fault, Faulty, Memory, Storage};

use crate::desk::{Desk, author, has, key};
use crate::fixture::{at, export, policy, repo_in, sound_site};

fn publish_each(desk: &Desk) -> Result<Published> {
    let mut options = PublishOptions::default();
    (options.site, options.each) = (Some(at(desk.site.clone())), true);
    desk.repo.publish(&options)
}

fn semvers(site: &Memory) -> Vec<String> {
    sound_site(site).releases().map(|it| it.unwrap().entry.semver.to_string()).collect()
}

#[test]
fn each_commit_on_the_longest_line_gets_the_release_that_it_would_have_had_alone() {
    let desk = Desk::new();
    desk.import("id,n\na,1\n");
    desk.on_other(|| desk.import("id,n\na,1\nside,1\n"));
    desk.import("id,n\na,2\n");
    desk.import("id,n,m\na,2,x\n");
    assert!(desk.merge("other"));
    let planned = desk.repo.plan_releases(&one_for_each()).unwrap();
    assert_eq!(publish_each(&desk).unwrap().earlier.len(), 3);
    assert_eq!(semvers(&desk.site), ["v1.0.0", "v1.1.0", "v2.0.0", "v2.1.0"]);
    assert_eq!(
        Vec::from_iter(planned.iter().map(|it| it.semver.unwrap().to_string())),
        semvers(&desk.site)
    );
    let (own, site) = (desk.repo.view().unwrap(), sound_site(&desk.site));
    for rev in semvers(&desk.site) {
        assert_eq!(export(&site, &rev).unwrap(), export(&own, &rev).unwrap());
    }
    assert!(publish_each(&desk).unwrap().release.is_none());
}

#[track_caller]
fn assert_is_refused_as_foretold(desk: &Desk) {
    let plans = desk.repo.plan_releases(&one_for_each()).unwrap();
    let foretold = desk.repo.objections(&plans, &Default::default()).unwrap();
    match (&foretold[..], publish_each(desk)) {
        ([Error::PrivateSince(foretold)], Err(Error::PrivateSince(met))) => {
            assert_eq!(*foretold, met)
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn no_earlier_commit_shows_what_the_head_keeps_back() {
    let hide: [fn(&Desk); 5] = [
        |desk| desk.set_access(Access::Private, "b"),
        |desk| (desk.set_access(Access::Private, "b"), desk.remove("b")).0,
        |desk| drop(desk.repo.set_type_access(Access::Private, "t", &author()).unwrap()),
        |desk| {
            drop(desk.import_with("id,code,mail\na,1,x\n", |it| {
                it.read.shaping.extend([Rule::Ignore("mail".into())])
            }))
        },
        |desk| {
            desk.import_with("id,code,mail\na,1,x\nb,2,SECRET\n", |it| it.read.key = key("code"));
            desk.set_access(Access::Private, "2");
        },
    ];
    for (case, hide) in hide.into_iter().enumerate() {
        let desk = Desk::new();
        desk.import("id,code,mail\na,1,x\nb,2,SECRET\n");
        hide(&desk);
        assert_is_refused_as_foretold(&desk);
        desk.publish();
        assert!(!has(&desk.site, "SECRET"), "{case}");
    }
}

#[test]
fn no_earlier_commit_shows_more_of_a_column_that_is_ignored_now() {
    let desk = Desk::new();
    desk.import("id,mail\na,x\n");
    desk.publish();
    desk.import("id,mail\na,SECRET\n");
    desk.import_with("id,mail\na,x\n", |it| it.read.shaping.extend([Rule::Ignore("mail".into())]));
    assert_is_refused_as_foretold(&desk);
    assert!(!has(&desk.site, "SECRET"));
}

#[test]
fn no_release_is_of_a_sources_own_branch_once_there_are_corrections() {
    let desk = Desk::new();
    let snapshot = |text: &str| desk.import_with(text, |it| it.branch = Some("source".into()));
    snapshot("id,name\na,Typo\n");
    assert!(desk.merge("source"));
    desk.publish();
    desk.import("id,name\na,Fixed\n");
    snapshot("id,name\na,Typo\nb,\n");
    snapshot("id,name\na,Typo\nb,\nc,\n");
    assert!(desk.merge("source"));
    publish_each(&desk).unwrap();
    assert!(export(&sound_site(&desk.site), "v1.1.0").unwrap().contains("Fixed"));
}

#[test]
fn a_withheld_record_that_only_an_earlier_commit_had_is_never_released_or_logged() {
    let desk = Desk::new();
    desk.import("id,mail\na,x\nb,SECRET\n");
    desk.import("id,mail\na,x\n");
    desk.withhold("b", "A-REASON");
    assert!(matches!(publish_each(&desk), Err(Error::PrivateSince(_))));
    assert!(desk.publish().withholdings.is_empty());
    assert!(!has(&desk.site, "SECRET") && !has(&desk.site, "A-REASON"));
}

#[test]
fn a_site_keeps_two_partial_bundles_and_serves_a_reader_with_any_older_checkpoint() {
    let (desk, mut checkpoints) = (Desk::new(), Vec::new());
    for number in 0..6 {
        desk.import(&format!("id,n\na,{number}\n"));
        desk.publish();
        checkpoints.push(desk.site.files()["checkpoint"].clone());
    }
    let count = |folder| desk.site.list(folder).unwrap().len();
    assert_eq!((count("tile/entries/000.p"), count("tile/0/000.p")), (2, 6));
    for (number, checkpoint) in checkpoints.iter().enumerate() {
        desk.site.write("checkpoint", checkpoint).unwrap();
        let view = View::of_site(&at(desk.site.clone()), &policy()).unwrap();
        let proved = view.prove("t", "a", None).unwrap().verify(&policy()).unwrap();
        assert_eq!(proved.release.index, number as u64);
    }
}

#[test]
fn a_pull_reads_only_what_is_new_of_the_log() {
    let desk = Desk::new();
    (0..258).for_each(|number| drop(desk.import(&format!("id,n\na,{number}\n"))));
    publish_each(&desk).unwrap();
    let reads = Arc::new(Mutex::new(Vec::new()));
    let log = reads.clone();
    let site = at(Faulty::new(desk.site.clone(), move |_, path: &str| {
        log.lock().unwrap().push(path.to_owned());
        None
    }));
    let clone = repo_in(Memory::default());
    clone.become_clone(&site, &CloneOptions::default()).unwrap();
    let pull = || {
        reads.lock().unwrap().clear();
        let pulled = clone.pull(&site, &PullOptions::default(), &author()).unwrap();
        (pulled.fetched.releases.len(), reads.lock().unwrap().clone())
    };
    assert_eq!(pull(), (0, vec!["checkpoint".into(), "state".into()]));
    desk.import("id,n\na,-1\n");
    desk.publish();
    let (releases, paths) = pull();
    assert!(releases == 1 && !paths.contains(&"tile/entries/000".into()), "{paths:?}");
}

#[test]
fn a_whole_hash_is_found_without_reading_the_history_before_it() {
    let desk = Desk::new();
    (0..258).for_each(|number| drop(desk.import(&format!("id,n\na,{number}\n"))));
    publish_each(&desk).unwrap();
    let site = Faulty::new(desk.site.clone(), |_, path: &str| {
        (path == "tile/entries/000").then_some(Fault::Refused)
    });
    let (view, head) = (View::of_site(&at(site), &policy()).unwrap(), desk.commit());
    for rev in [head.to_string(), desk.head().hash().to_string()] {
        assert_eq!(view.resolve(&rev).unwrap().commit.id, head);
    }
    assert!(view.resolve(&format!("{head:.12}")).is_err());
}

#[test]
fn a_whole_id_does_not_name_a_commit_that_is_on_no_branch() {
    let desk = Desk::new();
    desk.import("id,n\na,1\n");
    desk.repo.create_branch("side", "HEAD").unwrap();
    desk.repo.switch("side").unwrap();
    desk.import("id,n\na,2\n");
    let side = desk.commit();
    desk.repo.switch("main").unwrap();
    let resolve = || desk.repo.view().unwrap().resolve(&side.to_string()).map(|it| it.commit.id);
    assert_eq!(resolve().unwrap(), side);
    desk.repo.delete_branch("side", true).unwrap();
    assert!(matches!(resolve(), Err(Error::NoRevision(_))));
}

fn one_for_each() -> attestory_repo::PublishOptions {
    let mut options = attestory_repo::PublishOptions::default();
    options.each = true;
    options
}
