//! What there is to copy from at a place.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_tlog::{Policy, Verifier};
use attestory_tree::Hash;

use crate::branch::check_name;
use crate::refs::{FIRST_BRANCH, Refs, Role};
use crate::repo::FOLDER;
use crate::site::Site;
use crate::underlay::Repository;
use crate::{CommitId, Error, Location, Repo, Result, View};

pub(crate) enum Source {
    Store(Box<Peer>),
    Underlay(Box<Repository>),
}

/// A site, a data set or a remote.
pub(crate) struct Peer {
    pub(crate) name: String,
    pub(crate) view: View,
    /// A site has none.
    pub(crate) refs: Option<Refs>,
    /// A site's one branch is at its last release.
    pub(crate) heads: BTreeMap<String, CommitId>,
    /// Other commits whose versions are wanted, however deep they lie.
    pub(super) wanted: Vec<CommitId>,
}

impl Peer {
    pub(crate) fn salt(&self) -> Option<Hash> {
        self.refs.as_ref()?.salt
    }

    fn of_site(name: String, view: View) -> Result<Self> {
        let heads = [(FIRST_BRANCH.into(), view.head_id()?)].into();
        Ok(Self { name, view, refs: None, heads, wanted: Vec::new() })
    }
}

/// A data set is named by the folder that it is in.
pub(super) fn storage_at(location: &Location) -> Result<Arc<dyn Storage>> {
    match location {
        Location::Folder(path) if path.join(FOLDER).is_dir() => {
            Ok(Repo::in_directory(path).store.storage().clone())
        }
        _ => location.open(),
    }
}

impl Source {
    /// Whether it offers branches that no signature covers. Any host can claim to.
    pub(super) fn has_drafts(&self) -> bool {
        matches!(self, Self::Store(peer) if peer.refs.is_some())
    }

    /// A site with the releases that are still waiting for their checkpoint, if it has any. Only
    /// an owner may take those, and it must, to finish what a lost copy began.
    pub(super) fn with_pending_releases(
        location: &Location,
        key: &Verifier,
    ) -> Result<Option<Self>> {
        let storage = storage_at(location)?;
        if Role::of(&storage)? != Some(Role::Site) {
            return Ok(None);
        }
        let view = Site::open(&Location::Storage(storage.clone()))?.pending_view(key)?;
        view.map(|view| Ok(Self::Store(Peer::of_site(storage.locate(""), view)?.into())))
            .transpose()
    }

    /// A site's checkpoint must meet `policy`. `collection` chooses one in an Underlay repository.
    pub(crate) fn open(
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
                Peer::of_site(name, View::of_site(&Location::Storage(storage), policy)?)?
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
                    wanted: Vec::new(),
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
