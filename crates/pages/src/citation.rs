//! How a version is cited, on a page and in a program.

use attestory_tree::VersionHash;
use maud::{Markup, html};

use crate::About;

/// What a citation says.
pub struct Citation<'a> {
    /// The data set.
    pub about: &'a About,
    /// The release's number, or a draft's commit.
    pub number: String,
    /// The day on which its data was true, as the publisher claims.
    pub as_of: Option<String>,
    /// When it was signed or committed, as an ISO 8601 time.
    pub published: Option<&'a str>,
    /// Its hash.
    pub version: VersionHash,
    /// The verifier key.
    pub key: &'a str,
    /// The notice that retracts it, if there is one.
    pub retraction: Option<String>,
}

impl Citation<'_> {
    /// What stands between the name and the address.
    fn dates(&self) -> String {
        let as_of =
            self.as_of.as_ref().map(|day| format!("Data as of {day}. ")).unwrap_or_default();
        let published =
            self.published.map(|it| format!("Published {it:.10}. ")).unwrap_or_default();
        format!(", {} [data set]. {as_of}{published}", self.number)
    }

    /// As plain text.
    pub fn to_text(&self, address: &str) -> String {
        let Self { about, version, key, .. } = self;
        let notice = self.retraction.as_ref().map(|it| format!(" [{it}]")).unwrap_or_default();
        let (byline, dates) = (about.byline(), self.dates());
        format!("{byline}{}{dates}{address}. Version {version}. Key {key}{notice}", about.name)
    }

    pub(crate) fn to_html(&self, address: &Markup) -> Markup {
        html! {
            blockquote.citation {
                (self.about.byline()) cite { (self.about.name) } (self.dates()) (address)
                ". Version " code { (self.version) } ". Key " code { (self.key) }
                @if let Some(notice) = &self.retraction { " [" (notice) "]" }
            }
        }
    }
}
