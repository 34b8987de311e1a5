//! What the back ends that use the network share.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The longest that a wait goes on with no warning.
const SILENCE: Duration = Duration::from_secs(10);

/// Makes `ring` the process's provider of TLS, unless the program has chosen another.
#[allow(
    deprecated,
    reason = "`ring` has no post-quantum key exchange, but it builds minutes sooner"
)]
pub(super) fn choose_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Runs work that blocks on a Tokio runtime. Within another runtime that would panic, so there it
/// gets a thread of its own.
pub(super) fn outside_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if tokio::runtime::Handle::try_current().is_err() {
        return work();
    }
    let joined = std::thread::scope(|scope| scope.spawn(work).join());
    joined.unwrap_or_else(|payload| std::panic::resume_unwind(payload))
}

/// Runs a request [outside any runtime](outside_runtime), and logs warnings while it takes long.
pub(super) fn wait_for<T: Send>(place: &str, request: impl FnOnce() -> T + Send) -> T {
    let ((running, ended), started) = (mpsc::channel::<()>(), Instant::now());
    let watch = move || {
        while ended.recv_timeout(SILENCE) == Err(RecvTimeoutError::Timeout) {
            warn_of_wait(place, started);
        }
    };
    std::thread::scope(|scope| {
        // The request matters more than the warning, so it goes ahead if no thread can be had.
        let (_watcher, _running) =
            (std::thread::Builder::new().spawn_scoped(scope, watch), running);
        outside_runtime(request)
    })
}

/// Requests that wait at the same time get one warning between them.
fn warn_of_wait(place: &str, started: Instant) {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if last.is_none_or(|it| it.elapsed() > SILENCE / 2) {
        *last = Some(Instant::now());
        log::warn!("still waiting for {place}, after {} seconds", started.elapsed().as_secs());
    }
}

/// The innermost cause, which is the one that people can act on.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
