//! Tells new data under a withheld id from versions of the record that another copy still has.

use super::log::News;
use crate::model::{Access, Refs, Release, Result, Withholding, Withholdings};
use crate::read::{Peer, View};
use crate::write::shown_in;

/// Gives a test for each withholding: whether data that the peer has under its id came later, and
/// so need not be erased.
pub(super) fn later_data_test(
    peer: &Peer,
    refs: &Refs,
    own: &View,
    news: &News,
) -> Result<impl Fn(&Withholding) -> bool + use<>> {
    let list = own.withholdings.get()?;
    let is_any = !list.all().is_empty();
    let theirs = if is_any { peer.view.withholdings.get()? } else { Default::default() };
    let logged = if is_any { own.log.withholdings()? } else { Default::default() };
    let (is_teammate, keeps_out) =
        (peer.is_teammate_of(refs), refs.salt.is_some() && peer.refs.is_some());
    let unlogged =
        list.all().iter().filter(|it| !is_teammate && it.reopened && !logged.has_heard(it));
    let unlogged = Withholdings::new(unlogged.cloned());
    let releases = if unlogged.all().is_empty() { Vec::new() } else { own.released_versions(0)? };
    let released = shown_in(&unlogged, &releases)?;
    let mut predated = Withholdings::default();
    for withholding in unlogged.all() {
        if was_released_before(withholding, &news.releases, &peer.view)? {
            predated.add(withholding.clone());
        }
    }
    Ok(move |withholding: &Withholding| {
        // A withholding of unreleased data is never logged, so a peer outside the team cannot hear
        // of it. But if the record had other ids, the peer may hold the erased data from those.
        // And a release that was signed before the withholding cannot have later data.
        let is_beyond_reach = !is_teammate
            && withholding.reopened
            && !list.has_followed(withholding)
            && !logged.has_heard(withholding)
            && !predated.has_heard(withholding)
            && !withholding.hashes.iter().any(|hash| released.contains(hash));
        let is_kept_out = keeps_out && withholding.keep_out && withholding.is_closed();
        !is_kept_out && (theirs.has_heard(withholding) || is_beyond_reach)
    })
}

/// Whether any of these releases has the withheld id, and was signed before it was withheld.
fn was_released_before(
    withholding: &Withholding,
    releases: &[Release],
    view: &View,
) -> Result<bool> {
    let Some((slug, id)) = withholding.record() else { return Ok(false) };
    for release in releases.iter().filter(|it| it.entry.created_at <= withholding.created_at) {
        let Some(version) = view.version_if_held(release.entry.version_hash)? else { continue };
        let table = version.table(slug, Access::Public);
        if table.is_held()? && table.get(id)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
