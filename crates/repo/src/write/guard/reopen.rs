//! How the owner lets data under a withheld id be public again.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_store::Row;

use super::closed;
use crate::model::{Result, Withholding, Withholdings};
use crate::read::LazyWithholdings;
use crate::write::draft::Draft;

/// Allows public data again under those of `ids` that were withheld, and gives them.
pub(crate) fn reopen(draft: &mut Draft, slug: &str, ids: &[String]) -> Result<BTreeSet<String>> {
    let (withholdings, records) = (draft.view.withholdings.get()?, draft.records(slug)?);
    let closed = closed(draft, slug, &draft.types.key(slug)?.unwrap_or_default())?;
    let (mut list, mut reopened) = (Withholdings::clone(&withholdings), BTreeSet::new());
    for id in ids.iter().filter(|_| draft.has_private_set() && !closed.is_empty()) {
        let body = records.slot(id)?.body().unwrap_or_default();
        let data = records.table().data(Row::new(id, &body))?;
        for request in closed.of_row(id, data.as_deref()) {
            list.add(Withholding { reopened: true, ..request.clone() });
            reopened.insert(id.clone());
        }
    }
    if let Some(id) = reopened.first() {
        let more = if reopened.len() > 1 {
            format!(" and {} more", reopened.len() - 1)
        } else {
            String::new()
        };
        draft.report.notes.push(format!(
                "new data under {slug} {id:?}{more} can be public from now on; what was withheld stays erased").into());
        draft.secrets.new_withholdings = Some(list.stage(&draft.staging)?);
        let list = Arc::new(list);
        draft.view.withholdings = LazyWithholdings::new(move || Ok(Withholdings::clone(&list)));
    }
    Ok(reopened)
}
