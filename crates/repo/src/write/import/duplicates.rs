//! Rows that share an id: refused, or numbered if the type has no key.

use attestory_formats::advice::setting;
use attestory_formats::advise;
use attestory_formats::{Fault, Key, Place, Problems, Reading};
use attestory_store::Row;

use crate::model::{Error, Result};
use crate::table::{BATCH_BYTES, Batch, RowSource, Sorted};

const CODE: &str = "duplicate_id";

pub(super) fn are_repeats(problems: &Problems) -> bool {
    problems.first().iter().all(|problem| problem.fault.code == CODE)
}

/// Batches of rows with distinct ids. After a repeat it gives no more rows, only an error with all
/// of the repeats.
pub(super) struct Distinct {
    sorted: Sorted,
    reading: Reading,
    key: Key,
    last: LastId,
    problems: Problems,
}

struct LastId {
    id: String,
    /// Where its first row came from.
    first: RowSource,
    /// How many rows have had it.
    count: u64,
}

impl Distinct {
    pub(super) fn new(sorted: Sorted, reading: &Reading, slug: &str) -> Self {
        let last = LastId { id: String::new(), first: RowSource::new(0, 0, None), count: 0 };
        Self {
            sorted,
            reading: reading.clone(),
            key: reading.key(slug).clone(),
            last,
            problems: Problems::default(),
        }
    }

    fn fill(&mut self) -> Result<Batch<RowSource>> {
        let mut batch = Batch::with_capacity(BATCH_BYTES + (8 << 10));
        while batch.rows.bytes() < BATCH_BYTES
            && let Some((row, source)) = self.sorted.peek()
        {
            let LastId { id, first, count } = &mut self.last;
            if row.id != id {
                row.id.clone_into(id);
                (*first, *count) = (source, 1);
                if self.problems.total() == 0 {
                    batch.push(row, source);
                }
            } else if self.key == Key::Keyless {
                *count += 1;
                batch.push(Row::new(&Key::repeat_id(id, *count), row.body), source);
            } else {
                let [first, place] = [*first, source]
                    .map(|it| Place::new(&self.reading.name(it.input()), it.line()));
                let first = if first.file == place.file {
                    format!("line {}", first.line)
                } else {
                    first.to_string()
                };
                let fault = match self.key {
                    Key::Given => Fault::new(CODE, format!("the id {id:?} is also on {first}")),
                    _ => Fault::new(CODE, format!("the key {id:?} is also on {first}")).remedy(
                        advise!(
                            "remove the repeats, or name more columns with {}, or import with {}",
                            setting("key").of("A,B"),
                            setting("keyless")
                        ),
                    ),
                };
                self.problems.push(fault.at(place));
            }
            self.sorted.advance()?;
        }
        match std::mem::take(&mut self.problems) {
            problems if problems.total() > 0 => Err(Error::Refused(problems)),
            _ => Ok(batch),
        }
    }
}

impl Iterator for Distinct {
    type Item = Result<Batch<RowSource>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.sorted.peek().is_some().then(|| self.fill())
    }
}
