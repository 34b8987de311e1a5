//! Hands over a statement's rows.

use std::collections::HashSet;

use attestory_formats::arrow::types::DataType;
use attestory_repo::Result;
use attestory_tree::json::{Cell, Parser, Rules};
use rusqlite::Statement;
use rusqlite::types::ValueRef;

use super::explain;
use super::origin::ColumnOf;
use super::shared::Shared;
use crate::names::numbered;
use crate::row::{Results, Row, Value};
use crate::statements::words;
use crate::tables::{Kind, Source, Types};

/// Runs a statement to its end. Says whether it has a result, which an edit does not.
pub(super) fn give(
    mut statement: Statement<'_>,
    shared: &Shared,
    results: &mut dyn Results,
) -> Result<bool> {
    let failed = |error| explain(shared, error);
    let names = names(&statement, shared);
    let flow = shared.state().statement.flow.clone();
    let source = |(at, column): (usize, rusqlite::Column<'_>)| {
        let declared = column.decl_type().and_then(|it| shared.declared_as(it));
        declared.or_else(|| flow.extremes.get(&at).cloned())
    };
    let sources = Vec::from_iter(statement.columns().enumerate().map(source));
    let types =
        Vec::from_iter(sources.iter().map(|it| it.as_ref().map(|it| it.column().types.clone())));
    // Only a compound query can put other values under a column's type.
    let may_be_compound = words(&shared.state().text)
        .any(|word| ["union", "intersect", "except", "values"].contains(&word));
    let is_stored = |ColumnOf(table, _): ColumnOf| {
        table.description.inferred && matches!(table.source, Source::Records(_))
    };
    let are_stored =
        Vec::from_iter(sources.into_iter().map(|it| !may_be_compound && it.is_some_and(is_stored)));
    let kinds = Vec::from_iter(types.iter().map(|it| it.as_ref().map(|it| it.kind)));
    let (mut rows, mut row, mut parser) =
        (statement.raw_query(), Row::default(), Parser::default());
    // A query that fails at once has then written nothing.
    let mut next = rows.next().map_err(failed)?;
    shared.check_failure()?;
    if names.is_empty() {
        return Ok(false);
    }
    let is_guarded = !results.takes_private();
    let check = || if is_guarded { shared.check_private_is_marked() } else { Ok(()) };
    check()?;
    results.start(&names)?;
    let own = |types: Types| {
        types.own.or((types.kind == Kind::Boolean)
            .then(|| attestory_formats::Kind::Plain(DataType::Boolean).into()))
    };
    results.declare(&Vec::from_iter(types.into_iter().map(|it| own(it?))));
    results.mark_stored(&are_stored);
    while let Some(values) = next {
        check()?;
        row.clear();
        for (position, kind) in kinds.iter().enumerate() {
            match values.get_ref(position).map_err(failed)? {
                ValueRef::Null => row.push(Value::Null),
                ValueRef::Integer(flag @ (0 | 1)) if *kind == Some(Kind::Boolean) => {
                    row.push(Value::Bool(flag == 1))
                }
                ValueRef::Integer(number) => row.push(Value::Integer(number)),
                ValueRef::Real(number) => row.push(Value::Real(number)),
                ValueRef::Blob(bytes) => {
                    let mut buffer = String::new();
                    let verbatim = str::from_utf8(bytes).ok().filter(|_| !flow.given.is_empty());
                    match verbatim.and_then(|it| Cell::take(it, &mut buffer)) {
                        Some((cell @ (Cell::Bool(_) | Cell::Text(_)), "")) => {
                            row.push(Kind::Mixed.value(cell))
                        }
                        _ => row.push(Value::Text(&const_hex::encode(bytes))),
                    }
                }
                ValueRef::Text(bytes) => {
                    let text = String::from_utf8_lossy(bytes);
                    // A UNION can put anything under a column's declared type.
                    let is_json = matches!(kind, Some(Kind::Nested | Kind::Mixed))
                        && text.starts_with(['[', '{'])
                        && !text.contains('\n')
                        && (are_stored[position] && *kind == Some(Kind::Nested)
                            || parser.parse(&text, Rules::Stored).is_ok());
                    row.push(if is_json { Value::Json(&text) } else { Value::Text(&text) });
                }
            }
        }
        results.row(&row)?;
        next = rows.next().map_err(failed)?;
        shared.check_failure()?;
    }
    results.finish().map(|()| true)
}

/// A column that SQL had to number gets its own name back, and one that is there twice is numbered.
fn names(statement: &Statement<'_>, shared: &Shared) -> Vec<String> {
    let (state, mut taken) = (shared.state(), HashSet::new());
    let columns = state.tables.values().flat_map(|table| &table.columns);
    let renamed = Vec::from_iter(columns.filter(|column| column.sql_name != column.name));
    let name = |name: &str| {
        let name = renamed.iter().find(|it| it.sql_name == name).map_or(name, |it| &it.name);
        if taken.insert(name.to_owned()) {
            name.to_owned()
        } else {
            numbered(name, 2, |it| taken.insert(it.into()))
        }
    };
    statement.column_names().map(name).collect()
}
