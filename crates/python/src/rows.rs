//! Rows as Arrow, through its C stream interface.

#![allow(unsafe_code, reason = "Arrow's C stream interface is foreign")]

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchOptions};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, Schema, SchemaRef};
use attestory_formats::arrow;
use attestory_repo::{Error, Progress, Result, Scan, Unit};
use attestory_sql::ArrowResults;
use attestory_tree::json::canonical;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use serde_json::json;

use crate::errors::exception;
use crate::work::{Job, run};

const STREAM: &CStr = c"arrow_array_stream";
/// Rows that are read part by part come in parts of about this size.
const PART_BYTES: usize = 16 << 20;

type BatchIterator = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Batches that are being read ahead.
///
/// Dropping an iterator of the library waits for its reads, which a slow host can hold up. Python
/// drops objects and Arrow streams with the interpreter's lock held, so another thread does that.
struct Batches(Option<BatchIterator>);

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.0.as_mut()?.next();
        if batch.is_none() {
            // Nothing is being read any more, so this does not wait.
            self.0 = None;
        }
        batch
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        if let Some(unfinished) = self.0.take() {
            // If no thread can be started, the iterator is dropped here after all.
            let _ = std::thread::Builder::new().spawn(move || drop(unfinished));
        }
    }
}

#[derive(Clone)]
pub(crate) enum Source {
    /// With about how many rows it has.
    Scan(Box<Scan>, u64),
    Result(Arc<ArrowResults>),
    Loaded(SchemaRef, Vec<RecordBatch>),
}

/// Rows that can be read any number of times.
#[pyclass(frozen, module = "attestory._native")]
pub(crate) struct Rows(pub(crate) Source);

/// One reading of some rows, part by part.
#[pyclass(frozen, module = "attestory._native")]
pub(crate) struct Parts(SchemaRef, Arc<Mutex<Batches>>);

pub(crate) fn arrow_error(error: ArrowError) -> Error {
    Error::BadArgument(format!("the Arrow data cannot be used: {error}"))
}

/// Takes over the stream of any object that has one.
pub(crate) fn stream_of(object: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = object.call_method0("__arrow_c_stream__")?;
    let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a stream, which its consumer is to move out.
    let reader = unsafe { RecordBatchStreamReader::from_raw(pointer.as_ptr().cast()) };
    reader.map_err(|error| exception(object.py(), &arrow_error(error)))
}

impl Source {
    fn schema(&self) -> SchemaRef {
        match self {
            Self::Scan(scan, _) => scan.schema().clone(),
            Self::Result(result) => result.schema(),
            Self::Loaded(schema, _) => schema.clone(),
        }
    }

    /// Nothing is read until a batch is asked for.
    fn batches(&self) -> Batches {
        let batches = std::iter::once(self.clone()).flat_map(|source| -> BatchIterator {
            match source {
                Self::Scan(scan, _) => match scan.batches() {
                    Ok(parts) => Box::new(parts.map(|part| Ok(part?.batch))),
                    Err(error) => Box::new(std::iter::once(Err(error))),
                },
                Self::Result(result) => Box::new(ArrowResults::batches_of(result)),
                Self::Loaded(_, batches) => Box::new(batches.into_iter().map(Ok)),
            }
        });
        Batches(Some(Box::new(batches)))
    }
}

/// Reads batches until it has so many rows or bytes.
fn take(
    batches: &mut Batches,
    job: &Job,
    mut rows: usize,
    mut bytes: usize,
) -> Result<Vec<RecordBatch>> {
    let mut taken = Vec::new();
    while rows > 0
        && bytes > 0
        && let Some(batch) = batches.next().transpose()?
    {
        job.cancel.check()?;
        let count = batch.num_rows().min(rows);
        job.progress.advance(count as u64);
        (rows, bytes) = (rows - count, bytes.saturating_sub(batch.get_array_memory_size()));
        taken.extend((count > 0).then(|| batch.slice(0, count)));
    }
    Ok(taken)
}

#[pymethods]
impl Rows {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer pass over the schema that is asked for.
        drop(requested_schema);
        let mut batches = self.0.batches();
        // The consumer's call is foreign, so a panic must not reach it, nor a message with a zero byte.
        let guarded = std::iter::from_fn(move || {
            let next = catch_unwind(AssertUnwindSafe(|| {
                batches.next().map(|it| it.map_err(|error| error.to_string()))
            }));
            let next = next.unwrap_or_else(|_| Some(Err("the library has a fault".into())))?;
            Some(
                next.map_err(|message| ArrowError::ExternalError(message.replace('\0', "").into())),
            )
        });
        let stream =
            FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(guarded, self.0.schema())));
        PyCapsule::new_with_value(py, stream, STREAM)
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*self.0.schema())
            .map_err(|it| exception(py, &arrow_error(it)))?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    /// Each column's name, and what its schema keeps of the type that it came with.
    fn columns(&self) -> Vec<(String, Option<String>)> {
        let schema = self.0.schema();
        schema
            .fields()
            .iter()
            .map(|it| (it.name().clone(), it.metadata().get("attestory").cloned()))
            .collect()
    }

    /// The first so many rows, or all, in memory.
    fn load(&self, py: Python<'_>, limit: Option<usize>) -> PyResult<Self> {
        let source = self.0.clone();
        run(py, move |job| {
            if let Source::Scan(_, count) = source {
                job.progress.start("Reading", count, Unit::Items);
            }
            let batches =
                take(&mut source.batches(), job, limit.unwrap_or(usize::MAX), usize::MAX)?;
            Ok(Self(Source::Loaded(source.schema(), batches)))
        })
    }

    /// The same, of only the first so many columns, in the order of the values in those that are named.
    fn ordered(&self, py: Python<'_>, key: Vec<String>, count: usize) -> PyResult<Self> {
        let source = self.0.clone();
        run(py, move |job| {
            let (schema, kept) = (source.schema(), Vec::from_iter(0..count));
            let key = key
                .iter()
                .map(|name| schema.index_of(name))
                .collect::<Result<Vec<_>, _>>()
                .map_err(arrow_error)?;
            let batches = take(&mut source.batches(), job, usize::MAX, usize::MAX)?;
            let batches = arrow::in_key_order(batches, &key).map_err(arrow_error)?;
            let batches = batches.iter().map(|it| it.project(&kept)).collect::<Result<_, _>>();
            Ok(Self(Source::Loaded(
                schema.project(&kept).map_err(arrow_error)?.into(),
                batches.map_err(arrow_error)?,
            )))
        })
    }

    /// The same instants, with UTC in place of each zone that polars lacks: an offset that is not of whole hours.
    fn with_offsets_as_utc(&self, py: Python<'_>) -> PyResult<Self> {
        let source = self.0.clone();
        run(py, move |job| {
            let schema = source.schema();
            let fields = schema.fields().iter().map(arrow::with_offsets_as_utc);
            let schema = Arc::new(Schema::new_with_metadata(
                Vec::from_iter(fields),
                schema.metadata().clone(),
            ));
            let convert = |batch: RecordBatch| {
                let arrays = batch
                    .columns()
                    .iter()
                    .zip(schema.fields())
                    .map(|(it, field)| arrow_cast::cast(it, field.data_type()));
                let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                RecordBatch::try_new_with_options(
                    schema.clone(),
                    arrays.collect::<Result<_, _>>()?,
                    &options,
                )
            };
            let batches =
                take(&mut source.batches(), job, usize::MAX, usize::MAX)?.into_iter().map(convert);
            let batches = batches.collect::<Result<_, _>>().map_err(arrow_error)?;
            Ok(Self(Source::Loaded(schema, batches)))
        })
    }

    fn parts(&self) -> Parts {
        Parts(self.0.schema(), Arc::new(self.0.batches().into()))
    }

    /// The text of each cell of the first so many rows, or of all. A null has none.
    fn texts(&self, py: Python<'_>, limit: Option<usize>) -> PyResult<Vec<Vec<Option<String>>>> {
        let source = self.0.clone();
        run(py, move |job| {
            let mut rows = Vec::new();
            for batch in take(&mut source.batches(), job, limit.unwrap_or(usize::MAX), usize::MAX)?
            {
                for row in 0..batch.num_rows() {
                    let text = |array: &arrow_array::ArrayRef| {
                        let cells = ArrayFormatter::try_new(array, &FormatOptions::new())
                            .map_err(arrow_error)?;
                        Ok(array
                            .logical_nulls()
                            .is_none_or(|it| it.is_valid(row))
                            .then(|| cells.value(row).to_string()))
                    };
                    rows.push(batch.columns().iter().map(text).collect::<Result<_>>()?);
                }
            }
            Ok(rows)
        })
    }

    /// Plans that another process can read alone. Only a scan has any.
    fn partitions(&self, py: Python<'_>, most: usize) -> PyResult<Vec<String>> {
        let Source::Scan(scan, _) = self.0.clone() else { return Ok(Vec::new()) };
        run(py, move |_| {
            Ok(scan.partitions(most)?.iter().map(|it| json!(it).to_string()).collect())
        })
    }
}

#[pymethods]
impl Parts {
    /// The next rows, in memory, if there are any.
    fn take(&self, py: Python<'_>) -> PyResult<Option<Rows>> {
        let (schema, batches) = (self.0.clone(), self.1.clone());
        run(py, move |job| {
            let mut batches = batches.lock().unwrap_or_else(PoisonError::into_inner);
            let taken = take(&mut batches, job, usize::MAX, PART_BYTES)?;
            Ok((!taken.is_empty()).then(|| Rows(Source::Loaded(schema, taken))))
        })
    }
}

/// As JSON, the values that a record would have for the first row of a stream, if it can have them.
#[pyfunction]
pub(crate) fn first_row(frame: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    let batch = stream_of(frame)?.next().and_then(Result::ok);
    run(frame.py(), move |_| {
        Ok(batch.and_then(|it| arrow::first_row(&it)).map(|it| canonical(&it.into())))
    })
}
