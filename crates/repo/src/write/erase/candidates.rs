//! Finds the rows that may be an erased record under an id to which no link leads. They are only listed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use attestory_formats::Key;
use attestory_store::Table;
use serde::Serialize;

use super::inventory::{Inventory, StoredLeaf};
use super::search::Found;
use crate::model::{Fingerprint, Result, RowKey};

/// No more than so many are listed for each record.
const MAX_CANDIDATES: usize = 20;

/// An id that a withheld record has had, or may have had.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct OtherId {
    /// The type that has the id.
    #[serde(rename = "type")]
    pub slug: String,
    /// The id that was named.
    pub of: String,
    /// The other id.
    pub id: String,
}

/// What a row can have in common with a record.
#[derive(PartialEq, Eq, Hash)]
enum Likeness {
    /// Its data apart from its key, or in a keyless type all its cells but one.
    Data(Fingerprint),
    /// Its value of one of the type's keys, by that key's position.
    Key(usize, String),
}

fn likenesses(keys: &[RowKey], own: &Key, id: &str, data: &str) -> Vec<Likeness> {
    let mut data_marks = Vec::from_iter(Fingerprint::of(own, id, data));
    if keys.iter().any(RowKey::is_keyless) {
        data_marks.extend(Fingerprint::without_each_cell(&Key::Keyless, id, data));
    }
    // A row that lacks a key's columns may have had them renamed, so its own id stands in.
    let values = keys.iter().enumerate().filter(|(_, key)| keys.len() > 1 && key.has_columns());
    let values = values.map(|(at, key)| Likeness::Key(at, key.id_for(data).unwrap_or(id.into())));
    data_marks.into_iter().map(Likeness::Data).chain(values).collect()
}

impl Inventory {
    /// The ids of stored rows that are like the `found` versions of one type's records. They are
    /// looked for in that type, and in every other that has had one of its keys.
    pub(crate) fn candidates(&self, slug: &str, found: &[&Found]) -> Result<BTreeSet<OtherId>> {
        let (keys, mut known) = (Arc::<[RowKey]>::from(self.keys_of(slug)), HashMap::new());
        for (found, data) in found.iter().filter_map(|it| Some((it, it.data.as_ref()?))) {
            let named = found.withholding.named_id().unwrap_or_default();
            let marks = likenesses(&keys, &found.key(), found.id(), data);
            known.extend(marks.into_iter().map(|it| (it, named.to_owned())));
        }
        let erased = HashSet::<_>::from_iter(found.iter().map(|it| it.hash));
        let (known, mut candidates) =
            (Arc::new((known, erased)), BTreeMap::<_, BTreeSet<_>>::new());
        let is_kin = |other: &&str| {
            !known.0.is_empty() && self.keys_of(other).iter().any(|it| keys.contains(it))
        };
        for other in self.types().filter(is_kin) {
            let (keys, own_keys, known) =
                (keys.clone(), self.keys_of(other).to_vec(), known.clone());
            let in_leaf = move |table: &Table, stored: StoredLeaf| {
                let (mut alike, (likeness, erased)) = (Vec::new(), &*known);
                let Some(key) = stored.key.map(|at| &own_keys[at].0) else { return Ok(alike) };
                for row in stored.leaf.rows().iter() {
                    let Some(data) = table.data(row)? else { continue };
                    let named = likenesses(&keys, key, row.id, &data)
                        .iter()
                        .find_map(|it| likeness.get(it));
                    let named = named.filter(|_| !erased.contains(&table.identity(row).0));
                    alike.extend(named.map(|of| (of.clone(), row.id.to_owned())));
                }
                Ok(alike)
            };
            for alike in self.scan(other, None, in_leaf) {
                for (of, id) in alike? {
                    let listed = candidates.entry(of.clone()).or_default();
                    listed.insert(OtherId { slug: other.into(), of, id });
                    if listed.len() > MAX_CANDIDATES {
                        listed.pop_last();
                    }
                }
            }
        }
        Ok(candidates.into_values().flatten().collect())
    }
}
