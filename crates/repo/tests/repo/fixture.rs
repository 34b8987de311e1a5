use std::sync::Arc;

use attestory_formats::{Input, ReadOptions};
use attestory_repo::{
    Access, Author, ExportOptions, ImportOptions, InitOptions, Location, PublishOptions, Published,
    Repo, Result, Subject, View, Withheld, WithholdOptions,
};
use attestory_store::storage::{Memory, Storage};
use attestory_tlog::{Policy, Signer};
use proptest::test_runner::{Config, RngSeed};

pub(crate) fn signer() -> Signer {
    Signer::from_seed("example.org/test", &[7; 32]).unwrap()
}

pub(crate) fn policy() -> Policy {
    Policy::of_log(signer().verifier())
}

pub(crate) fn new_repo() -> (Repo, Memory) {
    let (storage, mut options) = (Memory::default(), InitOptions::default());
    options.signer = Some(signer());
    (Repo::init_in(Arc::new(storage.clone()), options).unwrap(), storage)
}

pub(crate) fn repo_in(storage: impl Storage + 'static) -> Repo {
    Repo::in_storage(Arc::new(storage)).with_signer(signer())
}

pub(crate) fn copy_of(storage: &Memory) -> Memory {
    let copy = Memory::default();
    *copy.files() = storage.files().clone();
    copy
}

pub(crate) fn at(storage: impl Storage + 'static) -> Location {
    Location::Storage(Arc::new(storage))
}

/// An author who says which set any new rows are in.
pub(crate) fn saying(new_rows: Access) -> Author {
    let mut author = Author::named("Tester");
    author.new_rows = Some(new_rows);
    author
}

/// Upserts rows of CSV into the type `t`, and says that the new ones are public.
pub(crate) fn update(repo: &Repo, csv: &str) {
    let mut options = ImportOptions::default();
    options.update = true;
    let input = Input::from_reader("t.csv", csv.as_bytes(), &ReadOptions::default()).unwrap();
    repo.import(&[input], &options, &saying(Access::Public)).unwrap();
}

pub(crate) fn numbered_rows(count: usize) -> String {
    (0..count).fold("id,n\n".into(), |csv, n| csv + &format!("r{n},{n}\n"))
}

pub(crate) fn publish(repo: &Repo, site: impl Storage + 'static) -> Result<Published> {
    let mut options = PublishOptions::default();
    (options.site, options.offline) = (Some(at(site)), true);
    repo.publish(&options)
}

/// Withholds from this store alone, so that a test can go on to each other place in turn.
pub(crate) fn withhold_here(repo: &Repo, subject: &Subject, reason: &str) -> Result<Withheld> {
    let mut options = WithholdOptions::default();
    options.local = true;
    repo.withhold_all(std::slice::from_ref(subject), reason, &options)
}

pub(crate) fn export(view: &View, rev: &str) -> Result<String> {
    let mut bytes = Vec::new();
    view.export(&view.resolve(rev)?.version, &ExportOptions::default(), &mut bytes)?;
    Ok(String::from_utf8(bytes).unwrap())
}

/// A site that passes every check.
pub(crate) fn sound_site(site: &Memory) -> View {
    let view = View::of_site(&at(site.clone()), &policy()).unwrap();
    assert_eq!(view.check().unwrap().problems, [""; 0]);
    view
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
