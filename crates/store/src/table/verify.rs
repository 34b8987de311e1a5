//! Checks a leaf from elsewhere against its hash.

use attestory_tree::json::{Parser, Rules, View};
use attestory_tree::{Hash, record};

use crate::hash_cache::Identity;
use crate::{Body, Error, Kind, Leaf, Result, Row, Table};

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
    pub(super) fn verify(&self, hash: &Hash, leaf: &Leaf) -> Result<()> {
        let (mut canonical, rows, known) =
            (Canonical::default(), leaf.contents.row_writer(), self.inherited(leaf));
        let is_new = |position: usize| known.get(position).is_none_or(Option::is_none);
        // A row is canonical if its cells are, so only those that are JSON text need parsing.
        let columns = leaf.columns();
        let are_cells_sound = columns.is_none_or(|it| {
            it.json_cells().all(|(at, cell)| !is_new(at) || canonical.is_cell(cell))
        });
        let is_sound = |head: Row<'_>| match (head.read(), self.slug.is_some()) {
            (Body::Absent, true) => columns.is_some(),
            (Body::Data(data), true) => head.is_storable() && canonical.is_data(data),
            (Body::Stub(stub), true) => stub.size <= record::MAX_RECORD_BYTES as u64,
            (Body::Stub(stub), false) => head.id.parse() == Ok(stub.hash),
            _ => false,
        };
        let summary = self.summarise(&rows, &known);
        let problem = if summary.child.hash != *hash {
            "does not match its hash"
        } else if !rows.heads().iter().is_sorted_by(|a, b| a.id < b.id) {
            "has keys out of order"
        } else if summary.too_large.is_some()
            || !are_cells_sound
            || !rows.heads().iter().all(is_sound)
        {
            "has a row that is not in canonical form"
        } else {
            self.remember(&summary);
            return Ok(());
        };
        Err(Error::damaged(Kind::Leaf.key(*hash), problem))
    }

    /// By position, the identity of each row that a base has just so, if that base is held and its hashes are cached.
    fn inherited(&self, leaf: &Leaf) -> Vec<Option<Identity>> {
        let held_base = |hash: &Hash| {
            self.objects.held()?.contains(&Kind::Leaf.key(*hash)).ok()?.then_some(())?;
            let identities = self.recall(hash)?;
            Some((Leaf::load(&self.objects, hash).ok()?.contents.columns()?.clone(), identities))
        };
        let (Some(new), mut known) = (leaf.contents.columns(), Vec::new()) else {
            return Vec::new();
        };
        for (old, identities) in leaf.bases.iter().filter_map(held_base) {
            known.resize(new.heads().len(), None);
            old.pair_rows(0..old.heads().len(), new, 0..known.len(), |_, positions, is_same| {
                if let ([Some(from), Some(to)], true) = (positions, is_same) {
                    known[to] = identities.get(from).copied();
                }
            });
        }
        known
    }
}
