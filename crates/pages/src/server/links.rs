//! The addresses of the server's pages.

use attestory_tree::Semver;
use maud::{Markup, html};

use crate::frame::Document;
use crate::{Frame, url_part};

/// Where on a server a page is.
#[derive(Clone, Copy)]
pub struct Links<'a> {
    /// The server.
    pub frame: Frame<'a>,
    /// The collection's `OWNER/SLUG`.
    pub name: &'a str,
    /// The release.
    pub semver: Semver,
    /// The collection's last release.
    pub latest: Semver,
    /// The notice that retracts the release, if there is one.
    pub retraction: Option<&'a str>,
    /// Whether the explorer can show all that the caller may see.
    pub has_explorer: bool,
}

impl Links<'_> {
    /// The address of the collection's page.
    pub fn collection(self) -> String {
        format!("{}/{}", self.frame.base, self.name)
    }

    pub(super) fn api(self) -> String {
        format!("{}/api/collections/{}", self.frame.base, self.name)
    }

    pub(super) fn at(self, semver: Semver) -> Self {
        Self { semver, ..self }
    }

    pub(super) fn release(self) -> String {
        format!("{}/releases/{}", self.collection(), self.semver)
    }

    pub(super) fn changes(self) -> String {
        self.release() + "/changes"
    }

    pub(super) fn records(self, slug: &str) -> String {
        format!("{}/records/{}", self.release(), url_part(slug))
    }

    pub(super) fn record(self, slug: &str, id: &str) -> String {
        format!("{}/record/{}?id={}", self.release(), url_part(slug), url_part(id))
    }

    pub(super) fn proof(self, slug: &str, id: &str) -> String {
        format!("{}/proof/{}?id={}", self.release(), url_part(slug), url_part(id))
    }

    pub(super) fn table(self, slug: &str, format: &str) -> String {
        format!("{}/versions/{}/table/{}?format={format}", self.api(), self.semver, url_part(slug))
    }

    /// Says so if the release is retracted, or if there are newer ones. `link` gives the same page in one.
    pub(super) fn newer_notice(self, link: impl Fn(Self) -> String) -> Markup {
        html! {
            @if let Some(notice) = self.retraction { p.notice { (notice) } }
            @if self.semver != self.latest {
                p.notice { "This is " (self.semver) ". The latest release is " a href=(link(self.at(self.latest))) { (self.latest) } "." }
            }
        }
    }

    /// A page of the release. `below` has any links that follow the release's in the trail.
    pub(super) fn document<'a>(
        self,
        title: &'a str,
        below: &Markup,
        content: Markup,
    ) -> Document<'a> {
        let trail = html! { a href=(self.collection()) { (self.name) } a href=(self.release()) { (self.semver) } (below) };
        self.frame.document(title, &trail, content)
    }
}
