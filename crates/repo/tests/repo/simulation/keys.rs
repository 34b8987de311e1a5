//! Two publishers release, rotate the key and recover the log, on storage that fails. A reader who
//! has only the first key must always see one history, which only grows.

use std::sync::{Arc, Mutex};

use attestory_repo::{Author, CloneOptions, Error, InitOptions, KeyOptions, Repo, Result, View};
use attestory_tlog::Signer;
use fastrand::Rng;

use super::disk::{Disk, Fault, Weather};
use crate::fixture::{at, policy, publish, repo_in, signer, update};

const STEPS: u8 = 16;
const READER: usize = 2;
const SITE: usize = 3;

struct World {
    weather: Arc<Mutex<Weather>>,
    disks: [Disk; 4],
    /// Every signing key that has been made, since a rotation that fails may have been logged.
    secrets: Vec<Signer>,
    /// Every recovery key, likewise.
    recovery_secrets: Vec<Signer>,
}

fn key(number: u8) -> Signer {
    Signer::from_seed(signer().verifier().name(), &[100 + number; 32]).unwrap()
}

impl World {
    fn new() -> Self {
        let weather = Arc::<Mutex<Weather>>::default();
        let disks = ["a", "b", "reader", "site"].map(|name| Disk::new(name, &weather));
        let world =
            Self { weather, disks, secrets: vec![signer()], recovery_secrets: vec![key(0)] };
        let mut options = InitOptions::default();
        options.signer = Some(signer());
        let first = Repo::init_in(Arc::new(world.disks[0].clone()), options).unwrap();
        update(&first, "id,n\na,0\n");
        publish(&first, world.disks[SITE].clone()).unwrap();
        first.name_recovery_key(&key(0), &world.options(None)).unwrap();
        for (copy, source) in [(1, 0), (READER, SITE)] {
            world
                .repo(copy)
                .become_clone(&at(world.disks[source].clone()), &CloneOptions::default())
                .unwrap();
        }
        world
    }

    fn repo(&self, copy: usize) -> Repo {
        repo_in(self.disks[copy].clone()).with_signers(self.secrets.clone())
    }

    fn options(&self, recovery: Option<&Signer>) -> KeyOptions {
        let mut options = KeyOptions::default();
        (options.site, options.recovery) = (Some(at(self.disks[SITE].clone())), recovery.cloned());
        options
    }

    fn pull(&self, copy: usize) -> Result<()> {
        self.repo(copy)
            .pull(&at(self.disks[SITE].clone()), &Default::default(), &Author::named("Tester"))
            .map(drop)
    }

    fn release(&self, copy: usize) -> Result<()> {
        self.pull(copy)?;
        publish(&self.repo(copy), self.disks[SITE].clone()).map(drop)
    }

    /// Does something with whichever recovery key is the log's.
    fn recovering(&self, change: impl Fn(&KeyOptions) -> Result<()>) -> Result<()> {
        let mut results = self.recovery_secrets.iter().map(|it| change(&self.options(Some(it))));
        results.find(|it| !matches!(it, Err(Error::NeedsRecoveryKey(_)))).unwrap()
    }

    fn step(&mut self, number: u8, rng: &mut Rng) {
        let (copy, next, choice) = (rng.usize(..2), key(number), rng.u8(..5));
        let repo = self.repo(copy);
        update(&repo, &format!("id,n\nr{number},1\n"));
        let fault = Fault::random(rng);
        self.weather.lock().unwrap().fault = rng.bool().then_some(fault);
        let result = match choice {
            0 => repo.rotate_key(Some(&next), &self.options(None)).map(drop),
            1 => self.recovering(|options| {
                repo_in(self.disks[copy].clone())
                    .with_signers(Vec::new())
                    .rotate_key(Some(&next), options)
                    .map(drop)
            }),
            2 => self.recovering(|options| repo.name_recovery_key(&next, options).map(drop)),
            _ => self.release(copy),
        };
        let has_struck = self.weather.lock().unwrap().clear();
        println!("{choice} by {copy} {:?}: {result:?}", has_struck.then_some(fault));
        match &result {
            Ok(()) | Err(Error::Behind { .. }) => {}
            Err(error) => assert!(has_struck && !error.is_damage()),
        }

        let site = View::of_site(&at(self.disks[SITE].clone()), &policy()).unwrap();
        assert_eq!(site.check().unwrap().problems, [""; 0]);
        assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
        // A pull refuses any log that does not go on from the last that it saw.
        self.pull(READER).unwrap();
        let (secrets, logged) = match choice {
            0 | 1 => (&mut self.secrets, site.key()),
            2 => (&mut self.recovery_secrets, site.keys().recovery().unwrap()),
            _ => return,
        };
        assert!(result.is_err() || *logged == next.verifier());
        secrets.push(next);
    }
}

#[test]
fn after_any_fault_the_log_has_one_history_and_a_key_that_can_release() {
    super::for_each_seed("keys", |seed| {
        let (mut world, mut rng) = (World::new(), Rng::with_seed(seed));
        (1..STEPS).for_each(|number| world.step(number, &mut rng));
        for copy in 0..2 {
            update(&world.repo(copy), &format!("id,n\nlast{copy},1\n"));
            world.release(copy).unwrap();
            world.pull(READER).unwrap();
            let view = world.repo(READER).view().unwrap();
            assert!(
                view.head()
                    .unwrap()
                    .version
                    .find_record("t", &format!("last{copy}"))
                    .unwrap()
                    .is_some()
            );
        }
    });
}
