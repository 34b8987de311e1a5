//! Tells which rows some withholdings are about, whatever data those rows have now.

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Row, Rows, Table, pipeline};

use super::records::rows_among;
use crate::model::{Error, Result, RowKey, Withholding, Withholdings};

/// Some withholdings of one type, ready to be matched with rows whose ids come from one key.
#[derive(Clone, Default)]
pub(crate) struct Matcher {
    key: RowKey,
    by_id: BTreeMap<String, Vec<Withholding>>,
    /// The other keys under which ids were named.
    other_keys: BTreeSet<RowKey>,
}

impl Matcher {
    pub(crate) fn new<'a>(
        key: &RowKey,
        withholdings: impl Iterator<Item = &'a Withholding>,
    ) -> Self {
        let mut matcher = Self { key: key.clone(), ..Self::default() };
        for withholding in withholdings {
            let own_key = withholding.key.as_ref().unwrap_or(key);
            let id = own_key.plain(withholding.id.as_deref().unwrap_or_default());
            matcher.by_id.entry(id.into()).or_default().push(withholding.clone());
            matcher
                .other_keys
                .extend((own_key != key && !withholding.followed).then(|| own_key.clone()));
        }
        matcher
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// Whether they can only be about rows that have their very ids.
    pub(crate) fn goes_by_id_alone(&self) -> bool {
        self.other_keys.is_empty() && !self.key.is_keyless()
    }

    /// The withholdings that are about a row. First come those of its own id, unless they name
    /// another key, under which its data gives another id. Then come those of the ids that other
    /// keys give its data.
    pub(crate) fn of_row(&self, id: &str, data: Option<&str>) -> Vec<&Withholding> {
        let under = |id: &str| self.by_id.get(id).into_iter().flatten();
        let is_another_row = |withholding: &Withholding| {
            let key = withholding.key.as_ref().filter(|key| **key != self.key && key.has_columns());
            key.zip(data).and_then(|(key, data)| key.id_for(data)).is_some_and(|own| own != id)
        };
        let mut found = Vec::from_iter(under(self.key.plain(id)).filter(|it| !is_another_row(it)));
        for (key, other_id) in
            self.other_keys.iter().filter_map(|key| Some((key, key.id_for(data?)?)))
        {
            found
                .extend(under(&other_id).filter(|it| !it.followed && it.key.as_ref() == Some(key)));
        }
        found
    }

    /// The rows of `table` that they are about, and whose data is stored.
    pub(crate) fn rows_in(&self, table: &Table) -> Result<Rows> {
        let (matcher, source, mut rows) = (self.clone(), table.clone(), Rows::default());
        let covered = move |part: &Rows| {
            let mut covered = Rows::default();
            for row in part.iter() {
                let data = source.data(row)?;
                let is_covered =
                    data.is_some_and(|it| !matcher.of_row(row.id, Some(&it)).is_empty());
                covered.extend(is_covered.then_some::<Row<'_>>(row));
            }
            Ok::<_, Error>(covered)
        };
        if self.goes_by_id_alone() {
            let ids = self.by_id.keys().cloned().collect();
            for part in rows_among([table.clone()], ids)? {
                rows.extend(covered(&part?)?.iter());
            }
        } else if !self.is_empty() {
            let source = table.clone();
            let leaves = table.leaves().map(|leaf| Ok(leaf?));
            for part in pipeline::try_map(leaves, Table::leaf_bytes, move |leaf| {
                covered(source.leaf(&leaf)?.rows())
            }) {
                rows.extend(part?.iter());
            }
        }
        Ok(rows)
    }

    /// The withholdings of a type under whose ids no data may be public, for rows that have this key.
    pub(crate) fn closed(list: &Withholdings, slug: &str, key: &RowKey) -> Self {
        Self::new(key, list.of_type(slug).filter(|it| it.is_closed()))
    }
}
