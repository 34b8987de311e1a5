//! What the list of secrets keeps of a record, so that its data is known under another id.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::secrets::Entry;

/// A trace keeps the fingerprints of so many of its record's last versions.
const FINGERPRINTS_KEPT: usize = 8;
/// It keeps so many layouts, and so always fits in a leaf.
const LAYOUTS_KEPT: usize = 200;

/// What is left of a secret record that a source may bring back under another id.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Trace {
    /// How many times it has changed.
    changed: u32,
    /// Whether someone has said that the source has dropped the record, so that no one is asked again.
    pub(crate) gone: bool,
    /// Its last versions, oldest first.
    data: Vec<TracedVersion>,
    /// The numbers of the layouts in which its data is known, or in which no one need be asked again.
    pub(crate) layouts: BTreeSet<u32>,
}

/// The change of its trace that last concerned a version, the version's data, and whether that is secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct TracedVersion(u32, Fingerprint, bool);

impl Trace {
    /// The trace after `change`, which counts as a later one only if it differs.
    pub(crate) fn after(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut next = self.clone();
        change(&mut next);
        next.keep_last_versions();
        next.changed = next.changed.saturating_add(u32::from(next != *self));
        next
    }

    fn keep_last_versions(&mut self) {
        let mut seen = BTreeSet::new();
        self.data.sort_by(|a, b| b.cmp(a));
        self.data.retain(|it| seen.len() < FINGERPRINTS_KEPT && seen.insert(it.1));
        self.data.reverse();
        self.layouts = self.layouts.iter().copied().take(LAYOUTS_KEPT).collect();
    }

    /// The data of its versions that are secret.
    pub(crate) fn data(&self) -> impl Iterator<Item = Fingerprint> {
        self.data.iter().filter(|it| it.2).map(|it| it.1)
    }

    pub(crate) fn add(&mut self, fingerprint: Option<Fingerprint>) {
        let new = fingerprint.filter(|&new| self.data().all(|it| it != new));
        self.data.extend(new.map(|it| TracedVersion(self.changed.saturating_add(1), it, true)));
    }

    /// Whether its record may be in a source whose rows have none of these layouts, and not be known there.
    pub(crate) fn is_blind_without(&self, layouts: &BTreeSet<u32>) -> bool {
        !self.gone && self.data().next().is_some() && self.layouts.is_disjoint(layouts)
    }

    /// Records that someone has called the data of some versions public.
    pub(crate) fn open(&mut self, is_public: impl Fn(Fingerprint) -> bool) {
        for version in self.data.iter_mut().filter(|it| it.2 && is_public(it.1)) {
            *version = TracedVersion(self.changed.saturating_add(1), version.1, false);
        }
    }
}

impl Entry for Trace {
    /// Two copies may each have seen data under the id that the other has not.
    fn join(self, other: Self) -> Self {
        let (mut later, earlier) = if self > other { (self, other) } else { (other, self) };
        later.data.extend(earlier.data);
        later.layouts.extend(earlier.layouts);
        later.keep_last_versions();
        later
    }
}
