//! Commits the snapshots that a branch lacks, a batch at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use attestory_formats::{Input, ReadOptions};
use attestory_store::Staging;

use super::git::Blobs;
use super::resume::Earlier;
use super::{Content, Outcome, Snapshot};
use crate::model::{
    self, AsOf, Authorship, Commit, CommitId, Error, ErrorKind, Links, Refs, Result, Silent, Taken,
    Unit,
};
use crate::read::{DataSet, View};
use crate::write::draft::{Author, Draft, conclude};
use crate::write::guard::Namings;
use crate::write::import::{Import, ImportOptions, ImportedType, file_name};

/// The branch moves about this often, so a kill loses little work and few commits wait for the disk.
const BATCH_TIME: Duration = Duration::from_secs(1);

pub(super) struct Run<'a> {
    pub(super) data_set: &'a DataSet,
    pub(super) snapshots: &'a [Snapshot],
    /// What became of each snapshot that is done with.
    pub(super) outcomes: Vec<Option<Outcome>>,
    pub(super) options: &'a ImportOptions,
    /// By name.
    pub(super) series: BTreeMap<&'a str, Series>,
    /// The positions of those whose commits are only staged, and are lost if another writer gets there first.
    unsaved: Vec<usize>,
    skip_refused: bool,
    author: &'a Author,
    blobs: Option<Blobs>,
    namings: Namings,
}

/// How far one series has come.
#[derive(Default)]
pub(super) struct Series {
    /// How to read it, with what the survey found.
    pub(super) read: ReadOptions,
    /// The position of its newest snapshot.
    newest: usize,
    /// The commit of its last snapshot that changed anything.
    last: Option<CommitId>,
    /// The dates of its snapshots since, which changed nothing.
    unchanged: Vec<AsOf>,
    /// Whether an earlier run has come to its end, so that a refusal is of one bad night and not of a missing flag.
    is_established: bool,
}

/// Where the commits of a batch are staged.
#[derive(Clone, Copy)]
struct Place<'a> {
    view: &'a View,
    staging: &'a Staging,
    refs: &'a Refs,
}

/// The commit of one date, which is staged again as each of its snapshots joins it.
struct Growing {
    parent: Commit,
    id: CommitId,
    taken: Vec<Taken>,
    links: BTreeMap<String, Links>,
    names: Vec<String>,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        data_set: &'a DataSet,
        snapshots: &'a [Snapshot],
        options: &'a ImportOptions,
        skip_refused: bool,
        author: &'a Author,
        blobs: Option<Blobs>,
    ) -> Self {
        let series = snapshots.iter().enumerate().map(|(newest, it)| {
            (it.series.as_str(), Series { read: options.read.clone(), newest, ..Series::default() })
        });
        Self {
            series: series.collect(),
            outcomes: snapshots.iter().map(|_| None).collect(),
            namings: Namings::default(),
            unsaved: Vec::new(),
            data_set,
            snapshots,
            options,
            skip_refused,
            author,
            blobs,
        }
    }

    pub(super) fn into_outcomes(self) -> Vec<Outcome> {
        self.outcomes.into_iter().flatten().collect()
    }

    /// The positions of the snapshots that are not done with.
    pub(super) fn pending(&self) -> Vec<usize> {
        (0..self.snapshots.len()).filter(|&at| self.outcomes[at].is_none()).collect()
    }

    /// Imports all that the branch lacks.
    pub(super) fn resume(&mut self) -> Result<()> {
        self.unsaved.drain(..).for_each(|at| self.outcomes[at] = None);
        let view = self.data_set.view()?;
        let head = view.head()?;
        for (&name, series) in &mut self.series {
            let own = Vec::from_iter(
                (0..self.snapshots.len()).filter(|&at| self.snapshots[at].series == name),
            );
            let earlier = Earlier::find(&view, head.commit.id, name)?;
            let known =
                earlier.outcomes(&Vec::from_iter(own.iter().map(|&at| &self.snapshots[at])))?;
            for (at, outcome) in own.into_iter().zip(known) {
                self.outcomes[at].get_or_insert(outcome);
            }
            (series.last, series.is_established) =
                (earlier.last.map(|it| it.0.id), earlier.is_established);
            series.unchanged.clear();
        }
        self.survey(&head)?;

        let (pending, snapshots) = (self.pending(), self.snapshots);
        self.data_set.progress.start("Importing", pending.len() as u64, Unit::Items);
        let dates = Vec::from_iter(
            pending.chunk_by(|&a, &b| snapshots[a].shares_commit_with(&snapshots[b])),
        );
        let (mut rest, mut head) = (&dates[..], head.commit.id);
        while !rest.is_empty() {
            let done = self.batch(rest, &mut head)?;
            if let Some(&at) =
                rest[..done].iter().copied().flatten().find(|&&at| self.must_stop_at(at))
            {
                return self.fail_at(at);
            }
            rest = &rest[done..];
        }
        // A series that is broken tonight has held back no other.
        let broken = self.series.values().map(|it| it.newest).find(|&at| self.is_fatal(at));
        broken.map_or(Ok(()), |at| self.fail_at(at))
    }

    fn fail_at(&mut self, at: usize) -> Result<()> {
        let Some(Outcome::Refused(cause)) = self.outcomes[at].take() else { return Ok(()) };
        let added =
            self.outcomes.iter().filter(|it| matches!(it, Some(Outcome::Added { .. }))).count();
        Err(Error::SnapshotRefused {
            name: self.snapshots[at].name.clone(),
            added,
            cause: cause.into(),
        })
    }

    /// Whether a snapshot has been refused, and the user has not asked to pass over such.
    fn is_fatal(&self, at: usize) -> bool {
        matches!(self.outcomes[at], Some(Outcome::Refused(_)))
            && !self.skip_refused
            && !self.options.dry_run
    }

    fn must_stop_at(&self, at: usize) -> bool {
        self.is_fatal(at) && !self.series[self.snapshots[at].series.as_str()].is_established
    }

    /// Stages a commit for each of the first few dates, and then moves the branch once. Gives how many it took.
    fn batch(&mut self, dates: &[&[usize]], head: &mut CommitId) -> Result<usize> {
        let (snapshot, started) = (self.data_set.snapshot()?, Instant::now());
        let (transaction, refs) =
            (self.data_set.store.begin(&snapshot), &self.data_set.refs_of(&snapshot));
        refs.check_not_merging()?;
        if refs.head()? != *head {
            return Err(Error::BranchMoved(refs.branch.clone()));
        }
        let mut view = self.data_set.view_of(&snapshot)?.with_progress(Arc::new(Silent));
        let (mut newest, mut done) = (None, 0);
        for &positions in dates {
            let draft = self.take_date(positions, &mut view, transaction.staging(), refs, head)?;
            (newest, done) = (draft.or(newest), done + 1);
            let is_due = started.elapsed() > BATCH_TIME && !self.options.dry_run;
            if is_due || positions.iter().any(|&at| self.must_stop_at(at)) {
                break;
            }
        }
        if let Some(draft) = newest.filter(|_| !self.options.dry_run) {
            let content = draft.view.revision(*head)?.content;
            conclude(self.data_set, transaction, draft, &content, refs, Some(*head))?;
        }
        self.unsaved.clear();
        Ok(done)
    }

    /// Stages one commit of the snapshots at these positions, and gives its last draft, if they change anything.
    fn take_date(
        &mut self,
        positions: &[usize],
        view: &mut View,
        staging: &Staging,
        refs: &Refs,
        head: &mut CommitId,
    ) -> Result<Option<Draft>> {
        let (parent, mut newest) = (view.within(staging.objects()).commit(*head)?, None);
        let (taken, links, names) = Default::default();
        let mut growing = Growing { id: parent.id, parent, taken, links, names };
        self.unsaved.extend(positions);
        for &at in positions {
            self.outcomes[at] =
                Some(match self.take(at, Place { view, staging, refs }, &mut growing) {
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
        }
        *head = growing.id;
        for &at in positions {
            if let Some(Outcome::Added { commit, .. }) = &mut self.outcomes[at] {
                *commit = *head;
                self.series.entry(&self.snapshots[at].series).or_default().last = Some(*head);
            }
        }
        Ok(newest)
    }

    /// A snapshot's tables, and the options that give them their types.
    pub(super) fn open(&mut self, snapshot: &Snapshot) -> Result<(Vec<Input>, ReadOptions)> {
        let mut read = self.series[snapshot.series.as_str()].read.clone();
        let inputs = match (&snapshot.content, &mut self.blobs) {
            (Content::Git(blob), Some(blobs)) => blobs.tables(blob, &read)?,
            (Content::File(path), _) => Input::open_all(path, &read)?,
            (Content::Rows(portion), _) => vec![portion.open(&snapshot.name, &read)?],
            (Content::Git(_), None) => Vec::new(),
        };
        // A file's own stem has its date, or changes when git renames it.
        if matches!(&inputs[..], [only] if !only.is_in_container()) && !snapshot.series.is_empty() {
            read.slug = Some(snapshot.series.clone());
        }
        Ok((inputs, read))
    }

    /// Adds a snapshot to the commit of its date, unless it changes nothing.
    fn take(
        &mut self,
        at: usize,
        place: Place<'_>,
        growing: &mut Growing,
    ) -> Result<Option<(Outcome, Draft)>> {
        let snapshot = &self.snapshots[at];
        let (inputs, read) = self.open(snapshot)?;
        let options = ImportOptions { read, is_of_archive: true, ..self.options.clone() };
        let draft_on = |base| self.draft(&inputs, &options, place, base);
        // A snapshot that is like the last one must not undo what has been corrected since.
        let is_like = |last| {
            let unchanged =
                Draft::new(place.view, place.staging, last, place.refs.salt)?.finish()?;
            Ok::<_, Error>(!draft_on(last)?.1.is_news_after(&unchanged))
        };
        let last = self.series[snapshot.series.as_str()].last;
        let is_like_last = last.is_some_and(|last| {
            last != growing.id
                && !has_same_rows(place, [last, growing.id], &options.read)
                && is_like(last).unwrap_or(false)
        });
        let drafted = (!is_like_last).then(|| draft_on(growing.id)).transpose()?;
        let series = self.series.entry(&snapshot.series).or_default();
        let Some((draft, mut content, types)) =
            drafted.filter(|it| it.1.is_news_after(&it.0.base.content))
        else {
            series.unchanged.push(snapshot.as_of.clone());
            return Ok(None);
        };
        growing.taken.push(Taken {
            series: snapshot.series.clone(),
            id: snapshot.id()?,
            unchanged: std::mem::take(&mut series.unchanged),
            newest: at == series.newest,
        });
        growing.links.append(&mut content.links);
        content.links.clone_from(&growing.links);
        growing.names.push(file_name(&snapshot.name).into());
        let stamp = match &snapshot.content {
            Content::Git(blob) => {
                Authorship { author: blob.author.clone(), ..self.author.stamp(&blob.message) }
            }
            _ => self.author.stamp(&format!("Import {}", growing.names.join(", "))),
        };
        let authorship = Authorship {
            snapshots: growing.taken.clone(),
            uncorrected: self.data_set.branch.is_some(),
            as_of: Some(snapshot.as_of.clone()),
            ..stamp
        };
        let parents = std::slice::from_ref(&growing.parent);
        growing.id = Commit::stage(place.staging, parents, &content, Some(authorship))?;
        let notes =
            draft.report.notes.iter().map(|note| note.worded(&*self.data_set.wording)).collect();
        let outcome =
            Outcome::Added { commit: growing.id, stats: draft.report.stats.clone(), types, notes };
        Ok(Some((outcome, draft)))
    }

    fn draft(
        &self,
        inputs: &[Input],
        options: &ImportOptions,
        place: Place<'_>,
        base: CommitId,
    ) -> Result<(Draft, model::Content, Vec<ImportedType>)> {
        let mut import = Import::new(inputs, options);
        loop {
            let mut draft = Draft::new(place.view, place.staging, base, place.refs.salt)?;
            (draft.guard.namings, draft.guard.answer) =
                (self.namings.clone(), self.author.new_rows);
            draft.guard.archive_rules.clone_from(&self.options.read.shaping);
            if let Some(types) = import.attempt(&mut draft)? {
                let content = draft.finish()?;
                return Ok((draft, content, types));
            }
        }
    }
}

/// Whether the one type that is being read is known to be the same in two commits.
fn has_same_rows(place: Place<'_>, commits: [CommitId; 2], read: &ReadOptions) -> bool {
    let view = place.view.within(place.staging.objects());
    let [old, new] =
        commits.map(|id| view.revision(id).ok()?.version.find_type(read.slug.as_ref()?));
    old.is_some() && old == new
}

/// Whether the fault is the snapshot's own, so that the next one may not have it.
/// A correction that it would undo is at stake in each later one too.
fn is_fault_of_snapshot(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Input | ErrorKind::Unconfirmed)
        && !matches!(error, Error::UndoesCorrections { .. })
}
