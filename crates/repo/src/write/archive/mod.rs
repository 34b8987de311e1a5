//! Imports a history: a commit for each date of some files or of a long table, or for each version in git.

mod file_dates;
mod files;
pub(super) mod git;
mod long_table;
mod resume;
mod run;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use attestory_formats::{Portion, ReadOptions, Rule};

pub(crate) use self::file_dates::has_day;
use self::git::{Blob, Blobs};
use self::run::Run;
use super::import::{ImportOptions, ImportedType, merge_source, on_source_branch};
use super::merge::Merged;
use crate::model::{AsOf, CommitId, Error, Result, Stat, retry};
use crate::read::{DataSet, TypeInfo};
use crate::write::draft::Author;

/// Where the snapshots of a history are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Archive {
    /// Files, or folders of them, each with a date in its name. Those whose names are otherwise the same are a series.
    Files(Vec<PathBuf>),
    /// The versions of one file in a git repository.
    Git {
        /// The repository's folder.
        repository: PathBuf,
        /// The file's newest path within it.
        path: PathBuf,
    },
    /// The versions of several files in a git repository, as one timeline.
    GitFiles {
        /// The repository's folder.
        repository: PathBuf,
        /// The files' newest paths within it.
        paths: Vec<PathBuf>,
    },
    /// One long table.
    Column {
        /// Its file.
        path: PathBuf,
        /// The column that has the date of each row's snapshot. It does not become data.
        column: String,
    },
}

/// How to import an archive.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ArchiveOptions {
    /// How to import each snapshot. It cannot have a file of rejects.
    pub import: ImportOptions,
    /// Whether a snapshot that is refused is passed over, and does not stop the rest.
    pub skip_refused: bool,
}

/// What became of a snapshot.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// It was committed.
    #[non_exhaustive]
    Added {
        /// Its commit, which other series share if they have the same date. In a dry run that is not stored.
        commit: CommitId,
        /// How many records of each type it changed.
        stats: BTreeMap<String, Stat>,
        /// Its types, and what changed in their schemas.
        types: Vec<ImportedType>,
        /// What the user should know, a sentence each.
        notes: Vec<String>,
    },
    /// It has the same rows as the one before.
    Unchanged,
    /// An earlier run took it.
    Known,
    /// No run took it, and a later snapshot has been committed, so it has no place now.
    Older,
    /// It was refused.
    Refused(Error),
}

/// One snapshot of an archive, and what became of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct ImportedSnapshot {
    /// Its file, and in git its commit.
    pub name: String,
    /// Its date.
    pub as_of: AsOf,
    /// What became of it.
    pub outcome: Outcome,
}

/// What the import of an archive did.
#[derive(Debug)]
#[non_exhaustive]
pub struct ImportedArchive {
    /// Every snapshot, oldest first.
    pub snapshots: Vec<ImportedSnapshot>,
    /// What the user should know about the archive as a whole, a sentence each.
    pub notes: Vec<String>,
    /// If it went through a source's branch, what came of merging that.
    pub merged: Option<Merged>,
}

/// An archive's snapshots, oldest first. Those that are to share a commit are together.
struct Listing {
    snapshots: Vec<Snapshot>,
    notes: Vec<String>,
}

struct Snapshot {
    name: String,
    /// What its series is called, which is its type unless it has many.
    series: String,
    as_of: AsOf,
    content: Content,
}

enum Content {
    File(PathBuf),
    Git(Blob),
    Rows(Portion),
}

impl Snapshot {
    /// What tells whether it has changed since it was imported.
    fn id(&self) -> Result<String> {
        match &self.content {
            Content::File(path) => files::fingerprint(path).map_err(Error::io(&self.name)),
            Content::Git(blob) => Ok(blob.commit.clone()),
            Content::Rows(portion) => Ok(portion.hash().to_string()),
        }
    }

    fn shares_commit_with(&self, other: &Self) -> bool {
        match (&self.content, &other.content) {
            (Content::Git(own), Content::Git(its)) => own.commit == its.commit,
            _ => self.as_of == other.as_of,
        }
    }
}

pub(crate) fn import_archive(
    data_set: &DataSet,
    archive: &Archive,
    options: &ArchiveOptions,
    author: &Author,
) -> Result<ImportedArchive> {
    let mut import = options.import.in_folder_of(data_set);
    if import.rejects.is_some() {
        return Err(Error::BadArgument("the import of an archive has no file of rejects".into()));
    }
    import.read.may_lack_columns = true;
    let (Listing { snapshots, mut notes }, blobs) = list(data_set, archive, &import.read)?;
    if snapshots.is_empty() {
        return Err(Error::BadArgument("there are no files to import there".into()));
    }
    let has_tables =
        |it: &Snapshot| matches!(&it.content, Content::File(path) if files::has_tables(path));
    let slugs = snapshots
        .iter()
        .map(|it| import.read.slug.clone().or((!has_tables(it)).then(|| it.series.clone())));
    let slugs = Vec::from_iter(BTreeSet::from_iter(slugs));
    let source = &on_source_branch(data_set, &mut import, &slugs)?;

    let mut run = Run::new(source, &snapshots, &import, options.skip_refused, author, blobs);
    let outcome = retry(|| run.resume());
    // What was committed before a refusal is merged all the same.
    let is_refused = matches!(outcome, Err(Error::SnapshotRefused { .. }));
    let merged = (outcome.is_ok() || is_refused).then(|| merge_source(data_set, &import, author));
    let (merged, ()) = (merged.transpose()?.flatten(), outcome?);
    let outcomes = run.into_outcomes();
    if outcomes.iter().all(|it| matches!(it, Outcome::Known | Outcome::Older)) {
        notes.extend(check_nothing_is_pending(source, &import, &slugs)?);
    }
    let described =
        |(Snapshot { name, as_of, .. }, outcome)| ImportedSnapshot { name, as_of, outcome };
    Ok(ImportedArchive {
        snapshots: snapshots.into_iter().zip(outcomes).map(described).collect(),
        notes,
        merged,
    })
}

fn list(
    data_set: &DataSet,
    archive: &Archive,
    read: &ReadOptions,
) -> Result<(Listing, Option<Blobs>)> {
    let of_git = |repository, paths| {
        let mut blobs = Blobs::open(repository)?;
        Ok((git::list(repository, paths, read, &mut blobs)?, Some(blobs)))
    };
    let head = data_set.view()?.head()?;
    match archive {
        Archive::Files(paths) => Ok((files::list(paths, read, &head.version)?, None)),
        Archive::Git { repository, path } => of_git(repository, std::slice::from_ref(path)),
        Archive::GitFiles { repository, paths } => of_git(repository, paths),
        Archive::Column { path, column } => {
            Ok((long_table::list(path, column, read, &head)?, None))
        }
    }
}

/// With no new snapshot, options that hide columns or rows had no effect. This refuses or warns,
/// so that no one thinks that they did.
fn check_nothing_is_pending(
    data_set: &DataSet,
    options: &ImportOptions,
    slugs: &[Option<String>],
) -> Result<Option<String>> {
    let head = data_set.view()?.head()?;
    let is_pending = |rule: &&Rule| {
        matches!(rule, Rule::Ignore(_)) && !head.shapings().any(|(_, it)| it.has(rule))
    };
    if let Some(column) = options.read.shaping.rules().find(is_pending).and_then(Rule::column) {
        return Err(Error::BadArgument(format!(
            "no snapshot is new, so {column:?} was not left out; import the newest one alone to do that"
        )));
    }
    let is_shown = |it: &TypeInfo| {
        options.private && it.public.count > 0 && slugs.contains(&Some(it.slug.clone()))
    };
    let shown = head.version.types().into_iter().find(is_shown);
    Ok(shown
        .map(|it| format!("no snapshot is new, so the public records of {} stay public", it.slug)))
}
