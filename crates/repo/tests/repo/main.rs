//! The library, on storage in memory.

#![allow(clippy::unwrap_used)]

mod fixture;
mod maintenance;
mod proofs;
mod publishing;
