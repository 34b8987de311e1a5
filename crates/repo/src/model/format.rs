//! The versions of the stored format.

use attestory_store::Layout;

/// How a data set, a remote or a site is stored. Copies of either format exchange commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(into = "u64")]
#[non_exhaustive]
pub enum StoreFormat {
    /// By row. Version 0.1.0 reads and writes it.
    V1,
    /// By column.
    #[default]
    V2,
}

impl StoreFormat {
    pub(crate) fn of(layout: Layout) -> Self {
        if layout == Layout::Rows { Self::V1 } else { Self::V2 }
    }

    /// The layout of a data set or a remote.
    pub(crate) fn layout(self) -> Layout {
        if self == Self::V1 { Layout::Rows } else { Layout::Columns }
    }

    pub(crate) fn site_layout(self) -> Layout {
        if self == Self::V1 { Layout::Rows } else { Layout::WebColumns }
    }
}

impl From<StoreFormat> for u64 {
    fn from(format: StoreFormat) -> Self {
        format.layout().format()
    }
}
