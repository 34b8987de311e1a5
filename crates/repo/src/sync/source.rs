//! What there is to copy from at a place.

use attestory_tlog::Policy;

use super::underlay::Repository;
use crate::model::{Error, Result};
use crate::read::{Location, Peer, is_stale, storage_at};

pub(crate) enum Source {
    Store(Box<Peer>),
    Underlay(Box<Repository>),
}

impl Source {
    /// Whether it offers branches that no signature covers. That is its own claim, which proves
    /// nothing.
    pub(super) fn has_drafts(&self) -> bool {
        matches!(self, Self::Store(peer) if peer.refs.is_some())
    }

    /// A site's checkpoint must meet `policy`. `collection` chooses one in an Underlay repository.
    pub(crate) fn open(
        location: &Location,
        policy: &Policy,
        collection: Option<&str>,
    ) -> Result<Self> {
        let storage = storage_at(location)?;
        if let Some(peer) = Peer::open(storage.clone(), policy)? {
            return Ok(Self::Store(peer.into()));
        }
        let missing = Error::NoSource(storage.locate(""));
        Ok(Self::Underlay(Repository::open(storage, collection)?.ok_or(missing)?.into()))
    }
}

/// Says that damage, or a gap, is the source's and not this copy's.
pub(super) fn blame(location: &Location) -> impl Fn(Error) -> Error {
    move |error| match error.is_damage() && location.open().is_ok_and(|it| is_stale(&it)) {
        true => Error::StaleHost(location.to_string()),
        false => blame_on(&location.to_string())(error),
    }
}

/// The same for a source that no cache stands in front of.
pub(super) fn blame_on(name: &str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::NotHeld(what) => {
            Error::BadSource(name.into(), Error::damaged(what, "is missing").into())
        }
        error if error.is_damage() => Error::BadSource(name.into(), error.into()),
        error => error,
    }
}
