//! Looks for withheld records in a site's page and downloads.

use std::fs::File;
use std::io::{self, Seek};
use std::sync::Arc;

use attestory_pages::has_first_row;
use attestory_store::storage::{FileReader, Storage};

use super::legacy::former_withheld_line;
use super::names::{CHANGES, EXTENSIONS, LATEST, RELEASES, stem_of};
use super::{has_archive_note, read_readme, withheld_line};
use crate::model::{Error, Result};
use crate::publish::gate::Gate;
use crate::read::{Checker, Version, View};

/// Reports each file of this site that has a withheld record.
pub(crate) fn check_downloads(checker: &mut Checker) -> Result<()> {
    let Checker { view, erased, report, .. } = checker;
    let (Some(site), Some(release)) =
        (view.log.site(), view.standing_release()?.or(view.latest_release()?))
    else {
        return Ok(());
    };
    let (latest, withheld) = (view.version(release.entry.version_hash)?, view.withholdings.get()?);
    // An erasure that is not finished has a note of its own.
    if withheld.types().next().is_none() || erased.hash_count() < withheld.hash_count() {
        return Ok(());
    }
    let page = site.read("index.html", 256 << 20)?;
    let page = String::from_utf8_lossy(page.as_ref().map_or(&[], |it| &it.bytes));
    for slug in withheld.types() {
        let shown =
            latest.withheld_ids(slug)?.into_iter().filter(|id| has_first_row(&page, slug, id));
        report
            .problems
            .extend(shown.map(|id| format!("index.html has {slug} {id:?}, which is withheld")));
    }

    let endings = [withheld_line(view)?, former_withheld_line(view)?];
    let is_current = |text: String| {
        text.contains(&latest.hash().to_string()) && endings.iter().any(|it| text.ends_with(it))
    };
    if read_readme(&**site)?.is_none_or(is_current) {
        report.problems.extend(describe_downloads(view, site, &latest)?);
    } else {
        report.notes.push(
            "a publish stopped before it had replaced the downloads, so they may have withheld records; the next one will replace them".into(),
        );
    }
    Ok(())
}

/// A sentence for each download that has a withheld record.
fn describe_downloads(
    view: &View,
    site: &Arc<dyn Storage>,
    latest: &Version,
) -> Result<Vec<String>> {
    let (gate, withheld, mut sentences) = (Gate::new(view)?, view.withholdings.get()?, Vec::new());
    let mut inspect = |path: &str, check: &dyn Fn(&File) -> Result<()>| {
        let Some(mut reader) = FileReader::open(site, path)? else { return Ok(()) };
        let mut copy = || {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut reader, &mut file).and_then(|_| file.rewind()).map(|()| file)
        };
        match check(&copy().map_err(Error::io(site.locate(path)))?) {
            Err(Error::Unpublishable(found)) => sentences.extend(found),
            checked => checked?,
        }
        Ok::<_, Error>(())
    };
    let tables = |folder: &str, version: &Version| {
        let slugs = withheld.types().filter(|slug| version.find_type(slug).is_some());
        let of_type =
            |slug| EXTENSIONS.map(|it| (slug, format!("{folder}/{}.{it}", stem_of(slug))));
        Vec::from_iter(slugs.flat_map(of_type))
    };
    for (slug, path) in tables(LATEST, latest) {
        inspect(&path, &|file| gate.check_download(latest, slug, &path, file))?;
    }
    let (has_archive, mut previous) = (has_archive_note(&**site)?, Version::empty(view));
    for release in view.releases().filter(|_| has_archive) {
        let entry = release?.entry;
        let (version, path) =
            (view.version(entry.version_hash)?, format!("{CHANGES}/{}.csv", entry.semver));
        inspect(&path, &|file| gate.check_changes([&previous, &version], &path, file))?;
        for (slug, path) in tables(&format!("{RELEASES}/{}", entry.semver), &version) {
            inspect(&path, &|file| gate.check_download(&version, slug, &path, file))?;
        }
        previous = version;
    }
    Ok(sentences)
}
