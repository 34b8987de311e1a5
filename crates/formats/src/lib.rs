//! Tables and JSON, to and from records.
//!
//! A [`Reading`] cuts its inputs into chunks that any thread can turn into records. It guesses the
//! column types from the first chunk and surveys every row as it goes. If the whole disagrees with
//! the guess, the caller reads again, so inference sees every row and usually costs one pass.
//!
//! This crate is internal to Attestory, and can change in any release. Programs use `attestory-repo`.
//!
//! ```
//! use attestory_formats::{Input, ReadOptions, Reading, Survey};
//!
//! let options = ReadOptions::default();
//! let input = Input::from_reader("trees.csv", &b"id;height\n007;4,5\n"[..], &options)?;
//! let mut reading = Reading::new(vec![input], Default::default(), options)?;
//! let (mut survey, mut records) = (Survey::default(), Vec::new());
//! for chunk in reading.chunks() {
//!     survey.absorb(reading.convert(&chunk?, &mut |record| {
//!         records.push(record.body.text().into_owned());
//!         Ok(())
//!     }));
//! }
//! assert!(!reading.revise(&survey)?, "the guess held");
//! assert_eq!(records, [r#"{"height":4.5,"id":"007"}"#]);
//! # Ok::<(), attestory_formats::Error>(())
//! ```

pub mod advice;
mod cell;
mod column_map;
mod description;
mod drift;
mod error;
mod habits;
mod input;
mod key;
mod options;
mod read;
mod reconcile;
mod shape;
mod shaping;
mod types;
mod write;

pub use cell::{ColumnReader, Wanted};
pub use column_map::{ColumnMap, with_names};
pub use description::Description;
pub use drift::Inferred;
pub use error::{Error, Fault, Place, Problem, Problems, Result};
pub use habits::Habits;
pub use input::{Chunk, Input, MAX_COLUMNS, MAX_ROW_BYTES, decode_text, is_hidden, may_be_table};
pub use key::Key;
pub use options::{DateOrder, Decimal, Format, ReadOptions};
pub use read::{
    OpenRow, Portion, Reading, Record, Reject, SeriesSurvey, Sink, Survey,
    check_privacy_is_spelled, split_by,
};
pub use reconcile::Reconciliation;
pub use shape::Shape;
pub use shaping::{Hidden, Quoting, Rule, Shaping};
pub use types::{ColumnType, Kind, Scale, is_exact_double};
pub use write::{CsvEncoder, CsvWarnings, needs_apostrophe, write_data_line, write_record_line};
#[cfg(feature = "parquet")]
pub use write::{parquet_rows, write_parquet};

/// Cells as Arrow arrays, and the two Arrow crates whose types are in this library's interface.
#[cfg(feature = "parquet")]
pub mod arrow {
    pub use arrow_array::{self as array, RecordBatch, RecordBatchReader};
    pub use arrow_schema::{self as types, Schema, SchemaRef};

    pub use crate::types::first_row;
    pub use crate::write::arrow::{
        BatchEncoder, Misfit, Rows, has_integers, is_wide, schema, table_schema,
        with_offsets_as_utc,
    };
    pub use crate::write::key_order::in_key_order;
}
