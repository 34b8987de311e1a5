//! The ways in which a store can write its objects. Every way is read alike.

use crate::compression::Codec;

/// The newest version of the stored format.
pub const FORMAT: u64 = 2;

/// How a store writes its objects. It keeps its layout until it is [upgraded](crate::Store::upgrade).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Format 1, which version 0.1.0 can read and write: leaves by row, and no patches to records.
    Rows,
    /// Format 2: leaves by column, each compressed apart with zstd.
    #[default]
    Columns,
    /// Format 2 with raw DEFLATE in place of zstd, so that a browser can read it.
    WebColumns,
}

impl Layout {
    pub(crate) const ALL: [Self; 3] = [Self::Rows, Self::Columns, Self::WebColumns];

    /// The version of the format that it belongs to.
    pub fn format(self) -> u64 {
        match self {
            Self::Rows => 1,
            Self::Columns | Self::WebColumns => 2,
        }
    }

    pub(crate) fn codec(self) -> Codec {
        match self {
            Self::Rows | Self::Columns => Codec::Zstd,
            Self::WebColumns => Codec::Deflate,
        }
    }
}
