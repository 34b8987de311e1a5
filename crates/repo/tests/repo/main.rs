//! The library, on storage in memory.

#![allow(clippy::unwrap_used)]

mod archives;
mod columns;
mod dates;
mod desk;
mod embedding;
mod files;
mod fixture;
mod formats;
mod importing;
mod layers;
mod long_histories;
mod lying_sources;
mod maintenance;
mod merge_cases;
mod merging;
mod partial_imports;
mod partial_knowledge;
mod privacy;
mod proofs;
mod publishing;
mod releasing_each;
mod round_trips;
mod scanning;
mod setting_records;
mod shaping;
mod simulation;
mod stored_bytes;
mod underlay;
mod withholding;
