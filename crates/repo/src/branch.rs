//! A branch is a name for a commit.

use attestory_tree::Semver;

use crate::error::retry;
use crate::{CommitId, Error, Repo, Result};

const MAX_NAME_BYTES: usize = 200;

/// Refuses a name that a `REV` would read as something else.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_./".contains(c);
    let problem = if name.len() > MAX_NAME_BYTES
        || !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(is_allowed)
    {
        "it has up to 200 letters, digits and - _ . /, and starts with a letter or digit"
    } else if ["HEAD", "latest"].contains(&name) || name.parse::<Semver>().is_ok() {
        "it would be read as a release or as the head"
    } else {
        return Ok(());
    };
    Err(Error::BadArgument(format!("{name:?} cannot be a name: {problem}")))
}

impl Repo {
    /// Makes a branch at the commit `rev`.
    pub fn create_branch(&self, name: &str, rev: &str) -> Result<CommitId> {
        check_name(name)?;
        retry(|| {
            let snapshot = self.snapshot()?;
            let start = self.view_of(&snapshot)?.resolve(rev)?;
            if start.content.public_only && snapshot.refs().salt.is_some() {
                return Err(Error::Blind(rev.into()));
            }
            self.store.begin(&snapshot).commit(|refs| {
                match refs.branches.insert(name.into(), start.commit.id) {
                    Some(_) => Err(Error::BranchExists(name.into())),
                    None => Ok(()),
                }
            })?;
            Ok(start.commit.id)
        })
    }

    /// Makes `name` the branch that commands read and commit to.
    /// If only a remote has a branch of that name, it is made here first.
    pub fn switch(&self, name: &str) -> Result<()> {
        let refs = self.snapshot()?.refs().clone();
        let is_namesake =
            |known: &&String| known.split_once('/').is_some_and(|(_, branch)| branch == name);
        if let [only] = Vec::from_iter(refs.remote_branches.keys().filter(is_namesake))[..]
            && !refs.branches.contains_key(name)
        {
            refs.check_not_merging()?;
            self.create_branch(name, only)?;
        }
        self.update_refs(|refs| {
            refs.check_not_merging()?;
            refs.head_of(name)?;
            refs.branch = name.into();
            Ok(())
        })
    }

    /// Removes a branch, and gives its head. Unless `force`, something else must reach that.
    pub fn delete_branch(&self, name: &str, force: bool) -> Result<CommitId> {
        retry(|| {
            let snapshot = self.snapshot()?;
            let (before, mut view) = (snapshot.refs(), self.view_of(&snapshot)?);
            let head = before.head_of(name)?;
            view.branches.remove(name);
            if before.branch == name {
                return Err(Error::CurrentBranch(name.into()));
            }
            if !force && !view.descend(view.heads()?, head)? {
                return Err(Error::Unmerged(name.into()));
            }
            self.store.begin(&snapshot).commit(|refs| {
                if (&refs.branches, &refs.branch) != (&before.branches, &before.branch) {
                    return Err(Error::BranchMoved(name.into()));
                }
                refs.branches.remove(name);
                Ok(())
            })?;
            Ok(head)
        })
    }
}
