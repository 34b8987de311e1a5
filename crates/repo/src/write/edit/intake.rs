//! All new data enters a draft through here, so that withheld data is never stored again.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use attestory_formats::{ColumnMap, Shaping};
use attestory_store::{MAX_INLINE_BYTES, Row, Staging};

use super::Draft;
use crate::model::{Error, Fate, FormerKeys, Result, Returned, RowKey, Withholdings};
use crate::table::{KEPT_OUT, Matcher, Records};

/// The rows that have come back so far, by type and id. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Returns(Arc<Mutex<BTreeMap<(String, String), Fate>>>);

impl Returns {
    pub(super) fn add(&self, slug: &str, id: &str, fate: Fate) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((slug.into(), id.into()), fate);
    }

    pub(super) fn list(&self) -> Vec<Returned> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        all.into_iter().map(|((slug, id), fate)| Returned { slug, id, fate }).collect()
    }
}

/// Turns canonical data into the body of a row, on any thread.
#[derive(Clone)]
pub(crate) struct Intake {
    staging: Staging,
    withholdings: Arc<Withholdings>,
    /// For each type with withheld records, the maps back to the names that its columns have had.
    former_names: Arc<HashMap<String, Vec<ColumnMap>>>,
    /// For each type, the withholdings under whose ids no data may be public.
    closed: Arc<HashMap<String, Matcher>>,
    /// The records of each type that this copy holds. A large record is a patch to its earlier version.
    earlier: Arc<HashMap<String, Records>>,
    has_private_set: bool,
    returns: Returns,
}

impl Draft {
    /// `key_of` gives the key by which a type's rows will get their ids.
    pub(crate) fn intake(&self, key_of: impl Fn(&str) -> RowKey) -> Result<Intake> {
        self.intake_under(&Shaping::default(), key_of)
    }

    /// The same, for rows that are read by rules that their types do not remember yet.
    pub(crate) fn intake_under(
        &self,
        rules: &Shaping,
        key_of: impl Fn(&str) -> RowKey,
    ) -> Result<Intake> {
        let withholdings = self.view.withholdings.get()?;
        let closed =
            withholdings.types().map(|slug| Ok((slug.into(), self.closed(slug, &key_of(slug))?)));
        let former_names =
            withholdings.types().map(|slug| Ok((slug.into(), self.former_names(slug, rules)?)));
        let mut earlier = HashMap::new();
        for slug in self.types.keys() {
            match self.records(slug) {
                Err(Error::NotHeld(_)) => {}
                records => drop(earlier.insert(slug.clone(), records?)),
            }
        }
        Ok(Intake {
            earlier: earlier.into(),
            staging: self.staging.clone(),
            closed: Arc::new(closed.collect::<Result<_>>()?),
            former_names: Arc::new(former_names.collect::<Result<_>>()?),
            has_private_set: self.has_private_set(),
            returns: self.returns.clone(),
            withholdings,
        })
    }

    /// The withholdings of a type under whose ids no data may be public, for rows that have this key.
    pub(crate) fn closed(&self, slug: &str, key: &RowKey) -> Result<Matcher> {
        let mut keys =
            Vec::from_iter(self.former_keys.get(slug).into_iter().flat_map(FormerKeys::keys));
        for predecessor in &self.predecessors {
            keys.extend(predecessor.revision.key(slug)?);
        }
        Ok(Matcher::closed(&*self.view.withholdings.get()?, slug, key).with_former_keys(keys))
    }
}

impl Intake {
    /// The stub of the erased version that this data is, under any names that its columns have had.
    #[inline]
    pub(crate) fn erased(&self, slug: &str, id: &str, data: &str) -> Option<String> {
        self.withholdings.of_record(slug, id).next()?;
        let stub = |data: &str| self.withholdings.stub_for(slug, Row::new(id, data));
        stub(data)
            .or_else(|| self.former_names.get(slug)?.iter().find_map(|it| stub(&it.data(data))))
    }

    /// What to keep in place of the data, if that is withheld, kept out or too large for a leaf.
    #[inline]
    pub(crate) fn stub(&self, slug: &str, id: &str, data: &str) -> Result<Option<String>> {
        if let Some(closed) = self.closed.get(slug).filter(|_| !data.is_empty()) {
            if let Some(stub) = self.erased(slug, id, data) {
                self.returns.add(slug, id, Fate::Erased);
                return Ok(Some(stub));
            }
            // A clone of a site is not told when the owner reopens an id.
            let requests =
                if self.has_private_set { closed.of_row(id, Some(data)) } else { Vec::new() };
            if requests.iter().any(|it| it.keep_out) {
                self.returns.add(slug, id, Fate::KeptOut);
                return Ok(Some(KEPT_OUT.into()));
            }
            if !requests.is_empty() {
                self.returns.add(slug, id, Fate::Private);
            }
        }
        if data.len() <= MAX_INLINE_BYTES {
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
