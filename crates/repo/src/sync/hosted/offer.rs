//! The clone's side of a push to a server.
//!
//! The parcel is kept until the server has taken it, so a push that is cut off sends only the rest.

use std::sync::Arc;

use attestory_store::Store;
use attestory_store::storage::Storage;
use attestory_tree::Hash;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::Client;
use super::messages::{Offer, Receipt};
use crate::model::{Error, Result, Unit};
use crate::read::{DataSet, Location};
use crate::sync::copy::{Direction, Job};
use crate::sync::log::News;
use crate::sync::push::Plan;
use crate::sync::receive::{Fetched, check_peer};
use crate::write::{Transit, listings_for};

const SAVED: &str = "offer";
const MAX_FILE_BYTES: u64 = 32 << 20;

/// An offer whose parcel has been written.
#[derive(Serialize, Deserialize)]
struct Staged {
    offer: Offer,
    commits: u64,
}

pub(in crate::sync) fn offer(
    data_set: &DataSet,
    remote: &DataSet,
    location: &Location,
    plan: &Plan,
    sent: &mut Fetched,
) -> Result<()> {
    let (client, known) = (Client::new(location)?, plan.their_view.withholdings.get()?);
    let (own, theirs) = (
        plan.view.secrets.clone().unwrap_or_default(),
        plan.their_view.secrets.clone().unwrap_or_default(),
    );
    listings_for((&own, &plan.view.objects), (&theirs, &plan.their_view.objects), |listing| {
        client
            .post::<Receipt>("branches", &Offer { secrets: vec![listing], ..Offer::default() })
            .map(drop)
    })?;
    let mut withholdings = plan.view.withholdings.get()?.all().to_vec();
    withholdings.retain(|it| known.lacks(it));
    if !withholdings.is_empty() {
        let news = Vec::from_iter(withholdings.iter().filter_map(|it| known.news_in(it)));
        client.post::<Receipt>("branches", &Offer { withholdings, ..Offer::default() })?;
        sent.withholdings.extend(news.into_iter().map(|it| it.published()));
        // The erasure has changed the server's store, so the push starts again from its new state.
        return Err(changed(location));
    }
    let all_parcels = Transit::of(data_set, &plan.own).below("parcel");
    if !plan.heads.is_empty() {
        let name = Hash::of(json!([location.to_string(), plan.heads]).to_string());
        let files = all_parcels.below(&format!("{name:.12}"));
        let staged = match saved(&files, plan)? {
            Some(staged) => staged,
            None => all_parcels.clear().and_then(|()| stage(data_set, remote, &files, plan))?,
        };
        match send(data_set, &client, &staged.offer, &files, location) {
            // The parcel itself may be at fault, so the next push makes another.
            Err(error) if error.is_refusal() => return all_parcels.clear().and(Err(error)),
            outcome => outcome?,
        }
        sent.commits += staged.commits;
    } else if !known.all().is_empty() {
        // A server that died after it took a withholding has yet to erase that from its site.
        client.post::<Receipt>("branches", &Offer::default())?;
    }
    all_parcels.clear()
}

fn changed(location: &Location) -> Error {
    attestory_store::Error::Changed(location.to_string()).into()
}

/// What an earlier push of the same heads has staged, if the server can still take it.
fn saved(files: &Transit, plan: &Plan) -> Result<Option<Staged>> {
    let file = files.read(SAVED, MAX_FILE_BYTES)?;
    let staged = file.and_then(|file| serde_json::from_slice::<Staged>(&file.bytes).ok());
    Ok(staged.filter(|it| it.offer.parcel.fits(&plan.theirs)))
}

fn stage(data_set: &DataSet, remote: &DataSet, files: &Transit, plan: &Plan) -> Result<Staged> {
    let staged = plan.as_peer(|peer| {
        check_peer(peer, plan.theirs.refs(), false)?;
        let transaction = Store::shared(Arc::new(files.clone())).begin(&plan.theirs);
        let (direction, refs) = (Direction::PushFrom(data_set), plan.theirs.refs());
        let mut job = Job::new(peer, direction, refs, transaction.staging(), remote)?;
        // The server may have part of a tree from a push that it paused. This copy cannot build on that.
        job.transfer.unfinished = None;
        job.copy(&News::default())?;
        let (branches, parcel) = (plan.heads.clone(), transaction.into_parcel()?);
        Ok(Staged { offer: Offer { branches, parcel, ..Offer::default() }, commits: job.commits })
    })?;
    files.write(SAVED, json!(staged).to_string().as_bytes())?;
    Ok(staged)
}

fn send(
    data_set: &DataSet,
    client: &Client,
    offer: &Offer,
    files: &Transit,
    location: &Location,
) -> Result<()> {
    let Receipt { needed } = client.post("branches", offer)?;
    if needed.is_empty() {
        return Ok(());
    }
    data_set.progress.start("Uploading", needed.len() as u64, Unit::Items);
    for path in offer.parcel.files().filter(|path| needed.contains(path)) {
        data_set.cancel.check()?;
        // Another push from this copy, or a withholding, has removed the parcel if a file is gone.
        let Some(file) = files.read(&path, MAX_FILE_BYTES)? else {
            return files.clear().and(Err(changed(location)));
        };
        client.put(&path, &file.bytes)?;
        data_set.progress.advance(1);
    }
    let Receipt { needed } = client.post("branches", offer)?;
    if needed.is_empty() { Ok(()) } else { Err(changed(location)) }
}
