//! Attestory's HTTP services.
//!
//! ```no_run
//! use attestory_server::Server;
//! use attestory_tlog::{DirectoryStore, Signer, witness::Witness};
//!
//! let log = Signer::generate("example.org/log")?.verifier();
//! let cosigner = Signer::generate("example.org/witness")?.into();
//! let witness = Witness::open(DirectoryStore::open("state"), cosigner, vec![log])?;
//! Server::bind("127.0.0.1:7380".parse()?)?.run_witness(witness);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod listen;
mod witness;

pub use listen::Server;
