//! How many records reference each file.
//!
//! Beside each version is a tree of these counts, for each set. It is derived, and never sent
//! anywhere. With it, removing a file's last reference needs no scan.

use attestory_store::{Kind, Table};
use attestory_tree::Hash;

use super::version::Version;
use crate::model::{Error, Result};
use crate::table::{ReferenceChanges, References};

pub(crate) const REFERENCES: &str = "references";

impl Version {
    /// The tree of counts, if it has been worked out here.
    pub(crate) fn reference_table(&self) -> Result<Option<Table>> {
        let key = Kind::References.key(self.hash().0);
        let Some(bytes) = self.objects.get(&key)? else { return Ok(None) };
        let tree =
            serde_json::from_slice(&bytes).map_err(|_| Error::damaged(key, "is malformed"))?;
        Ok(Some(Table::records(&self.objects, REFERENCES, tree)))
    }

    pub(crate) fn count_references(&self) -> Result<ReferenceChanges> {
        let mut all = ReferenceChanges::default();
        if self.sets().iter().all(|set| set.files.count == 0) {
            return Ok(all);
        }
        for info in self.types() {
            let mut parts = self.records(&info.slug)?.scan(None, |records, loaded| {
                let mut found = ReferenceChanges::default();
                loaded
                    .records()
                    .for_each(|(row, access)| found.add(records.slug(), row, access, 1));
                Ok(found)
            });
            parts.try_for_each(|found| found.map(|found| all.absorb(found)))?;
        }
        Ok(all)
    }

    /// How many of the records that this reader has reference each file.
    pub fn reference_counts(&self) -> Result<std::collections::BTreeMap<Hash, u64>> {
        let Some(table) = self.reference_table()? else {
            return Ok(self
                .count_references()?
                .counts
                .into_iter()
                .map(|(file, it)| (file, (it.public + it.private) as u64))
                .collect());
        };
        let mut counts = std::collections::BTreeMap::new();
        for leaf in table.leaves() {
            for row in table.leaf(&leaf?)?.rows().iter() {
                let References { public, private } = References::parse(row.body);
                let count = (public + if self.private.is_some() { private } else { 0 }) as u64;
                counts.extend(
                    row.id.parse().ok().filter(|_| count > 0).map(|file: Hash| (file, count)),
                );
            }
        }
        Ok(counts)
    }
}
