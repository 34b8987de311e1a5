//! Shows what the library logs while it waits for a host or a lock.

use std::io::Write;

use log::{LevelFilter, Log, Metadata, Record};

use crate::output::escape;

struct Notes;

impl Log for Notes {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("attestory")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let line = format!("note: {}\n", escape(&record.args().to_string(), ""));
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    fn flush(&self) {}
}

/// Writes them to standard error from now on, unless the program has a logger already.
pub fn show() {
    if log::set_logger(&Notes).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}
