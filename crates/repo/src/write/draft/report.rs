//! What a draft has to tell the user.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use attestory_formats::advice::{Advice, step};
use attestory_formats::advise;

use crate::model::{Fate, Returned, Stat};

const RETURNS_NOTED: usize = 20;

#[derive(Default)]
pub(crate) struct Report {
    /// How many records of each type differ from the base's.
    pub(crate) stats: BTreeMap<String, Stat>,
    pub(crate) notes: Vec<Advice>,
    pub(crate) returns: Returns,
}

impl Report {
    /// Takes over the notes and the returned rows of another draft, but not its counts.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.notes.extend(other.notes);
        for Returned { slug, id, fate } in other.returns.list() {
            self.returns.add(&slug, &id, fate);
        }
    }

    /// Says what became of each row that has new data under a withheld id.
    pub(super) fn note_returns(&mut self) {
        let mut returned = self.returns.list();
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

/// The rows that have come back under withheld ids, by type and id. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Returns(Arc<Mutex<BTreeMap<(String, String), Fate>>>);

impl Returns {
    pub(crate) fn add(&self, slug: &str, id: &str, fate: Fate) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((slug.into(), id.into()), fate);
    }

    pub(crate) fn list(&self) -> Vec<Returned> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        all.into_iter().map(|((slug, id), fate)| Returned { slug, id, fate }).collect()
    }
}
