//! Which withheld hashes the public has seen, or is about to.

use std::collections::{BTreeSet, HashSet};

use attestory_store::Table;
use attestory_tree::Hash;

use crate::model::{Access, Result, Withholdings};
use crate::read::Version;
use crate::table::rows_among;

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

/// Those of its hashes that the public set of one of `versions` has.
pub(crate) fn shown_in(list: &Withholdings, versions: &[Version]) -> Result<HashSet<Hash>> {
    let mut shown = HashSet::new();
    for slug in list.types() {
        let tables = versions.iter().map(|version| version.table(slug, Access::Public));
        shown.extend(hashes_in(tables, list.ids(slug))?);
    }
    shown.retain(|hash| list.find(hash).is_some());
    let files = list.all().iter().filter(|it| it.record().is_none()).flat_map(|it| &it.hashes);
    let tables = versions.iter().map(|version| version.file_table(Access::Public));
    shown.extend(hashes_in(tables, files.map(Hash::to_string).collect())?);
    Ok(shown)
}
