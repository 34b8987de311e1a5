//! Attestory as a library. It never touches the terminal, and reads the environment only for the
//! `AWS_*` settings of a bucket and the `ATTESTORY_TOKEN` of a server. It reports long waits as
//! warnings of the `log` crate. For a bucket it also reads the profiles in `~/.aws`, and the import
//! of a history from git runs `git`.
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

// Each layer uses only those before it.
mod model;

mod table;

mod read;

mod write;

mod publish;

mod sync;

mod maintain;

mod front;

pub use attestory_formats as formats;
pub use attestory_formats::advice;
pub use attestory_store::{Cancel, storage};
pub use attestory_tlog as tlog;
pub use attestory_tree as tree;

pub use front::Repo;
#[doc(hidden)]
pub use front::{hosting, page};
pub use maintain::{
    Collected, OtherId, Repaired, StoreSize, Subject, UpgradeOptions, Upgraded, Withheld,
    WithholdOptions, upgrade,
};
pub use model::{
    Access, AsOf, Change, Check, Commit, CommitId, Error, ErrorKind, Fate, FieldChange, LogLeaf,
    Offence, Progress, Release, Result, Returned, Stat, StoreFormat, Unit, Verdict, Withholding,
    changed_fields, log_keys, path_name,
};
pub use publish::{
    Inspected, KeyOptions, KeysChanged, MAX_MESSAGE_BYTES, Plan, PublishOptions, Published, cosign,
};
pub use read::{
    Candidate, CheckRunner, Checked, Diff, Event, ExportOptions, Exported, FileChange, FileEntry,
    Location, Proof, Proved, Record, RecordChange, Revision, TypeChange, TypeInfo, Version, View,
};
#[cfg(feature = "parquet")]
pub use read::{Partition, Scan, ScanOptions, Scanned};
pub use sync::{CloneOptions, Fetched, PullOptions, Pulled, PushOptions, Pushed};
pub use write::{
    AddedFile, Archive, ArchiveOptions, Author, BadLine, Choice, Conflict, ConflictKind, Conflicts,
    Delta, Edited, ImportOptions, Imported, ImportedArchive, ImportedSnapshot, ImportedType,
    InitOptions, MergeOptions, Merged, Outcome, Scope, Upload, Uploads, new_collection_id,
    open_source,
};

// These serve Attestory's other crates, and are no part of the stable interface.
#[doc(hidden)]
pub use {
    model::now,
    read::{CellRows, Difference, TypeStep},
    write::{CommittedPush, Editor, RecordEdit},
};
