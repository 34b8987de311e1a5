//! The HHS v3 causal DAG, with no I/O: an append-only graph of content-addressed entries.
//!
//! ```
//! use attestory_dag::{Algorithm, Dag, Literal, Meta, Position};
//!
//! let mut dag = Dag::new(Algorithm::Sha256);
//! let mut append = |text: &str, position: Position| {
//!     dag.append(Literal::String(text.into()), &position, Meta::new())
//! };
//! let start = append("start", Position::new())?;
//! let left = append("left", [start].into())?;
//! let right = append("right", [start].into())?;
//!
//! assert_eq!(dag.frontier(), [left, right].into());
//! assert_eq!(dag.fork(&[left].into(), &[right].into())?.common_frontier, [start].into());
//! # Ok::<(), attestory_dag::Error>(())
//! ```
//!
//! # Cost
//!
//! The index splits the graph into at most 64 chains, each totally ordered, and keeps for every
//! entry its newest ancestor in each chain: at most 256 bytes an entry. While a position's history
//! fits in those chains, queries on it take a few binary searches for each pair of chains, however
//! long the history. On wider graphs a query walks back only as far as its positions differ.

mod chains;
mod dag;
mod entry;
mod graph;
mod hash;
mod literal;
mod meta;

pub use dag::{Dag, Error, Fork};
pub use entry::{Entry, Header, Position};
pub use hash::{Algorithm, B64Hash, ParseError};
pub use literal::{Literal, Number};
pub use meta::{Filter, Meta};
