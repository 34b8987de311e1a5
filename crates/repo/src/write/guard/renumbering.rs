//! A column such as the date of an export changes every row, and so every fingerprint. A source that
//! has numbered its rows afresh then shows only in rows that have one another's data but for one cell.

use std::collections::{BTreeSet, HashMap};

use attestory_formats::Key;
use attestory_store::{Changed, Row, Table, pipeline};

use super::fingerprints::key_of;
use super::new_rows::{has_secrets, settle_rows};
use crate::model::{Error, Fingerprint, Reason, Result};
use crate::write::draft::Draft;

/// A row whose old and new data differ in more than one cell.
struct Replaced {
    id: String,
    is_public: bool,
    old: Vec<Fingerprint>,
    new: Vec<Fingerprint>,
}

fn replaced_rows(key: &Key, [old, new]: [&Table; 2], is_public: bool) -> Result<Vec<Replaced>> {
    let (key, table) = (key.clone(), new.clone());
    let of_part = move |changed: Changed| {
        let likenesses = |row: Row<'_>| {
            Ok::<_, Error>(
                table
                    .data(row)?
                    .map_or(Vec::new(), |it| Fingerprint::without_each_cell(&key, row.id, &it)),
            )
        };
        let mut rows = Vec::new();
        for (old, new) in changed.iter().filter(|it| it.0.is_present() && it.1.is_present()) {
            let row = Replaced {
                id: new.id.into(),
                is_public,
                old: likenesses(old)?,
                new: likenesses(new)?,
            };
            rows.extend(Some(row).filter(|row| {
                !row.new.is_empty() && !row.new.iter().any(|it| row.old.contains(it))
            }));
        }
        Ok::<_, Error>(rows)
    };
    let parts = pipeline::try_map(old.diff(new).map(|it| Ok(it?)), |_| 1 << 20, of_part);
    Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Asks if most of a type's rows have changed, and half of those that are replaced are like just one other's old data.
pub(super) fn settle_renumbering(draft: &mut Draft, slug: &str) -> Result<()> {
    let (before, now) = (draft.base.records(slug)?, draft.records(slug)?.tables);
    let changed = draft.report.stats.get(slug).map_or(0, |it| it.changed);
    if 2 * changed <= before.count() || draft.types.is_private(slug) || !has_secrets(draft, slug)? {
        return Ok(());
    }
    let key = key_of(draft, slug)?;
    let mut rows = replaced_rows(&key, [&before.tables.public, &now.public], true)?;
    rows.extend(replaced_rows(&key, [&before.tables.private, &now.private], false)?);
    let mut counts = HashMap::<_, usize>::new();
    rows.iter().flat_map(|row| &row.old).for_each(|it| *counts.entry(it).or_default() += 1);
    let moved =
        rows.iter().filter(|row| row.new.iter().any(|it| counts.get(it) == Some(&1))).count();
    if moved < 2 || 2 * moved < rows.len() {
        return Ok(());
    }
    let ids = BTreeSet::from_iter(rows.into_iter().filter(|it| it.is_public).map(|it| it.id));
    settle_rows(draft, slug, &ids, Reason::Renumbered)
}
