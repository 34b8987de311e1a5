//! Sources that have many tables: a folder or a zip file, and what these share with a database and a workbook.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Input;
#[cfg(feature = "parquet")]
use super::parts::{Part, as_tables};
use crate::advice::setting;
use crate::advise;
use crate::options::{extension, split_name};
use crate::{Error, Fault, Format, Place, ReadOptions, Result};

/// Each table keeps a file open.
const MAX_TABLES: usize = 200;
/// Files that describe a data set, and are not part of it.
const DOCUMENTS: [&str; 8] =
    ["changelog", "citation", "copying", "datapackage", "licence", "license", "notice", "readme"];

/// Whether a folder's or an archive's file of this name is read.
pub fn may_be_table(name: &str) -> bool {
    let (stem, format) = split_name(name);
    let others = ["txt", "geojson", "ods", "db", "sqlite", "sqlite3"];
    // A YAML file beside tables is mostly their description, or a tool's settings.
    (format.is_some_and(|it| it != Format::Yaml) || others.contains(&extension(name).as_str()))
        && !DOCUMENTS.contains(&stem.to_lowercase().as_str())
}

/// Whether it is a file that an operating system, an editor or a cluster has left, which is not worth a word.
pub fn is_hidden(name: &str) -> bool {
    name.split(['/', '\\']).any(|part| {
        part != "." && part != ".." && part.starts_with('.')
            || part.starts_with("~$")
            || ["__MACOSX", "_SUCCESS", "_metadata", "_common_metadata"].contains(&part)
    })
}

pub(super) fn check_table_count(name: &Arc<str>, count: usize) -> Result<()> {
    if count <= MAX_TABLES {
        return Ok(());
    }
    let fault = Fault::new("too_large", format!("it has more than {MAX_TABLES} tables"));
    Err(fault.hint("import them a part at a time").at(Place::new(name, 0)).into())
}

/// Gathers the tables of one source's files.
pub(super) struct Members<'a> {
    name: &'a Arc<str>,
    options: &'a ReadOptions,
    tables: Vec<Input>,
    #[cfg(feature = "parquet")]
    parts: Vec<(Part, Input)>,
    others: Vec<String>,
}

impl<'a> Members<'a> {
    pub(super) fn new(name: &'a Arc<str>, options: &'a ReadOptions) -> Self {
        Self {
            name,
            options,
            tables: Vec::new(),
            #[cfg(feature = "parquet")]
            parts: Vec::new(),
            others: Vec::new(),
        }
    }

    /// `open` is called only if the file's name says that it may be a table.
    pub(super) fn add(
        &mut self,
        member: &str,
        open: impl FnOnce() -> Result<Vec<Input>>,
    ) -> Result<()> {
        if is_hidden(member) {
            return Ok(());
        }
        #[cfg(feature = "parquet")]
        if let Some(part) = Part::of(member) {
            self.parts.extend(open()?.pop().map(|input| (part, input)));
            return Ok(());
        }
        let mut tables = if may_be_table(member) { open()? } else { Vec::new() };
        if extension(member) == "txt" && !tables.first().map_or(Ok(true), starts_with_fields)? {
            tables.clear();
        }
        self.others.extend(tables.is_empty().then(|| member.into()));
        self.tables.extend(tables);
        check_table_count(self.name, self.tables.len())
    }

    pub(super) fn finish(self) -> Result<Vec<Input>> {
        let tables = self.tables.into_iter();
        #[cfg(feature = "parquet")]
        let tables = tables.chain(as_tables(&own_name(self.name), self.parts));
        together(self.name, tables.collect(), self.others, self.options)
    }
}

/// A transit feed's tables end in `.txt`, and so does prose, whose commas have spaces after them.
fn starts_with_fields(input: &Input) -> Result<bool> {
    let start = input.text()?.start()?;
    let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let words = line.split(|&byte| byte == b' ').count();
    Ok(line.iter().filter(|byte| b",;\t|".contains(byte)).count() >= (words - 1).max(1))
}

/// The last name in a source's path, even if that is given as `.` or ends with a slash.
#[cfg(feature = "parquet")]
fn own_name(source: &str) -> String {
    let path = std::path::absolute(source).unwrap_or_else(|_| source.into());
    path.file_name().map_or(source.into(), |name| name.to_string_lossy().into())
}

/// Its files, in order of name. A folder within it is passed over, unless it has the parts of a table.
pub(super) fn of_folder(folder: &Path, options: &ReadOptions) -> Result<Vec<Input>> {
    let name = Arc::from(folder.display().to_string());
    let mut members = Members::new(&name, options);
    for (member, path) in entries(folder, "")? {
        let parts = parts_within(&member, &path)?;
        if parts.is_empty() {
            members.add(&member, || {
                if path.is_file() { Input::open_all(&path, options) } else { Ok(Vec::new()) }
            })?;
        }
        for (member, path) in parts {
            members.add(&member, || Input::open_all(&path, options))?;
        }
    }
    members.finish()
}

/// What a folder has, in order, each with its name after `prefix`.
fn entries(folder: &Path, prefix: &str) -> Result<Vec<(String, PathBuf)>> {
    let named = |entry: std::fs::DirEntry| {
        (format!("{prefix}{}", entry.file_name().to_string_lossy()), entry.path())
    };
    let listed = folder
        .read_dir()
        .and_then(|all| all.map(|it| it.map(named)).collect::<Result<Vec<_>, _>>());
    let mut entries = listed.map_err(Error::io(&folder.display().to_string()))?;
    entries.sort();
    Ok(entries)
}

/// The parts that are in a folder, or below it in folders called `name=value`.
#[cfg(feature = "parquet")]
fn parts_within(member: &str, path: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut parts = Vec::new();
    if path.is_dir() && !is_hidden(member) {
        for (inner, path) in entries(path, &format!("{member}/"))? {
            if path.is_file() {
                parts.extend(Part::of(&inner).map(|_| (inner, path)));
            } else if inner[member.len()..].contains('=') {
                parts.extend(parts_within(&inner, &path)?);
            }
        }
    }
    Ok(parts)
}

#[cfg(not(feature = "parquet"))]
fn parts_within(_: &str, _: &Path) -> Result<Vec<(String, PathBuf)>> {
    Ok(Vec::new())
}

/// The tables of one source, with a note of the `others` that were passed over. If the options name a
/// type, it takes the table of that name alone, or else the rows of them all.
pub(super) fn together(
    name: &Arc<str>,
    mut tables: Vec<Input>,
    others: Vec<String>,
    options: &ReadOptions,
) -> Result<Vec<Input>> {
    let refuse = |fault: Fault| Err(fault.at(Place::new(name, 0)).into());
    if options.slug.is_some() && tables.iter().any(|table| table.stem == options.slug) {
        tables.retain(|table| table.stem == options.slug);
    }
    let mut by_stem = HashMap::new();
    for table in tables.iter().filter(|_| options.slug.is_none()) {
        if let Some(twin) =
            by_stem.insert(&table.stem, table).filter(|it| !it.is_part || !table.is_part)
        {
            let fault = Fault::new(
                "bad_type",
                format!("{} and {} would be the same type", twin.name, table.name),
            );
            return refuse(
                fault.remedy(advise!("import them apart, or as one type with {}", setting("slug"))),
            );
        }
    }
    let count = HashSet::<_>::from_iter(tables.iter().map(|it| &it.stem)).len();
    tables
        .iter_mut()
        .for_each(|table| (table.is_in_container, table.is_one_of_many) = (true, count > 1));
    let more =
        if others.len() > 10 { format!(" and {} more", others.len() - 10) } else { String::new() };
    let listed = others[..others.len().min(10)].join(", ") + &more;
    match tables.first_mut() {
        None if others.is_empty() => return refuse(Fault::new("empty", "it has no tables")),
        None => return refuse(Fault::new("empty", format!("it has no tables, only {listed}"))),
        Some(first) => first.notes.extend(
            (!others.is_empty())
                .then(|| format!("{name}: passed over what is not a table: {listed}").into()),
        ),
    }
    Ok(tables)
}
