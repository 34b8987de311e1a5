//! The index: a split of the graph into chains, and each entry's newest ancestor in each chain.

use crate::graph::{Divergence, Id};

const MAX_CHAINS: usize = 64;

/// A history, as one more than the newest entry that it has in each chain, or 0 for none.
pub(crate) type Reach = Vec<Id>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Chains {
    chains: Vec<Chain>,
    entries: Vec<Indexed>,
    /// The entries' reaches, one after another.
    reaches: Vec<Id>,
}

#[derive(Clone, Debug)]
struct Chain {
    tip: Id,
    /// For each chain, the (entry, predecessor) links from this one into it. Predecessors are
    /// minimal, so both halves ascend, and one binary search serves for either.
    links: Vec<Vec<(Id, Id)>>,
    /// A chain's first entry, if it has no predecessors.
    root: Option<Id>,
}

#[derive(Clone, Debug)]
struct Indexed {
    /// None if every chain was taken by a concurrent entry.
    chain: Option<u8>,
    /// Whether all of the entry's history is in chains.
    narrow: bool,
    reach: std::ops::Range<usize>,
}

impl Chains {
    /// Indexes the next entry.
    pub(crate) fn push(&mut self, predecessors: &[Id]) {
        let id = self.entries.len() as Id;
        let mut reach = self.reach(predecessors);
        let is_free = |&chain: &usize| reach[chain] > self.chains[chain].tip;
        let of_predecessors = predecessors.iter().filter_map(|&p| self.chain(p).map(usize::from));
        let mut chain = of_predecessors.chain(0..self.chains.len()).find(is_free);
        if chain.is_none() && self.chains.len() < MAX_CHAINS {
            chain = Some(self.chains.len());
            let root = predecessors.is_empty().then_some(id);
            self.chains.push(Chain { tip: id, links: Vec::new(), root });
            reach.push(0);
        }
        let narrow = chain.is_some() && self.is_narrow(predecessors);
        if let Some(chain) = chain {
            reach[chain] = id + 1;
            let own = &mut self.chains[chain];
            own.tip = id;
            own.links.resize_with(reach.len(), Vec::new);
            for &predecessor in predecessors {
                if let Some(other) = self.entries[predecessor as usize].chain {
                    own.links[usize::from(other)].push((id, predecessor));
                }
            }
        }
        let start = self.reaches.len();
        self.reaches.extend(reach);
        let chain = chain.map(|chain| chain as u8);
        self.entries.push(Indexed { chain, narrow, reach: start..self.reaches.len() });
    }

    pub(crate) fn chain(&self, id: Id) -> Option<u8> {
        self.entries[id as usize].chain
    }

    /// Whether [`reach`](Self::reach) describes the position's whole history.
    pub(crate) fn is_narrow(&self, position: &[Id]) -> bool {
        position.iter().all(|&id| self.entries[id as usize].narrow)
    }

    pub(crate) fn reach(&self, position: &[Id]) -> Reach {
        let mut reach = vec![0; self.chains.len()];
        position.iter().for_each(|&id| self.extend(&mut reach, id));
        reach
    }

    /// Adds the history of `id` to `reach`.
    pub(crate) fn extend(&self, reach: &mut Reach, id: Id) {
        let own = &self.reaches[self.entries[id as usize].reach.clone()];
        reach.iter_mut().zip(own).for_each(|(reach, &own)| *reach = own.max(*reach));
    }

    /// Where two narrow positions diverge.
    pub(crate) fn diverge(&self, sides: [&[Id]; 2]) -> Divergence {
        let reaches = sides.map(|side| self.reach(side));
        let shared: Reach = reaches[0].iter().zip(&reaches[1]).map(|(a, b)| *a.min(b)).collect();
        let shared_tips = shared.iter().filter_map(|end| end.checked_sub(1)).collect();
        let mut divergence = Divergence { shared_tips, ..Divergence::default() };
        for (reach, first) in reaches.iter().zip(&mut divergence.first) {
            for ((chain, &start), &end) in self.chains.iter().zip(&shared).zip(reach) {
                if start == end {
                    continue;
                }
                first.extend(chain.root.filter(|_| start == 0));
                for (links, &shared_end) in chain.links.iter().zip(&shared) {
                    let unshared = &links[links.partition_point(|link| link.0 < start)..];
                    for link in unshared.iter().take_while(|l| l.0 < end && l.1 < shared_end) {
                        first.push(link.0);
                        divergence.boundary.push(link.1);
                    }
                }
            }
        }
        divergence
    }
}
