//! The public methods that reach across layers. Each is one call to the layer that does the work.

pub mod internal;
mod repo;
mod view;

pub use self::repo::Repo;
