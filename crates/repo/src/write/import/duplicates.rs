//! Rows that share an id: refused, or numbered if the type has no key.

use attestory_formats::advice::setting;
use attestory_formats::advise;
use attestory_formats::{Fault, Key, Place, Problems, Reading};

use super::rejects::LateFaults;
use crate::model::{Error, Result};
use crate::table::{KEPT_OUT, RowSource, Sorted, Unsorted};

const CODE: &str = "duplicate_id";

pub(super) fn are_repeats(problems: &Problems) -> bool {
    problems.first().iter().all(|problem| problem.fault.code == CODE)
}

/// Batches of rows with distinct ids. After a repeat it gives no more rows, only an error with all
/// of the repeats.
pub(super) struct Distinct<I> {
    sorted: I,
    reading: Reading,
    key: Key,
    last: LastId,
    problems: Problems,
    slug: String,
    /// Where repeats are noted too, if rejects are kept.
    late: Option<LateFaults>,
}

struct LastId {
    id: String,
    /// Where its first row came from.
    first: RowSource,
    /// How many rows have had it.
    count: u64,
    /// Whether the first stands for a reject.
    is_rejected: bool,
}

impl<I> Distinct<I> {
    pub(super) fn new(sorted: I, reading: &Reading, slug: &str, late: Option<&LateFaults>) -> Self {
        let last = LastId {
            id: String::new(),
            first: RowSource::new(0, 0, None),
            count: 0,
            is_rejected: false,
        };
        Self {
            sorted,
            reading: reading.clone(),
            key: reading.key(slug).clone(),
            last,
            slug: slug.into(),
            late: late.cloned(),
            problems: Problems::default(),
        }
    }

    /// Gives the rows with no id twice. They are gone through only if an id repeats.
    fn distinct(&mut self, rows: Sorted) -> Sorted {
        let starts_anew = rows.iter().next().is_some_and(|(id, ..)| id != self.last.id);
        if starts_anew && !rows.has_repeats {
            rows.rows(rows.len() - 1..rows.len())
                .for_each(|(id, body, source)| self.start(id, body.is(KEPT_OUT), source));
            return rows;
        }
        let mut distinct = Unsorted::default();
        for (id, body, source) in rows.iter() {
            if id != self.last.id {
                self.start(id, body.is(KEPT_OUT), source);
                distinct.push(id, body, source);
            } else if self.key == Key::Keyless {
                self.last.count += 1;
                distinct.push(&Key::repeat_id(id, self.last.count), body, source);
            } else if !(self.last.is_rejected && body.is(KEPT_OUT)) {
                self.refuse(id, source);
            }
        }
        if self.problems.total() == 0 { distinct.sort() } else { Sorted::default() }
    }

    fn start(&mut self, id: &str, is_kept_out: bool, source: RowSource) {
        let LastId { id: last, first, count, is_rejected } = &mut self.last;
        id.clone_into(last);
        (*first, *count, *is_rejected) = (source, 1, self.late.is_some() && is_kept_out);
    }

    fn refuse(&mut self, id: &str, source: RowSource) {
        let [first, place] = [self.last.first, source]
            .map(|it| Place::new(&self.reading.name(it.input()), it.line()));
        let repeats = (first.file == place.file).then(|| (id.to_owned(), first.line).into());
        let first =
            if repeats.is_some() { format!("line {}", first.line) } else { first.to_string() };
        let mut fault = match self.key {
            Key::Given => Fault::new(CODE, format!("the id {id:?} is also on {first}")),
            _ => Fault::new(CODE, format!("the key {id:?} is also on {first}")).remedy(advise!(
                "remove the repeats, or name more columns with {}, or import with {}",
                setting("key").of("A,B"),
                setting("keyless")
            )),
        };
        fault.repeats = repeats;
        if let Some(late) = &self.late {
            late.add(
                &self.slug,
                id,
                &Fault::new(CODE, format!("the key {id:?} is on more than one row")),
            );
        }
        self.problems.push(fault.at(place));
    }
}

impl<I: Iterator<Item = Result<Sorted>>> Iterator for Distinct<I> {
    type Item = Result<Sorted>;

    fn next(&mut self) -> Option<Self::Item> {
        while let Some(rows) = self.sorted.next() {
            let rows = rows.map(|rows| self.distinct(rows));
            if rows.is_err() || self.problems.total() == 0 {
                return Some(rows);
            }
        }
        let problems = std::mem::take(&mut self.problems);
        (problems.total() > 0).then_some(Err(Error::Refused(problems)))
    }
}
