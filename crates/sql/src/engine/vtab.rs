//! Our tables as SQLite's virtual tables.

#![allow(unsafe_code, reason = "SQLite's interface for virtual tables is foreign")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use attestory_formats::Scale;
use fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    ConflictMode, Context, CreateVTab, Filters, IndexInfo, Inserts, Module, UpdateVTab, Updates,
    VTab, VTabConnection, VTabCursor, VTabKind, Values, sqlite3_vtab, sqlite3_vtab_cursor,
};
use rusqlite::{Connection, Result, ffi};

use super::edits::{Change, OnConflict};
use super::flow::Flow;
use super::plan::{HAS_LIST, Plan, UNKNOWN};
use super::reader::{MAX_LISTED, Reader};
use super::shared::Shared;
use super::updates;
use crate::row::{Row, Value};
use crate::tables::{Column, Kind, PRIVATE, Table};

const READABLE: Module<Virtual> = Module::eponymous_only_module().without_rowid();
const WRITABLE: Module<Virtual> = Module::update_module().without_rowid();

/// Lets queries name a table. It is looked at only once one does.
pub(super) fn register(connection: &Connection, shared: &Arc<Shared>, name: &str) -> Result<()> {
    let module = if shared.catalog.is_type(name) { &WRITABLE } else { &READABLE };
    connection.create_module(name, module, Some(AssertUnwindSafe(shared.clone())))
}

/// Limits what SQLite allocates in this process, and gives the limits that it had.
pub(crate) fn limit_heap([hard, soft]: [i64; 2]) -> [i64; 2] {
    // SAFETY: these take and give plain numbers, and can be called from any thread.
    unsafe {
        let old_soft = ffi::sqlite3_soft_heap_limit64(-1);
        let old_hard = ffi::sqlite3_hard_heap_limit64(hard);
        ffi::sqlite3_soft_heap_limit64(soft);
        [old_hard, old_soft]
    }
}

#[repr(C)]
struct Virtual {
    base: sqlite3_vtab,
    shared: Arc<Shared>,
    table: Arc<Table>,
    connection: *mut ffi::sqlite3,
}

// SAFETY: its pointers belong to its connection, which moves between threads only as a whole.
unsafe impl Send for Virtual {}

#[repr(C)]
struct Cursor<'a> {
    base: sqlite3_vtab_cursor,
    shared: &'a Shared,
    reader: Reader,
    /// How each column's values are handed over in the current statement.
    forms: Vec<Form>,
}

/// SQLite's values cannot say all that a cell can, so what it is given depends on what it does with that.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    /// The column is compared or computed with, so NaN is null, as in SQLite's own tables.
    WithoutNan,
    /// Numbers are given as text, like the column's longer ones.
    Digits,
    /// The column has several types, and only goes into a result. A value whose type SQLite would lose is a blob of JSON.
    Verbatim,
}

fn forms(table: &Table, flow: &Flow) -> Vec<Form> {
    let form = |(at, column): (usize, &Column)| {
        let place = || (table.name.clone(), at);
        match column.types.kind {
            Kind::Real if flow.computed.contains(&place()) => Form::WithoutNan,
            Kind::Scaled(Scale::Number) => Form::Digits,
            Kind::Mixed if flow.given.contains(&place()) && !flow.computed.contains(&place()) => {
                Form::Verbatim
            }
            _ => Form::Plain,
        }
    };
    table.columns.iter().enumerate().map(form).collect()
}

// SAFETY: it has C's layout, and starts with the `sqlite3_vtab`.
unsafe impl VTab for Virtual {
    type Aux = AssertUnwindSafe<Arc<Shared>>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        db: &mut VTabConnection,
        shared: Option<&Self::Aux>,
        name: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let shared = shared.ok_or(rusqlite::Error::InvalidQuery)?.0.clone();
        let table = shared.table(name).map_err(|error| shared.fail(error))?;
        // SAFETY: the connection outlives its tables, and is only asked how a conflict is to be handled.
        let connection = unsafe { db.handle() };
        let declaration = CString::new(shared.declare(&table))?;
        Ok((declaration.into(), Self { base: sqlite3_vtab::default(), shared, table, connection }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let plan = Plan::choose(&self.table, self.shared.state().plain_update.as_ref(), info)?;
        info.set_idx_num(self.shared.add_access(&self.table, plan) as c_int);
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        Ok(Cursor {
            base: sqlite3_vtab_cursor::default(),
            shared: &self.shared,
            reader: Reader::default(),
            forms: forms(&self.table, &self.shared.state().statement.flow),
        })
    }
}

impl CreateVTab for Virtual {
    const KIND: VTabKind = VTabKind::EponymousOnly;
}

/// There is none for a blob, or for text that is not UTF-8. No cell can be or equal either.
fn value_of(value: ValueRef<'_>) -> Option<Value<'_>> {
    Some(match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(bytes) => Value::Text(str::from_utf8(bytes).ok()?),
        ValueRef::Blob(_) => return None,
    })
}

impl Virtual {
    /// Takes a row of an update that changes only cells, and says whether the statement is one.
    fn update_cells(&self, arguments: &Values<'_>) -> attestory_repo::Result<bool> {
        let mut edits = self.shared.edits();
        if edits.updates.is_none() {
            edits.updates = updates::Updates::of(
                self.shared.catalog.view(),
                &self.table,
                &self.shared.state(),
            )?;
        }
        let (reads_text, Some(updates)) = (edits.reads_text, &mut edits.updates) else {
            return Ok(false);
        };
        // The row's old id and its new one come before its columns.
        let argument = |at: usize| arguments.iter().nth(at).unwrap_or(ValueRef::Null);
        let id = argument(0).as_str().unwrap_or("");
        updates.take(&self.table, id, |at| value_of(argument(2 + at)), reads_text).map(|()| true)
    }

    fn change(
        &self,
        old_id: ValueRef<'_>,
        arguments: Option<&Values<'_>>,
        mode: ConflictMode,
    ) -> Result<()> {
        // The row's old id and its new one come before its columns.
        let values = arguments.map(|it| Vec::from_iter(it.iter().skip(2).map(value_of)));
        let on_conflict = match mode {
            ConflictMode::Ignore => OnConflict::Ignore,
            ConflictMode::Replace => OnConflict::Replace,
            _ => OnConflict::Refuse,
        };
        let (may_copy_private, assigns_private, flow) = {
            let statement = &self.shared.state().statement;
            (
                statement.has_query && statement.private_type.is_some(),
                statement.assigned.contains(PRIVATE),
                statement.flow.clone(),
            )
        };
        let change = Change {
            old_id: old_id.as_str().ok(),
            values,
            on_conflict,
            may_copy_private,
            assigns_private,
            flow: &flow,
        };
        let outcome = self.shared.edits().take(&self.table, change);
        outcome.map_err(|error| self.shared.fail(error))
    }
}

impl UpdateVTab for Virtual {
    fn delete(&mut self, id: ValueRef<'_>) -> Result<()> {
        self.change(id, None, ConflictMode::Abort)
    }

    fn insert(&mut self, arguments: &Inserts<'_>) -> Result<i64> {
        // SAFETY: this is the connection that is running the statement.
        let mode = unsafe { arguments.on_conflict(self.connection) };
        self.change(ValueRef::Null, Some(arguments), mode).map(|()| 0)
    }

    fn update(&mut self, arguments: &Updates<'_>) -> Result<()> {
        if self.update_cells(arguments).map_err(|error| self.shared.fail(error))? {
            return Ok(());
        }
        // SAFETY: this is the connection that is running the statement.
        let mode = unsafe { arguments.on_conflict(self.connection) };
        self.change(arguments.iter().next().unwrap_or(ValueRef::Null), Some(arguments), mode)
    }
}

// SAFETY: it has C's layout, and starts with the `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, plan: c_int, mark: Option<&CStr>, arguments: &Filters<'_>) -> Result<()> {
        let mut values = Vec::from_iter(arguments.iter().map(|it| value_of(it).unwrap_or(UNKNOWN)));
        let mut list = None;
        if let Some(first) = values.first_mut().filter(|_| mark == Some(HAS_LIST)) {
            let (mut given, list) = (arguments.in_values(0)?, list.insert(Row::default()));
            while let Some(value) = given.next()?.filter(|_| list.values().len() <= MAX_LISTED) {
                list.push(value_of(value.into()).unwrap_or(UNKNOWN));
            }
            *first = UNKNOWN;
        }
        let started = self.reader.start(plan as usize, &values, list.as_ref(), self.shared);
        started.map_err(|error| self.shared.fail(error))
    }

    #[inline]
    fn next(&mut self) -> Result<()> {
        self.reader.advance(self.shared).map_err(|error| self.shared.fail(error))
    }

    #[inline]
    fn eof(&self) -> bool {
        self.reader.is_done()
    }

    #[inline]
    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let value = self.reader.get(column as usize);
        match (self.forms.get(column as usize), value) {
            (Some(Form::WithoutNan), Value::Text(_)) => context.set_result(ValueRef::Null),
            (Some(Form::Digits), Value::Integer(_) | Value::Real(_)) => {
                context.set_result(ValueRef::Text(value.to_string().as_bytes()))
            }
            (Some(Form::Verbatim), _)
                if matches!(value, Value::Bool(_))
                    || matches!(value, Value::Text(text) if text.starts_with(['[', '{'])) =>
            {
                let mut json = String::new();
                value.write_json(&mut json);
                context.set_result(ValueRef::Blob(json.as_bytes()))
            }
            _ => context.set_result(ValueRef::from(value)),
        }
    }

    fn rowid(&self) -> Result<i64> {
        Err(rusqlite::Error::InvalidQuery)
    }
}
