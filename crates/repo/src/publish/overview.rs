//! Gathers what the front page shows, on a site and on a server. All of it is public.

use attestory_pages::{OverviewPage, ReleaseSummary, TypeSummary};
use std::collections::HashMap;

use attestory_store::storage::Storage;
use attestory_tree::{Semver, VersionHash};
use serde::{Deserialize, Serialize};

use crate::model::{Release, Result, Stat};
use crate::read::{TypeInfo, Version, View};

pub(crate) const FIGURES: &str = "index.json";
const RELEASES_SHOWN: usize = 400;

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

    /// The data set's name.
    pub fn name(&self) -> &str {
        let text = |name: &&str| self.version.root.metadata.as_ref()?.get(*name)?.as_str();
        ["name", "title"].iter().find_map(text).unwrap_or(&self.default_name)
    }

    /// All that its page shows.
    pub fn page(&self) -> OverviewPage {
        let summary = |(release, figures): &(Release, ReleaseFigures)| {
            let (mut entry, Stat { added, removed, changed }) =
                (release.entry.clone(), figures.changes);
            entry.message.take_if(|message| *message == figures.changes.to_string());
            let as_of = release.other_date().map(ToString::to_string);
            ReleaseSummary { entry, as_of, records: figures.records, added, removed, changed }
        };
        let of_type = |info: TypeInfo| TypeSummary { records: info.count(), slug: info.slug };
        OverviewPage {
            name: self.name().into(),
            metadata: self.version.root.metadata.clone().unwrap_or_default(),
            types: self.version.types().into_iter().map(of_type).collect(),
            releases: self.releases.iter().map(summary).collect(),
            key: self.key.clone(),
            has_site: self.has_site,
        }
    }

    /// The main part of its page, as [`OverviewPage::content`] gives it.
    pub fn to_html(
        &self,
        address: &str,
        data: &str,
        link: impl Fn(Semver) -> Option<String>,
    ) -> String {
        self.page().content(address, data, link)
    }
}
