//! Rows that share an id: refused, or numbered if the type has no key.

use attestory_formats::advice::setting;
use attestory_formats::advise;
use attestory_formats::{Fault, Key, Place, Problems, Reading};
use attestory_store::Row;

use super::rejects::LateFaults;
use crate::model::{Error, Result};
use crate::table::{BATCH_BYTES, Batch, KEPT_OUT, RowSource, Sorted};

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

impl Distinct {
    pub(super) fn new(
        sorted: Sorted,
        reading: &Reading,
        slug: &str,
        late: Option<&LateFaults>,
    ) -> Self {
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

    fn fill(&mut self) -> Result<Batch<RowSource>> {
        let mut batch = Batch::with_capacity(BATCH_BYTES + (8 << 10));
        while batch.rows.bytes() < BATCH_BYTES
            && let Some((row, source)) = self.sorted.peek()
        {
            let LastId { id, first, count, is_rejected } = &mut self.last;
            if row.id != id {
                row.id.clone_into(id);
                (*first, *count, *is_rejected) =
                    (source, 1, self.late.is_some() && row.body == KEPT_OUT);
                if self.problems.total() == 0 {
                    batch.push(row, source);
                }
            } else if self.key == Key::Keyless {
                *count += 1;
                batch.push(Row::new(&Key::repeat_id(id, *count), row.body), source);
            } else if !(*is_rejected && row.body == KEPT_OUT) {
                let [first, place] = [*first, source]
                    .map(|it| Place::new(&self.reading.name(it.input()), it.line()));
                let repeats = (first.file == place.file).then(|| (id.clone(), first.line).into());
                let first = if repeats.is_some() {
                    format!("line {}", first.line)
                } else {
                    first.to_string()
                };
                let mut fault = match self.key {
                    Key::Given => Fault::new(CODE, format!("the id {id:?} is also on {first}")),
                    _ => Fault::new(CODE, format!("the key {id:?} is also on {first}")).remedy(
                        advise!(
                            "remove the repeats, or name more columns with {}, or import with {}",
                            setting("key").of("A,B"),
                            setting("keyless")
                        ),
                    ),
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
