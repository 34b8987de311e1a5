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
            rows.push(record.data.to_owned());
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
            r#"{"at":"1970-01-01 10:00:00","id":"1","n":9007199254740991,"x":0.1}"#,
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
