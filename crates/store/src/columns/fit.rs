//! Which records stand in their leaves. The others are stored apart, and their rows hold stubs.
//!
//! So a leaf is bounded whatever its records are, and a commit reads no long text that it does not change.

use std::cell::OnceCell;

use attestory_tree::json::{Cell, safe_integer};

use super::numbers::is_list_of_numbers;
use super::{Columns, Named, label};

/// The most data that stands in a leaf.
pub const MAX_INLINE_BYTES: usize = 32 << 10;
/// The most of that which may be in long values, other than lists of numbers.
const MAX_LONG_BYTES: usize = 4096;
const LONG_VALUE_BYTES: usize = 256;
/// The longest canonical forms of a double and of a single, with a comma.
const DOUBLE_BYTES: usize = 26;
const SINGLE_BYTES: usize = 23;

fn long_bytes(cell: Cell<'_>) -> usize {
    match cell {
        Cell::Text(text) if text.len() > LONG_VALUE_BYTES => text.len(),
        Cell::Json(json) if json.len() > LONG_VALUE_BYTES && !is_list_of_numbers(json) => {
            json.len()
        }
        _ => 0,
    }
}

/// Whether a record with this canonical data stands in its leaf.
#[inline]
pub fn fits_in_leaf(data: &str) -> bool {
    let long_bytes = || {
        let (mut rest, mut buffer, mut sum) = (data.strip_prefix('{')?, String::new(), 0);
        while !rest.is_empty() {
            let (cell, after) = Cell::take(rest, &mut buffer)?;
            // A colon, a comma or the closing brace comes next.
            (rest, sum) = (after.get(1..)?, sum + long_bytes(cell));
        }
        Some(sum)
    };
    data.len() <= MAX_LONG_BYTES
        || data.len() <= MAX_INLINE_BYTES && long_bytes().is_some_and(|it| it <= MAX_LONG_BYTES)
}

/// At least as many bytes as a cell's canonical form has, with a comma.
#[inline]
fn most_bytes(cell: Cell<'_>) -> usize {
    match cell {
        Cell::Number(number) if number.abs() < 1e5 && safe_integer(number).is_some() => 7,
        Cell::Absent | Cell::Null | Cell::Bool(_) => 6,
        // It has at most a sign, 17 digits, a point and two zeros.
        Cell::Number(number) if (0.01..1e15).contains(&number.abs()) => 22,
        Cell::Number(_) => DOUBLE_BYTES,
        Cell::Single(_) => SINGLE_BYTES,
        Cell::Text(text) => 6 * text.len() + 3,
        Cell::Json(json) => json.len() + 1,
        Cell::Doubles(items) => DOUBLE_BYTES * items.len() + 3,
        Cell::Singles(items) => SINGLE_BYTES * items.len() + 3,
    }
}

impl Columns {
    /// For each row, whether it is sure to [fit in a leaf](fits_in_leaf). The others must be written out to tell.
    pub fn surely_fit(&self) -> Vec<bool> {
        let mut sums = vec![(2, 0); self.heads.len()];
        for Named { name, column } in &self.columns {
            let (label, name) = (label(name).len(), long_bytes(Cell::Text(name)));
            for (sum, cell) in sums.iter_mut().zip(column.cells(0..self.heads.len())) {
                if !matches!(cell, Cell::Absent) {
                    *sum = (sum.0 + label + most_bytes(cell), sum.1 + name + long_bytes(cell));
                }
            }
        }
        let (writer, mut data) = (OnceCell::new(), String::new());
        let mut exact_bytes = |position| {
            data.clear();
            writer.get_or_init(|| self.row_writer()).write_object(position, &mut data);
            data.len()
        };
        let fits = |(position, (all, long)): (usize, (usize, usize))| {
            long <= MAX_LONG_BYTES
                && (all <= MAX_INLINE_BYTES || exact_bytes(position) <= MAX_INLINE_BYTES)
        };
        sums.into_iter().enumerate().map(fits).collect()
    }
}
