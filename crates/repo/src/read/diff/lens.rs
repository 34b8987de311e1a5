//! Shows records with their columns under another version's names, or with only some columns.

use std::sync::Arc;

use attestory_formats::{ColumnMap, with_names};

use super::RecordChange;
use crate::model::Result;
use crate::read::version::{Record, Version};

#[derive(Clone, Default)]
pub(super) struct Lens {
    /// The version whose names the columns get.
    pub(super) names: Option<Version>,
    pub(super) columns: Option<Arc<[String]>>,
}

/// A lens on one type of one diff.
pub(super) struct Focus {
    maps: [ColumnMap; 2],
    columns: Option<Arc<[String]>>,
    /// Whether a column is followed across a rename between the two sides.
    spans_rename: bool,
}

impl Lens {
    /// There is none if it shows this type's records as they are.
    pub(super) fn focus(&self, slug: &str, [old, new]: [&Version; 2]) -> Result<Option<Focus>> {
        let map = |side: &Version| {
            self.names.as_ref().map_or(Ok(ColumnMap::default()), |it| side.column_map(slug, it))
        };
        let spans_rename = self.names.is_some() && !old.column_map(slug, new)?.is_empty();
        let focus =
            Focus { maps: [map(old)?, map(new)?], columns: self.columns.clone(), spans_rename };
        Ok(Some(focus)
            .filter(|it| it.columns.is_some() || !it.maps.iter().all(ColumnMap::is_empty)))
    }
}

impl Focus {
    /// Gives `None` if nothing that is shown differs.
    pub(super) fn show(&self, RecordChange { id, old, new }: RecordChange) -> Option<RecordChange> {
        let show = |record: Option<Record>, map: &ColumnMap| {
            let mut record = record?.renamed(map);
            if let (Some(data), Some(columns)) = (&mut record.data, &self.columns) {
                *data =
                    with_names(data, |name| columns.iter().find(|it| *it == name).cloned()).into();
            }
            Some(record)
        };
        let (old, new) = (show(old, &self.maps[0]), show(new, &self.maps[1]));
        let is_alike = match (&old, &new) {
            // A rename gives each record another hash, and the hash is all that a withheld one has left.
            (Some(old @ Record { data: None, .. }), Some(new @ Record { data: None, .. }))
                if self.spans_rename =>
            {
                old.access == new.access
            }
            _ => Record::look_alike(old.as_ref(), new.as_ref()),
        };
        (!is_alike).then_some(RecordChange { id, old, new })
    }
}

impl Version {
    /// Maps each column's name in this version to its name in `other`. If `other` uses that name
    /// for a different column, it maps to a name that says so.
    pub fn column_map(&self, slug: &str, other: &Self) -> Result<ColumnMap> {
        match (self.find_type(slug), other.find_type(slug)) {
            (Some(own), Some(theirs)) if own.schema != theirs.schema => {
                let own = self.description(slug)?;
                let map = ColumnMap::between(&own, &other.description(slug)?);
                let now = |name| {
                    map.name_for(name)
                        .map_or_else(|| format!("{name} (another column)"), String::from)
                };
                Ok(own.shape.columns().map(|name| (name.into(), Some(now(name)))).collect())
            }
            _ => Ok(ColumnMap::default()),
        }
    }
}

impl Record {
    /// Its hash stays that of the record as it is stored.
    pub(crate) fn renamed(self, map: &ColumnMap) -> Self {
        Self { data: self.data.as_deref().map(|data| map.data(data).into()), ..self }
    }

    /// Whether both are absent, or they are in one set and show the same data.
    pub(crate) fn look_alike(a: Option<&Self>, b: Option<&Self>) -> bool {
        let Some((a, b)) = a.zip(b) else { return a.is_none() && b.is_none() };
        a.access == b.access && a.data == b.data && (a.data.is_some() || a.hash == b.hash)
    }
}
