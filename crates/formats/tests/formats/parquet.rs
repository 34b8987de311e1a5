//! Parquet types that JSON has no place for.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray, TimestampSecondArray,
};
use attestory_formats::{Description, Input, ReadOptions, Reading, Result, Survey};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use serde_json::json;

fn file_of(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn read(bytes: &[u8], known: BTreeMap<String, Description>) -> Result<Vec<String>> {
    let input = Input::from_reader("t.parquet", bytes, &ReadOptions::default())?;
    let reading = Reading::new(vec![input], known, ReadOptions::default())?;
    let (mut survey, mut rows) = (Survey::default(), Vec::new());
    for chunk in reading.chunks() {
        survey.absorb(reading.convert(&chunk?, &mut |record| {
            rows.push(record.body.text().into_owned());
            Ok(())
        }));
    }
    survey.problems().clone().into_result().map(|()| rows)
}

#[test]
fn what_a_double_cannot_hold_becomes_text() {
    let bytes = file_of(vec![
        ("id", Arc::new(Int64Array::from(vec![1, 1234567890123456789]))),
        ("n", Arc::new(Int64Array::from(vec![Some((1 << 53) - 1), None]))),
        ("x", Arc::new(Float64Array::from(vec![0.1, f64::NAN]))),
        ("at", Arc::new(TimestampSecondArray::from(vec![Some(36_000), None]))),
    ]);
    assert_eq!(
        read(&bytes, BTreeMap::new()).unwrap(),
        [
            r#"{"at":"1970-01-01 10:00:00","id":1,"n":9007199254740991,"x":0.1}"#,
            r#"{"id":"1234567890123456789","x":"NaN"}"#,
        ]
    );
}

#[test]
fn an_infinite_date_is_refused_by_its_column() {
    let bytes = file_of(vec![
        ("id", Arc::new(StringArray::from(vec!["a"]))),
        ("until", Arc::new(Date32Array::from(vec![i32::MAX]))),
    ]);
    assert!(read(&bytes, BTreeMap::new()).unwrap_err().to_string().contains(r#"column "until""#));
}

#[test]
fn sparks_last_day_does_not_wrap_round() {
    let schema =
        parquet::schema::parser::parse_message_type("message m { required int96 id; }").unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<Int96Type>()
        .write_batch(&[Int96::from(vec![0, 0, 5_373_484])], None, None)
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    assert_eq!(
        read(&writer.into_inner().unwrap(), BTreeMap::new()).unwrap(),
        [r#"{"id":"9999-12-31 00:00:00"}"#]
    );
}

#[test]
fn a_type_that_came_from_csv_takes_the_same_table_as_parquet() {
    let schema = json!({"properties": {"id": {"type": "string"}, "n": {"type": "integer"}}, "x-attestory": {"key": ["id"]}});
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![7]));
    let bytes = file_of(vec![("ID", numbers.clone()), ("N", numbers)]);
    assert_eq!(
        read(&bytes, [("t".into(), Description::of(&schema))].into()).unwrap(),
        [r#"{"id":"7","n":7}"#]
    );
}

#[test]
fn a_long_number_in_a_nested_field_leaves_its_namesake_a_number() {
    let field = Arc::new(arrow_schema::Field::new("x", arrow_schema::DataType::Int64, false));
    let long: ArrayRef = Arc::new(Int64Array::from(vec![1234567890123456789]));
    let bytes = file_of(vec![
        ("id", Arc::new(StringArray::from(vec!["a"]))),
        ("s", Arc::new(arrow_array::StructArray::from(vec![(field, long)]))),
        ("x", Arc::new(Int64Array::from(vec![7]))),
    ]);
    let expected = r#"{"id":"a","s":{"x":"1234567890123456789"},"x":7}"#;
    assert_eq!(read(&bytes, BTreeMap::new()).unwrap(), [expected]);
}

#[test]
fn an_index_with_no_name_is_asked_about() {
    let numbers = || -> ArrayRef { Arc::new(Int64Array::from(vec![672])) };
    let index =
        read(&file_of(vec![("id", numbers()), ("__index_level_0__", numbers())]), BTreeMap::new());
    assert!(index.unwrap_err().to_string().contains("pandas index"));
}

fn file_of_schema(schema: &str, times: &[(u32, u32)]) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
    if !times.is_empty() {
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let times =
            Vec::from_iter(times.iter().map(|&(day, nanos)| Int96::from(vec![nanos, 0, day])));
        column.typed::<Int96Type>().write_batch(&times, None, None).unwrap();
        column.close().and_then(|()| group.close()).unwrap();
    }
    writer.into_inner().unwrap()
}

#[test]
fn spark_times_keep_their_nanoseconds_or_are_refused() {
    let (epoch, schema) = (2_440_588, "message m { required int96 id; }");
    let rows = read(&file_of_schema(schema, &[(epoch, 1), (epoch, 2)]), BTreeMap::new()).unwrap();
    assert_eq!(rows, [1, 2].map(|it| format!(r#"{{"id":"1970-01-01 00:00:00.00000000{it}"}}"#)));
    let far = read(&file_of_schema(schema, &[(epoch, 1), (epoch + 200_000, 0)]), BTreeMap::new());
    assert!(far.unwrap_err().to_string().contains("nanoseconds"));
}

#[test]
fn a_variant_column_is_refused() {
    let schema = "message m { required group v (VARIANT) { required binary metadata; required binary value; } }";
    assert!(
        read(&file_of_schema(schema, &[]), BTreeMap::new())
            .unwrap_err()
            .to_string()
            .contains("VARIANT")
    );
}
