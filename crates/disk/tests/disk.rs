//! What every system must do alike.

use std::fs::{self, File};
use std::io::{self, Write};
use std::time::Duration;

use attestory_disk::{Lock, is_no_file, is_reserved_on_windows, make_folder, persist, sync};

#[test]
fn a_file_is_replaced_while_it_is_being_read() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let target = folder.path().join("state");
    fs::write(&target, "old")?;
    let reader = File::open(&target)?;
    let mut new = tempfile::NamedTempFile::new_in(&folder)?;
    new.write_all(b"new")?;
    sync(new.as_file())?;
    persist(new.into_temp_path(), &target)?;
    assert_eq!([io::read_to_string(reader)?, fs::read_to_string(target)?], ["old", "new"]);
    Ok(())
}

#[test]
fn a_rename_that_fails_leaves_no_temporary_file() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let new = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
    assert!(persist(new, &folder.path().join("absent/state")).is_err());
    assert_eq!(fs::read_dir(&folder)?.count(), 0);
    Ok(())
}

#[test]
fn a_lock_keeps_out_a_second_holder_and_a_folder_is_no_file() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let inner = folder.path().join("a/b");
    make_folder(&inner)?;
    let take = || Lock::take(&inner.join("lock"), Duration::from_millis(20));
    let first = take()?;
    assert!(take().is_err_and(|error| error.kind() == io::ErrorKind::TimedOut));
    drop(first);
    take()?;
    assert!(fs::read(&inner).is_err_and(|error| is_no_file(&inner, &error)));
    Ok(())
}

#[test]
fn windows_keeps_the_names_of_devices_whatever_their_extensions() {
    for name in ["con", "Aux.csv", "NUL.tar.gz", "com1.csv", "LPT²", "a?.csv", "a.", "a "] {
        assert!(is_reserved_on_windows(name), "{name}");
    }
    for name in ["console.csv", "com.csv", "com10.csv", "a.con", "a%3Ab.csv"] {
        assert!(!is_reserved_on_windows(name), "{name}");
    }
}
