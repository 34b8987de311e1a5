//! A leaf's rows by column: in memory, and as they are stored. `docs/design.md` has the bytes.

mod body;
mod builder;
mod cells;
mod column;
mod compare;
mod encode;
mod fit;
mod id_pattern;
mod integers;
mod moment;
mod numbers;
mod part;
mod patch;
mod picks;
mod replace;
mod row_writer;
mod texts;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use attestory_tree::Hash;
use attestory_tree::json::{key_order, write_string};

pub use self::body::BodyRef;
pub use self::builder::ColumnsBuilder;
pub use self::column::Column;
pub(crate) use self::encode::Draft;
pub use self::fit::{MAX_INLINE_BYTES, fits_in_leaf};
pub use self::moment::{Moment, Spelling};
pub(crate) use self::patch::ColumnPatch;
pub use self::picks::Picks;
pub(crate) use self::row_writer::RowWriter;
use crate::Rows;

/// The most rows times columns. A leaf with more is stored by row.
const MAX_CELLS: usize = 32 << 20;
/// The most that a leaf's parts may hold, and that its rows may take when they are written out.
const MAX_LEAF_BYTES: usize = 288 << 20;

/// The columns that a reader wants. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Selection(Option<Arc<BTreeSet<String>>>);

impl Selection {
    /// Only the columns with these names.
    pub fn only(names: impl IntoIterator<Item = String>) -> Self {
        Self(Some(Arc::new(names.into_iter().collect())))
    }

    fn has(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(name))
    }
}

/// Rows in order of id, whose objects are split into a column for each member's name.
///
/// A row that is not an object, such as a stub, is kept whole and has no cells.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    /// Each row's id, and its body if it is whole.
    heads: Arc<Rows>,
    /// In canonical order. Each has a slot for every row.
    columns: Vec<Named>,
    /// These are worked out from `columns`, so code that changes the columns must build a new value.
    traits: OnceLock<Traits>,
}

/// What is found out once for all the rows, to spare each row a look at every column.
#[derive(Clone, Copy, Debug)]
struct Traits {
    /// The hash of the columns' names.
    names: Hash,
    may_reference_files: bool,
}

#[derive(Clone, Debug)]
struct Named {
    name: Arc<str>,
    column: Arc<Column>,
}

/// How a member starts in canonical JSON: `"name":`.
fn label(name: &str) -> String {
    let mut label = String::with_capacity(name.len() + 3);
    write_string(&mut label, name);
    label + ":"
}

impl Columns {
    fn new(heads: Arc<Rows>, columns: Vec<Named>) -> Self {
        Self { heads, columns, traits: OnceLock::new() }
    }

    #[inline]
    fn traits(&self) -> &Traits {
        self.traits.get_or_init(|| Traits {
            names: Hash::of(String::from_iter(self.names().map(label))),
            may_reference_files: self.column("$file").is_some()
                || self.columns.iter().any(|it| it.column.text.contains('$'))
                    && self.json_cells().any(|(_, json)| json.contains('$')),
        })
    }

    /// These rows, all kept whole.
    pub(crate) fn unsplit(rows: Arc<Rows>) -> Self {
        Self::new(rows, Vec::new())
    }

    /// Each row's id, with its body if it is whole. A row that is split has no body here.
    pub fn heads(&self) -> &Rows {
        &self.heads
    }

    /// The names of its columns, in canonical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|named| &*named.name)
    }

    /// The column of this name, if any row has a cell in it.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.find(name).ok().map(|at| &*self.columns[at].column)
    }

    /// Like [`column`](Self::column), for a reader that keeps it.
    pub fn shared_column(&self, name: &str) -> Option<Arc<Column>> {
        self.find(name).ok().map(|at| self.columns[at].column.clone())
    }

    /// The same rows without the columns that are not selected.
    pub(crate) fn select(mut self, selection: &Selection) -> Self {
        self.columns.retain(|named| selection.has(&named.name));
        Self::new(self.heads, self.columns)
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.columns.binary_search_by(|named| key_order(&named.name, name))
    }

    /// How much memory it takes.
    pub fn bytes(&self) -> usize {
        let columns = self.columns.iter().map(|named| named.name.len() + named.column.bytes());
        self.heads.bytes() + columns.sum::<usize>()
    }

    /// About how much memory its [`rows`](Self::rows) take.
    pub(crate) fn row_bytes(&self) -> usize {
        let columns = self.columns.iter().map(|it| it.column.written_bytes(it.name.len() + 3));
        self.heads.bytes() + 2 * self.heads.len() + columns.sum::<usize>()
    }

    /// A bound on [`row_bytes`](Self::row_bytes) that needs no look at any cell.
    pub(crate) fn most_row_bytes(&self) -> usize {
        let of_row = self.columns.iter().map(|it| it.name.len() + 6 + it.column.buffer_bytes());
        self.heads
            .bytes()
            .saturating_add((2 + of_row.sum::<usize>()).saturating_mul(self.heads.len()))
    }

    /// Whether its rows are small enough to write out. Shared text can make them far larger than it is.
    pub(crate) fn is_within_limit(row_bytes: usize) -> bool {
        row_bytes <= MAX_LEAF_BYTES
    }

    /// The cells that are stored as JSON text, which nothing has checked, each with its row's position.
    pub(crate) fn json_cells(&self) -> impl Iterator<Item = (usize, &str)> {
        self.columns.iter().filter(|it| !it.column.text.is_empty()).flat_map(
            |Named { column, .. }| {
                column.slots.iter().enumerate().filter_map(|(position, slot)| match slot {
                    column::Slot::Json(extent) => Some((position, &column.text[extent.range()])),
                    _ => None,
                })
            },
        )
    }

    /// All the rows, written out in a buffer of about so many bytes.
    pub(crate) fn rows(&self, bytes: usize) -> Rows {
        let (writer, mut rows) =
            (self.row_writer().for_many(), Rows::with_capacity(bytes + bytes / 4));
        rows.spans.reserve(self.heads.len());
        (0..self.heads.len()).for_each(|position| writer.push(position, &mut rows));
        rows
    }

    pub(crate) fn row_writer(&self) -> RowWriter<'_> {
        RowWriter::new(self)
    }
}
