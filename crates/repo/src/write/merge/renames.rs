//! Finds the columns that a side's snapshot has renamed, with no `column rename` to record that.

use attestory_formats::{ColumnMap, Description};
use attestory_store::Row;

use crate::model::{Result, value_of};
use crate::read::Version;
use crate::table::{Records, SlotChange};

/// So many of the records that the side has changed are compared.
const SAMPLED: usize = 1000;

/// Gives a column that a side added the first name of one that it dropped, if nine in ten of the
/// records have the same cell in both.
pub(super) fn note_renames(
    version: &Version,
    (base, old): (&Description, &Records),
    (side, new): (&mut Description, &Records),
) -> Result<()> {
    let (forward, backward) = (ColumnMap::between(base, side), ColumnMap::between(side, base));
    let lacked = |own: &Description, map: &ColumnMap, other: &Description| {
        let names = own
            .shape
            .columns()
            .filter(|name| map.name_for(name).is_none_or(|it| !other.shape.has(it)));
        Vec::from_iter(names.map(String::from))
    };
    let (dropped, mut added) = (lacked(base, &forward, side), lacked(side, &backward, base));
    let mut pairs = Vec::new();
    for change in old.changes(new, None).take(if dropped.is_empty() || added.is_empty() {
        0
    } else {
        SAMPLED
    }) {
        let SlotChange { id, old: before, new: after } = change?;
        let Some((before, after)) = before.borrowed().body().zip(after.borrowed().body()) else {
            continue;
        };
        let both = version
            .data(old.table(), Row::new(&id, before))?
            .zip(version.data(new.table(), Row::new(&id, after))?);
        pairs.extend(both.map(|(before, after)| (value_of(&before), value_of(&after))));
    }
    for name in dropped {
        let filled = Vec::from_iter(pairs.iter().filter(|(before, _)| !before[&name].is_null()));
        let is_it = |other: &String| {
            let mut differing =
                filled.iter().filter(|(before, after)| before[&name] != after[other]);
            !filled.is_empty() && differing.nth(filled.len() / 10).is_none()
        };
        if let Some(position) = added.iter().position(is_it) {
            side.origins
                .insert(added.remove(position), base.origins.get(&name).cloned().unwrap_or(name));
        }
    }
    Ok(())
}
