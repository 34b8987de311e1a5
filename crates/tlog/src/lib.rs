//! Tiled transparency logs, as the C2SP specifications define them.
//!
//! A [`Writer`] appends entries to a [`TileStore`] and signs checkpoints. A [`Reader`] takes its
//! tiles from any [`TileSource`] and trusts none of them: all it returns has been checked against
//! the tree head that it was opened with.
//!
//! ```
//! use attestory_tlog::{Keys, MemoryStore, Policy, Proof, Reader, Signer, Writer};
//!
//! let (store, signer) = (MemoryStore::new(), Signer::generate("example.org/log")?);
//! let mut writer = Writer::open(store.clone(), Keys::none())?;
//! writer.append_batch(["ash", "birch", "cedar"])?;
//! let checkpoint = writer.checkpoint(&signer)?;
//!
//! let policy = Policy::of_log(signer.verifier());
//! let reader = Reader::open_checkpoint(store, &policy, Keys::none())?;
//! assert_eq!(reader.find(&attestory_tlog::identity_key(b"birch"))?, [1]);
//!
//! // Anyone with the verifier key can check this offline.
//! let text = Proof::new(1, reader.inclusion(1)?, checkpoint).to_string();
//! assert_eq!(text.parse::<Proof>()?.verify(b"birch", &policy)?.head.size, 3);
//! # Ok::<(), attestory_tlog::Error>(())
//! ```

mod appender;
mod audit;
mod bundle;
mod checkpoint;
mod error;
mod key;
mod key_chain;
mod key_change;
mod manifest;
pub mod merkle;
mod ml_dsa;
mod note;
mod policy;
mod proof;
mod reader;
mod recovery;
mod search;
mod sidecar;
mod store;
mod text;
mod tile;
pub mod witness;
mod writer;

pub use appender::Appender;
pub use audit::{Audited, audit};
pub use bundle::MAX_ENTRY_BYTES;
pub use checkpoint::{Checkpoint, TreeHead};
pub use error::{Error, Result};
pub use key::{Cosigner, Signer, Verifier};
pub use key_chain::KeyChain;
pub use key_change::KeyChange;
pub use merkle::Hash;
pub use note::{Note, Signature};
pub use policy::{Policy, PolicyWitness, Verified};
pub use proof::Proof;
pub use reader::Reader;
pub use recovery::Quarantined;
pub use sidecar::{Keys, identity_key};
pub use store::{
    Compacted, DirectoryStore, File, Lock, MemoryStore, PackStore, TileSource, TileStore,
};
pub use tile::{Layout, Tile};
pub use writer::Writer;

pub use store::PackIndex;
