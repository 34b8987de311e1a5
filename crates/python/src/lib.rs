//! The native part of the Python package. Options come in as JSON, results go out as JSON or as
//! Arrow, and the package's Python gives them their types.

mod commit;
mod errors;
mod repo;
mod rows;
mod view;
mod wording;
mod work;

use std::ffi::OsString;

use attestory_repo::{ErrorKind, Location, Proof, Proved};
use attestory_tree::json::{Rules, parse};
use pyo3::prelude::*;
use serde_json::json;

/// Imports allocate on one thread and free on another, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command in this process, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| attestory_cli::run(arguments))
}

#[pyfunction]
fn verify(
    py: Python<'_>,
    proof: String,
    key: Option<String>,
    policy: Option<String>,
) -> PyResult<String> {
    let (proved, policy) = work::run(py, move |_| {
        let policy = view::policy(key, policy)?;
        Ok((Proof::parse(&proof).and_then(|it| it.verify(&policy)), policy))
    })?;
    let Proved { slug, id, record, release, checkpoint, keys, .. } = proved
        .map_err(|error| errors::raise(py, ErrorKind::Untrusted, &error.to_string(), json!({})))?;
    let record = record.and_then(|it| parse(&it, Rules::Stored).ok());
    Ok(json!({
        "type": slug, "id": id, "present": record.is_some(), "data": record.as_ref().map(|it| &it["data"]),
        "semver": release.entry.semver, "version": release.entry.version_hash, "as_of": release.date(),
        "origin": checkpoint.log.name(), "witnesses": checkpoint.witnesses,
        "notes": Vec::from_iter(policy.logs().iter().filter_map(|key| keys.note_since(key))),
    })
    .to_string())
}

/// Refuses what reads as another machine's address, before the package makes a path of it.
#[pyfunction]
fn check_is_no_address(py: Python<'_>, text: &str) -> PyResult<()> {
    Location::check_is_no_address(text).map_err(|error| errors::exception(py, &error))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    attestory_cli::show_waits();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(check_is_no_address, module)?)?;
    module.add_function(wrap_pyfunction!(verify, module)?)?;
    module.add_function(wrap_pyfunction!(rows::first_row, module)?)?;
    module.add_class::<repo::Repo>()?;
    module.add_class::<view::View>()?;
    module.add_class::<view::Revision>()?;
    module.add_class::<rows::Rows>()?;
    module.add_class::<rows::Parts>()
}
