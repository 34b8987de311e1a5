//! Which withheld hashes the public has seen, or is about to.

use std::collections::{BTreeSet, HashSet};

use attestory_store::Table;
use attestory_tree::Hash;

use crate::records::rows_among;
use crate::withheld::WithheldList;
use crate::{Access, Error, Result, Version, View};

/// The hashes of the records that these tables of one type have under any of `ids`. A table that a
/// clone has left out has none.
pub(super) fn hashes_in(
    tables: impl Iterator<Item = Table>,
    ids: BTreeSet<String>,
) -> Result<HashSet<Hash>> {
    let (mut held, mut hashes) = (Vec::new(), HashSet::new());
    for table in tables {
        held.extend(table.is_held()?.then_some(table));
    }
    let Some(table) = held.first().cloned() else { return Ok(hashes) };
    for rows in rows_among(held, ids)? {
        hashes.extend(rows?.iter().map(|row| table.identity(row).0));
    }
    Ok(hashes)
}

impl WithheldList {
    /// Those of its hashes that the public set of one of `versions` has.
    pub(crate) fn shown_in(&self, versions: &[Version]) -> Result<HashSet<Hash>> {
        let mut shown = HashSet::new();
        for slug in self.types() {
            let tables = versions.iter().map(|version| version.table(slug, Access::Public));
            shown.extend(hashes_in(tables, self.ids(slug))?);
        }
        shown.retain(|hash| self.find(hash).is_some());
        let files = self.all().iter().filter(|it| it.record().is_none()).flat_map(|it| &it.hashes);
        let tables = versions.iter().map(|version| version.file_table(Access::Public));
        shown.extend(hashes_in(tables, files.map(Hash::to_string).collect())?);
        Ok(shown)
    }
}

impl View {
    /// The versions of the releases from this leaf of the log on, as far as they are held.
    pub(crate) fn released_versions(&self, from: u64) -> Result<Vec<Version>> {
        let releases = self
            .releases()
            .rev()
            .take_while(|release| release.as_ref().map_or(true, |it| it.index >= from));
        let versions = releases.map(|release| self.version(release?.entry.version_hash));
        versions.filter(|version| !matches!(version, Err(Error::NotHeld(_)))).collect()
    }
}
