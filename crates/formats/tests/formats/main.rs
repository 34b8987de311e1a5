//! Files, read through the public interface. One test binary links once.

#![allow(clippy::unwrap_used)]

#[cfg(all(feature = "sqlite", feature = "xlsx"))]
mod containers;
mod documents;
mod inference;
mod layers;
#[cfg(feature = "parquet")]
mod parquet;
mod quoting;
mod spellings;
mod table;
#[cfg(feature = "xlsx")]
mod workbooks;
