//! Arrow values as JSON, with nothing lost.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType, Float32Type,
    Float64Type, Int64Type,
};
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use attestory_tree::json::{MAX_SAFE_INTEGER, Parser, Rules, parse, write_string};
use serde_json::Value;

use super::number::is_short;
use super::take::add_hyphens;
use super::{Kind, time};

/// What a value is that cannot be kept.
pub(crate) type Unkept = &'static str;

type Write<'a> = Box<dyn Fn(usize, &mut String) -> Result<(), Unkept> + 'a>;

pub(crate) struct Encoder<'a> {
    nulls: Option<NullBuffer>,
    write: Write<'a>,
}

/// There is none if a value does not fit.
pub(crate) fn cast(array: &dyn Array, kind: &DataType) -> Option<ArrayRef> {
    cast_with_options(array, kind, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

impl Kind {
    /// The array in the one layout that an [`Encoder`] of this kind reads.
    pub(crate) fn laid_out(&self, array: &dyn Array) -> Option<ArrayRef> {
        let unpacked =
            self.changed(&|it| if let Self::Category(values) = it { *values } else { it });
        match unpacked.field("").data_type() {
            DataType::Null => Some(new_null_array(&DataType::Null, array.len())),
            kind => cast(array, kind),
        }
    }
}

fn put_text(text: &str, out: &mut String) -> Result<(), Unkept> {
    write_string(out, text);
    Ok(())
}

fn put_literal(literal: &str, out: &mut String) -> Result<(), Unkept> {
    out.push_str(literal);
    Ok(())
}

fn put_float(value: impl zmij::Float + Into<f64> + Copy, out: &mut String) -> Result<(), Unkept> {
    match value.into() {
        it if !it.is_finite() => put_text(&it.to_string(), out),
        _ => put_literal(zmij::Buffer::new().format_finite(value), out),
    }
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(kind: &'a Kind, array: &'a ArrayRef) -> Self {
        let write = match kind {
            Kind::Category(values) | Kind::Extension { storage: values, .. } => {
                return Self::new(values, array);
            }
            Kind::List(item) => {
                let (list, items) =
                    (array.as_list::<i32>(), Self::new(item, array.as_list::<i32>().values()));
                items.listed(move |row| list.value_offsets()[row] as usize)
            }
            Kind::FixedList(item, size) => Self::new(item, array.as_fixed_size_list().values())
                .listed(move |row| row * usize::from(*size)),
            Kind::Map(pair) => {
                let map = array.as_map();
                let entries = Self::object([
                    ("key", Self::new(&pair[0], map.keys())),
                    ("value", Self::new(&pair[1], map.values())),
                ]);
                entries.listed(move |row| map.value_offsets()[row] as usize)
            }
            Kind::Members(value) => {
                let (map, values) = (array.as_map(), Self::new(value, array.as_map().values()));
                Box::new(move |row: usize, out: &mut String| {
                    let entries =
                        map.value_offsets()[row] as usize..map.value_offsets()[row + 1] as usize;
                    out.push('{');
                    for (position, at) in entries.filter(|&at| !values.is_null(at)).enumerate() {
                        out.extend((position > 0).then_some(','));
                        write_string(out, map.keys().as_string::<i32>().value(at));
                        out.push(':');
                        values.write(at, out)?;
                    }
                    put_literal("}", out)
                })
            }
            Kind::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                Self::object(members.map(|((name, kind), it)| (name.as_str(), Self::new(kind, it))))
                    .write
            }
            Kind::Json => Box::new(|row, out: &mut String| {
                let mut parser = Parser::default();
                let json = parser.parse(array.as_string::<i32>().value(row), Rules::Data);
                json.map_err(|_| "text that is not the JSON of a record")?.write_as_typed(out);
                Ok(())
            }),
            Kind::Plain(_) | Kind::Uuid => plain(array, *kind == Kind::Uuid),
        };
        Self { nulls: array.logical_nulls(), write }
    }

    /// A null member is left out.
    pub(crate) fn object<'n>(members: impl IntoIterator<Item = (&'n str, Self)>) -> Self {
        let members = Vec::from_iter(
            members.into_iter().map(|(name, it)| (format!("{}:", serde_json::json!(name)), it)),
        );
        let write = move |row, out: &mut String| {
            out.push('{');
            for (position, (label, member)) in
                members.iter().filter(|(_, it)| !it.is_null(row)).enumerate()
            {
                out.extend((position > 0).then_some(','));
                out.push_str(label);
                (member.write)(row, out)?;
            }
            out.push('}');
            Ok(())
        };
        Self { nulls: None, write: Box::new(write) }
    }

    fn listed(self, start_of: impl Fn(usize) -> usize + 'a) -> Write<'a> {
        Box::new(move |row, out| {
            out.push('[');
            for item in start_of(row)..start_of(row + 1) {
                out.extend((item > start_of(row)).then_some(','));
                self.write(item, out)?;
            }
            out.push(']');
            Ok(())
        })
    }

    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// The value that a record has for a row.
    pub(crate) fn value(&self, row: usize) -> Result<Value, Unkept> {
        let mut text = String::new();
        self.write(row, &mut text)?;
        parse(&text, Rules::Stored).map_err(|_| "a value that JSON cannot hold")
    }

    pub(crate) fn write(&self, row: usize, out: &mut String) -> Result<(), Unkept> {
        if self.is_null(row) { put_literal("null", out) } else { (self.write)(row, out) }
    }
}

fn plain(array: &ArrayRef, is_uuid: bool) -> Write<'_> {
    let widened = |kind| cast(array, &kind).unwrap_or_else(|| array.clone());
    match array.data_type() {
        DataType::Utf8 => {
            let texts = array.as_string::<i32>();
            Box::new(|row, out| put_text(texts.value(row), out))
        }
        DataType::Boolean => Box::new(|row, out| {
            put_literal(if array.as_boolean().value(row) { "true" } else { "false" }, out)
        }),
        DataType::Float64 => {
            Box::new(|row, out| put_float(array.as_primitive::<Float64Type>().value(row), out))
        }
        DataType::Float16 | DataType::Float32 => {
            let floats = widened(DataType::Float32).as_primitive::<Float32Type>().clone();
            Box::new(move |row, out| put_float(floats.value(row), out))
        }
        kind if kind.is_integer() && *kind != DataType::UInt64 => {
            let integers = widened(DataType::Int64).as_primitive::<Int64Type>().clone();
            Box::new(move |row, out| match integers.value(row) {
                number if number.unsigned_abs() > MAX_SAFE_INTEGER => {
                    put_text(&number.to_string(), out)
                }
                number => put_literal(itoa::Buffer::new().format(number), out),
            })
        }
        kind if kind.is_temporal() => {
            let counts = cast(array, &DataType::Int64)
                .or_else(|| cast(&widened(DataType::Int32), &DataType::Int64));
            let (counts, step) =
                (counts.map(|it| it.as_primitive::<Int64Type>().clone()), time::step(kind));
            Box::new(move |row, out| {
                out.push('"');
                let written = counts
                    .as_ref()
                    .and_then(|it| time::write(kind, i128::from(it.value(row)) * step, out));
                out.push('"');
                written.ok_or("a date or a time that is out of range")
            })
        }
        _ => formatted(array, is_uuid),
    }
}

/// A value that the library's formatter spells: a decimal, a large integer, or bytes in hex.
fn formatted(array: &ArrayRef, is_uuid: bool) -> Write<'_> {
    const UNREADABLE: Unkept = "a value that cannot be read";
    let (formatter, kind) =
        (ArrayFormatter::try_new(array, &FormatOptions::new()).ok(), array.data_type());
    Box::new(move |row, out| {
        if !has_room(array, row) {
            return Err("a decimal with more digits than its type allows");
        }
        let text = formatter.as_ref().and_then(|it| it.value(row).try_to_string().ok());
        let mut text = text.ok_or(UNREADABLE)?;
        if is_uuid {
            add_hyphens(&mut text);
        }
        if kind.is_numeric() && is_short(&text) {
            put_literal(&text, out)
        } else {
            put_text(&text, out)
        }
    })
}

/// Arrow does not check a decimal against its type, and DuckDB gives a 128-bit integer as one of 38 digits.
fn has_room(array: &ArrayRef, row: usize) -> bool {
    fn check<T: DecimalType>(array: &ArrayRef, row: usize) -> bool {
        let decimals = array.as_primitive_opt::<T>();
        decimals.is_none_or(|it| T::is_valid_decimal_precision(it.value(row), it.precision()))
    }
    !array.data_type().is_decimal()
        || check::<Decimal32Type>(array, row)
            && check::<Decimal64Type>(array, row)
            && check::<Decimal128Type>(array, row)
            && check::<Decimal256Type>(array, row)
}
