//! A type's secrets are not public in another type until someone says so, as when a file is imported under the wrong name.

use std::collections::BTreeSet;

use super::fingerprints::{Fingerprinter, columns_of};
use super::listing::traces;
use super::new_rows::{settle_rows, types_with_secrets};
use crate::model::{Error, Reason, Result, Trace};
use crate::table::{added_ids, entries_among};
use crate::write::draft::Draft;

/// Looks at a type that was there before. A new one is asked about in any case.
pub(super) fn settle_other_types_secrets(draft: &mut Draft, slug: &str) -> Result<()> {
    let source = draft.guard.source(slug);
    if source.columns.is_empty()
        || draft.base.version.find_type(slug).is_none()
        || draft.types.is_private(slug)
    {
        return Ok(());
    }
    let (before, columns) = (draft.base.version.description(slug)?, columns_of(draft, slug)?);
    for other in types_with_secrets(draft)?.into_iter().filter(|it| it != slug) {
        let Some(theirs) = draft.types.description(&other)? else { continue };
        // Only a source that has all of that type's columns is taken for its source.
        if !theirs.shape.columns().all(|name| columns.contains(name)) {
            continue;
        }
        let ignoring = draft.guard.list.of_type(&other).ignoring();
        let ignored = Vec::from_iter(
            columns.iter().filter(|it| !before.shape.has(it) && ignoring.ignores(it)).cloned(),
        );
        if !ignored.is_empty() && !draft.guard.public_columns {
            return Err(Error::IgnoredElsewhere { slug: slug.into(), other, columns: ignored });
        }
        let (old, now) =
            (draft.base.records(slug)?.tables.public, draft.records(slug)?.tables.public);
        let private = match draft.records(&other) {
            Err(Error::NotHeld(_)) => continue,
            records => records?.tables.private,
        };
        let mut fingerprinter = Fingerprinter::new(draft, &other, theirs.key.clone(), &columns);
        fingerprinter.add_shared([&theirs.shape.columns().map(String::from).collect(), &columns]);
        let ids = added_ids(&old, &now)?;
        let mut secret = BTreeSet::from_iter(fingerprinter.among(&[private], &ids)?);
        for (id, trace) in entries_among::<Trace>(&traces(draft, &other), ids.clone())? {
            secret.extend(trace.data().map(|it| (it, id.clone())));
        }
        let ids = secret.iter().map(|it| it.1.clone()).collect();
        let rows = fingerprinter
            .among(&[now], &ids)?
            .into_iter()
            .filter(|it| secret.contains(it))
            .map(|it| it.1);
        settle_rows(draft, slug, &rows.collect(), Reason::OfOtherType(other))?;
    }
    Ok(())
}
