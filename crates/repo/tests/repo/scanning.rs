//! Scans to Arrow, against the records that a listing gives.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use attestory_formats::arrow::RecordBatch;
use attestory_formats::arrow::array::cast::AsArray;
use attestory_formats::arrow::array::types::{Float64Type, Int64Type};
use attestory_formats::arrow::array::{Array, Int64Array, RecordBatchIterator, StringArray};
use attestory_formats::arrow::types::{ArrowError, DataType};
use attestory_formats::{Input, ReadOptions};
use attestory_repo::{Access, Error, ImportOptions, Partition, Scan, ScanOptions, Version, View};
use attestory_store::storage::{Fetched, Memory, Storage, Tagged};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::desk::{Desk, author, key};
use crate::fixture::{at, policy, seeded};

fn cell(array: &dyn Array, row: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Utf8 => json!(array.as_string::<i32>().value(row)),
        DataType::Int64 => json!(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => json!(array.as_primitive::<Float64Type>().value(row)),
        DataType::Boolean => json!(array.as_boolean().value(row)),
        _ => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).map(|item| cell(&items, item)).collect()
        }
    }
}

/// Each row as an array, and how many were withheld.
pub(crate) fn rows(scan: &Scan) -> attestory_repo::Result<(Vec<Value>, u64)> {
    let (mut rows, mut withheld) = (Vec::new(), 0);
    for part in scan.batches()? {
        let part = part?;
        assert_eq!(part.batch.schema_ref(), scan.schema());
        let row = |row| part.batch.columns().iter().map(|array| cell(array, row)).collect();
        rows.extend((0..part.batch.num_rows()).map(row));
        withheld += part.withheld;
    }
    Ok((rows, withheld))
}

fn choosing(columns: &[&str]) -> ScanOptions {
    let mut options = ScanOptions::default();
    options.columns = Some(columns.iter().map(|&name| name.into()).collect());
    options
}

const COLUMNS: [&str; 6] = ["id", "n", "x", "flag", "text", "tags"];

/// Several leaves with patches, and rows that are private, large or withheld.
fn varied() -> Desk {
    let desk = Desk::new();
    let lines = |step: usize, edition: usize| {
        String::from_iter((0..4000).step_by(step).map(|n| {
            let text = if n % 997 == 5 {
                "long ".repeat(1000)
            } else {
                format!("\"é{}", n % 7 + edition)
            };
            let mut data = json!({"n": n + edition, "x": n as f64 / 8.0 + 0.0625, "text": text});
            if n % 3 == 0 {
                (data["flag"], data["tags"]) = (json!(n % 2 == 0), json!(vec!["a"; n % 4]));
            }
            let is_private = n > 3000 && n % 10 == 0;
            format!(
                "{}\n",
                json!({"id": format!("r{n:04}"), "type": "t", "data": data, "private": is_private})
            )
        }))
    };
    desk.import(&lines(1, 0));
    desk.import_with(&lines(90, 1), |options| options.update = true);
    desk.withhold("r0090", "Asked");
    desk.publish();
    desk
}

#[test]
fn a_scan_and_its_partitions_give_what_a_listing_does_in_any_place() {
    let (desk, mut places) = (varied(), Vec::new());
    for view in
        [desk.repo.view().unwrap(), View::of_site(&at(desk.site.clone()), &policy()).unwrap()]
    {
        let records =
            view.head().unwrap().version.list_records("t", None).unwrap().map(Result::unwrap);
        let data = records
            .map(|it| (it.id, it.data.map(|data| serde_json::from_str::<Value>(&data).unwrap())));
        places.push((Vec::from_iter(data), view));
    }
    let id = || (0..4100).prop_map(|n| format!("r{n:04}"));
    let bound = move || {
        prop_oneof![
            Just(Bound::Unbounded),
            id().prop_map(Bound::Included),
            id().prop_map(Bound::Excluded)
        ]
    };
    let columns = prop::sample::subsequence(Vec::from(COLUMNS), 0..=6).prop_shuffle();
    proptest!(seeded(24), |(place in 0..2_usize, columns in columns, ids in (bound(), bound()), count in 1..5_usize)| {
        let (records, view) = &places[place];
        let within = Vec::from_iter(records.iter().filter(|(id, _)| ids.contains(id)));
        let row = |(id, data): &&(String, Option<Value>)| {
            let data = data.as_ref()?;
            Some(Value::from_iter(columns.iter().map(|&name| if name == "id" { json!(id) } else { data[name].clone() })))
        };
        let expected = Vec::from_iter(within.iter().filter_map(row));
        let withheld = (within.len() - expected.len()) as u64;

        let mut options = choosing(&columns);
        options.ids = ids;
        let scan = view.head().unwrap().version.scan("t", &options).unwrap();
        prop_assert!(rows(&scan).unwrap() == (expected.clone(), withheld));
        let partitions = serde_json::to_string(&scan.partitions(count).unwrap()).unwrap();
        let partitions: Vec<Partition> = serde_json::from_str(&partitions).unwrap();
        let parts = partitions.iter().flat_map(|it| rows(&view.scan_partition(it).unwrap()).unwrap().0);
        prop_assert!(partitions.len() <= count && parts.eq(expected));
    });

    let (own, site) = (&places[0].1, &places[1].1);
    let partitions = |view: &View| {
        view.head()
            .unwrap()
            .version
            .scan("t", &ScanOptions::default())
            .unwrap()
            .partitions(2)
            .unwrap()
    };
    assert_eq!(partitions(own).len(), 2);
    assert!(matches!(site.scan_partition(&partitions(own)[0]), Err(Error::NotHeld(_))));
    let public = own.scan_partition(&partitions(site)[1]).unwrap();
    assert!(public.batches().unwrap().all(|part| part.unwrap().private == 0));
}

fn types(version: &Version, options: &ScanOptions) -> Vec<String> {
    let scan = version.scan("t", options).unwrap();
    scan.schema().fields().iter().map(|it| format!("{} {}", it.name(), it.data_type())).collect()
}

#[test]
fn a_value_that_its_columns_type_cannot_hold_is_an_error_until_a_survey_finds_it() {
    let (desk, mut options) = (Desk::new(), ScanOptions::default());
    desk.import("{\"id\":\"a\",\"n\":1}\n{\"id\":\"b\",\"n\":1e30}\n");
    assert_eq!(types(&desk.head(), &options), ["id Utf8", "n Float64"]);
    desk.set_schema(json!({"properties": {"n": {"type": "integer"}}}));
    let error = rows(&desk.head().scan("t", &options).unwrap()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "in t, the column \"n\" has a value that Arrow's Int64 cannot hold"
    );
    options.survey = true;
    assert_eq!(rows(&desk.head().scan("t", &options).unwrap()).unwrap().0[1], json!(["b", 1e30]));
    let unknown = desk.head().scan("t", &choosing(&["m"])).err().unwrap();
    assert_eq!(unknown.hints(), ["the columns are id, n"]);
}

#[test]
fn a_column_has_the_type_that_its_schema_gives_it_and_no_unlisted_column_is_lost() {
    let desk = Desk::new();
    desk.import("id,n,more\na,1,x\n");
    desk.set_schema(json!({"properties": {"n": {"type": "number"}}}));
    assert_eq!(types(&desk.head(), &choosing(&["n"])), ["n Float64"]);
    assert_eq!(types(&desk.head(), &ScanOptions::default()), ["id Utf8", "n Float64", "more Utf8"]);
}

/// Counts the bytes that are read by range.
struct Metered(Memory, Arc<AtomicUsize>);

impl Storage for Metered {
    fn locate(&self, path: &str) -> String {
        self.0.locate(path)
    }

    fn read(&self, path: &str, limit: u64) -> attestory_store::storage::Result<Option<Tagged>> {
        self.0.read(path, limit)
    }

    fn read_range(
        &self,
        path: &str,
        range: std::ops::Range<u64>,
    ) -> attestory_store::storage::Result<Option<Fetched>> {
        self.1.fetch_add((range.end - range.start) as usize, SeqCst);
        self.0.read_range(path, range)
    }

    fn write(&self, path: &str, bytes: &[u8]) -> attestory_store::storage::Result<()> {
        self.0.write(path, bytes)
    }

    fn swap(
        &self,
        path: &str,
        expected: Option<&str>,
        bytes: &[u8],
    ) -> attestory_store::storage::Result<Option<String>> {
        self.0.swap(path, expected, bytes)
    }

    fn delete(&self, path: &str) -> attestory_store::storage::Result<()> {
        self.0.delete(path)
    }

    fn list(&self, folder: &str) -> attestory_store::storage::Result<Vec<String>> {
        self.0.list(folder)
    }
}

#[test]
fn a_range_of_a_site_reads_only_its_leaves_and_a_changed_cell_is_refused() {
    let desk = Desk::new();
    let row = |n: usize| format!("r{n:04},{:.16}\n", attestory_tree::Hash::of(n.to_string()));
    desk.import(&String::from_iter(["id,text\n".into()].into_iter().chain((0..8000).map(row))));
    desk.publish();
    let read = |ids| {
        let (bytes, mut options) = (Arc::<AtomicUsize>::default(), ScanOptions::default());
        options.ids = ids;
        let site = View::of_site(&at(Metered(desk.site.clone(), bytes.clone())), &policy())?;
        let count = rows(&site.head()?.version.scan("t", &options)?)?.0.len();
        Ok::<_, Error>((count, bytes.load(SeqCst)))
    };
    let all = || (Bound::Unbounded, Bound::Unbounded);
    let (whole, part) = (
        read(all()).unwrap(),
        read((Bound::Included("r4000".into()), Bound::Excluded("r4010".into()))).unwrap(),
    );
    assert!((whole.0, part.0) == (8000, 10) && 3 * part.1 < whole.1, "{whole:?} {part:?}");

    let mut files = desk.site.files();
    let segments = files.iter_mut().filter(|(path, _)| path.starts_with("segments/"));
    let largest = segments.map(|(_, bytes)| bytes).max_by_key(|bytes| bytes.len()).unwrap();
    largest[20_000] ^= 1;
    drop(files);
    assert!(read(all()).unwrap_err().is_damage());
}

fn import_batches(
    desk: &Desk,
    batches: Vec<Result<RecordBatch, ArrowError>>,
) -> attestory_repo::Result<()> {
    let schema = batches[0].as_ref().unwrap().schema();
    let input = Input::from_batches(
        "t",
        RecordBatchIterator::new(batches, schema),
        &ReadOptions::default(),
    )?;
    let mut options = ImportOptions::default();
    options.read.key = key("id");
    desk.repo.import(&[input], &options, &author()).map(drop)
}

#[test]
fn batches_that_a_scan_gave_import_as_the_same_records() {
    let (desk, copy) = (Desk::new(), Desk::new());
    desk.import("{\"id\":\"a\",\"day\":\"2020-02-29\",\"in\":{\"x\":[1.5]},\"mixed\":1}\n{\"id\":\"b\",\"mixed\":\"1\"}\n");
    let scan = desk.head().scan("t", &ScanOptions::default()).unwrap();
    import_batches(&copy, scan.batches().unwrap().map(|part| Ok(part.unwrap().batch)).collect())
        .unwrap();
    assert_eq!(copy.lines(), desk.lines());
    assert_eq!(copy.head().find_record("t", "a").unwrap().unwrap().access, Access::Public);
}

#[test]
fn an_integer_past_a_double_is_text_and_a_stream_that_fails_commits_nothing() {
    let desk = Desk::new();
    let batch = |id: &str, n: i64| {
        let (id, n) = (StringArray::from(vec![id]), Int64Array::from(vec![n]));
        RecordBatch::try_from_iter([("id", Arc::new(id) as _), ("n", Arc::new(n) as _)])
    };
    import_batches(&desk, vec![batch("a", 1), batch("b", i64::MAX)]).unwrap();
    assert_eq!(
        [desk.data("a")["n"].take(), desk.data("b")["n"].take()],
        [json!(1), json!(i64::MAX.to_string())]
    );
    let cut = vec![batch("c", 1), Err(ArrowError::ComputeError("the source went away".into()))];
    assert!(import_batches(&desk, cut).unwrap_err().to_string().contains("the source went away"));
    assert_eq!(desk.csv(), format!("id,n\na,1\nb,{}\n", i64::MAX));
}
