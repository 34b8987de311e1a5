//! The Atom feed of a site's releases, erasures, retractions and changes of key (RFC 4287).

use maud::html;

use super::{OWN_MARK, SitePage};
use crate::url_part;

impl SitePage<'_> {
    /// The whole `feed.xml`, with an entry for each release and each notice.
    pub fn feed(&self) -> String {
        let (about, releases) = (&self.overview.about, &self.overview.all_releases());
        let notices = &self.overview.notices;
        let Some(latest) = releases.first().map(|it| &it.entry) else { return String::new() };
        let (id, base) = (
            format!("urn:attestory:{}", url_part(&latest.collection_id)),
            self.address.unwrap_or("./"),
        );
        let of_notices = notices.iter().map(|notice| {
            (
                &notice.time,
                html! {
                    "\n"
                    entry {
                        id { (id) ":leaf-" (notice.index) }
                        title { (about.name) ": " (notice.title) }
                        updated { (notice.time) }
                        link href={ (base) "#view=releases" } {}
                        summary { (notice.text) }
                    }
                },
            )
        });
        let of_releases = releases.iter().map(|release| (&release.entry.created_at, html! {
            @let semver = release.entry.semver;
            "\n"
            entry {
                id { (id) ":" (semver) }
                title { (about.name) " " (semver) @if release.retraction.is_some() { " (retracted)" } }
                updated { (release.entry.created_at) }
                link href={ (base) "#view=changes&at=" (semver) } {}
                @if self.with_changes.contains(&semver) {
                    link rel="enclosure" type="text/csv" href={ (base) "changes/" (semver) ".csv" } {}
                }
                summary {
                    @if let Some(notice) = &release.retraction { (notice) "\n" }
                    @if let Some(message) = &release.entry.message { (message) "\n" }
                    @if let Some(date) = &release.as_of { "As of " (date) ". " }
                    (release.in_words())
                }
            }
        }));
        let mut entries = Vec::from_iter(of_notices.chain(of_releases));
        entries.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        let feed = html! {
            feed xmlns="http://www.w3.org/2005/Atom" {
                generator { (OWN_MARK) }
                id { (id) }
                title { (about.name) }
                @if let Some(text) = &about.description { subtitle { (text) } }
                updated { (notices.iter().map(|it| &it.time).fold(&latest.created_at, Ord::max)) }
                link href=(base) {}
                link rel="self" href={ (base) "feed.xml" } {}
                @for it in &about.authors { author { name { (it.name) } } }
                @if about.authors.is_empty() { author { name { (about.name) } } }
                @for it in about.licences.iter().take(1) { rights { (it.name) } }
                @for (_, entry) in entries { (entry) }
            }
        };
        let is_foreign_to_xml = |c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
        let text = feed.into_string().replace(is_foreign_to_xml, "\u{fffd}");
        format!("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n{text}\n")
    }
}
