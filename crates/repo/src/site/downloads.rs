//! `latest/`: the last release as plain files, for readers without the tool.

use std::io::Seek;

use attestory_formats::Format;

use super::Site;
use crate::{Error, ExportOptions, Exported, Release, Result, Version, View};

const FOLDER: &str = "latest";
/// It says what the files are of. It is also how the site remembers that it keeps them.
const README: &str = "README.txt";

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
        let withheld = format!("Withholdings in the log: {}.\n", view.log.withheld()?.all().len());
        let (semver, hash) = (release.entry.semver, release.entry.version_hash);
        let text = format!(
            "These files have the public records of {semver}, {hash}.\n\
             Where a type has NDJSON too, that is exact, and its CSV is not: there an empty string or a null is an\n\
             empty cell, and text that a spreadsheet would run as a formula has an apostrophe before it.\n{withheld}"
        );
        if wanted != Some(false) && before.as_ref() == Some(&text) {
            return Ok(paths);
        }
        // Withheld records go first, whatever becomes of the rest.
        if wanted == Some(false) || before.is_some_and(|it| !it.ends_with(&withheld)) {
            storage.write(&readme, b"These files are being written.\n")?;
            paths.drain(..).try_for_each(|path| storage.delete(&path))?;
        }
        if wanted == Some(false) {
            return Ok(storage.delete(&readme).map(|()| Vec::new())?);
        }
        storage.write(&readme, format!("These files are being written.\n{withheld}").as_bytes())?;
        let written = self.write_downloads(view, &view.version(hash)?.public_only())?;
        paths
            .iter()
            .filter(|path| !written.contains(path))
            .try_for_each(|path| storage.delete(path))?;
        storage.write(&readme, text.as_bytes())?;
        Ok(written)
    }

    fn write_downloads(&self, view: &View, version: &Version) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for slug in version.types().into_iter().map(|info| info.slug) {
            let mut write = |format, extension: &str| {
                let options =
                    ExportOptions { format, slug: Some(slug.clone()), escape_formulas: true };
                let mut file = tempfile::tempfile().map_err(Error::Output)?;
                let exported = view.export(version, &options, &mut file)?;
                file.rewind().map_err(Error::Output)?;
                // A pack allows no colon in a name, and nor does Windows.
                paths.push(format!(
                    "{FOLDER}/{}.{extension}",
                    slug.replace('%', "%25").replace(':', "%3A")
                ));
                self.storage().write_file(&paths[paths.len() - 1], file)?;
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
