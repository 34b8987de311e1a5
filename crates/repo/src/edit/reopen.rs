//! What a draft says of the rows under withheld ids, and how the owner lets them be public again.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_store::Row;

use super::{Draft, Fate, Returned};
use crate::row_key::RowKey;
use crate::withheld::{LazyWithheld, WithheldList};
use crate::{Access, Result, Version, Withholding};

const RETURNS_NOTED: usize = 20;

impl Draft {
    /// Allows public data again under those of `ids` that were withheld, and gives them.
    pub(super) fn reopen(&mut self, slug: &str, ids: &[String]) -> Result<BTreeSet<String>> {
        let (withheld, records) = (self.view.withheld.get()?, self.records(slug)?);
        let closed = withheld.closed(slug, &self.key(slug)?.unwrap_or_default());
        let (mut list, mut reopened) = (WithheldList::clone(&withheld), BTreeSet::new());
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
                "new data under {slug} {id:?}{more} can be public from now on; what was withheld stays erased"
            ));
            self.new_withheld = Some(list.stage(&self.staging)?);
            let list = Arc::new(list);
            self.view.withheld = LazyWithheld::new(move || Ok(WithheldList::clone(&list)));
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
                Fate::KeptOut => format!("{slug} {id:?} is withheld and kept out, so its new data was not stored; remove it from the source too"),
                _ => format!("{slug} {id:?} was withheld, so the new data under its id is kept private; `attestory access public` with that id changes that"),
            });
        }
        let more = returned.len().saturating_sub(RETURNS_NOTED);
        self.notes.extend(
            (more > 0)
                .then(|| format!("{more} more rows came under withheld ids, and none is public")),
        );
    }
}

impl Version {
    /// The rows that have data under withheld ids, where the owner has not allowed that to be public.
    pub(crate) fn returned(&self) -> Result<Vec<Returned>> {
        let (withheld, mut returned) = (self.withheld.get()?, Vec::new());
        for slug in withheld.types().filter(|slug| self.find_type(slug).is_some()) {
            if !self.holds(slug)? {
                continue;
            }
            let closed = withheld.closed(slug, &RowKey(self.description(slug)?.key));
            for (access, fate) in [(Access::Private, Fate::Private), (Access::Public, Fate::Public)]
            {
                let rows = closed.rows_in(&self.table(slug, access))?;
                returned.extend(rows.iter().map(|row| Returned {
                    slug: slug.into(),
                    id: row.id.into(),
                    fate,
                }));
            }
        }
        Ok(returned)
    }
}
