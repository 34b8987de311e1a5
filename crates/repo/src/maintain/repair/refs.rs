//! Rebuilds the refs of a store whose state file cannot be read.

use std::collections::BTreeSet;

use attestory_store::{Kind, Salvage, random_hash};
use attestory_tlog::{Policy, Signer};
use attestory_tree::{Hash, PrivateSet};

use super::mend::Mender;
use crate::model::{Commit, DEFAULT_REMOTE, Error, Refs, Result, Role, Withholdings};
use crate::publish::secrets;
use crate::read::{DataSet, leaf_key};
use crate::sync::Source;

/// The refs that a clone of the first source would have. They stand in where no spare state does.
pub(super) fn refs_from_source(data_set: &DataSet, role: Role) -> Result<Refs> {
    let place = data_set
        .sources
        .first()
        .ok_or_else(|| Error::NoSpareState(data_set.store.storage().locate("")))?;
    let Source::Store(peer) = Source::open(place, &Policy::default(), None)? else {
        return Err(Error::NoSource(place.to_string()));
    };
    let (view, signer) = (&peer.view, secrets(data_set).ok());
    let is_ours = |secret: &Signer| {
        view.keys.signers().any(|key| key.public_key() == secret.verifier().public_key())
    };
    if signer.as_ref().is_some_and(|all| !all.iter().any(is_ours)) {
        return Err(Error::OtherCollection(peer.name));
    }
    // `recover_refs` replaces this salt if the segments hold a private set.
    let salt = peer.salt().map(Ok).or(signer.map(|_| random_hash())).transpose()?;
    let mut refs = Refs::new(role, &view.collection, view.keys.first(), salt);
    match &peer.refs {
        Some(theirs) => {
            (refs.home, refs.policy) = (theirs.home.clone(), theirs.policy.clone());
            (refs.underlay_keys, refs.is_private_upstream) =
                (theirs.underlay_keys.clone(), theirs.is_private_upstream);
            refs.branch.clone_from(&theirs.branch);
        }
        None => refs.home = Some(place.to_string()).filter(|_| salt.is_some()),
    }
    if role == Role::DataSet && refs.salt == peer.salt() {
        refs.remotes.insert(DEFAULT_REMOTE.into(), place.remembered());
    }
    Ok(refs)
}

impl Mender {
    /// Brings refs that may be out of date up to what the segments hold.
    pub(super) fn recover_refs(&mut self, salvage: &Salvage<Refs>) -> Result<()> {
        let (loose, mut commits) = (salvage.loose_objects(), BTreeSet::new());
        let mut withholdings = Withholdings::default();
        for bytes in salvage.loose_contents() {
            let (bytes, is_stored) = (bytes?, |kind: Kind, hash| loose.contains(&kind.key(hash)));
            let hash = Hash::of(&bytes);
            if let Some(id) = Commit::id_of_header(&bytes) {
                commits.extend(is_stored(Kind::Header, id.0)?.then_some(id));
            } else if is_stored(Kind::Withholdings, hash)? {
                Withholdings::load(&loose, Some(hash))?
                    .all()
                    .iter()
                    .for_each(|it| withholdings.add(it.clone()));
            } else if is_stored(Kind::PrivateSet, hash)? {
                self.refs.salt =
                    PrivateSet::decode(&bytes, &hash).map(|it| it.salt).ok().or(self.refs.salt);
            }
        }
        self.add_withholdings(&withholdings)?;
        // The spare state may be from before the last secrets, which the commits still show.
        self.refs.secrets = None;
        while loose.contains(&leaf_key(self.refs.log_size))? {
            self.refs.log_size += 1;
        }
        if !commits.is_empty()
            && !commits.contains(&Commit::first_id(&self.refs.collection)?)
            && self.refs.branches.is_empty()
        {
            return Err(Error::OtherCollection("the source".into()));
        }

        let mut tips = commits.clone();
        for &id in &commits {
            for gone in self.commit(id)?.map_or(vec![id], |commit| commit.parents) {
                tips.remove(&gone);
            }
        }
        for head in self
            .refs
            .branches
            .values()
            .chain(self.refs.remote_branches.values())
            .copied()
            .collect::<Vec<_>>()
        {
            self.commit(head)?;
        }
        let view = self.view()?;
        let known = Vec::from_iter(
            self.refs.branches.values().chain(self.refs.remote_branches.values()).copied(),
        );
        let mut lost = Vec::new();
        for tip in tips {
            if !view.descend(known.clone(), tip)? {
                lost.push(view.commit(tip)?);
            }
        }
        lost.sort_by_key(|commit| std::cmp::Reverse((commit.time.clone(), commit.height)));
        for commit in lost {
            let head = self.refs.branches.get(&self.refs.branch).copied();
            let is_next = head.map_or(Ok(true), |head| view.descend([commit.id], head))?;
            let name = if is_next {
                self.refs.branch.clone()
            } else {
                format!("recovered-{:.12}", commit.id)
            };
            self.notes.push(format!(
                "the commit {:.12} was found in the segments, and is now the branch {name}",
                commit.id
            ));
            self.refs.branches.insert(name, commit.id);
        }
        if self.refs.branches.is_empty() {
            self.refs.branches =
                self.peers.first().map(|peer| peer.heads.clone()).unwrap_or_default();
        }
        Ok(())
    }
}
