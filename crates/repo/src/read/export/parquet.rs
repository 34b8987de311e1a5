//! Writes a type as one Parquet file.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Arc;

use attestory_formats::ParquetLayout;

#[cfg(feature = "parquet")]
use super::{Exported, Layout};
use crate::model::{Error, Result};
use crate::table::Records;

impl Layout {
    pub(super) fn write_parquet(
        self: Arc<Self>,
        records: &Records,
        out: &mut dyn Write,
        mut count: impl FnMut(Exported),
    ) -> Result<()> {
        let (version, mut wide) = (self.version.clone(), BTreeSet::new());
        for found in records.scan(None, move |records, loaded| {
            let mut wide = BTreeSet::new();
            for (row, _) in loaded.records() {
                wide.extend(
                    version
                        .data(records.table(), row)?
                        .iter()
                        .flat_map(|data| ParquetLayout::wide_columns(data)),
                );
            }
            Ok(wide)
        }) {
            wide.extend(found?);
        }
        let parquet =
            Arc::new(ParquetLayout::new(&self.description, self.private_column.as_deref(), &wide));
        let encoder = parquet.clone();
        let parts = records.scan(None, move |records, loaded| {
            let (lines, counts) = self.encode(records, loaded)?;
            let rows = encoder.encode(&lines).map_err(Error::Output)?;
            Ok((Exported { nulls: rows.nulls, ..counts }, rows))
        });
        let rows =
            parts.map(|part| part.inspect(|(counts, _)| count(*counts)).map(|(_, rows)| rows));
        parquet.write(rows, out, Error::Output)
    }
}
