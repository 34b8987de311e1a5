//! Attestory as a library. It never touches the terminal or the home folder, and reads the
//! environment only for the `AWS_*` settings of a bucket.
//!
//! A [`Repo`] makes changes, each in one atomic step. A [`View`] reads a data set or a site as it
//! was at one moment.
//!
//! ```
//! use attestory_repo::formats::{Input, ReadOptions};
//! use attestory_repo::tlog::Policy;
//! use attestory_repo::{Author, ImportOptions, InitOptions, Location, Proof, PublishOptions, Repo};
//!
//! # let folder = tempfile::tempdir()?;
//! let repo = Repo::init(&folder.path().join("trees"), InitOptions::default())?;
//! let csv = Input::from_reader("trees.csv", &b"id,height\noak,40\n"[..], &ReadOptions::default())?;
//! repo.import(&[csv], &ImportOptions::default(), &Author::named("A publisher"))?;
//!
//! let mut options = PublishOptions::default();
//! options.site = Some(Location::Folder(folder.path().join("site")));
//! repo.publish(&options)?;
//!
//! let view = repo.view()?;
//! let proof = view.prove("trees", "oak", None)?.to_json();
//! let proved = Proof::parse(&proof)?.verify(&Policy::of_log(view.key().clone()))?;
//! assert_eq!(proved.release.entry.semver.to_string(), "v1.0.0");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod align;
mod branch;
mod delta;
mod diff;
mod edit;
mod erase;
mod error;
mod export;
mod fields;
mod fsck;
mod gc;
mod history;
mod import;
mod lending;
mod listing;
mod location;
mod log;
mod merge;
mod pack_storage;
// Shared with the server alone, and no part of the stable interface.
#[doc(hidden)]
pub mod page;
mod progress;
mod proof;
mod records;
mod refs;
mod repair;
mod repo;
mod row_key;
mod site;
mod sync;
mod transfer;
mod underlay;
mod version;
mod view;
mod withheld;
mod witnesses;

pub use attestory_formats as formats;
pub use attestory_store::storage;
pub use attestory_tlog as tlog;
pub use attestory_tree as tree;
pub use delta::{BadLine, CommittedPush, Delta, Upload, Uploads};
pub use diff::{Change, Diff, FileChange, RecordChange, Stat, TypeChange};
pub use edit::{AddedFile, Author, Edited, Fate, Returned};
pub use erase::{OtherId, Subject, Withheld, WithholdOptions};
pub use error::{Error, Result};
pub use export::{ExportOptions, Exported};
pub use fields::{FieldChange, changed_fields, path_name};
pub use fsck::Checked;
pub use gc::{Collected, StoreSize};
pub use history::{Commit, CommitId, Event, Revision};
pub use import::{ImportOptions, Imported, ImportedType};
pub use location::Location;
pub use log::{LogLeaf, Release, log_keys};
pub use merge::{Choice, Conflict, ConflictKind, Conflicts, MergeOptions, Merged, Scope};
pub use progress::{Progress, Unit};
pub use proof::{Proof, Proved};
pub use repair::Repaired;
pub use repo::{InitOptions, Repo, new_collection_id};
pub use site::{Inspected, MAX_MESSAGE_BYTES, Plan, PublishOptions, Published};
pub use sync::{CloneOptions, Fetched, PullOptions, Pulled, PushOptions, Pushed};
pub use version::{Access, FileEntry, Record, TypeInfo, Version};
pub use view::View;
pub use withheld::Withholding;
pub use witnesses::cosign;
