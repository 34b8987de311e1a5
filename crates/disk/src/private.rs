//! Files and folders that other users cannot read. On Windows they have the permissions of their folder.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::make_folder;

/// Makes a folder if need be, and closes it to other users. One with the set-group-ID bit is a
/// team's, and stays open to its group.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    make_folder(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = path.metadata()?.permissions().mode() & 0o7777;
        let closed = mode & if mode & 0o2000 == 0 { 0o7700 } else { 0o7770 };
        if closed != mode {
            // Only its owner can change it, and some disks have no modes.
            let _ = std::fs::set_permissions(path, PermissionsExt::from_mode(closed));
        }
    }
    Ok(())
}

/// Makes a new file, which only its owner can read if it is private.
pub fn create_file(path: &Path, is_private: bool) -> io::Result<File> {
    create(path, if is_private { 0o600 } else { 0o666 })
}

/// Makes a new file that is open to no one whom `folder` is closed to.
pub fn create_file_like(path: &Path, folder: &Path) -> io::Result<File> {
    #[cfg(unix)]
    let mode = std::os::unix::fs::MetadataExt::mode(&folder.metadata()?) & 0o666;
    #[cfg(not(unix))]
    let mode = folder.metadata().map(|_| 0)?;
    create(path, mode)
}

#[cfg_attr(not(unix), allow(unused_variables, reason = "only Unix has modes"))]
fn create(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    options.read(true).write(true).create_new(true).open(path)
}
