//! An archive of files with dates in their names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use attestory_formats::advice::setting;
use attestory_formats::{
    Fault, Format, Place, Problem, Problems, ReadOptions, advise, is_hidden, may_be_table,
};
use attestory_tree::Hasher;
use jiff::{SignedDuration, Timestamp};

use super::file_dates::{Dated, date_in, has_day, settled_order};
use super::{Content, Listing, Snapshot};
use crate::model::{AsOf, Error, Result};
use crate::read::Version;

fn at(path: &Path, fault: Fault) -> Problem {
    fault.at(Place::new(&path.display().to_string().into(), 0))
}

fn own_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The date in a path's own name, or else in its folder's, whose day outranks a year or a month.
/// Also gives the name's stem without the date.
fn dated(path: &Path) -> Result<Option<(Dated, String)>, Fault> {
    let (mut name, folder) = (own_name(path), path.parent().map(own_name).unwrap_or_default());
    let date = match date_in(&name)?.filter(|own| own.is_day || !has_day(&folder)) {
        Some(date) => Some(date).inspect(|date| name.replace_range(date.place.clone(), "")),
        None => date_in(&folder)?,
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
            && (may_be_table(&name)
                || has_date(it) && (has_tables(it) || Format::of_name(&name).is_some()))
    });
    let is_dated = |it: &PathBuf| match has_day(&own_name(path)) {
        true => has_day(&own_name(it)),
        false => has_date(it),
    };
    Ok(if has_date(path) && !entries.iter().any(is_dated) { vec![path.into()] } else { entries })
}

/// The snapshots in order of date. It refuses them all if any name has no date that can be relied on.
pub(super) fn list(paths: &[PathBuf], options: &ReadOptions, head: &Version) -> Result<Listing> {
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
    // The tables of a folder or a zip file have their own names, so all of those are one series.
    let of_tables = files.iter().filter(|it| has_tables(&it.0)).map(|it| it.2.clone()).min();
    let mut snapshots = Vec::new();
    for (path, date, stem) in files {
        let series = options
            .slug
            .clone()
            .or(of_tables.clone().filter(|_| has_tables(&path)))
            .unwrap_or(stem);
        match date.read(order).and_then(check_is_past) {
            Ok(as_of) => snapshots.push(Snapshot {
                name: path.display().to_string(),
                series,
                as_of,
                content: Content::File(path),
            }),
            Err(fault) => problems.push(at(&path, fault)),
        }
    }
    snapshots.sort_by(|a, b| (&a.as_of, &a.series, &a.name).cmp(&(&b.as_of, &b.series, &b.name)));
    snapshots.dedup_by(|a, b| a.name == b.name);
    for pair in snapshots
        .windows(2)
        .filter(|it| (&it[0].as_of, &it[0].series) == (&it[1].as_of, &it[1].series))
    {
        let fault = Fault::new("date", format!("it has the same date as {}", pair[0].name));
        problems.push(at(
            Path::new(&pair[1].name),
            fault.hint("leave one out, or put a time in its name, such as 2020-03-14T1030"),
        ));
    }
    stray(&snapshots, head)
        .into_iter()
        .for_each(|it| problems.push(at(Path::new(&it.name), other_stem())));
    problems.into_result()?;
    Ok(Listing { snapshots, notes: Vec::new() })
}

pub(super) fn has_tables(path: &Path) -> bool {
    path.is_dir() || own_name(path).ends_with(".zip")
}

/// The first snapshot of a new series that may be another under a different name. Such a series has no
/// time in common with any other, as after a rename, or is one file whose name only adds to another's, as a copy's does.
fn stray<'a>(snapshots: &'a [Snapshot], head: &Version) -> Option<&'a Snapshot> {
    let mut ends = BTreeMap::<&str, [&Snapshot; 2]>::new();
    for snapshot in snapshots {
        ends.entry(&snapshot.series).or_insert([snapshot; 2])[1] = snapshot;
    }
    let is_stray = |[first, last]: &&[&Snapshot; 2]| {
        let others = || ends.values().filter(|it| it[0].series != first.series);
        let is_apart =
            others().all(|[start, end]| end.as_of < first.as_of || last.as_of < start.as_of);
        let is_copy = first.as_of == last.as_of
            && others().any(|[start, end]| {
                start.as_of != end.as_of && first.series.starts_with(&start.series)
            });
        ends.len() > 1 && head.find_type(&first.series).is_none() && (is_apart || is_copy)
    };
    ends.values().filter(is_stray).map(|it| it[0]).max_by_key(|it| &it.as_of)
}

fn other_stem() -> Fault {
    Fault::new(
        "bad_type",
        "its name differs from the others in more than the date, and it may be of the same table",
    )
    .remedy(advise!(
        "import each series of files apart, or if they are all of one type, name it with {}",
        setting("slug")
    ))
}

/// A snapshot from the future would leave no place for the real ones until then.
pub(super) fn check_is_past(as_of: AsOf) -> Result<AsOf, Fault> {
    let tomorrow = AsOf::of_timestamp(Timestamp::now() + SignedDuration::from_hours(24));
    if tomorrow.is_some_and(|tomorrow| as_of > tomorrow) {
        let fault = Fault::new("date", format!("its date, {as_of}, is in the future"));
        return Err(fault.hint("correct that, or leave it out"));
    }
    Ok(as_of)
}

/// What tells whether a file, or any file of a folder, has changed since it was imported.
pub(super) fn fingerprint(path: &Path) -> io::Result<String> {
    let mut hasher = Hasher::default();
    if path.is_dir() {
        let files = path.read_dir()?.map(|entry| Ok(entry?.path()));
        for file in files.collect::<io::Result<BTreeSet<_>>>()? {
            let name = own_name(&file);
            if file.is_file() && may_be_table(&name) && !is_hidden(&name) {
                hasher.update(format!("{} {name}\n", fingerprint(&file)?).as_bytes());
            }
        }
    } else {
        let (mut file, mut part) = (File::open(path)?, vec![0; 64 << 10]);
        while let count @ 1.. = file.read(&mut part)? {
            hasher.update(&part[..count]);
        }
    }
    Ok(hasher.finish().to_string())
}
