//! The library's errors as Python's exceptions, whose classes are in `attestory/_errors.py`.

use attestory_repo::{Error, ErrorKind, Verdict};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::wording::InPython;

/// `details` can have `hints`, and whatever else the exception's class takes.
pub(crate) fn raise(py: Python<'_>, kind: ErrorKind, message: &str, mut details: Value) -> PyErr {
    (details["kind"], details["message"]) = (json!(kind), json!(message));
    let made = py
        .import("attestory._errors")
        .and_then(|it| it.call_method1("from_json", (details.to_string(),)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

pub(crate) fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let mut details =
        json!({"hints": Vec::from_iter(error.remedies().iter().map(|it| it.worded(&InPython)))});
    if let Error::ChecksFailed { failed, .. } = error {
        details["checks"] = failed.iter().map(Verdict::to_json).collect();
    }
    raise(py, error.kind(), &error.to_string(), details)
}
