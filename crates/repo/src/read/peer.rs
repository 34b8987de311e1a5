//! Another copy of a data set. A pull copies from one, and a partial clone borrows from one.

use attestory_store::storage::Storage;
use attestory_tlog::{KeyChain, Policy};
use attestory_tree::Hash;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::data_set::{DataSet, FOLDER};
use super::location::Location;
use super::site::pending_view;
use super::view::View;
use crate::model::{CommitId, Error, FIRST_BRANCH, Refs, Result, Role, check_name};

/// A site, a data set or a remote.
pub(crate) struct Peer {
    pub(crate) name: String,
    pub(crate) view: View,
    /// The peer's refs. A site has none.
    pub(crate) refs: Option<Refs>,
    /// A site's one branch is at its last release.
    pub(crate) heads: BTreeMap<String, CommitId>,
    /// Other commits whose versions are wanted, however deep they lie.
    pub(crate) wanted: Vec<CommitId>,
}

impl Peer {
    pub(crate) fn salt(&self) -> Option<Hash> {
        self.refs.as_ref()?.salt
    }

    fn of_site(name: String, view: View) -> Result<Self> {
        let heads = [(FIRST_BRANCH.into(), view.head_id()?)].into();
        Ok(Self { name, view, refs: None, heads, wanted: Vec::new() })
    }

    /// The site, data set or remote in `storage`, if there is one. A site's checkpoint must meet `policy`.
    pub(crate) fn open(storage: Arc<dyn Storage>, policy: &Policy) -> Result<Option<Self>> {
        let name = storage.locate("");
        let peer = Role::of(&storage)?.map(|role| match role {
            Role::Site => Self::of_site(name, View::of_site(&Location::Storage(storage), policy)?),
            Role::DataSet | Role::Remote => Self::of_data_set(name, &DataSet::in_storage(storage)),
        });
        peer.transpose()
    }

    /// A site with the releases that are still waiting for their checkpoint, if it has any. Only
    /// an owner may take those, and it must, to finish a publish that a lost copy began.
    pub(crate) fn with_pending_releases(
        location: &Location,
        keys: &KeyChain,
    ) -> Result<Option<Self>> {
        let storage = storage_at(location)?;
        if Role::of(&storage)? != Some(Role::Site) {
            return Ok(None);
        }
        pending_view(&storage, keys)?
            .map(|view| Self::of_site(storage.locate(""), view))
            .transpose()
    }

    fn of_data_set(name: String, data_set: &DataSet) -> Result<Self> {
        let snapshot = data_set.snapshot()?;
        let (view, refs) = (data_set.view_of(&snapshot)?, snapshot.refs().clone());
        if refs.branches.is_empty() {
            return Err(Error::NoSource(name));
        }
        if refs.branches.keys().any(|branch| check_name(branch).is_err()) {
            return Err(Error::damaged(name, "has a branch whose name is not allowed"));
        }
        let (view, heads) = (view.within(&view.objects.verified()), refs.branches.clone());
        Ok(Self { name, view, heads, refs: Some(refs), wanted: Vec::new() })
    }

    /// Whether it is a data set or a remote with the same access as the copy that has `refs`.
    pub(crate) fn is_teammate_of(&self, refs: &Refs) -> bool {
        self.refs.is_some() && self.salt() == refs.salt
    }
}

/// A data set is named by the folder that it is in.
pub(crate) fn storage_at(location: &Location) -> Result<Arc<dyn Storage>> {
    match location {
        Location::Folder(path) if path.join(FOLDER).is_dir() => {
            Ok(DataSet::in_directory(path).store.storage().clone())
        }
        _ => location.open_private(),
    }
}

impl View {
    /// Another copy of this data set. All that is read from it is verified.
    pub(crate) fn open_copy(&self, place: &Location) -> Result<Peer> {
        let peer = Peer::open(storage_at(place)?, &Policy::of_log(self.keys.first().clone()))?;
        let peer = peer.ok_or_else(|| Error::NoSource(place.to_string()))?;
        if peer.view.collection == self.collection {
            Ok(peer)
        } else {
            Err(Error::OtherCollection(place.to_string()))
        }
    }

    /// Runs `read`, and if this clone has left out something that it needs, runs it again with the
    /// objects of the other copies that can be reached.
    pub(crate) fn or_borrowing<T>(&self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        match read(self) {
            Err(Error::NotHeld(_)) if !self.lenders.is_empty() => {}
            result => return result,
        }
        // A place that cannot be reached lends nothing, and `read` then says what is missing.
        let lenders = self.lenders.iter().filter_map(|place| self.open_copy(place).ok());
        read(&self.within(
            &lenders.fold(self.objects.clone(), |held, lender| {
                lender.view.objects.verified_beside(&held)
            }),
        ))
    }
}
