//! The library, on storage in memory.

#![allow(clippy::unwrap_used)]

mod desk;
mod embedding;
mod files;
mod fixture;
mod formats;
mod importing;
mod layers;
mod lying_sources;
mod maintenance;
mod merge_cases;
mod merging;
mod privacy;
mod proofs;
mod publishing;
mod round_trips;
mod scanning;
mod simulation;
mod stored_bytes;
mod underlay;
mod withholding;
