//! Zip files. Each member is unpacked to a temporary file with no name, so none can write anywhere else.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::sync::Arc;

use zip::ZipArchive;

use super::damage::unreadable;
use super::tables::Members;
use super::text::check_expansion;
use super::{Input, Stored};
use crate::{Error, Fault, Place, ReadOptions, Result};

const MAX_ENTRIES: usize = 10_000;

/// What a zip file is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Zipped {
    Xlsx,
    Ods,
    Tables,
}

fn damaged<E: std::fmt::Display>(name: &Arc<str>) -> impl Fn(E) -> Error {
    let is_workbook = crate::Format::of_name(name) == Some(crate::Format::Xlsx);
    move |error| {
        unreadable(name, if is_workbook { "an xlsx workbook" } else { "a zip file" }, error)
    }
}

fn open<'f>(name: &Arc<str>, file: &'f File) -> Result<ZipArchive<BufReader<&'f File>>> {
    let archive = ZipArchive::new(BufReader::new(file)).map_err(damaged(name))?;
    if archive.len() > MAX_ENTRIES {
        let fault = Fault::new("too_large", format!("it has more than {MAX_ENTRIES} entries"));
        return Err(fault.hint("unpack it, and import the tables").at(Place::new(name, 0)).into());
    }
    Ok(archive)
}

impl Zipped {
    pub(super) fn of(name: &Arc<str>, file: &File) -> Result<Self> {
        let archive = open(name, file)?;
        let has = |member| archive.index_for_name(member).is_some();
        Ok(if has("[Content_Types].xml") || has("xl/workbook.xml") {
            Self::Xlsx
        } else if has("mimetype") && has("content.xml") {
            Self::Ods
        } else {
            Self::Tables
        })
    }
}

pub(super) fn tables(name: &Arc<str>, file: &File, options: &ReadOptions) -> Result<Vec<Input>> {
    let (mut archive, mut members) = (open(name, file)?, Members::new(name, options));
    let (stored, mut expanded) = (file.metadata().map_err(Error::io(name))?.len(), 0);
    let scratch = || Error::io("a temporary file");
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged(name))?;
        let (member, is_file) =
            (entry.name().map_err(damaged(name))?.into_owned(), entry.is_file());
        drop(entry);
        // A database's write-ahead log is read with it.
        if member.strip_suffix("-wal").and_then(|it| archive.index_for_name(it)).is_some() {
            continue;
        }
        let log = archive.index_for_name(&format!("{member}-wal"));
        let mut unpack = |index| {
            let mut entry = archive.by_index(index).map_err(damaged(name))?;
            let (mut file, mut part) =
                (options.scratch_file().map_err(scratch())?, vec![0; 64 << 10]);
            while let count @ 1.. = entry.read(&mut part).map_err(damaged(name))? {
                expanded += count as u64;
                check_expansion(name, stored, expanded)?;
                file.write_all(&part[..count]).map_err(scratch())?;
            }
            Ok::<_, Error>(file)
        };
        let open = || {
            let (file, log) = (unpack(index)?, log.map(&mut unpack).transpose()?);
            Stored { name: &format!("{name}/{member}"), file, path: None, is_in_archive: true, log }
                .tables(options)
        };
        if is_file {
            members.add(&member, open)?;
        }
    }
    members.finish()
}
