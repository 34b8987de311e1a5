//! The ids that differ between two states of a type.

use attestory_store::{Detail, Table};

use super::records::Records;
use super::slot::Slot;
use crate::model::{Change, Result, Stat};

/// An id whose slot differs between two states of its type.
pub(crate) struct SlotChange {
    pub(crate) id: String,
    pub(crate) old: Slot<String>,
    pub(crate) new: Slot<String>,
}

/// An id whose body differs between two states of one tree.
#[derive(Default)]
struct RowChange {
    id: String,
    old: String,
    new: String,
    detail: Detail,
}

fn row_changes(
    detail: Detail,
    old: &Table,
    new: &Table,
    after: Option<String>,
) -> impl Iterator<Item = Result<RowChange>> + Send + use<> {
    old.diff_in(detail, new, after).flat_map(|changed| match changed {
        Ok(changed) => changed
            .iter()
            .map(|(old, new)| {
                Ok(RowChange {
                    id: old.id.into(),
                    old: old.body.into(),
                    new: new.body.into(),
                    detail: changed.detail(),
                })
            })
            .collect(),
        Err(error) => vec![Err(error.into())],
    })
}

impl Records {
    pub(crate) fn stat(&self, new: &Self) -> Result<Stat> {
        if self.count() == 0 || new.count() == 0 {
            return Ok(Stat { added: new.count(), removed: self.count(), changed: 0 });
        }
        let mut stat = Stat::default();
        for change in self.changes_in(Detail::Touched, new, None) {
            let (SlotChange { old, new, .. }, _) = change?;
            let [was_there, is_there] = [old, new].map(|slot| slot.body().is_some());
            if was_there || is_there {
                stat.count(Change::between(was_there, is_there));
            }
        }
        Ok(stat)
    }

    /// The ids above `after` whose slots differ, in order.
    pub(crate) fn changes(
        &self,
        new: &Self,
        after: Option<String>,
    ) -> impl Iterator<Item = Result<SlotChange>> + Send + use<> {
        self.changes_in(Detail::Whole, new, after).map(|change| Ok(change?.0))
    }

    /// The same with at least so much detail. Each change says how much it has.
    ///
    /// Only the trees in which an id differs need be read. An id is in at most one tree on each
    /// side, so the other trees have it on neither.
    pub(crate) fn changes_in(
        &self,
        detail: Detail,
        new: &Self,
        after: Option<String>,
    ) -> impl Iterator<Item = Result<(SlotChange, Detail)>> + Send + use<> {
        let tables = self.tables.each_ref().zip(new.tables.each_ref());
        let mut trees =
            tables.map(|(old, new)| row_changes(detail, old, new, after.clone()).peekable());
        std::iter::from_fn(move || {
            let failed = trees.each_mut().into_iter().find_map(|tree| tree.next_if(Result::is_err));
            if let Some(Err(error)) = failed {
                return Some(Err(error));
            }
            let next = trees.each_mut().into_iter().filter_map(|tree| tree.peek()?.as_ref().ok());
            let id = next.map(|change| &change.id).min()?.clone();
            let is_it = |change: &Result<RowChange>| change.as_ref().is_ok_and(|it| it.id == id);
            let rows = trees
                .each_mut()
                .map(|tree| tree.next_if(is_it).and_then(Result::ok).unwrap_or_default());
            let old = Slot::of(rows.each_ref().map(|row| row.old.as_str())).owned();
            let new = Slot::of(rows.each_ref().map(|row| row.new.as_str())).owned();
            let is_whole = rows.iter().all(|row| row.detail == Detail::Whole);
            Some(Ok((SlotChange { id, old, new }, if is_whole { Detail::Whole } else { detail })))
        })
    }
}
