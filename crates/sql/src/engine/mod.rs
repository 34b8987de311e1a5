//! Runs statements on one version, with SQLite.

mod edits;
mod flow;
mod index;
mod origin;
mod pending;
mod plan;
mod reader;
mod refusals;
mod results;
mod shared;
mod updates;
mod vtab;

use std::sync::{Arc, MutexGuard};

use attestory_formats::{Scale, is_exact_double};
use attestory_repo::{Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

pub(crate) use self::edits::Edits;
use self::flow::Flow;
use self::refusals::{Unknown, explain, not_allowed};
pub(crate) use self::shared::{Limits, past_limit};
use self::shared::{Shared, State};
use self::updates::PlainUpdate;
pub(crate) use self::vtab::limit_heap;
use crate::row::{Parameters, Results, Value};
use crate::statements::{names_its_columns, real_literals};
use crate::tables::{Catalog, MORE_COLUMNS, collation};

/// SQLite is asked whether to stop after each so many of its steps.
const STEPS_BETWEEN_CHECKS: i32 = 2000;
/// The longest value that a check can make. It is twice the largest record.
const CHECKED_VALUE_BYTES: i32 = 16 << 20;

pub(crate) struct Engine {
    connection: Connection,
    shared: Arc<Shared>,
}

/// What a statement does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// It inserts rows, and reads none.
    OnlyInserts,
    /// It inserts rows that it works out from tables.
    Derives,
    Writes,
}

impl Engine {
    pub(crate) fn new(catalog: Catalog, limits: Option<Limits>) -> Result<Self> {
        let shared = Arc::new(Shared::new(catalog, limits));
        let connection = connect(&shared).map_err(|error| explain(&shared, error))?;
        Ok(Self { connection, shared })
    }

    /// The edits that its statements have made.
    pub(crate) fn edits(&self) -> MutexGuard<'_, Edits> {
        self.shared.edits()
    }

    /// The types in which its statements have left out withheld records.
    pub(crate) fn withheld(&self) -> impl Iterator<Item = String> + use<> {
        self.shared.state().withheld.clone().into_iter()
    }

    /// The retractions of the releases that it has read.
    pub(crate) fn notices(&self) -> std::collections::BTreeSet<String> {
        self.shared.state().tables.values().flat_map(|table| table.notices.clone()).collect()
    }

    /// Finds the tables and columns that a statement names, and says what it does. Gives `None` if
    /// the text has no statement.
    pub(crate) fn examine(&self, sql: &str) -> Result<Option<Effect>> {
        self.shared.state().text = sql.to_ascii_lowercase();
        let narrowed = Vec::from_iter(
            self.shared.state().tables.extract_if(.., |_, table| !table.left_out.is_empty()),
        );
        for (_, table) in narrowed {
            vtab::register(&self.connection, &self.shared, &table.name)
                .map_err(|it| explain(&self.shared, it))?;
        }
        loop {
            let table = match self.prepare(sql) {
                Err(rusqlite::Error::Empty) => return Ok(None),
                Err(error) => match (Unknown::of(&error), self.table_to_survey(true)) {
                    (Some(Unknown::Table(name)), _) if !self.shared.has_table(name) => {
                        self.shared.load(name, false)?
                    }
                    (Some(Unknown::Column(_)), Some(name)) => self.shared.load(&name, true)?,
                    _ => return self.check_width().and(Err(explain(&self.shared, error))),
                },
                Ok(statement) => match self.table_to_survey(false) {
                    Some(name) => self.shared.load(&name, true)?,
                    None => return self.check_width().and(self.effect(&statement)).map(Some),
                },
            };
            vtab::register(&self.connection, &self.shared, &table.name)
                .map_err(|it| explain(&self.shared, it))?;
        }
    }

    fn prepare(&self, sql: &str) -> rusqlite::Result<Statement<'_>> {
        self.shared.state().statement = Default::default();
        self.connection.prepare(sql)
    }

    /// A table that may lack columns which the statement needs. That is any, if it names a column
    /// that is not there. Otherwise it is one that it inserts into, or reads all of, as `*` does.
    fn table_to_survey(&self, lacks_column: bool) -> Option<String> {
        let state = self.shared.state();
        let (statement, mut tables) = (&state.statement, state.tables.values());
        let found = tables.find(|table| {
            let is_read =
                |name: &String| statement.reads.contains(&(table.name.clone(), name.clone()));
            table.may_lack_columns
                && (lacks_column
                    || statement.inserts && statement.writes.as_ref() == Some(&table.name)
                    || table.columns.iter().all(|it| it.is_hidden || is_read(&it.sql_name)))
        });
        found.map(|table| table.name.clone())
    }

    /// Refuses a statement that needs all the columns of a table which has more than SQLite takes.
    fn check_width(&self) -> Result<()> {
        let State { statement: seen, tables, text, .. } = &*self.shared.state();
        let needs_all = |name: &String| {
            seen.reads.contains(&(name.clone(), MORE_COLUMNS.into()))
                || seen.inserts && seen.writes.as_ref() == Some(name) && !names_its_columns(text)
        };
        let too_wide =
            tables.values().find(|table| !table.left_out.is_empty() && needs_all(&table.name));
        too_wide.map_or(Ok(()), |table| Err(table.too_wide()))
    }

    fn effect(&self, statement: &Statement<'_>) -> Result<Effect> {
        let seen = &self.shared.state().statement;
        Ok(match seen.writes {
            None if statement.readonly() => Effect::Reads,
            None => return Err(not_allowed()),
            Some(_) if seen.inserts && seen.reads.is_empty() => Effect::OnlyInserts,
            Some(_) if seen.inserts => Effect::Derives,
            Some(_) => Effect::Writes,
        })
    }

    /// Runs a statement that has been examined. Says whether it gave a result.
    pub(crate) fn run(
        &self,
        sql: &str,
        parameters: &Parameters,
        results: &mut dyn Results,
    ) -> Result<bool> {
        let plain_update = PlainUpdate::of(&self.shared.state());
        self.shared.state().plain_update = plain_update;
        let has_reads = !self.shared.state().statement.reads.is_empty();
        let flow = has_reads
            .then(|| flow::follow(&self.connection, &self.shared, sql, parameters))
            .transpose()?;
        let (flow, failed) = (flow.unwrap_or_default(), |error| explain(&self.shared, error));
        let mut statement = self.prepare(sql).map_err(failed)?;
        check_literals(sql, &flow, !statement.readonly())?;
        for position in 1..=statement.parameter_count() {
            let value = parameters.get(&statement, position).ok_or_else(|| {
                let name =
                    statement.parameter_name(position).map_or(format!("?{position}"), String::from);
                Error::Query { problem: format!("the parameter {name} has no value"), hint: None }
            })?;
            // SQLite would take any text for greater than any number.
            let value = match value {
                Value::Text(text) if flow.parameters_among_numbers.contains(&position) => {
                    text.parse().map_or(value, Value::Real)
                }
                _ => value,
            };
            statement.raw_bind_parameter(position, ValueRef::from(value)).map_err(failed)?;
        }
        self.shared.state().statement.flow = flow.into();
        self.shared.note_earlier_versions();
        results::give(statement, &self.shared, results)
    }
}

/// Refuses a number that SQLite would round, where it is stored or compared with exact ones.
fn check_literals(sql: &str, flow: &Flow, is_edit: bool) -> Result<()> {
    let digits = |text: &str| {
        text.split(['e', 'E']).next().unwrap_or(text).replace('.', "").trim_matches('0').len()
    };
    let is_rounded = |text: &&str| {
        is_edit && !is_exact_double(text) || flow.compares_long_numbers && digits(text) > 15
    };
    let literals =
        if is_edit || flow.compares_long_numbers { real_literals(sql) } else { Vec::new() };
    literals.into_iter().find(is_rounded).map_or(Ok(()), |text| {
        let problem = format!("SQLite would round {text:.80} to a double");
        Err(Error::Query { problem, hint: Some("put it in single quotes".into()) })
    })
}

fn connect(shared: &Arc<Shared>) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    // Otherwise a misspelt name in double quotes would be taken for text.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    if shared.limits.is_some() {
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, CHECKED_VALUE_BYTES)?;
    }
    connection.execute_batch("PRAGMA temp_store = FILE")?;
    for name in shared.catalog.names() {
        vtab::register(&connection, shared, &name)?;
    }
    for scale in Scale::ALL {
        let shared = shared.clone();
        // A collation cannot fail, so the failure is noted, and stops the statement before its next row.
        connection.create_collation(collation(scale).as_str(), move |left, right| {
            scale.compare(left, right).unwrap_or_else(|text| {
                let problem =
                    format!("{text:.80?} is compared with a {0}, and is not a {0}", scale.noun());
                shared.fail(Error::Query {
                    problem,
                    hint: Some(
                        "write a time as 2026-03-14 09:30:00, and a duration as PT90S".into(),
                    )
                    .filter(|_| scale != Scale::Number),
                });
                left.cmp(right)
            })
        })?;
    }
    let [watched, guarded] = [shared.clone(), shared.clone()];
    let must_stop = move || watched.check_limits(0).map_err(|error| watched.fail(error)).is_err();
    connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(must_stop))?;
    connection
        .authorizer(Some(move |context: AuthContext<'_>| authorize(&guarded, context.action)))?;
    Ok(connection)
}

/// Nothing but the data set can be read or changed, since a check's query can come from anyone.
fn authorize(shared: &Shared, action: AuthAction<'_>) -> Authorization {
    let statement = &mut shared.state().statement;
    match action {
        AuthAction::Select | AuthAction::Recursive => statement.has_query = true,
        AuthAction::Function { function_name }
            if !["load_extension", "fts3_tokenizer"].contains(&function_name) => {}
        AuthAction::Pragma { pragma_name: "table_info" | "table_xinfo", .. } => {}
        // A table is declared, with no name, when a statement first uses it. That reads no row.
        AuthAction::Read { table_name: "", .. } => {}
        AuthAction::Read { table_name, column_name } => {
            statement.reads.insert((table_name.into(), column_name.into()));
        }
        AuthAction::Insert { table_name }
        | AuthAction::Update { table_name, .. }
        | AuthAction::Delete { table_name }
            if shared.catalog.is_type(table_name) =>
        {
            statement.writes = Some(table_name.into());
            statement.inserts = matches!(action, AuthAction::Insert { .. });
            if let AuthAction::Update { column_name, .. } = action {
                statement.assigned.insert(column_name.into());
            }
        }
        _ => return Authorization::Deny,
    }
    Authorization::Allow
}
