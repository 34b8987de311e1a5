//! The one way to add to the list of withholdings of a data set or a remote.
//!
//! The longer list and the erasure of all that it adds are one commit. So a list never names data
//! that is still stored, and a failure records nothing.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Kind, Snapshot};

use super::inventory::Inventory;
use super::search::Found;
use super::transit::erase_stale_transit;
use crate::model::{Error, Refs, Result, Withholding, Withholdings, retry};
use crate::read::{DataSet, View};
use crate::write::merge::forget_supplied_records;

/// A list of withholdings that is being added to.
pub(crate) struct Amendment {
    pub(crate) snapshot: Snapshot<Refs>,
    pub(crate) view: View,
    pub(crate) list: Withholdings,
    /// The hashes that have been added.
    pub(crate) news: Withholdings,
    is_changed: bool,
    inventory: OnceCell<Inventory>,
}

impl Amendment {
    pub(crate) fn new(data_set: &DataSet) -> Result<Self> {
        let snapshot = data_set.snapshot()?;
        let list = Withholdings::load(snapshot.objects(), snapshot.refs().withholdings)?;
        let (view, news, inventory) =
            (data_set.view_of(&snapshot)?, Default::default(), OnceCell::new());
        Ok(Self { snapshot, view, list, news, is_changed: false, inventory })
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
        let (mut by_type, mut found) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for request in requests {
            if let Some(slug) = &request.slug {
                by_type.entry(slug).or_default().push(request);
            }
        }
        for (slug, requests) in by_type {
            found.extend(self.inventory()?.search(slug, &requests)?);
        }
        Ok(found)
    }

    pub(crate) fn add(&mut self, withholding: Withholding) {
        if let Some(news) = self.list.news_in(&withholding) {
            self.news.add(news);
        }
        self.is_changed |= self.list.lacks(&withholding);
        self.list.add(withholding);
    }

    fn commit(self, data_set: &DataSet) -> Result<()> {
        let refs = self.snapshot.refs();
        if !self.is_changed && !refs.may_have_leftovers() {
            // An earlier run may have stopped between its commit and removing the old files.
            return refs.withholdings.map_or(Ok(()), |_| {
                data_set.store.sweep(&self.snapshot)?;
                erase_stale_transit(data_set)
            });
        }
        let mut transaction = data_set.store.begin(&self.snapshot);
        let list = self.list.stage(transaction.staging())?;
        let erased = if refs.may_have_leftovers() { &self.list } else { &self.news };
        let ids = BTreeSet::from_iter(erased.all().iter().filter_map(Withholding::record));
        let mut merging = refs.merging.clone();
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
        let record = |refs: &mut Refs| {
            (refs.withholdings, refs.checked_leaves, refs.is_swept) = (Some(list), 0, true);
            refs.merging.clone_from(&merging);
            Ok::<_, Error>(())
        };
        transaction.commit(record)?;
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
