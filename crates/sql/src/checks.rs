//! Evaluates the checks that a release must pass.

use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use attestory_formats::{Key, write_data_line};
use attestory_repo::{
    Candidate, Check, CheckRunner, Error, Offence, Record, RecordChange, Result, Revision, Version,
};
use serde_json::json;

use crate::engine::{Limits, limit_heap, past_limit};
use crate::names::quoted;
use crate::row::{Results, Row};
use crate::script::read;
use crate::tables::Catalog;

const ROWS_SHOWN: usize = 10;
const MAX_QUERY_BYTES: usize = 64 << 10;
/// SQLite may take this much for a check's query, and its indexes as much again.
const MEMORY_BYTES: usize = 200 << 20;

/// SQLite's limit on memory is for the whole process, so one check's query runs at a time.
static HEAP: Mutex<()> = Mutex::new(());

/// Give it to [`Repo::with_check_runner`](attestory_repo::Repo::with_check_runner).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checks {
    /// How long a check's own query may run. The default is a minute.
    pub time_limit: Duration,
}

impl Default for Checks {
    fn default() -> Self {
        Self { time_limit: Duration::from_secs(60) }
    }
}

impl CheckRunner for Checks {
    fn run(&self, check: &Check, candidate: &Candidate) -> Result<Option<Offence>> {
        let catalog = Catalog::new(&candidate.view, &candidate.revision)
            .with_alias("HEAD", &candidate.revision);
        match check {
            Check::Sql(query) => {
                self.query(catalog.with_alias("latest", &last_or_first(candidate)?), query)
            }
            Check::MaxRemoved { basis_points, slug } => {
                each_released_type(candidate, slug, |old, new, slug| {
                    removed(old, new, slug, *basis_points)
                })
            }
            Check::KeepColumns { slug } => each_released_type(candidate, slug, dropped_columns),
            Check::References { child, column, parent } => {
                references(catalog, child, column, parent)
            }
            _ => Err(Error::Unsupported("this kind of check")),
        }
    }
}

/// Before the first release, `latest` is the empty commit that starts the history.
fn last_or_first(Candidate { view, revision, last, .. }: &Candidate) -> Result<Revision> {
    let first = || {
        let first = view.commits([revision.commit.id]).last().transpose()?;
        view.revision(first.map_or(revision.commit.id, |it| it.id))
    };
    last.clone().map_or_else(first, Ok)
}

impl Checks {
    /// One of SQLite's functions can take hours on long values, and cannot be interrupted. So the
    /// query has a thread of its own, which is left to end by itself if it is late.
    fn query(&self, catalog: Catalog, query: &str) -> Result<Option<Offence>> {
        if query.len() > MAX_QUERY_BYTES {
            let problem = format!("a check's query is at most {} KiB", MAX_QUERY_BYTES >> 10);
            return Err(Error::Query { problem, hint: None });
        }
        let _turn = HEAP.lock().unwrap_or_else(PoisonError::into_inner);
        let time_limit = self.time_limit.min(Duration::from_secs(u32::MAX.into()));
        let limits = Limits { deadline: Instant::now() + time_limit, memory_bytes: MEMORY_BYTES };
        let (query, (sender, receiver)) = (query.to_owned(), mpsc::channel());
        let before = limit_heap([MEMORY_BYTES as i64; 2]);
        let started = std::thread::Builder::new().stack_size(16 << 20).spawn(move || {
            let mut found = Found::new(|_| Ok(true));
            let outcome = read(catalog, Some(limits), &query, &mut found).and_then(|_| {
                found
                    .has_started
                    .then_some(())
                    .ok_or(Error::Query { problem: "it has no query".into(), hint: None })
            });
            sender.send(outcome.map(|()| found.offence(|rows| format!("its query gives {rows}"))))
        });
        let outcome = started.map(|_| receiver.recv_timeout(self.time_limit));
        limit_heap(before);
        let outcome = outcome.map_err(|source| Error::Io { name: "a thread".into(), source })?;
        outcome.unwrap_or_else(|error| match error {
            mpsc::RecvTimeoutError::Timeout => Err(past_limit("time")),
            lost => Err(attestory_store::storage::Error::Panicked(lost.to_string()).into()),
        })
    }
}

/// Counts the rows of a result that offend, and keeps the first few.
struct Found<F> {
    offends: F,
    has_started: bool,
    names: Vec<String>,
    count: u64,
    rows: Vec<String>,
}

impl<F: FnMut(&Row) -> Result<bool>> Found<F> {
    fn new(offends: F) -> Self {
        Self { offends, has_started: false, names: Vec::new(), count: 0, rows: Vec::new() }
    }

    fn offence(self, problem: impl FnOnce(String) -> String) -> Option<Offence> {
        let rows = format!("{} row{}", self.count, if self.count == 1 { "" } else { "s" });
        (self.count > 0).then(|| Offence { problem: problem(rows), rows: self.rows })
    }
}

impl<F: FnMut(&Row) -> Result<bool>> Results for Found<F> {
    fn start(&mut self, columns: &[String]) -> Result<()> {
        (self.has_started, self.names) = (true, columns.into());
        Ok(())
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        let offends = (self.offends)(row)?;
        self.count += u64::from(offends);
        if offends && self.rows.len() < ROWS_SHOWN {
            let mut line = String::new();
            row.write_json(&self.names, &mut line);
            self.rows.push(line);
        }
        Ok(())
    }
}

/// Judges each type of the last release, or the one that is named, and joins the offences.
fn each_released_type(
    Candidate { revision, last, .. }: &Candidate,
    only: &Option<String>,
    judge: impl Fn(&Version, &Version, &str) -> Result<Option<Offence>>,
) -> Result<Option<Offence>> {
    let (new, old) = (&revision.version, last.as_ref().map(|it| &it.version));
    if let Some(slug) =
        only.as_ref().filter(|slug| old.is_none_or(|old| old.find_type(slug).is_none()))
    {
        new.type_info(slug)?;
    }
    let Some(old) = old else { return Ok(None) };
    let mut offences = Vec::new();
    for change in old.diff(new).types().into_iter().filter(|it| it.old.is_some()) {
        if only.as_ref().is_none_or(|only| *only == change.slug) {
            offences.extend(judge(old, new, &change.slug)?);
        }
    }
    Ok(offences.into_iter().reduce(|a, b| Offence {
        problem: format!("{}, and {}", a.problem, b.problem),
        rows: [a.rows, b.rows].concat(),
    }))
}

fn removed(old: &Version, new: &Version, slug: &str, basis_points: u16) -> Result<Option<Offence>> {
    let diff = old.diff(new);
    let before = old.type_info(slug)?.count();
    let is_allowed = |removed: u64| removed * 10_000 <= before * u64::from(basis_points);
    if is_allowed(diff.stat(slug)?.removed) {
        return Ok(None);
    }
    let (mut removed, mut rows) = (0, Vec::new());
    for change in diff.records(slug, None)? {
        // A record that has been withheld was lost already.
        let RecordChange { id, old: Some(Record { data: Some(data), .. }), new: None, .. } =
            change?
        else {
            continue;
        };
        removed += 1;
        if rows.len() < ROWS_SHOWN {
            let mut line = String::new();
            write_data_line(
                &mut line,
                if data.starts_with('{') { &data } else { "{}" },
                &[("_id", json!(id))],
            );
            rows.push(line.trim_end().into());
        }
    }
    let (share, limit) = (100.0 * removed as f64 / before as f64, f64::from(basis_points) / 100.0);
    let problem = format!(
        "{slug} has lost {removed} of its {before} records, which is {share:.2}% and over {limit}%"
    );
    Ok((!is_allowed(removed)).then_some(Offence { problem, rows }))
}

/// A schema that was set goes on listing a column that no record has, so there the records tell.
fn dropped_columns(old: &Version, new: &Version, slug: &str) -> Result<Option<Offence>> {
    let columns = |version: &Version| -> Result<_> {
        let Some(info) = version.find_type(slug) else { return Ok(Default::default()) };
        let description = version.description(&info.slug)?;
        Ok(if description.inferred { description.shape } else { version.shape(slug)? })
    };
    let (before, now) = (columns(old)?, columns(new)?);
    let gone = Vec::from_iter(before.columns().filter(|name| !now.has(name)));
    let rows =
        gone.iter().take(ROWS_SHOWN).map(|name| json!({"type": slug, "column": name}).to_string());
    let problem = format!("{slug} has lost {} of the last release's columns", gone.len());
    Ok((!gone.is_empty()).then(|| Offence { problem, rows: rows.collect() }))
}

fn references(
    catalog: Catalog,
    child: &str,
    column: &str,
    parent: &str,
) -> Result<Option<Offence>> {
    let (children, parents, version) =
        (catalog.of_type(child)?, catalog.of_type(parent)?, catalog.version().clone());
    if parents.description.key == Key::Keyless || parents.description.key.columns().len() > 1 {
        let problem =
            format!("the key of {parent} is not one column, so one value cannot name its records");
        return Err(Error::Query { problem, hint: Some("check it with a query".into()) });
    }
    let found = children.columns.iter().find(|it| it.member() == Some(column));
    let value = quoted(found.map_or(column, |it| &it.sql_name));
    let sql = format!(
        "SELECT _id, {value} FROM {} WHERE CAST({value} AS TEXT) NOT IN (SELECT _id FROM {}) AND {value} != ''",
        quoted(&children.name),
        quoted(&parents.name)
    );
    // An erasure breaks no reference, or it would hold up every later release.
    let mut found = Found::new(|row| Ok(!version.was_withheld(parent, &row.get(1).to_string())?));
    read(catalog, None, &sql, &mut found)?;
    Ok(found.offence(|rows| format!("in {rows} of {child}, {column} names no record of {parent}")))
}
