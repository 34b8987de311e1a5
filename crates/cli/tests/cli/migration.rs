//! The first write to each place of each fixture, and its upgrade, when the process dies at any write.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use attestory_repo::{
    Author, Choice, ExportOptions, Location, PublishOptions, PushOptions, Repo, Result, Scope,
    UpgradeOptions, View, upgrade,
};
use attestory_store::FORMAT;
use attestory_store::storage::{Call, Fault, Faulty, Memory, Storage};
use attestory_tlog::{Policy, Signer};
use serde_json::Value;

use crate::shell::Shell;

const ZSTD_FRAME: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

struct Fixture {
    shell: Shell,
    signer: Signer,
}

impl Fixture {
    fn both() -> [Self; 2] {
        let archives: [&[u8]; 2] = [
            include_bytes!("../fixtures/format-1.tar.gz"),
            include_bytes!("../fixtures/format-2.tar.gz"),
        ];
        archives.map(Shell::unpacked).map(|shell| {
            let secret = fs::read_to_string(shell.path("signer")).unwrap();
            Self { signer: secret.trim().parse().unwrap(), shell }
        })
    }

    /// The files of a folder, in memory.
    fn load(&self, folder: &str) -> Memory {
        let memory = Memory::default();
        for file in self.shell.files(folder) {
            let path = file.strip_prefix(self.shell.path(folder)).unwrap().iter();
            let path = Vec::from_iter(path.map(|part| part.to_str().unwrap())).join("/");
            memory.write(&path, &fs::read(file).unwrap()).unwrap();
        }
        memory
    }

    /// A folder of the one collection in the server's root.
    fn in_collection(&self, folder: &str) -> String {
        let id = self.shell.json("collection ls --root root")["id"].clone();
        format!("root/{}/{folder}", id.as_str().unwrap())
    }

    fn repo(&self, storage: Arc<dyn Storage>) -> Repo {
        Repo::in_storage(storage).with_signer(self.signer.clone())
    }

    /// The owner's data set, with its merge completed so that it has something new to give.
    fn owner(&self) -> Repo {
        let owner = self.repo(Arc::new(self.load("own/.attestory")));
        complete_merge(&owner).unwrap();
        owner
    }

    /// Stops `write` at each of its writes in turn. The place must stay sound, with its releases as
    /// they were, and the same call must then get through.
    fn survives(&self, folder: &str, write: impl Fn(Arc<dyn Storage>) -> Result<()>) {
        let original = self.load(folder);
        let (old_state, before) = (state(&original), releases(&original));
        for dying in 0.. {
            let (place, writes) = (Memory::default(), Arc::new(AtomicUsize::new(0)));
            *place.files() = original.files().clone();
            let counter = writes.clone();
            let die = move |call, _: &str| {
                let is_write = !matches!(call, Call::Read | Call::List);
                (is_write && counter.fetch_add(1, SeqCst) >= dying).then_some(Fault::Refused)
            };
            let outcome = write(Arc::new(Faulty::new(place.clone(), die)));
            let (has_died, context) = (writes.load(SeqCst) > dying, format!("{folder} at {dying}"));
            assert!(has_died || outcome.is_ok(), "{context}: {outcome:?}");
            assert!(state(&place) == old_state || state(&place)["format"] == FORMAT, "{context}");
            assert!(releases(&place).starts_with(&before), "{context}");
            if has_died {
                write(Arc::new(place.clone())).unwrap();
                assert!(releases(&place).starts_with(&before), "{context}");
            }
            assert_eq!(state(&place)["format"], FORMAT, "{context}");
            if state(&place)["refs"]["role"] == "site" {
                assert!(!has_zstd(&place), "{context}: a browser could not read it");
            }
            if !has_died {
                break;
            }
        }
    }
}

fn state(place: &Memory) -> Value {
    serde_json::from_slice(&place.files()["state"]).unwrap()
}

fn has_zstd(place: &Memory) -> bool {
    let has_frame = |bytes: &[u8]| memchr::memmem::find(bytes, &ZSTD_FRAME).is_some();
    place.files().iter().any(|(path, bytes)| path.starts_with("segments/") && has_frame(bytes))
}

/// The hash, the records and a proved record of each release, in a place that passes every check.
fn releases(place: &Memory) -> Vec<String> {
    let storage = Arc::new(place.clone());
    let view = match state(place)["refs"]["role"].as_str() {
        Some("site") => View::of_site(&Location::Storage(storage), &Policy::default()).unwrap(),
        _ => Repo::in_storage(storage).view().unwrap(),
    };
    assert_eq!(view.check().unwrap().problems, [""; 0]);
    let describe = |release: Result<attestory_repo::Release>| {
        let revision = view.resolve(&release.unwrap().entry.semver.to_string()).unwrap();
        let (version, mut records) = (&revision.version, Vec::new());
        view.export(version, &ExportOptions::default(), &mut records).unwrap();
        let (slug, id) =
            if version.find_type("T").is_some() { ("T", "oak") } else { ("rows", "r3") };
        // The newest release of a publish that died may have no checkpoint to be proved by yet.
        let proved = view.prove(slug, id, Some(&revision)).ok().map(|proof| {
            proof.verify(&Policy::of_log(view.key().clone())).unwrap().record.unwrap()
        });
        format!("{} {proved:?} {}", version.hash(), String::from_utf8(records).unwrap())
    };
    view.releases().map(describe).collect()
}

fn complete_merge(repo: &Repo) -> Result<()> {
    if repo.view()?.merging().is_some() {
        repo.resolve(&BTreeMap::from([(Scope::All, Choice::Ours)]), &Author::named("Tester"))?;
    }
    Ok(())
}

fn publish(repo: &Repo, site: Arc<dyn Storage>) -> Result<()> {
    let mut options = PublishOptions::default();
    (options.site, options.make_home) = (Some(Location::Storage(site)), true);
    options.offline = true;
    repo.publish(&options).map(drop)
}

fn rename(repo: &Repo) -> Result<()> {
    repo.set_metadata(&[("name".into(), Some("Renamed".into()))], &Author::named("Tester"))
        .map(drop)
}

#[test]
fn a_data_set_and_a_remote_survive_their_first_write() {
    for fixture in Fixture::both() {
        fixture.survives("own/.attestory", |place| complete_merge(&fixture.repo(place)));
        let owner = fixture.owner();
        fixture.survives("remote", |place| {
            owner.push(&Location::Storage(place), &PushOptions::default()).map(drop)
        });
    }
}

#[test]
fn a_site_survives_its_first_publish() {
    for fixture in Fixture::both() {
        // Each attempt signs the same release, since the owner keeps the leaves that a site has had.
        let owner = fixture.owner();
        publish(&owner, Arc::new(fixture.load("site"))).unwrap();
        fixture.survives("site", |place| publish(&owner, place));
    }
}

#[test]
fn a_hosted_collection_survives_its_first_commit_and_release() {
    for fixture in Fixture::both() {
        let [data_set, site] = [".attestory", "site"].map(|it| fixture.in_collection(it));
        fixture.survives(&data_set, |place| rename(&fixture.repo(place)));
        let server = fixture.repo(Arc::new(fixture.load(&data_set)));
        rename(&server).and_then(|()| publish(&server, Arc::new(fixture.load(&site)))).unwrap();
        fixture.survives(&site, |place| publish(&server, place));
    }
}

#[test]
fn every_kind_of_place_survives_its_upgrade() {
    let [old, _] = Fixture::both();
    for folder in ["own/.attestory", "remote", "site"] {
        old.survives(folder, |place| {
            upgrade(&Location::Storage(place), &UpgradeOptions::default()).map(drop)
        });
    }
}
