//! Recognises erased data that has left no trace here, by the hashes that a log has of it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use attestory_formats::Key;
use attestory_store::{Changed, pipeline};
use attestory_tree::json::{Rules, canonical, parse};
use attestory_tree::record;
use serde_json::Value;

use super::fingerprints::Holders;
use super::listing::stored_traces;
use crate::model::{Error, Result, Withholding, Withholdings, value_of};
use crate::write::draft::Draft;

/// No more than so many records are hashed in search of erased data that has no fingerprint.
const MAX_TRIES: u64 = 20_000_000;

/// Finds erased data of which only the hash is known, as when it was heard of from a site's log. If
/// the source no longer has that data under its own id, each changed row is hashed under that id.
pub(super) fn holders_of_untraced_erasures(
    draft: &Draft,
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
    let ids = Arc::new(BTreeSet::from_iter(named.filter(is_unmarked).cloned()));
    let (before, now) = (draft.base.records(slug)?, draft.records(slug)?.table().clone());
    let (mut holders, mut tries) = (Holders::new(), 0);
    let changes = before.table().diff(&now).map(|it| Ok(it?));
    let changes = changes.take_while(|_| !ids.is_empty() && !key.columns().is_empty());
    let (key, secrets, owned) = (key.clone(), ids.clone(), slug.to_owned());
    let search = move |changed: Changed| {
        let (mut found, mut count) = (Holders::new(), 0);
        for (_, row) in changed.iter() {
            let Some(data) = now.data(row)?.map(|data| value_of(&data)) else { continue };
            count += secrets.len() as u64;
            let is_it =
                |id: &&String| *id != row.id && is_erased_under(&erasures, &owned, &key, id, &data);
            found.extend(secrets.iter().find(is_it).map(|id| (row.id.to_owned(), id.clone())));
        }
        Ok::<_, Error>((found, count))
    };
    for part in pipeline::try_map(changes, |_| 1 << 20, search) {
        let (found, count) = part?;
        holders.extend(found);
        tries += count;
        if tries > MAX_TRIES {
            break;
        }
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
