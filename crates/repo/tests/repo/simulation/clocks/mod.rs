//! Three owners, a remote, a site and a reader make edits that never conflict, so every version is
//! known exactly. After each command, every copy must be in its old state or the new, and in the new
//! one if the command succeeded.

mod model;

use std::sync::{Arc, Mutex};

use attestory_formats::{Input, ReadOptions};
use attestory_repo::{
    Author, CloneOptions, Error, ImportOptions, InitOptions, Merged, PullOptions, Repo, Result,
    Subject, View,
};

use fastrand::Rng;
use model::{Clock, Model, OWNERS, join, mark};

use super::disk::{Disk, Fault, Weather};
use crate::fixture::{at, policy, publish, repo_in, signer};

const STEPS: usize = 60;
const REMOTE: usize = 3;
const READER: usize = 4;
const SITE: usize = 5;

#[derive(Clone, Copy, Debug)]
enum Command {
    Import(usize),
    Withhold(usize),
    Gc(usize),
    Push(usize),
    Pull { into: usize, from: usize },
    Publish(usize),
}

impl Command {
    fn random(rng: &mut Rng) -> Self {
        let owner = rng.usize(..OWNERS.len());
        match rng.u8(..16) {
            0..4 => Self::Import(owner),
            4 => Self::Withhold(owner),
            5 => Self::Gc(rng.usize(..=READER)),
            6..8 => Self::Push(owner),
            8..10 => Self::Pull { into: owner, from: REMOTE },
            10..12 => Self::Pull { into: owner, from: (owner + rng.usize(1..3)) % 3 },
            12 => Self::Pull { into: READER, from: SITE },
            _ => Self::Publish(owner),
        }
    }
}

/// No row here is a withheld one under another id.
fn vouching() -> Author {
    crate::fixture::saying(attestory_repo::Access::Public)
}

struct World {
    rng: Rng,
    model: Model,
    weather: Arc<Mutex<Weather>>,
    disks: [Disk; 6],
    /// For the site, that of its last release.
    clocks: [Clock; 6],
    releases: Vec<Clock>,
    /// The ids whose withholding has been acknowledged.
    erased: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let weather = Arc::<Mutex<Weather>>::default();
        let disk = |name| Disk::new(name, &weather);
        let world = Self {
            rng: Rng::with_seed(seed),
            model: Model::new(if seed % 8 == 7 { 2500 } else { 40 }),
            disks: ["a", "b", "c", "remote", "reader", "site"].map(disk),
            weather,
            clocks: Default::default(),
            releases: vec![Clock::default()],
            erased: Vec::new(),
        };
        let mut options = InitOptions::default();
        options.signer = Some(signer());
        let first = Repo::init_in(Arc::new(world.disks[0].clone()), options).unwrap();
        world.import(0, Clock::default()).unwrap();
        publish(&first, world.disks[SITE].clone()).unwrap();
        first.push(&at(world.disks[REMOTE].clone()), &Default::default()).unwrap();
        for (copy, source) in [(1, REMOTE), (2, REMOTE), (READER, SITE)] {
            world
                .repo(copy)
                .become_clone(&at(world.disks[source].clone()), &CloneOptions::default())
                .unwrap();
        }
        world
    }

    fn repo(&self, copy: usize) -> Repo {
        repo_in(self.disks[copy].clone())
    }

    fn import(&self, owner: usize, clock: Clock) -> Result<()> {
        let lines = self.model.record_lines(clock);
        let input = Input::from_reader("t.ndjson", lines.as_bytes(), &ReadOptions::default())?;
        self.repo(owner).import(&[input], &ImportOptions::default(), &vouching()).map(drop)
    }

    /// Gives the copy that the command is to change, its clock after that, and the outcome.
    fn run(&mut self, command: Command) -> (usize, Clock, Result<()>) {
        let clocks = self.clocks;
        match command {
            Command::Import(owner) => {
                let clock = self.model.edit(owner, clocks[owner], &mut self.rng);
                (owner, clock, self.import(owner, clock))
            }
            Command::Withhold(owner) => {
                let result =
                    self.model.doom(owner, clocks[owner], &mut self.rng).map_or(Ok(()), |id| {
                        let subject = Subject::Record { slug: "t".into(), id: id.clone() };
                        let withheld =
                            repo_in(self.disks[owner].memory.clone()).view()?.withholdings()?;
                        let is_erased = withheld.iter().any(|it| it.id.as_ref() == Some(&id));
                        assert!(is_erased || self.disks[owner].has(&mark(&id)));
                        crate::fixture::withhold_here(&self.repo(owner), &subject, "A reason")?;
                        assert!(!self.disks[owner].has(&mark(&id)));
                        self.erased.push(id);
                        Ok(())
                    });
                (owner, clocks[owner], result)
            }
            Command::Gc(copy) => (copy, clocks[copy], self.repo(copy).gc().map(drop)),
            Command::Push(owner) => {
                let result =
                    self.repo(owner).push(&at(self.disks[REMOTE].clone()), &Default::default());
                (REMOTE, join(clocks[owner], clocks[REMOTE]), result.map(drop))
            }
            Command::Pull { into, from } => {
                let result = self.repo(into).pull(
                    &at(self.disks[from].clone()),
                    &PullOptions::default(),
                    &vouching(),
                );
                let result =
                    result.map(|pulled| assert!(matches!(pulled.merged, Some(Merged::Done(_)))));
                (into, join(clocks[into], clocks[from]), result)
            }
            Command::Publish(owner) => (
                SITE,
                clocks[owner],
                publish(&self.repo(owner), self.disks[SITE].clone()).map(drop),
            ),
        }
    }

    /// Runs a command, checks every copy, and says whether it succeeded.
    fn step(&mut self, command: Command, fault: Option<Fault>) -> bool {
        self.weather.lock().unwrap().fault = fault;
        let (changed, new, result) = self.run(command);
        let has_struck = self.weather.lock().unwrap().clear();
        println!("{command:?} {:?}: {result:?}", fault.filter(|_| has_struck));
        match &result {
            Ok(())
            | Err(Error::WouldDropCommits { .. } | Error::Behind { .. } | Error::Diverged { .. }) =>
                {}
            Err(error) => assert!(has_struck && !error.is_damage(), "{error}"),
        }

        for copy in 0..SITE {
            let (repo, old) = (self.repo(copy), self.clocks[copy]);
            let found =
                self.model.check(&repo.view().unwrap().head().unwrap().version, copy != READER);
            let (is_old, is_new) = (found == old, found == new);
            assert!(
                if copy == changed { is_new || is_old && result.is_err() } else { is_old },
                "copy {copy} went from {old:?} to {found:?}"
            );
            self.clocks[copy] = found;
            if has_struck || copy == changed {
                assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
            }
        }
        if changed == SITE {
            self.check_site();
            assert!(result.is_err() || self.clocks[SITE] == new);
        }
        result.is_ok()
    }

    fn check_site(&mut self) {
        let view = View::of_site(&at(self.disks[SITE].clone()), &policy()).unwrap();
        super::assert_is_sound(&view);
        let clock = |release: Result<attestory_repo::Release>| {
            let version = view.version(release.unwrap().entry.version_hash).unwrap();
            self.model.check(&version, false)
        };
        let releases = Vec::from_iter(view.releases().map(clock));
        assert!(releases.starts_with(&self.releases), "a release was lost");
        // The removal of a withheld row is a release that has no new edit.
        let may_repeat = self.model.has_doomed();
        assert!(
            releases.is_sorted_by(|&a, &b| (a != b || may_repeat) && join(a, b) == b),
            "a release undid another"
        );
        (self.clocks[SITE], self.releases) = (releases[releases.len() - 1], releases);
    }

    /// Once the faults stop, plain commands bring every copy to the same state.
    fn settle(&mut self) {
        for owner in [0, 1, 2, 0, 1] {
            assert!(self.step(Command::Pull { into: owner, from: REMOTE }, None));
            assert!(self.step(Command::Push(owner), None));
        }
        assert!(self.step(Command::Publish(0), None));
        assert!(self.step(Command::Pull { into: READER, from: SITE }, None));
        assert!(self.clocks.iter().all(|clock| *clock == self.clocks[0]));
        for (disk, id) in
            self.disks.iter().flat_map(|disk| self.erased.iter().map(move |id| (disk, id)))
        {
            assert!(!disk.has(&mark(id)), "{} still has {id}", disk.name);
        }
    }
}

#[test]
fn after_any_fault_each_copy_is_in_its_old_state_or_the_new() {
    super::for_each_seed("clocks", |seed| {
        let mut world = World::new(seed);
        for _ in 0..STEPS {
            let (command, fault) = (Command::random(&mut world.rng), Fault::random(&mut world.rng));
            let is_faulty = world.rng.bool();
            world.step(command, is_faulty.then_some(fault));
        }
        world.settle();
    });
}
