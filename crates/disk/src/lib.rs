//! Durable files and locks. All that differs between the file systems of Linux, macOS and Windows
//! is here. The crate serves Attestory's other crates, and is no part of the stable interface.

mod lock;
mod names;
mod private;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

pub use lock::{Lock, open_for_lock};
pub use names::{check_name, is_reserved_on_windows};
pub use private::{create_file, create_file_like, make_private_folder};

/// The folder that has `path`, which is `.` for a bare name.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Fills `bytes` from an offset of a file. Several threads can do so at once.
pub fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset);
    #[cfg(windows)]
    match std::os::windows::fs::FileExt::seek_read(file, bytes, offset)? {
        count if count == bytes.len() => Ok(()),
        0 => Err(ErrorKind::UnexpectedEof.into()),
        count => read_at(file, offset + count as u64, &mut bytes[count..]),
    }
}

/// Makes a file's bytes durable.
pub fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // macOS is asked for F_FULLFSYNC, which network shares refuse. They do have fsync.
        #[cfg(unix)]
        Err(error) if cfg!(target_vendor = "apple") && is_not_offered(&error) => {
            Ok(rustix::fs::fsync(file)?)
        }
        result => result,
    }
}

#[cfg(unix)]
fn is_not_offered(error: &io::Error) -> bool {
    use rustix::io::Errno;
    let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|it| refusals.contains(&it))
}

/// Makes a change to the name of `path` durable. Windows cannot open a folder for that.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    if cfg!(unix) { sync(&File::open(parent(path))?) } else { Ok(()) }
}

/// Makes a folder and those above it, durably.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    make_folder(parent(path))?;
    fs::create_dir_all(path)?;
    sync_parent(path)
}

/// Renames a temporary file over `target`, even while that is being read. On Windows the standard
/// library's rename can do that, and `tempfile`'s cannot.
pub fn persist(temporary: TempPath, target: &Path) -> io::Result<()> {
    let path = temporary.keep()?;
    fs::rename(&path, target).inspect_err(|_| drop(fs::remove_file(&path)))
}

/// A durable temporary file beside `target`, with a line that only its owner may read. On Windows
/// it has the permissions of its folder.
pub fn secret_file_for(target: &Path, line: &str) -> io::Result<TempPath> {
    // A temporary file is made with mode 0600.
    let mut file = NamedTempFile::new_in(parent(target))?;
    writeln!(file, "{line}")?;
    sync(file.as_file()).map(|()| file.into_temp_path())
}

/// Whether a failure means that there is no file at `path`. A folder is none, though Windows says
/// that access to it is denied.
pub fn is_no_file(path: &Path, error: &io::Error) -> bool {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::IsADirectory => true,
        ErrorKind::PermissionDenied => cfg!(windows) && path.is_dir(),
        _ => false,
    }
}
