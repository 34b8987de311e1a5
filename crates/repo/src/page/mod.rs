//! The page that presents a data set, on a site and on a server. All that it shows is public.

mod chart;
mod markdown;

use std::collections::HashMap;

use attestory_store::storage::Storage;
use attestory_tree::{Semver, VersionHash};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::{Release, Result, Stat, Version, View};

/// The style sheet of every page, for light and dark.
const STYLE: &str = include_str!("style.css");
/// A static page cannot know its own address.
const FILL_IN_ADDRESS: &str = "if(location.host)for(const e of document.querySelectorAll('var'))e.textContent=new URL('.',location).href";
pub(crate) const FIGURES: &str = "index.json";
const RELEASES_SHOWN: usize = 400;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// The `head` of every page.
pub fn head(title: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            link rel="icon" href="data:,";
            title { (title) }
            style { (PreEscaped(STYLE)) }
        }
    }
}

/// Text as one part of a URL's path or query.
pub fn url_part(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}

/// The size of a release's public set, and what changed in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReleaseFigures {
    /// Its number.
    pub semver: Semver,
    /// Its version.
    pub version: VersionHash,
    /// How many records it has.
    pub records: u64,
    /// How they differ from those of the release before.
    pub changes: Stat,
}

impl ReleaseFigures {
    /// Those that a site keeps, since counting a release's changes costs a diff.
    pub fn on_site(site: &dyn Storage) -> Result<Vec<Self>> {
        Ok(site
            .read(FIGURES, 16 << 20)?
            .and_then(|file| serde_json::from_slice(&file.bytes).ok())
            .unwrap_or_default())
    }
}

/// A data set as of one release.
pub struct Overview {
    key: String,
    /// What to call it if its metadata has no name. It is the log's, unless it is changed.
    pub default_name: String,
    /// Whether it can be cloned from its address. A server of a clone has no site.
    pub has_site: bool,
    pub(crate) version: Version,
    /// Newest first.
    releases: Vec<(Release, ReleaseFigures)>,
}

impl Overview {
    /// Figures that are not among the `known` ones are worked out, which costs a diff each.
    pub fn new(view: &View, last: &Release, known: &[ReleaseFigures]) -> Result<Self> {
        let known: HashMap<_, _> = known.iter().map(|it| ((it.semver, it.version), *it)).collect();
        let public =
            |release: &Release| view.version(release.entry.version_hash).map(|it| it.public_only());
        let earlier = view
            .releases()
            .rev()
            .filter(|it| it.as_ref().map_or(true, |it| it.index <= last.index));
        let earlier = earlier.take(RELEASES_SHOWN + 1).collect::<Result<Vec<_>>>()?;
        let mut releases = Vec::new();
        for (position, release) in earlier.iter().enumerate().take(RELEASES_SHOWN) {
            let (semver, version) = (release.entry.semver, release.entry.version_hash);
            let work_out = || {
                let (old, new) = (
                    earlier.get(position + 1).map_or(Ok(Version::empty(view)), public)?,
                    public(release)?,
                );
                let records = new.types().iter().map(|info| info.count()).sum();
                old.diff(&new).total().map(|changes| ReleaseFigures {
                    semver,
                    version,
                    records,
                    changes,
                })
            };
            releases.push((
                release.clone(),
                known.get(&(semver, version)).copied().map_or_else(work_out, Ok)?,
            ));
        }
        Ok(Self {
            key: view.key.to_string(),
            default_name: view.key.name().into(),
            has_site: true,
            version: public(last)?,
            releases,
        })
    }

    /// The figures of the releases that it shows, newest first.
    pub fn figures(&self) -> Vec<ReleaseFigures> {
        self.releases.iter().map(|(_, figures)| *figures).collect()
    }

    fn metadata(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.version.root.metadata.as_ref()?.get(*name)?.as_str())
    }

    /// The data set's name.
    pub fn name(&self) -> &str {
        self.metadata(&["name", "title"]).unwrap_or(&self.default_name)
    }

    /// The page's main part, as HTML. `address` is where to clone from. `data` is HTML that leads to
    /// the records, and `link` gives the address of a release's own page, if it has one.
    pub fn to_html(
        &self,
        address: &str,
        data: &str,
        link: impl Fn(Semver) -> Option<String>,
    ) -> String {
        let Some((Release { entry, .. }, figures)) = self.releases.first() else {
            return String::new();
        };
        let (day, key) = (
            |time: &str| time.chars().take(10).collect::<String>(),
            self.key.replace('\'', r"'\''"),
        );
        let slug = self
            .version
            .types()
            .first()
            .map_or("TYPE".into(), |info| info.slug.replace('\'', r"'\''"));
        let page = html! {
            header.title {
                h1 { (self.name()) }
                @if let Some(text) = self.metadata(&["description"]) { p.lead { (text) } }
                dl.facts {
                    div { dt { "Release" } dd { (entry.semver) } }
                    div { dt { "Published" } dd { (day(&entry.created_at)) } }
                    div { dt { "Records" } dd { (grouped(figures.records)) } }
                    div { dt { "Licence" } dd { (self.metadata(&["licence", "license"]).unwrap_or("Not stated")) } }
                }
            }
            @if let Some(readme) = self.metadata(&["readme"]) { section.prose { (markdown::to_html(readme)) } }
            section { h2 { "Data" } (PreEscaped(data)) }
            section { h2 { "Releases" } (chart::of_sizes(&self.figures())) (self.release_list(link, day)) }
            section {
                h2 { "Cite this release" }
                blockquote.citation {
                    @if let Some(author) = self.metadata(&["author", "creator", "publisher"]) { (author) ". " }
                    cite { (self.name()) } ", " (entry.semver) " [data set]. " (day(&entry.created_at)) ". "
                    var { (address) } ". Version " code { (entry.version_hash) } "."
                }
            }
            section {
                h2 { "Verify it yourself" }
                p { "Every release is signed, and stands in a log that can only grow. This is the verifier key. "
                    "Compare it with one that the publisher gave you some other way." }
                pre { (self.key) }
                @if self.has_site {
                    p { "With Attestory, copy and check the whole history:" }
                    pre { "attestory clone " var { (address) } " data --key '" (key) "'" }
                    p { "Or prove that one record is in this release, and check the proof offline:" }
                    pre { "attestory prove '" (slug) "' ID --from " var { (address) } " > proof.json\nattestory verify proof.json --key '" (key) "'" }
                }
            }
        };
        page.into_string()
    }

    fn release_list(
        &self,
        link: impl Fn(Semver) -> Option<String>,
        day: impl Fn(&str) -> String,
    ) -> Markup {
        let item = |(Release { entry, .. }, figures): &(Release, ReleaseFigures)| {
            let Stat { added, removed, changed } = figures.changes;
            html! { li {
                @match link(entry.semver) { Some(link) => a.semver href=(link) { (entry.semver) }, None => b.semver { (entry.semver) } }
                time { (day(&entry.created_at)) }
                span.changes { ins { (grouped(added)) " added" } ", " del { (grouped(removed)) " removed" } ", " (grouped(changed)) " changed" }
                @if let Some(message) = entry.message.as_ref().filter(|it| **it != figures.changes.to_string()) { p { (message) } }
                code.faint { (entry.version_hash) }
            } }
        };
        let (recent, older) = self.releases.split_at(self.releases.len().min(10));
        html! {
            ol.releases { @for release in recent { (item(release)) } }
            @if !older.is_empty() {
                details { summary { (older.len()) " earlier" } ol.releases { @for release in older { (item(release)) } } }
            }
        }
    }

    /// The whole `index.html` of a site that has these downloads.
    pub(crate) fn site_page(&self, downloads: &[String]) -> String {
        let data = html! {
            table { thead { tr { th { "Type" } th.number { "Records" } } }
                tbody { @for info in self.version.types() { tr { td { (info.slug) } td.number { (grouped(info.count())) } } } }
            }
            @if !downloads.is_empty() {
                p.actions { @for (folder, name) in downloads.iter().filter_map(|path| path.split_once('/')) {
                    a.button href={ (folder) "/" (url_part(name)) } download { "Download " (name) }
                } }
            }
        };
        let page = html! {
            (DOCTYPE) html lang="en" {
                (head(self.name()))
                body {
                    main { (PreEscaped(self.to_html("THIS-SITE", &data.into_string(), |_| None))) }
                    footer { "Published with Attestory." }
                    script { (PreEscaped(FILL_IN_ADDRESS)) }
                }
            }
        };
        page.into_string()
    }
}
