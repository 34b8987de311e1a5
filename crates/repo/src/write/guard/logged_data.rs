//! Recognises erased data that has left no trace here, by the hashes that a log has of it.

use std::collections::{BTreeSet, HashSet};

use attestory_formats::Key;
use attestory_store::{Rows, pipeline};
use attestory_tree::json::{Rules, canonical, parse};
use attestory_tree::record;
use serde_json::Value;

use super::fingerprints::Holders;
use super::listing::stored_traces;
use super::new_rows::settle_rows;
use crate::model::{Error, Reason, Result, Withholding, Withholdings, value_of};
use crate::table::rows_among;
use crate::write::draft::Draft;

/// No more than so many records are hashed in search of erased data that has no fingerprint. Past
/// that, the author is asked.
const MAX_TRIES: usize = 20_000_000;

/// Finds erased data of which only the hash is known, as when it was heard of from a site's log. If
/// the source no longer has that data under its own id, each changed row is hashed under that id.
pub(super) fn holders_of_untraced_erasures(
    draft: &mut Draft,
    slug: &str,
    key: &Key,
) -> Result<Holders> {
    let erasures = draft.view.withholdings.get()?;
    let known = stored_traces(draft, slug, erasures.ids(slug))?;
    let intact = draft.guard.left_out.of_type(slug).into_iter().filter(|row| row.is_erased);
    let intact = HashSet::<_>::from_iter(intact.map(|row| row.record));
    let is_unmarked = |id: &&String| !known.contains_key(*id) && !intact.contains(*id);
    let named = erasures
        .of_type(slug)
        .filter(|it| !it.followed)
        .filter_map(|it: &Withholding| it.id.as_ref());
    let ids = BTreeSet::from_iter(named.filter(is_unmarked).cloned());
    let (key, mut holders) = (key.clone(), Holders::new());
    if ids.is_empty() || key.columns().is_empty() {
        return Ok(holders);
    }
    let (before, now) = (draft.base.records(slug)?, draft.records(slug)?.table().clone());
    let mut rows = BTreeSet::new();
    for changed in before.table().diff(&now) {
        rows.extend(changed?.iter().filter(|it| it.1.is_present()).map(|it| it.1.id.to_owned()));
    }
    if rows.len().saturating_mul(ids.len()) > MAX_TRIES {
        settle_rows(draft, slug, &rows, Reason::Unsearched(ids.iter().collect()))?;
        return Ok(holders);
    }
    let (changed, owned) = (rows_among([now.clone()], rows)?, slug.to_owned());
    let search = move |rows: Rows| {
        let mut found = Holders::new();
        for row in rows.iter() {
            let Some(data) = now.data(row)?.map(|data| value_of(&data)) else { continue };
            let is_it =
                |id: &&String| *id != row.id && is_erased_under(&erasures, &owned, &key, id, &data);
            found.extend(ids.iter().find(is_it).map(|id| (row.id.to_owned(), id.clone())));
        }
        Ok::<_, Error>(found)
    };
    for found in pipeline::try_map(changed, |_| 1 << 20, search) {
        holders.extend(found?);
    }
    Ok(holders)
}

/// Whether this data, with its key set to give `id`, is a version that was erased.
fn is_erased_under(erasures: &Withholdings, slug: &str, key: &Key, id: &str, data: &Value) -> bool {
    let parts = match key.columns() {
        [_] => vec![id.into()],
        _ => {
            parse(id, Rules::Stored).ok().and_then(|it| it.as_array().cloned()).unwrap_or_default()
        }
    };
    let Value::Object(mut cells) = data.clone() else { return false };
    for (name, part) in key.columns().iter().zip(parts) {
        let is_text = cells.get(name).is_none_or(Value::is_string);
        let typed = part.as_str().filter(|_| !is_text).and_then(|it| parse(it, Rules::Stored).ok());
        cells.insert(name.clone(), typed.unwrap_or(part));
    }
    let record = record::canonical(id, slug, &canonical(&cells.into()));
    erasures.find(&attestory_tree::Hash::of(record)).is_some()
}
