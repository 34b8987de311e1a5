//! Runs the library's work on a thread of its own, while the caller's watches for Ctrl-C and shows progress.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use attestory_repo::{Cancel, Error, ErrorKind, Progress, Result, Unit};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::errors::{exception, raise};

const POLL: Duration = Duration::from_millis(50);
/// Quick work shows no progress.
const QUIET: Duration = Duration::from_secs(1);
/// How long interrupted work is waited for.
const PATIENCE: Duration = Duration::from_secs(1);
const STACK_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Job {
    pub(crate) cancel: Cancel,
    pub(crate) progress: Arc<Stage>,
}

/// The current stage's name, how much of it is done, and its total.
#[derive(Default)]
pub(crate) struct Stage(Mutex<(String, u64, u64)>);

impl Progress for Stage {
    fn start(&self, stage: &str, total: u64, _: Unit) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (stage.into(), 0, total);
    }

    fn advance(&self, amount: u64) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).1 += amount;
    }
}

/// The interpreter's lock is released meanwhile. Work that is slow to stop after a signal, as it is while
/// it waits for a host, is left to stop by itself.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (job, started) = (Arc::new(Job::default()), Instant::now());
    let (own, (sender, results)) = (job.clone(), channel());
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread
        .spawn(move || sender.send(work(&own)))
        .map_err(|source| exception(py, &Error::Io { name: "a thread".into(), source }))?;
    let outcome = py.detach(move || {
        loop {
            match results.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return Ok(outcome.ok()),
            }
            let stage = job.progress.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let is_shown = started.elapsed() > QUIET && !stage.0.is_empty();
            let watch = |py: Python<'_>| {
                py.check_signals().and_then(|()| if is_shown { show(py, stage) } else { Ok(()) })
            };
            if let Err(interruption) = Python::attach(watch) {
                job.cancel.cancel();
                drop(results.recv_timeout(PATIENCE));
                return Err(interruption);
            }
        }
    });
    if started.elapsed() > QUIET {
        show(py, Default::default())?;
    }
    let fault =
        || raise(py, ErrorKind::Bug, "the library has a fault, which it has printed", json!({}));
    outcome?.ok_or_else(fault)?.map_err(|error| exception(py, &error))
}

fn show(py: Python<'_>, stage: (String, u64, u64)) -> PyResult<()> {
    py.import("attestory._progress")?.call_method1("show", stage).map(drop)
}

pub(crate) fn options<T: DeserializeOwned>(json: &str) -> Result<T> {
    let json: serde_json::Value = json.parse().unwrap_or_default();
    serde_path_to_error::deserialize(json)
        .map_err(|error| Error::BadArgument(format!("an argument is wrong: {error}")))
}
