//! The changes of a type's records, along one line of versions. Applied in order, they give its rows.

use std::collections::{HashMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

use attestory_store::pipeline;
use attestory_tree::Semver;

use super::Revision;
use crate::model::{AsOf, Commit, CommitId, Error, Result};
use crate::read::diff::{Diff, RecordChange};
use crate::read::version::Version;
use crate::read::view::View;

/// Neighbouring versions share most of their nodes and leaves, so each job takes a run of them.
const STEPS_PER_JOB: usize = 128;

type Ids = (Bound<String>, Bound<String>);
type Stream<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// A commit that changed a type.
#[non_exhaustive]
pub struct TypeStep {
    /// The commit.
    pub commit: Commit,
    /// The first release that has the commit behind it, if any has.
    pub semver: Option<Semver>,
    /// Whether that release has been retracted.
    pub is_retracted: bool,
    /// When the type's rows in it were true.
    pub as_of: Option<AsOf>,
    /// Its version.
    pub version: Version,
    /// From the version before it to its own, with the columns under the names that the last version has.
    pub diff: Diff,
}

/// The commits that changed a type, oldest first.
#[derive(Clone)]
pub struct TypeHistory {
    slug: Arc<str>,
    steps: Arc<[TypeStep]>,
}

/// A change to one record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// The commit that made it.
    pub commit: Commit,
    /// The first release that has the commit behind it, if any has.
    pub semver: Option<Semver>,
    /// When it became true.
    pub as_of: Option<AsOf>,
    /// The date of the record's next change, if it has had one.
    pub until: Option<AsOf>,
    /// What the record was, and became.
    pub change: RecordChange,
}

/// A change, with the positions of its step and of the step that next changed its record.
pub struct Placed {
    /// The change.
    pub change: RecordChange,
    /// The position of its step.
    pub step: usize,
    /// The position of the step that next changed its record, if there is one and it was asked for.
    pub next: Option<usize>,
}

impl View {
    /// A type's history in the releases of a site, or in the commits that `~` follows from `head`.
    /// Where a clone has left versions out, their changes come with the next one that it holds.
    pub fn type_history(&self, slug: &str, head: &Revision) -> Result<TypeHistory> {
        head.version.records(slug)?;
        let (mut semver, mut held) = (self.first_release_with(&head.commit)?, Vec::new());
        for commit in self.line(head.commit.clone()) {
            let commit = commit?;
            semver = self.release_of(&commit)?.map(|it| it.entry.semver).or(semver);
            if let Some(version) = self.held_version_of(&commit)?
                && version.holds(slug)?
            {
                held.push((self.with_later_secrets(version, &commit)?, commit, semver));
            }
        }
        let (retracted, mut before, mut steps) = (self.retracted()?, self.empty_version(), vec![]);
        for (version, commit, semver) in held.into_iter().rev() {
            if before.find_type(slug) != version.find_type(slug) {
                steps.push(TypeStep {
                    is_retracted: semver.is_some_and(|it| retracted.contains(&it)),
                    as_of: match self.own_date(&commit)? {
                        None => self.type_as_of(&commit, slug)?,
                        own => own,
                    },
                    diff: before.diff(&version).in_names_of(&head.version),
                    version: version.clone(),
                    commit,
                    semver,
                });
            }
            before = version;
        }
        Ok(TypeHistory { slug: slug.into(), steps: steps.into() })
    }

    /// The changes that led to a record as it is at `head`, oldest first. Columns have the names that
    /// they have at `head`, so a rename is no change.
    pub fn history(&self, slug: &str, id: &str, head: CommitId) -> Result<Vec<Event>> {
        let history = self.type_history(slug, &self.revision(head)?)?;
        let only = Bound::Included(id.to_owned());
        let event = |Placed { change, step, next }| {
            let TypeStep { commit, semver, as_of, .. } = &history.steps[step];
            let until = next.and_then(|next| history.steps[next].as_of.clone());
            Event { commit: commit.clone(), semver: *semver, as_of: as_of.clone(), until, change }
        };
        history.changes((only.clone(), only), true)?.map(|it| it.map(event)).collect()
    }
}

impl TypeHistory {
    /// Its steps, oldest first.
    pub fn steps(&self) -> &[TypeStep] {
        &self.steps
    }

    /// The changes to the records with these ids, oldest first. `with_next` takes a pass of its own,
    /// and memory for each change after the first step.
    pub fn changes(&self, ids: Ids, with_next: bool) -> Result<Stream<Placed>> {
        if let (Bound::Included(id), Bound::Included(last)) = &ids
            && id == last
        {
            return Ok(Box::new(self.changes_of_record(id)?.into_iter().map(Ok)));
        }
        let mut later = if with_next { self.later_steps(&ids)? } else { HashMap::new() };
        let history = self.clone();
        let changes = (0..self.steps.len()).flat_map(move |step| -> Stream<_> {
            match history.steps[step].diff.records_in(&history.slug, ids.clone()) {
                Ok(changes) => Box::new(changes.map(move |change| Ok((change?, step)))),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        });
        Ok(Box::new(changes.map(move |found| {
            let (change, step) = found?;
            let next = later.get_mut(&change.id).and_then(|steps| {
                steps.pop_front_if(|first| *first == step);
                steps.front().copied()
            });
            Ok(Placed { change, step, next })
        })))
    }

    /// For each record, the steps after the first that change it.
    fn later_steps(&self, ids: &Ids) -> Result<HashMap<String, VecDeque<usize>>> {
        let mut later = HashMap::<_, VecDeque<_>>::new();
        for (step, TypeStep { diff, .. }) in self.steps.iter().enumerate().skip(1) {
            for change in diff.records_in(&self.slug, ids.clone())? {
                later.entry(change?.id).or_default().push_back(step);
            }
        }
        Ok(later)
    }

    fn changes_of_record(&self, id: &str) -> Result<Vec<Placed>> {
        let (history, id) = (self.clone(), id.to_owned());
        let of_run = move |start: usize| {
            let mut found = Vec::new();
            for (step, it) in history.steps.iter().enumerate().skip(start).take(STEPS_PER_JOB) {
                let change = it.diff.record(&history.slug, &id)?;
                found.extend(change.map(|change| Placed { change, step, next: None }));
            }
            Ok::<_, Error>(found)
        };
        let starts = (0..self.steps.len()).step_by(STEPS_PER_JOB).map(Ok);
        let runs = pipeline::try_map(starts, |_| 1 << 20, of_run).collect::<Result<Vec<_>>>()?;
        let (mut changes, mut next) = (Vec::from_iter(runs.into_iter().flatten()), None);
        changes.iter_mut().rev().for_each(|it| it.next = next.replace(it.step));
        Ok(changes)
    }
}
