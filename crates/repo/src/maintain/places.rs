//! Takes an erasure to every site and remote that the data set has written to.

use std::collections::BTreeSet;

use attestory_tlog::Policy;

use super::fsck::unheard_at;
use super::git_history::git_has_older_site;
use super::withhold::Withheld;
use crate::model::{Error, Result, Role, without_password};
use crate::publish::{PublishOptions, has_unfinished_publish, publish};
use crate::read::{DataSet, Location, View, storage_at};
use crate::sync::{PullOptions, pull, push_branches, team_remotes};
use crate::write::{Author, update_refs};

#[derive(PartialEq, Eq)]
pub(super) struct Place {
    /// As the data set remembers it.
    pub(super) address: String,
    is_site: bool,
}

/// The remotes come first, since they may have versions of a record that the sites must be told of.
/// The home site comes before its copies.
pub(super) fn known_places(data_set: &DataSet) -> Result<Vec<Place>> {
    let refs = data_set.snapshot()?.refs().clone();
    let mut places = Vec::from_iter(
        team_remotes(&refs).into_iter().map(|address| Place { address, is_site: false }),
    );
    for place in
        refs.home.iter().chain(refs.copies.iter().filter(|it| Some(*it) != refs.home.as_ref()))
    {
        places.push(Place { address: place.clone(), is_site: true });
    }
    Ok(places)
}

/// Fails, once it has tried every place, if any of them may still have what is withheld.
pub(super) fn erase_elsewhere(data_set: &DataSet, mut withheld: Withheld) -> Result<Withheld> {
    let mut left = Vec::new();
    // A place can have a version of its own, or know of a site that a colleague has published to.
    let knowledge = || {
        Ok::<_, Error>((data_set.view()?.withholdings.get()?.hash_count(), known_places(data_set)?))
    };
    loop {
        let known = knowledge()?;
        withheld.places.clear();
        left.clear();
        for Place { address, is_site } in &known.1 {
            let erase = if *is_site { erase_from_site } else { erase_from_remote };
            let erased = data_set.place(address).and_then(|location| erase(data_set, &location));
            match erased {
                Ok(true) => withheld.places.push(without_password(address)),
                Ok(false) => {}
                Err(error) => left.push((address.clone(), error.to_string())),
            }
        }
        if knowledge()? == known {
            break;
        }
    }
    let unerased = BTreeSet::from_iter(left.iter().map(|(place, _)| place.clone()));
    if data_set.snapshot()?.refs().unerased != unerased {
        update_refs(data_set, |refs| {
            refs.unerased.clone_from(&unerased);
            Ok(())
        })?;
    }
    if left.is_empty() {
        return Ok(withheld);
    }
    let left =
        left.into_iter().map(|(place, problem)| (without_password(&place), problem)).collect();
    let candidates =
        withheld.candidates.iter().map(|it| (it.slug.clone(), it.id.clone())).collect();
    Err(Error::ErasureUnfinished { left, candidates })
}

/// Says whether the place is a remote of this team. A name can be given to a place before anything is there.
fn erase_from_remote(data_set: &DataSet, location: &Location) -> Result<bool> {
    let refs = data_set.snapshot()?.refs().clone();
    match Role::of(&storage_at(location)?)? {
        None if refs.has_used(&location.to_string()) => {
            Err(Error::RemoteGone(location.to_string()))
        }
        None | Some(Role::Site) => Ok(false),
        Some(_) => match push_branches(data_set, location, &[]) {
            Err(Error::UnequalAccess(_)) => Ok(false),
            pushed => pushed.map(|_| true),
        },
    }
}

/// Says whether the site has had any withheld record. One that has not is not written to.
fn erase_from_site(data_set: &DataSet, location: &Location) -> Result<bool> {
    let policy = Policy::of_log(data_set.view()?.keys.first().clone());
    let is_behind = |site: &View| {
        let is_unfinished =
            site.log.withholdings_before(site.erased_leaves.unwrap_or(0))?.hash_count()
                < site.withholdings.get()?.hash_count();
        Ok::<_, Error>(is_unfinished || !unheard_at(data_set, site)?.is_empty())
    };
    // A site that cannot be read may be one whose first publish was interrupted.
    let was_behind = View::of_site(location, &policy).map_or(Ok(true), |site| is_behind(&site))?;
    if was_behind || has_unfinished_publish(data_set, location)? {
        let mut options = PublishOptions { no_release: true, ..PublishOptions::default() };

        Role::of(&location.open()?)?.ok_or_else(|| Error::SiteMissing(location.to_string()))?;
        options.site = Some(location.clone());
        match publish(data_set, &options) {
            Err(Error::Behind { .. }) => {
                fetch_releases(data_set).and_then(|()| publish(data_set, &options))?
            }
            published => published?,
        };
    }
    let site = View::of_site(location, &policy)?;
    if is_behind(&site)? {
        return Err(Error::NoSigningKey);
    }
    match git_has_older_site(location, &site)? {
        Some(tree) => Err(Error::InGitHistory(tree)),
        None => Ok(!site.withholdings.get()?.all().is_empty()),
    }
}

/// Fetches the releases that a colleague has made, with their private records if a remote has those.
fn fetch_releases(data_set: &DataSet) -> Result<()> {
    let options = PullOptions { fetch_only: true, ..PullOptions::default() };
    let refs = data_set.snapshot()?.refs().clone();
    for remote in team_remotes(&refs).iter().flat_map(|it| data_set.place(it)) {
        // A remote that fails here has been named already, and the site has the releases too.
        let _ = pull(data_set, &remote, &options, &Author::default());
    }
    refs.home.map_or(Ok(()), |home| {
        pull(data_set, &data_set.place(&home)?, &options, &Author::default()).map(drop)
    })
}
