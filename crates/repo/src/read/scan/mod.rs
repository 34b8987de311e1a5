//! Reads a type by column: as cells, and as Arrow batches.

#[cfg(feature = "parquet")]
mod arrow;
mod cells;
mod projection;

#[cfg(feature = "parquet")]
pub use self::arrow::{Partition, Scan, ScanOptions, Scanned};
pub use self::cells::CellRows;
pub(crate) use self::projection::{Projection, Source};
use super::version::Version;
use crate::model::Result;

use attestory_formats::Description;

impl Version {
    /// The name and the source of each column of a type's table. Before the data's own columns come
    /// the id, if the data lacks it, and the privacy mark, if it has one and any record is private.
    pub(crate) fn table_columns(
        &self,
        slug: &str,
        description: &Description,
    ) -> Result<Vec<(String, Source)>> {
        let has_private = self.type_info(slug)?.private.count > 0;
        let id = description.id_column().map(|name| (name, Source::Id));
        let mark = description.private_column.clone().filter(|_| has_private);
        let members = description.shape.columns().map(|it| (it.into(), Source::Member(it.into())));
        Ok(id.into_iter().chain(mark.map(|it| (it, Source::PrivateMark))).chain(members).collect())
    }
}
