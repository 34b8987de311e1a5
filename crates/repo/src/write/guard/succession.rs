//! Guards a version that was made elsewhere, before it becomes a branch's head as it stands.

use super::review::settle_new_types;
use super::{Origin, catch_up};
use crate::model::{Commit, Content, Result};
use crate::read::Revision;
use crate::write::draft::{Draft, Rules};

/// The revision that is to follow the draft's base: `ahead`, or a commit on it that applies the
/// secrets which its maker did not know.
pub(crate) fn guard_successor(draft: &mut Draft, ahead: Revision) -> Result<Revision> {
    let mut next = draft.successor(ahead.clone())?;
    (next.guard.origin, next.guard.must_settle) = (Origin::Team, true);
    settle_new_types(&mut next, &draft.base, &ahead)?;
    let content = next.finish()?;
    draft.guard.list = next.guard.list;
    if content.version == ahead.content.version {
        return Ok(ahead);
    }
    draft.report.absorb(next.report);
    draft.view.revision(Commit::stage(&draft.staging, &[ahead.commit], &content, None)?)
}

/// Guards a base that came as a version with no commit, and is to follow `head`. Whoever receives
/// a version has said that its public rows are public, but for those that the list keeps private.
pub(crate) fn guard_received_version(draft: &mut Draft, head: &Revision) -> Result<Content> {
    if !draft.has_private_set() {
        return Ok(draft.base.content.clone());
    }
    (draft.rules, draft.guard.unseen) = (Rules::of(&head.content), head.content.unseen.clone());
    draft.guard.origin = Origin::Team;
    let received = draft.types.access_sets();
    catch_up::apply_list(draft)?;
    super::listing::list_private_records(draft)?;
    let is_same = draft.types.access_sets() == received;
    let content = draft.finish()?;
    Ok(if is_same { Content { version: draft.base.content.version, ..content } } else { content })
}
