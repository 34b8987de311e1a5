use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use attestory_disk::{
    Lock, check_name, create_file_like, is_no_file, make_folder, make_private_folder, parent,
    persist, sync, sync_parent,
};

use super::{Fetched, Storage, Tagged, check_size};
use crate::{Error, Result};

const LOCK: &str = ".lock";

/// Files in a folder. A write is a temporary file, an fsync, a rename and an fsync of the folder.
#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    keeps_spares: bool,
    is_private: bool,
}

impl Folder {
    /// The storage at `root`, which is made when it is first written.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), keeps_spares: false, is_private: false }
    }

    /// The same for what only its owners may read. Each write closes it to other users, and to any
    /// git repository around it.
    pub fn private(root: impl Into<PathBuf>) -> Self {
        Self { is_private: true, ..Self::new(root) }
    }

    /// Makes its folder, if need be.
    pub fn make_root(&self) -> io::Result<()> {
        if !self.is_private {
            return make_folder(&self.root);
        }
        make_private_folder(&self.root)?;
        match create_file_like(&self.root.join(".gitignore"), &self.root) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            file => file.and_then(|mut file| file.write_all(b"*\n").and_then(|()| sync(&file))),
        }
    }

    /// A site's files get the usual permissions, not a temporary file's, so that a web server can read them.
    fn create(&self, path: &Path) -> io::Result<File> {
        if self.is_private { create_file_like(path, &self.root) } else { File::create_new(path) }
    }

    /// Makes each swap leave a second copy of its file, for a [salvage](crate::Store::salvage).
    #[must_use]
    pub fn keeping_spares(self) -> Self {
        Self { keeps_spares: true, ..self }
    }

    fn replace(&self, path: &str, mut contents: impl Read) -> Result<()> {
        let target = self.root.join(path);
        let mut write = || {
            self.make_root()?;
            make_folder(parent(&target))?;
            check_name(&target)?;
            // It starts with the file's own name, so that a sweep can tell whose it was.
            let mut prefix = target.file_name().unwrap_or_default().to_owned();
            prefix.push(".tmp");
            let create = |path: &Path| self.create(path);
            let mut file =
                tempfile::Builder::new().prefix(&prefix).make_in(parent(&target), create)?;
            io::copy(&mut contents, file.as_file_mut())?;
            sync(file.as_file())?;
            persist(file.into_temp_path(), &target)
        };
        write().map_err(Error::io(self.locate(path)))?;
        sync_parent(&target).map_err(|source| Error::Unsynced { path: self.locate(path), source })
    }

    /// Runs `action` on the file at `path`. A file that is not there gives `None`.
    fn on<T>(
        &self,
        path: &str,
        action: impl FnOnce(PathBuf) -> io::Result<T>,
    ) -> Result<Option<T>> {
        match action(self.root.join(path)) {
            Err(error) if is_no_file(&self.root.join(path), &error) => Ok(None),
            result => result.map(Some).map_err(|error| Error::io(self.locate(path))(error)),
        }
    }
}

fn read_part(path: PathBuf, start: u64, most: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = vec![0; file.metadata()?.len().saturating_sub(start).min(most) as usize];
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

impl Storage for Folder {
    fn locate(&self, path: &str) -> String {
        self.root.join(path).components().as_path().display().to_string()
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>> {
        let bytes = self.on(path, |path| read_part(path, 0, limit.saturating_add(1)))?;
        check_size(self, path, bytes.as_ref().map_or(0, Vec::len) as u64, limit)?;
        Ok(bytes.map(Tagged::by_hash))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>> {
        self.on(path, |path| {
            read_part(path, range.start, range.end - range.start).map(Fetched::Range)
        })
    }

    fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.replace(path, bytes)
    }

    fn write_file(&self, path: &str, file: File) -> Result<()> {
        self.replace(path, file)
    }

    fn swap(&self, path: &str, expected: Option<&str>, bytes: &[u8]) -> Result<Option<String>> {
        let lock =
            self.make_root().and_then(|()| Lock::take(&self.root.join(LOCK), Lock::USUAL_WAIT));
        let _lock = lock.map_err(Error::io(self.locate(LOCK)))?;
        if self.read(path, u64::MAX)?.map(|old| old.tag).as_deref() != expected {
            return Ok(None);
        }
        self.write(path, bytes)?;
        if self.keeps_spares {
            // The swap stands without it, and a salvage can tell a spare that is torn or stale.
            let spare = self.root.join(crate::salvage::spare_of(path));
            let _ = self
                .create(&spare)
                .or_else(|_| File::create(&spare))
                .and_then(|mut it| it.write_all(bytes));
        }
        Ok(Some(Tagged::by_hash(bytes.into()).tag))
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.on(path, |path| fs::remove_file(&path).and_then(|()| sync_parent(&path))).map(drop)
    }

    fn free_bytes(&self) -> Option<u64> {
        fs4::available_space(&self.root).ok()
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
        let names = self.on(folder, |path| fs::read_dir(path)?.map(name).collect())?;
        let mut names: Vec<String> = names.unwrap_or_default();
        names.sort_unstable();
        Ok(names)
    }
}
