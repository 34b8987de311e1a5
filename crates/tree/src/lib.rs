//! The Underlay v2 content format (§§2–10, and the log entry of §11.1), with no I/O.
//!
//! A set of records has exactly one tree, whatever order it was built in. The algorithms ask a
//! [`Nodes`] for the nodes they need and return the ones they make, so the caller decides where
//! and how nodes are kept.
//!
//! ```
//! use attestory_tree::{Change, MemoryNodes, Record, Tree, TreeKind, diff, path, update};
//!
//! let line = r#"{"type": "trees", "id": "oak", "data": {"height": 40.0}}"#;
//! let record = Record::parse(line)?;
//! assert_eq!(record.canonical(), r#"{"id":"oak","type":"trees","data":{"height":40}}"#);
//!
//! let mut nodes = MemoryNodes::default();
//! let built = update(&nodes, &Tree::EMPTY, [Change::Put(record.entry())])?;
//! nodes.extend(built.nodes);
//! assert_eq!(diff(&nodes, &Tree::EMPTY, &built.tree)?.len(), 1);
//!
//! // The path to a key proves that it is present, or that it is absent.
//! let proof = path(&nodes, &built.tree, "oak")?;
//! let found = attestory_tree::verify_path(TreeKind::Records, &built.tree, "oak", &proof)?;
//! assert_eq!(found, Some(record.entry()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod build;
mod cursor;
mod diff;
mod hash;
pub mod json;
mod log_entry;
mod node;
mod path;
pub mod record;
pub mod schema;
mod semver;
pub mod shape;
mod update;
mod verify;
mod version;

pub use build::{Builder, Built};
pub use cursor::{Cursor, MemoryNodes, Nodes, Step, Subtree};
pub use diff::{Difference, LeafDiff, LeafRun, diff};
pub use hash::{Hash, Hasher, ParseHashError, VersionHash};
pub use log_entry::LogEntry;
pub use node::{Child, Entry, Invalid, LeafEncoder, Node, TreeKind};
pub use path::{leaf_for, path, verify_path};
pub use record::Record;
pub use schema::Schema;
pub use semver::{Bump, ParseSemverError, Semver};
pub use update::{Change, update};
pub use verify::{verify_body_line, verify_tree};
pub use version::{AccessSet, InvalidVersion, PrivateSet, Root, Tree, TypeEntry};
