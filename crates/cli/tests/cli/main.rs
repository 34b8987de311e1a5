//! The real command, run in a clean folder and environment. One test binary links once.

#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod archives;
mod buckets;
mod damage;
mod downloads;
mod drift;
mod erasing;
mod erasure;
mod formats;
mod hosts;
mod import;
mod keys;
mod leaks;
mod main_job;
mod merging;
mod migration;
#[cfg(unix)]
mod mishaps;
mod misreads;
mod privacy;
mod querying;
mod reference;
mod repair;
mod reshaping;
mod schemas;
mod server;
mod services;
mod shaping;
mod sharing;
mod shell;
mod site_files;
mod site_page;
mod spellings;
mod stays_erased;
#[path = "../../../repo/tests/repo/stored_bytes/mod.rs"]
mod stored_bytes;
mod timeline;
mod tlog;
mod trust;
mod values;
mod ways_out;
mod witness;
mod workbooks;
mod writing;
