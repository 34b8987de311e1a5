//! All new data enters a draft through here, so that withheld data is never stored again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use attestory_formats::{ColumnMap, Reject, Shaping};
use attestory_store::{BodyRef, Row, Staging, fits_in_leaf};

use super::fingerprints::{Fingerprinter, FormerData, key_of};
use super::former_names::former_names;
use super::listing::traces;
use crate::model::{
    Access, Error, Fate, Fingerprint, Result, Returned, RowKey, Trace, Withholdings,
};
use crate::table::{KEPT_OUT, Matcher, Records, Slot, entries_among};
use crate::write::draft::Draft;

/// Turns canonical data into the body of a row, on any thread.
#[derive(Clone)]
pub(crate) struct Intake {
    staging: Staging,
    withholdings: Arc<Withholdings>,
    /// For each type that has withheld records, how to recognise them.
    withheld: Arc<BTreeMap<String, Withheld>>,
    /// The records of each type that this copy holds. A large record is a patch to its earlier version.
    earlier: Arc<HashMap<String, Records>>,
    has_private_set: bool,
    left_out: LeftOut,
}

struct Withheld {
    /// The withholdings under whose ids nothing is stored.
    closed: Matcher,
    /// The maps back to the names that the type's columns have had.
    former_names: Vec<ColumnMap>,
    fingerprinter: Fingerprinter,
    /// The fingerprints of erased data, each with its record's id. They are here only if the rows
    /// in question are to be private, since erased data is not stored even so.
    erased_data: FormerData,
    /// The closed ids under which the type has data already. An earlier version stored that as it
    /// came, or a clone of a site has it from a release, and so it can go on changing.
    in_use: HashSet<String>,
    /// The withheld ids, if a row under any other id is sure to be stored.
    only_ids: Option<foldhash::HashSet<String>>,
}

/// A row that was not stored, because it is of a withheld record.
#[derive(Clone)]
pub(crate) struct LeftOutRow {
    /// The id by which the record was withheld.
    pub(super) record: String,
    /// Its fingerprints in the layouts of the type's traces, and last its own.
    pub(super) fingerprints: Vec<Fingerprint>,
    /// Whether it is a version that was erased.
    pub(super) is_erased: bool,
}

impl LeftOutRow {
    pub(super) fn fingerprint(&self) -> Option<Fingerprint> {
        self.fingerprints.last().copied()
    }
}

/// The rows that a draft has left out, by type and id. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct LeftOut(Arc<Mutex<BTreeMap<(String, String), LeftOutRow>>>);

impl LeftOut {
    fn rows(&self) -> MutexGuard<'_, BTreeMap<(String, String), LeftOutRow>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn of_type(&self, slug: &str) -> Vec<LeftOutRow> {
        let rows = self.rows();
        rows.iter().filter(|((own, _), _)| own == slug).map(|(_, row)| row.clone()).collect()
    }

    /// The ids under which a withheld record came, though they are not its own.
    pub(super) fn taken_over(&self, slug: &str) -> Vec<String> {
        let rows = self.rows();
        let others = rows.iter().filter(|((own, id), row)| own == slug && *id != row.record);
        others.map(|((_, id), _)| id.clone()).collect()
    }

    pub(super) fn fingerprints_under(&self, slug: &str, id: &str) -> Vec<Fingerprint> {
        self.rows()
            .get(&(slug.into(), id.into()))
            .map(|row| row.fingerprints.clone())
            .unwrap_or_default()
    }

    pub(crate) fn list(&self) -> Vec<Returned> {
        let returned = |((slug, id), row): (&(String, String), &LeftOutRow)| Returned {
            slug: slug.clone(),
            id: id.clone(),
            fate: if row.is_erased { Fate::Erased } else { Fate::KeptOut },
        };
        self.rows().iter().map(returned).collect()
    }
}

impl Withheld {
    fn of_type(draft: &Draft, slug: &str, key: &RowKey, rules: &Shaping) -> Result<Self> {
        let (erasures, mut in_use) = (draft.view.withholdings.get()?, HashSet::new());
        let tables = match draft.records(slug) {
            Err(Error::NotHeld(_)) => None,
            records => Some(records?.tables),
        };
        // An owner's copy must not go on changing data that is public under a closed id.
        let table = tables
            .as_ref()
            .map(|it| if draft.has_private_set() { &it.private } else { &it.public });
        let closed = Matcher::closed(&erasures, slug, key);
        // Only a withholding that did not keep its id out can have let an owner store data there.
        let may_be_used = !draft.has_private_set() || erasures.of_type(slug).any(|it| !it.keep_out);
        for table in table.iter().filter(|_| may_be_used) {
            in_use.extend(closed.rows_in(table)?.iter().map(|row| row.id.to_owned()));
        }
        let layouts = draft.guard.list.of_type(slug).layouts.into_iter().collect();
        let (fingerprinter, mut erased_data) =
            (Fingerprinter { key: key_of(draft, slug)?, layouts }, FormerData::new());
        if draft.guard.answer == Some(Access::Private) {
            for (id, trace) in entries_among::<Trace>(&traces(draft, slug), erasures.ids(slug))? {
                erased_data.extend(trace.data().map(|it| (it, id.clone())));
            }
            for table in tables.iter().flat_map(|it| [&it.public, &it.private]) {
                fingerprinter.drop_shared(&mut erased_data, table)?;
            }
        }
        let former_names = former_names(draft, slug, rules)?;
        let goes_by_id = closed.goes_by_id_alone() && erased_data.is_empty();
        let only_ids = goes_by_id.then(|| erasures.ids(slug).into_iter().collect());
        Ok(Self { closed, former_names, fingerprinter, erased_data, in_use, only_ids })
    }

    #[inline]
    fn may_cover(&self, id: &str) -> bool {
        self.only_ids.as_ref().is_none_or(|ids| ids.contains(id))
    }
}

impl Intake {
    /// `key_of` gives the key by which a type's rows will get their ids.
    pub(crate) fn new(draft: &Draft, key_of: impl Fn(&str) -> RowKey) -> Result<Self> {
        Self::under(draft, &Shaping::default(), key_of)
    }

    /// The same, for rows that are read by rules that their types do not remember yet.
    pub(crate) fn under(
        draft: &Draft,
        rules: &Shaping,
        key_of: impl Fn(&str) -> RowKey,
    ) -> Result<Self> {
        let (withholdings, mut withheld) = (draft.view.withholdings.get()?, BTreeMap::new());
        for slug in withholdings.types() {
            withheld.insert(slug.to_owned(), Withheld::of_type(draft, slug, &key_of(slug), rules)?);
        }
        let mut earlier = HashMap::new();
        for slug in draft.types.slugs() {
            match draft.records(slug) {
                Err(Error::NotHeld(_)) => {}
                records => drop(earlier.insert(slug.clone(), records?)),
            }
        }
        Ok(Self {
            earlier: earlier.into(),
            staging: draft.staging.clone(),
            withheld: withheld.into(),
            has_private_set: draft.has_private_set(),
            left_out: draft.guard.left_out.clone(),
            withholdings,
        })
    }

    /// Whether this data is a version that was erased, under any names that its columns have had.
    #[inline]
    pub(crate) fn is_erased(&self, slug: &str, id: &str, data: &str) -> bool {
        let is_it = |data: &str| self.withholdings.stub_for(slug, Row::new(id, data)).is_some();
        let renamed = || self.withheld.get(slug).into_iter().flat_map(|it| &it.former_names);
        self.withholdings.names(slug, id)
            && (is_it(data) || renamed().map(|map| map.data(data)).any(|data| is_it(&data)))
    }

    /// A slot of one side of a merge, with an erased record taken for one that has been removed.
    pub(crate) fn without_erased<'a>(
        &self,
        slug: &str,
        id: &str,
        slot: Slot<&'a str>,
    ) -> Slot<&'a str> {
        let stub =
            slot.body().and_then(|body| self.withholdings.stub_for(slug, Row::new(id, body)));
        if stub.is_some() { Slot::new(None, self.has_private_set) } else { slot }
    }

    /// The id of the withheld record that a row is of, if it must be left out.
    #[inline]
    fn withheld_record<'a>(
        &'a self,
        withheld: &'a Withheld,
        id: &str,
        data: &str,
    ) -> Option<&'a str> {
        let request = withheld.closed.of_row(id, Some(data)).into_iter().next();
        match request.filter(|_| !withheld.in_use.contains(id)) {
            Some(request) => request.named_id(),
            None if withheld.erased_data.is_empty() => None,
            None => {
                let fingerprints = withheld.fingerprinter.of_data(id, data);
                let secrets = fingerprints.iter().filter_map(|it| withheld.erased_data.get(it));
                secrets.map(String::as_str).find(|secret| *secret != id)
            }
        }
    }

    /// Says whether a refused row can be listed, which one of a withheld record cannot. A row whose
    /// id is not known loses its text, if it may be of one.
    pub(crate) fn screen(&self, reject: &mut Reject) -> bool {
        let withheld = match &reject.slug {
            Some(slug) => self.withheld.get(slug),
            None => self.withheld.values().next(),
        };
        match (withheld, reject.slug.clone().zip(reject.id.clone())) {
            (None, _) => true,
            (Some(_), None) => {
                reject.text.clear();
                true
            }
            (Some(withheld), Some(row)) => {
                let request = withheld.closed.of_row(&row.1, None).into_iter().next();
                let Some(record) = request.and_then(|it| it.named_id()).map(String::from) else {
                    return true;
                };
                self.left_out
                    .rows()
                    .insert(row, LeftOutRow { record, fingerprints: Vec::new(), is_erased: false });
                false
            }
        }
    }

    /// Like [`stub`](Self::stub), for a body that may be cells. Those fit in a leaf.
    #[inline]
    pub(crate) fn stub_of_body(
        &self,
        slug: &str,
        id: &str,
        body: BodyRef<'_>,
    ) -> Result<Option<String>> {
        match body {
            BodyRef::Cells(..) if self.withheld.get(slug).is_none_or(|it| !it.may_cover(id)) => {
                Ok(None)
            }
            _ => self.stub(slug, id, &body.text()),
        }
    }

    /// What to keep in place of the data, if that is withheld or too large for a leaf.
    #[inline]
    pub(crate) fn stub(&self, slug: &str, id: &str, data: &str) -> Result<Option<String>> {
        if let Some(withheld) =
            self.withheld.get(slug).filter(|it| it.may_cover(id) && !data.is_empty())
        {
            let is_erased = self.is_erased(slug, id, data);
            if let Some(record) =
                self.withheld_record(withheld, id, data).or(is_erased.then_some(id))
            {
                let fingerprints = withheld.fingerprinter.of_data(id, data);
                let row = LeftOutRow { record: record.into(), fingerprints, is_erased };
                self.left_out.rows().insert((slug.into(), id.into()), row);
                return Ok(Some(KEPT_OUT.into()));
            }
        }
        if fits_in_leaf(data) {
            return Ok(None);
        }
        let Some(records) = self.earlier.get(slug) else {
            return Ok(self.staging.detach(slug, id, data)?);
        };
        let tables = &records.tables;
        let earlier =
            || tables.public.get(id)?.map_or_else(|| tables.private.get(id), |it| Ok(Some(it)));
        Ok(tables.public.detach(&self.staging, Row::new(id, data), earlier)?)
    }
}
