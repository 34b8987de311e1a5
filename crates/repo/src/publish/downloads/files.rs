//! Writes the files of one group of downloads, each after the gate has passed it.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use attestory_formats::Format;
use attestory_store::storage::Storage;

use super::ledger::{Ledger, Written};
use super::names::stem_of;
use crate::model::{Error, Result};
use crate::publish::gate::Gate;
use crate::read::{ExportOptions, Version, View};

pub(super) struct FileWriter<'a> {
    pub(super) site: &'a dyn Storage,
    pub(super) view: &'a View,
    pub(super) ledger: &'a Ledger,
    pub(super) gate: &'a Gate,
}

impl FileWriter<'_> {
    /// Each type as Parquet, and with `has_text` as CSV too. NDJSON stands in wherever the CSV is
    /// not exact, and for data that is not a table.
    pub(super) fn tables(
        &self,
        folder: &str,
        version: &Version,
        has_text: bool,
    ) -> Result<Vec<Written>> {
        let mut files = Vec::new();
        for slug in version.types().into_iter().map(|info| info.slug) {
            let mut write = |format| {
                let file = self.table(folder, version, &slug, format)?;
                Ok::<_, Error>(files.push_mut(file).is_exact)
            };
            match version.table_description(&slug) {
                Err(Error::NotTabular(_)) => drop(write(Format::Records)?),
                table => {
                    let has_csv = table?.shape.is_flat() && has_text;
                    let is_exact = has_csv && write(Format::Csv)?;
                    if cfg!(feature = "parquet") {
                        write(Format::Parquet)?;
                    }
                    if !is_exact && (has_text || !cfg!(feature = "parquet")) {
                        write(Format::Ndjson)?;
                    }
                }
            }
        }
        Ok(files)
    }

    fn table(
        &self,
        folder: &str,
        version: &Version,
        slug: &str,
        format: Format,
    ) -> Result<Written> {
        let options = ExportOptions { format, slug: Some(slug.into()), ..ExportOptions::default() };
        let (file, exported) = spooled(self.view, |out| self.view.export(version, &options, out))?;
        let extension = match format {
            Format::Csv => "csv",
            Format::Parquet => "parquet",
            _ => "ndjson",
        };
        let path = format!("{folder}/{}.{extension}", stem_of(slug));
        self.gate.check_download(version, slug, &path, &file)?;
        let is_exact =
            !exported.is_ambiguous && exported.csv == Default::default() && exported.nulls == 0;
        let bytes = self.put(&path, file)?;
        Ok(Written { path, slug: Some(slug.into()), bytes, is_exact })
    }

    pub(super) fn changes(&self, path: String, old: &Version, new: &Version) -> Result<Written> {
        let diff = old.diff(new).following_renames();
        let (file, warnings) = spooled(self.view, |out| diff.write_csv(None, true, out))?;
        self.gate.check_changes([old, new], &path, &file)?;
        let bytes = self.put(&path, file)?;
        Ok(Written { path, slug: None, bytes, is_exact: warnings.escaped == 0 })
    }

    /// Puts a file on the site unless it is too large, and gives its size.
    fn put(&self, path: &str, mut file: File) -> Result<u64> {
        let bytes = file.rewind().and_then(|()| file.metadata()).map_err(Error::Output)?.len();
        if self.ledger.allows(bytes) {
            self.site.write_file(path, file)?;
        }
        Ok(bytes)
    }
}

/// A temporary file with what `write` writes, to be read from its start.
fn spooled<T>(view: &View, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<(File, T)> {
    let mut out = BufWriter::new(view.scratch_file()?);
    let outcome = write(&mut out)?;
    let mut file = out.into_inner().map_err(|error| Error::Output(error.into_error()))?;
    file.rewind().map_err(Error::Output).map(|()| (file, outcome))
}
