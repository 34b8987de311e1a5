//! Replaces a few rows of a leaf, and shares every column in which they are as they were.

use std::sync::Arc;

use attestory_tree::json::key_order;

use super::column::Slot;
use super::{Column, Columns, MAX_CELLS, Named};

impl Columns {
    /// These rows, with the rows of `new` in place of the ones at `positions`. It gives `None` if any
    /// replaced or new row is kept whole, and so has no cells.
    pub(crate) fn with_rows_replaced(&self, positions: &[usize], new: &Self) -> Option<Self> {
        let is_whole = |&at: &usize| self.heads.has_bodies(at..at + 1);
        (!positions.iter().any(is_whole) && !new.heads.has_bodies(0..positions.len()))
            .then_some(())?;
        let (mut columns, rows, nothing) =
            (self.columns.clone(), self.heads.len(), Column::default());
        for Named { name, .. } in new.columns.iter().filter(|it| self.find(&it.name).is_err()) {
            (columns.len() * rows < MAX_CELLS).then_some(())?;
            columns.push(Named {
                name: name.clone(),
                column: Column { slots: vec![Slot::Absent; rows], ..Column::default() }.into(),
            });
        }
        columns.sort_by(|a, b| key_order(&a.name, &b.name));
        for Named { name, column } in &mut columns {
            let given = new.column(name).unwrap_or(&nothing);
            for (from, &to) in positions.iter().enumerate() {
                if !column.has_at(to, given, from) {
                    let column = Arc::make_mut(column);
                    column.slots[to] = column.store(given.cell(from));
                }
            }
        }
        columns.retain(|named| named.column.has_cells());
        Some(Self::new(self.heads.clone(), columns))
    }
}
