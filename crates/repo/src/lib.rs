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

pub use attestory_store::Cancel;
pub use front::{Repo, internal};
pub use maintain::{
    Collected, Repaired, Status, StoreSize, Subject, UpgradeOptions, Upgraded, Withheld,
    WithholdOptions, upgrade,
};
pub use model::{
    Access, AsOf, Change, Check, Commit, CommitId, Error, ErrorKind, Fate, FieldChange, LogLeaf,
    Offence, Progress, Question, Release, Result, Retraction, Returned, Stat, Unit, Verdict,
    Withholding, changed_fields,
};
pub use publish::{Inspected, KeyOptions, KeysChanged, Plan, PublishOptions, Published};
pub use read::{
    Candidate, CheckRunner, Checked, Diff, Difference, Event, ExportOptions, Exported, FileChange,
    FileEntry, Location, Proof, Proved, Record, RecordChange, Revision, SeenSite, SiteMemory,
    TypeChange, TypeInfo, Version, View,
};
#[cfg(feature = "parquet")]
pub use read::{Partition, Scan, ScanOptions, Scanned};
pub use sync::{CloneOptions, Fetched, PullOptions, Pulled, PushOptions, Pushed, Retracted};
pub use write::{
    AddedFile, Archive, ArchiveOptions, Author, Choice, Conflict, ConflictKind, Conflicts, Edited,
    Editor, ImportOptions, Imported, ImportedArchive, ImportedSnapshot, ImportedType, InitOptions,
    MergeOptions, Merged, OtherId, Outcome, RecordEdit, Scope, open_source,
};

/// What to try after an error, as data that a program can put in its own words.
pub mod advice {
    pub use attestory_formats::advice::{Advice, Neutral, Part, Setting, Step, Wording};
}

/// The sources that an import reads, how it reads them, and why it refuses a row.
pub mod formats {
    pub use attestory_formats::{
        ColumnMap, CsvWarnings, DateOrder, Decimal, Description, Error, Fault, Format, Input, Key,
        Place, Problem, Problems, Quoting, ReadOptions, Rule, Shape, Shaping,
    };

    /// The two Arrow crates whose types scans give and imports take.
    #[cfg(feature = "parquet")]
    pub mod arrow {
        pub use attestory_formats::arrow::{
            RecordBatch, RecordBatchReader, Schema, SchemaRef, array, types,
        };
    }
}

/// Where a data set, a remote or a site keeps its files, for a program that has storage of its own.
pub mod storage {
    pub use attestory_store::storage::{Error, Fetched, Folder, Memory, Result, Storage, Tagged};
}

/// The keys and policies that this library takes and gives. The crate `attestory-tlog` has the rest.
pub mod tlog {
    pub use attestory_tlog::{KeyChain, Policy, Signer, Verifier};
}

/// The hashes and schemas that this library takes and gives. The crate `attestory-tree` has the rest.
pub mod tree {
    pub use attestory_tree::{Hash, LogEntry, Root, Schema, Semver, Tree, VersionHash};
}
