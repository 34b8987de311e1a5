//! `file add` and `file rm`.

use std::fs::File;
use std::io::{self, Read, Seek};

use attestory_tree::{Hash, Hasher};

use crate::model::{Access, Error, Progress, Result, Unit};
use crate::read::DataSet;
use crate::write::draft::{Author, Edited, Then, edit_by_hand};

/// A file that is ready to be declared.
#[derive(Debug)]
#[non_exhaustive]
pub struct AddedFile {
    /// What messages call it.
    pub name: String,
    /// Its hash, which records reference as `{"$file": "sha256:…"}`.
    pub hash: Hash,
    /// Its size in bytes.
    pub size: u64,
    file: File,
}

impl AddedFile {
    pub(crate) fn reopen(&self) -> Result<File> {
        let mut file = self.file.try_clone().map_err(Error::io(&self.name))?;
        file.rewind().map(|()| file).map_err(Error::io(&self.name))
    }
}

struct Reporting<'a, R>(R, &'a dyn Progress);

impl<R: Read> Read for Reporting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.advance(count as u64))
    }
}

pub(crate) fn hash_file(data_set: &DataSet, name: &str, mut file: File) -> Result<AddedFile> {
    let (mut hasher, mut size, mut buffer) = (Hasher::default(), 0, vec![0; 1 << 20]);
    let mut read_all = || {
        data_set.progress.start("Hashing", file.metadata()?.len(), Unit::Bytes);
        file.rewind()?;
        while data_set.cancel.check().is_ok()
            && let count @ 1.. = Reporting(&file, &*data_set.progress).read(&mut buffer)?
        {
            hasher.update(&buffer[..count]);
            size += count as u64;
        }
        Ok(())
    };
    read_all().map_err(Error::io(name))?;
    data_set.cancel.check()?;
    Ok(AddedFile { name: name.into(), hash: hasher.finish(), size, file })
}

pub(crate) fn add_files(
    data_set: &DataSet,
    files: &[AddedFile],
    author: &Author,
) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        if !draft.has_private_set() {
            return Err(Error::PublicCopy);
        }
        data_set.progress.start("Storing", files.iter().map(|file| file.size).sum(), Unit::Bytes);
        for AddedFile { name, hash, size, file } in files {
            if let Some(withholding) = draft.view.withholdings.get()?.find(hash) {
                return Err(Error::Withheld {
                    what: name.clone(),
                    reason: withholding.reason.clone(),
                });
            }
            { file }.rewind().map_err(Error::io(name))?;
            draft.staging.put_file(*hash, *size, Reporting(file, &*data_set.progress)).map_err(
                |error| match error {
                    attestory_store::Error::Damaged { .. } => {
                        Error::io(name)(io::Error::other("it changed while it was being read"))
                    }
                    error => error.into(),
                },
            )?;
            draft.files.declarations.insert(*hash, Some(*size));
        }
        Then::commit(match files {
            [only] => format!("Add the file {}", only.name),
            _ => format!("Add {} files", files.len()),
        })
    })
}

pub(crate) fn remove_files(data_set: &DataSet, files: &[Hash], author: &Author) -> Result<Edited> {
    let mut edited = edit_by_hand(data_set, author, |draft| {
        let declared =
            draft.base.version.file_table(Access::Private).at(draft.base.content.declared);
        for &file in files {
            draft.base.version.file(file)?.ok_or_else(|| Error::NoFile(file.to_string()))?;
            declared.get(&file.to_string())?.ok_or(Error::FileNotDeclared(file))?;
            draft.files.declarations.insert(file, None);
        }
        Then::commit(format!("Remove {} of the declared files", files.len()))
    })?;
    for &file in files {
        let [_, new] = edited.diff.versions();
        let stays = new.file(file)?;
        edited.notes.extend(
            stays.map(|_| format!("the file {file:.12} stays for as long as records reference it")),
        );
    }
    Ok(edited)
}
