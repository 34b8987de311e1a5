//! `clone`: a first, verified copy of a source.

use std::collections::BTreeSet;

use attestory_tlog::{KeyChain, Policy, Verifier};

use super::pull::fetch;
use super::receive::Fetched;
use super::source::{Source, blame};
use crate::model::{DEFAULT_REMOTE, Error, Extent, Refs, Result, Role};
use crate::read::{DataSet, Location};
use crate::write::make_folder;

/// How to clone.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CloneOptions {
    /// The key to trust. Without it, or a policy that names a log, the first key seen is pinned.
    pub key: Option<Verifier>,
    /// A tlog-policy whose witnesses must have cosigned, now and in later pulls.
    pub policy: Option<String>,
    /// Whether the source may be a remote or a data set, whose drafts no key vouches for, even
    /// though it is a static web host or there is a key to trust.
    pub drafts: bool,
    /// Only so many of the newest versions, here and in each later pull.
    pub depth: Option<u64>,
    /// Only the records of these types, if any are named.
    pub types: BTreeSet<String>,
    /// Which collection of an Underlay repository.
    pub collection: Option<String>,
}

impl CloneOptions {
    fn trust(&self) -> Result<Policy> {
        let policy = self.policy.as_deref().map(str::parse::<Policy>).transpose()?;
        Ok(self.key.clone().into_iter().fold(policy.unwrap_or_default(), Policy::for_log))
    }

    /// The refs of a clone that has fetched nothing yet.
    fn first_refs(&self, source: &Source, location: &Location) -> Result<Refs> {
        let trust = self.trust()?;
        let is_static_host = matches!(location, Location::Web(_)) && !location.is_hosted();
        let wants_signed = self.key.is_some() || self.policy.is_some() || is_static_host;
        if source.has_drafts() && wants_signed && !self.drafts {
            return Err(Error::Unsigned(location.to_string()));
        }
        let (mut refs, keys, checkpoint) = match source {
            Source::Underlay(repository) => {
                (repository.first_refs()?, KeyChain::new(repository.key()?), None)
            }
            Source::Store(peer) => {
                let view = &peer.view;
                let mut refs =
                    Refs::new(Role::DataSet, &view.collection, view.keys.first(), peer.salt());
                (refs.underlay_keys, refs.is_private_upstream) =
                    (view.other_keys.clone(), view.is_private_upstream);
                for slug in &self.types {
                    let head =
                        peer.heads.get(view.branch().unwrap_or("")).or(peer.heads.values().next());
                    head.map(|&head| view.revision(head)?.version.type_info(slug)).transpose()?;
                }
                (refs, view.keys.clone(), view.log.checkpoint.as_ref())
            }
        };
        let is_trusted =
            |it: &Verifier| it.public_key() == keys.first().public_key() || keys.has(it);
        if !trust.logs().is_empty() && !trust.logs().iter().any(is_trusted) {
            return Err(Error::WrongKey {
                place: location.to_string(),
                found: keys.signer().to_string(),
            });
        }
        match checkpoint {
            Some(note) => drop(keys.verify(note, &trust.for_log(keys.first().clone()))?),
            None if trust.witnesses().is_empty() => {}
            None => return Err(Error::NotReleased(format!("{location}, with witnesses,"))),
        }
        refs.policy.clone_from(&self.policy);
        refs.extent =
            Extent { depth: self.depth.map(|depth| depth.max(1)), types: self.types.clone() };
        refs.remotes.insert(DEFAULT_REMOTE.into(), location.remembered());
        refs.takes_drafts.insert(location.to_string(), source.has_drafts());
        Ok(refs)
    }
}

pub(crate) fn become_clone(
    data_set: &DataSet,
    location: &Location,
    options: &CloneOptions,
) -> Result<Fetched> {
    let exists = || Error::Exists(data_set.store.storage().locate(""));
    let earlier = Role::DataSet.snapshot(&data_set.store)?;
    if earlier.as_ref().is_some_and(|it| !it.refs().branches.is_empty()) {
        return Err(exists());
    }
    let source = Source::open(location, &options.trust()?, options.collection.as_deref())
        .map_err(blame(location))?;
    let first = options.first_refs(&source, location).map_err(blame(location))?;
    let identity =
        |refs: &Refs| (refs.collection.clone(), refs.key.clone(), refs.salt, refs.extent.clone());
    match &earlier {
        Some(earlier) if identity(earlier.refs()) != identity(&first) => return Err(exists()),
        Some(_) => {}
        None => {
            data_set.check_nothing_is_left()?;
            data_set.folder.as_deref().map(make_folder).transpose()?;
        }
    }
    let start = earlier.clone().unwrap_or_else(|| data_set.store.empty(first.clone()));
    data_set.store.begin(&start).commit(|refs| {
        (refs.remotes, refs.policy) = (first.remotes.clone(), first.policy.clone());
        refs.takes_drafts.clone_from(&first.takes_drafts);
        Ok::<_, Error>(())
    })?;

    let fetched = fetch(data_set, location, &source);
    if let (Err(error), None, Some(folder)) = (&fetched, earlier, &data_set.folder)
        && error.is_refusal()
    {
        // Resuming would be refused in the same way, so the unfinished clone is removed.
        let _ = std::fs::remove_dir_all(folder)
            .and_then(|()| folder.parent().map_or(Ok(()), std::fs::remove_dir));
    }
    fetched
}
