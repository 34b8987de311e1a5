//! The page that presents a data set as of one release, on a site and on the server.

mod chart;
mod data;
mod reading;
mod releases;

use attestory_tree::Semver;
use maud::{Markup, PreEscaped, html};

pub use self::data::{Column, Download, TypeSummary, has_first_row};
pub use self::releases::{Figures, ReleaseSummary};
use crate::about::Named;
use crate::text::day;
use crate::{About, Citation, counted, grouped, markdown};

/// A data set as of one release.
pub struct OverviewPage {
    /// What the release's metadata says.
    pub about: About,
    /// The release's types.
    pub types: Vec<TypeSummary>,
    /// The release, and then some or all of those before it.
    pub releases: Vec<ReleaseSummary>,
    /// The releases after it, newest first, if they have all been retracted.
    pub retracted_since: Vec<ReleaseSummary>,
    /// The log's erasures, retractions and changes of key, newest first. Only a feed shows these.
    pub notices: Vec<Notice>,
    /// The verifier key.
    pub key: String,
    /// Whether it can be cloned from its address.
    pub has_site: bool,
}

/// An event in the log that is no release.
#[derive(Clone)]
pub struct Notice {
    /// Its leaf's position in the log.
    pub index: u64,
    /// When it was logged, as an ISO 8601 time.
    pub time: String,
    /// What happened, in a few words.
    pub title: String,
    /// The same in whole sentences.
    pub text: String,
}

/// What differs between a site and the server: where the page's links lead.
pub(crate) trait Venue {
    /// Where the data set can be cloned from, if that is known.
    fn address(&self) -> Option<&str>;

    /// What follows that address in the citation of a release.
    fn cited_path(&self, _: Semver) -> String {
        String::new()
    }

    /// The links beside a type's name.
    fn type_links(&self, _: &TypeSummary) -> Markup {
        Markup::default()
    }

    /// The address of a record's page, if it has one that needs no script.
    fn record_link(&self, _slug: &str, _id: &str) -> Option<String> {
        None
    }

    /// The address of a release's page, if it has one that needs no script.
    fn release_link(&self, _: Semver) -> Option<String> {
        None
    }

    /// The links after a release's counts.
    fn change_links(&self, _: Semver) -> Markup {
        Markup::default()
    }

    /// The way to the releases that are not listed, given the newest of those.
    fn older_link(&self, _: Semver) -> Markup {
        Markup::default()
    }

    /// The address of `verify.html`, if there is one.
    fn verify_page(&self) -> Option<String> {
        None
    }
}

impl OverviewPage {
    /// The page's main part.
    pub(crate) fn content(&self, venue: &dyn Venue) -> Markup {
        let Some(release) = self.releases.first() else { return html! {} };
        html! {
            div.title {
                h1 { (self.about.name) }
                @if let Some(text) = &self.about.description { p.lead { (text) } }
                (self.facts(release))
            }
            @for notice in self.retracted_since.iter().chain([release]).filter_map(|it| it.retraction.as_ref()) {
                p.notice { (notice) }
            }
            @if let Some(readme) = &self.about.readme { section.prose { (markdown::to_html(readme)) } }
            section { h2 { "Data" } (data::section(&self.types, release.entry.semver, venue)) }
            section { h2 { "Releases" } (releases::section(&self.all_releases(), venue)) }
            section { h2 { "Cite this release" } (self.citation(release, venue)) }
            (reading::sections(self, release.entry.semver, venue))
        }
    }

    /// Every release that it knows of, newest first.
    pub(crate) fn all_releases(&self) -> Vec<ReleaseSummary> {
        [&self.retracted_since[..], &self.releases].concat()
    }

    /// The page's main part for a program that puts it in a page of its own. `data` is HTML that
    /// leads to the records, and `link` gives the address of a release's page, if it has one.
    pub fn embedded(
        &self,
        address: &str,
        data: &str,
        link: impl Fn(Semver) -> Option<String>,
    ) -> String {
        html! { (self.content(&Embedded { address, link })) (PreEscaped(data)) }.into_string()
    }

    fn facts(&self, ReleaseSummary { entry, as_of, .. }: &ReleaseSummary) -> Markup {
        let total = |count: fn(&TypeSummary) -> u64| self.types.iter().map(count).sum::<u64>();
        let (records, withheld) = (total(|it| it.records), total(|it| it.withheld));
        html! {
            dl.facts {
                div { dt { "Release" } dd { (entry.semver) } }
                div { dt { "Published" } dd { (day(&entry.created_at)) } }
                @if let Some(date) = as_of { div { dt { "Data as of" } dd { (date) ", says the publisher" } } }
                div { dt { "Records" } dd { (grouped(records)) } }
                @if withheld > 0 { div { dt { "Withheld" } dd { (counted(withheld, "more record")) } } }
                @if !self.about.authors.is_empty() { div { dt { "Made by" } dd { (names(&self.about.authors)) } } }
                div { dt { "Licence" } dd { @if self.about.licences.is_empty() { "Not stated" } (names(&self.about.licences)) } }
            }
        }
    }

    fn citation(&self, release: &ReleaseSummary, venue: &dyn Venue) -> Markup {
        let ReleaseSummary { entry, as_of, retraction, .. } = release;
        let citation = Citation {
            about: &self.about,
            number: entry.semver.to_string(),
            as_of: Some(format!("{:.10}", as_of.as_ref().unwrap_or(&entry.created_at))),
            published: Some(&entry.created_at),
            version: entry.version_hash,
            key: &self.key,
            retraction: retraction.clone(),
        };
        citation
            .to_html(&html! { (address(venue, str::to_owned)) (venue.cited_path(entry.semver)) })
    }
}

fn names(all: &[Named]) -> Markup {
    html! {
        @for (position, Named { name, address }) in all.iter().enumerate() {
            @if position > 0 { "; " }
            @match address { Some(address) => a href=(address) { (name) }, None => (name) }
        }
    }
}

/// The data set's address as `spell` writes it, or a marked place that the page's script fills in.
fn address(venue: &dyn Venue, spell: fn(&str) -> String) -> Markup {
    const PLACE: &str = "URL-OF-THIS-PAGE";
    let spelled = spell(venue.address().unwrap_or(PLACE));
    html! {
        @match spelled.split_once(PLACE).filter(|_| venue.address().is_none()) {
            Some((before, after)) => { (before) var.address { (PLACE) } (after) }
            None => (spelled),
        }
    }
}

struct Embedded<'a, L> {
    address: &'a str,
    link: L,
}

impl<L: Fn(Semver) -> Option<String>> Venue for Embedded<'_, L> {
    fn address(&self) -> Option<&str> {
        Some(self.address)
    }

    fn release_link(&self, semver: Semver) -> Option<String> {
        (self.link)(semver)
    }
}
