//! Finds every stored version of some records, under whatever ids their type's keys gave them.
//!
//! A row under another key is the same record if it has the record's value of the named key.
//! Failing that, it is taken to be if they share the value of another key, with two exceptions: its
//! own value of the named key is another record's id, or the record is known to have had another id
//! under the row's key. Where a row lacks a key's columns, its own id stands for that key's value,
//! since a column may have been renamed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use attestory_store::{Row, Table};
use attestory_tree::Hash;

use super::inventory::{Inventory, StoredLeaf};
use crate::model::{Result, RowKey, Withholding};
use crate::table::REMEMBERED;

/// One stored version of a record.
pub(crate) struct Sighting {
    pub(crate) id: String,
    pub(crate) hash: Hash,
    pub(crate) files: Vec<Hash>,
    pub(crate) has_data: bool,
    /// The key that gave it its id, as a position in the type's keys.
    key: usize,
    /// Its id under each of the type's keys, where that can be told.
    ids: Vec<Option<String>>,
}

/// A version that a search has found.
pub(crate) struct Found {
    pub(crate) sighting: Sighting,
    /// The request that it answers, with this version's id, key and hash.
    pub(crate) withholding: Withholding,
    /// The id that the request names.
    pub(crate) named_id: String,
}

/// A request, with its id under one key.
struct Target<'a> {
    request: &'a Withholding,
    key: usize,
    id: String,
}

struct Search<'a> {
    inventory: &'a Inventory,
    slug: &'a str,
    keys: Arc<[RowKey]>,
    targets: Vec<Target<'a>>,
    /// For each key, the ids that the targets' rows have under it, and those targets.
    known: Vec<HashMap<String, BTreeSet<usize>>>,
    /// For a target and a key, the ids of the versions that have its value of the named key.
    certain: HashMap<(usize, usize), BTreeSet<String>>,
    found: BTreeMap<Hash, Found>,
}

impl Inventory {
    /// The stored versions of the records that `requests` name, all of which are of one type.
    pub(crate) fn search(&self, slug: &str, requests: &[&Withholding]) -> Result<Vec<Found>> {
        let mut keys = self.keys_of(slug).to_vec();
        for key in requests.iter().filter_map(|it| it.key.as_ref()) {
            if !keys.contains(key) {
                keys.push(key.clone());
            }
        }
        keys.extend(keys.is_empty().then(RowKey::default));
        let (known, keys) = (vec![HashMap::new(); keys.len()], keys.into());
        let mut search = Search {
            inventory: self,
            slug,
            keys,
            targets: Vec::new(),
            known,
            certain: HashMap::new(),
            found: BTreeMap::new(),
        };
        let under_named_ids =
            search.under(requests.iter().filter_map(|it| it.id.clone()).collect())?;
        search.make_targets(requests, &under_named_ids);
        search.keep_matches(under_named_ids)?;
        let can_have_other_ids = search.keys.len() > 1 || search.keys[0].is_keyless();
        while can_have_other_ids && search.keep_matches(search.sharing_an_id()?)? {}
        Ok(search.found.into_values().collect())
    }

    /// The keys of a type under which some record that was `found` could not be looked for, since
    /// none of its versions has their columns.
    pub(crate) fn unsearched_keys(&self, slug: &str, found: &[Found]) -> Vec<&RowKey> {
        let mut searched = HashMap::<_, HashSet<_>>::new();
        for Found { sighting, named_id, .. } in found
            .iter()
            .filter(|it| it.withholding.slug.as_deref() == Some(slug) && it.sighting.has_data)
        {
            let keys = sighting.ids.iter().enumerate().filter(|(_, id)| id.is_some());
            searched.entry(named_id).or_default().extend(keys.map(|(key, _)| key));
        }
        let keys = self.keys_of(slug).iter().enumerate();
        keys.filter(|(at, _)| searched.values().any(|keys| !keys.contains(at)))
            .map(|(_, key)| key)
            .collect()
    }
}

impl<'a> Search<'a> {
    /// Makes targets of the requests. If a request names no key, its id is taken under the head's
    /// key, unless only rows under other keys have that id.
    fn make_targets(&mut self, requests: &[&'a Withholding], sightings: &[Sighting]) {
        let mut keys_of = HashMap::<_, BTreeSet<_>>::new();
        for sighting in sightings {
            keys_of.entry(sighting.id.as_str()).or_default().insert(sighting.key);
        }
        for &request in requests {
            let id = request.id.as_deref().unwrap_or_default();
            let keys = match (&request.key, keys_of.get(id)) {
                (Some(key), _) => self.keys.iter().position(|it| it == key).into_iter().collect(),
                (None, Some(keys)) if !keys.contains(&0) => keys.clone(),
                (None, _) => BTreeSet::from([0]),
            };
            for key in keys {
                let id = self.keys[key].plain(id).to_owned();
                self.known[key].entry(id.clone()).or_default().insert(self.targets.len());
                self.targets.push(Target { request, key, id });
            }
        }
    }

    /// Keeps the candidates that are versions of a target. Says whether they gave the targets more
    /// ids to look for.
    fn keep_matches(&mut self, mut candidates: Vec<Sighting>) -> Result<bool> {
        candidates.retain(|it| !self.found.contains_key(&it.hash));
        let rivals = candidates.iter().flat_map(|candidate| {
            let targets = self.targets_near(candidate).map(|at| &self.targets[at]);
            targets.filter_map(|it| candidate.ids[it.key].clone().filter(|id| *id != it.id))
        });
        let records: HashSet<_> =
            self.under(rivals.collect())?.into_iter().map(|it| (it.key, it.id)).collect();
        for sighting in &candidates {
            let is_certain = |&at: &usize| {
                sighting.ids[self.targets[at].key].as_ref() == Some(&self.targets[at].id)
            };
            for target in Vec::from_iter(self.targets_near(sighting).filter(is_certain)) {
                self.certain.entry((target, sighting.key)).or_default().insert(sighting.id.clone());
            }
        }
        let mut has_learned = false;
        for sighting in candidates {
            let had_another_id = |at| {
                self.certain.get(&(at, sighting.key)).is_some_and(|ids| !ids.contains(&sighting.id))
            };
            let is_of = |at: usize, target: &Target<'_>| match &sighting.ids[target.key] {
                Some(id) if *id == target.id => {
                    !target.request.followed || sighting.key == target.key
                }
                _ if target.request.followed || sighting.key == target.key => false,
                Some(id) if self.keys[target.key].has_columns() => {
                    !records.contains(&(target.key, id.clone())) && !had_another_id(at)
                }
                _ => true,
            };
            let targets = Vec::from_iter(
                self.targets_near(&sighting).filter(|&at| is_of(at, &self.targets[at])),
            );
            let is_other_id =
                |&&at: &&usize| self.targets[at].request.id.as_ref() != Some(&sighting.id);
            let Some(&position) = targets.iter().min_by_key(is_other_id) else { continue };
            for (known, id) in self.known.iter_mut().zip(&sighting.ids) {
                let known = known.entry(id.as_ref().unwrap_or(&sighting.id).clone()).or_default();
                targets.iter().for_each(|&target| has_learned |= known.insert(target));
            }
            let Target { request, key, .. } = self.targets[position];
            let is_named = request.id.as_ref() == Some(&sighting.id) && sighting.key == key;
            let withholding = Withholding {
                id: Some(sighting.id.clone()),
                hashes: [sighting.hash].into(),
                followed: request.followed || !is_named,
                key: Some(self.keys[sighting.key].clone()),
                ..request.clone()
            };
            let named_id = request.id.clone().unwrap_or_default();
            self.found.insert(sighting.hash, Found { sighting, withholding, named_id });
        }
        Ok(has_learned)
    }

    /// The targets with which a version shares an id. Its own id counts under every key.
    fn targets_near<'s>(&'s self, sighting: &'s Sighting) -> impl Iterator<Item = usize> {
        let under_keys = self.known.iter().zip(&sighting.ids).flat_map(|(known, id)| {
            known.get(id.as_ref().unwrap_or(&sighting.id)).into_iter().flatten()
        });
        under_keys.copied()
    }

    /// The versions that are stored under these ids.
    fn under(&self, ids: BTreeSet<String>) -> Result<Vec<Sighting>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = HashSet::<_>::from_iter(ids.clone());
        self.sightings(Some(&ids), move |id| wanted.contains(id), |_, _| true)
    }

    /// The versions that have one of the known ids under any key. This reads the whole type.
    fn sharing_an_id(&self) -> Result<Vec<Sighting>> {
        let known = self.known.clone();
        self.sightings(
            None,
            |_| true,
            move |own, ids| {
                known
                    .iter()
                    .zip(ids)
                    .any(|(known, id)| known.contains_key(id.as_deref().unwrap_or(own)))
            },
        )
    }

    fn sightings(
        &self,
        ids: Option<&BTreeSet<String>>,
        may_be_wanted: impl Fn(&str) -> bool + Send + Sync + 'static,
        is_wanted: impl Fn(&str, &[Option<String>]) -> bool + Send + Sync + 'static,
    ) -> Result<Vec<Sighting>> {
        let keys = self.keys.clone();
        let in_leaf = move |table: &Table, stored: StoredLeaf| {
            let mut sightings = Vec::new();
            if !stored.leaf.ids().iter().any(|row| may_be_wanted(row.id)) {
                return Ok(sightings);
            }
            // The ids that were private when they were removed are in leaves that no version names.
            let is_record = |row: &Row<'_>| stored.key.is_some() || row.body != REMEMBERED;
            for row in
                stored.leaf.rows().iter().filter(|row| may_be_wanted(row.id) && is_record(row))
            {
                let data = table.data(row)?;
                let mut ids = Vec::from_iter(keys.iter().map(|key| key.id_for(data.as_deref()?)));
                let gives_id = |&at: &usize| ids[at].as_deref() == Some(keys[at].plain(row.id));
                let key = stored.key.or_else(|| (0..keys.len()).find(gives_id));
                let key = key
                    .or_else(|| keys.iter().position(|it| *it == RowKey::default()))
                    .unwrap_or(0);
                ids[key] = Some(keys[key].plain(row.id).into());
                if is_wanted(row.id, &ids) {
                    let (id, hash, files) = (row.id.into(), table.identity(row).0, row.files());
                    sightings.push(Sighting {
                        id,
                        hash,
                        files,
                        has_data: data.is_some(),
                        key,
                        ids,
                    });
                }
            }
            if !sightings.is_empty() && !stored.is_of(table) {
                sightings.clear();
            }
            Ok(sightings)
        };
        let mut all = BTreeMap::<_, Sighting>::new();
        for sightings in self.inventory.scan(self.slug, ids, in_leaf) {
            for sighting in sightings? {
                // One leaf can have a stub of what another still has whole.
                if all.get(&sighting.hash).is_none_or(|known| sighting.has_data && !known.has_data)
                {
                    all.insert(sighting.hash, sighting);
                }
            }
        }
        Ok(all.into_values().collect())
    }
}
