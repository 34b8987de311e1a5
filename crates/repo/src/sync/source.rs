//! What there is to copy from at a place.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_tlog::Policy;
use attestory_tree::Hash;

use crate::branch::check_name;
use crate::refs::{FIRST_BRANCH, Refs, Role};
use crate::repo::FOLDER;
use crate::underlay::Repository;
use crate::{CommitId, Error, Location, Repo, Result, View};

pub(super) enum Source {
    Store(Box<Peer>),
    Underlay(Box<Repository>),
}

/// A site, a data set or a remote.
pub(super) struct Peer {
    pub(super) name: String,
    pub(super) view: View,
    /// A site has none.
    pub(super) refs: Option<Refs>,
    /// A site's one branch is at its last release.
    pub(super) heads: BTreeMap<String, CommitId>,
}

impl Peer {
    pub(super) fn salt(&self) -> Option<Hash> {
        self.refs.as_ref()?.salt
    }
}

/// A data set is named by the folder that it is in.
pub(super) fn storage_at(location: &Location) -> Result<Arc<dyn Storage>> {
    match location {
        Location::Folder(path) if path.join(FOLDER).is_dir() => {
            Location::Folder(path.join(FOLDER)).open()
        }
        _ => location.open(),
    }
}

impl Source {
    /// Whether it offers branches that no signature covers. Any host can claim to.
    pub(super) fn has_drafts(&self) -> bool {
        matches!(self, Self::Store(peer) if peer.refs.is_some())
    }

    /// A site's checkpoint must meet `policy`. `collection` chooses one in an Underlay repository.
    pub(super) fn open(
        location: &Location,
        policy: &Policy,
        collection: Option<&str>,
    ) -> Result<Self> {
        let storage = storage_at(location)?;
        let name = storage.locate("");
        let peer = match Role::of(&storage)? {
            None => {
                return Ok(Self::Underlay(
                    Repository::open(storage, collection)?.ok_or(Error::NoSource(name))?.into(),
                ));
            }
            Some(Role::Site) => {
                let view = View::of_site(&Location::Storage(storage), policy)?;
                Peer {
                    heads: [(FIRST_BRANCH.into(), view.head_id()?)].into(),
                    name,
                    view,
                    refs: None,
                }
            }
            Some(Role::DataSet | Role::Remote) => {
                let repo = Repo::in_storage(storage);
                let snapshot = repo.snapshot()?;
                let (view, refs) = (repo.view_of(&snapshot)?, snapshot.refs().clone());
                if refs.branches.is_empty() {
                    return Err(Error::NoSource(name));
                }
                if refs.branches.keys().any(|branch| check_name(branch).is_err()) {
                    return Err(Error::damaged(name, "has a branch whose name is not allowed"));
                }
                Peer {
                    name,
                    view: view.within(&view.objects.verified()),
                    heads: refs.branches.clone(),
                    refs: Some(refs),
                }
            }
        };
        Ok(Self::Store(peer.into()))
    }
}

/// Says that damage, or a gap, is the source's and not this copy's.
pub(super) fn blame(location: &Location) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::NotHeld(what) => {
            Error::BadSource(location.to_string(), Error::damaged(what, "is missing").into())
        }
        error if error.is_damage() => Error::BadSource(location.to_string(), error.into()),
        error => error,
    }
}
