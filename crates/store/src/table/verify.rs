//! Checks a leaf from elsewhere against its hash.

use attestory_tree::json::{Parser, Rules, View};
use attestory_tree::{Hash, record};

use crate::{Body, Columns, Error, Kind, Result, Row, Rows, Table};

/// Tells whether texts are canonical JSON.
#[derive(Default)]
pub(super) struct Canonical {
    parser: Parser,
    scratch: String,
}

impl Canonical {
    pub(super) fn is_data(&mut self, data: &str) -> bool {
        self.scratch.clear();
        let parsed = self.parser.parse(data, Rules::StoredData);
        parsed.map(|json| json.write_canonical(&mut self.scratch)).is_ok() && self.scratch == data
    }

    /// A cell is one value, one level down in its record's data.
    fn is_cell(&mut self, cell: &str) -> bool {
        let wrapped = ["[", cell, "]"].concat();
        self.scratch.clear();
        self.parser.parse(&wrapped, Rules::StoredData).is_ok_and(|json| {
            json.write_canonical(&mut self.scratch);
            matches!(json.view(), View::Array(items) if items.len() == 1) && self.scratch == wrapped
        })
    }
}

impl Table {
    /// `columns` is what `rows` were written out from, if they were. Each cell of those must be one
    /// whole value, or a scan would give other cells than the hashed rows have.
    pub(super) fn verify(&self, hash: &Hash, rows: &Rows, columns: Option<&Columns>) -> Result<()> {
        let mut canonical = Canonical::default();
        // A row is canonical if its cells are, so only those that are JSON text need parsing.
        let are_cells_sound =
            columns.is_none_or(|it| it.json_cells().all(|cell| canonical.is_cell(cell)));
        let heads = columns.map_or(rows, Columns::heads);
        let is_sound = |(row, head): (Row<'_>, Row<'_>)| match (row.read(), self.slug.is_some()) {
            (Body::Data(data), true) => {
                row.is_storable() && (!head.is_present() || canonical.is_data(data))
            }
            (Body::Stub(stub), true) => stub.size <= record::MAX_RECORD_BYTES as u64,
            (Body::Stub(stub), false) => row.id.parse() == Ok(stub.hash),
            _ => false,
        };
        let problem = if self.summary(rows).hash != *hash {
            "does not match its hash"
        } else if !rows.iter().is_sorted_by(|a, b| a.id < b.id) {
            "has keys out of order"
        } else if !are_cells_sound || !rows.iter().zip(heads.iter()).all(is_sound) {
            "has a row that is not in canonical form"
        } else {
            return Ok(());
        };
        Err(Error::damaged(Kind::Leaf.key(*hash), problem))
    }
}
