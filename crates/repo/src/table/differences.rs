//! The ids that differ between two states of a type.

use attestory_store::Table;

use super::records::Records;
use super::slot::Slot;
use crate::model::{Change, Result, Stat};

/// An id and its slot on two sides.
pub(crate) type SlotChange = (String, Slot<String>, Slot<String>);

/// An id, and its old and new body in one tree.
fn row_changes(
    old: &Table,
    new: &Table,
    after: Option<String>,
) -> impl Iterator<Item = Result<[String; 3]>> + Send + use<> {
    old.diff_after(new, after).flat_map(|changed| match changed {
        Ok(changed) => changed
            .iter()
            .map(|(old, new)| Ok([old.id, old.body, new.body].map(String::from)))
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
        for change in self.changes(new, None) {
            let (_, old, new) = change?;
            let [was_there, is_there] = [old, new].map(|slot| slot.body().is_some());
            if was_there || is_there {
                stat.count(Change::between(was_there, is_there));
            }
        }
        Ok(stat)
    }

    /// The ids above `after` whose slots differ, in order.
    ///
    /// An id is in at most one tree on each side. So where it differs in one, any tree in which it
    /// does not differ lacks it on both sides.
    pub(crate) fn changes(
        &self,
        new: &Self,
        after: Option<String>,
    ) -> impl Iterator<Item = Result<SlotChange>> + Send + use<> {
        let mut trees = [0, 1, 2]
            .map(|n| row_changes(&self.tables[n], &new.tables[n], after.clone()).peekable());
        std::iter::from_fn(move || {
            if let Some(Err(error)) = trees.iter_mut().find_map(|tree| tree.next_if(Result::is_err))
            {
                return Some(Err(error));
            }
            let id = trees
                .iter_mut()
                .filter_map(|tree| Some(&tree.peek()?.as_ref().ok()?[0]))
                .min()?
                .clone();
            let is_it =
                |change: &Result<[String; 3]>| change.as_ref().is_ok_and(|change| change[0] == id);
            let changes = trees
                .each_mut()
                .map(|tree| tree.next_if(is_it).and_then(Result::ok).unwrap_or_default());
            let [old, new] = [1, 2].map(|side| {
                Slot::of(changes.each_ref().map(|change| change[side].as_str())).owned()
            });
            Some(Ok((id, old, new)))
        })
    }
}
