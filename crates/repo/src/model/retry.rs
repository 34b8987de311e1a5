//! Starting again after losing a race with another writer.

use super::error::{Error, Result};

/// Runs `attempt` again whenever another writer gets in first.
pub(crate) fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut results = std::iter::repeat_with(&mut attempt).take(100);
    results.find(|result| !result.as_ref().is_err_and(Error::is_race)).unwrap_or_else(attempt)
}
