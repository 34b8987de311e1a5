//! What a draft says of the rows under withheld ids, and how the owner lets them be public again.

use attestory_formats::advice::step;
use attestory_formats::advise;
use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_store::Row;

use super::Draft;
use crate::model::{Fate, Result, Returned, Withholding, Withholdings};
use crate::read::LazyWithholdings;

const RETURNS_NOTED: usize = 20;

impl Draft {
    /// Allows public data again under those of `ids` that were withheld, and gives them.
    pub(super) fn reopen(&mut self, slug: &str, ids: &[String]) -> Result<BTreeSet<String>> {
        let (withholdings, records) = (self.view.withholdings.get()?, self.records(slug)?);
        let closed = self.closed(slug, &self.key(slug)?.unwrap_or_default())?;
        let (mut list, mut reopened) = (Withholdings::clone(&withholdings), BTreeSet::new());
        for id in ids.iter().filter(|_| self.has_private_set() && !closed.is_empty()) {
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
            self.notes.push(format!(
                "new data under {slug} {id:?}{more} can be public from now on; what was withheld stays erased").into());
            self.new_withholdings = Some(list.stage(&self.staging)?);
            let list = Arc::new(list);
            self.view.withholdings = LazyWithholdings::new(move || Ok(Withholdings::clone(&list)));
        }
        Ok(reopened)
    }

    /// The rows that have come under withheld ids.
    pub(crate) fn returned(&self) -> Vec<Returned> {
        self.returns.list()
    }

    pub(super) fn note_returns(&mut self) {
        let mut returned = self.returned();
        returned.retain(|it| it.fate != Fate::Erased);
        for row in returned.iter().take(RETURNS_NOTED) {
            let (slug, id) = (&row.slug, &row.id);
            self.notes.push(match row.fate {
                Fate::KeptOut => format!("{slug} {id:?} is withheld and kept out, so its new data was not stored; remove it from the source too").into(),
                _ => advise!("{} was withheld, so the new data under its id is kept private; {} with that id changes that", format!("{slug} {id:?}"), step("set_access").on("public")),
            });
        }
        let more = returned.len().saturating_sub(RETURNS_NOTED);
        self.notes.extend((more > 0).then(|| {
            format!("{more} more rows came under withheld ids, and none is public").into()
        }));
    }
}
