//! Tells from two small files that a site has nothing new, as most nightly pulls find.

use super::remotes::remote_name;
use crate::model::{FIRST_BRANCH, Refs, Result};
use crate::read::{Location, View, read_checkpoint, site_snapshot, storage_at};

/// Whether the last pull from this site was finished, and the site still has just that log.
pub(super) fn has_nothing_new(location: &Location, refs: &Refs, view: &View) -> Result<bool> {
    let remote = remote_name(refs, location);
    let pulled = refs.remote_branches.get(&format!("{remote}/{FIRST_BRANCH}"));
    let is_caught_up = refs.takes_drafts.get(&location.to_string()) == Some(&false)
        && refs.unfinished.is_none()
        && view.log.signed_size()? == view.log.size()
        && view.latest_release()?.is_some_and(|latest| Some(&latest.commit) == pulled);
    let Some(known) = view.log.checkpoint.as_ref().filter(|_| is_caught_up) else {
        return Ok(false);
    };
    // Whatever is amiss here is for the full pull to report.
    let storage = storage_at(location)?;
    if !matches!(read_checkpoint(&*storage), Ok(Some((offered, _))) if offered == *known) {
        return Ok(false);
    }
    let Ok(Some(state)) = site_snapshot(&storage) else { return Ok(false) };
    let sealed = state.refs().sealed_head(&view.keys);
    let signed = view.keys.verify(known, &refs.policy()?).ok().map(|verified| verified.head);
    Ok(sealed.is_some() && sealed == signed)
}
