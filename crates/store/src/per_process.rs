//! A value that each process makes for itself, since threads do not survive a fork.

use std::sync::OnceLock;

/// A chain with a link for each process among this one's ancestors that made the value.
pub(crate) struct PerProcess<T>(OnceLock<Box<Link<T>>>);

struct Link<T> {
    process: u32,
    value: OnceLock<T>,
    next: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let process = std::process::id();
        let link = self
            .0
            .get_or_init(|| Link { process, value: OnceLock::new(), next: Self::new() }.into());
        if link.process == process {
            link.value.get_or_init(make)
        } else {
            link.next.get_or_init(make)
        }
    }
}
