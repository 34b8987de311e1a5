//! Looks for withheld records in a site's page and downloads.

use std::fs::File;
use std::io::{self, Seek};

use attestory_pages::has_first_row;
use attestory_store::storage::FileReader;

use super::names::{CHANGES, EXTENSIONS, LATEST, RELEASES, stem_of};
use super::{has_archive_note, read_readme, withheld_line};
use crate::model::{Error, LogLeaf, Result};
use crate::publish::gate::Gate;
use crate::read::{Version, View};

/// The readme's last line as version 0.1.0 wrote it.
fn former_withheld_line(view: &View) -> Result<String> {
    let leaves = view.log.leaves().collect::<Result<Vec<_>>>()?;
    let count = leaves.iter().filter(|leaf| matches!(leaf, LogLeaf::Withheld(_))).count();
    Ok(format!("Withholdings in the log: {count}.\n"))
}

/// A sentence for each file of this site that has a withheld record.
pub(crate) fn describe_downloads(view: &View) -> Result<Vec<String>> {
    let (Some(site), Some(release)) = (view.log.site(), view.latest_release()?) else {
        return Ok(Vec::new());
    };
    let (latest, gate) = (view.version(release.entry.version_hash)?, Gate::new(view)?);
    let withheld = view.withholdings.get()?;
    // A publish that was cut short leaves older downloads, which the next one replaces.
    let endings = [withheld_line(view)?, former_withheld_line(view)?];
    let is_unfinished = read_readme(&**site)?.is_some_and(|text| {
        !(text.contains(&latest.hash().to_string())
            && endings.iter().any(|line| text.ends_with(line)))
    });
    if is_unfinished || withheld.types().next().is_none() {
        return Ok(Vec::new());
    }

    let (mut sentences, page) = (Vec::new(), site.read("index.html", 256 << 20)?);
    let page = String::from_utf8_lossy(page.as_ref().map_or(&[], |it| &it.bytes));
    for slug in withheld.types() {
        let shown =
            latest.withheld_ids(slug)?.into_iter().filter(|id| has_first_row(&page, slug, id));
        sentences
            .extend(shown.map(|id| format!("index.html has {slug} {id:?}, which is withheld")));
    }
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
    for (slug, path) in tables(LATEST, &latest) {
        inspect(&path, &|file| gate.check_download(&latest, slug, &path, file))?;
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
