//! `attestory.json`: how a site is to be presented, and which downloads have been written there.

use std::collections::{BTreeMap, HashSet};

use attestory_pages::{Download, url_path};
use attestory_store::storage::Storage;
use attestory_tree::Semver;
use serde::{Deserialize, Serialize};

use super::names::{CHANGES, LATEST, RELEASES, extension_of};
use crate::model::{Error, Result};
use crate::publish::PublishOptions;
use crate::read::Location;

const PATH: &str = "attestory.json";
const MAX_BYTES: u64 = 256 << 20;

/// What one publish says of a site's page. What it leaves out stays as it is.
#[derive(Clone, Default)]
pub(in crate::publish) struct PageSettings {
    pub(super) downloads: Option<bool>,
    pub(in crate::publish) every_release: Option<bool>,
    max_bytes: Option<u64>,
    url: Option<String>,
}

impl PageSettings {
    pub(in crate::publish) fn of(options: &PublishOptions) -> Result<Self> {
        let every_release = options.downloads_of_every_release;
        Ok(Self {
            downloads: options.downloads.or(every_release.filter(|&all| all)),
            every_release,
            max_bytes: options.max_download_bytes,
            url: options.url.as_deref().map(folder_url).transpose()?,
        })
    }
}

/// The address with a slash at its end. An empty one stays so.
fn folder_url(text: &str) -> Result<String> {
    let is_plain = |url: &url::Url| {
        let has_extras = url.query().or(url.fragment()).or(url.password()).is_some();
        ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && !has_extras
    };
    match text.parse().ok().filter(is_plain) {
        Some(url) => Ok(format!("{}/", url.as_str().trim_end_matches("index.html").trim_end_matches('/'))),
        None if text.is_empty() => Ok(String::new()),
        None => Err(Error::BadArgument(
            "a site's address is like https://example.org/data, with no password, query or fragment".into(),
        )),
    }
}

/// The address at which people find a site: the one that a publish gave it, or else the place itself.
pub fn public_address(site: &Location) -> String {
    let given = match site {
        Location::Web(_) => None,
        // A citation should not fail because a home site is out of reach.
        _ => site.open().and_then(|it| Ledger::read(&*it)).ok().and_then(|it| it.url),
    };
    given.unwrap_or_else(|| site.to_string().trim_end_matches("/drafts").into())
}

/// A download that has been written, or that was too large to be.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Written {
    pub(super) path: String,
    /// A file of changes has none.
    #[serde(rename = "type")]
    pub(super) slug: Option<String>,
    pub(super) bytes: u64,
    pub(super) is_exact: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::publish) struct Ledger {
    pub(in crate::publish) url: Option<String>,
    pub(super) keeps_downloads: bool,
    pub(super) keeps_every_release: bool,
    pub(super) max_download_bytes: Option<u64>,
    /// The files that are written together, under the path that they share.
    pub(super) groups: BTreeMap<String, Vec<Written>>,
}

impl Ledger {
    /// One that cannot be read is empty, and the downloads are then written again.
    pub(super) fn read(site: &dyn Storage) -> Result<Self> {
        let file = site.read(PATH, MAX_BYTES)?;
        Ok(file.and_then(|it| serde_json::from_slice(&it.bytes).ok()).unwrap_or_default())
    }

    pub(super) fn write(&self, site: &dyn Storage) -> Result<()> {
        Ok(site.write(PATH, format!("{}\n", serde_json::json!(self)).as_bytes())?)
    }

    pub(super) fn take_settings(&mut self, settings: &PageSettings) {
        self.url = settings.url.clone().or(self.url.take()).filter(|it| !it.is_empty());
        self.max_download_bytes =
            settings.max_bytes.or(self.max_download_bytes).filter(|&it| it > 0);
        self.keeps_downloads = settings.downloads.unwrap_or(self.keeps_downloads);
        self.keeps_every_release =
            self.keeps_downloads && settings.every_release.unwrap_or(self.keeps_every_release);
    }

    /// Whether a file of this size belongs on the site.
    pub(super) fn allows(&self, bytes: u64) -> bool {
        self.max_download_bytes.is_none_or(|most| bytes <= most)
    }

    /// A type's files in `latest/`.
    pub(in crate::publish) fn latest_of(&self, slug: &str) -> Vec<Download> {
        let files = self.groups.get(LATEST).into_iter().flatten();
        let download = |it: &Written| {
            Some(Download {
                path: it.path.clone(),
                address: url_path(&it.path),
                format: extension_of(&it.path)?,
                bytes: Some(it.bytes),
                is_exact: Some(it.is_exact),
                is_offered: self.allows(it.bytes),
            })
        };
        files.filter(|it| it.slug.as_deref() == Some(slug)).filter_map(download).collect()
    }

    /// The files that a folder has for each release.
    pub(super) fn files_in(&self, folder: &str) -> impl Iterator<Item = (Semver, &Written)> {
        let groups = self.groups.iter().filter_map(move |(name, files)| {
            Some((name.strip_prefix(folder)?.strip_prefix('/')?.parse::<Semver>().ok()?, files))
        });
        let files = groups.flat_map(|(semver, files)| files.iter().map(move |it| (semver, it)));
        files.filter(|(_, it)| self.allows(it.bytes))
    }

    pub(in crate::publish) fn with_changes(&self) -> HashSet<Semver> {
        self.files_in(CHANGES).map(|(semver, _)| semver).collect()
    }

    pub(in crate::publish) fn release_files(&self) -> Vec<(Semver, &str)> {
        self.files_in(RELEASES).map(|(semver, it)| (semver, it.path.as_str())).collect()
    }
}
