//! A type's records by position, for paging.

use attestory_store::Table;
use attestory_tree::Cursor;

use super::version::{Record, Version};
use crate::model::{Access, Result};
use crate::table::IdRange;

/// How many of a table's ids are at most `id`.
fn rank(table: &Table, id: &str) -> Result<u64> {
    let (mut cursor, mut before) = (Cursor::new(table, &table.tree())?, 0);
    while let Some(subtree) = cursor.peek() {
        if subtree.child.last_key.as_str() <= id {
            before += subtree.child.count;
            cursor.skip();
        } else if subtree.level > 0 {
            cursor.descend(table)?;
        } else {
            return Ok(before + table.leaf(subtree)?.rows().between(None, Some(id)).count() as u64);
        }
    }
    Ok(before)
}

/// The id at a position of a table, from 0.
fn id_at(table: &Table, mut position: u64) -> Result<String> {
    let mut cursor = Cursor::new(table, &table.tree())?;
    while let Some(subtree) = cursor.peek() {
        if subtree.child.count <= position {
            position -= subtree.child.count;
            cursor.skip();
        } else if subtree.level > 0 {
            cursor.descend(table)?;
        } else {
            return Ok(table
                .leaf(subtree)?
                .rows()
                .get(position as usize)
                .map_or("", |row| row.id)
                .into());
        }
    }
    Ok(String::new())
}

impl Version {
    /// A type's records with ids above `after`, in order. Only as many are read as are taken.
    /// A type that the version lacks is an error.
    pub fn list_records(
        &self,
        slug: &str,
        after: Option<&str>,
    ) -> Result<impl Iterator<Item = Result<Record>> + Send + use<>> {
        self.check_is_whole()?;
        self.type_info(slug)?;
        let (records, version, slug) = (self.records(slug)?, self.clone(), slug.to_owned());
        let slots =
            records.spans(&IdRange::above(after.map(String::from))).flat_map(
                move |span| match span.and_then(|span| records.load(span)) {
                    Ok(loaded) => {
                        loaded.slots().map(|(id, slot)| Ok((id.to_owned(), slot.owned()))).collect()
                    }
                    Err(error) => vec![Err(error)],
                },
            );
        Ok(slots.filter_map(move |slot| {
            slot.and_then(|(id, slot)| version.record(&slug, &id, slot.borrowed())).transpose()
        }))
    }

    /// How many of a type's records have ids up to and including `id`.
    pub fn count_through(&self, slug: &str, id: &str) -> Result<u64> {
        Access::BOTH.iter().map(|&access| rank(&self.table(slug, access), id)).sum()
    }

    /// The id of a type's `count`th record, so that listing after it skips so many. There is none for 0.
    pub fn id_after_skipping(&self, slug: &str, count: u64) -> Result<Option<String>> {
        let mut last = None;
        for table in Access::BOTH.map(|access| self.table(slug, access)) {
            // In each set, find the last id that is among the first `count` ids of both sets
            // together.
            let (mut low, mut high) = (0, table.tree().count.min(count));
            while low < high {
                let middle = (low + high).div_ceil(2);
                let id = id_at(&table, middle - 1)?;
                if self.count_through(slug, &id)? <= count {
                    (low, last) = (middle, last.max(Some(id)))
                } else {
                    high = middle - 1
                }
            }
        }
        Ok(last)
    }

    /// The ids of a type's records that are withheld.
    pub fn withheld_ids(&self, slug: &str) -> Result<std::collections::BTreeSet<String>> {
        let mut ids = std::collections::BTreeSet::new();
        for id in self.withholdings.admitted()?.ids(slug) {
            ids.extend(self.get(slug, &id)?.filter(|record| record.data.is_none()).map(|_| id));
        }
        Ok(ids)
    }
}
