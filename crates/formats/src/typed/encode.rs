//! Arrow values as JSON, with nothing lost. A number that a double cannot hold is text.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use attestory_tree::json::{MAX_SAFE_INTEGER, Parser, Rules, parse, write_string};
use serde_json::Value;

use super::Kind;

/// As spreadsheets and databases write a time with no zone.
const SPELLING: FormatOptions<'static> =
    FormatOptions::new().with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));

/// What a value is that cannot be kept.
pub(crate) type Unkept = &'static str;

type Write<'a> = Box<dyn Fn(usize, &mut String) -> Result<(), Unkept> + 'a>;

pub(crate) struct Encoder<'a> {
    nulls: Option<NullBuffer>,
    write: Write<'a>,
}

pub(super) fn cast(array: &dyn Array, kind: &DataType) -> Option<ArrayRef> {
    cast_with_options(array, kind, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

impl Kind {
    /// The array in the one layout that an [`Encoder`] of this kind reads.
    pub(crate) fn without_categories(&self, array: &dyn Array) -> Option<ArrayRef> {
        match self.data_type()? {
            DataType::Null => Some(new_null_array(&DataType::Null, array.len())),
            kind => cast(array, &kind),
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
        it if it.is_nan() => Err("NaN"),
        it if it.is_infinite() => Err("an infinity"),
        _ => put_literal(zmij::Buffer::new().format_finite(value), out),
    }
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(kind: &'a Kind, array: &'a ArrayRef) -> Self {
        let write = match kind {
            Kind::Category(values) => return Self::new(values, array),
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
            Kind::Format(_) | Kind::Uuid => plain(array, *kind == Kind::Uuid),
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

    fn is_null(&self, row: usize) -> bool {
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
        // An old offset can have seconds, which RFC 3339 would round, so every zoned time is in UTC.
        DataType::Timestamp(unit, Some(_)) => {
            spelt(widened(DataType::Timestamp(*unit, Some("+00:00".into()))), false)
        }
        _ => spelt(array.clone(), is_uuid),
    }
}

/// A value that the library's formatter spells: a date, a time, a duration, a decimal, or bytes in hex.
fn spelt(array: ArrayRef, is_uuid: bool) -> Write<'static> {
    const OUT_OF_RANGE: Unkept = "a date or a time that is out of range";
    Box::new(move |row, out| {
        let formatter = ArrayFormatter::try_new(&array, &SPELLING).map_err(|_| OUT_OF_RANGE)?;
        let mut text = formatter.value(row).try_to_string().map_err(|_| OUT_OF_RANGE)?;
        match array.data_type() {
            DataType::Date32 | DataType::Timestamp(..) if text.starts_with(['+', '-']) => {
                return Err(OUT_OF_RANGE);
            }
            DataType::Duration(_) if !text.contains('P') => return Err(OUT_OF_RANGE),
            kind if kind.is_numeric() && is_exact(&text) => return put_literal(&text, out),
            _ if is_uuid => [20, 16, 12, 8].into_iter().for_each(|at| text.insert(at, '-')),
            _ => {}
        }
        put_text(&text, out)
    })
}

/// Whether a double holds this decimal, and is written with no exponent.
fn is_exact(decimal: &str) -> bool {
    let digits = decimal.trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    match fraction.trim_end_matches('0') {
        "" => whole.parse().is_ok_and(|it: u64| it <= MAX_SAFE_INTEGER),
        fraction => whole.len() + fraction.len() <= 15 && !digits.starts_with("0.000000"),
    }
}
