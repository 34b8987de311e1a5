//! The library, on storage in memory.

#![allow(clippy::unwrap_used)]

mod fixture;
mod independent_client;
mod maintenance;
mod proofs;
mod publishing;
