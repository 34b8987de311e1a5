//! Gathers what the front page shows, on a site and on a server. All of it is public.

use std::collections::HashMap;

use attestory_pages::{Figures, OverviewPage, ReleaseSummary, TypeSummary};
use attestory_tree::Semver;

use super::ReleaseFigures;
use super::types::summarise;
use crate::model::{Error, Release, Result, Retraction, Stat};
use crate::read::{Record, Version, View};

/// A data set as of one release.
pub struct Overview {
    key: String,
    /// What to call it if its metadata has no name.
    pub default_name: String,
    /// Whether it can be cloned from its address. A server of a clone has no site.
    pub has_site: bool,
    pub(super) version: Version,
    types: Vec<TypeSummary>,
    /// The records that the page shows.
    pub(super) first_records: Vec<Record>,
    /// Newest first. A partial clone may not be able to work out the figures.
    releases: Vec<(Release, Option<ReleaseFigures>)>,
    /// How many of those come after the one that it is of.
    later_count: usize,
    retractions: Vec<Retraction>,
}

impl Overview {
    /// Figures that are not among the `known` ones are worked out, which costs a diff each.
    pub fn new(view: &View, last: &Release, known: &[ReleaseFigures]) -> Result<Self> {
        Self::of(view, last, known, ReleaseSummary::LISTED)
    }

    /// It has at most `count` releases.
    pub(super) fn of(
        view: &View,
        last: &Release,
        known: &[ReleaseFigures],
        count: usize,
    ) -> Result<Self> {
        let known: HashMap<_, _> = known.iter().map(|it| ((it.semver, it.version), it)).collect();
        let public = |release: &Release| view.public_version(release);
        // The page of the last release that stands must tell of those that were retracted since.
        let is_standing = view.standing_release()?.is_some_and(|it| it.index == last.index);
        let end =
            if is_standing { view.log.signed_size()?.max(last.index + 1) } else { last.index + 1 };
        let earlier =
            view.releases().rev().filter(|it| it.as_ref().map_or(true, |it| it.index < end));
        let later_count = view
            .releases()
            .rev()
            .flatten()
            .take_while(|it| it.index > last.index)
            .filter(|it| it.index < end)
            .count();
        let count = count.saturating_add(later_count);
        let earlier = earlier.take(count.saturating_add(1)).collect::<Result<Vec<_>>>()?;
        let mut releases = Vec::new();
        for (position, release) in earlier.iter().enumerate().take(count) {
            let semver = release.entry.semver;
            let work_out = || {
                let old = earlier.get(position + 1).map(public).transpose()?;
                ReleaseFigures::work_out(semver, old.as_ref(), &public(release)?)
            };
            let figures = known.get(&(semver, release.entry.version_hash)).copied().cloned();
            let figures = match figures.map_or_else(work_out, Ok) {
                Err(Error::NotHeld(_)) => None,
                figures => Some(figures?),
            };
            releases.push((release.clone(), figures));
        }
        let version = public(last)?;
        let (types, first_records) = summarise(&version)?;
        Ok(Self {
            key: view.key().to_string(),
            default_name: view.default_name(&version),
            has_site: true,
            version,
            types,
            first_records,
            releases,
            later_count,
            retractions: view.retractions()?,
        })
    }

    /// The figures of the releases that it shows, newest first.
    pub fn figures(&self) -> Vec<ReleaseFigures> {
        self.releases.iter().filter_map(|(_, figures)| figures.clone()).collect()
    }

    /// The data set's name.
    pub fn name(&self) -> &str {
        let text = |name: &&str| self.version.root.metadata.as_ref()?.get(*name)?.as_str();
        ["name", "title"].iter().find_map(text).unwrap_or(&self.default_name)
    }

    /// All that its page shows.
    pub fn page(&self) -> OverviewPage {
        let summary = |(release, figures): &(Release, Option<ReleaseFigures>)| {
            let mut entry = release.entry.clone();
            entry.message.take_if(|message| Stat::is_spelled_by(message));
            let figures =
                figures.clone().map(|ReleaseFigures { records, changes, notes, .. }| {
                    let Stat { added, removed, changed } = changes;
                    Figures { records, added, removed, changed, notes }
                });
            let retraction = self
                .retractions
                .iter()
                .find(|it| it.semver == entry.semver)
                .map(ToString::to_string);
            ReleaseSummary {
                entry,
                as_of: release.other_date().map(ToString::to_string),
                retraction,
                figures,
            }
        };
        let (later, own) = self.releases.split_at(self.later_count);
        OverviewPage {
            about: self.version.about(&self.default_name),
            types: self.types.clone(),
            releases: own.iter().map(summary).collect(),
            retracted_since: later.iter().map(summary).collect(),
            notices: Vec::new(),
            key: self.key.clone(),
            has_site: self.has_site,
        }
    }

    /// The main part of its page, as [`OverviewPage::embedded`] gives it.
    pub fn to_html(
        &self,
        address: &str,
        data: &str,
        link: impl Fn(Semver) -> Option<String>,
    ) -> String {
        self.page().embedded(address, data, link)
    }
}
