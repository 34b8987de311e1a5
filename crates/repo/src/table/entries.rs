//! Reads and changes the trees of the list of secrets, which have an entry for each id.

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Row, Rows, Staging, Table, pipeline};
use attestory_tree::Tree;

use super::align::{Batch, Coverage};
use super::records::{Records, rows_among};
use crate::model::{Entry, Error, Mark, Result, Trees};

/// A table's rows, a leaf at a time.
pub(crate) fn rows_of(table: &Table) -> impl Iterator<Item = Result<Rows>> + use<> {
    let source = table.clone();
    pipeline::try_map(table.leaves().map(|leaf| Ok(leaf?)), Table::leaf_bytes, move |leaf| {
        Ok::<_, Error>(source.leaf(&leaf)?.rows().clone())
    })
}

/// The ids of all the rows in a stream.
pub(crate) fn ids_in(parts: impl IntoIterator<Item = Result<Rows>>) -> Result<BTreeSet<String>> {
    let mut ids = BTreeSet::new();
    for rows in parts {
        ids.extend(rows?.iter().map(|row| row.id.to_owned()));
    }
    Ok(ids)
}

/// The ids that `new` has and `old` lacks.
pub(crate) fn added_ids(old: &Table, new: &Table) -> Result<BTreeSet<String>> {
    let mut added = BTreeSet::new();
    for changed in old.diff(new) {
        added.extend(changed?.iter().filter(|it| !it.0.is_present()).map(|it| it.1.id.to_owned()));
    }
    Ok(added)
}

/// The ids whose marks say that they are secret, or that they have been opened, a leaf at a time.
pub(crate) fn marked_ids(
    marks: &Table,
    secret: bool,
) -> impl Iterator<Item = Result<Rows>> + use<> {
    rows_of(marks).map(move |rows| {
        let mut ids = Rows::default();
        for row in rows?.iter() {
            ids.extend((Mark::read(row.body)?.secret == secret).then(|| Row::absent(row.id)));
        }
        Ok(ids)
    })
}

/// The ids that `table` has, though their marks say that they are secret.
pub(crate) fn secret_ids_in(table: &Table, marks: &Table) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    for secret in marked_ids(marks, true) {
        found.extend(ids_in(rows_among([table.clone()], ids_in([secret])?)?)?);
    }
    Ok(found)
}

/// The entries of a tree that `keep` wants, by id.
pub(crate) fn entries<E: Entry>(
    table: &Table,
    keep: impl Fn(&E) -> bool,
) -> Result<BTreeMap<String, E>> {
    read_entries(rows_of(table), keep)
}

/// The entries that a tree has for any of these ids.
pub(crate) fn entries_among<E: Entry>(
    table: &Table,
    ids: BTreeSet<String>,
) -> Result<BTreeMap<String, E>> {
    read_entries(rows_among([table.clone()], ids)?, |_| true)
}

fn read_entries<E: Entry>(
    parts: impl Iterator<Item = Result<Rows>>,
    keep: impl Fn(&E) -> bool,
) -> Result<BTreeMap<String, E>> {
    let mut entries = BTreeMap::new();
    for rows in parts {
        for row in rows?.iter() {
            entries.extend(Some(E::read(row.body)?).filter(&keep).map(|it| (row.id.into(), it)));
        }
    }
    Ok(entries)
}

/// Gives the entry of each of these rows, whose ids ascend, what `change` makes of it.
pub(crate) fn change_entries<E: Entry>(
    table: &Table,
    staging: &Staging,
    rows: impl Iterator<Item = Result<Rows>>,
    change: impl Fn(Row<'_>, E) -> Result<E> + Send + Sync + 'static,
) -> Result<Tree> {
    let mut batches = rows
        .filter(|rows| !rows.as_ref().is_ok_and(Rows::is_empty))
        .map(|rows| rows.map(|rows| Batch { extras: vec![(); rows.len()], rows }))
        .peekable();
    if batches.peek().is_none() {
        return Ok(table.tree());
    }
    let (table, trees) = (table.within(staging.objects()), Trees::default());
    let records =
        Records { tables: Trees { public: table.tree(), ..trees }.map(|it| table.at(it)) };
    let changed = records.compare(batches, Coverage::Sparse, move |_, loaded, batch| {
        // Neighbours mostly get the same entry, which then need not be written out again.
        let (mut changed, mut last) = (Rows::default(), (E::default(), String::new()));
        for row in batch.rows.iter() {
            let old = E::read(loaded.slot(row.id).body().unwrap_or_default())?;
            let new = change(row, old.clone())?;
            if new != old {
                if new != last.0 {
                    last = (new.clone(), new.body());
                }
                changed.push(Row::new(row.id, &last.1));
            }
        }
        Ok(changed)
    });
    let mut writer = table.writer(staging)?;
    for rows in changed {
        rows?.iter().try_for_each(|row| writer.apply(row))?;
    }
    Ok(writer.finish()?)
}

/// Puts these entries in place of those that a tree has for their ids.
pub(crate) fn put_entries<E: Entry>(
    table: &Table,
    staging: &Staging,
    entries: &BTreeMap<String, E>,
) -> Result<Tree> {
    let mut rows = Rows::default();
    entries.iter().for_each(|(id, entry)| rows.push(Row::new(id, &entry.body())));
    change_entries(table, staging, [Ok(rows)].into_iter(), |row, _: E| E::read(row.body))
}
