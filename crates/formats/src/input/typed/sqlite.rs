//! Each table of a SQLite database as Arrow batches.
//!
//! SQLite lets any column hold any value, so a first pass finds each column's type from its values
//! and from what it was declared as.

use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::{BinaryBuilder, Float64Builder, Int64Builder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema};
use attestory_tree::json::{MAX_SAFE_INTEGER, write_string};
use attestory_tree::schema::has_format;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Rows};

use super::{Batches, batch_of};
use crate::advice::{Part, setting};
use crate::error::quoted;
use crate::input::Input;
use crate::input::damage::unreadable;
use crate::input::tables::{check_table_count, together};
use crate::input::text::check_expansion;
use crate::types::cast;
use crate::{Error, Fault, Key, Kind, Place, ReadOptions, Result, advise};

const BATCH_BYTES: usize = 1 << 20;

struct Database<'a> {
    name: &'a Arc<str>,
    connection: Connection,
    stored: u64,
    options: &'a ReadOptions,
}

fn damaged(name: &Arc<str>) -> impl Fn(rusqlite::Error) -> Error {
    move |error| unreadable(name, "a SQLite database", error)
}

/// Views and virtual tables are passed over, since reading one runs the database's own code.
pub(in crate::input) fn open(
    name: &Arc<str>,
    path: &Path,
    options: &ReadOptions,
) -> Result<Vec<Input>> {
    let stored = path.metadata().map_err(Error::io(name))?.len();
    // A relative path that starts with `file:` would be read as an address with options.
    let path = std::path::absolute(path).map_err(Error::io(name))?;
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .map_err(damaged(name))?;
    // One transaction gives every table as of the same moment.
    connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN").map_err(damaged(name))?;
    let database = Database { name, connection, stored, options };
    let listed = |kinds| {
        let query = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND name NOT GLOB 'sqlite_*' AND instr(?1, type) ORDER BY name";
        database.texts(query, kinds)
    };
    let (mut tables, others) = (listed("table")?, listed("view virtual")?);
    if let Some(slug) = options.slug.as_ref().filter(|_| tables.len() > 1) {
        if !tables.contains(slug) {
            let fault = Fault::new(
                "bad_type",
                format!("it has several tables, and none is called {}", quoted(slug)),
            );
            let remedy = advise!(
                "leave out {}, or name one with it: {}",
                setting("slug"),
                Part::Choices(tables)
            );
            return Err(fault.remedy(remedy).at(Place::new(name, 0)).into());
        }
        tables = vec![slug.clone()];
    }
    check_table_count(name, tables.len())?;
    together(
        name,
        tables.iter().map(|table| database.table(table)).collect::<Result<_>>()?,
        others,
        options,
    )
}

impl Database<'_> {
    fn texts(&self, query: &str, argument: &str) -> Result<Vec<String>> {
        let run = || -> rusqlite::Result<_> {
            self.connection.prepare(query)?.query_map([argument], |row| row.get(0))?.collect()
        };
        run().map_err(damaged(self.name))
    }

    fn table(&self, table: &str) -> Result<Input> {
        let name = Arc::from(format!("{}/{table}", self.name));
        let query = format!("SELECT * FROM \"{}\"", table.replace('"', "\"\""));
        let mut statement = self.connection.prepare(&query).map_err(damaged(&name))?;
        let names = Vec::from_iter(statement.column_names().map(String::from));
        let declared =
            self.texts("SELECT upper(type) FROM pragma_table_xinfo(?1) ORDER BY cid", table)?;
        let mut seen = vec![Seen::default(); names.len()];
        self.survey(&name, &names, statement.raw_query(), &mut seen)?;
        let kinds =
            Vec::from_iter(seen.iter().zip(&declared).map(|(seen, declared)| seen.kind(declared)));
        let schema = Schema::new(Vec::from_iter(
            kinds.iter().zip(&names).map(|(kind, name)| kind.field(name)),
        ));

        let mut rows = statement.raw_query();
        let batches = std::iter::from_fn(|| next_batch(&name, &mut rows, &kinds).transpose());
        let batches = Batches::keep(&name, &schema, batches, self.options)?;
        let key =
            self.texts("SELECT name FROM pragma_table_info(?1) WHERE pk ORDER BY pk", table)?;
        let key = (!key.is_empty()).then_some(Key::Columns(key));
        Ok(Input { key, ..Input::of_batches(&name, Some(table), batches)? })
    }

    fn survey(
        &self,
        name: &Arc<str>,
        columns: &[String],
        mut rows: Rows<'_>,
        seen: &mut [Seen],
    ) -> Result<()> {
        let (mut number, mut bytes) = (0, 0);
        while let Some(row) = rows.next().map_err(damaged(name))? {
            number += 1;
            for (at, seen) in seen.iter_mut().enumerate() {
                let value = row.get_ref(at).map_err(damaged(name))?;
                let fault =
                    || Fault::new("encoding", "this is not UTF-8 text").in_column(&columns[at]);
                seen.add(value).ok_or_else(|| fault().at(Place::new(name, number)))?;
                bytes += value.as_bytes().map_or(0, <[u8]>::len) as u64;
            }
            // A generated column can be far larger than the file.
            check_expansion(name, self.stored, bytes)?;
        }
        Ok(())
    }
}

/// What values a column has.
#[derive(Clone, Default)]
struct Seen {
    /// The greatest magnitude among its integers, if it has any, with 2 for -1.
    integers: Option<u64>,
    has_reals: bool,
    has_text: bool,
    has_other_than_dates: bool,
    has_bytes: bool,
}

impl Seen {
    fn add(&mut self, value: ValueRef<'_>) -> Option<()> {
        match value {
            ValueRef::Null => {}
            ValueRef::Integer(number) => {
                self.integers =
                    self.integers.max(Some(if number == -1 { 2 } else { number.unsigned_abs() }));
            }
            ValueRef::Real(_) => self.has_reals = true,
            ValueRef::Blob(_) => self.has_bytes = true,
            ValueRef::Text(bytes) => {
                let text = str::from_utf8(bytes).ok()?;
                self.has_text = true;
                self.has_other_than_dates = self.has_other_than_dates || !has_format("date", text);
            }
        }
        Some(())
    }

    fn kind(&self, declared: &str) -> Kind {
        let is_text = ["CHAR", "CLOB", "TEXT"].iter().any(|it| declared.contains(it));
        Kind::Plain(match (self.integers, self.has_reals, self.has_text, self.has_bytes) {
            (None, false, false, false) => return Kind::TEXT,
            (Some(0 | 1), false, false, false) if declared.starts_with("BOOL") => DataType::Boolean,
            (Some(_), false, false, false) => DataType::Int64,
            (None | Some(..=MAX_SAFE_INTEGER), true, false, false) => DataType::Float64,
            (None, false, true, false) if !self.has_other_than_dates && !is_text => {
                DataType::Date32
            }
            (None, false, true, false) => DataType::Utf8,
            (None, false, false, true) => DataType::Binary,
            _ => return Kind::Json,
        })
    }
}

/// One column of a batch that is being built.
enum Builder {
    Integers(Int64Builder),
    Reals(Float64Builder),
    Bytes(BinaryBuilder),
    Texts(StringBuilder),
    Json(StringBuilder),
}

impl Builder {
    fn new(kind: &Kind) -> Self {
        match kind.plain() {
            None => Self::Json(StringBuilder::new()),
            Some(DataType::Int64 | DataType::Boolean) => Self::Integers(Int64Builder::new()),
            Some(DataType::Float64) => Self::Reals(Float64Builder::new()),
            Some(DataType::Binary) => Self::Bytes(BinaryBuilder::new()),
            Some(_) => Self::Texts(StringBuilder::new()),
        }
    }

    fn push(&mut self, value: ValueRef<'_>) {
        match self {
            Self::Integers(it) => it.append_option(value.as_i64().ok()),
            Self::Reals(it) => {
                it.append_option(value.as_f64().or(value.as_i64().map(|it| it as f64)).ok())
            }
            Self::Bytes(it) => it.append_option(value.as_blob().ok()),
            Self::Texts(it) => it.append_option(value.as_str().ok()),
            Self::Json(it) => it.append_option(as_json(value)),
        }
    }

    fn finish(self) -> ArrayRef {
        match self {
            Self::Integers(mut it) => Arc::new(it.finish()),
            Self::Reals(mut it) => Arc::new(it.finish()),
            Self::Bytes(mut it) => Arc::new(it.finish()),
            Self::Texts(mut it) | Self::Json(mut it) => Arc::new(it.finish()),
        }
    }
}

/// A value of a column that has several types, spelled as a column of its own type would.
fn as_json(value: ValueRef<'_>) -> Option<String> {
    let text = match value {
        ValueRef::Integer(number) if number.unsigned_abs() <= MAX_SAFE_INTEGER => {
            return Some(number.to_string());
        }
        // With an exponent, a large number is not taken for an integer that has lost digits.
        ValueRef::Real(number) if number.is_finite() => return Some(format!("{number:e}")),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Blob(bytes) => const_hex::encode(bytes),
        text => text.as_str().ok()?.into(),
    };
    let mut json = String::new();
    write_string(&mut json, &text);
    Some(json)
}

fn next_batch(name: &Arc<str>, rows: &mut Rows<'_>, kinds: &[Kind]) -> Result<Option<RecordBatch>> {
    let (mut builders, mut count, mut bytes) =
        (Vec::from_iter(kinds.iter().map(Builder::new)), 0, 0);
    while bytes < BATCH_BYTES
        && let Some(row) = rows.next().map_err(damaged(name))?
    {
        for (at, builder) in builders.iter_mut().enumerate() {
            let value = row.get_ref(at).map_err(damaged(name))?;
            bytes += 8 + value.as_bytes().map_or(0, <[u8]>::len);
            builder.push(value);
        }
        count += 1;
    }
    let typed = |(builder, kind): (Builder, &Kind)| {
        let array = cast(&builder.finish(), kind.field("").data_type());
        array.ok_or_else(|| {
            unreadable(name, "a SQLite database", "a value has changed while it was read")
        })
    };
    let arrays = builders.into_iter().zip(kinds).map(typed).collect::<Result<_>>()?;
    (count > 0).then(|| batch_of(name, arrays, count)).transpose()
}
