//! Owners, partial clones and a contributor edit one table in every way that there is, while people
//! in it are made private and withheld. After each command, every decoded byte of every place is
//! searched for markers that must not be there, and each refusal must be one that the model foretold.

mod commands;
mod edits;
mod model;
mod people;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use attestory_repo::internal::saving_every;
use attestory_repo::{Access, CloneOptions, CommitId, Error, InitOptions, Repo, View};
use commands::{Command, Foretold, NEW_ROWS};
use fastrand::Rng;
use model::{Model, heard};
use people::{Marker, Searcher};

use super::disk::{Disk, Fault, Weather};
use crate::fixture::{at, policy, repo_in, signer};

const STEPS: usize = 60;
/// Copies 0 and 1 are whole, and 0 has a backup.
const ONE_TYPE: usize = 2;
const SHALLOW: usize = 3;
const CONTRIBUTOR: usize = 4;
const REMOTE: usize = 5;
const SITE: usize = 6;

fn edits_by_sql(seed: u64) -> bool {
    seed % 7 < 3
}

fn renames(seed: u64) -> bool {
    seed % 7 < 2
}

struct World {
    rng: Rng,
    model: Model,
    searcher: Searcher,
    weather: Arc<Mutex<Weather>>,
    disks: [Disk; 7],
    heads: [Option<CommitId>; 6],
    /// For a copy whose merge has conflicts, the people that the other side knows to be private.
    merging: [Option<BTreeSet<usize>>; 6],
    /// Whether a fault may have left files that the place's state no longer names.
    has_strays: [bool; 6],
    backup: BTreeMap<String, Vec<u8>>,
    /// The commit of the site's last release, whether or not that has its checkpoint.
    released: Option<CommitId>,
    /// After so many bytes a pull saves its work and goes on.
    pause: u64,
    /// Whether some imports give every row a new id, and drop the columns of the old one.
    renumbers: bool,
}

impl World {
    fn new(seed: u64) -> Self {
        let weather = Arc::<Mutex<Weather>>::default();
        let names = ["first", "second", "one-type", "shallow", "contributor", "remote", "site"];
        let mut world = Self {
            rng: Rng::with_seed(seed),
            model: Model::default(),
            searcher: Searcher::default(),
            disks: names.map(|name| Disk::new(name, &weather)),
            weather,
            heads: Default::default(),
            merging: Default::default(),
            has_strays: Default::default(),
            backup: BTreeMap::new(),
            released: None,
            pause: if seed.is_multiple_of(3) { 1500 } else { u64::MAX },
            renumbers: seed.is_multiple_of(4),
        };
        let mut options = InitOptions::default();
        options.signer = Some(signer());
        Repo::init_in(Arc::new(world.disks[0].clone()), options).unwrap();
        world.observe(0, BTreeSet::new());
        for command in [
            Command::Import(0),
            Command::ImportOther(0),
            Command::Publish(0),
            Command::Push(0),
            Command::BackUp,
        ] {
            assert!(world.step(command, None));
        }
        (1..=CONTRIBUTOR).for_each(|copy| world.clone_afresh(copy));
        world
    }

    fn repo(&self, copy: usize) -> Repo {
        let repo = saving_every(repo_in(self.disks[copy].clone()), self.pause);
        repo.with_source(at(self.disks[if copy == CONTRIBUTOR { SITE } else { REMOTE }].clone()))
    }

    /// A view that no fault reaches.
    fn view(&self, copy: usize) -> View {
        match copy {
            SITE => View::of_site(&at(self.disks[SITE].memory.clone()), &policy()).unwrap(),
            _ => repo_in(self.disks[copy].memory.clone()).view().unwrap(),
        }
    }

    fn head(&self, copy: usize) -> CommitId {
        self.heads[copy].unwrap()
    }

    fn observe(&mut self, copy: usize, private: BTreeSet<usize>) {
        self.heads[copy] = Some(self.model.observe(&self.view(copy), private));
    }

    fn clone_afresh(&mut self, copy: usize) {
        let mut options = CloneOptions::default();
        options.depth = (copy == SHALLOW).then_some(1);
        options.types.extend((copy == ONE_TYPE).then(|| "t".into()));
        self.disks[copy].memory.files().clear();
        let source = if copy == CONTRIBUTOR { SITE } else { REMOTE };
        self.repo(copy).become_clone(&at(self.disks[source].clone()), &options).unwrap();
        (self.merging[copy], self.has_strays[copy]) = (None, false);
        self.observe(copy, BTreeSet::new());
    }

    /// Runs a command, and if that asks about new rows, such a command again with an answer. An
    /// owner takes no risk, and a contributor has no private set. Says whether it succeeded.
    fn step(&mut self, command: Command, fault: Option<Fault>) -> bool {
        NEW_ROWS.set(None);
        let mut result = self.try_step(command, fault);
        if let Err(Error::NewRows(_)) = result {
            NEW_ROWS.set(Some(if command.copies()[0] == CONTRIBUTOR {
                Access::Public
            } else {
                Access::Private
            }));
            result = self.try_step(command, fault);
        }
        result.is_ok()
    }

    /// Runs a command, and checks every place.
    fn try_step(&mut self, command: Command, fault: Option<Fault>) -> Result<(), Error> {
        let on_site = self.searcher.markers(&self.disks[SITE]);
        let had_heard = command.publisher().map(|copy| heard(&self.view(copy)));
        let stubs = self.withheld_in_head(command.copies()[0]);
        let Some(prepared) = self.prepare(command) else { return Ok(()) };
        self.weather.lock().unwrap().fault = fault.filter(|_| !command.is_outside_the_product());
        let result = (prepared.run)(self);
        let has_struck = self.weather.lock().unwrap().clear();
        println!("{command:?} {} {:?}: {result:?}", prepared.detail, fault.filter(|_| has_struck));
        match (&result, &prepared.foretold) {
            (Ok(()), Foretold::Success | Foretold::Either(_)) => {}
            (Err(error), Foretold::Refusal(is_expected) | Foretold::Either(is_expected))
                if is_expected(error) => {}
            (Err(Error::NewRows(_)), _) if NEW_ROWS.get().is_none() => {}
            // Another copy has made private a row that is public in this head.
            (Err(Error::Unpublishable(_)), _) if self.shows_hidden_person(command.copies()[0]) => {}
            (Err(Error::Unpublishable(reasons)), _)
                if reasons.iter().all(|it| self.model.explains(it)) => {}
            // The removal of a withheld record cannot be committed in the middle of a merge.
            (Err(Error::Merging), _)
                if self.merging[command.copies()[0]].is_some() && command.publisher().is_some() => {
            }
            (Err(error), _) if has_struck && !error.is_damage() => {}
            (Ok(()), Foretold::Refusal(_)) => panic!("the model foretold a refusal"),
            (Err(error), _) => panic!("the model did not foretell this: {error}"),
        }

        for copy in command.copies() {
            let before =
                self.heads[copy].map(|head| self.model.private_at(head)).unwrap_or_default();
            let learned = &prepared.private | &self.merging[copy].clone().unwrap_or_default();
            self.observe(copy, &before | &learned);
            self.merging[copy] = self.view(copy).merging().map(|_| learned);
            let is_tidied = result.is_ok() && matches!(command, Command::Gc(_));
            self.has_strays[copy] = has_struck || self.has_strays[copy] && !is_tidied;
            self.check_copy(copy);
        }
        if NEW_ROWS.get().is_some() {
            self.model.has_answered = true;
            let rows = people::rows(&self.view(command.copies()[0]).head().unwrap().version);
            let private = rows.iter().filter(|(_, row)| row.is_private);
            self.model.hidden_by_answer.extend(private.map(|(person, _)| *person));
            self.model.said_gone.extend(people::everyone().filter(|it| !rows.contains_key(it)));
        }
        if !command.is_outside_the_product() {
            self.check_still_hidden(command.copies()[0], &stubs);
        }
        if let Some((copy, had_heard)) = command.publisher().zip(had_heard) {
            let is_finished = result.is_ok() && !has_struck;
            for marker in self.searcher.markers(&self.disks[SITE]) {
                let is_due = is_finished || !on_site.contains(&marker);
                assert!(
                    !(is_due && self.model.is_banned_from_site(marker, &had_heard)),
                    "the site has {marker:?}"
                );
            }
            super::assert_is_sound(&self.view(SITE));
            self.check_queries(SITE);
            self.note_release(copy);
        }
        result
    }

    fn shows_hidden_person(&self, copy: usize) -> bool {
        let rows = people::rows(&self.view(copy).head().unwrap().version);
        let hidden = &self.model.hidden | &self.model.hidden_by_answer;
        rows.iter().any(|(person, row)| !row.is_private && hidden.contains(person))
    }

    fn check_copy(&mut self, copy: usize) {
        let (view, name) = (self.view(copy), self.disks[copy].name);
        assert_eq!(self.repo(copy).fsck().unwrap().problems, [""; 0], "in {name}");
        for (person, row) in people::rows(&view.head().unwrap().version) {
            assert!(
                row.cells.is_some() || self.model.withheld.contains(&person),
                "{name} has lost {}",
                row.id
            );
        }
        let heard = heard(&view);
        for marker in self.searcher.markers(&self.disks[copy]) {
            let may_be_stray = self.has_strays[copy] && matches!(marker, Marker::Early(_));
            let is_banned = self.model.is_banned_from_copy(marker, &heard, copy != CONTRIBUTOR);
            assert!(may_be_stray || !is_banned, "{name} has {marker:?}");
        }
    }

    /// The people whose withholding a copy has heard of, and whose erased rows are in its head.
    fn withheld_in_head(&self, copy: usize) -> BTreeSet<usize> {
        let view = self.view(copy);
        let rows = people::rows(&view.head().unwrap().version);
        let is_erased = |person: &usize| rows.get(person).is_some_and(|row| row.cells.is_none());
        heard(&view).into_iter().filter(is_erased).collect()
    }

    /// A withheld row is never replaced by a public one unasked, even under a key that hides whose it is.
    fn check_still_hidden(&self, copy: usize, withheld: &BTreeSet<usize>) {
        for (person, row) in people::rows(&self.view(copy).head().unwrap().version) {
            let is_shown = row.cells.is_some() && !row.is_private && copy != CONTRIBUTOR;
            let is_allowed = self.model.allowed.contains(&Marker::Late(person))
                || self.model.shown_renumbered.contains(&row.id);
            assert!(!is_shown || is_allowed || !withheld.contains(&person), "{} is public", row.id);
        }
    }

    /// A release is made once the site's state names its leaf, even if the publish then fails.
    fn note_release(&mut self, copy: usize) {
        let (files, head) = (self.disks[SITE].memory.files(), self.head(copy));
        let state = String::from_utf8_lossy(&files["state"]);
        let leaf = format!(r#""commit":"{}","release""#, attestory_dag::B64Hash::from(head));
        let has_leaf = |(path, bytes): (&String, &Vec<u8>)| {
            path.strip_prefix("segments/")
                .is_some_and(|name| state.contains(&format!("\"{name}\"")))
                && crate::stored_bytes::holds(bytes, &leaf)
        };
        if files.iter().any(has_leaf)
            && self.released.is_none_or(|last| self.model.is_behind(last, head))
        {
            self.released = Some(head);
        }
    }

    fn pull_and_resolve(&mut self, into: usize, from: usize) {
        assert!(self.step(Command::Pull { into, from }, None));
        for _ in 0..20 {
            self.step(Command::Resolve(into), None);
        }
        assert!(self.merging[into].is_none(), "no choice settles the merge");
    }

    /// Once the faults stop, plain commands bring every copy to the same head and the same erasures.
    fn settle(&mut self) {
        (0..REMOTE).for_each(|copy| assert!(self.step(Command::Abort(copy), None)));
        for copy in [0, 1, ONE_TYPE, SHALLOW] {
            self.pull_and_resolve(copy, REMOTE);
            assert!(self.step(Command::Push(copy), None));
        }
        for from in [REMOTE, SITE, CONTRIBUTOR] {
            self.pull_and_resolve(0, from);
        }
        for command in [Command::Push(0), Command::Publish(0), Command::Push(0)] {
            assert!(self.step(command, None));
        }
        // A pull can add a commit that applies a secret, so those are shared too.
        for copy in [1, ONE_TYPE, SHALLOW] {
            self.pull_and_resolve(copy, REMOTE);
            assert!(self.step(Command::Push(copy), None));
        }
        for copy in 0..REMOTE {
            self.pull_and_resolve(copy, if copy == CONTRIBUTOR { SITE } else { REMOTE });
        }
        (0..SITE).for_each(|copy| assert!(self.step(Command::Gc(copy), None)));
        self.check_queries(CONTRIBUTOR);
        for copy in [1, ONE_TYPE, SHALLOW, REMOTE] {
            assert_eq!(
                (self.head(copy), heard(&self.view(copy))),
                (self.head(0), heard(&self.view(0)))
            );
        }
    }
}

#[test]
fn no_command_or_fault_leaves_a_withheld_or_private_marker_where_it_must_not_be() {
    super::for_each_seed("secrets", |seed| {
        let mut world = World::new(seed);
        for _ in 0..STEPS {
            let (command, fault) = (Command::random(&mut world.rng), Fault::random(&mut world.rng));
            let is_faulty = world.rng.u8(..4) == 0;
            world.step(command, is_faulty.then_some(fault));
            if edits_by_sql(seed) && world.rng.u8(..3) == 0 {
                let (copy, fault) =
                    (world.rng.usize(..=CONTRIBUTOR), Fault::random(&mut world.rng));
                let is_rename = renames(seed) && world.rng.u8(..3) == 0;
                let command = if is_rename { Command::Rename(copy) } else { Command::Sql(copy) };
                world.step(command, is_faulty.then_some(fault));
            }
        }
        world.settle();
    });
}

#[test]
fn no_change_in_a_source_and_no_stale_copy_brings_a_secret_to_the_site() {
    let protected = std::sync::atomic::AtomicUsize::new(0);
    super::run_seeds(|seed| {
        _ = protected.fetch_add(sources::simulate(seed), std::sync::atomic::Ordering::Relaxed)
    });
    assert!(protected.into_inner() > 0);
}
