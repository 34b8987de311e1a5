//! Copies that know only a part of what has happened: backups, shallow clones and contributors.

use attestory_repo::{Access, CloneOptions, PullOptions, Repo};
use attestory_store::storage::{Call, Fault, Faulty};

use crate::desk::{Desk, author, has, key};
use crate::fixture::{at, repo_in, saying, update};

/// A data set with a private record and one release.
fn released() -> Desk {
    let owner = Desk::new();
    owner.import("id,n\na,1\nhidden,1\n");
    owner.set_access(Access::Private, "hidden");
    owner.publish();
    owner
}

/// A shallow clone that has the last release's commit from the owner, and its version only from the
/// site. The clone's head is a later draft, which it holds whole.
fn shallow_clone_without_the_last_private_set() -> Desk {
    let (owner, mut options) = (released(), CloneOptions::default());
    options.depth = Some(1);
    let shallow = Desk::clone_with(&owner.store, &owner.site, &options);
    owner.add_file("A private scan").unwrap();
    update(&owner.repo, "id,n\na,2\n");
    owner.publish();
    let mut options = PullOptions::default();
    options.fetch_only = true;
    shallow.repo.pull(&at(owner.site.clone()), &options, &author()).unwrap();
    update(&owner.repo, "id,n\nhidden,3\n");
    shallow.pull(&owner.store);
    assert!(shallow.at("v1.1.0").misses_private_records());
    shallow
}

#[test]
fn a_shallow_clone_is_sound_without_the_private_set_of_the_last_release() {
    let shallow = shallow_clone_without_the_last_private_set();
    shallow.assert_is_sound();
    shallow.repo.gc().unwrap();
}

#[test]
fn a_release_can_follow_one_whose_private_set_is_not_held() {
    let shallow = shallow_clone_without_the_last_private_set();
    shallow.repo.remove_remote("origin").unwrap();
    assert_eq!(shallow.publish().release.unwrap().entry.semver.to_string(), "v1.2.0");
}

#[test]
fn two_merge_bases_that_are_held_without_their_private_sets_are_merged() {
    let owner = released();
    let backup = owner.backup();
    update(&owner.repo, "id,n\na,2\nhidden,2\n");
    owner.publish();
    // Two contributors' commits on that release are the bases of two merges that cross.
    let contributors = ["x", "y"].map(|id| {
        let contributor = Desk::clone_of(&owner.site, &owner.site);
        update(&contributor.repo, &format!("id,n\n{id},1\n"));
        contributor
    });
    let sides = [("left", [0, 1]), ("right", [1, 0])].map(|(id, order)| {
        let side = backup.backup();
        update(&side.repo, &format!("id,n\n{id},1\n"));
        for source in order.map(|position| at(contributors[position].store.clone())) {
            let mut options = PullOptions::default();
            options.drafts = true;
            side.repo.pull(&source, &options, &saying(Access::Public)).unwrap();
        }
        side
    });
    sides[0].pull(&sides[1].store);
    assert_eq!(sides[0].csv(), "id,n\na,2\nhidden,1\nleft,1\nright,1\nx,1\ny,1\n");
}

#[test]
fn a_contributors_copy_of_a_record_that_had_other_ids_is_erased_even_under_a_reopened_id() {
    let (owner, rows) = (Desk::new(), "id,code,text\np1,c1,SECRET\np2,c2,other\n");
    owner.import_with(rows, |it| it.read.key = key("id"));
    owner.publish();
    let contributor = Desk::clone_of(&owner.site, &owner.site);
    contributor.import_with(&rows.replace("SECRET", "SECRET-TOO"), |it| it.read.key = key("code"));
    owner.import_with(rows, |it| it.read.key = key("code"));
    assert!(has(&owner.store, "SECRET") && has(&contributor.store, "SECRET-TOO"));
    owner.withhold("c1", "Asked");
    owner.set_access(Access::Public, "c1");

    let mut options = PullOptions::default();
    options.drafts = true;
    owner.repo.pull(&at(contributor.store.clone()), &options, &saying(Access::Public)).unwrap();
    assert!(!has(&owner.store, "SECRET"));
}

#[test]
fn a_contributor_whose_pull_stopped_after_an_erasure_is_not_believed_until_it_pulls_again() {
    let owner = Desk::new();
    owner.import("id,n\na,1\nb,1\n");
    owner.publish();
    let (behind, contributor) = (owner.backup(), Desk::clone_of(&owner.site, &owner.site));
    update(&contributor.repo, "id,n\na,2\n");
    owner.withhold("a", "Asked");
    owner.publish();

    // The first swap erases the record, and the second would store the log's leaf for that.
    let swaps = std::sync::atomic::AtomicUsize::new(0);
    let after_the_first = move |call, _: &str| {
        let is_later =
            call == Call::Swap && swaps.fetch_add(1, std::sync::atomic::Ordering::SeqCst) > 0;
        is_later.then_some(Fault::Refused)
    };
    let stopping: Repo = repo_in(Faulty::new(contributor.store.clone(), after_the_first));
    assert!(stopping.pull(&at(owner.site.clone()), &Default::default(), &author()).is_err());
    let refusal = behind.try_pull(&contributor.store).map(drop).unwrap_err();
    assert!(refusal.to_string().contains("neither copy's log"), "{refusal}");

    contributor.pull(&owner.site);
    behind.pull(&contributor.store);
    assert_eq!(behind.csv(), "id,n\nb,1\n");
    behind.assert_is_sound();
}

#[test]
fn no_query_passes_the_public_changes_of_a_release_for_all_of_them() {
    let view = shallow_clone_without_the_last_private_set().repo.view().unwrap();
    for table in ["t@v1.1.0..HEAD", "t@*"] {
        let sql = format!("select * from \"{table}\"");
        let run = |view| {
            attestory_sql::query(view, "HEAD", &sql, &mut attestory_sql::ArrowResults::default())
        };
        assert!(matches!(run(&view), Err(attestory_repo::Error::PrivateSetMissing)), "{table}");
        run(&view.public_only()).unwrap();
    }
}
