//! What a program that embeds the library relies on: threads, cancelling, and errors as data.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use attestory_formats::advice::{Part, Setting, Step, Wording};
use attestory_formats::{Input, ReadOptions};
use attestory_repo::{
    Access, Cancel, Error, ErrorKind, ImportOptions, Imported, Location, PublishOptions, Repo,
    Result, Subject, View,
};
use attestory_store::storage::{self, Fetched, Memory, Storage, Tagged};
use rayon::prelude::*;

use crate::desk::author;
use crate::fixture::{self, at, copy_of, new_repo, policy, repo_in};

/// Storage that calls `before` ahead of each read or write.
struct Watched<F>(Memory, F);

impl<F: Fn() + Send + Sync> Storage for Watched<F> {
    fn locate(&self, path: &str) -> String {
        self.0.locate(path)
    }

    fn read(&self, path: &str, limit: u64) -> storage::Result<Option<Tagged>> {
        self.1();
        self.0.read(path, limit)
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> storage::Result<Option<Fetched>> {
        self.1();
        self.0.read_range(path, range)
    }

    fn write(&self, path: &str, bytes: &[u8]) -> storage::Result<()> {
        self.1();
        self.0.write(path, bytes)
    }

    fn swap(
        &self,
        path: &str,
        expected: Option<&str>,
        bytes: &[u8],
    ) -> storage::Result<Option<String>> {
        self.1();
        self.0.swap(path, expected, bytes)
    }

    fn delete(&self, path: &str) -> storage::Result<()> {
        self.0.delete(path)
    }

    fn list(&self, folder: &str) -> storage::Result<Vec<String>> {
        self.0.list(folder)
    }
}

fn import(repo: &Repo, rows: u32, value: u32) -> Result<Imported> {
    let csv = String::from_iter((0..rows).map(|n| format!("r{n},{value}\n")));
    let input =
        Input::from_reader("t.csv", format!("id,n\n{csv}").as_bytes(), &ReadOptions::default())?;
    repo.import(&[input], &ImportOptions::default(), &author())
}

fn export(repo: &Repo) -> Result<String> {
    fixture::export(&repo.view()?, "HEAD")
}

/// A data set with a table of a few leaves.
fn stored() -> Memory {
    let (repo, memory) = new_repo();
    import(&repo, 3000, 1).unwrap();
    memory
}

#[test]
fn a_job_that_panics_is_an_error_and_never_a_short_stream() {
    let memory = stored();
    let repo = repo_in(Watched(memory.clone(), || {
        let is_job = std::thread::current().name().is_some_and(|it| it.starts_with("attestory-"));
        assert!(!is_job, "the disk caught fire");
    }));
    for error in
        [export(&repo).err(), import(&repo, 3000, 2).err(), repo.fsck().err(), repo.gc().err()]
    {
        let error = error.unwrap();
        assert_eq!((error.kind(), error.is_refusal()), (ErrorKind::Bug, false));
        assert!(error.to_string().contains("the disk caught fire"));
    }
    assert_eq!(export(&repo_in(memory)).unwrap().matches(r#""n":1}"#).count(), 3000);
}

#[test]
fn every_worker_of_rayons_global_pool_can_call_at_once() {
    let repo = repo_in(stored());
    let lines = rayon::broadcast(|_| export(&repo).unwrap().lines().count());
    assert!(lines.into_par_iter().all(|count| count == 3000));
}

#[test]
fn a_tokio_task_can_read_from_a_web_host() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Location::Web(format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = std::io::BufRead::lines(std::io::BufReader::new(&stream));
            lines.map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            std::io::Write::write_all(
                &mut stream,
                b"HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n",
            )
            .unwrap();
        }
    });
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let opened = runtime.block_on(async { View::of_site(&site, &policy()) });
    assert!(matches!(opened, Err(Error::SiteMissing(_))));
}

/// Cancels `work` at later and later calls to storage, until it gets through. Gives how often it stopped.
fn cancel_at_each_step<T>(memory: &Memory, work: impl Fn(&Repo) -> Result<T>) -> u64 {
    let before = export(&repo_in(memory.clone())).unwrap();
    let stops = |&step: &u64| {
        let (cancel, calls) = (Cancel::default(), AtomicU64::new(0));
        let trigger = cancel.clone();
        let count = move || {
            if calls.fetch_add(1, Ordering::Relaxed) == step * step {
                trigger.cancel()
            }
        };
        let Err(error) = work(&repo_in(Watched(memory.clone(), count)).with_cancel(&cancel)) else {
            return false;
        };
        assert_eq!(error.kind(), ErrorKind::Cancelled, "{error}");
        assert!(export(&repo_in(memory.clone())).unwrap() == before);
        true
    };
    let count = (0..).take_while(stops).count() as u64;
    assert_eq!(repo_in(memory.clone()).fsck().unwrap().problems, [""; 0]);
    count
}

#[test]
fn cancelled_work_changes_nothing_and_can_be_run_again() {
    let (memory, site, mut options) = (stored(), Memory::default(), PublishOptions::default());
    options.site = Some(at(site.clone()));
    let subject = Subject::Record { slug: "t".into(), id: "r7".into() };
    let stops = [
        cancel_at_each_step(&memory, |repo| import(repo, 3000, 2)),
        cancel_at_each_step(&memory, export),
        cancel_at_each_step(&memory, |repo| repo.publish(&options)),
        cancel_at_each_step(&memory, |repo| {
            repo.clone().with_source(at(site.clone())).withhold(&subject, "Asked")
        }),
        cancel_at_each_step(&memory, Repo::gc),
        cancel_at_each_step(&memory, Repo::fsck),
    ];
    assert!(stops.iter().all(|&count| count > 1), "{stops:?}");
    assert_eq!(export(&repo_in(memory)).unwrap().matches(r#""n":2}"#).count(), 2999);
    let checked = View::of_site(&at(site), &policy()).unwrap().check().unwrap();
    assert_eq!((checked.releases, checked.problems.len()), (1, 0));
}

#[test]
fn an_empty_list_of_ids_and_a_misspelt_type_are_harmless() {
    let repo = repo_in(stored());
    assert_eq!(repo.remove_records("t", &[], &author()).unwrap().commit, None);
    assert_eq!(repo.set_record_access(Access::Private, "t", &[], &author()).unwrap().commit, None);
    let head = repo.view().unwrap().head().unwrap().version;
    assert!(matches!(head.find_record("T", "r1"), Err(Error::NoType { .. })));
    assert!(matches!(head.list_records("T", None).err(), Some(Error::NoType { .. })));
    assert_eq!(head.list_records("t", None).unwrap().count(), 3000);
}

struct Keywords;

impl Wording for Keywords {
    fn setting(&self, setting: &Setting) -> String {
        format!("{}=True", setting.name)
    }

    fn step(&self, step: &Step) -> String {
        format!("data.{}()", step.operation)
    }
}

#[test]
fn remedies_and_notes_are_put_in_the_callers_words() {
    let repo = repo_in(stored()).with_wording(Arc::new(Keywords));
    let error = import(&repo, 10, 1).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Unconfirmed);
    let [remedy] = &error.remedies()[..] else { panic!("{error}") };
    assert!(remedy.parts().iter().any(|it| matches!(it, Part::Setting(it) if it.name == "force")));
    assert_eq!(
        remedy.worded(&Keywords),
        "check that the file is whole; then add force=True, or update=True to keep the other records"
    );

    let input = Input::from_reader("t.csv", &b"id,n\nr1,1\n"[..], &ReadOptions::default()).unwrap();
    let mut options = ImportOptions::default();
    options.dry_run = true;
    let notes = repo.import(&[input], &options, &author()).unwrap().edited.notes;
    assert!(notes[0].ends_with("so it will need force=True"), "{notes:?}");
}

/// Cancels `work` at each call to either place in turn, from the same start. It must say that it was
/// cancelled just if it has had no effect.
fn cancel_each_call<T>(
    places: [&Memory; 2],
    work: impl Fn(Repo, Location) -> Result<T>,
    has_effect: impl Fn(&[Memory; 2]) -> bool,
) {
    for step in 0.. {
        let (copies, cancel, calls) =
            (places.map(copy_of), Cancel::default(), Arc::new(AtomicU64::new(0)));
        let (trigger, counter) = (cancel.clone(), calls.clone());
        let count = move || {
            if counter.fetch_add(1, Ordering::Relaxed) == step {
                trigger.cancel()
            }
        };
        let [own, other] = copies.clone().map(|memory| Watched(memory, count.clone()));
        let outcome =
            work(repo_in(own).with_cancel(&cancel), at(other)).map(drop).map_err(|it| it.kind());
        assert_eq!(
            outcome,
            if has_effect(&copies) { Ok(()) } else { Err(ErrorKind::Cancelled) },
            "at call {step}"
        );
        if calls.load(Ordering::Relaxed) <= step {
            return;
        }
    }
}

#[test]
fn work_that_has_taken_effect_is_never_reported_as_cancelled() {
    let ((repo, own), empty) = (new_repo(), Memory::default());
    import(&repo, 3, 1).unwrap();
    let has_rows =
        |place: &Memory| export(&repo_in(place.clone())).is_ok_and(|it| it.contains("r2"));
    cancel_each_call(
        [&own, &empty],
        |repo, remote| repo.push(&remote, &Default::default()),
        |[_, remote]| has_rows(remote),
    );
    cancel_each_call(
        [&empty, &own],
        |repo, source| repo.become_clone(&source, &Default::default()),
        |[clone, _]| has_rows(clone),
    );
    let publish = |repo: Repo, site| {
        let mut options = PublishOptions::default();
        (options.site, options.downloads) = (Some(site), Some(true));
        repo.publish(&options)
    };
    cancel_each_call([&own, &empty], publish, |[_, site]| site.files().contains_key("state"));
}
