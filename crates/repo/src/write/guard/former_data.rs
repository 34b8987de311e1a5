//! A secret record's former data is not public under another id until someone says so.
//!
//! The draft has gathered fingerprints of the rows that it changed. Only if those of a secret and a
//! public row meet are the rows themselves read, to find which they are.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use attestory_formats::Key;
use attestory_store::{Changed, Row, Table, pipeline};
use attestory_tree::json::{Rules, canonical, parse};
use attestory_tree::{Tree, record};
use serde_json::Value;

use super::listing::{change_traces, traces};
use super::{hide, id_rows};
use crate::model::{
    Access, Error, Fingerprint, Question, Reason, Result, RowKey, Trace, Withholding, Withholdings,
    id_table, value_of,
};
use crate::table::{entries, entries_among, rows_among};
use crate::write::draft::Draft;

/// No more than so many records are hashed in search of erased data that has no fingerprint.
const MAX_TRIES: u64 = 20_000_000;

/// The former data of secret records, each with its record's id.
pub(super) type FormerData = HashMap<Fingerprint, String>;

/// The ids of public rows that have a secret's former data, each with that secret's id.
pub(super) type Holders = BTreeMap<String, String>;

pub(super) fn settle_former_data(draft: &mut Draft, slug: &str) -> Result<()> {
    let Some(seen) = draft.moves.fingerprints(slug) else { return Ok(()) };
    let (before, now, key) =
        (draft.base.records(slug)?, draft.records(slug)?, key_of(draft, slug)?);
    let (mut former, mut earlier_keys) = (FormerData::new(), BTreeSet::new());
    let arrived = foldhash::HashSet::from_iter(&seen.arrived);
    let may_have_arrived =
        |trace: &Trace| !trace.keys.is_empty() || trace.data.iter().any(|it| arrived.contains(it));
    let traced = (!arrived.is_empty()).then(|| entries(&traces(draft, slug), may_have_arrived));
    for (id, trace) in traced.transpose()?.unwrap_or_default() {
        former.extend(trace.data.iter().map(|&it| (it, id.clone())));
        earlier_keys.extend(trace.keys.into_iter().filter(|it| it.0 != key));
    }
    let mut holders = Holders::new();
    for RowKey(key) in &earlier_keys {
        holders.extend(holders_of(&former, before.table(), now.table(), key)?);
    }
    if seen.arrived.iter().any(|it| former.contains_key(it) || seen.left_private.contains(it)) {
        let changed = fingerprints(&before.tables.private, &now.tables.private, &key, Side::Old);
        for part in changed {
            former.extend(part?.into_iter().map(|(id, fingerprint)| (fingerprint, id)));
        }
        former.retain(|data, _| arrived.contains(data));
        // Data that its own id still has has not moved.
        let own = in_source(draft, slug, &key, former.values().cloned().collect())?;
        former.retain(|data, id| own.get(id) != Some(&Some(*data)));
        holders.extend(holders_of(&former, before.table(), now.table(), &key)?);
    }
    holders.extend(holders_of_unmarked_erasures(draft, slug, &key)?);
    settle_holders(draft, slug, &holders)?;

    let left_out = draft.guard.left_out.of_type(slug);
    let moved = left_out.into_iter().filter_map(|row| Some((row.fingerprint?, row.record)));
    let moved = FormerData::from_iter(moved.filter(|(it, _)| seen.left_public.contains(it)));
    // Read backwards, the draft brings the data of those rows to public ids.
    let displaced = holders_of(&moved, now.table(), before.table(), &key)?;
    match draft.guard.answer.is_none() && !displaced.is_empty() {
        true => Err(question(slug, &displaced, Reason::Displaced)),
        false => Ok(()),
    }
}

/// Asks about the rows that have secrets' former data, or puts them where the author has said.
pub(super) fn settle_holders(draft: &mut Draft, slug: &str, holders: &Holders) -> Result<()> {
    match draft.guard.answer {
        _ if holders.is_empty() => Ok(()),
        None => Err(question(slug, holders, Reason::FormerData)),
        Some(Access::Private) => hide(draft, slug, id_rows(holders.keys())),
        Some(Access::Public) => {
            let (key, tables) = (key_of(draft, slug)?, [draft.records(slug)?.table().clone()]);
            let said = fingerprints_among(&tables, &key, holders.keys().cloned().collect())?;
            let said = HashSet::<_>::from_iter(said.into_values().flatten());
            change_traces(draft, slug, holders.values(), |_, it| {
                it.data.retain(|it| !said.contains(it))
            })
        }
    }
}

fn question(slug: &str, holders: &Holders, reason: fn(crate::model::SomeIds) -> Reason) -> Error {
    let secrets = BTreeSet::from_iter(holders.values()).into_iter().collect();
    let (slug, rows) = (slug.into(), holders.keys().collect());
    Error::NewRows(Question { slug, rows, reason: reason(secrets) }.into())
}

/// The key whose columns a fingerprint leaves out. It is the base's, so that both sides of a change agree.
pub(super) fn key_of(draft: &Draft, slug: &str) -> Result<Key> {
    Ok(draft.base.key(slug)?.or(draft.types.key(slug)?).unwrap_or_default().0)
}

fn fingerprint(table: &Table, key: &Key, row: Row<'_>) -> Result<Option<Fingerprint>> {
    Ok(table.data(row)?.and_then(|data| Fingerprint::of(key, row.id, &data)))
}

/// The fingerprint of each row that some tables of one type have under any of `ids`.
pub(super) fn fingerprints_among(
    tables: &[Table],
    key: &Key,
    ids: BTreeSet<String>,
) -> Result<BTreeMap<String, Option<Fingerprint>>> {
    let mut found = BTreeMap::new();
    for table in tables {
        for rows in rows_among([table.clone()], ids.clone())? {
            for row in rows?.iter() {
                found.insert(row.id.to_owned(), fingerprint(table, key, row)?);
            }
        }
    }
    Ok(found)
}

/// The fingerprints of what the source has under some secret ids. A record that an update or a
/// rejected row leaves alone says nothing of its source.
fn in_source(
    draft: &Draft,
    slug: &str,
    key: &Key,
    mut ids: BTreeSet<String>,
) -> Result<BTreeMap<String, Option<Fingerprint>>> {
    let (tables, source) = (draft.records(slug)?.tables, draft.guard.source(slug));
    let left_out =
        ids.iter().map(|id| (id.clone(), draft.guard.left_out.fingerprint_under(slug, id)));
    let mut found = BTreeMap::from_iter(left_out);
    ids.retain(|_| source.is_snapshot && !source.has_rejects);
    found.extend(fingerprints_among(&[tables.public, tables.private], key, ids)?);
    Ok(found)
}

#[derive(Clone, Copy)]
enum Side {
    Old,
    New,
}

/// One side of each row that differs between two tables, as its id and its fingerprint.
fn fingerprints(
    old: &Table,
    new: &Table,
    key: &Key,
    side: Side,
) -> impl Iterator<Item = Result<Vec<(String, Fingerprint)>>> + use<> {
    let (table, key) = (new.clone(), key.clone());
    pipeline::try_map(
        old.diff(new).map(|it| Ok(it?)),
        |_| 1 << 20,
        move |changed: Changed| {
            let mut found = Vec::new();
            for (old, new) in changed.iter() {
                let row = if let Side::Old = side { old } else { new };
                found.extend(fingerprint(&table, &key, row)?.map(|it| (row.id.to_owned(), it)));
            }
            Ok(found)
        },
    )
}

/// The rows of `now` that have gained some former data since `before`. Data that another row of
/// `before` had is no secret.
pub(super) fn holders_of(
    former: &FormerData,
    before: &Table,
    now: &Table,
    key: &Key,
) -> Result<Holders> {
    let mut found = HashMap::<_, Vec<_>>::new();
    for part in fingerprints(before, now, key, Side::New).take_while(|_| !former.is_empty()) {
        for (id, data) in part? {
            if former.get(&data).is_some_and(|secret| *secret != id) {
                found.entry(data).or_default().push(id);
            }
        }
    }
    if !found.is_empty() {
        for part in fingerprints(&before.at(Tree::EMPTY), before, key, Side::New) {
            for (_, data) in part?.iter().filter(|(id, data)| former.get(data) != Some(id)) {
                found.remove(data);
            }
        }
    }
    let pairs = found.into_iter().flat_map(|(data, ids)| {
        let secret = &former[&data];
        ids.into_iter().map(|id| (id, secret.clone()))
    });
    Ok(pairs.collect())
}

/// Finds erased data of which only the hash is known, as when it was heard of from a site's log. If
/// the source no longer has that data under its own id, each changed row is hashed under that id.
fn holders_of_unmarked_erasures(draft: &Draft, slug: &str, key: &Key) -> Result<Holders> {
    let erasures = draft.view.withholdings.get()?;
    let stored = draft.view.secrets.as_ref().map(|list| list.of_type(slug).traces);
    let stored = id_table(&draft.view.objects, stored.unwrap_or_default());
    let known = entries_among::<Trace>(&stored, erasures.ids(slug))?;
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
