//! One column's cells as an Arrow array. Each function gives `None` if a cell does not fit.

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, StringBuilder};
use arrow_array::types::{ArrowPrimitiveType, Date32Type, Float32Type, Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, ListArray, PrimitiveArray, new_empty_array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder, OffsetBuffer, bit_util};
use arrow_cast::parse::Parser as _;
use arrow_schema::{DataType, FieldRef};
use attestory_store::Moment;
use attestory_tree::json::{Cell, Json, Parser, Rules, View, parse, safe_integer};
use serde_json::Value;

use super::acceptable;
use crate::types::{cast, time};
use crate::{ColumnType, Kind};

/// `nulls` counts the fields that are null, and not merely absent.
pub(super) fn array<'a>(
    field: &FieldRef,
    kept: Option<&ColumnType>,
    cells: impl Iterator<Item = Cell<'a>> + Clone,
    rows: usize,
    nulls: &mut u64,
) -> Option<ArrayRef> {
    let direct = Encoder { cells: cells.clone(), rows }
        .direct(field, kept.is_some_and(|it| it.levels.is_some()));
    let array = direct.or_else(|| match kept {
        Some(kept) => by_value(kept, cells.clone()),
        None => nested(field, cells.clone(), rows, nulls),
    })?;
    if array.null_count() > 0 {
        *nulls += cells.filter(|cell| matches!(cell, Cell::Null)).count() as u64;
    }
    Some(array)
}

/// The slow way, which every kept type has.
fn by_value<'a>(kept: &ColumnType, cells: impl Iterator<Item = Cell<'a>>) -> Option<ArrayRef> {
    let value = |cell| match cell {
        Cell::Absent | Cell::Null => Some(Value::Null),
        Cell::Text(text) => Some(text.into()),
        Cell::Number(number) => Some(number.into()),
        _ => parse(&cell.canonical(), Rules::Stored).ok(),
    };
    kept.decode(&Vec::from_iter(&cells.map(value).collect::<Option<Vec<_>>>()?))
}

/// Lists and structs are JSON text, which the library parses.
fn nested<'a>(
    field: &FieldRef,
    cells: impl Iterator<Item = Cell<'a>>,
    rows: usize,
    nulls: &mut u64,
) -> Option<ArrayRef> {
    field.data_type().is_nested().then_some(())?;
    let builder = arrow_json::ReaderBuilder::new_with_field(field.clone());
    let builder = builder.with_strict_mode(true).with_batch_size(rows + 1);
    let (mut decoder, mut parser, mut spelled) =
        (builder.build_decoder().ok()?, Parser::default(), String::new());
    for cell in cells {
        let text = match cell {
            Cell::Absent | Cell::Null => "null ",
            Cell::Json(text) => text,
            Cell::Doubles(_) | Cell::Singles(_) => {
                spelled.clear();
                cell.write(&mut spelled);
                &spelled
            }
            _ => return None,
        };
        if text.contains(":null") {
            *nulls += null_fields(parser.parse(text, Rules::Stored).ok()?);
        }
        decoder.decode(text.as_bytes()).ok()?;
    }
    let batch = decoder.flush().ok()?;
    Some(batch.map_or_else(|| new_empty_array(field.data_type()), |it| it.column(0).clone()))
}

fn null_fields(value: Json<'_>) -> u64 {
    match value.view() {
        View::Null => 1,
        View::Object(members) => members.map(|(_, member)| null_fields(member)).sum(),
        View::Array(items) => {
            items.filter(|it| !matches!(it.view(), View::Null)).map(null_fields).sum()
        }
        _ => 0,
    }
}

/// A record has a number as text if JSON cannot hold it.
#[inline(always)]
fn integer(cell: Cell<'_>) -> Option<i64> {
    match cell {
        Cell::Number(number) => safe_integer(number).or_else(|| cell.canonical().parse().ok()),
        Cell::Single(_) => cell.canonical().parse().ok(),
        Cell::Text(text) => text.parse().ok(),
        _ => None,
    }
}

#[inline(always)]
fn double(cell: Cell<'_>) -> Option<f64> {
    if let Cell::Text(text) = cell { text.parse().ok() } else { cell.as_f64() }
}

#[inline(always)]
fn single(cell: Cell<'_>) -> Option<f32> {
    match cell {
        Cell::Single(number) => Some(number),
        // Only the digits can tell which way to round a double that is half-way between two singles.
        Cell::Number(number)
            if number.to_bits().trailing_zeros() != 28 && (number as f32).is_normal() =>
        {
            Some(number as f32)
        }
        Cell::Number(_) => cell.canonical().parse().ok().filter(|it: &f32| it.is_finite()),
        _ => None,
    }
}

/// Appends some items, all of which must be there. It has no early exit, so that it is vectorised.
#[inline]
fn extend<T: Default>(values: &mut Vec<T>, items: impl Iterator<Item = Option<T>>) -> Option<()> {
    let mut are_all_there = true;
    values.extend(items.map(|item| {
        are_all_there &= item.is_some();
        item.unwrap_or_default()
    }));
    are_all_there.then_some(())
}

/// Encodes cells with no JSON value between.
struct Encoder<C> {
    cells: C,
    rows: usize,
}

impl<'a, C: Iterator<Item = Cell<'a>> + Clone> Encoder<C> {
    fn direct(self, field: &FieldRef, has_levels: bool) -> Option<ArrayRef> {
        use DataType::*;
        Some(match field.data_type() {
            Utf8 if field.extension_type_name().is_some()
                && Kind::of_field(field) == Some(Kind::Json) =>
            {
                self.json()
            }
            Utf8 => self.texts()?,
            Boolean => self.booleans()?,
            Int64 => self.primitives::<Int64Type>(integer)?,
            Float64 => self.primitives::<Float64Type>(double)?,
            Float32 => self.primitives::<Float32Type>(single)?,
            kind if kind.is_integer() => cast(&self.primitives::<Int64Type>(integer)?, kind)?,
            kind @ Dictionary(_, values) if **values == Utf8 && !has_levels => {
                cast(&self.texts()?, kind)?
            }
            Date32 => {
                let mut last = None;
                self.primitives::<Date32Type>(|cell| {
                    let Cell::Text(text) = cell else { return None };
                    let parsed = || {
                        Moment::parse(text)
                            .filter(|_| text.len() == 10)
                            .map(|it| (it.0.seconds / 86_400) as i32)
                    };
                    let days = last.filter(|&(same, _)| same == text).map(|(_, days)| days);
                    Some(
                        last.insert((
                            text,
                            days.or_else(parsed).or_else(|| Date32Type::parse(text))?,
                        ))
                        .1,
                    )
                })?
            }
            kind @ Timestamp(..) => {
                let (step, spelling) = (time::step(kind) as u32, time::spelling(kind));
                let counts = self.primitives::<Int64Type>(|cell| {
                    let Cell::Text(text) = cell else { return None };
                    let (moment, _) = Moment::parse(text).filter(|it| it.1 == spelling)?;
                    moment
                        .seconds
                        .checked_mul((1_000_000_000 / step).into())?
                        .checked_add((moment.nanos / step).into())
                })?;
                arrow_array::make_array(
                    counts.to_data().into_builder().data_type(kind.clone()).build().ok()?,
                )
            }
            List(item) => {
                let (items, lengths, nulls) = self.items(item.data_type(), None)?;
                Arc::new(
                    ListArray::try_new(
                        item.clone(),
                        OffsetBuffer::from_lengths(lengths),
                        items,
                        nulls,
                    )
                    .ok()?,
                )
            }
            FixedSizeList(item, size @ 1..) => {
                let (items, _, nulls) = self.items(item.data_type(), Some(*size as usize))?;
                Arc::new(FixedSizeListArray::try_new(item.clone(), *size, items, nulls).ok()?)
            }
            _ => return None,
        })
    }

    #[inline]
    fn primitives<T: ArrowPrimitiveType>(
        mut self,
        mut value: impl FnMut(Cell<'a>) -> Option<T::Native>,
    ) -> Option<ArrayRef> {
        let (mut values, mut valid) =
            (vec![T::Native::default(); self.rows], vec![u8::MAX; self.rows.div_ceil(8)]);
        for (position, slot) in values.iter_mut().enumerate() {
            match self.cells.next()? {
                Cell::Absent | Cell::Null => bit_util::unset_bit(&mut valid, position),
                cell => *slot = value(cell)?,
            }
        }
        let nulls = Some(NullBuffer::new(BooleanBuffer::new(valid.into(), 0, self.rows)))
            .filter(|it| it.null_count() > 0);
        Some(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls)))
    }

    fn booleans(self) -> Option<ArrayRef> {
        let mut builder = BooleanBuilder::with_capacity(self.rows);
        for cell in self.cells {
            match cell {
                Cell::Bool(flag) => builder.append_value(flag),
                Cell::Absent | Cell::Null => builder.append_null(),
                _ => return None,
            }
        }
        Some(Arc::new(builder.finish()))
    }

    fn texts(self) -> Option<ArrayRef> {
        let length = |cell| if let Cell::Text(text) = cell { text.len() } else { 0 };
        let mut builder =
            StringBuilder::with_capacity(self.rows, self.cells.clone().map(length).sum());
        for cell in self.cells {
            match cell {
                Cell::Text(text) => builder.append_value(text),
                Cell::Absent | Cell::Null => builder.append_null(),
                _ => return None,
            }
        }
        Some(Arc::new(builder.finish()))
    }

    fn json(self) -> ArrayRef {
        let (mut builder, mut text) = (StringBuilder::new(), String::new());
        for cell in self.cells {
            text.clear();
            cell.write(&mut text);
            builder.append_option((!text.is_empty()).then(|| acceptable(&text)));
        }
        Arc::new(builder.finish())
    }

    /// The items of lists of numbers, each list's length, and which lists are null. With a `size`, all must have that.
    fn items(
        self,
        kind: &DataType,
        size: Option<usize>,
    ) -> Option<(ArrayRef, Vec<usize>, Option<NullBuffer>)> {
        match kind {
            DataType::Float64 => {
                self.numbers::<Float64Type>(Some, |it| double(Cell::Single(it)), size)
            }
            DataType::Float32 => {
                self.numbers::<Float32Type>(|it| single(Cell::Number(it)), Some, size)
            }
            DataType::Int64 => self.numbers::<Int64Type>(
                |it| integer(Cell::Number(it)),
                |it| integer(Cell::Single(it)),
                size,
            ),
            _ => None,
        }
    }

    fn numbers<T: ArrowPrimitiveType>(
        self,
        of_double: impl Fn(f64) -> Option<T::Native>,
        of_single: impl Fn(f32) -> Option<T::Native>,
        size: Option<usize>,
    ) -> Option<(ArrayRef, Vec<usize>, Option<NullBuffer>)> {
        let (mut values, mut lengths) =
            (Vec::with_capacity(self.rows * size.unwrap_or(1)), Vec::with_capacity(self.rows));
        let mut nulls = NullBufferBuilder::new(self.rows);
        for cell in self.cells {
            let start = values.len();
            match cell {
                Cell::Absent | Cell::Null => {
                    values.resize(start + size.unwrap_or(0), T::Native::default())
                }
                Cell::Doubles(items) => {
                    extend(&mut values, items.iter().map(|it| of_double(f64::from_le_bytes(*it))))?
                }
                Cell::Singles(items) => {
                    extend(&mut values, items.iter().map(|it| of_single(f32::from_le_bytes(*it))))?
                }
                Cell::Json(text) => {
                    let literals = text.strip_prefix('[')?.strip_suffix(']')?.split_terminator(',');
                    extend(&mut values, literals.map(|it| of_double(it.parse().ok()?)))?;
                }
                _ => return None,
            }
            size.is_none_or(|size| values.len() - start == size).then_some(())?;
            lengths.push(values.len() - start);
            nulls.append(!matches!(cell, Cell::Absent | Cell::Null));
        }
        Some((Arc::new(PrimitiveArray::<T>::new(values.into(), None)), lengths, nulls.finish()))
    }
}
