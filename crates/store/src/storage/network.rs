//! What the back ends that use the network share.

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

/// The innermost cause, which is the one that people can act on.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
