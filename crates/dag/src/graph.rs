//! The graph over entry numbers. Each query uses the chains if it can, and otherwise walks.

use std::collections::{BTreeMap, BTreeSet};

use crate::chains::Chains;
use crate::meta::Postings;

/// An entry's place in the order of appending, so greater than any ancestor's.
pub(crate) type Id = u32;

/// The raw material of a fork position. Its lists may repeat entries.
#[derive(Debug, Default)]
pub(crate) struct Divergence {
    /// A position whose history is what the sides share.
    pub(crate) shared_tips: Vec<Id>,
    /// Shared entries with a successor on one side only.
    pub(crate) boundary: Vec<Id>,
    /// Each side's own entries that have a shared predecessor, or none at all.
    pub(crate) first: [Vec<Id>; 2],
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    predecessors: Vec<Box<[Id]>>,
    pub(crate) chains: Chains,
}

impl Graph {
    pub(crate) fn push(&mut self, predecessors: Vec<Id>) {
        self.chains.push(&predecessors);
        self.predecessors.push(predecessors.into());
    }

    fn before(&self, id: Id) -> &[Id] {
        &self.predecessors[id as usize]
    }

    pub(crate) fn cover(&self, mut position: Vec<Id>) -> Vec<Id> {
        position.sort_unstable_by(|a, b| b.cmp(a));
        position.dedup();
        // What the entries kept so far reach: in chains, and by a walk made only when needed.
        let mut reach = self.chains.reach(&[]);
        let mut walk = BTreeSet::new();
        let must_walk = position.iter().any(|&id| self.chains.chain(id).is_none());
        position.retain(|&id| {
            let covered = match self.chains.chain(id) {
                Some(chain) => reach[usize::from(chain)] > id,
                None => self.walk_down_to(&mut walk, id),
            };
            if !covered {
                self.chains.extend(&mut reach, id);
                walk.extend(must_walk.then_some(id));
            }
            !covered
        });
        position
    }

    /// Advances a walk until nothing in it is newer than `target`, which is in no chain.
    fn walk_down_to(&self, walk: &mut BTreeSet<Id>, target: Id) -> bool {
        while let Some(&id) = walk.last().filter(|&&id| id > target) {
            walk.remove(&id);
            walk.extend(self.before(id).iter().filter(|&&id| !self.chains.is_narrow(&[id])));
        }
        walk.contains(&target)
    }

    pub(crate) fn diverge(&self, sides: [&[Id]; 2]) -> Divergence {
        if sides.iter().all(|side| self.chains.is_narrow(side)) {
            self.chains.diverge(sides)
        } else {
            self.diverge_by_walking(sides)
        }
    }

    /// Marks entries with the sides that reach them, newest first, until only shared ones remain.
    fn diverge_by_walking(&self, sides: [&[Id]; 2]) -> Divergence {
        const BOTH: u8 = 0b11;
        let mut queue = BTreeMap::<Id, u8>::new();
        for (side, mark) in sides.iter().zip([0b01, 0b10]) {
            side.iter().for_each(|&id| *queue.entry(id).or_default() |= mark);
        }
        let mut unshared_in_queue = queue.values().filter(|&&marks| marks != BOTH).count();
        let (mut unshared, mut shared) = (Vec::new(), BTreeSet::new());
        while unshared_in_queue > 0
            && let Some((id, marks)) = queue.pop_last()
        {
            if marks == BOTH {
                shared.insert(id);
            } else {
                unshared.push((id, usize::from(marks >> 1)));
                unshared_in_queue -= 1;
            }
            for &predecessor in self.before(id) {
                let theirs = queue.entry(predecessor).or_default();
                unshared_in_queue -= usize::from(!matches!(*theirs, 0 | BOTH));
                *theirs |= marks;
                unshared_in_queue += usize::from(*theirs != BOTH);
            }
        }
        shared.extend(queue.into_keys());

        let mut divergence = Divergence::default();
        for (id, side) in unshared {
            let known = divergence.boundary.len();
            divergence.boundary.extend(self.before(id).iter().filter(|id| shared.contains(id)));
            if divergence.boundary.len() > known || self.before(id).is_empty() {
                divergence.first[side].push(id);
            }
        }
        let tips = sides.into_iter().flatten().filter(|id| shared.contains(id));
        divergence.shared_tips = tips.chain(&divergence.boundary).copied().collect();
        divergence
    }

    /// Entries of the history of `from` that match, the newest ones among them.
    /// Every match is in `postings`.
    pub(crate) fn newest_matches(
        &self,
        from: Vec<Id>,
        postings: &Postings,
        matches: impl Fn(Id) -> bool,
    ) -> Vec<Id> {
        if self.chains.is_narrow(&from) {
            let reach = self.chains.reach(&from);
            let newest = |(chain, ids): (&Option<u8>, &Vec<Id>)| {
                let end = reach[usize::from((*chain)?)];
                ids[..ids.partition_point(|&id| id < end)].iter().copied().rfind(|&id| matches(id))
            };
            return postings.iter().filter_map(newest).collect();
        }
        let oldest = postings.values().filter_map(|ids| ids.first()).min().unwrap_or(&Id::MAX);
        let (mut walk, mut found) = (BTreeSet::from_iter(from), Vec::new());
        while let Some(id) = walk.pop_last().filter(|id| id >= oldest) {
            if matches(id) { found.push(id) } else { walk.extend(self.before(id)) }
        }
        found
    }
}
