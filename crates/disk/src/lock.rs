use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

const SILENT_WAIT: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// Opens or makes a file that is to be locked. Windows refuses to lock one that is open only to append.
pub fn open_for_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// The operating system's lock on a file. It ends when it is dropped, or when the process dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Far longer than any holder needs, unless it has been stopped or its disk hangs.
    pub const USUAL_WAIT: Duration = Duration::from_secs(120);

    /// Waits for the lock for at most `longest_wait`, and logs a warning if it has to wait long.
    pub fn take(path: &Path, longest_wait: Duration) -> io::Result<Self> {
        let (file, started, mut has_warned) = (open_for_lock(path)?, Instant::now(), false);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {}
            }
            let waited = started.elapsed();
            if waited >= longest_wait {
                let problem = "another process holds this lock; let it finish, or end it";
                return Err(io::Error::new(ErrorKind::TimedOut, problem));
            }
            if waited >= SILENT_WAIT && !std::mem::replace(&mut has_warned, true) {
                log::warn!("waiting for another process to release {}", path.display());
            }
            std::thread::sleep((waited / 4).clamp(Duration::from_micros(100), LONGEST_PAUSE));
        }
    }
}

/// Closing the file would not release its lock while a forked process has a copy.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
