//! Pages for people. They have no scripts, and load nothing.

mod cells;
mod changes;
mod records;

use std::sync::PoisonError;

use attestory_repo::Release;
use attestory_repo::page::{Overview, ReleaseFigures, grouped, head, url_part};
use axum::http::{StatusCode, header};
pub(crate) use changes::changes;
use maud::{DOCTYPE, Markup, PreEscaped, html};
pub(crate) use records::{record, records};

use crate::api::releases::description;
use crate::call::{Call, Scene};
use crate::reply::{Answer, Refusal, Reply};
use crate::service::Service;

const COLLECTIONS_PER_PAGE: usize = 25;

fn base(service: &Service) -> &str {
    service.options.public_url.as_deref().unwrap_or("").trim_end_matches('/')
}

/// The addresses within one release.
struct Links {
    collection: String,
    release: String,
    api: String,
    trail: Vec<(String, String)>,
}

impl Links {
    fn new(call: &Call<'_>, scene: &Scene, Release { entry, .. }: &Release) -> Self {
        let (base, name, semver) = (base(call.service), scene.collection.name(), entry.semver);
        let (collection, release) =
            (format!("{base}/{name}"), format!("{base}/{name}/releases/{semver}"));
        let trail = vec![(name.clone(), collection.clone()), (semver.to_string(), release.clone())];
        Self { api: format!("{base}/api/collections/{name}"), collection, release, trail }
    }

    fn records(&self, slug: &str) -> String {
        format!("{}/records/{}", self.release, url_part(slug))
    }

    fn record(&self, slug: &str, id: &str) -> String {
        format!("{}/record/{}?id={}", self.release, url_part(slug), url_part(id))
    }
}

fn page(
    service: &Service,
    title: &str,
    trail: &[(String, String)],
    is_wide: bool,
    content: &Markup,
) -> Reply {
    let page = html! {
        (DOCTYPE) html lang="en" {
            (head(title))
            body.wide[is_wide] {
                nav {
                    @if !service.host.is_one_data_set() { a href={ (base(service)) "/" } { "Collections" } }
                    @for (text, link) in trail { a href=(link) { (text) } }
                }
                main { (content) }
                footer { "Served by Attestory. Programs can use " a href={ (base(service)) "/openapi.json" } { "the API" } "." }
            }
        }
    };
    Reply::new("text/html; charset=utf-8", page.into_string())
}

pub(crate) fn refusal(service: &Service, refusal: &Refusal) -> Reply {
    let (title, message) = (
        refusal.status.canonical_reason().unwrap_or("Error"),
        refusal.body["error"].as_str().unwrap_or(""),
    );
    let message = if refusal.status == StatusCode::NOT_FOUND {
        "There is nothing at this address."
    } else {
        message
    };
    page(
        service,
        title,
        &[],
        false,
        &html! { header.title { h1 { (title) } p.lead { (message) } } p { a href={ (base(service)) "/" } { "Go to the start" } } },
    )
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
    let mut items = Vec::new();
    for listed in all.iter().skip(offset).take(COLLECTIONS_PER_PAGE) {
        let scene = call.scene(&listed.owner, &listed.slug)?;
        let (about, latest) = (description(&scene)?, scene.view.latest_release()?);
        let records: u64 =
            scene.latest_version()?.iter().flat_map(|it| it.types()).map(|info| info.count()).sum();
        items.push(html! { li {
            a.semver href={ (base(call.service)) "/" (listed.name()) } { (about["name"].as_str().unwrap_or(&listed.slug)) }
            span.faint { (listed.name()) }
            @if let Some(text) = about["description"].as_str() { p { (text) } }
            p.faint { @match latest {
                Some(Release { entry, .. }) => { (entry.semver) ", " (format!("{:.10}", entry.created_at)) ", " (grouped(records)) @if records == 1 { " record" } @else { " records" } }
                None => "No releases yet",
            } }
        } });
    }
    let next = offset.saturating_add(COLLECTIONS_PER_PAGE);
    let content = html! {
        header.title { h1 { "Collections" } p.lead { "Data sets whose every release is signed, and can be checked by anyone." } }
        ol.releases { @for item in items { (item) } }
        @if all.is_empty() { p { "There are no public collections." } }
        @if next < all.len() { p.actions { a.button href={ "?offset=" (next) } { "More" } } }
    };
    Ok(page(call.service, "Collections", &[], false, &content))
}

pub(crate) fn collection(call: &Call<'_>, scene: &Scene) -> Answer {
    let (name, selector) = (scene.collection.name(), call.parameter("v"));
    if selector.is_empty() && scene.view.latest_release()?.is_none() {
        return Ok(page(
            call.service,
            &name,
            &[],
            false,
            &html! { header.title { h1 { (name) } p.lead { "It has no releases yet." } } },
        ));
    }
    let (release, version) =
        scene.release(if selector.is_empty() { "latest" } else { selector })?;
    let (links, semver) = (Links::new(call, scene, &release), release.entry.semver);
    let table = |slug: &str, format: &str| {
        format!("{}/versions/{semver}/table/{}?format={format}", links.api, url_part(slug))
    };
    let data = html! {
        table {
            thead { tr { th { "Type" } th.number { "Records" } th { "Download" } } }
            tbody { @for info in version.types() { tr {
                td { a href=(links.records(&info.slug)) { (info.slug) } }
                td.number { (grouped(info.count())) }
                td { a href=(table(&info.slug, "csv")) { "CSV" } " · " a href=(table(&info.slug, "ndjson")) { "NDJSON" } " · " a href=(table(&info.slug, "parquet")) { "Parquet" } }
            } } }
        }
        p.actions {
            a.button href={ (links.release) "/changes" } { "See what " (semver) " changed" }
            a.button href={ (links.api) "/export?version=" (semver) } { "Download everything" }
        }
    };
    let host =
        call.request.headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or("");
    let address = if base(call.service).is_empty() {
        format!("http://{host}/{name}")
    } else {
        links.collection.clone()
    };
    let overview = overview(scene, &release)?;
    let content = overview.to_html(&address, &data.into_string(), |semver| {
        Some(format!("{}/releases/{semver}", links.collection))
    });
    Ok(page(call.service, overview.name(), &links.trail, false, &PreEscaped(content)))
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
