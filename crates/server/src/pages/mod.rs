//! Gathers what the pages for people show. Their markup is in `attestory-pages`.

mod changes;
mod records;
mod rows;

use std::sync::PoisonError;

use attestory_pages::{CollectionsPage, Frame, Links, ListedCollection};
use attestory_repo::internal::{Overview, ReleaseFigures, types_of};
use attestory_repo::{Release, TypeInfo, Version};
use axum::http::{StatusCode, header};
pub(crate) use changes::changes;
pub(crate) use records::{record, records};

use crate::Collection;
use crate::api::releases::description;
use crate::call::{Call, Scene};
use crate::reply::{Answer, Refusal, Reply};
use crate::service::Service;

const COLLECTIONS_PER_PAGE: usize = 25;

fn frame(service: &Service) -> Frame<'_> {
    let base = service.options.public_url.as_deref().unwrap_or("").trim_end_matches('/');
    Frame { base, has_collections: !service.host.is_one_data_set() }
}

fn html(page: String) -> Reply {
    Reply::new("text/html; charset=utf-8", page)
}

fn within_release(
    call: &Call<'_>,
    scene: &Scene,
    release: &Release,
    page: impl FnOnce(Links<'_>) -> String,
) -> Answer {
    let (frame, name) = (frame(call.service), &scene.collection.name());
    let semver = release.entry.semver;
    let latest = scene.view.standing_release()?.map_or(semver, |it| it.entry.semver.max(semver));
    let retraction = scene.view.retraction(release)?.map(|it| it.to_string());
    // The explorer reads the site, which has no private records, and erases only at a publish.
    let has_explorer = scene.scope.is_none()
        && scene.open.site()?.is_some()
        && !attestory_repo::internal::is_site_behind(&scene.view)?;
    Ok(html(page(Links {
        frame,
        name,
        semver,
        latest,
        retraction: retraction.as_deref(),
        has_explorer,
    })))
}

pub(crate) fn refusal(service: &Service, refusal: &Refusal) -> Reply {
    let message = match refusal.status {
        StatusCode::NOT_FOUND if refusal.is_left_out => {
            "This server has a partial copy of the data set, which leaves out what this page needs."
        }
        StatusCode::NOT_FOUND => "There is nothing at this address.",
        _ => refusal.body["error"].as_str().unwrap_or(""),
    };
    html(frame(service).refusal(refusal.status.canonical_reason().unwrap_or("Error"), message))
}

pub(crate) fn home(call: &Call<'_>) -> Answer {
    let (mut all, offset) =
        (Vec::from_iter(call.collections()), call.query("offset")?.unwrap_or(0_usize));
    if let [only] = all[..]
        && call.service.host.is_one_data_set()
    {
        return collection(call, &call.scene(&only.owner, &only.slug)?);
    }
    all.sort_by_key(|it| it.name());
    let shown = all.iter().skip(offset).take(COLLECTIONS_PER_PAGE);
    let page = CollectionsPage {
        listed: shown.map(|it| listed(call, it)).collect::<Answer<_>>()?,
        total: all.len(),
        next: offset.saturating_add(COLLECTIONS_PER_PAGE),
    };
    Ok(html(page.to_html(frame(call.service))))
}

fn listed(call: &Call<'_>, collection: &Collection) -> Answer<ListedCollection> {
    let scene = call.scene(&collection.owner, &collection.slug)?;
    let about = description(&scene)?;
    Ok(ListedCollection {
        name: collection.name(),
        title: about["name"].as_str().unwrap_or(&collection.slug).into(),
        description: about["description"].as_str().map(String::from),
        latest: scene.view.standing_release()?.map(|release| release.entry),
        records: scene.latest_version()?.map_or(Ok(0), |it| records_with_data(&it))?,
    })
}

/// As on the collection's own page, a withheld record does not count.
fn records_with_data(version: &Version) -> Answer<u64> {
    let count = |info: TypeInfo| match version.holds(&info.slug)? {
        true => Ok(info.count() - version.count_withheld(&info.slug)?),
        false => Ok(info.count()),
    };
    version.types().into_iter().map(count).sum()
}

pub(crate) fn collection(call: &Call<'_>, scene: &Scene) -> Answer {
    let selector = call.parameter("v");
    let (release, version) = match scene.view.standing_release()?.or(scene.view.latest_release()?) {
        _ if !selector.is_empty() => scene.release(selector)?,
        Some(last) => scene.release(&last.entry.semver.to_string())?,
        None => return Ok(html(frame(call.service).unreleased(&scene.collection.name()))),
    };
    let host =
        call.request.headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or("");
    let mut page = overview(scene, &release)?.page();
    if version.private_set().is_some() {
        page.types = types_of(&version)?;
    }
    within_release(call, scene, &release, |links| {
        let origin =
            if links.frame.base.is_empty() { format!("http://{host}") } else { String::new() };
        page.on_server(links, &(origin + &links.collection()))
    })
}

fn overview(scene: &Scene, release: &Release) -> Answer<Overview> {
    let mut known = scene.open.figures.lock().unwrap_or_else(PoisonError::into_inner);
    if !known.iter().any(|it| it.semver == release.entry.semver) {
        known.extend(
            scene
                .open
                .site()?
                .into_iter()
                .flat_map(|site| ReleaseFigures::on_site(&**site).unwrap_or_default()),
        );
    }
    let mut overview = Overview::new(&scene.view, release, &known)?;
    overview.default_name.clone_from(&scene.collection.slug);
    overview.has_site = scene.open.site()?.is_some();
    known.extend(overview.figures());
    known.sort_by_key(|it| it.semver);
    known.dedup();
    Ok(overview)
}
