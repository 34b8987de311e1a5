//! A table that came from pandas has its index apart from its columns, and sometimes only in its metadata.

use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_schema::{DataType, Field};
use serde_json::Value;

use super::Batches;
use crate::input::UNNAMED_INDEX;
use crate::types::note_index;

/// What Dask calls an index that has no name. It starts again in each part, and so is never data.
const DASK_INDEX: &str = "__null_dask_index__";

/// The table with its index as its first columns, and the names of those that the user named.
pub(super) fn with_index(mut table: Batches) -> (Batches, Vec<String>) {
    let noted =
        table.metadata.get("pandas").and_then(|it| it.parse::<Value>().ok()).unwrap_or_default();
    let position =
        |table: &Batches, name: &str| table.fields.iter().position(|it| it.name() == name);
    let mut index = Vec::new();
    for level in noted["index_columns"].as_array().into_iter().flatten() {
        let name = level
            .as_str()
            .or(level["name"].as_str())
            .map_or(format!("{UNNAMED_INDEX}0__"), String::from);
        if let Some([start, step]) =
            range_of(level, table.rows).filter(|_| position(&table, &name).is_none())
        {
            if level["name"].is_null() && [start, step] == [0, 1] || name == DASK_INDEX {
                continue;
            }
            let values = move |rows: std::ops::Range<u64>| {
                Arc::new(Int64Array::from_iter_values(
                    rows.map(|row| start.wrapping_add(step.wrapping_mul(row as i64))),
                )) as _
            };
            table = table.with_column(Field::new(&name, DataType::Int64, true), values);
        }
        if let Some(at) = position(&table, &name)
            .filter(|_| name != DASK_INDEX && !name.starts_with(UNNAMED_INDEX))
        {
            note_index(Arc::make_mut(&mut table.fields[at]), index.len());
            index.push(at);
        }
    }
    let names = index.iter().map(|&at| table.fields[at].name().clone()).collect();
    let others = (0..table.fields.len())
        .filter(|at| !index.contains(at) && table.fields[*at].name() != DASK_INDEX);
    let order = Vec::from_iter(index.iter().copied().chain(others));
    let is_same = order.iter().copied().eq(0..table.fields.len());
    (if is_same { table } else { table.with_only(order) }, names)
}

/// The start and the step of an index that is a range. Metadata that has outlived a filter has another length.
fn range_of(level: &Value, rows: u64) -> Option<[i64; 2]> {
    let [start, stop, step] = ["start", "stop", "step"].map(|name| level[name].as_i64());
    let (start, stop, step) = (start?, stop?, step.filter(|it| *it != 0)?);
    (stop.abs_diff(start).div_ceil(step.unsigned_abs()) == rows).then_some([start, step])
}
