//! Finds the rows that differ between two leaves, without writing any out.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::{BodyRef, Column, Columns};

impl Columns {
    /// Gives `take` each id whose cells or whole body differ between a range of these rows and a
    /// range of `new`, with its old and its new body.
    pub(crate) fn differences<'a>(
        self: &'a Arc<Self>,
        old_rows: Range<usize>,
        new: &'a Arc<Self>,
        new_rows: Range<usize>,
        mut take: impl FnMut(&'a str, [BodyRef<'a>; 2]),
    ) {
        self.pair_rows(old_rows, new, new_rows, |id, [from, to], is_same| {
            if !is_same {
                take(
                    id,
                    [
                        from.map_or(BodyRef::ABSENT, |at| self.body(at)),
                        to.map_or(BodyRef::ABSENT, |at| new.body(at)),
                    ],
                );
            }
        });
    }

    /// Gives `take` each id of either range, with its old and its new position, and whether its rows are the same.
    ///
    /// A leaf and a patch to it share the columns that the patch does not touch. Those are not read.
    #[inline]
    pub(crate) fn pair_rows<'a>(
        &'a self,
        mut old_rows: Range<usize>,
        new: &'a Self,
        mut new_rows: Range<usize>,
        mut take: impl FnMut(&'a str, [Option<usize>; 2], bool),
    ) {
        let has_same_ids = Arc::ptr_eq(&self.heads, &new.heads) && old_rows == new_rows;
        let nothing = Column::default();
        let names = BTreeSet::from_iter(self.names().chain(new.names()));
        let mut pairs = Vec::from_iter(
            names.iter().map(|name| [self, new].map(|it| it.column(name).unwrap_or(&nothing))),
        );
        pairs.retain(|[old, new]| !(has_same_ids && std::ptr::eq(*old, *new)));
        loop {
            let (at, to) = (old_rows.start, new_rows.start);
            let old_head = self.heads.get(at).filter(|_| !old_rows.is_empty());
            let new_head = new.heads.get(to).filter(|_| !new_rows.is_empty());
            let (order, id) = match (old_head, new_head) {
                (Some(old), Some(_)) if has_same_ids => (Ordering::Equal, old.id),
                (Some(old), Some(new)) => (old.id.cmp(new.id), old.id.min(new.id)),
                (Some(old), None) => (Ordering::Less, old.id),
                (None, Some(new)) => (Ordering::Greater, new.id),
                (None, None) => return,
            };
            old_rows.start += usize::from(order.is_le());
            new_rows.start += usize::from(order.is_ge());
            let is_same = order.is_eq()
                && (has_same_ids || old_head == new_head)
                && pairs.iter().all(|[old, new]| old.has_at(at, new, to));
            take(id, [order.is_le().then_some(at), order.is_ge().then_some(to)], is_same);
        }
    }

    /// Whether one of its rows has the same cells as one of another's.
    #[inline]
    pub(super) fn has_same_cells(
        &self,
        position: usize,
        other: &Self,
        its_position: usize,
    ) -> bool {
        if self.traits().names == other.traits().names {
            let mut pairs = self.columns.iter().zip(&other.columns);
            return pairs.all(|(own, its)| own.column.has_at(position, &its.column, its_position));
        }
        let (mut own, mut its) = (self.members(position), other.members(its_position));
        own.all(|member| its.next() == Some(member)) && its.next().is_none()
    }
}
