//! The files that present a site: its front page, its explorer, and its descriptions for programs.

mod catalogue;
mod feed;
mod verify;

use std::collections::HashSet;
use std::sync::LazyLock;

use attestory_tree::{Hash, Semver};
use attestory_web::{PAGE_SCRIPT, WORKER_SCRIPT};
use maud::{Markup, html};

use crate::frame::{Document, Explorer};
use crate::overview::Venue;
use crate::{OverviewPage, TypeSummary, url_part};

/// Each of these files says this, which tells it from a publisher's own file of the same name.
pub const OWN_MARK: &str = "Written by Attestory";

/// Stands in for a front page that shows a withheld record, until the publish has written a new one.
pub const PAGE_DURING_ERASURE: &str = "<!DOCTYPE html><html lang=\"en\"><meta charset=\"utf-8\">\
    <title>This page is being updated</title><p>This page is being updated. Try again soon.</p></html>";
const PAGE_SCRIPT_NAME: &str = "attestory-page.js";
const WORKER_SCRIPT_NAME: &str = "attestory-worker.js";
pub(crate) const VERIFY_PAGE_NAME: &str = "verify.html";
/// What a content security policy must allow the explorer.
pub(crate) const EXPLORER_NEEDS: &str = "; script-src 'self'; worker-src 'self'";

/// The names of the files that [`explorer_file`] gives.
pub fn explorer_files() -> [&'static str; 3] {
    [PAGE_SCRIPT_NAME, WORKER_SCRIPT_NAME, VERIFY_PAGE_NAME]
}

/// One of the files that are the same for every release of a site with this verifier key.
pub fn explorer_file(name: &str, key: &str) -> Option<String> {
    match name {
        PAGE_SCRIPT_NAME => Some(PAGE_SCRIPT.clone()),
        WORKER_SCRIPT_NAME => Some(WORKER_SCRIPT.clone()),
        VERIFY_PAGE_NAME => Some(verify::page(key)),
        _ => None,
    }
}

/// The explorer of a release's page. `site` is the address of the site's folder, if that is another.
pub(crate) fn explorer(site: Option<&str>, release: Semver) -> Explorer<'_> {
    // A cache cannot then pair one version's page script with another's worker.
    static VERSION: LazyLock<Hash> =
        LazyLock::new(|| Hash::of(PAGE_SCRIPT.clone() + &WORKER_SCRIPT));
    let address = |name| format!("{}{name}?v={:.12}", site.unwrap_or(""), *VERSION);
    Explorer {
        site,
        worker: Some(address(WORKER_SCRIPT_NAME)),
        release: Some(release.to_string()),
        scripts: html! { script src=(address(PAGE_SCRIPT_NAME)) {} },
    }
}

/// The address of the explorer's view of a type, within the page.
pub(crate) fn table_view(semver: Semver, slug: &str) -> String {
    format!("#view=table&at={semver}&type={}", url_part(slug))
}

/// A site's last release.
pub struct SitePage<'a> {
    /// What there is to say of it, with every release.
    pub overview: &'a OverviewPage,
    /// The site's address with a slash at its end, if the publisher has given it.
    pub address: Option<&'a str>,
    /// The releases that have a file in `changes/`.
    pub with_changes: HashSet<Semver>,
    /// The paths of the files in `releases/`.
    pub release_files: Vec<(Semver, &'a str)>,
}

impl SitePage<'_> {
    /// The whole `index.html`.
    pub fn to_html(&self) -> String {
        let about = &self.overview.about;
        let document = Document {
            title: &about.name,
            allowed: EXPLORER_NEEDS,
            head: html! {
                @if let Some(text) = &about.description { meta name="description" content=(text); }
                link rel="alternate" type="application/atom+xml" title="Releases" href="feed.xml";
                (catalogue::markup(self.overview, self.address))
            },
            trail: html! { a href="#" { (about.name) } },
            explorer: self.latest().map(|semver| explorer(None, semver)),
            content: self.overview.content(self),
            footer: html! {
                "Published with Attestory. Follow " a href="feed.xml" { "the feed of releases" }
                ", or read " a href="datapackage.json" { "the data package" } "."
            },
            is_wide: false,
        };
        document.into_html()
    }

    /// The whole `datapackage.json`.
    pub fn data_package(&self) -> String {
        format!("{:#}\n", catalogue::data_package(self.overview, self.address))
    }

    fn latest(&self) -> Option<Semver> {
        self.overview.releases.first().map(|it| it.entry.semver)
    }
}

impl Venue for SitePage<'_> {
    fn address(&self) -> Option<&str> {
        self.address
    }

    fn cited_path(&self, semver: Semver) -> String {
        format!("#view=table&at={semver}")
    }

    fn type_links(&self, of_type: &TypeSummary) -> Markup {
        html! {
            @if let Some(semver) = self.latest() {
                a.button.main.with-script href=(table_view(semver, &of_type.slug)) aria-label={ "Explore " (of_type.slug) } { "Explore" }
            }
        }
    }

    fn change_links(&self, semver: Semver) -> Markup {
        let files = self.release_files.iter().filter(|(of, _)| *of == semver);
        html! {
            a.with-script href={ "#view=changes&at=" (semver) } { "Changes" }
            @if self.with_changes.contains(&semver) { a href={ "changes/" (semver) ".csv" } { "Changes as CSV" } }
            @for (_, path) in files.take(TypeSummary::TYPES_WITH_ROWS) {
                @let name = path.rsplit('/').next().unwrap_or(path);
                a href=(crate::text::url_path(path)) download={ (semver) "-" (name) } { (name) }
            }
        }
    }

    fn older_link(&self, _: Semver) -> Markup {
        html! { a href="feed.xml" { "The feed" } " has them all" span.with-script { ", as does " a href="#view=releases" { "the explorer" } } "." }
    }

    fn verify_page(&self) -> Option<String> {
        Some(VERIFY_PAGE_NAME.into())
    }
}
