//! SQL over any version of a data set or a site, edits in place, and checks on releases. It is the
//! part of the library `attestory-repo` that needs SQLite's engine.
//!
//! The engine is SQLite. Each table is a virtual one over the library's scans, so nothing is loaded
//! first. An edit goes through the library's [`Editor`](attestory_repo::Editor), and so obeys every
//! rule of an import.
//!
//! ```
//! use attestory_repo::formats::{Input, ReadOptions};
//! use attestory_repo::{Author, ImportOptions, InitOptions, Repo};
//! use attestory_sql::{ArrowResults, ExecuteOptions, execute, query};
//!
//! # let folder = tempfile::tempdir()?;
//! let (repo, author) = (Repo::init(folder.path(), InitOptions::default())?, Author::named("A publisher"));
//! let csv = Input::from_reader("trees.csv", &b"id,height\nash,30\noak,40\n"[..], &ReadOptions::default())?;
//! repo.import(&[csv], &ImportOptions::default(), &author)?;
//!
//! let edit = "update trees set height = 41 where id = 'oak'";
//! execute(&repo, edit, &ExecuteOptions::default(), &author, &mut ArrowResults::default())?;
//!
//! let mut changes = ArrowResults::default();
//! query(&repo.view()?, "HEAD", r#"select _id, new_height from "trees@HEAD~..HEAD""#, &mut changes)?;
//! assert_eq!(changes.batches().next().unwrap()?.num_rows(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrow_results;
mod checks;
mod engine;
mod names;
mod row;
mod script;
mod spool;
mod statements;
mod tables;

pub use arrow_results::ArrowResults;
pub use checks::Checks;
pub use row::{NoUnmarkedPrivate, Parameters, Results, Row, Value};
pub use script::{
    ExecuteOptions, MAX_SCRIPT_BYTES, Ran, execute, query, query_at, query_with, set,
};
pub use statements::is_complete;

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
