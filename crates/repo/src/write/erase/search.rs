//! Finds the versions of some records, under their own ids and under those that links lead to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use attestory_formats::Key;
use attestory_store::{Row, Table};
use attestory_tree::Hash;

use super::inventory::{Inventory, StoredLeaf};
use super::lineage::History;
use crate::model::{CommitId, Fingerprint, Layout, Result, RowKey, Withholding};
use crate::read::View;
use crate::table::{REMEMBERED, rows_among};

/// One version of a record.
pub(crate) struct Found {
    /// The request that it answers, with this version's id, key and hash.
    pub(crate) withholding: Withholding,
    pub(crate) hash: Hash,
    pub(crate) files: Vec<Hash>,
    /// There is none if it is erased already.
    pub(crate) data: Option<String>,
}

impl Found {
    pub(crate) fn id(&self) -> &str {
        self.withholding.id.as_deref().unwrap_or_default()
    }

    pub(crate) fn key(&self) -> Key {
        self.withholding.key.clone().unwrap_or_default().0
    }

    pub(crate) fn fingerprint(&self) -> Option<(Fingerprint, Layout)> {
        let (key, id, data) = (self.key(), self.id(), self.data.as_deref()?);
        Some((Fingerprint::of(&key, id, data)?, Layout::of(&key, id, data)))
    }
}

/// A record that is looked for.
struct Target {
    request: Withholding,
    /// The key under which it was named, and the last key that it has had.
    named_key: RowKey,
    last_key: RowKey,
    /// Every id that it has had.
    ids: HashSet<String>,
}

/// Tells which rows of one type are versions of some records.
pub(crate) struct Search {
    history: History,
    /// Every key that the type has had.
    keys: Vec<RowKey>,
    /// By the id that each was named by.
    targets: HashMap<String, Target>,
    /// For each id that one of them has had, the id that it was named by.
    named_ids: BTreeMap<String, String>,
    /// The versions that other records had under those ids.
    foreign: HashSet<Hash>,
    /// Those of the ids that another record has in the head.
    taken: HashSet<String>,
}

impl Search {
    /// A search for the records that `requests` name, in the commits behind `heads`. The first of
    /// those says which record an id stands for, if several have had it.
    pub(crate) fn new(
        view: &View,
        heads: &[CommitId],
        slug: &str,
        requests: &[&Withholding],
    ) -> Result<Self> {
        let history = History::of_type(view, heads, slug)?;
        let head = history.commits.iter().position(|it| Some(&it.id) == heads.first());
        let by_id = requests.iter().filter_map(|it| Some((it.id.clone()?, *it)));
        let mut requests = BTreeMap::from_iter(by_id);
        let mut starts = starts(&history, head, &requests)?;
        for (id, repeated) in repeats(&history, &starts)? {
            requests.insert(id.clone(), requests[&repeated]);
            starts.insert(id, starts[&repeated]);
        }
        let (stages, key_at) =
            (history.follow(&starts)?, |at: usize| history.commits[at].key.clone());

        let (mut targets, mut named_ids) = (HashMap::new(), BTreeMap::new());
        for (id, request) in requests {
            let named_key = request.key.clone().or(starts.get(&id).and_then(|&at| key_at(at)));
            let named_key = named_key.or(head.and_then(key_at)).unwrap_or_default();
            let (request, last_key, ids) =
                (request.clone(), named_key.clone(), [id.clone()].into());
            named_ids.insert(id.clone(), id.clone());
            targets.insert(id, Target { request, named_key, last_key, ids });
        }
        let (mut own, mut foreign, mut taken) = (HashSet::new(), HashSet::new(), HashSet::new());
        for (id, named) in stages.iter().flat_map(|it| &it.ids) {
            named_ids.entry(id.clone()).or_insert_with(|| named.clone());
        }
        for stage in stages.iter().filter(|_| stages.len() > 1) {
            let (tables, is_head) = (
                history.tables(stage.commits.clone()),
                stage.commits.iter().any(|it| Some(*it) == head),
            );
            let Some(table) = tables.first().cloned() else { continue };
            for rows in rows_among(tables, named_ids.keys().cloned().collect())? {
                for row in rows?.iter() {
                    let hash = table.identity(row).0;
                    match stage.ids.get(row.id).and_then(|named| targets.get_mut(named)) {
                        Some(target) => {
                            own.insert(hash);
                            target.ids.insert(row.id.into());
                            target.last_key = stage
                                .commits
                                .first()
                                .and_then(|&at| key_at(at))
                                .unwrap_or_default();
                        }
                        None => _ = foreign.insert(hash),
                    }
                }
            }
            let others = named_ids.keys().filter(|id| is_head && !stage.ids.contains_key(*id));
            for rows in rows_among(history.tables(head), others.cloned().collect())? {
                taken.extend(rows?.iter().map(|row| row.id.to_owned()));
            }
        }
        foreign.retain(|hash| !own.contains(hash));
        let keys = BTreeSet::from_iter(history.commits.iter().filter_map(|it| it.key.clone()));
        Ok(Self { history, keys: keys.into_iter().collect(), targets, named_ids, foreign, taken })
    }

    fn ids(&self) -> BTreeSet<String> {
        self.named_ids.keys().cloned().collect()
    }

    /// The version that a row is, if it is one of the records'.
    fn judge(&self, table: &Table, row: Row<'_>) -> Result<Option<Found>> {
        let Some(target) = self.named_ids.get(row.id).map(|named| &self.targets[named]) else {
            return Ok(None);
        };
        let (hash, data, request) = (table.identity(row).0, table.data(row)?, &target.request);
        let id_under = |key: &RowKey| key.id_for(data.as_deref()?);
        let is_its_key = |key: &&RowKey| id_under(key).is_some_and(|id| id == key.plain(row.id));
        let key = [&target.named_key].into_iter().chain(&self.keys).find(is_its_key);
        let is_named =
            request.id.as_deref() == Some(row.id) && key.is_none_or(|it| *it == target.named_key);
        // A desk that was Ann's and is Cy's links only its last row to Cy's new id.
        let is_another = !is_named
            && target.last_key.has_columns()
            && id_under(&target.last_key).is_some_and(|id| !target.ids.contains(&id));
        if is_another || self.foreign.contains(&hash) {
            return Ok(None);
        }
        // Only a person opens the id that was named, whoever has it in this copy's head.
        let is_taken = !is_named && self.taken.contains(row.id);
        let withholding = Withholding {
            id: Some(row.id.into()),
            hashes: [hash].into(),
            followed: request.followed || !is_named,
            of: request.named_id().filter(|id| *id != row.id).map(String::from),
            key: Some(key.unwrap_or(&target.named_key).clone()),
            keep_out: request.keep_out && !is_taken,
            reopened: request.reopened || is_taken,
            ..request.clone()
        };
        Ok(Some(Found { withholding, hash, files: row.files(), data: data.map(String::from) }))
    }

    /// The versions that the commits have.
    pub(crate) fn in_commits(&self) -> Result<Vec<Found>> {
        let (tables, mut found) = (self.history.tables(0..self.history.commits.len()), Vec::new());
        if let Some(table) = tables.first().cloned() {
            for rows in rows_among(tables, self.ids())? {
                for row in rows?.iter() {
                    found.extend(self.judge(&table, row)?);
                }
            }
        }
        Ok(distinct(found))
    }

    /// The versions that are stored, whether or not any commit has them.
    pub(crate) fn in_store(self: &Arc<Self>, inventory: &Inventory) -> Result<Vec<Found>> {
        let search = self.clone();
        let in_leaf = move |table: &Table, stored: StoredLeaf| {
            let mut found = Vec::new();
            if stored.leaf.ids().iter().any(|row| search.named_ids.contains_key(row.id))
                && stored.is_of(table)
            {
                // The ids that were private when they were removed are in leaves that no version names.
                let is_record = |row: &Row<'_>| stored.key.is_some() || row.body != REMEMBERED;
                for row in stored.leaf.rows().iter().filter(is_record) {
                    found.extend(search.judge(table, row)?);
                }
            }
            Ok(found)
        };
        let found = inventory.scan(&self.history.slug, Some(&self.ids()), in_leaf);
        Ok(distinct(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }
}

/// One leaf can have a stub of what another still has whole.
pub(super) fn distinct(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|it| (it.hash, it.data.is_none()));
    found.dedup_by_key(|it| it.hash);
    found
}

/// For each request, a commit that has its record: the head, or else the newest. If the request
/// lists versions and a commit has one of those, it is such a commit.
fn starts(
    history: &History,
    head: Option<usize>,
    requests: &BTreeMap<String, &Withholding>,
) -> Result<BTreeMap<String, usize>> {
    let (mut starts, mut waiting) =
        (BTreeMap::new(), BTreeSet::from_iter(requests.keys().cloned()));
    let mut seen = HashSet::new();
    for at in head.into_iter().chain((0..history.commits.len()).rev()) {
        for table in history.commits[at].tables.iter().filter(|it| seen.insert(it.tree())) {
            for rows in rows_among([table.clone()], waiting.clone())? {
                for row in rows?.iter() {
                    let listed = &requests[row.id].hashes;
                    starts.entry(row.id.to_owned()).or_insert(at);
                    if listed.is_empty() || listed.contains(&table.identity(row).0) {
                        starts.insert(row.id.to_owned(), at);
                        waiting.remove(row.id);
                    }
                }
            }
        }
    }
    Ok(starts)
}

/// The ids of the other rows of a keyless type that have the same data, each with the id that was named.
fn repeats(
    history: &History,
    starts: &BTreeMap<String, usize>,
) -> Result<BTreeMap<String, String>> {
    let is_keyless = |at: &usize| history.commits[*at].key.as_ref().is_some_and(RowKey::is_keyless);
    let named = starts.iter().filter(|(_, at)| is_keyless(at)).map(|(id, _)| id);
    let (mut named, mut repeats) = (Vec::from_iter(named), BTreeMap::new());
    for number in 1.. {
        let repeat = |id: &str| match (RowKey(Key::Keyless).plain(id), number) {
            (first, 1) => first.into(),
            (first, _) => Key::repeat_id(first, number),
        };
        let tried = BTreeMap::from_iter(named.drain(..).map(|id| (repeat(id), id)));
        for rows in
            rows_among(history.tables(0..history.commits.len()), tried.keys().cloned().collect())?
        {
            repeats.extend(rows?.iter().map(|row| (row.id.to_owned(), tried[row.id].clone())));
        }
        named.extend(
            tried.iter().filter(|(id, _)| repeats.contains_key(*id)).map(|(_, named)| *named),
        );
        if named.is_empty() {
            break;
        }
    }
    repeats.retain(|id, _| !starts.contains_key(id));
    Ok(repeats)
}
