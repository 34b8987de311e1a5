//! A branch is a name for a commit.

use super::refs::update_refs;
use crate::model::{CommitId, Error, Result, check_name, retry};
use crate::read::DataSet;

pub(crate) fn create_branch(data_set: &DataSet, name: &str, rev: &str) -> Result<CommitId> {
    check_name(name)?;
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let start = data_set.view_of(&snapshot)?.resolve(rev)?;
        if start.content.public_only && snapshot.refs().salt.is_some() {
            return Err(Error::Blind(rev.into()));
        }
        data_set.store.begin(&snapshot).commit(|refs| {
            match refs.branches.insert(name.into(), start.commit.id) {
                Some(_) => Err(Error::BranchExists(name.into())),
                None => Ok(()),
            }
        })?;
        Ok(start.commit.id)
    })
}

/// Makes a branch that only a remote has. Says whether there is then a branch of this name.
pub(super) fn adopt_branch(data_set: &DataSet, name: &str) -> Result<bool> {
    let refs = data_set.snapshot()?.refs().clone();
    if let [(only, _)] = Vec::from_iter(refs.namesakes_of(name))[..]
        && !refs.branches.contains_key(name)
    {
        refs.check_not_merging()?;
        return create_branch(data_set, name, only).map(|_| true);
    }
    Ok(refs.branches.contains_key(name))
}

/// Moves a branch forward to each remote's branch of the same name that has gone on from it.
pub(super) fn catch_up_with_remotes(data_set: &DataSet, name: &str) -> Result<()> {
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let (before, view) = (snapshot.refs(), data_set.view_of(&snapshot)?);
        let mut head = before.head_of(name)?;
        for (other, &theirs) in before.namesakes_of(name) {
            // An owner takes a contributor's commits only by a merge.
            let is_blind = view.commit(theirs)?.content.is_none_or(|it| it.public_only);
            if is_blind && before.salt.is_some() || view.descend([head], theirs)? {
                continue;
            }
            if !view.descend([theirs], head)? {
                return Err(Error::SourceBranchParted {
                    branch: name.into(),
                    other: other.clone(),
                });
            }
            head = theirs;
        }
        if head != before.head_of(name)? {
            let heads = [(name.into(), head)].into();
            data_set.store.begin(&snapshot).commit(|refs| refs.move_branches(before, &heads))?;
        }
        Ok(())
    })
}

pub(crate) fn switch(data_set: &DataSet, name: &str) -> Result<()> {
    adopt_branch(data_set, name)?;
    update_refs(data_set, |refs| {
        refs.check_not_merging()?;
        refs.head_of(name)?;
        refs.branch = name.into();
        Ok(())
    })
}

pub(crate) fn delete_branch(data_set: &DataSet, name: &str, force: bool) -> Result<CommitId> {
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let (before, mut view) = (snapshot.refs(), data_set.view_of(&snapshot)?);
        let head = before.head_of(name)?;
        view.branches.remove(name);
        if before.branch == name {
            return Err(Error::CurrentBranch(name.into()));
        }
        if !force && !view.descend(view.heads()?, head)? {
            return Err(Error::Unmerged(name.into()));
        }
        data_set.store.begin(&snapshot).commit(|refs| {
            if (&refs.branches, &refs.branch) != (&before.branches, &before.branch) {
                return Err(Error::BranchMoved(name.into()));
            }
            refs.branches.remove(name);
            Ok(())
        })?;
        Ok(head)
    })
}
