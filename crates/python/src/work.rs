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

/// The interpreter's lock is released meanwhile. After a signal, it waits for the work to stop.
pub(crate) fn run<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> PyResult<T> {
    let (job, started, mut interruption) = (Job::default(), Instant::now(), None);
    let show = |py: Python<'_>, stage| {
        py.import("attestory._progress")?.call_method1("show", stage).map(drop)
    };
    let outcome = py.detach(|| {
        std::thread::scope(|scope| {
            // The sender goes when the work ends, however it does.
            let ((sender, ended), job) = (channel::<()>(), &job);
            let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(
                scope,
                move || {
                    let _sender = sender;
                    work(job)
                },
            );
            while interruption.is_none()
                && ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout)
            {
                let stage = job.progress.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
                let is_shown = started.elapsed() > QUIET && !stage.0.is_empty();
                let watch = |py: Python<'_>| {
                    py.check_signals()
                        .and_then(|()| if is_shown { show(py, stage) } else { Ok(()) })
                };
                interruption = Python::attach(watch).err().inspect(|_| job.cancel.cancel());
            }
            worker.map(|worker| worker.join())
        })
    });
    if started.elapsed() > QUIET {
        show(py, (String::new(), 0, 0))?;
    }
    interruption.map_or(Ok(()), Err)?;
    match outcome {
        Ok(Ok(result)) => result.map_err(|error| exception(py, &error)),
        Ok(Err(_)) => Err(raise(
            py,
            ErrorKind::Bug,
            "the library has a fault, which it has printed",
            json!({}),
        )),
        Err(source) => Err(exception(py, &Error::Io { name: "a thread".into(), source })),
    }
}

pub(crate) fn options<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        let text = error.to_string();
        Error::BadArgument(format!(
            "an argument is wrong: {}",
            text.rsplit_once(" at line ").map_or(&*text, |it| it.0)
        ))
    })
}
