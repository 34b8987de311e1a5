//! The library, on storage in memory.

#![allow(clippy::unwrap_used)]

mod embedding;
mod fixture;
mod layers;
mod lying_sources;
mod maintenance;
mod merging;
mod proofs;
mod publishing;
mod round_trips;
mod simulation;
mod underlay;
