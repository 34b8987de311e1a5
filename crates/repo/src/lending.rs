//! Lets a partial clone read what it has left out from the other copies that it knows.

use attestory_tlog::Policy;

use crate::refs::Refs;
use crate::sync::{Peer, Source};
use crate::{Error, Location, Repo, Result, View};

impl Repo {
    /// The places that may hold what this copy lacks. The last source that was given comes first.
    pub(crate) fn other_copies(&self, refs: &Refs) -> Vec<Location> {
        let known = refs.home.iter().chain(refs.remotes.values()).filter_map(|it| it.parse().ok());
        let mut places: Vec<Location> = Vec::new();
        for place in self.sources.iter().rev().cloned().chain(known) {
            if places.iter().all(|it| it.to_string() != place.to_string()) {
                places.push(place);
            }
        }
        places
    }
}

impl View {
    /// Another copy of this data set. All that is read from it is verified.
    pub(crate) fn open_copy(&self, place: &Location) -> Result<Peer> {
        match Source::open(place, &Policy::of_log(self.key.clone()), Some(&self.collection))? {
            Source::Store(peer) if peer.view.collection == self.collection => Ok(*peer),
            _ => Err(Error::OtherCollection(place.to_string())),
        }
    }

    /// Runs `read`, and if this clone has left out something that it needs, runs it again with the
    /// objects of the other copies that can be reached.
    pub(crate) fn or_borrowing<T>(&self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        match read(self) {
            Err(Error::NotHeld(_)) if !self.lenders.is_empty() => {}
            result => return result,
        }
        let lenders = self.lenders.iter().filter_map(|place| self.open_copy(place).ok());
        read(&self.within(
            &lenders.fold(self.objects.clone(), |held, lender| {
                lender.view.objects.verified_beside(&held)
            }),
        ))
    }
}
