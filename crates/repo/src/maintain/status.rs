//! Where a data set stands, as far as this copy knows. It looks at no other place.

use std::collections::{BTreeMap, HashSet};

use attestory_tree::Semver;
use serde::Serialize;

use super::fsck::is_site_behind;
use crate::model::{CommitId, Result, without_password};
use crate::read::{DataSet, View};
use crate::sync::team_remotes;

/// Where a data set stands.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The current branch.
    pub branch: String,
    /// Its head.
    pub commit: CommitId,
    /// The last release.
    pub latest: Option<Semver>,
    /// How many of the branch's commits are behind no release. It is 0 if a publish would release nothing.
    pub unreleased: u64,
    /// For each of the team's remotes, how many of the branch's commits it lacked when it was last seen.
    pub unpushed: BTreeMap<String, u64>,
    /// The commit that is being merged or reverted, while that has conflicts.
    pub merging: Option<CommitId>,
    /// The places that a withholding has yet to reach.
    pub unerased: Vec<String>,
    /// Whether the log has a recovery key.
    pub has_recovery_key: bool,
}

pub(crate) fn status(data_set: &DataSet) -> Result<Status> {
    let snapshot = data_set.snapshot()?;
    let (refs, view) = (snapshot.refs(), data_set.view_of(&snapshot)?);
    let (head, latest) = (view.head()?, view.latest_release()?);
    let is_released =
        latest.as_ref().is_some_and(|it| it.entry.version_hash == head.version.hash());
    let unreleased = if is_released {
        0
    } else {
        commits_beyond(&view, head.commit.id, latest.iter().map(|it| it.commit))?
    };
    let mut unpushed = BTreeMap::new();
    for name in team_remotes(refs).iter().filter_map(|place| refs.name_of(place)) {
        let theirs =
            refs.remote_branches.iter().filter(|(it, _)| it.split('/').next() == Some(&name));
        let count = commits_beyond(&view, head.commit.id, theirs.map(|(_, head)| *head))?;
        unpushed.insert(name, count);
    }

    // A colleague who has no signing key cannot erase from the sites, and leaves that to whoever has.
    let mut unerased = refs.unerased.clone();
    if is_site_behind(&view)? {
        unerased.extend(refs.home.iter().chain(&refs.copies).cloned());
    }
    Ok(Status {
        branch: refs.branch.clone(),
        commit: head.commit.id,
        latest: latest.map(|it| it.entry.semver),
        unreleased,
        unpushed,
        merging: view.merging(),
        unerased: unerased.iter().map(|it| without_password(it)).collect(),
        has_recovery_key: view.keys.recovery().is_some(),
    })
}

/// How many commits are behind `head` and behind none of `known`. The first, which is empty, does not count.
fn commits_beyond(
    view: &View,
    head: CommitId,
    known: impl Iterator<Item = CommitId>,
) -> Result<u64> {
    let mut known = HashSet::<_>::from_iter(known);
    let (mut waiting, mut count) = (HashSet::from([head]), 0);
    for commit in view.commits(known.iter().copied().chain([head]).collect::<Vec<_>>()) {
        let commit = commit?;
        let is_waited_for = waiting.remove(&commit.id);
        if known.contains(&commit.id) {
            known.extend(commit.parents);
        } else if is_waited_for {
            count += u64::from(!commit.parents.is_empty());
            waiting.extend(commit.parents);
        }
        if waiting.is_empty() {
            break;
        }
    }
    Ok(count)
}
