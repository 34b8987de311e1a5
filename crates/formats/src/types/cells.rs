//! Arrow arrays as columns of cells, for the types and values that need no JSON in between.

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Date32Type, Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, PrimitiveArray};
use arrow_schema::DataType;
use attestory_store::{Column, Moment, Spelling};
use attestory_tree::json::{Cell, MAX_SAFE_INTEGER};

use super::encode::cast;
use super::{Kind, time};

impl Kind {
    /// The cells of an array that has been [laid out](Self::laid_out). A null is absent.
    ///
    /// There are none if any value is one that only an [`Encoder`](super::Encoder) can spell, such
    /// as an infinity, a long integer or a struct.
    pub(crate) fn cells(&self, array: &ArrayRef) -> Option<Column> {
        match (self, array.data_type()) {
            (Self::Category(kind) | Self::Extension { storage: kind, .. }, _) => kind.cells(array),
            (Self::List(_), _) => {
                let (list, offsets) =
                    (array.as_list::<i32>(), array.as_list::<i32>().value_offsets());
                lists(array, list.values(), |row| offsets[row] as usize)
            }
            (Self::FixedList(_, size), _) => {
                lists(array, array.as_fixed_size_list().values(), |row| row * usize::from(*size))
            }
            (Self::Plain(_), DataType::Utf8) => {
                let (texts, offsets) =
                    (array.as_string::<i32>(), array.as_string::<i32>().value_offsets());
                let mut column = Column::with_capacity(
                    texts.len(),
                    (offsets.last()? - offsets.first()?) as usize,
                );
                texts.iter().for_each(|text| column.push(text.map_or(Cell::Absent, Cell::Text)));
                Some(column)
            }
            (Self::Plain(_), DataType::Boolean) => {
                each(array.as_boolean().iter(), |flag| Some(Cell::Bool(flag)))
            }
            // Adding zero turns a negative zero into the only zero that JSON has.
            (Self::Plain(_), DataType::Float64) => {
                each(array.as_primitive::<Float64Type>().iter(), |it| {
                    it.is_finite().then_some(Cell::Number(it + 0.0))
                })
            }
            (Self::Plain(_), DataType::Float32) => {
                each(array.as_primitive::<Float32Type>().iter(), |it| {
                    it.is_finite().then_some(Cell::Single(it + 0.0))
                })
            }
            (Self::Plain(_), kind) if kind.is_integer() && *kind != DataType::UInt64 => {
                each(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().iter(), |it| {
                    (it.unsigned_abs() <= MAX_SAFE_INTEGER).then_some(Cell::Number(it as f64))
                })
            }
            (Self::Plain(_), DataType::Date32) => {
                moments(array.as_primitive::<Date32Type>(), Spelling::Date, |days| Moment {
                    seconds: i64::from(days) * 86_400,
                    nanos: 0,
                })
            }
            (Self::Plain(_), kind @ DataType::Timestamp(..)) => {
                let (step, counts) = (time::step(kind) as i64, cast(array, &DataType::Int64)?);
                let per_second = 1_000_000_000 / step;
                moments(counts.as_primitive::<Int64Type>(), time::spelling(kind), |count| Moment {
                    seconds: count.div_euclid(per_second),
                    nanos: (count.rem_euclid(per_second) * step) as u32,
                })
            }
            _ => None,
        }
    }
}

#[inline]
fn each<T>(
    values: impl ExactSizeIterator<Item = Option<T>>,
    cell: impl Fn(T) -> Option<Cell<'static>>,
) -> Option<Column> {
    let mut column = Column::with_capacity(values.len(), 0);
    for value in values {
        column.push(value.map_or(Some(Cell::Absent), &cell)?);
    }
    Some(column)
}

fn moments<T: ArrowPrimitiveType>(
    counts: &PrimitiveArray<T>,
    spelling: Spelling,
    moment: impl Fn(T::Native) -> Moment,
) -> Option<Column> {
    let (mut column, mut text, mut last) =
        (Column::with_capacity(counts.len(), 20 * counts.len()), String::new(), None);
    for count in counts {
        if count.is_some() && count != last {
            text.clear();
            moment(count?).write(spelling, &mut text)?;
            last = count;
        }
        column.push(count.map_or(Cell::Absent, |_| Cell::Text(&text)));
    }
    Some(column)
}

/// Lists of doubles or of singles. `start_of` gives where each row's items start.
fn lists(array: &ArrayRef, items: &ArrayRef, start_of: impl Fn(usize) -> usize) -> Option<Column> {
    let first = start_of(0);
    let items = Some(items.slice(first, start_of(array.len()) - first))
        .filter(|it| it.null_count() == 0)?;
    let (mut doubles, mut singles) = (Vec::new(), Vec::new());
    if let Some(values) = items.as_primitive_opt::<Float64Type>() {
        values.values().iter().fold(true, |all, it| all & it.is_finite()).then_some(())?;
        doubles.extend(values.values().iter().map(|it| (it + 0.0).to_le_bytes()));
    } else {
        let values = items.as_primitive_opt::<Float32Type>()?;
        values.values().iter().fold(true, |all, it| all & it.is_finite()).then_some(())?;
        singles.extend(values.values().iter().map(|it| (it + 0.0).to_le_bytes()));
    }
    let mut column = Column::with_capacity(array.len(), 0);
    for row in 0..array.len() {
        let positions = start_of(row) - first..start_of(row + 1) - first;
        column.push(match doubles.get(positions.clone()) {
            _ if array.is_null(row) => Cell::Absent,
            Some(items) if singles.is_empty() => Cell::Doubles(items),
            _ => Cell::Singles(&singles[positions]),
        });
    }
    Some(column)
}
