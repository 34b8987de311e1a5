//! The page that presents a data set as of one release, on a site and on the server.

use attestory_tree::{LogEntry, Semver};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::{Map, Value};

use crate::frame::Width;
use crate::text::{dates, day, shell_word};
use crate::{Links, chart, grouped, head, markdown, url_part};

/// A static page cannot know its own address.
const FILL_IN_ADDRESS: &str = "if(location.host)for(const e of document.querySelectorAll('var'))e.textContent=new URL('.',location).href";
const RELEASES_UNFOLDED: usize = 10;

/// A type, and how many records it has.
pub struct TypeSummary {
    /// Its name.
    pub slug: String,
    /// How many records.
    pub records: u64,
}

/// A release, and what it changed for the public.
pub struct ReleaseSummary {
    /// Its entry in the log. A message that only repeats the counts is left out.
    pub entry: LogEntry,
    /// When its data was true, if that is not the day of its publication.
    pub as_of: Option<String>,
    /// How many records it has.
    pub records: u64,
    /// How many it added.
    pub added: u64,
    /// How many it removed.
    pub removed: u64,
    /// How many it changed.
    pub changed: u64,
}

/// A data set as of one release.
pub struct OverviewPage {
    /// The data set's name.
    pub name: String,
    /// The release's metadata.
    pub metadata: Map<String, Value>,
    /// The release's public types.
    pub types: Vec<TypeSummary>,
    /// The release, and then those before it.
    pub releases: Vec<ReleaseSummary>,
    /// The verifier key.
    pub key: String,
    /// Whether it can be cloned from its address.
    pub has_site: bool,
}

impl OverviewPage {
    /// The whole `index.html` of a site that has downloads at these paths.
    pub fn on_site(&self, downloads: &[String]) -> String {
        let data = html! {
            table {
                thead { tr { th { "Type" } th.number { "Records" } } }
                tbody { @for it in &self.types { tr { td { (it.slug) } td.number { (grouped(it.records)) } } } }
            }
            @if !downloads.is_empty() {
                p.actions {
                    @for (folder, name) in downloads.iter().filter_map(|path| path.split_once('/')) {
                        a.button href={ (folder) "/" (url_part(name)) } download { "Download " (name) }
                    }
                }
            }
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                (head(&self.name))
                body {
                    main { (PreEscaped(self.content("THIS-SITE", &data.into_string(), |_| None))) }
                    footer { "Published with Attestory." }
                    script { (PreEscaped(FILL_IN_ADDRESS)) }
                }
            }
        };
        page.into_string()
    }

    /// The whole page on a server, which shows the caller these `types`, and is cloned from `address`.
    pub fn on_server(&self, links: Links<'_>, address: &str, types: &[TypeSummary]) -> String {
        let data = html! {
            table {
                thead { tr { th { "Type" } th.number { "Records" } th { "Download" } } }
                tbody {
                    @for TypeSummary { slug, records } in types {
                        tr {
                            td { a href=(links.records(slug)) { (slug) } }
                            td.number { (grouped(*records)) }
                            td {
                                a href=(links.table(slug, "csv")) { "CSV" } " · "
                                a href=(links.table(slug, "ndjson")) { "NDJSON" } " · "
                                a href=(links.table(slug, "parquet")) { "Parquet" }
                            }
                        }
                    }
                }
            }
            p.actions {
                a.button href={ (links.release()) "/changes" } { "See what " (links.semver) " changed" }
                a.button href={ (links.api()) "/export?version=" (links.semver) } { "Download everything" }
            }
        };
        let link = |semver| Some(links.at(semver).release());
        links.page(
            &self.name,
            Width::Text,
            &PreEscaped(self.content(address, &data.into_string(), link)),
        )
    }

    /// The page's main part. `data` is HTML that leads to the records, and `link` gives the address
    /// of a release's own page, if it has one.
    pub fn content(
        &self,
        address: &str,
        data: &str,
        link: impl Fn(Semver) -> Option<String>,
    ) -> String {
        let Some(ReleaseSummary { entry, as_of, records, .. }) = self.releases.first() else {
            return String::new();
        };
        let content = html! {
            header.title {
                h1 { (self.name) }
                @if let Some(text) = self.text(&["description"]) { p.lead { (text) } }
                dl.facts {
                    div { dt { "Release" } dd { (entry.semver) } }
                    div { dt { "Published" } dd { (day(&entry.created_at)) } }
                    @if let Some(date) = as_of { div { dt { "Data as of" } dd { (date) ", says the publisher" } } }
                    div { dt { "Records" } dd { (grouped(*records)) } }
                    div { dt { "Licence" } dd { (self.text(&["licence", "license"]).unwrap_or("Not stated")) } }
                }
            }
            @if let Some(readme) = self.text(&["readme"]) { section.prose { (markdown::to_html(readme)) } }
            section { h2 { "Data" } (PreEscaped(data)) }
            section { h2 { "Releases" } (chart::of_sizes(&self.releases)) (self.release_list(link)) }
            section { h2 { "Cite this release" } (self.citation(entry, address)) }
            section { h2 { "Verify it yourself" } (self.how_to_verify(address)) }
        };
        content.into_string()
    }

    /// The first of these members of the metadata that is text.
    fn text(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.metadata.get(*name)?.as_str())
    }

    fn release_list(&self, link: impl Fn(Semver) -> Option<String>) -> Markup {
        let item =
            |ReleaseSummary { entry, as_of, added, removed, changed, .. }: &ReleaseSummary| {
                html! {
                    li {
                        @match link(entry.semver) { Some(link) => a.semver href=(link) { (entry.semver) }, None => b.semver { (entry.semver) } }
                        (dates(entry, as_of.as_deref()))
                        span.changes { ins { (grouped(*added)) " added" } ", " del { (grouped(*removed)) " removed" } ", " (grouped(*changed)) " changed" }
                        @if let Some(message) = &entry.message { p { (message) } }
                        code.faint { (entry.version_hash) }
                    }
                }
            };
        let (recent, older) = self.releases.split_at(self.releases.len().min(RELEASES_UNFOLDED));
        html! {
            ol.releases { @for release in recent { (item(release)) } }
            @if !older.is_empty() {
                details { summary { (older.len()) " earlier" } ol.releases { @for release in older { (item(release)) } } }
            }
        }
    }

    fn citation(&self, entry: &LogEntry, address: &str) -> Markup {
        html! {
            blockquote.citation {
                @if let Some(author) = self.text(&["author", "creator", "publisher"]) { (author) ". " }
                cite { (self.name) } ", " (entry.semver) " [data set]. " (day(&entry.created_at)) ". "
                var { (address) } ". Version " code { (entry.version_hash) } "."
            }
        }
    }

    fn how_to_verify(&self, address: &str) -> Markup {
        let key = shell_word(&self.key);
        let slug = shell_word(self.types.first().map_or("TYPE", |it| &it.slug));
        html! {
            p {
                "Every release is signed, and stands in a log that can only grow. This is the verifier key. "
                "Compare it with one that the publisher gave you some other way."
            }
            pre { (self.key) }
            @if self.has_site {
                p { "With Attestory, copy and check the whole history:" }
                pre { "attestory clone " var { (address) } " data --key " (key) }
                p { "Or prove that one record is in this release, and check the proof offline:" }
                pre { "attestory prove " (slug) " ID --from " var { (address) } " > proof.json\nattestory verify proof.json --key " (key) }
            }
        }
    }
}
