//! Refusing a binary file that its library cannot read.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::{Error, Fault, Place, Result};

pub(super) fn unreadable(name: &Arc<str>, format: &str, error: impl std::fmt::Display) -> Error {
    let fault = Fault::new("format", format!("it cannot be read as {format}: {error}"));
    fault.hint("check that the file is whole, or save it as CSV").at(Place::new(name, 0)).into()
}

/// The libraries for binary formats panic on some damaged files.
pub(super) fn guarded<T>(name: &Arc<str>, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(unreadable(name, "a table", "it is damaged")))
}
