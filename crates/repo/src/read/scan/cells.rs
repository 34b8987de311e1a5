//! A type's records as cells, for a reader that takes any value in any column.

use std::ops::Bound;
use std::sync::Arc;

use attestory_store::Column;
use attestory_tree::json::Cell;

use super::projection::{Part, Projection, Source};
use crate::model::Result;
use crate::read::version::Version;
use crate::table::IdRange;

/// Some rows of a type, in order of id, with the columns that were asked for.
pub struct CellRows {
    part: Part,
    columns: Vec<Option<Arc<Column>>>,
}

impl Version {
    /// These columns of the records in a range of ids, decoded on every core. No others are decoded.
    pub fn cells(
        &self,
        slug: &str,
        columns: &[String],
        (start, end): (Bound<String>, Bound<String>),
    ) -> Result<impl Iterator<Item = Result<CellRows>> + Send + use<>> {
        self.check_is_whole()?;
        let (sources, names) =
            (columns.iter().cloned().map(Source::Member).collect(), columns.to_vec());
        Ok(Projection::new(self, slug, sources, IdRange { start, end })?.parts(move |_, part| {
            let spelled =
                |column: Arc<Column>| column.with_lists_as_text().map_or(column, Arc::new);
            let columns =
                names.iter().map(|name| part.columns.shared_column(name).map(spelled)).collect();
            Ok(CellRows { part, columns })
        }))
    }
}

impl CellRows {
    /// How many rows it has. There may be none.
    pub fn count(&self) -> usize {
        self.part.len()
    }

    /// How many records were left out because they are withheld.
    pub fn withheld(&self) -> u64 {
        self.part.withheld
    }

    /// A row's id.
    #[inline]
    pub fn id(&self, row: usize) -> &str {
        self.part.columns.heads().get(self.part.rows.start + row).map_or("", |head| head.id)
    }

    /// Whether a row is private.
    #[inline]
    pub fn is_private(&self, row: usize) -> bool {
        self.part.are_private.get(row) == Some(&true)
    }

    /// A row's cell in the column at this position among those that were asked for. Every array is JSON text.
    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self.columns.get(column) {
            Some(Some(column)) if row < self.count() => column.cell(self.part.rows.start + row),
            _ => Cell::Absent,
        }
    }
}
