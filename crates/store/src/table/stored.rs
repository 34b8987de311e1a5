//! The two forms of a stored leaf, by row and by column. Either can be a patch to either.

use std::sync::Arc;

use attestory_tree::Hash;

use super::row_patch::{self, RowPatch};
use crate::block::Block;
use crate::columns::{ColumnPatch, Draft, RowWriter};
use crate::compression::Codec;
use crate::{Columns, Error, Key, Layout, Result, Rows, Selection, Stub};

/// A smaller leaf is compressed whole, since its columns are too short to gain by being apart.
const MIN_BYTES_TO_COMPRESS_APART: usize = 8 << 10;

/// A leaf's rows, in the form in which they were read.
#[derive(Clone, Debug)]
pub(super) enum Contents {
    Rows(Arc<Rows>),
    Columns(Arc<Columns>),
}

impl Default for Contents {
    fn default() -> Self {
        Self::Rows(Arc::default())
    }
}

impl Contents {
    /// How much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Rows(rows) => rows.bytes(),
            Self::Columns(columns) => columns.bytes(),
        }
    }

    pub(super) fn columns(&self) -> Option<&Arc<Columns>> {
        if let Self::Columns(columns) = self { Some(columns) } else { None }
    }

    /// Its rows by column if they are a table, and otherwise all whole.
    pub(super) fn to_columns(&self) -> Arc<Columns> {
        match self {
            Self::Rows(rows) => Columns::split(rows.clone()).into(),
            Self::Columns(columns) => columns.clone(),
        }
    }

    /// A writer of all its rows.
    pub(super) fn row_writer(&self) -> RowWriter<'_> {
        match self {
            Self::Rows(rows) => RowWriter::of_rows(rows),
            Self::Columns(columns) => columns.row_writer().for_many(),
        }
    }

    pub(super) fn into_rows(self) -> Option<Arc<Rows>> {
        match self {
            Self::Rows(rows) => Some(rows),
            Self::Columns(columns) => {
                let bytes = columns.row_bytes();
                Columns::is_within_limit(bytes).then(|| columns.rows(bytes).into())
            }
        }
    }

    fn join_columns(leaves: Vec<Self>, selection: &Selection) -> Option<Columns> {
        let split = |leaf| match leaf {
            Self::Rows(rows) => Columns::of(&rows, selection),
            Self::Columns(columns) => Some(Arc::unwrap_or_clone(columns)),
        };
        Columns::join(leaves.into_iter().map(split).collect::<Option<_>>()?)
    }
}

/// A stored leaf, parsed as far as its steps.
pub(super) enum Stored<'a> {
    ByRow(RowPatch<'a>),
    ByColumn(ColumnPatch<'a>),
}

pub(super) fn malformed(key: Key) -> Error {
    Error::damaged(key, "is malformed")
}

impl<'a> Stored<'a> {
    pub(super) fn parse(key: Key, bytes: &'a [u8]) -> Result<Self> {
        let stored = match ColumnPatch::is_one(bytes) {
            true => ColumnPatch::parse(bytes).map(Self::ByColumn),
            false => RowPatch::parse(bytes).map(Self::ByRow),
        };
        stored.ok_or_else(|| malformed(key))
    }

    pub(super) fn bases(&self) -> &[Hash] {
        match self {
            Self::ByRow(patch) => &patch.bases,
            Self::ByColumn(patch) => &patch.bases,
        }
    }

    /// The stubs that it inserts.
    pub(super) fn stubs(&self) -> Option<Vec<Stub>> {
        match self {
            Self::ByRow(patch) => Some(patch.stubs().collect()),
            Self::ByColumn(patch) => patch.stubs(),
        }
    }

    /// The positions, among the leaf's rows, of those that it holds in whole or in part.
    pub(super) fn written(&self) -> Option<Vec<usize>> {
        match self {
            Self::ByRow(patch) => Some(patch.written().collect()),
            Self::ByColumn(patch) => patch.written(),
        }
    }

    /// The columns that its bases must have for it to give the selected ones.
    pub(super) fn needs(&self, selection: &Selection) -> Selection {
        match self {
            Self::ByRow(_) => Selection::default(),
            Self::ByColumn(_) => selection.clone(),
        }
    }

    /// The leaf's rows, from those of its bases.
    pub(super) fn apply(&self, bases: Vec<Contents>, selection: &Selection) -> Option<Contents> {
        match self {
            Self::ByRow(patch) => {
                let mut rows = Rows::default();
                for base in bases {
                    rows.append(Arc::unwrap_or_clone(base.into_rows()?))?;
                }
                patch.apply(&mut rows)?;
                Some(Contents::Rows(rows.into()))
            }
            Self::ByColumn(patch) => patch
                .apply(Contents::join_columns(bases, selection)?, selection)
                .map(|columns| Contents::Columns(columns.into())),
        }
    }

    /// Whether a store with this layout might have written it as these blocks.
    pub(super) fn suits(&self, layout: Layout, blocks: &[Block]) -> bool {
        let has_form = match (self, layout) {
            (Self::ByColumn(patch), Layout::WebColumns) => !patch.has_compressed_parts(),
            (Self::ByColumn(_), Layout::Columns) => true,
            // These rows may be a table that an older format stored by row.
            (Self::ByRow(_), _) => false,
        };
        has_form && blocks.iter().all(|it| [Codec::None, layout.codec()].contains(&it.codec()))
    }
}

/// A leaf to build a patch on.
pub(super) struct Base {
    pub(super) hash: Hash,
    pub(super) contents: Contents,
}

/// A leaf that has been encoded, and not yet compressed.
pub(super) struct Encoded {
    bases: Vec<Hash>,
    form: Form,
    /// About how large it would be in full.
    full_bytes: usize,
}

enum Form {
    ByRow(Vec<u8>),
    ByColumn(Draft),
}

impl Encoded {
    /// Encodes `rows` by column if they are a table. With no bases, it is in full.
    /// The rows that `are_kept` are known to be the same in the bases.
    pub(super) fn new(rows: &Columns, are_kept: &[bool], bases: &[Base]) -> Self {
        let by_column = || {
            if bases.is_empty() {
                return Draft::full(rows).map(|draft| (draft.bytes(), Form::ByColumn(draft)));
            }
            let contents = bases.iter().map(|base| base.contents.clone()).collect();
            let old = Contents::join_columns(contents, &Selection::default())?;
            let draft = Draft::patch(rows, are_kept, &old)?;
            Some((
                old.draft_bytes() * rows.heads().len() / old.heads().len(),
                Form::ByColumn(draft),
            ))
        };
        let by_row = || {
            let rows = &rows.rows(rows.row_bytes());
            // A base has been read, so it is within the limit.
            let old = Vec::from_iter(
                bases.iter().map(|it| it.contents.clone().into_rows().unwrap_or_default()),
            );
            let bases =
                Vec::from_iter(bases.iter().zip(&old).map(|(base, rows)| (base.hash, &**rows)));
            (rows.text.len(), Form::ByRow(row_patch::encode(rows, &bases)))
        };
        let (full_bytes, form) = by_column().unwrap_or_else(by_row);
        Self { bases: bases.iter().map(|base| base.hash).collect(), form, full_bytes }
    }

    /// A full leaf that is stored by column, without its compression.
    pub(super) fn of_stored(stored: &Stored<'_>) -> Option<Self> {
        let Stored::ByColumn(patch) = stored else { return None };
        let draft = patch.to_draft()?;
        Some(Self { bases: Vec::new(), full_bytes: draft.bytes(), form: Form::ByColumn(draft) })
    }

    /// About how large it is, without the hashes of its bases.
    pub(super) fn bytes(&self) -> usize {
        match &self.form {
            Form::ByRow(bytes) => bytes.len() - size_of_val(&self.bases[..]),
            Form::ByColumn(draft) => draft.bytes(),
        }
    }

    /// Its size relative to the full leaf's, on a scale where the full leaf is `whole`.
    pub(super) fn share(&self, whole: usize) -> usize {
        whole * (self.bytes() + size_of_val(&self.bases[..])) / self.full_bytes.max(1)
    }

    /// Its bytes, and how its blocks are to be compressed.
    pub(super) fn finish(self, layout: Layout) -> (Vec<u8>, Codec) {
        match self.form {
            Form::ByColumn(draft)
                if layout == Layout::Columns && draft.bytes() >= MIN_BYTES_TO_COMPRESS_APART =>
            {
                (draft.to_compressed(&self.bases), Codec::None)
            }
            Form::ByColumn(draft) => (draft.to_plain(&self.bases), layout.codec()),
            Form::ByRow(bytes) => (bytes, layout.codec()),
        }
    }
}
