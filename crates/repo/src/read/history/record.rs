//! One record's changes.

use attestory_tree::json::canonical;
use attestory_tree::record;
use std::collections::{HashMap, HashSet};

use attestory_store::{Row, pipeline};
use attestory_tree::{Hash, Semver};

use crate::model::{
    Access, Commit, CommitId, Error, Result, Sides, merge_fields, merge_flag, value_of,
};
use crate::read::diff::RecordChange;
use crate::read::version::{Record, Version};
use crate::read::view::View;
use crate::table::Slot;

/// Neighbouring commits share most of their nodes and leaves, so each job takes a run of them.
const COMMITS_PER_JOB: usize = 128;

/// A change to one record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// The commit that made it.
    pub commit: Commit,
    /// The first release that has the commit behind it, if any has.
    pub semver: Option<Semver>,
    /// What the record was, and became.
    pub change: RecordChange,
}

/// A record's hash and set, if it is there.
type State = Option<(Hash, Access)>;

impl View {
    /// The changes that led to a record as it is at `head`, oldest first.
    ///
    /// Where a merge took the record from one side, only that side is followed. Columns have the
    /// names that they have at `head`, so a rename is no change.
    pub fn history(&self, slug: &str, id: &str, head: CommitId) -> Result<Vec<Event>> {
        let commits = self.commits([head]).collect::<Result<Vec<_>>>()?;
        let states = self.states(slug, id, &commits)?;
        let first_releases = self.first_releases(&commits)?;
        let names = states
            .contains_key(&head)
            .then(|| self.revision(head))
            .transpose()?
            .map(|it| it.version);
        let (mut followed, mut events) = (HashSet::from([head]), Vec::new());
        for commit in &commits {
            let Some(state) = states.get(&commit.id).filter(|_| followed.contains(&commit.id))
            else {
                continue;
            };
            let mut parents = commit.parents.clone();
            if !parents.iter().all(|parent| states.contains_key(parent)) {
                parents = Vec::from_iter(self.parent(commit)?.filter(|it| states.contains_key(it)));
            }
            if let Some(&same) = parents.iter().find(|parent| states.get(parent) == Some(state)) {
                followed.insert(same);
                continue;
            }
            let before =
                if parents.len() > 1 { self.parent(commit)? } else { parents.first().copied() };
            let new = self.revision(commit.id)?.version;
            let old =
                before.map_or(Ok(new.emptied()), |at| self.revision(at).map(|it| it.version))?;
            let diff = old.diff(&new).in_names_of(names.as_ref().unwrap_or(&new));
            if let Some(change) = diff.record(slug, id)? {
                events.push(Event {
                    commit: commit.clone(),
                    semver: first_releases.get(&commit.id).copied(),
                    change,
                });
            }
            followed.extend(parents);
        }
        // The changes of both sides are already listed, so a merge is shown only where its result
        // differs from theirs combined.
        let mut shown = None;
        events.reverse();
        events.retain_mut(|Event { commit, change, .. }| {
            if commit.parents.len() > 1 {
                change.old = shown.take();
            }
            shown = match (&change.old, &shown, &change.new) {
                (Some(old), Some(shown), Some(new)) => Some(replay(old, shown, new)),
                _ => change.new.clone(),
            };
            !Record::look_alike(change.old.as_ref(), change.new.as_ref())
        });
        Ok(events)
    }

    /// The record in each of the commits whose version this copy holds.
    fn states(&self, slug: &str, id: &str, commits: &[Commit]) -> Result<HashMap<CommitId, State>> {
        // Oldest first, since a leaf is a patch to an older one.
        let runs = commits.rchunks(COMMITS_PER_JOB).map(|run| {
            run.iter()
                .rev()
                .map(|commit| Ok((commit.id, self.version_of(commit)?)))
                .collect::<Result<Vec<_>>>()
        });
        let (view, slug, id) = (self.clone(), slug.to_owned(), id.to_owned());
        let states = pipeline::try_map(
            runs,
            |_| 1 << 20,
            move |run| {
                let mut states = Vec::new();
                for (commit, version) in
                    run.into_iter().filter_map(|(commit, version)| Some((commit, version?)))
                {
                    match view.version(version).and_then(|version| state_in(&version, &slug, &id)) {
                        Err(Error::NotHeld(_)) => {}
                        state => states.push((commit, state?)),
                    }
                }
                Ok(states)
            },
        );
        Ok(states.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The first release that includes each of `commits`, which come each before its parents.
    pub(super) fn first_releases(&self, commits: &[Commit]) -> Result<HashMap<CommitId, Semver>> {
        let own = self.releases().map(|release| release.map(|it| (it.commit, it.entry.semver)));
        let mut first: HashMap<_, _> = own.collect::<Result<_>>()?;
        // A later release that is not behind the head can still be the first one to include these
        // commits.
        let known: HashSet<_> = commits.iter().map(|commit| commit.id).collect();
        let latest = self.latest_release()?.map(|release| release.commit);
        let others =
            self.commits(latest.filter(|it| !known.contains(it))).collect::<Result<Vec<_>>>()?;
        for commit in others.iter().chain(commits) {
            let Some(&semver) = first.get(&commit.id) else { continue };
            for &parent in &commit.parents {
                first.entry(parent).and_modify(|own| *own = semver.min(*own)).or_insert(semver);
            }
        }
        Ok(first)
    }
}

fn state_in(version: &Version, slug: &str, id: &str) -> Result<State> {
    let records = version.records(slug)?;
    let Slot::Held(access, body) = records.slot(id)? else { return Ok(None) };
    Ok(Some((records.table().identity(Row::new(id, &body)).0, access)))
}

/// `shown` with the changes from `old` to `new` made to it, field by field.
fn replay(old: &Record, shown: &Record, new: &Record) -> Record {
    let sides = Sides { base: old, ours: shown, theirs: new };
    let values = sides.map(|side| side.data.as_deref().map(value_of));
    if values.iter().any(Option::is_none) {
        return new.clone();
    }
    let merged =
        merge_fields(values.each_ref().map(Option::as_ref), &mut |_, it| it.theirs.cloned());
    let data = canonical(&merged.unwrap_or_default());
    Record {
        hash: Hash::of(record::canonical(&new.id, &new.slug, &data)),
        data: Some(data),
        access: Access::private_if(merge_flag(sides.map(|side| side.access == Access::Private))),
        ..new.clone()
    }
}
