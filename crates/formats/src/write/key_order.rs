//! Puts batches, which come in the order of their ids, in the order of their key's values.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use arrow_ord::cmp;
use arrow_ord::ord::make_comparator;
use arrow_ord::sort::{LexicographicalComparator, SortColumn};
use arrow_schema::{ArrowError, DataType};
use arrow_select::concat::concat;
use arrow_select::interleave::interleave;
use attestory_store::pipeline;

/// A batch that is put together has about so many bytes, which keeps its text within Arrow's limit of 2 GiB.
const BATCH_BYTES: usize = 4 << 20;

/// The pipeline's jobs can fail only as Arrow does, or by a panic.
struct Failure(ArrowError);

impl From<attestory_store::Error> for Failure {
    fn from(error: attestory_store::Error) -> Self {
        Self(ArrowError::ExternalError(error.into()))
    }
}

/// The rows of some batches in the order of the values in the `key` columns.
pub fn in_key_order(
    batches: Vec<RecordBatch>,
    key: &[usize],
) -> Result<Vec<RecordBatch>, ArrowError> {
    if batches.is_empty() || key.is_empty() {
        return Ok(batches);
    }
    let column = |&at: &usize| concat(&Vec::from_iter(batches.iter().map(|it| &**it.column(at))));
    let key = key.iter().map(column).collect::<Result<Vec<_>, _>>()?;
    let (in_order, ties) = sorted_start(&key);
    if in_order == key.len() || ties.count_set_bits() == 0 {
        return Ok(batches);
    }
    let (rows, bytes) =
        (key[0].len(), batches.iter().map(RecordBatch::get_array_memory_size).sum::<usize>());
    let rows_per_batch = (rows / bytes.div_ceil(BATCH_BYTES).max(1)).max(1024);
    let starts =
        batches.iter().scan(0, |next, it| Some(std::mem::replace(next, *next + it.num_rows())));
    let (starts, sorter) = (Vec::from_iter(starts), Arc::new(Sorter::new(&key[in_order..], ties)?));

    // Each stretch of ties is sorted by the job that gathers it, unless it is too long for one.
    let (mut start, for_jobs) = (0, sorter.clone());
    let stretches = std::iter::from_fn(|| {
        let end =
            (start + rows_per_batch..rows).find(|&row| !sorter.ties.value(row - 1)).unwrap_or(rows);
        Some(std::mem::replace(&mut start, end)..end).filter(|it| !it.is_empty())
    });
    let parts = stretches.flat_map(|rows| match rows.len() > 2 * rows_per_batch {
        true => {
            sorter.order(rows).chunks(rows_per_batch).map(|it| Part::Sorted(it.into())).collect()
        }
        false => vec![Part::Unsorted(rows)],
    });
    let gathered = pipeline::try_map(
        parts.map(Ok),
        |_| BATCH_BYTES,
        move |part| {
            let order = match part {
                Part::Sorted(order) => order,
                Part::Unsorted(rows) => for_jobs.order(rows),
            };
            gather(&batches, &starts, &order).map_err(Failure)
        },
    );
    gathered.map(|batch| batch.map_err(|Failure(error)| error)).collect()
}

/// The positions of one new batch's rows.
enum Part {
    Sorted(Vec<usize>),
    Unsorted(Range<usize>),
}

/// By how many of the key's first columns the rows are in order, and for each row whether those tie it with the next.
fn sorted_start(key: &[ArrayRef]) -> (usize, BooleanBuffer) {
    let pairs = key[0].len().saturating_sub(1);
    let mut ties = BooleanBuffer::new_set(pairs);
    for (count, column) in key.iter().enumerate().take_while(|_| pairs > 0) {
        let (rows, nexts) = (column.slice(0, pairs), column.slice(1, pairs));
        let Some(are_equal) = cmp::eq(&rows, &nexts).ok().filter(|it| it.null_count() == 0) else {
            return (count, ties);
        };
        let (changes, order) =
            (&ties & &!are_equal.values(), make_comparator(column, column, Default::default()));
        if !order.is_ok_and(|order| changes.set_indices().all(|row| order(row, row + 1).is_lt())) {
            return (count, ties);
        }
        ties &= are_equal.values();
    }
    (key.len(), ties)
}

/// Puts the rows that the key's first columns tie in the order of its others.
struct Sorter {
    ties: BooleanBuffer,
    comparator: LexicographicalComparator,
    /// The only other column, if it is of integers.
    integers: Option<Int64Array>,
}

impl Sorter {
    fn new(columns: &[ArrayRef], ties: BooleanBuffer) -> Result<Self, ArrowError> {
        let integers = match columns {
            [only] if only.data_type().is_integer() && only.null_count() == 0 => {
                crate::types::cast(only, &DataType::Int64)
            }
            _ => None,
        };
        let columns = Vec::from_iter(
            columns.iter().map(|it| SortColumn { values: it.clone(), options: None }),
        );
        let (comparator, integers) = (
            LexicographicalComparator::try_new(&columns)?,
            integers.map(|it| it.as_primitive().clone()),
        );
        Ok(Self { ties, comparator, integers })
    }

    /// These positions, in the order of their rows. A stable sort is quick where long stretches are in order, as they are here.
    fn order(&self, rows: Range<usize>) -> Vec<usize> {
        let mut order = Vec::from_iter(rows);
        for tied in order.chunk_by_mut(|&row, _| self.ties.value(row)) {
            let Some(numbers) = self.integers.as_ref().map(|it| it.values()) else {
                tied.sort_by(|&a, &b| self.comparator.compare(a, b));
                continue;
            };
            // Ids with as many digits are in the order of their values already.
            if tied.len() > 256 {
                let mut by_digits = [const { Vec::new() }; 20];
                tied.iter().for_each(|&at| {
                    by_digits[numbers[at].checked_ilog10().map_or(0, |it| it as usize + 1)].push(at)
                });
                tied.copy_from_slice(&by_digits.concat());
            }
            tied.sort_by_key(|&at| numbers[at]);
        }
        order
    }
}

/// The rows at these positions. `starts` has the position of each batch's first row.
fn gather(
    batches: &[RecordBatch],
    starts: &[usize],
    rows: &[usize],
) -> Result<RecordBatch, ArrowError> {
    let (mut used, mut numbers, mut batch) = (Vec::new(), vec![None; batches.len()], 0);
    let mut place = |&row: &usize| {
        if !(starts[batch]..starts[batch] + batches[batch].num_rows()).contains(&row) {
            batch = starts.partition_point(|&start| start <= row) - 1;
        }
        let number = *numbers[batch].get_or_insert_with(|| {
            used.push(&batches[batch]);
            used.len() - 1
        });
        (number, row - starts[batch])
    };
    let places = Vec::from_iter(rows.iter().map(&mut place));
    let column = |at| interleave(&Vec::from_iter(used.iter().map(|it| &**it.column(at))), &places);
    let arrays = (0..batches[0].num_columns()).map(column).collect::<Result<_, _>>()?;
    RecordBatch::try_new_with_options(
        batches[0].schema(),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows.len())),
    )
}
