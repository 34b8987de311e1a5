//! SQL through its public interface.

#![allow(clippy::unwrap_used)]

mod checks;
mod desk;
mod edits;
mod model;
mod queries;
mod reading_less;
mod timeline;
