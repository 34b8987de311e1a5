//! Storage that fails in every way that a disk or a bucket can.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use attestory_store::storage::{Error, Fetched, Memory, Result, Storage, Tagged};
use fastrand::Rng;

use crate::stored_bytes::decoded;

thread_local! {
    /// How many faults have struck in the simulation that runs on this thread.
    pub(super) static STRUCK: Cell<u64> = const { Cell::new(0) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    Refused,
    /// Half of the bytes are left behind.
    Torn,
    /// It takes effect, until the power is cut.
    Unsynced,
    /// It takes effect, and reports failure all the same.
    ReplyLost,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    pub(super) failure: Failure,
    /// How many calls succeed first.
    pub(super) after: u32,
    pub(super) counts_reads: bool,
    /// Whether the power goes with it, so that no later call has any effect.
    pub(super) cuts_power: bool,
}

impl Fault {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let failures = [Failure::Refused, Failure::Torn, Failure::Unsynced, Failure::ReplyLost];
        let counts_reads = rng.u8(..4) == 0;
        let most = 1 << rng.u32(1..if counts_reads { 9 } else { 5 });
        Self {
            failure: failures[rng.usize(..4)],
            after: rng.u32(..most),
            counts_reads,
            cuts_power: rng.bool(),
        }
    }
}

/// What is in store for all the disks during one command.
#[derive(Default)]
pub(super) struct Weather {
    pub(super) fault: Option<Fault>,
    pub(super) has_struck: bool,
    /// Files as they were before writes that have not been synced.
    unsynced: Vec<(Memory, String, Option<Vec<u8>>)>,
}

impl Weather {
    fn next(&mut self, is_read: bool) -> Option<Failure> {
        let fault = self.fault.as_mut()?;
        if self.has_struck {
            return fault.cuts_power.then_some(Failure::Refused);
        }
        if fault.counts_reads || !is_read {
            self.has_struck = fault.after == 0;
            fault.after = fault.after.saturating_sub(1);
        }
        self.has_struck.then_some(fault.failure)
    }

    /// Ends the command, and says whether the fault struck.
    pub(super) fn clear(&mut self) -> bool {
        let Self { fault, has_struck, unsynced } = std::mem::take(self);
        for (memory, path, old) in
            unsynced.into_iter().filter(|_| fault.is_some_and(|it| it.cuts_power))
        {
            memory.files().remove(&path);
            memory.files().extend(old.map(|bytes| (path, bytes)));
        }
        STRUCK.set(STRUCK.get() + u64::from(has_struck));
        has_struck
    }
}

#[derive(Clone)]
pub(super) struct Disk {
    pub(super) name: &'static str,
    pub(super) memory: Memory,
    pub(super) weather: Arc<Mutex<Weather>>,
}

impl Disk {
    pub(super) fn new(name: &'static str, weather: &Arc<Mutex<Weather>>) -> Self {
        Self { name, memory: Memory::default(), weather: weather.clone() }
    }
    fn call<T>(
        &self,
        path: &str,
        written: Option<&[u8]>,
        action: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut weather = self.weather.lock().unwrap();
        let source = io::Error::other("injected fault");
        match (weather.next(written.is_none()), written) {
            (None, _) => return action(),
            (Some(Failure::ReplyLost), _) => drop(action()),
            (Some(Failure::Torn), Some(bytes @ [_, ..])) => {
                // Replacing a file is atomic. A new segment need not be, since nothing names it yet.
                let suffix = if path.starts_with("segments/") { "" } else { ".tmp" };
                self.memory.write(&format!("{path}{suffix}"), &bytes[..bytes.len() / 2])?;
            }
            (Some(Failure::Unsynced), Some(_)) => {
                let old = self.memory.files().get(path).cloned();
                weather.unsynced.push((self.memory.clone(), path.into(), old));
                action()?;
                return Err(Error::Unsynced { path: self.locate(path), source });
            }
            _ => {}
        }
        Err(Error::io(self.locate(path))(source))
    }

    /// Whether `text` is anywhere in any file, once that is decoded.
    pub(super) fn has(&self, text: &str) -> bool {
        let contains = |bytes: &Vec<u8>| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        self.memory.files().values().any(|bytes| contains(&decoded(bytes)))
    }
}

impl Storage for Disk {
    fn locate(&self, path: &str) -> String {
        format!("{}/{path}", self.name)
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>> {
        self.call(path, None, || self.memory.read(path, limit))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>> {
        self.call(path, None, || self.memory.read_range(path, range))
    }

    fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.call(path, Some(bytes), || self.memory.write(path, bytes))
    }

    fn swap(&self, path: &str, expected: Option<&str>, bytes: &[u8]) -> Result<Option<String>> {
        self.call(path, Some(bytes), || self.memory.swap(path, expected, bytes))
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.call(path, Some(&[]), || self.memory.delete(path))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.call(folder, None, || self.memory.list(folder))
    }
}
