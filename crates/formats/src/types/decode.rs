//! JSON values as an array of the type that their column came with.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, DictionaryArray, FixedSizeListArray, Int32Array,
    Int64Array, ListArray, MapArray, NullArray, StringArray, StructArray, make_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Fields};
use attestory_tree::json::canonical;
use serde_json::Value;

use super::encode::cast;
use super::{ColumnType, Kind, time};

impl ColumnType {
    /// There is none if a value does not fit.
    pub(crate) fn decode(&self, values: &[&Value]) -> Option<ArrayRef> {
        match (&self.kind, &self.levels) {
            (Kind::Category(kind), Some(levels)) => categories(kind, values, Some(levels)),
            (kind, _) => decode(kind, values),
        }
    }
}

/// Converts each value that is not null.
fn each<'a, T, A: FromIterator<Option<T>>>(
    values: &[&'a Value],
    convert: impl Fn(&'a Value) -> Option<T>,
) -> Option<A> {
    values.iter().map(|it| if it.is_null() { Some(None) } else { convert(it).map(Some) }).collect()
}

fn decode(kind: &Kind, values: &[&Value]) -> Option<ArrayRef> {
    let field = kind.field("");
    let nulls = || Some(NullBuffer::from_iter(values.iter().map(|it| !it.is_null())));
    let lists = || each::<_, Vec<_>>(values, Value::as_array);
    let offsets =
        || Some(OffsetBuffer::from_lengths(lists()?.into_iter().map(|it| it.map_or(0, Vec::len))));
    let items = || Some(Vec::from_iter(lists()?.into_iter().flatten().flatten()));
    Some(match (kind, field.data_type()) {
        (Kind::Category(kind), _) => categories(kind, values, None)?,
        (Kind::Extension { storage, .. }, _) => decode(storage, values)?,
        (Kind::Json, _) => Arc::new(each::<_, StringArray>(values, |it| Some(canonical(it)))?),
        (Kind::List(item), DataType::List(field)) => Arc::new(
            ListArray::try_new(field.clone(), offsets()?, decode(item, &items()?)?, nulls())
                .ok()?,
        ),
        (Kind::FixedList(item, size), DataType::FixedSizeList(field, _)) => {
            let (gap, lists) = (vec![Value::Null; (*size).into()], lists()?);
            lists.iter().flatten().all(|list| list.len() == gap.len()).then_some(())?;
            let items = Vec::from_iter(lists.into_iter().flat_map(|list| list.unwrap_or(&gap)));
            Arc::new(
                FixedSizeListArray::try_new(
                    field.clone(),
                    (*size).into(),
                    decode(item, &items)?,
                    nulls(),
                )
                .ok()?,
            )
        }
        (Kind::Struct(members), DataType::Struct(fields)) => {
            Arc::new(structs(fields, members.iter().map(|it| &it.1), values)?)
        }
        (Kind::Map(pair), DataType::Map(entry, _)) => {
            let DataType::Struct(fields) = entry.data_type() else { return None };
            let entries = structs(fields, pair.iter(), &items()?)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets()?, entries, nulls(), false).ok()?)
        }
        (_, kind) => plain(kind, values)?,
    })
}

fn structs<'a>(
    fields: &Fields,
    kinds: impl Iterator<Item = &'a Kind>,
    values: &[&Value],
) -> Option<StructArray> {
    let is_listed = |name: &String| fields.find(name).is_some();
    each::<_, Vec<_>>(values, |it| it.as_object().filter(|members| members.keys().all(is_listed)))?;
    let member = |(field, kind): (&arrow_schema::FieldRef, _)| {
        decode(kind, &Vec::from_iter(values.iter().map(|it| &it[field.name()])))
    };
    let (members, nulls) = (
        fields.iter().zip(kinds).map(member).collect::<Option<_>>()?,
        values.iter().map(|it| !it.is_null()),
    );
    StructArray::try_new_with_length(fields.clone(), members, Some(nulls.collect()), values.len())
        .ok()
}

fn categories(kind: &Kind, values: &[&Value], levels: Option<&[Value]>) -> Option<ArrayRef> {
    let mut known = Vec::from_iter(levels.into_iter().flatten());
    let mut positions = HashMap::<_, _>::from_iter(known.iter().map(|it| canonical(it)).zip(0..));
    let mut keys = Vec::new();
    for &value in values {
        let add = || {
            known.push(value);
            known.len() as i32 - 1
        };
        keys.push(
            (!value.is_null()).then(|| *positions.entry(canonical(value)).or_insert_with(add)),
        );
    }
    levels.is_none_or(|levels| levels.len() == known.len()).then_some(())?;
    Some(Arc::new(DictionaryArray::try_new(Int32Array::from(keys), decode(kind, &known)?).ok()?))
}

fn plain(kind: &DataType, values: &[&Value]) -> Option<ArrayRef> {
    let text = |value: &Value| {
        value.as_str().map(String::from).or_else(|| value.is_number().then(|| canonical(value)))
    };
    let array: ArrayRef = match kind {
        DataType::Null => {
            return values
                .iter()
                .all(|it| it.is_null())
                .then(|| Arc::new(NullArray::new(values.len())) as _);
        }
        DataType::Boolean => Arc::new(each::<_, BooleanArray>(values, Value::as_bool)?),
        DataType::Binary | DataType::FixedSizeBinary(_) => {
            Arc::new(each::<_, BinaryArray>(values, |it| {
                const_hex::decode(it.as_str()?.replace('-', "")).ok()
            })?)
        }
        _ if kind.is_temporal() => {
            let count =
                |it: &Value| (time::read(kind, it.as_str()?)? / time::step(kind)).try_into().ok();
            let counts = each::<_, Int64Array>(values, count)?;
            let width =
                if kind.primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 };
            let data = cast(&counts, &width)?.to_data().into_builder().data_type(kind.clone());
            return data.build().ok().map(make_array);
        }
        DataType::Float16 => plain(&DataType::Float32, values)?,
        _ => Arc::new(each::<_, StringArray>(values, text)?),
    };
    cast(&array, kind)
}
