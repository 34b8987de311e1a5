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
    let is_namesake =
        |known: &&String| known.split_once('/').is_some_and(|(_, branch)| branch == name);
    if let [only] = Vec::from_iter(refs.remote_branches.keys().filter(is_namesake))[..]
        && !refs.branches.contains_key(name)
    {
        refs.check_not_merging()?;
        return create_branch(data_set, name, only).map(|_| true);
    }
    Ok(refs.branches.contains_key(name))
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
