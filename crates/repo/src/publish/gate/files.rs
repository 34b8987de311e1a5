//! The last check of what a site shows besides its store: the page and the downloads.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};

use attestory_formats::needs_apostrophe;
use attestory_store::Row;
use attestory_tree::Hash;

use super::{Gate, refuse};
use crate::model::{Access, Error, Result};
use crate::read::{Record, Version};
use crate::table::rows_among;

impl Gate {
    /// Refuses a page of anything but the public set of a release that has its checkpoint, or one
    /// that shows a withheld record.
    pub(in crate::publish) fn check_page(&self, shown: &Version, records: &[Record]) -> Result<()> {
        let is_erased =
            |it: &&Record| it.canonical().is_some_and(|it| self.erased.contains(&Hash::of(it)));
        let erased = records.iter().filter(is_erased);
        refuse(
            erased
                .map(|it| format!("the page has {} {:?}, which is withheld", it.slug, it.id))
                .collect(),
        )?;
        let signed = self.view.log.signed_size()?;
        for release in self.view.releases().rev().filter(|_| shown.private.is_none()) {
            if release.map(|it| it.index < signed && it.entry.version_hash == shown.hash())? {
                return Ok(());
            }
        }
        refuse(["the page would show more than the public set of a release".into()].into())
    }

    /// The ids of a type's public records that are withheld, and whether each is stored as a stub.
    pub(super) fn erased_rows(&self, version: &Version, slug: &str) -> Result<Vec<(String, bool)>> {
        let (table, mut erased) = (version.table(slug, Access::Public), Vec::new());
        for rows in rows_among([table.clone()], self.view.withholdings.get()?.ids(slug))? {
            let rows = rows?;
            let is_erased = |row: &Row<'_>| self.erased.contains(&table.identity(*row).0);
            erased.extend(
                rows.iter().filter(is_erased).map(|row| (row.id.to_owned(), row.is_stub())),
            );
        }
        Ok(erased)
    }

    /// Refuses a download that has more records than the type has public ones that are not withheld.
    pub(in crate::publish) fn check_download(
        &self,
        version: &Version,
        slug: &str,
        name: &str,
        file: &File,
    ) -> Result<()> {
        let erased = self.erased_rows(version, slug)?;
        let allowed = version.root.public.tree(slug).count - erased.len() as u64;
        let found = count_records(name, file).map_err(Error::io(name))?;
        let Some(extra @ 1..) = found.checked_sub(allowed) else { return Ok(()) };
        let named = erased.iter().filter(|(_, is_stub)| !is_stub);
        let named = named.map(|(id, _)| format!("{name} has {slug} {id:?}, which is withheld"));
        let counted = format!(
            "{name} has more rows than the release has records that are not withheld: {extra} too many"
        );
        refuse(named.chain([counted]).collect())
    }

    /// Refuses a file of changes that has anything of a withheld record but the word that it is.
    pub(in crate::publish) fn check_changes(
        &self,
        sides: [&Version; 2],
        name: &str,
        file: &File,
    ) -> Result<()> {
        // An apostrophe may stand before a type or an id, for spreadsheets' sake.
        let spellings = |text: &str| [text.to_owned(), format!("'{text}")];
        let mut erased_cells = HashMap::<_, Vec<usize>>::new();
        for slug in self.view.withholdings.get()?.types() {
            for (version, cell) in sides.into_iter().zip([4, 5]) {
                for (id, _) in self.erased_rows(version, slug)? {
                    for slug in spellings(slug) {
                        let ids = spellings(&id)
                            .into_iter()
                            .filter(|it| *it == id || needs_apostrophe(&id));
                        ids.for_each(|id| {
                            erased_cells.entry((slug.clone(), id)).or_default().push(cell)
                        });
                    }
                }
            }
        }
        let mut refusals = BTreeSet::new();
        for row in csv::Reader::from_reader(file).records().take_while(|_| !erased_cells.is_empty())
        {
            let row = row.map_err(|error| Error::damaged(name, error))?;
            let cell = |at| row.get(at).unwrap_or("");
            let mut cells =
                erased_cells.get(&(cell(0).into(), cell(1).into())).into_iter().flatten();
            if cells.any(|&at| cell(at) != "(withheld)") {
                refusals.insert(format!("{name} has {} {:?}, which is withheld", cell(0), cell(1)));
            }
        }
        refuse(refusals)
    }
}

/// In CSV, the header is no record, and a line break between quotes ends none.
fn count_records(name: &str, file: &File) -> std::io::Result<u64> {
    if name.ends_with(".parquet") {
        #[cfg(feature = "parquet")]
        return attestory_formats::parquet_rows(file.try_clone()?);
        #[cfg(not(feature = "parquet"))]
        return Ok(0);
    }
    let (is_csv, mut count, mut is_quoted) = (name.ends_with(".csv"), 0_u64, false);
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        is_quoted ^= is_csv && line.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        count += u64::from(!is_quoted);
    }
    Ok(count.saturating_sub(is_csv.into()))
}
