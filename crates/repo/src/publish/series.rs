//! The commits that one publish releases, when it is to release each of them.

use std::collections::HashMap;

use crate::model::{Commit, CommitId, Result};
use crate::read::View;

/// The commits after `released` on the longest line of history from it to `head`, oldest first. Each
/// release must descend from the one before, so the other side of a merge comes only with the merge.
pub(super) fn unreleased_line(
    view: &View,
    released: Option<CommitId>,
    head: CommitId,
) -> Result<Vec<CommitId>> {
    let floor = released.map(|id| view.commit(id)).transpose()?.map_or(0, |it| it.height);
    let above =
        view.commits([head]).take_while(|it| it.as_ref().map_or(true, |it| it.height > floor));
    let above = above.collect::<Result<Vec<_>>>()?;

    // For each commit that descends from the release, the length of its line and the parent on it.
    let mut lines = HashMap::<CommitId, (u64, Option<&Commit>)>::new();
    let by_id = HashMap::<_, _>::from_iter(above.iter().map(|commit| (commit.id, commit)));
    for commit in above.iter().rev() {
        let through = |parent: &CommitId| match lines.get(parent) {
            Some((length, _)) => Some((length + 1, by_id.get(parent).copied())),
            None => released.is_none_or(|id| id == *parent).then_some((1, None)),
        };
        // A source's own branch lacks the corrections, however long it is.
        let rank = |(length, parent): &(u64, Option<&Commit>)| {
            (!parent.is_some_and(Commit::is_uncorrected), *length)
        };
        let longest = commit.parents.iter().filter_map(through).max_by_key(rank);
        lines.extend(longest.map(|line| (commit.id, line)));
    }
    let before = |id: &CommitId| lines.get(id)?.1;
    let earlier = std::iter::successors(before(&head), |commit| before(&commit.id));
    // A contributor's commit is released only as part of the owner's merge of it.
    let is_blind = |commit: &Commit| commit.content.as_ref().map(|it| it.public_only);
    let head_is_blind = is_blind(&view.commit(head)?).unwrap_or(true);
    let is_releasable =
        |commit: &&Commit| is_blind(commit).is_some_and(|is_blind| !is_blind || head_is_blind);
    let mut line = vec![head];
    line.extend(earlier.filter(is_releasable).map(|commit| commit.id));
    line.reverse();
    Ok(line)
}
