//! All new data enters a draft through here, so that withheld data is never stored again.

use std::collections::HashMap;
use std::sync::Arc;

use attestory_formats::{ColumnMap, Shaping};
use attestory_store::{MAX_INLINE_BYTES, Row, Staging};

use super::former_names::former_names;
use crate::model::{Error, Fate, FormerKeys, Result, RowKey, Withholdings};
use crate::table::{KEPT_OUT, Matcher, Records};
use crate::write::draft::{Draft, Returns};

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

/// The withholdings of a type under whose ids no data may be public, for rows that have this key.
pub(crate) fn closed(draft: &Draft, slug: &str, key: &RowKey) -> Result<Matcher> {
    let mut keys =
        Vec::from_iter(draft.secrets.former_keys.get(slug).into_iter().flat_map(FormerKeys::keys));
    for predecessor in &draft.secrets.predecessors {
        keys.extend(predecessor.revision.key(slug)?);
    }
    Ok(Matcher::closed(&*draft.view.withholdings.get()?, slug, key).with_former_keys(keys))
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
        let withholdings = draft.view.withholdings.get()?;
        let closed =
            withholdings.types().map(|slug| Ok((slug.into(), closed(draft, slug, &key_of(slug))?)));
        let former_names =
            withholdings.types().map(|slug| Ok((slug.into(), former_names(draft, slug, rules)?)));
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
            closed: Arc::new(closed.collect::<Result<_>>()?),
            former_names: Arc::new(former_names.collect::<Result<_>>()?),
            has_private_set: draft.has_private_set(),
            returns: draft.report.returns.clone(),
            withholdings,
        })
    }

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
