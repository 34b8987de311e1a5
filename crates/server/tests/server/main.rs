//! The server, in this process and through HTTP alone. One test binary links once.

#![allow(clippy::unwrap_used)]

mod caller;
mod drafts;
mod hosting;
mod pages;
mod pushing;
mod reading;
mod secrecy;
#[path = "../../../repo/tests/repo/stored_bytes/mod.rs"]
mod stored_bytes;
