//! Commits that only bring a branch into line with the list of secrets.

use attestory_store::Staging;
use attestory_tree::Hash;

use crate::model::{CommitId, Result, Withholding};
use crate::read::{DataSet, View};
use crate::write::draft::{Author, Draft, Edited, Then, edit};
use crate::write::guard::{Origin, settle_withheld};

/// Drafts and commits a change that only applies secrets, and so makes no record any newer.
fn edit_for_secrets(
    data_set: &DataSet,
    author: &Author,
    mut change: impl FnMut(&mut Draft) -> Result<Then>,
) -> Result<Edited> {
    edit(data_set, &Author { as_of: None, ..author.clone() }, |draft| {
        (draft.guard.origin, draft.keeps_dates) = (Origin::Team, true);
        change(draft)
    })
}

/// Commits whatever the list of secrets calls for on the current branch.
pub(crate) fn apply_secrets(data_set: &DataSet, author: &Author) -> Result<Edited> {
    edit_for_secrets(data_set, author, |draft| {
        draft.guard.must_settle = true;
        Then::commit("Apply what has been made private or withheld")
    })
}

/// Refuses a commit whose rows could be secrets that its author did not know of, under other ids.
pub(crate) fn check_doubts(
    view: &View,
    scratch: &Staging,
    commit: CommitId,
    salt: Option<Hash>,
) -> Result<()> {
    let content = view.revision(commit)?.content;
    let name = view
        .secrets
        .as_ref()
        .map(|list| Ok::<_, crate::model::Error>(list.name(&*view.withholdings.get()?)));
    if salt.is_none() || content.public_only || name.transpose()? == Some(content.secrets) {
        return Ok(());
    }
    let mut draft = Draft::new(view, scratch, commit, salt)?;
    (draft.guard.origin, draft.guard.must_settle) = (Origin::Team, true);
    draft.finish().map(drop)
}

/// Commits the removal of what has just been withheld. Its message names nothing, since no erasure reaches a message.
pub(crate) fn remove_erased(
    data_set: &DataSet,
    erased: &[Withholding],
    author: &Author,
) -> Result<Edited> {
    edit_for_secrets(data_set, author, |draft| {
        settle_withheld(draft, erased)?;
        let files = erased.iter().filter(|it| it.record().is_none()).flat_map(|it| &it.hashes);
        draft.files.declarations.extend(files.map(|&file| (file, None)));
        Then::commit("Remove what has been withheld")
    })
}
