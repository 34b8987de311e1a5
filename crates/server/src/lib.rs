//! Attestory's HTTP services: the Underlay API with pages to browse, and a witness.
//!
//! ```no_run
//! use attestory_repo::Repo;
//! use attestory_server::{Host, ServeOptions, Server};
//!
//! let host = Host::of_data_set(Repo::open("airports".as_ref())?)?;
//! Server::bind("127.0.0.1:8080".parse()?)?.run_host(host, ServeOptions::default())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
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

pub use catalog::{Collection, Error, Root, Scope, Token};
pub use host::Host;
pub use listen::Server;
pub use service::ServeOptions;
