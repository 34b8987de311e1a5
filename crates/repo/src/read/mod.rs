//! Reading a data set or a site: views, revisions, diffs, history, exports and proofs.

mod check;
mod citation;
mod data_set;
mod diff;
mod export;
mod history;
mod integer_ids;
mod lazy_withholdings;
mod listing;
mod location;
mod log;
mod pack_storage;
mod peer;
mod privacy;
mod proof;
mod references;
mod scan;
mod site;
#[cfg(feature = "http")]
mod token;
mod trust;
mod verdicts;
mod version;
mod view;
#[cfg(feature = "http")]
mod web_pack;

pub use self::check::Checked;
pub(crate) use self::check::Checker;
pub(crate) use self::data_set::{DataSet, FOLDER, KEY_FILE};
pub use self::diff::{Diff, Difference, FileChange, RecordChange, TypeChange};
pub use self::export::{ExportOptions, Exported};
pub use self::history::{Event, Placed, Revision, TypeHistory, TypeStep};
pub(crate) use self::lazy_withholdings::LazyWithholdings;
pub use self::location::Location;
pub(crate) use self::log::{
    BUNDLE_LEAVES, Log, Tiles, check_leaves, head_of, leaf_hashes, leaf_key,
};
pub(crate) use self::peer::{Peer, storage_at};
pub use self::proof::{Proof, Proved};
pub(crate) use self::references::REFERENCES;
pub use self::scan::CellRows;
#[cfg(feature = "parquet")]
pub use self::scan::{Partition, Scan, ScanOptions, Scanned};
pub(crate) use self::site::{CHECKPOINT, is_stale, read_checkpoint, site_snapshot};
pub use self::verdicts::{Candidate, CheckRunner};
pub(crate) use self::version::load_schema;
pub use self::version::{FileEntry, Record, TypeInfo, Version};
pub use self::view::View;

pub use self::trust::{SeenSite, SiteMemory};

#[cfg(feature = "http")]
pub(crate) use self::token::web_host;
