//! Gives each new store either format, and upgrades places between commands.

use attestory_repo::{StoreFormat, UpgradeOptions, upgrade};
use fastrand::Rng;

use super::disk::{Disk, Fault};
use crate::fixture::at;

/// It has a random source of its own, so a seed's commands do not depend on the formats.
pub(super) struct Formats {
    rng: std::cell::RefCell<Rng>,
    is_mixed: bool,
}

impl Formats {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(!seed).into(), is_mixed: true }
    }

    pub(super) fn newest_only(seed: u64) -> Self {
        Self { is_mixed: false, ..Self::new(seed) }
    }

    pub(super) fn any(&self) -> StoreFormat {
        if self.is_mixed && self.rng.borrow_mut().bool() {
            StoreFormat::V1
        } else {
            StoreFormat::V2
        }
    }

    /// Now and then upgrades one of the places, often with a fault. Gives its position, and whether
    /// the fault struck.
    pub(super) fn sometimes_upgrade(&self, disks: &[Disk]) -> Option<(usize, bool)> {
        let rng = &mut *self.rng.borrow_mut();
        let place = (rng.u8(..8) == 0).then(|| rng.usize(..disks.len()))?;
        let (disk, fault) = (&disks[place], rng.bool().then(|| Fault::random(rng)));
        disk.weather.lock().unwrap().fault = fault;
        let result = upgrade(&at(disk.clone()), &UpgradeOptions::default());
        let has_struck = disk.weather.lock().unwrap().clear();
        println!("Upgrade({place}) {:?}: {result:?}", fault.filter(|_| has_struck));
        match result {
            Ok(_) => assert!(
                memchr::memmem::find(&disk.memory.files()["state"], br#""format":2"#).is_some()
            ),
            Err(error) => assert!(has_struck && !error.is_damage(), "{error}"),
        }
        Some((place, has_struck))
    }
}
