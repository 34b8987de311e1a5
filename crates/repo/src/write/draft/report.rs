//! What a draft has to tell the user.

use std::collections::BTreeMap;

use attestory_formats::advice::{Advice, step};
use attestory_formats::advise;

use crate::model::{Fate, Returned, Stat};

const RETURNS_NOTED: usize = 5;

#[derive(Default)]
pub(crate) struct Report {
    /// How many records of each type differ from the base's.
    pub(crate) stats: BTreeMap<String, Stat>,
    pub(crate) notes: Vec<Advice>,
    /// The rows that came under withheld ids.
    pub(crate) returned: Vec<Returned>,
}

impl Report {
    /// Takes over the notes and the returned rows of another draft, but not its counts.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.notes.extend(other.notes);
        self.returned.extend(other.returned);
    }

    /// Says which rows were left out because they are of withheld records.
    pub(super) fn note_left_out(&mut self, rows: Vec<Returned>) {
        for Returned { slug, id, fate } in rows.iter().take(RETURNS_NOTED) {
            let fact = format!("{slug} {id:?} is withheld, so it was left out");
            self.notes.push(match fate {
                Fate::Erased => advise!("{}; remove it from the source too", fact),
                _ => advise!("{}; remove it from the source too, or if the id is someone else's now, open it with {}", fact, step("set_access").on("public")),
            });
        }
        let more = rows.len().saturating_sub(RETURNS_NOTED);
        self.notes
            .extend((more > 0).then(|| format!("{more} more withheld rows were left out").into()));
        self.returned.extend(rows);
    }
}
