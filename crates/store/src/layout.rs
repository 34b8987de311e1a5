//! The ways in which a store can write its objects. Every way is read alike.

use crate::compression::Codec;

/// The version of the stored format that is written. Every earlier one is read too.
pub const FORMAT: u64 = 3;

/// How a store writes its objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Each column of a leaf is compressed apart, with zstd.
    #[default]
    Columns,
    /// Whole blocks are compressed with raw DEFLATE, so that a browser can read them.
    WebColumns,
}

impl Layout {
    pub(crate) const ALL: [Self; 2] = [Self::Columns, Self::WebColumns];

    /// A lookup that misses tries each layer's index, and on a site each try is a round trip.
    pub(crate) fn most_layers(self) -> usize {
        match self {
            Self::Columns => 8,
            Self::WebColumns => 3,
        }
    }

    pub(crate) fn codec(self) -> Codec {
        match self {
            Self::Columns => Codec::Zstd,
            Self::WebColumns => Codec::Deflate,
        }
    }
}
