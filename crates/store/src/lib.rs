//! Attestory's store. The hashes are Underlay's, and the bytes are its own.
//!
//! Objects go into immutable segments. One small state file names the segments and whatever the
//! caller keeps there, and replacing it by compare-and-swap is the only commit point, so readers
//! take no lock. A [`Table`] is an Underlay tree whose leaves are kept by column, in full or as
//! patches to earlier leaves.
//!
//! This crate is internal to Attestory, and can change in any release. Programs use `attestory-repo`.
//!
//! ```
//! use attestory_store::{Row, Store, Table, storage::Memory};
//! use attestory_tree::Tree;
//!
//! // This store keeps one tree in its state.
//! let store = Store::<Tree>::new(Memory::default());
//! let transaction = store.begin(&store.snapshot_or(Tree::EMPTY)?);
//! let staging = transaction.staging();
//! let mut writer = Table::records(staging.objects(), "trees", Tree::EMPTY).writer(staging)?;
//! writer.apply(Row::new("oak", r#"{"height":40}"#))?;
//! let tree = writer.finish()?;
//! transaction.commit(|kept| {
//!     *kept = tree;
//!     Ok::<_, attestory_store::Error>(())
//! })?;
//!
//! let snapshot = store.snapshot_or(Tree::EMPTY)?;
//! let table = Table::records(snapshot.objects(), "trees", *snapshot.refs());
//! assert_eq!(table.get("oak")?.as_deref(), Some(r#"{"height":40}"#));
//! # Ok::<(), attestory_store::Error>(())
//! ```

mod block;
mod cancel;
mod columns;
mod compression;
mod error;
mod hash_cache;
mod index;
mod layer;
mod layer_reader;
mod layers;
mod layout;
mod legacy;
mod loose;
mod marks;
mod merge;
mod objects;
mod parcel;
mod per_process;
pub mod pipeline;
mod read_ahead;
mod record_patch;
mod rows;
mod salvage;
mod splice;
mod staging;
mod state;
pub mod storage;
mod store;
mod table;
mod transaction;
mod upgrade;
mod wire;

pub use block::{Key, Kind};
pub use cancel::Cancel;
pub use error::{Error, Result};
pub use layout::{FORMAT, Layout};
pub use objects::Objects;
pub use rows::{Body, Row, Rows, Stub};
pub use staging::Staging;
pub use store::{Snapshot, Store};
pub use table::{Changed, Edits, Leaf, Table, TableWriter};
pub use transaction::Transaction;

pub use columns::{
    BodyRef, Column, Columns, ColumnsBuilder, MAX_INLINE_BYTES, Moment, Picks, Selection, Spelling,
    fits_in_leaf,
};
pub use marks::Marks;
pub use parcel::Parcel;
pub use salvage::Salvage;
pub use table::{AddedLeaf, Detail};

/// 32 bytes from the operating system's random source.
pub fn random_hash() -> Result<attestory_tree::Hash> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Error::io("the random source")(error.into()))?;
    Ok(attestory_tree::Hash(bytes))
}
