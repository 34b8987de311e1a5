//! The names of downloads. A file is Attestory's by its name alone, so one that a crash left is
//! found, and any other that the publisher keeps beside them is never touched.

use std::collections::{BTreeSet, HashSet};

use attestory_store::storage::Storage;

use crate::model::{Release, Result};
use crate::read::View;

pub(super) const LATEST: &str = "latest";
pub(super) const CHANGES: &str = "changes";
pub(super) const RELEASES: &str = "releases";
pub(super) const EXTENSIONS: [&str; 3] = ["csv", "ndjson", "parquet"];

pub(super) fn extension_of(path: &str) -> Option<&'static str> {
    EXTENSIONS.into_iter().find(|it| path.rsplit('.').next() == Some(it))
}

/// A pack allows no colon in a name, and nor does Windows.
pub(super) fn stem_of(slug: &str) -> String {
    slug.replace('%', "%25").replace(':', "%3A")
}

/// A file's name without its extension, if that is a download's. A write that was cut short
/// leaves a name with `.tmp` and more after that.
fn stem_in(name: &str) -> Option<&str> {
    let whole = name.rsplit_once(".tmp").filter(|(_, rest)| !rest.contains('.'));
    let name = whole.map_or(name, |(whole, _)| whole);
    name.strip_suffix(extension_of(name)?)?.strip_suffix('.')
}

/// The paths of all the downloads on a site that has these releases.
pub(super) fn present_on(
    site: &dyn Storage,
    view: &View,
    releases: &[Release],
) -> Result<BTreeSet<String>> {
    let mut paths = BTreeSet::from_iter(of_types(site, view, LATEST, releases)?);
    let semvers = HashSet::<_>::from_iter(releases.iter().map(|it| it.entry.semver.to_string()));
    let is_of_release = |name: &String| {
        name.contains(".csv") && stem_in(name).is_some_and(|stem| semvers.contains(stem))
    };
    let changes = site.list(CHANGES)?.into_iter().filter(is_of_release);
    paths.extend(changes.map(|name| format!("{CHANGES}/{name}")));
    let folders = HashSet::<_>::from_iter(site.list(RELEASES)?);
    for release in releases.iter().filter(|it| folders.contains(&it.entry.semver.to_string())) {
        let folder = format!("{RELEASES}/{}", release.entry.semver);
        paths.extend(of_types(site, view, &folder, std::slice::from_ref(release))?);
    }
    Ok(paths)
}

/// The files in a folder that are named for a public type of any of these releases.
fn of_types(
    site: &dyn Storage,
    view: &View,
    folder: &str,
    releases: &[Release],
) -> Result<Vec<String>> {
    let (mut unknown, mut paths) = (site.list(folder)?, Vec::new());
    unknown.retain(|name| stem_in(name).is_some());
    for release in releases.iter().rev() {
        if unknown.is_empty() {
            break;
        }
        let version = view.version(release.entry.version_hash)?;
        let stems = HashSet::<_>::from_iter(version.root.public.types.keys().map(|it| stem_of(it)));
        let known =
            unknown.extract_if(.., |name| stem_in(name).is_some_and(|it| stems.contains(it)));
        paths.extend(known.map(|name| format!("{folder}/{name}")));
    }
    Ok(paths)
}
