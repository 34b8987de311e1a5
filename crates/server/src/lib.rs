//! Attestory's HTTP services: the Underlay API with pages to browse, and a witness.
//!
//! This crate is internal to Attestory, and can change in any release. Programs use `attestory-repo`.
//!
//! ```
//! use attestory_repo::{Location, tlog::Signer};
//! use attestory_server::{Host, Root, Scope, ServeOptions, Server};
//!
//! # let folder = tempfile::tempdir()?;
//! let root = Root::open(&Location::Folder(folder.path().into()))?;
//! let signer = Signer::generate("data.example.org")?;
//! root.create_collection("city/trees", true, &signer)?;
//! let (_, secret) = root.create_token("city/trees", Scope::Write, "Survey team")?;
//!
//! let (host, server) = (Host::of_root(root, vec![signer])?, Server::bind("127.0.0.1:0".parse()?)?);
//! println!("Push to http://{}/api/collections/city/trees with {secret}", server.address());
//! std::thread::spawn(|| server.run_host(host, ServeOptions::default()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod browsers;
mod budget;
mod call;
mod catalog;
mod documents;
mod fresh;
mod host;
mod listen;
mod metrics;
mod openapi;
mod pages;
mod pushes;
mod rate;
mod reply;
mod routes;
mod service;
mod stream;
mod witness;
mod workers;

pub use catalog::{Collection, Error, Root, Scope, Token};
pub use host::Host;
pub use listen::Server;
pub use service::ServeOptions;
