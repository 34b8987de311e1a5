//! Finds the rows that differ between two leaves, without writing the others out.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use attestory_tree::json::Cell;

use super::{Column, Columns};
use crate::{Row, Rows};

impl Columns {
    /// The old and the new row of each id that differs between a range of these rows and a range of
    /// `new`. Where one side lacks the id, its row is absent.
    ///
    /// A leaf and a patch to it share the columns that the patch does not touch. Those are not read.
    pub(crate) fn differences(
        &self,
        mut old_rows: Range<usize>,
        new: &Self,
        mut new_rows: Range<usize>,
    ) -> [Rows; 2] {
        let has_same_ids = Arc::ptr_eq(&self.heads, &new.heads) && old_rows == new_rows;
        let names = BTreeSet::from_iter(self.names().chain(new.names()));
        let mut pairs =
            Vec::from_iter(names.iter().map(|name| [self, new].map(|it| it.column(name))));
        pairs.retain(|[old, new]| {
            !(has_same_ids && old.zip(*new).is_some_and(|(old, new)| std::ptr::eq(old, new)))
        });
        fn cell(column: Option<&Column>, position: usize) -> Cell<'_> {
            column.map_or(Cell::Absent, |column| column.cell(position))
        }

        let writers = [self.row_writer(), new.row_writer()];
        let [mut before, mut after] = [Rows::default(), Rows::default()];
        loop {
            let (at, to) = (old_rows.start, new_rows.start);
            let old = self.heads.get(at).filter(|_| !old_rows.is_empty());
            let new = new.heads.get(to).filter(|_| !new_rows.is_empty());
            let (order, id) = match (old, new) {
                (Some(old), Some(_)) if has_same_ids => (Ordering::Equal, old.id),
                (Some(old), Some(new)) => (old.id.cmp(new.id), old.id.min(new.id)),
                (Some(old), None) => (Ordering::Less, old.id),
                (None, Some(new)) => (Ordering::Greater, new.id),
                (None, None) => return [before, after],
            };
            old_rows.start += usize::from(order.is_le());
            new_rows.start += usize::from(order.is_ge());
            if order.is_eq()
                && (has_same_ids || old == new)
                && pairs.iter().all(|&[old, new]| cell(old, at) == cell(new, to))
            {
                continue;
            }
            match order.is_le() {
                true => writers[0].push(at, &mut before),
                false => before.push(Row::absent(id)),
            }
            match order.is_ge() {
                true => writers[1].push(to, &mut after),
                false => after.push(Row::absent(id)),
            }
        }
    }
}
