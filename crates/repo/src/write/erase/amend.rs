//! The one way to add to the list of withholdings of a data set or a remote.
//!
//! The longer list and the erasure of all that it adds are one commit. So a list never names data
//! that is still stored, and a failure records nothing.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use attestory_store::{Kind, Snapshot, Staging};
use attestory_tree::Hash;

use super::inventory::Inventory;
use super::search::{Found, Search};
use super::traces::{ErasedData, with_traces};
use super::transit::erase_stale_transit;
use super::unlinked::KeySearch;
use crate::model::{Error, Refs, Result, Secrets, Withholding, Withholdings, retry};
use crate::read::{DataSet, View};
use crate::write::guard::secrets_of;
use crate::write::merge::forget_supplied_records;

/// A list of withholdings that is being added to.
pub(crate) struct Amendment {
    pub(crate) snapshot: Snapshot<Refs>,
    pub(crate) view: View,
    pub(crate) list: Withholdings,
    /// The hashes that have been added.
    pub(crate) news: Withholdings,
    /// The places that have yet to be told of it.
    pub(crate) places: BTreeSet<String>,
    /// By type, the data that is being erased.
    fingerprints: BTreeMap<String, Vec<ErasedData>>,
    is_changed: bool,
    inventory: OnceCell<Inventory>,
}

/// The requests that are about records, by their type.
pub(super) fn by_type<'a>(
    requests: impl Iterator<Item = &'a Withholding>,
) -> BTreeMap<&'a str, Vec<&'a Withholding>> {
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for (slug, request) in requests.filter_map(|it| Some((it.slug.as_deref()?, it))) {
        by_type.entry(slug).or_default().push(request);
    }
    by_type
}

impl Amendment {
    pub(crate) fn new(data_set: &DataSet) -> Result<Self> {
        let snapshot = data_set.snapshot()?;
        let list = Withholdings::load(snapshot.objects(), snapshot.refs().withholdings)?;
        let (view, inventory) = (data_set.view_of(&snapshot)?, OnceCell::new());
        let (news, places, fingerprints, is_changed) = Default::default();
        Ok(Self { snapshot, view, list, news, places, fingerprints, is_changed, inventory })
    }

    pub(crate) fn inventory(&self) -> Result<&Inventory> {
        if let Some(inventory) = self.inventory.get() {
            return Ok(inventory);
        }
        // A clone that has only begun has no head.
        let head = match self.view.head() {
            Err(Error::CloneUnfinished) => None,
            head => Some(head?.version),
        };
        let inventory = Inventory::take(&self.snapshot, head.as_ref())?;
        Ok(self.inventory.get_or_init(|| inventory))
    }

    /// Every stored version of the records that `requests` name.
    pub(crate) fn search<'a>(
        &self,
        requests: impl Iterator<Item = &'a Withholding>,
    ) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for (slug, requests) in by_type(requests) {
            let search =
                Search::new(&self.view, &self.view.heads_from_current()?, slug, &requests)?;
            found.extend(Arc::new(search).in_store(self.inventory()?)?);
        }
        Ok(found)
    }

    /// The stored rows that only their keys say are those records, but for the `known` versions.
    pub(crate) fn unlinked<'a>(
        &self,
        requests: impl Iterator<Item = &'a Withholding>,
        known: &[Found],
    ) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for search in self.key_searches(requests)? {
            found.extend(Arc::new(search).in_store(self.inventory()?, known)?);
        }
        Ok(found)
    }

    /// Marks the requests of these versions as ambiguous, where a commit has such a row besides them.
    pub(crate) fn mark_ambiguous(&self, versions: &mut [Found]) -> Result<()> {
        let mut unlinked = Vec::new();
        for search in self.key_searches(versions.iter().map(|it| &it.withholding))? {
            unlinked.extend(search.in_commits(versions)?.into_iter().map(|it| it.withholding));
        }
        let ambiguous = BTreeSet::from_iter(unlinked.iter().map(|it| (&it.slug, it.named_id())));
        for Found { withholding, .. } in versions {
            withholding.ambiguous =
                ambiguous.contains(&(&withholding.slug, withholding.named_id()));
        }
        Ok(())
    }

    fn key_searches<'a>(
        &self,
        requests: impl Iterator<Item = &'a Withholding>,
    ) -> Result<Vec<KeySearch>> {
        let of_type = |(slug, requests): (_, Vec<_>)| {
            KeySearch::new(&self.view, &self.view.heads_from_current()?, slug, &requests)
        };
        by_type(requests).into_iter().map(of_type).collect()
    }

    pub(crate) fn add(&mut self, withholding: Withholding) {
        if let Some(news) = self.list.news_in(&withholding) {
            self.news.add(news);
        }
        self.is_changed |= self.list.lacks(&withholding);
        self.list.add(withholding);
    }

    /// Adds these versions, and the files that no other record references. Gives the files that
    /// they reference and that stay.
    pub(crate) fn erase(&mut self, versions: &[Found]) -> Result<BTreeSet<Hash>> {
        let mut files = BTreeMap::new();
        for found @ Found { withholding, .. } in versions {
            self.add(withholding.clone());
            files.extend(found.files.iter().map(|&file| (file, withholding)));
            if let Some((slug, id)) = withholding.slug.clone().zip(withholding.named_id()) {
                let data = ErasedData {
                    record: id.into(),
                    hash: found.hash,
                    fingerprint: found.fingerprint(),
                };
                self.fingerprints.entry(slug).or_default().push(data);
            }
        }
        files.retain(|file, _| self.list.find(file).is_none());
        if files.is_empty() {
            return Ok(BTreeSet::new());
        }
        let shared = self.inventory()?.referenced(files.keys().copied().collect(), &self.list)?;
        for (file, request) in files.into_iter().filter(|(file, _)| !shared.contains(file)) {
            let (created_at, reason) = (request.created_at.clone(), request.reason.clone());
            self.add(Withholding {
                created_at,
                reason,
                hashes: [file].into(),
                ..Default::default()
            });
        }
        Ok(shared)
    }

    /// The list of secrets, with a trace of each record that is being erased.
    fn secrets_with_traces(&self, staging: &Staging) -> Result<Secrets> {
        let mut secrets = secrets_of(&self.view, staging)?;
        for (slug, erased) in &self.fingerprints {
            secrets
                .set(slug, with_traces(secrets.of_type(slug), &self.view, slug, erased, staging)?);
        }
        Ok(secrets)
    }

    fn commit(self, data_set: &DataSet) -> Result<()> {
        let before = self.snapshot.refs();
        if !self.is_changed && !before.may_have_leftovers() {
            // An earlier run may have stopped between its commit and removing the old files.
            return before.withholdings.map_or(Ok(()), |_| {
                data_set.store.sweep(&self.snapshot)?;
                erase_stale_transit(data_set)
            });
        }
        let mut transaction = data_set.store.begin(&self.snapshot);
        let list = self.list.stage(transaction.staging())?;
        let secrets = self.secrets_with_traces(transaction.staging())?;
        let erased = if before.may_have_leftovers() { &self.list } else { &self.news };
        let ids = BTreeSet::from_iter(erased.all().iter().filter_map(Withholding::record));
        let mut merging = before.merging.clone();
        if let Some(merging) = &mut merging {
            forget_supplied_records(merging, transaction.staging(), |slug, id| {
                ids.contains(&(slug, id))
            })?;
        }
        let choices = merging.as_ref().and_then(|it| it.choices);
        self.inventory()?.erase(&mut transaction, erased.clone(), move |key| match key.kind {
            Kind::Withholdings => key.hash != list,
            Kind::Choices => Some(key.hash) != choices,
            _ => false,
        })?;
        transaction.commit(|refs| {
            (refs.withholdings, refs.checked_leaves, refs.is_swept) = (Some(list), 0, true);
            refs.merging.clone_from(&merging);
            refs.unerased.extend(self.places.iter().cloned());
            refs.replace_secrets(before, &secrets)
        })?;
        erase_stale_transit(data_set)
    }
}

/// Lets `change` add to the list, erases what it added, and gives that with its result.
pub(crate) fn amend_withholdings<T>(
    data_set: &DataSet,
    mut change: impl FnMut(&mut Amendment) -> Result<T>,
) -> Result<(T, Vec<Withholding>)> {
    retry(|| {
        let mut amendment = Amendment::new(data_set)?;
        if amendment.snapshot.refs().may_have_leftovers() {
            amendment.leftovers()?.into_iter().for_each(|it| amendment.add(it.withholding));
        }
        let result = change(&mut amendment)?;
        let news = amendment.news.all().iter().cloned().map(Withholding::published).collect();
        amendment.commit(data_set).map(|()| (result, news))
    })
}
