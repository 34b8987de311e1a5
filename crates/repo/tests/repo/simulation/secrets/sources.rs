//! A source that keeps changing how it names its rows, its columns and itself, imported on stale
//! copies and other branches. The user answers a question truly, and says nothing unasked.
//!
//! Each copy can reach the remote, where each secret is pushed as it is made. So from then on no
//! publish may add a secret to the site, and an erasure must leave nothing there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use attestory_formats::{Input, Key, Rule};
use attestory_repo::{
    Access, Author, Choice, Error, ImportOptions, InitOptions, MergeOptions, Merged,
    PublishOptions, PullOptions, Repo, Result, Scope, Subject, Version,
};
use fastrand::Rng;

use crate::fixture::{at, repo_in, signer};
use crate::simulation::disk::{Disk, Weather};
use crate::stored_bytes::holds;

const STEPS: usize = 40;
const REMOTE: usize = 2;
const SITE: usize = 3;
const IGNORED: &str = "<<ignored>>";

fn name_of(person: usize) -> String {
    format!("<<person {person}>>")
}

/// The table that is imported.
struct Source {
    slug: String,
    /// Each person, with the number in their id and a figure that changes.
    rows: BTreeMap<usize, (usize, u32)>,
    prefix: String,
    ignored_column: String,
    has_place: bool,
}

impl Source {
    fn csv(&self, only: impl Fn(usize) -> bool) -> String {
        let rows = self.rows.iter().filter(|(person, _)| only(**person));
        let [heading, place] = if self.has_place { [",place", ",here"] } else { ["", ""] };
        let line = |(&person, (number, figure)): (&usize, &(usize, u32))| {
            format!(
                "{}{number},{},{figure},{IGNORED}{place}
",
                self.prefix,
                name_of(person)
            )
        };
        let lines = String::from_iter(rows.map(line));
        format!(
            "id,name,figure,{}{heading}
{lines}",
            self.ignored_column
        )
    }
}

struct World {
    rng: Rng,
    /// Two copies, the remote and the site.
    disks: [Disk; 4],
    source: Source,
    next_person: usize,
    /// The people who are private or withheld, and whom no release had by then.
    banned: BTreeSet<usize>,
    secret: BTreeSet<usize>,
    /// Whether the first import, which names the ignored column unasked, has been made.
    is_column_known: bool,
}

/// The types and ids under which a version has a person.
fn records_of(version: &Version, person: usize) -> Vec<(String, String)> {
    let records =
        version.types().into_iter().flat_map(|it| version.list_records(&it.slug, None).unwrap());
    let is_it = |data: &String| data.contains(&name_of(person));
    let found = records.map(Result::unwrap).filter(|it| it.data.as_ref().is_some_and(is_it));
    found.map(|it| (it.slug, it.id)).collect()
}

/// Runs a command, and again with the true answer if it asks. A question means that the rows could
/// be secret ones, which in this world they may well be.
fn answering<T>(run: impl Fn(&Author) -> Result<T>) -> Result<T> {
    match run(&Author::named("Tester")) {
        Err(Error::NewRows(question)) => {
            println!("  asked: {question}");
            run(&crate::fixture::saying(Access::Private))
        }
        outcome => outcome,
    }
}

impl World {
    fn new(seed: u64) -> Self {
        let weather = Arc::<Mutex<Weather>>::default();
        let disks = ["first", "second", "remote", "site"].map(|name| Disk::new(name, &weather));
        let mut options = InitOptions::default();
        options.signer = Some(signer());
        Repo::init_in(Arc::new(disks[0].clone()), options).unwrap();
        let rows = (0..6).map(|person| (person, (person, 0))).collect();
        let source = Source {
            slug: "t".into(),
            rows,
            prefix: String::new(),
            ignored_column: "ssn".into(),
            has_place: seed % 2 == 1,
        };
        let (rng, (banned, secret)) = (Rng::with_seed(seed), Default::default());
        let mut world =
            Self { rng, disks, source, next_person: 6, banned, secret, is_column_known: false };
        world.import(0);
        world.publish(0);
        world.push(0);
        world.repo(1).become_clone(&at(world.disks[REMOTE].clone()), &Default::default()).unwrap();
        (0..2).for_each(|copy| _ = world.repo(copy).create_branch("other", "HEAD").unwrap());
        world
    }

    fn repo(&self, copy: usize) -> Repo {
        let [remote, site] = [REMOTE, SITE].map(|place| at(self.disks[place].clone()));
        repo_in(self.disks[copy].clone()).with_source(remote).with_source(site)
    }

    fn has(&self, place: usize, text: &str) -> bool {
        self.disks[place].memory.files().values().any(|bytes| holds(bytes, text))
    }

    fn import(&mut self, copy: usize) {
        let (mut options, repo, source) = (ImportOptions::default(), self.repo(copy), &self.source);
        let head = repo.view().unwrap().head().unwrap().version;
        let is_new_type = head.find_type(&source.slug).is_none();
        (options.read.slug, options.force) = (Some(source.slug.clone()), true);
        options.read.key = Some(Key::Columns(vec!["id".into()]));
        // Its ids may get a prefix on any night.
        options.read.text = vec!["id".into()];
        options.update = !is_new_type && self.rng.u8(..5) == 0;
        let part = if options.update { self.rng.usize(..2) } else { 2 };
        let csv = source.csv(|person| person % 2 != part);
        let ignore = |options: &mut ImportOptions| {
            options.read.shaping.extend([Rule::Ignore(source.ignored_column.clone())])
        };
        if !std::mem::replace(&mut self.is_column_known, true) {
            ignore(&mut options);
        }
        let run = |options: &ImportOptions| {
            answering(|author| {
                // Whoever is asked about a new type sees its columns too.
                let mut options = options.clone();
                if is_new_type && author.new_rows.is_some() {
                    ignore(&mut options);
                }
                repo.import(
                    &[Input::from_reader("t.csv", csv.as_bytes(), &options.read)?],
                    &options,
                    author,
                )
            })
        };
        let mut outcome = run(&options);
        if let Err(Error::NewColumns { .. } | Error::PrivateColumns { .. }) = outcome {
            ignore(&mut options);
            options.public_columns = true;
            outcome = run(&options);
        }
        match outcome {
            // Every row of a small update can be withheld.
            Ok(_) | Err(Error::EmptySnapshot(_)) => {}
            Err(Error::Refused(_)) if csv.lines().count() == 1 => {}
            Err(error) => panic!("{error}"),
        }
    }

    fn push(&self, copy: usize) {
        match self.repo(copy).push(&at(self.disks[REMOTE].clone()), &Default::default()) {
            Ok(_) | Err(Error::WouldDropCommits { .. }) => {}
            Err(error) => panic!("{error}"),
        }
    }

    /// Settles any conflicts with one side.
    fn conclude(&mut self, copy: usize, mut merged: Option<Merged>) {
        while let Some(Merged::Stopped(_)) = merged {
            let side = if self.rng.bool() { Choice::Ours } else { Choice::Theirs };
            let chosen = [(Scope::All, side)].into();
            merged = Some(answering(|author| self.repo(copy).resolve(&chosen, author)).unwrap());
        }
    }

    fn merge(&mut self, copy: usize, rev: &str) {
        let mut options = MergeOptions::default();
        options.public_columns = true;
        let merged = answering(|author| self.repo(copy).merge(rev, &options, author)).unwrap();
        self.conclude(copy, Some(merged));
    }

    fn fetch(&self, copy: usize, from: usize) {
        let mut options = PullOptions::default();
        options.fetch_only = true;
        self.repo(copy)
            .pull(&at(self.disks[from].clone()), &options, &Author::named("Tester"))
            .unwrap();
    }

    fn publish(&mut self, copy: usize) {
        for _ in 0..3 {
            let outcome = answering(|author| {
                let mut options = PublishOptions::default();
                (options.site, options.author) =
                    (Some(at(self.disks[SITE].clone())), author.clone());
                self.repo(copy).publish(&options)
            });
            match outcome {
                Ok(_) => return self.push(copy),
                Err(Error::Behind { .. }) => {
                    [REMOTE, SITE].into_iter().for_each(|from| self.fetch(copy, from))
                }
                Err(Error::Diverged { .. }) => self.merge(copy, "latest"),
                Err(error @ (Error::Unpublishable(_) | Error::IgnoredColumns { .. })) => {
                    return println!("  refused: {error}");
                }
                Err(error) => panic!("{error}"),
            }
        }
    }

    /// Makes a person of the source private or withholds them, under each id that the head has for them.
    fn make_secret(&mut self, copy: usize, is_erasure: bool) {
        let open = self.source.rows.keys().copied().filter(|it| !self.secret.contains(it));
        let Some(person) = self.rng.choice(Vec::from_iter(open)) else { return };
        let repo = self.repo(copy);
        let records = records_of(&repo.view().unwrap().head().unwrap().version, person);
        // Nothing can recognise a row that another line of history had under an earlier name.
        let is_only = |copy: usize| {
            let view = self.repo(copy).view().unwrap();
            let heads = view.branches().values().chain(view.remote_branches().values());
            let held = view
                .commits(Vec::from_iter(heads.copied()))
                .filter_map(|it| view.revision(it.unwrap().id).ok());
            held.flat_map(|it| records_of(&it.version, person)).all(|it| records.contains(&it))
        };
        let current = (
            self.source.slug.clone(),
            format!("{}{}", self.source.prefix, self.source.rows[&person].0),
        );
        if records != [current] || !(0..=REMOTE).all(is_only) {
            return;
        }
        let (slug, id) = records[0].clone();
        println!("  person {person} is {slug} {id}");
        self.secret.insert(person);
        if is_erasure {
            repo.withhold(&Subject::Record { slug, id }, "Asked").unwrap();

            assert!([copy, REMOTE, SITE].iter().all(|&place| !self.has(place, &name_of(person))));
        } else {
            repo.set_record_access(Access::Private, &slug, &[id], &Author::named("Tester"))
                .unwrap();
            self.push(copy);
        }
        self.banned.extend((!self.has(SITE, &name_of(person))).then_some(person));
    }

    /// Changes the source as it would from one night to the next, and says how.
    fn drift(&mut self) -> &'static str {
        let (rng, source) = (&mut self.rng, &mut self.source);
        match rng.u8(..12) {
            0 => {
                source.prefix = format!("P{}-", rng.u16(..));
                // A respelled row is known only by its id, once its figure has changed too.
                source.rows.values_mut().for_each(|row| row.1 += u32::from(rng.bool()));
                "respells its ids"
            }
            1 => {
                let mut numbers = Vec::from_iter(source.rows.values().map(|row| row.0));
                rng.shuffle(&mut numbers);
                source.rows.values_mut().zip(numbers).for_each(|(row, number)| row.0 = number);
                source.has_place ^= rng.bool();
                "numbers its rows afresh, and may gain or lose a column"
            }
            2 => {
                source.slug = format!("t{}", rng.u16(..));
                "has another name"
            }
            3 => {
                source.ignored_column = format!("ssn{}", rng.u16(..));
                "renames its ignored column"
            }
            4 => {
                let open = source.rows.keys().copied().filter(|it| !self.secret.contains(it));
                rng.choice(Vec::from_iter(open)).map(|person| source.rows.remove(&person));
                "loses a row"
            }
            _ => {
                source.rows.insert(self.next_person, (self.next_person, 0));
                self.next_person += 1;
                "gains a row"
            }
        }
    }

    fn step(&mut self) {
        let (copy, roll) = (self.rng.usize(..2), self.rng.u8(..20));
        println!("copy {copy}, roll {roll}");
        let other_branch =
            if self.repo(copy).view().unwrap().branch() == Some("main") { "other" } else { "main" };
        match roll {
            0..7 => {
                println!("  the source {}", self.drift());
                self.import(copy);
                if roll < 4 {
                    self.make_secret(copy, roll < 2);
                }
            }
            7..9 => self.import(copy),
            9..11 => self.repo(copy).switch(other_branch).unwrap(),
            11 => self.merge(copy, other_branch),
            12..14 => self.push(copy),
            14 => {
                self.fetch(copy, REMOTE);
                self.merge(copy, "origin/main");
            }
            _ => self.publish(copy),
        }
        assert!(!self.has(SITE, IGNORED), "the site has the ignored column");
        for &person in &self.banned {
            assert!(!self.has(SITE, &name_of(person)), "the site has person {person}");
        }
    }
}

/// Runs one seed, and gives how many people were kept off the site.
pub(super) fn simulate(seed: u64) -> usize {
    let mut world = World::new(seed);
    (0..STEPS).for_each(|_| world.step());
    world.banned.len()
}
