//! Erases what other copies have withheld, and what they send without having heard. A copy has
//! heard of a withholding once its own list has it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use attestory_store::{Kind, Row, Stub, Table};
use attestory_tree::Hash;

use super::amend::amend_withholdings;
use super::shown::shown_in;
use crate::model::{Result, Withholding, Withholdings};
use crate::read::DataSet;
use crate::table::Matcher;

/// Who has told this copy of a withholding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Informant {
    /// A copy with the same access as this one.
    Team,
    /// The signed log. It lists each released version to erase, so released versions that it omits
    /// are kept.
    Log,
}

/// Takes in withholdings, and gives the hashes that were news. Hearing of a request for the
/// first time also erases the versions of its record that only this copy had.
pub(crate) fn hear(
    data_set: &DataSet,
    withholdings: &[Withholding],
    informant: Informant,
) -> Result<Vec<Withholding>> {
    let amended = amend_withholdings(data_set, |amendment| {
        let unheard = withholdings.iter().filter(|it| !amendment.list.has_heard(it));
        let own = amendment.search(unheard)?.into_iter().map(|found| found.withholding);
        let (own, mut released) = (Withholdings::new(own), HashSet::new());
        if informant == Informant::Log && !own.all().is_empty() {
            released = shown_in(&own, &amendment.view.released_versions(0)?)?;
        }
        withholdings.iter().for_each(|withholding| amendment.add(withholding.clone()));
        for mut withholding in own.all().iter().cloned() {
            withholding.hashes.retain(|hash| !released.contains(hash));
            amendment.add(withholding);
        }
        Ok(())
    });
    amended.map(|((), news)| news)
}

/// Runs `copy` until it brings no version of a withheld record that has yet to be erased, and
/// adds those that it did bring to `erased`.
pub(crate) fn erasing_arrivals<T>(
    data_set: &DataSet,
    erased: &mut Vec<Withholding>,
    mut copy: impl FnMut(&Arrivals) -> Result<T>,
) -> Result<T> {
    let arrivals = Arrivals::default();
    loop {
        let result = copy(&arrivals);
        let found = std::mem::take(&mut arrivals.lock().found);
        if found.all().is_empty() {
            return result;
        }
        erased.extend(erase_arrivals(data_set, &found, &arrivals)?);
    }
}

/// Adds the versions that arrived to the list. One whose data this copy already holds is spared: it
/// was imported after the withholding, and is no version of what was erased.
fn erase_arrivals(
    data_set: &DataSet,
    found: &Withholdings,
    arrivals: &Arrivals,
) -> Result<Vec<Withholding>> {
    let amended = amend_withholdings(data_set, |amendment| {
        let stored = amendment.search(found.all().iter())?.into_iter().map(|it| it.sighting);
        let mut held: HashSet<_> = stored.filter(|it| it.has_data).map(|it| it.hash).collect();
        for mut withholding in found.all().iter().cloned() {
            for &hash in &withholding.hashes {
                for kind in [Kind::Record, Kind::File] {
                    held.extend(amendment.view.objects.contains(&kind.key(hash))?.then_some(hash));
                }
            }
            withholding.hashes.retain(|hash| !held.contains(hash));
            amendment.add(withholding);
        }
        arrivals.lock().spared.extend(held);
        Ok(())
    });
    amended.map(|((), news)| news)
}

/// The versions of withheld records that come from a copy that had not heard. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Arrivals(Arc<Mutex<Arrived>>);

#[derive(Default)]
struct Arrived {
    found: Withholdings,
    /// The versions that turned out to be held here as later data.
    spared: HashSet<Hash>,
}

impl Arrivals {
    fn lock(&self) -> MutexGuard<'_, Arrived> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether any has yet to be added to the list. Until it is, nothing may be committed.
    pub(crate) fn are_waiting(&self) -> bool {
        !self.lock().found.all().is_empty()
    }

    /// The stub to keep in place of a row that `unheard` is about.
    pub(crate) fn stub_for(
        &self,
        unheard: &Matcher,
        table: &Table,
        row: Row<'_>,
    ) -> Result<Option<String>> {
        let (key, data) = (unheard.key(), table.data(row)?);
        let Some(&request) = unheard.of_row(row.id, data.as_deref()).first() else {
            return Ok(None);
        };
        let is_named = request.id.as_deref() == Some(row.id)
            && request.key.as_ref().is_none_or(|it| it == key);
        let followed = request.followed || !is_named;
        Ok(self.admit(
            Withholding { followed, key: Some(key.clone()), ..request.clone() },
            table,
            row,
        ))
    }

    /// If the source has `erased` this row for a request that the receiver's `own` list has too,
    /// notes the row's hash and gives its stub.
    pub(crate) fn stub_for_erased(
        &self,
        own: &Withholdings,
        erased: &Withholding,
        table: &Table,
        row: Row<'_>,
    ) -> Option<String> {
        let is_its_request = |it: &&Withholding| {
            it.created_at == erased.created_at
                && (erased.followed || it.id.as_deref() == Some(row.id))
        };
        let request = own
            .of_type(table.slug()?)
            .filter(is_its_request)
            .min_by_key(|it| (it.id.as_deref() != Some(row.id), it.followed))?;
        let (followed, key) = (erased.followed, erased.key.clone());
        self.admit(Withholding { followed, key, ..request.clone() }, table, row)
    }

    /// Notes that `withholding` takes in this version, and gives its stub, unless it is spared.
    fn admit(&self, withholding: Withholding, table: &Table, row: Row<'_>) -> Option<String> {
        let ((hash, size), mut arrived) = (table.identity(row), self.lock());
        if arrived.spared.contains(&hash) {
            return None;
        }
        arrived.found.add(Withholding {
            id: Some(row.id.into()),
            hashes: [hash].into(),
            ..withholding
        });
        Some(Stub { hash, size, files: row.files() }.to_string())
    }
}
