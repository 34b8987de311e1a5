//! What a publish does before it turns to a site or a server: it learns the team's secrets.

use super::hosted::publish_there;
use super::team::hear_from_remotes;
use crate::model::{Access, Error, Question, Reason, Result, SomeIds};
use crate::publish::{PublishOptions, Published};
use crate::read::DataSet;
use crate::table::added_ids;
use crate::write::{apply_secrets, take_listings, update_refs};

pub(crate) fn publish(data_set: &DataSet, options: &PublishOptions) -> Result<Published> {
    // A remote that cannot be reached must not hold back an erasure.
    if options.no_release {
        return publish_there(data_set, options);
    }
    // This gives a store of an older format its list.
    take_listings(data_set, &[])?;
    check_has_rules(data_set, options)?;
    check_blind_new_ids(data_set, options)?;
    if !options.offline {
        hear_from_remotes(data_set)?;
    }
    let is_of_head = options.commit.is_none() || options.commit == data_set.view()?.head_id().ok();
    let publish_with_secrets_applied = || {
        let notes = apply_secrets(data_set, &options.author)?.notes;
        let published =
            publish_there(data_set, &PublishOptions { commit: None, ..options.clone() })?;
        Ok(Published { notes: [notes, published.notes].concat(), ..published })
    };
    match publish_there(data_set, options) {
        Err(Error::WithheldSince(_)) if is_of_head => publish_with_secrets_applied(),
        Err(Error::NewRows(_)) if is_of_head && options.author.new_rows.is_some() => {
            publish_with_secrets_applied()
        }
        published => published,
    }
}

/// A clone of a site has none of its publisher's checks or ignored columns, and must not go on as if there were none.
fn check_has_rules(data_set: &DataSet, options: &PublishOptions) -> Result<()> {
    let view = data_set.view()?;
    if !view.is_made_under_rules || data_set.snapshot()?.refs().wants_no_rules {
        return Ok(());
    } else if options.without_rules {
        return update_refs(data_set, |refs| {
            refs.wants_no_rules = true;
            Ok(())
        });
    }
    let head = view.revision(options.commit.map_or_else(|| view.head_id(), Ok)?)?;
    let is_released =
        view.latest_release()?.is_some_and(|it| it.entry.version_hash == head.version.hash());
    if is_released || head.content.has_rules() { Ok(()) } else { Err(Error::NoRules) }
}

/// A clone of a site cannot see which ids are private, so any new one could be.
fn check_blind_new_ids(data_set: &DataSet, options: &PublishOptions) -> Result<()> {
    let view = data_set.view()?;
    if view.is_owners || options.author.new_rows == Some(Access::Public) {
        return Ok(());
    }
    let head = view.revision(options.commit.map_or_else(|| view.head_id(), Ok)?)?.version;
    let Some(latest) = view.latest_release()?.filter(|_| head.root.private.is_some()) else {
        return Ok(());
    };
    let released = view.version(latest.entry.version_hash)?;
    for slug in released.diff(&head).types().into_iter().map(|it| it.slug) {
        let [old, new] = [&released, &head].map(|it| it.table(&slug, Access::Public));
        let rows = SomeIds::from_iter(added_ids(&old, &new)?);
        if rows.count > 0 {
            return Err(Error::NewRows(Question { slug, rows, reason: Reason::Unseen }.into()));
        }
    }
    Ok(())
}
