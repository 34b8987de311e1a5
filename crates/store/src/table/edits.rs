//! Changes to a tree's rows, as any thread can prepare them.

use attestory_tree::record::MAX_ID_BYTES;
use attestory_tree::shape;

use crate::{BodyRef, Error, Picks, Result, Row};

/// Rows to put and ids to remove, in order of id.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    pub(super) rows: Picks,
    /// The positions of the rows that are put and whose ids end a leaf.
    pub(super) boundaries: Vec<usize>,
    /// The first id that was out of order, or whose row no leaf can hold.
    unsound: Option<String>,
}

/// Whether a leaf ends after this id, however few rows it has.
pub(super) fn is_boundary(id: &str) -> bool {
    shape::ends_node(0, id, 0)
}

pub(super) fn unsound(id: &str) -> Error {
    Error::damaged(format_args!("the row {id:?}"), "is out of order, or too large for a leaf")
}

impl Edits {
    /// Puts a row, or removes its id if the body is absent. Ids must ascend, and data that is too
    /// large for a leaf must have been [detached](crate::Staging::detach).
    #[inline]
    pub fn push(&mut self, id: &str, body: BodyRef<'_>) {
        let is_storable = match body {
            BodyRef::Text(text) => text.is_empty() || Row::new(id, text).is_storable(),
            BodyRef::Cells(..) => id.len() <= MAX_ID_BYTES,
        };
        if !is_storable || id <= self.rows.heads().last().map_or("", |last| last.id) {
            self.unsound.get_or_insert_with(|| id.into());
        }
        self.boundaries.extend((body.is_present() && is_boundary(id)).then_some(self.rows.len()));
        self.rows.push(id, body);
    }

    /// The rows.
    pub fn rows(&self) -> &Picks {
        &self.rows
    }

    pub(super) fn check(&self) -> Result<()> {
        self.unsound.as_deref().map_or(Ok(()), |id| Err(unsound(id)))
    }
}
