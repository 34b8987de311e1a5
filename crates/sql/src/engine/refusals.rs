//! Turns SQLite's errors into the library's.
//!
//! SQLite has one code for every mistake in a statement, and names an unknown table or column only
//! in its message. So this module reads that text. SQLite is compiled in,
//! and the tests have a statement for each phrase.

use std::collections::HashSet;

use attestory_repo::Error;
use rusqlite::ErrorCode;

use super::shared::{Shared, past_limit};
use crate::names::suggestion;
use crate::tables::MORE_COLUMNS;

/// Words in SQLite's messages, and what to try then.
const HINTS: [(&str, &str); 3] = [
    ("near \"@", "put a table's name in double quotes if it has an @"),
    ("may not be altered", "columns are renamed and dropped outside SQL, and added by an import"),
    ("UPSERT", "write INSERT OR REPLACE, or INSERT OR IGNORE"),
];

/// A name that SQLite does not know.
pub(super) enum Unknown<'a> {
    Table(&'a str),
    Column(&'a str),
}

impl<'a> Unknown<'a> {
    pub(super) fn of(error: &'a rusqlite::Error) -> Option<Self> {
        let message = message(error)?;
        let column = message
            .strip_prefix("no such column: ")
            .or(message.split_once(" has no column named ").map(|it| it.1));
        let column = column.map(|name| {
            name.split_once("\" - should this be").map_or(name, |it| it.0.trim_start_matches('"'))
        });
        message.strip_prefix("no such table: ").map(Self::Table).or(column.map(Self::Column))
    }
}

fn message(error: &rusqlite::Error) -> Option<&str> {
    match error {
        rusqlite::Error::SqliteFailure(_, message) => message.as_deref(),
        rusqlite::Error::SqlInputError { msg, .. } => Some(msg),
        _ => None,
    }
}

pub(super) fn not_allowed() -> Error {
    Error::Query {
        problem: "only SELECT, INSERT, UPDATE and DELETE can be run, and only on the data set's own tables".into(),
        hint: Some("all the statements of one call make one commit, with no BEGIN or COMMIT".into()),
    }
}

pub(super) fn explain(shared: &Shared, error: rusqlite::Error) -> Error {
    let mut state = shared.state();
    if let Some(cause) = state.failure.take() {
        return cause;
    }
    let problem = message(&error).map_or_else(|| error.to_string(), String::from);
    match (Unknown::of(&error), error.sqlite_error_code()) {
        (Some(Unknown::Column(name)), _) => {
            let tables = state.tables.values();
            let names = tables.flat_map(|table| {
                table.columns.iter().map(|it| &it.sql_name).chain(&table.left_out)
            });
            let mut seen = HashSet::new();
            let known =
                Vec::from_iter(names.filter(|it| *it != MORE_COLUMNS && seen.insert(*it)).cloned());
            let hint = suggestion(name.split_once('.').map_or(name, |it| it.1), &known);
            let quotes =
                problem.contains("single-quotes").then_some("text goes in single quotes".into());
            let hint = quotes
                .into_iter()
                .chain(hint)
                .reduce(|a: String, b| format!("{a}; or if it is a name, {b}"));
            Error::Query { problem: format!("there is no column {name}"), hint }
        }
        (_, Some(ErrorCode::AuthorizationForStatementDenied)) => not_allowed(),
        (_, Some(ErrorCode::OutOfMemory | ErrorCode::TooBig)) if shared.limits.is_some() => {
            past_limit("memory")
        }
        (_, Some(ErrorCode::DiskFull | ErrorCode::CannotOpen | ErrorCode::SystemIoFailure)) => {
            crate::spool::scratch_error(std::io::Error::other(problem))
        }
        _ => {
            let hint =
                HINTS.iter().find(|(words, _)| problem.contains(words)).map(|it| it.1.into());
            Error::Query { problem, hint }
        }
    }
}
