//! `latest/`: the last release as plain files, for readers without the tool.

use std::io::Seek;

use attestory_formats::Format;
use attestory_store::storage::FileReader;

use super::gate::Gate;
use super::site::Site;
use crate::model::{Error, LogLeaf, Release, Result};
use crate::read::{ExportOptions, Exported, Version, View};

const FOLDER: &str = "latest";
/// This file names the release that the downloads are of. A site keeps downloads for as long as it
/// is there.
const README: &str = "README.txt";
const BEING_WRITTEN: &str = "These files are being written.\n";

impl Site {
    /// Starts or stops keeping downloads as `wanted` says, brings them up to date, and gives their paths.
    pub(super) fn update_downloads(
        &self,
        view: &View,
        release: &Release,
        wanted: Option<bool>,
    ) -> Result<Vec<String>> {
        let (storage, readme) = (self.storage(), format!("{FOLDER}/{README}"));
        let before = storage
            .read(&readme, 1 << 16)?
            .map(|file| String::from_utf8_lossy(&file.bytes).into_owned());
        if before.is_none() && wanted != Some(true) {
            return Ok(Vec::new());
        }
        let mut paths = Vec::from_iter(
            storage
                .list(FOLDER)?
                .iter()
                .filter(|it| *it != README)
                .map(|it| format!("{FOLDER}/{it}")),
        );
        let last_line = withheld_line(view)?;
        let (semver, hash) = (release.entry.semver, release.entry.version_hash);
        let text = format!(
            "These files have the public records of {semver}, {hash}.\n\
             Where a type has NDJSON too, that is exact, and its CSV is not: there an empty string or a null is an\n\
             empty cell, and text that a spreadsheet would run as a formula has an apostrophe before it.\n{last_line}"
        );
        if wanted != Some(false) && before.as_ref() == Some(&text) {
            return Ok(paths);
        }
        // Files that may have a withheld record are deleted first, even if writing new ones then
        // fails.
        if wanted == Some(false) || before.is_some_and(|it| !it.ends_with(&last_line)) {
            storage.write(&readme, BEING_WRITTEN.as_bytes())?;
            paths.drain(..).try_for_each(|path| storage.delete(&path))?;
        }
        if wanted == Some(false) {
            return Ok(storage.delete(&readme).map(|()| Vec::new())?);
        }
        storage.write(&readme, format!("{BEING_WRITTEN}{last_line}").as_bytes())?;
        let written = self.write_downloads(view, &view.version(hash)?.public_only())?;
        paths
            .iter()
            .filter(|path| !written.contains(path))
            .try_for_each(|path| storage.delete(path))?;
        storage.write(&readme, text.as_bytes())?;
        Ok(written)
    }

    fn write_downloads(&self, view: &View, version: &Version) -> Result<Vec<String>> {
        let (mut paths, gate) = (Vec::new(), Gate::new(view)?);
        for slug in version.types().into_iter().map(|info| info.slug) {
            let mut write = |format, extension: &str| {
                let options =
                    ExportOptions { format, slug: Some(slug.clone()), escape_formulas: true };
                let mut file = tempfile::tempfile().map_err(Error::Output)?;
                let exported = view.export(version, &options, &mut file)?;
                let path = path_of(&slug, extension);
                file.rewind().map_err(Error::Output)?;
                gate.check_download(version, &slug, &path, &file)?;
                file.rewind().map_err(Error::Output)?;
                self.storage().write_file(&path, file)?;
                paths.push(path);
                Ok::<_, Error>(exported)
            };
            let is_exact = |it: Exported| !it.is_ambiguous && it.csv == Default::default();
            match version.table_description(&slug) {
                Ok(table) if table.shape.is_flat() && is_exact(write(Format::Csv, "csv")?) => {}
                Ok(_) => drop(write(Format::Ndjson, "ndjson")?),
                Err(Error::NotTabular(_)) => drop(write(Format::Records, "ndjson")?),
                Err(error) => return Err(error),
            }
        }
        paths.sort();
        Ok(paths)
    }
}

fn path_of(slug: &str, extension: &str) -> String {
    // A pack allows no colon in a name, and nor does Windows.
    format!("{FOLDER}/{}.{extension}", slug.replace('%', "%25").replace(':', "%3A"))
}

impl Site {
    /// Makes the next publish write the downloads again, if the site keeps any.
    pub(super) fn forget_downloads(&self) -> Result<()> {
        let readme = format!("{FOLDER}/{README}");
        if self.storage().read_range(&readme, 0..1)?.is_some() {
            self.storage().write(&readme, BEING_WRITTEN.as_bytes())?;
        }
        Ok(())
    }
}

/// The last line of the readme, which changes whenever the downloads must lose a record.
fn withheld_line(view: &View) -> Result<String> {
    Ok(format!("Withheld versions in the log: {}.\n", view.log.withholdings()?.hash_count()))
}

/// That line as version 0.1 wrote it.
fn former_withheld_line(view: &View) -> Result<String> {
    let leaves = view.log.leaves().collect::<Result<Vec<_>>>()?;
    let count = leaves.iter().filter(|leaf| matches!(leaf, LogLeaf::Withheld(_))).count();
    Ok(format!("Withholdings in the log: {count}.\n"))
}

/// A sentence for each download of this site that has a withheld record.
pub(crate) fn describe_downloads(view: &View) -> Result<Vec<String>> {
    let (Some(site), Some(release)) = (view.log.site(), view.latest_release()?) else {
        return Ok(Vec::new());
    };
    let (version, gate) = (view.version(release.entry.version_hash)?, Gate::new(view)?);
    let readme = site.read(&format!("{FOLDER}/{README}"), 1 << 16)?;
    let readme = readme.map(|it| String::from_utf8_lossy(&it.bytes).into_owned());
    // A publish that was cut short leaves older downloads, which the next one replaces.
    let endings = [withheld_line(view)?, former_withheld_line(view)?];
    let is_current = readme.is_some_and(|text| {
        text.contains(&version.hash().to_string())
            && endings.iter().any(|line| text.ends_with(line))
    });
    let mut sentences = Vec::new();
    for slug in view
        .withholdings
        .get()?
        .types()
        .filter(|slug| is_current && version.find_type(slug).is_some())
    {
        for path in ["csv", "ndjson"].map(|extension| path_of(slug, extension)) {
            match FileReader::open(site, &path)?
                .map(|file| gate.check_download(&version, slug, &path, file))
            {
                Some(Err(Error::Unpublishable(found))) => sentences.extend(found),
                checked => drop(checked.transpose()?),
            }
        }
    }
    Ok(sentences)
}
