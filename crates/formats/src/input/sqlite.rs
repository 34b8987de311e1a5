//! Writes each table of a SQLite database as NDJSON, so that both are read by the same rules. A null is absent.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use attestory_tree::json::{MAX_SAFE_INTEGER, write_string};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::Input;
use super::damage::unreadable;
use super::spool::{Converted, Spool};
use super::tables::{check_table_count, together};
use crate::advice::{Part, setting};
use crate::advise;
use crate::error::quoted;
use crate::{Error, Fault, Format, Key, Place, ReadOptions, Result};

/// Why a column has text where the database has something else.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Inexact,
    Infinite,
    Bytes,
}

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
pub(super) fn open(name: &Arc<str>, path: &Path, options: &ReadOptions) -> Result<Vec<Input>> {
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
        let (name, mut findings) = (Arc::from(format!("{}/{table}", self.name)), BTreeSet::new());
        let inexact = |findings: &BTreeSet<(Finding, usize)>| {
            BTreeSet::from_iter(
                findings.iter().filter(|it| it.0 == Finding::Inexact).map(|it| it.1),
            )
        };
        let mut converted = self.convert(&name, table, &BTreeSet::new(), &mut findings)?;
        if !inexact(&findings).is_empty() {
            converted = self.convert(&name, table, &inexact(&findings), &mut findings)?;
        }
        for (finding, column) in findings {
            let what = match finding {
                Finding::Inexact => "is kept as text, since a double cannot hold all its numbers",
                Finding::Infinite => "has infinities, which are kept as text",
                Finding::Bytes => "has bytes, which are kept as text in hex",
            };
            converted
                .notes
                .push(format!("{name}: {} {what}", quoted(&converted.columns[column])).into());
        }
        let key =
            self.texts("SELECT name FROM pragma_table_info(?1) WHERE pk ORDER BY pk", table)?;
        let key = (!key.is_empty()).then_some(Key::Columns(key));
        Ok(Input { key, ..Input::of(&name, Some(table), Some(Format::Ndjson), converted)? })
    }

    /// The integers of the columns that are `as_text` become text.
    fn convert(
        &self,
        name: &Arc<str>,
        table: &str,
        as_text: &BTreeSet<usize>,
        findings: &mut BTreeSet<(Finding, usize)>,
    ) -> Result<Converted> {
        let query = format!("SELECT * FROM \"{}\"", table.replace('"', "\"\""));
        let mut statement = self.connection.prepare(&query).map_err(damaged(name))?;
        let columns = Vec::from_iter(statement.column_names().map(String::from));
        let (mut spool, mut rows) =
            (Spool::new(name, self.stored, self.options)?, statement.raw_query());
        let (mut line, mut number) = (String::new(), 0);
        while let Some(row) = rows.next().map_err(damaged(name))? {
            number += 1;
            line.clear();
            for (at, column) in columns.iter().enumerate() {
                let value = row.get_ref(at).map_err(damaged(name))?;
                if value == ValueRef::Null {
                    continue;
                }
                line.push(if line.is_empty() { '{' } else { ',' });
                write_string(&mut line, column);
                line.push(':');
                let finding = write_value(value, as_text.contains(&at), &mut line);
                let finding = finding
                    .map_err(|fault| fault.in_column(column).at(Place::new(name, number)))?;
                findings.extend(finding.map(|finding| (finding, at)));
            }
            line.push_str(if line.is_empty() { "{}\n" } else { "}\n" });
            spool.write(line.as_bytes())?;
        }
        Ok(Converted { columns, ..Converted::of(spool.finish()?) })
    }
}

fn write_value(
    value: ValueRef<'_>,
    is_text: bool,
    out: &mut String,
) -> Result<Option<Finding>, Fault> {
    let (text, finding) = match value {
        ValueRef::Integer(number) if is_text || number.unsigned_abs() > MAX_SAFE_INTEGER => {
            (number.to_string(), Finding::Inexact)
        }
        ValueRef::Real(number) if !number.is_finite() => (number.to_string(), Finding::Infinite),
        ValueRef::Blob(bytes) => (const_hex::encode(bytes), Finding::Bytes),
        plain => {
            match plain {
                ValueRef::Integer(number) => *out += &number.to_string(),
                // With an exponent, a large number is not taken for an integer that has lost digits.
                ValueRef::Real(number) => *out += &format!("{number:e}"),
                _ => write_string(
                    out,
                    plain.as_str().map_err(|_| Fault::new("encoding", "this is not UTF-8 text"))?,
                ),
            }
            return Ok(None);
        }
    };
    write_string(out, &text);
    Ok(Some(finding))
}
