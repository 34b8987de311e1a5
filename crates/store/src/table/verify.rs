//! Checks a leaf from elsewhere against its hash.

use attestory_tree::json::{Parser, Rules, View};
use attestory_tree::{Hash, record};

use super::stored::Contents;
use crate::{Body, Error, Kind, Result, Row, Table};

/// Tells whether texts are canonical JSON.
#[derive(Default)]
pub(super) struct Canonical {
    parser: Parser,
    scratch: String,
    wrapped: String,
}

impl Canonical {
    pub(super) fn is_data(&mut self, data: &str) -> bool {
        self.scratch.clear();
        let parsed = self.parser.parse(data, Rules::StoredData);
        parsed.map(|json| json.write_canonical(&mut self.scratch)).is_ok() && self.scratch == data
    }

    /// A cell is one value, one level down in its record's data.
    fn is_cell(&mut self, cell: &str) -> bool {
        let wrapped = &mut self.wrapped;
        wrapped.clear();
        wrapped.extend(["[", cell, "]"]);
        self.scratch.clear();
        self.parser.parse(wrapped, Rules::StoredData).is_ok_and(|json| {
            json.write_canonical(&mut self.scratch);
            matches!(json.view(), View::Array(items) if items.len() == 1)
                && self.scratch == *wrapped
        })
    }
}

impl Table {
    /// Each cell must be one whole value, or a scan would give other cells than the hashed rows have.
    pub(super) fn verify(&self, hash: &Hash, contents: &Contents) -> Result<()> {
        let (mut canonical, rows) = (Canonical::default(), contents.row_writer());
        // A row is canonical if its cells are, so only those that are JSON text need parsing.
        let columns = contents.columns();
        let are_cells_sound =
            columns.is_none_or(|it| it.json_cells().all(|cell| canonical.is_cell(cell)));
        let is_sound = |head: Row<'_>| match (head.read(), self.slug.is_some()) {
            (Body::Absent, true) => columns.is_some(),
            (Body::Data(data), true) => head.is_storable() && canonical.is_data(data),
            (Body::Stub(stub), true) => stub.size <= record::MAX_RECORD_BYTES as u64,
            (Body::Stub(stub), false) => head.id.parse() == Ok(stub.hash),
            _ => false,
        };
        let summary = self.summary_if_storable(&rows);
        let problem = if summary.as_ref().is_ok_and(|it| it.hash != *hash) {
            "does not match its hash"
        } else if !rows.heads().iter().is_sorted_by(|a, b| a.id < b.id) {
            "has keys out of order"
        } else if summary.is_err() || !are_cells_sound || !rows.heads().iter().all(is_sound) {
            "has a row that is not in canonical form"
        } else {
            return Ok(());
        };
        Err(Error::damaged(Kind::Leaf.key(*hash), problem))
    }
}
