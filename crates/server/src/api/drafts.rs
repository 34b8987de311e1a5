//! A collection's branches, for the `clone`, `pull`, `push` and `publish` of its team.

use attestory_repo::internal::{self, Cause, Offer, ReleaseRequest, Released};
use attestory_repo::{Error, ErrorKind, PublishOptions, Subject};
use attestory_store::storage::Storage;
use attestory_tree::Hash;
use axum::http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::downloads::file_hash;
use super::push::writer;
use super::site;
use crate::call::{Call, Scene};
use crate::pushes::{Pushes, parcels_folder};
use crate::reply::{Answer, JSON, Refusal, Reply};

const REQUEST_BYTES: usize = 16 << 20;
const SEGMENT_BYTES: usize = 24_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WithholdRequest {
    #[serde(default)]
    records: Vec<Named>,
    #[serde(default)]
    files: Vec<String>,
    reason: String,
    #[serde(default)]
    /// Data that comes later is always kept out.
    #[serde(rename = "keepOut")]
    _keep_out: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    #[serde(rename = "type")]
    slug: String,
    id: String,
}

fn check_is_of_team(scene: &Scene) -> Answer<()> {
    let refusal = || {
        Refusal::new(
            StatusCode::FORBIDDEN,
            "Drafts need a token that may read this collection's private records",
        )
    };
    scene.scope.map(drop).ok_or_else(refusal)
}

fn segment_path(call: &Call<'_>) -> Answer<String> {
    let name = Some(call.parameter("name")).filter(|name| site::is_segment_name(name));
    Ok(format!("segments/{}", name.ok_or_else(Refusal::not_found)?))
}

fn request<T: DeserializeOwned>(call: &Call<'_>) -> Answer<T> {
    let body = call.body(REQUEST_BYTES)?;
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii();
    serde_json::from_slice(if text.is_empty() { b"{}" } else { text })
        .map_err(|error| Refusal::bad_request(format!("The body is malformed: {error}")))
}

/// The team may read all of the collection, so it is told the cause of whatever it can put right.
fn refusal(error: Error) -> Refusal {
    let status = match (&error, error.kind()) {
        (Error::WouldDropCommits { .. }, _) => StatusCode::CONFLICT,
        _ if error.is_race() => StatusCode::CONFLICT,
        (Error::BadArgument(_), _) => StatusCode::BAD_REQUEST,
        (Error::Behind { .. } | Error::Ahead(_) | Error::SiteMissing(_), _) => return error.into(),
        (Error::BadSource(..) | Error::Blind(_) | Error::AmbiguousRevision(_), _)
        | (
            _,
            ErrorKind::NotFound
            | ErrorKind::Input
            | ErrorKind::NotReady
            | ErrorKind::Forbidden
            | ErrorKind::Unconfirmed,
        ) => StatusCode::UNPROCESSABLE_ENTITY,
        _ => return error.into(),
    };
    let refusal = Refusal::new(status, &error);
    Cause::of(error).into_iter().fold(refusal, |refusal, cause| refusal.with("cause", cause))
}

/// Runs a change to the collection in its turn. Readers see the change at once.
fn change(
    call: &Call<'_>,
    pushes: &Pushes,
    work: impl FnOnce() -> attestory_repo::Result<Value>,
) -> Answer {
    let _turn = pushes.take_turn()?;
    let outcome = work();
    pushes.note_change();
    call.service.forget_recent();
    Ok(Reply::json(&outcome.map_err(refusal)?))
}

pub(crate) fn state(_: &Call<'_>, scene: &Scene) -> Answer {
    check_is_of_team(scene)?;
    Ok(Reply::new(JSON, internal::state_for_team(&scene.open.repo)?))
}

pub(crate) fn segment(call: &Call<'_>, scene: &Scene) -> Answer {
    check_is_of_team(scene)?;
    site::send(call, &internal::storage(&scene.open.repo), &segment_path(call)?)
}

pub(crate) fn upload(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((_, pushes), path) = (writer(call, scene)?, segment_path(call)?);
    // The place is chosen before the body is read, so that a withholding meanwhile erases this upload.
    let files = internal::transit(&pushes.repo)?.below(&parcels_folder());
    let bytes = call.body(SEGMENT_BYTES)?;
    files.write(&path, &bytes).map_err(|error| refusal(error.into()))?;
    Ok(Reply::json(&json!({"size": bytes.len()})).status(StatusCode::CREATED))
}

pub(crate) fn push(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((_, pushes), offer) = (writer(call, scene)?, request::<Offer>(call)?);
    change(call, pushes, || {
        let receipt = internal::accept(&pushes.repo, &offer, &parcels_folder());
        pushes.erase_from_site(offer.has_withholdings())?;
        Ok(json!(receipt?))
    })
}

pub(crate) fn release(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((_, pushes), request) = (writer(call, scene)?, request::<ReleaseRequest>(call)?);
    change(call, pushes, || {
        let revision = request.rev.as_ref().map(|rev| pushes.repo.view()?.resolve(rev));
        let mut options = PublishOptions::from(request);
        options.commit = revision.transpose()?.map(|it| it.commit.id);
        Ok(json!(Released::from(pushes.publish(options)?)))
    })
}

pub(crate) fn retract(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((_, pushes), request) =
        (writer(call, scene)?, request::<internal::RetractionRequest>(call)?);
    change(call, pushes, || Ok(json!(Released::from(pushes.publish(request.into())?))))
}

/// Erases from the data set, and then from the site.
pub(crate) fn withhold(call: &Call<'_>, scene: &Scene) -> Answer {
    let (_, pushes) = writer(call, scene)?;
    let WithholdRequest { records, files, reason, .. } = request(call)?;
    let files = files.iter().map(|text| file_hash(text)).collect::<Answer<Vec<Hash>>>()?;
    // A file that was only uploaded is no part of the collection, and goes though the request is refused.
    let uploads = pushes.uploads()?;
    files.iter().try_for_each(|&hash| uploads.remove_file(hash))?;
    let records = records.into_iter().map(|Named { slug, id }| Subject::Record { slug, id });
    let subjects = Vec::from_iter(records.chain(files.into_iter().map(Subject::File)));
    if subjects.is_empty() {
        return Err(Refusal::bad_request("The request names no records and no files"));
    }

    change(call, pushes, || {
        let withheld = internal::erase(&pushes.repo, &subjects, &reason)?;
        pushes.erase_from_site(true)?;
        Ok(json!(withheld))
    })
}
