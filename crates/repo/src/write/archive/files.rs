//! An archive of files with dates in their names.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use attestory_formats::{Fault, Place, Problem, Problems, ReadOptions, is_hidden, may_be_table};
use attestory_tree::Hasher;

use super::file_dates::{Dated, date_in, settled_order};
use super::{Content, Listing, Snapshot};
use crate::model::{Error, Result};

fn at(path: &Path, fault: Fault) -> Problem {
    fault.at(Place::new(&path.display().to_string().into(), 0))
}

fn own_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The date in a path's own name, or else in its folder's. Also gives the name's stem without the date.
fn dated(path: &Path) -> Result<Option<(Dated, String)>, Fault> {
    let mut name = own_name(path);
    let date = match date_in(&name)? {
        Some(date) => Some(date).inspect(|date| name.replace_range(date.place.clone(), "")),
        None => date_in(&path.parent().map(own_name).unwrap_or_default())?,
    };
    let stem = name.split('.').next().unwrap_or("").trim_matches(['-', '_', ' ']);
    Ok(date.map(|date| (date, stem.into())))
}

/// A folder stands for the snapshots in it, unless it has a date itself and they have none.
fn expand(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return path.metadata().map(|_| vec![path.into()]);
    }
    let has_date = |path: &Path| !matches!(date_in(&own_name(path)), Ok(None));
    let mut entries =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.retain(|it| {
        let name = own_name(it);
        !is_hidden(&name)
            && (may_be_table(&name) || has_date(it) && (it.is_dir() || name.ends_with(".zip")))
    });
    Ok(if has_date(path) && !entries.iter().any(|it| has_date(it)) {
        vec![path.into()]
    } else {
        entries
    })
}

/// The snapshots in order of date. It refuses them all if any name has no date that can be relied on.
pub(super) fn list(paths: &[PathBuf], options: &ReadOptions) -> Result<Listing> {
    let (mut files, mut problems) = (Vec::new(), Problems::default());
    for given in paths {
        for path in expand(given).map_err(Error::io(given.display()))? {
            let undated = || {
                Fault::new("date", "its name has no date")
                    .hint("put one in it, such as 2020-03-14 or 20200314, or leave the file out")
            };
            match dated(&path).and_then(|found| found.ok_or_else(undated)) {
                Ok((date, stem)) => files.push((path, date, stem)),
                Err(fault) => problems.push(at(&path, fault)),
            }
        }
    }
    let order = options.dates.or(settled_order(files.iter().map(|(_, date, _)| date)));
    let (mut snapshots, mut stem) = (Vec::new(), String::new());
    for (path, date, own_stem) in files {
        match date.read(order) {
            Ok(as_of) => snapshots.push(Snapshot {
                name: path.display().to_string(),
                as_of,
                content: Content::File(path),
            }),
            Err(fault) => problems.push(at(&path, fault)),
        }
        stem = own_stem;
    }
    snapshots.sort_by(|a, b| (&a.as_of, &a.name).cmp(&(&b.as_of, &b.name)));
    snapshots.dedup_by(|a, b| a.name == b.name);
    for pair in snapshots.windows(2).filter(|pair| pair[0].as_of == pair[1].as_of) {
        let fault = Fault::new("date", format!("it has the same date as {}", pair[0].name));
        problems.push(at(
            Path::new(&pair[1].name),
            fault.hint("leave one out, or put a time in its name, such as 2020-03-14T1030"),
        ));
    }
    problems.into_result()?;
    Ok(Listing { snapshots, stem, notes: Vec::new() })
}

/// What tells whether a file has changed since it was imported. A folder has none.
pub(super) fn fingerprint(path: &Path) -> io::Result<String> {
    if path.is_dir() {
        return Ok(String::new());
    }
    let (mut file, mut hasher, mut part) =
        (File::open(path)?, Hasher::default(), vec![0; 64 << 10]);
    while let count @ 1.. = file.read(&mut part)? {
        hasher.update(&part[..count]);
    }
    Ok(hasher.finish().to_string())
}
