//! The addresses of the server's pages.

use attestory_tree::Semver;

use crate::frame::Width;
use crate::{Frame, url_part};

pub(crate) struct Link {
    pub(crate) text: String,
    pub(crate) address: String,
}

/// Where on a server a page is.
#[derive(Clone, Copy)]
pub struct Links<'a> {
    /// The server.
    pub frame: Frame<'a>,
    /// The collection's `OWNER/SLUG`.
    pub name: &'a str,
    /// The release.
    pub semver: Semver,
}

impl Links<'_> {
    /// The address of the collection's page.
    pub fn collection(self) -> String {
        format!("{}/{}", self.frame.base, self.name)
    }

    pub(crate) fn api(self) -> String {
        format!("{}/api/collections/{}", self.frame.base, self.name)
    }

    pub(crate) fn at(self, semver: Semver) -> Self {
        Self { semver, ..self }
    }

    pub(crate) fn release(self) -> String {
        format!("{}/releases/{}", self.collection(), self.semver)
    }

    pub(crate) fn records(self, slug: &str) -> String {
        format!("{}/records/{}", self.release(), url_part(slug))
    }

    pub(crate) fn record(self, slug: &str, id: &str) -> String {
        format!("{}/record/{}?id={}", self.release(), url_part(slug), url_part(id))
    }

    pub(crate) fn proof(self, slug: &str, id: &str) -> String {
        format!("{}/proof/{}?id={}", self.release(), url_part(slug), url_part(id))
    }

    pub(crate) fn table(self, slug: &str, format: &str) -> String {
        format!("{}/versions/{}/table/{}?format={format}", self.api(), self.semver, url_part(slug))
    }

    /// The links from the collection down to the release.
    pub(crate) fn trail(self) -> Vec<Link> {
        vec![
            Link { text: self.name.into(), address: self.collection() },
            Link { text: self.semver.to_string(), address: self.release() },
        ]
    }

    pub(crate) fn page(self, title: &str, width: Width, content: &maud::Markup) -> String {
        self.frame.page(title, &self.trail(), width, content)
    }
}
