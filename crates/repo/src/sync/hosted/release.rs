//! `publish` in a clone of a hosted collection, whose server signs the release.

use super::client::Client;
use super::messages::{ReleaseRequest, Released};
use crate::model::{Error, FIRST_BRANCH, LogLeaf, Result};
use crate::publish::{self, PublishOptions, Published};
use crate::read::{DataSet, Location};
use crate::sync::pull::fetch;
use crate::sync::push::push_branches;
use crate::sync::source::Source;

/// Publishes through the server if the site is a hosted collection, and directly if it is not.
pub(in crate::sync) fn publish_there(
    data_set: &DataSet,
    options: &PublishOptions,
) -> Result<Published> {
    let server = match &options.site {
        None => data_set.server()?,
        // A collection's own address stands for its drafts, since nothing else there can be written.
        Some(Location::Web(address)) => [address.clone(), format!("{address}/drafts")]
            .into_iter()
            .map(Location::Web)
            .find(Location::is_hosted),
        Some(_) => None,
    };
    match server {
        Some(server) => publish_through(data_set, &server, options),
        None => publish::publish(data_set, options),
    }
}

fn publish_through(
    data_set: &DataSet,
    server: &Location,
    options: &PublishOptions,
) -> Result<Published> {
    let request = request_for(data_set, options)?;
    let refs = data_set.snapshot()?.refs().clone();
    let branch = (!options.no_release).then(|| refs.branch.clone());
    push_branches(data_set, server, branch.as_slice())?;
    let answer = match &options.retraction {
        Some(retraction) => Client::new(server)?.post::<Released>("retractions", retraction),
        None => Client::new(server)?.post("releases", &request),
    };

    // Even a refusal can name a release that this copy must have, to merge it.
    let data_set = &data_set.past_cancelling();
    let source = || Source::open(server, &refs.policy()?, None);
    let fetched = match &answer {
        Err(error) if !error.is_refusal() => Ok(()),
        _ => source().and_then(|source| fetch(data_set, server, &source)).map(drop),
    };
    let (Released { semvers, inspected, .. }, ()) = (answer?, fetched?);

    let (view, place) = (data_set.view()?, server.to_string());
    let find = |semver| {
        view.find_release(semver)?
            .ok_or_else(|| Error::damaged(&place, format_args!("has not logged {semver}")))
    };
    let mut earlier = semvers.into_iter().map(find).collect::<Result<Vec<_>>>()?;
    let (release, latest) = (earlier.pop(), view.latest_release()?);
    // The server logged the withholdings during the push, so its answer to the release lacks them.
    let leaves = view.log_leaves().skip(refs.log_size as usize).collect::<Result<Vec<_>>>()?;
    let withholdings = leaves.into_iter().filter_map(LogLeaf::into_withholding).collect();
    let is_aside = release.is_some() && refs.branch != FIRST_BRANCH;
    let notes = Vec::from_iter(is_aside.then(|| {
        format!(
            "this release is of the branch {}, so {FIRST_BRANCH} must merge it before its next",
            refs.branch
        )
    }));
    let sites = vec![place.trim_end_matches("/drafts").into()];
    let published = Published {
        release,
        earlier,
        latest,
        withholdings,
        inspected: inspected.into(),
        sites,
        notes,
        ..Published::default()
    };
    published.with_missing_metadata(&view)
}

fn request_for(data_set: &DataSet, options: &PublishOptions) -> Result<ReleaseRequest> {
    let PublishOptions {
        site: _,
        commit,
        message,
        app_id,
        each,
        no_release,
        skip_checks,
        offline: _,
        without_rules: _,
        author: _,
        retraction: _,
        make_home: false,
        repair: false,
        policy: None,
        downloads: None,
        downloads_of_every_release: None,
        max_download_bytes: None,
        url: None,
    } = options.clone()
    else {
        return Err(Error::NotOnServer(
            "repair the site, or set the downloads, address, witnesses or home",
        ));
    };
    let commit = commit.map_or_else(|| data_set.view()?.head_id(), Ok)?;
    let rev = (!no_release).then(|| commit.to_string());
    Ok(ReleaseRequest { rev, message, app_id, each, no_release, skip_checks })
}
