//! Finds the rows of a type with no key that both sides have edited, each in its own way.
//!
//! An edit gives such a row another id. So it shows as a row that both sides have removed, while each
//! has added a row that is like it.

use std::collections::{BTreeMap, HashMap};

use attestory_store::Row;
use attestory_tree::json::canonical;
use serde_json::Value;

use crate::model::{Result, Sides, value_of};
use crate::read::Version;
use crate::table::{Records, SlotChange};

/// A cell that more rows than this have says nothing of which is which.
const MAX_HOLDERS: usize = 50;

/// The id and the data of a row in the base, and of what each side has made of it.
pub(super) type TwiceEdited = Sides<(String, Value)>;

/// The rows that one set of records has and another lacks, by id.
fn only_in(version: &Version, own: &Records, other: &Records) -> Result<BTreeMap<String, Value>> {
    let mut rows = BTreeMap::new();
    for change in other.changes(own, None) {
        let SlotChange { id, old, new } = change?;
        let Some(body) = new.borrowed().body().filter(|_| old.borrowed().body().is_none()) else {
            continue;
        };
        let data = version.data(own.table(), Row::new(&id, body))?.map(|it| value_of(&it));
        rows.extend(data.map(|it| (id, it)));
    }
    Ok(rows)
}

fn cells(data: &Value) -> impl Iterator<Item = (&String, String)> {
    data.as_object().into_iter().flatten().map(|(name, cell)| (name, canonical(cell)))
}

/// For each of the `removed` rows, the `added` one that has most of its cells, and at least half.
fn successors(
    removed: &BTreeMap<String, Value>,
    added: &BTreeMap<String, Value>,
) -> BTreeMap<String, String> {
    let mut holders = HashMap::<_, Vec<_>>::new();
    for (id, data) in added {
        cells(data).for_each(|cell| holders.entry(cell).or_default().push(id));
    }
    let (mut found, mut taken) = (BTreeMap::new(), std::collections::HashSet::new());
    for (id, data) in removed {
        let telling =
            cells(data).filter_map(|cell| holders.get(&cell)).filter(|it| it.len() <= MAX_HOLDERS);
        let shared = |other: &String| {
            cells(data).filter(|(name, _)| added[other][*name] == data[*name]).count()
        };
        let best = telling.flatten().filter(|it| !taken.contains(*it)).max_by_key(|it| shared(it));
        if let Some(&best) = best.filter(|it| 2 * shared(it) >= cells(data).count()) {
            taken.insert(best);
            found.insert(id.clone(), best.clone());
        }
    }
    found
}

pub(super) fn twice_edited(
    version: &Version,
    Sides { base, ours, theirs }: &Sides<Records>,
) -> Result<Vec<TwiceEdited>> {
    let (mut removed, by_them) = (only_in(version, base, ours)?, only_in(version, base, theirs)?);
    removed.retain(|id, _| by_them.contains_key(id));
    if removed.is_empty() {
        return Ok(Vec::new());
    }
    let added = |own, other| {
        let (mut rows, new) = (only_in(version, own, other)?, only_in(version, own, base)?);
        rows.retain(|id, _| new.contains_key(id));
        Ok::<_, crate::model::Error>((successors(&removed, &rows), rows))
    };
    let (ours, theirs) = (added(ours, theirs)?, added(theirs, ours)?);
    let edited = |(id, data): (&String, &Value)| {
        let [ours, theirs] = [&ours, &theirs]
            .map(|(next, rows)| next.get(id).map(|it| (it.clone(), rows[it].clone())));
        Some(Sides { base: (id.clone(), data.clone()), ours: ours?, theirs: theirs? })
    };
    Ok(removed.iter().filter_map(edited).collect())
}
