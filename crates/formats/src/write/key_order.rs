//! Puts batches, which come in the order of their ids, in the order of their key's values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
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
    let order = order_of(&key.iter().map(column).collect::<Result<Vec<_>, _>>()?)?;
    if order.is_sorted() {
        return Ok(batches);
    }
    let bytes: usize = batches.iter().map(RecordBatch::get_array_memory_size).sum();
    let rows_per_batch = (order.len() / bytes.div_ceil(BATCH_BYTES).max(1)).max(1024);
    let starts =
        batches.iter().scan(0, |next, it| Some(std::mem::replace(next, *next + it.num_rows())));
    let (starts, batches) = (Vec::from_iter(starts), Arc::new(batches));
    let parts = order.chunks(rows_per_batch).map(|rows| Ok(rows.to_vec()));
    let gathered = pipeline::try_map(
        parts,
        |_| BATCH_BYTES,
        move |rows| gather(&batches, &starts, &rows).map_err(Failure),
    );
    gathered.map(|batch| batch.map_err(|Failure(error)| error)).collect()
}

/// The positions of the rows, sorted by their key.
fn order_of(key: &[ArrayRef]) -> Result<Vec<usize>, ArrowError> {
    let mut order = Vec::from_iter(0..key[0].len());
    if let [only] = key
        && only.data_type().is_integer()
        && only.null_count() == 0
        && let Some(numbers) = crate::types::cast(only, &DataType::Int64)
    {
        // Ids with as many digits are in the order of their values already.
        let numbers = numbers.as_primitive::<Int64Type>().values();
        let mut by_digits = [const { Vec::new() }; 20];
        order.drain(..).for_each(|at| {
            by_digits[numbers[at].checked_ilog10().map_or(0, |it| it as usize + 1)].push(at)
        });
        order.extend(by_digits.into_iter().flatten());
        order.sort_by_key(|&at| numbers[at]);
        return Ok(order);
    }
    let columns =
        Vec::from_iter(key.iter().map(|it| SortColumn { values: it.clone(), options: None }));
    let comparator = LexicographicalComparator::try_new(&columns)?;
    // A stable sort is quick where long stretches are in order, as they are here.
    order.sort_by(|&a, &b| comparator.compare(a, b));
    Ok(order)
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
