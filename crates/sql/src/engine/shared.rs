//! What an engine shares with the callbacks that SQLite makes into it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use attestory_repo::{Error, Result};

use super::edits::Edits;
use super::flow::Flow;
use super::origin::ColumnOf;
use super::plan::Plan;
use super::reader::Access;
use super::updates::PlainUpdate;
use crate::tables::{Catalog, PRIVATE, Sightings, Table};

/// The rows of a statement's indexes stay in memory up to this, in all.
const INDEXED_BYTES: usize = 64 << 20;

/// Plans are numbered from here, so that none is taken for one of SQLite's own tables, such as `json_each`.
const FIRST_PLAN: usize = 1 << 16;

/// The limits on a query that someone else may have written.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) deadline: Instant,
    /// The most that its indexes may take.
    pub(crate) memory_bytes: usize,
}

pub(super) struct Shared {
    pub(super) catalog: Catalog,
    pub(super) limits: Option<Limits>,
    state: Mutex<State>,
    edits: Mutex<Edits>,
}

#[derive(Default)]
pub(super) struct State {
    /// The tables that have been named, by their names in lower case.
    pub(super) tables: BTreeMap<String, Arc<Table>>,
    /// The types in which withheld records were left out.
    pub(super) withheld: BTreeSet<String>,
    /// The cause of the failure that SQLite is about to report.
    pub(super) failure: Option<Error>,
    pub(super) statement: Statement,
    /// It is settled before a statement is compiled to run, since its plan and its edits must agree on it.
    pub(super) plain_update: Option<PlainUpdate>,
    /// The text of the statement that is being examined, in lower case.
    pub(super) text: String,
    /// The columns that SQLite has been told of. The declared type of each ends with its position here.
    pub(super) declared: Vec<ColumnOf>,
}

/// What is known of the current statement.
#[derive(Default)]
pub(super) struct Statement {
    /// The tables and columns that it reads.
    pub(super) reads: BTreeSet<(String, String)>,
    /// The table that it changes.
    pub(super) writes: Option<String>,
    pub(super) inserts: bool,
    /// Whether it has a query in it. An update with none reads each row only to change that row.
    pub(super) has_query: bool,
    /// The columns that it assigns to, if it is an update.
    pub(super) assigned: BTreeSet<String>,
    /// A type of which it has read a private record.
    pub(super) private_type: Option<String>,
    pub(super) flow: Arc<Flow>,
    accesses: Vec<Arc<Access>>,
    memory_bytes: usize,
}

impl Shared {
    pub(super) fn new(catalog: Catalog, limits: Option<Limits>) -> Self {
        Self { catalog, limits, state: Mutex::default(), edits: Mutex::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn edits(&self) -> MutexGuard<'_, Edits> {
        self.edits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps an error whole, since SQLite would pass on only its message.
    pub(super) fn fail(&self, error: Error) -> rusqlite::Error {
        let message = error.to_string().replace('\0', "");
        self.state().failure.get_or_insert(error);
        rusqlite::Error::ModuleError(message)
    }

    pub(super) fn has_table(&self, name: &str) -> bool {
        self.state().tables.contains_key(&name.to_ascii_lowercase())
    }

    pub(super) fn table(&self, name: &str) -> Result<Arc<Table>> {
        let known = self.state().tables.get(&name.to_ascii_lowercase()).cloned();
        known.map_or_else(|| self.load(name, false), Ok)
    }

    pub(super) fn load(&self, name: &str, surveys: bool) -> Result<Arc<Table>> {
        let table = self.catalog.table(name, surveys)?;
        let table = Arc::new(table.narrowed_for(&self.state().text)?);
        self.state().tables.insert(name.to_ascii_lowercase(), table.clone());
        Ok(table)
    }

    /// The statement that tells SQLite of a table.
    pub(super) fn declare(&self, table: &Arc<Table>) -> String {
        let declared = &mut self.state().declared;
        let declaration = table.declaration(declared.len());
        declared.extend((0..table.columns.len()).map(|at| ColumnOf(table.clone(), at)));
        declaration
    }

    /// The column that has been declared with this type.
    pub(super) fn declared_as(&self, declared_type: &str) -> Option<ColumnOf> {
        self.state()
            .declared
            .get(declared_type.rsplit_once(" _")?.1.trim().parse::<usize>().ok()?)
            .cloned()
    }

    /// Fails if a callback that cannot fail has noted a failure.
    pub(super) fn check_failure(&self) -> Result<()> {
        self.state().failure.take().map_or(Ok(()), Err)
    }

    /// Gives the number by which SQLite will name the plan.
    pub(super) fn add_access(&self, table: &Arc<Table>, plan: Plan) -> usize {
        let accesses = &mut self.state().statement.accesses;
        let number = FIRST_PLAN + accesses.len();
        accesses.push(Access::new(number, table, plan).into());
        number
    }

    pub(super) fn access(&self, number: usize) -> Result<Arc<Access>> {
        let access = self.state().statement.accesses.get(number.wrapping_sub(FIRST_PLAN)).cloned();
        access.ok_or_else(|| Error::Query {
            problem: "SQLite named a plan that it was not given".into(),
            hint: None,
        })
    }

    pub(super) fn note(&self, table: &Table, seen: Sightings) {
        let mut state = self.state();
        state.withheld.extend(seen.withheld.then(|| table.slug.clone()));
        if seen.private {
            state.statement.private_type.get_or_insert_with(|| table.slug.clone());
        }
    }

    /// An earlier version can have as public a record that is private now.
    pub(super) fn note_earlier_versions(&self) {
        let State { tables, statement, .. } = &mut *self.state();
        let earlier = tables.values().find(|table| {
            !self.catalog.is_type(&table.name)
                && statement.reads.iter().any(|(name, _)| *name == table.name)
                && self
                    .catalog
                    .version()
                    .find_type(&table.slug)
                    .is_some_and(|it| it.private.count > 0)
        });
        statement.private_type = earlier.map(|table| table.slug.clone());
    }

    /// Fails if the statement has read a private record, and does not ask which records are private.
    pub(super) fn check_private_is_marked(&self) -> Result<()> {
        let statement = &self.state().statement;
        let is_marked = || statement.reads.iter().any(|(_, column)| column == PRIVATE);
        match &statement.private_type {
            Some(slug) if !is_marked() => Err(Error::UnmarkedPrivate(slug.clone())),
            _ => Ok(()),
        }
    }

    pub(super) fn spare_memory(&self) -> usize {
        INDEXED_BYTES.saturating_sub(self.state().statement.memory_bytes)
    }

    pub(super) fn take_memory(&self, bytes: usize) {
        self.state().statement.memory_bytes += bytes;
    }

    /// `more_bytes` is the memory of an index that is being made.
    pub(super) fn check_limits(&self, more_bytes: usize) -> Result<()> {
        self.catalog.view().check_cancel()?;
        let Some(limits) = self.limits else { return Ok(()) };
        let what = if Instant::now() > limits.deadline {
            "time"
        } else if self.state().statement.memory_bytes + more_bytes > limits.memory_bytes {
            "memory"
        } else {
            return Ok(());
        };
        Err(past_limit(what))
    }
}

pub(crate) fn past_limit(what: &str) -> Error {
    Error::Query { problem: format!("it takes more {what} than a check may"), hint: None }
}
