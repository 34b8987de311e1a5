//! Imports a history: a commit for each dated file, or for each version of a file in git.

mod file_dates;
mod files;
pub(super) mod git;
mod resume;
mod survey;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use attestory_formats::{Input, ReadOptions, Rule};
use attestory_store::Staging;

pub(crate) use self::file_dates::has_day;
use self::git::{Blob, Blobs};
use self::resume::Earlier;
use super::import::{Import, ImportOptions, ImportedType, on_source_branch};
use crate::model::{
    AsOf, Authorship, Commit, CommitId, Error, ErrorKind, Refs, Result, Silent, Stat, Taken, Unit,
    retry,
};
use crate::read::{DataSet, TypeInfo, View};
use crate::write::draft::{Author, Draft, conclude};
use crate::write::guard::Namings;

/// The branch moves about this often, so a kill loses little work and few commits wait for the disk.
const BATCH_TIME: Duration = Duration::from_secs(1);

/// Where the snapshots of a history are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Archive {
    /// Files, or folders of them, each with a date in its name.
    Files(Vec<PathBuf>),
    /// The versions of one file in a git repository.
    Git {
        /// The repository's folder.
        repository: PathBuf,
        /// The file's newest path within it.
        path: PathBuf,
    },
}

/// How to import an archive.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ArchiveOptions {
    /// How to import each snapshot. It cannot be a dry run, or have a file of rejects.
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
        /// Its commit.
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
}

struct Listing {
    snapshots: Vec<Snapshot>,
    /// What the files are called, apart from their dates.
    stem: String,
    notes: Vec<String>,
}

struct Snapshot {
    name: String,
    as_of: AsOf,
    content: Content,
}

enum Content {
    File(PathBuf),
    Git(Blob),
}

impl Snapshot {
    fn id(&self) -> Result<String> {
        match &self.content {
            Content::File(path) => files::fingerprint(path).map_err(Error::io(&self.name)),
            Content::Git(blob) => Ok(blob.commit.clone()),
        }
    }
}

struct Run<'a> {
    data_set: &'a DataSet,
    options: ImportOptions,
    skip_refused: bool,
    author: &'a Author,
    /// What the commits call this archive: its type, or if it has many, its files' stem.
    series: String,
    blobs: Option<Blobs>,
}

/// How far a run has come.
struct Position {
    /// The branch's head, with all that has been staged.
    head: CommitId,
    /// The commit of the last snapshot that changed anything.
    last: Option<CommitId>,
    /// The dates of the snapshots since, which changed nothing.
    unchanged: Vec<AsOf>,
    namings: Namings,
}

pub(crate) fn import_archive(
    data_set: &DataSet,
    archive: &Archive,
    options: &ArchiveOptions,
    author: &Author,
) -> Result<ImportedArchive> {
    let mut import = options.import.in_folder_of(data_set);
    if import.dry_run || import.rejects.is_some() {
        return Err(Error::BadArgument(
            "the import of an archive has no dry run, and no file of rejects".into(),
        ));
    }
    import.read.may_lack_columns = true;
    let (Listing { snapshots, stem, mut notes }, blobs) = match archive {
        Archive::Files(paths) => (files::list(paths, &import.read)?, None),
        Archive::Git { repository, path } => {
            (git::list(repository, path)?, Some(Blobs::open(repository)?))
        }
    };
    if snapshots.is_empty() {
        return Err(Error::BadArgument("there are no files to import there".into()));
    }
    let series = import.read.slug.clone().unwrap_or(stem);
    let data_set = &on_source_branch(data_set, &import, vec![import.read.slug.clone()])?;
    let mut run = Run {
        data_set,
        options: import,
        skip_refused: options.skip_refused,
        author,
        series,
        blobs,
    };
    let mut outcomes = Vec::new();
    retry(|| run.resume(&snapshots, &mut outcomes))?;
    if outcomes.iter().all(|it| matches!(it, Outcome::Known | Outcome::Older)) {
        notes.extend(run.check_nothing_is_pending()?);
    }
    let outcomes = snapshots.into_iter().zip(outcomes);
    let snapshots = outcomes.map(|(Snapshot { name, as_of, .. }, outcome)| ImportedSnapshot {
        name,
        as_of,
        outcome,
    });
    Ok(ImportedArchive { snapshots: snapshots.collect(), notes })
}

impl Run<'_> {
    /// Imports all that the branch lacks. `outcomes` has those of the snapshots that are done with.
    fn resume(&mut self, snapshots: &[Snapshot], outcomes: &mut Vec<Outcome>) -> Result<()> {
        let view = self.data_set.view()?;
        let head = view.head()?;
        let earlier = Earlier::find(&view, head.commit.id, &self.series)?;
        outcomes.extend(earlier.outcomes(snapshots)?.into_iter().skip(outcomes.len()));
        self.survey(&snapshots[outcomes.len()..], &head)?;

        let mut position = Position {
            head: head.commit.id,
            last: earlier.last.map(|it| it.id),
            unchanged: Vec::new(),
            namings: Namings::default(),
        };
        self.data_set.progress.start(
            "Importing",
            (snapshots.len() - outcomes.len()) as u64,
            Unit::Items,
        );
        while outcomes.len() < snapshots.len() {
            outcomes.extend(self.batch(&snapshots[outcomes.len()..], &mut position)?);
            if let Some(Outcome::Refused(cause)) =
                outcomes.pop_if(|it| matches!(it, Outcome::Refused(_)) && !self.skip_refused)
            {
                let added =
                    outcomes.iter().filter(|it| matches!(it, Outcome::Added { .. })).count();
                return Err(Error::SnapshotRefused {
                    name: snapshots[outcomes.len()].name.clone(),
                    added,
                    cause: cause.into(),
                });
            }
        }
        Ok(())
    }

    /// With no new snapshot, options that hide columns or rows had no effect. This refuses or warns,
    /// so that no one thinks that they did.
    fn check_nothing_is_pending(&self) -> Result<Option<String>> {
        let head = self.data_set.view()?.head()?;
        let is_pending = |rule: &&Rule| {
            matches!(rule, Rule::Ignore(_)) && !head.shapings().any(|(_, it)| it.has(rule))
        };
        if let Some(column) =
            self.options.read.shaping.rules().find(is_pending).and_then(Rule::column)
        {
            return Err(Error::BadArgument(format!(
                "no snapshot is new, so {column:?} was not left out; import the newest one alone to do that"
            )));
        }
        let is_shown = |it: &TypeInfo| it.public.count > 0 && it.slug == self.series;
        Ok((self.options.private && head.version.types().iter().any(is_shown)).then(|| {
            format!("no snapshot is new, so the public records of {} stay public", self.series)
        }))
    }

    /// Stages a commit for each of the first few snapshots, and then moves the branch once.
    fn batch(&mut self, snapshots: &[Snapshot], position: &mut Position) -> Result<Vec<Outcome>> {
        let (snapshot, started) = (self.data_set.snapshot()?, Instant::now());
        let (transaction, refs) =
            (self.data_set.store.begin(&snapshot), &self.data_set.refs_of(&snapshot));
        refs.check_not_merging()?;
        if refs.head()? != position.head {
            return Err(Error::BranchMoved(refs.branch.clone()));
        }
        let mut view = self.data_set.view_of(&snapshot)?.with_progress(Arc::new(Silent));
        let (mut outcomes, mut newest) = (Vec::new(), None);
        for snapshot in snapshots {
            let place = Place { view: &view, staging: transaction.staging(), refs };
            outcomes.push(match self.take(snapshot, place, position) {
                Ok(Some((outcome, draft))) => {
                    view.secrets = Some(draft.guard.list.clone());
                    newest = Some(draft);
                    outcome
                }
                Ok(None) => Outcome::Unchanged,
                Err(error) if is_fault_of_snapshot(&error) => Outcome::Refused(error),
                Err(error) => return Err(error),
            });
            self.data_set.progress.advance(1);
            let must_stop =
                matches!(outcomes.last(), Some(Outcome::Refused(_))) && !self.skip_refused;
            if must_stop || started.elapsed() > BATCH_TIME {
                break;
            }
        }
        if let Some(draft) = newest {
            let content = draft.view.revision(position.head)?.content;
            conclude(self.data_set, transaction, draft, &content, refs, Some(position.head))?;
        }
        Ok(outcomes)
    }

    /// A snapshot's tables, and the options that give them their types.
    fn open(&mut self, snapshot: &Snapshot) -> Result<(Vec<Input>, ReadOptions)> {
        let mut read = self.options.read.clone();
        let inputs = match (&snapshot.content, &mut self.blobs) {
            (Content::Git(blob), Some(blobs)) => blobs.tables(blob, &read)?,
            (Content::File(path), _) => Input::open_all(path, &read)?,
            (Content::Git(_), None) => Vec::new(),
        };
        // A file's own stem has its date, or changes when git renames it.
        if matches!(&inputs[..], [only] if !only.is_in_container()) && !self.series.is_empty() {
            read.slug = Some(self.series.clone());
        }
        Ok((inputs, read))
    }

    /// Stages the commit of a snapshot, unless it changes nothing.
    fn take(
        &mut self,
        snapshot: &Snapshot,
        place: Place<'_>,
        position: &mut Position,
    ) -> Result<Option<(Outcome, Draft)>> {
        let (inputs, read) = self.open(snapshot)?;
        let options = ImportOptions { read, is_of_archive: true, ..self.options.clone() };
        let draft_on = |base| -> Result<_> {
            let mut import = Import::new(&inputs, &options);
            loop {
                let mut draft = Draft::new(place.view, place.staging, base, place.refs.salt)?;
                (draft.guard.namings, draft.guard.answer) =
                    (position.namings.clone(), self.author.new_rows);
                if let Some(types) = import.attempt(&mut draft)? {
                    let content = draft.finish()?;
                    return Ok((draft, content, types));
                }
            }
        };
        // A snapshot that is like the last one must not undo what has been corrected since.
        let is_like = |last| {
            let unchanged =
                Draft::new(place.view, place.staging, last, place.refs.salt)?.finish()?;
            Ok::<_, Error>(!draft_on(last)?.1.is_news_after(&unchanged))
        };
        let is_like_last = position
            .last
            .is_some_and(|last| last != position.head && is_like(last).unwrap_or(false));
        let drafted = (!is_like_last).then(|| draft_on(position.head)).transpose()?;
        let Some((draft, content, types)) =
            drafted.filter(|it| it.1.is_news_after(&it.0.base.content))
        else {
            position.unchanged.push(snapshot.as_of.clone());
            return Ok(None);
        };
        let taken = Taken {
            series: self.series.clone(),
            id: snapshot.id()?,
            unchanged: std::mem::take(&mut position.unchanged),
        };
        let authorship = Authorship {
            snapshot: Some(taken),
            uncorrected: self.data_set.branch.is_some(),
            as_of: Some(snapshot.as_of.clone()),
            ..self.authorship(snapshot)
        };
        let commit = Commit::stage(
            place.staging,
            std::slice::from_ref(&draft.base.commit),
            &content,
            Some(authorship),
        )?;
        (position.head, position.last) = (commit, Some(commit));
        let notes =
            draft.report.notes.iter().map(|note| note.worded(&*self.data_set.wording)).collect();
        Ok(Some((
            Outcome::Added { commit, stats: draft.report.stats.clone(), types, notes },
            draft,
        )))
    }

    fn authorship(&self, snapshot: &Snapshot) -> Authorship {
        match &snapshot.content {
            Content::Git(blob) => {
                Authorship { author: blob.author.clone(), ..self.author.stamp(&blob.message) }
            }
            Content::File(path) => self
                .author
                .stamp(&format!("Import {}", path.file_name().unwrap_or_default().display())),
        }
    }
}

/// Where the commits of a batch are staged.
#[derive(Clone, Copy)]
struct Place<'a> {
    view: &'a View,
    staging: &'a Staging,
    refs: &'a Refs,
}

/// Whether the fault is the snapshot's own, so that the next one may not have it.
fn is_fault_of_snapshot(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Input | ErrorKind::Unconfirmed)
}
