//! Gives SQLite the rows that it asks a table for.

use std::ops::{Bound, Range};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use attestory_repo::Result;

use super::index::Index;
use super::plan::{LEAF_ROWS, Plan, Term, Test};
use super::shared::Shared;
use crate::row::{Row, Value};
use crate::tables::{Rows, Sightings, Source, Table};

/// A table is read by key until that has cost as much as one scan, and this many leaves more.
const SPARE_LEAVES: u64 = 8;
const ROWS_BETWEEN_CHECKS: u64 = 4096;

/// One way in which a statement reads a table, which it can do any number of times.
pub(super) struct Access {
    number: usize,
    pub(super) table: Arc<Table>,
    pub(super) plan: Plan,
    /// What its readings have cost so far, in rows.
    spent: AtomicU64,
    index: OnceLock<Index>,
}

impl Access {
    pub(super) fn new(number: usize, table: &Arc<Table>, plan: Plan) -> Self {
        Self {
            number,
            table: table.clone(),
            plan,
            spent: AtomicU64::new(0),
            index: OnceLock::new(),
        }
    }

    fn build_index(&self, given: &[(Term, Value<'_>)], shared: &Shared) -> Result<Index> {
        let literals = Vec::from_iter(given.iter().copied().filter(|(term, _)| term.is_literal));
        let mut rows = self.table.rows(&self.plan.used, Plan::ids(&self.table, &literals))?;
        let keys = self.plan.terms.iter().filter(|term| term.is_equality());
        let keys =
            Vec::from_iter(keys.filter_map(|term| self.plan.used.binary_search(&term.column).ok()));
        let (mut index, mut seen, mut count) =
            (Index::new(shared.spare_memory()), Sightings::default(), 0);
        while rows.advance(&mut seen)? {
            index.push(
                keys.iter().map(|&at| rows.get(at)),
                (0..self.plan.used.len()).map(|at| rows.get(at)),
            )?;
            count += 1;
            if count % ROWS_BETWEEN_CHECKS == 0 {
                shared.check_limits(index.memory())?;
            }
        }
        shared.note(&self.table, seen);
        shared.take_memory(index.memory());
        Ok(index.finish())
    }
}

#[derive(Default)]
pub(super) struct Reader {
    access: Option<Arc<Access>>,
    /// For each of the table's columns, its position among those that are used.
    positions: Vec<usize>,
    state: State,
    /// The current row, if it is from the index.
    row: Row,
    seen: Sightings,
}

#[derive(Default)]
enum State {
    #[default]
    Done,
    /// With how many rows it has given.
    Scanning(Rows, u64),
    /// The entries after the current one.
    Indexed(Range<usize>),
}

impl Reader {
    /// The first reading scans. So do later ones by key, while they are few. Any others use an index.
    pub(super) fn start(
        &mut self,
        number: usize,
        values: &[Value<'_>],
        shared: &Shared,
    ) -> Result<()> {
        self.stop();
        let access = match self.access.take().filter(|it| it.number == number) {
            Some(access) => access,
            None => {
                let access = shared.access(number)?;
                let position = |at| access.plan.used.binary_search(&at).unwrap_or(usize::MAX);
                self.positions = (0..access.table.columns.len()).map(position).collect();
                access
            }
        };
        let access = &**self.access.insert(access);
        let Access { table, plan, spent, index, .. } = access;
        let given = || plan.terms.iter().copied().zip(values.iter().copied());
        if given().any(|(term, value)| term.test == Test::Equals && value == Value::Null) {
            return Ok(());
        }
        if index.get().is_none() {
            let given = Vec::from_iter(given());
            let (ids, before) =
                (Plan::ids(table, &given), spent.fetch_add(LEAF_ROWS, Ordering::Relaxed));
            let is_by_key = matches!(table.source, Source::Records(_))
                && ids.0 != Bound::Unbounded
                && given.iter().any(|(term, _)| {
                    term.is_equality()
                        && (table.is_id(term.column) || table.key().contains(&term.column))
                });
            if before == 0 || is_by_key && before < table.count + SPARE_LEAVES * LEAF_ROWS {
                self.state = State::Scanning(table.rows(&plan.used, ids)?, 0);
                return self.advance(shared);
            }
            let built = access.build_index(&given, shared)?;
            index.get_or_init(|| built);
        }
        let key = given().filter(|(term, _)| term.is_equality()).map(|(_, value)| value);
        self.state = index.get().map_or(State::Done, |index| State::Indexed(index.find(key)));
        self.advance(shared)
    }

    #[inline]
    pub(super) fn advance(&mut self, shared: &Shared) -> Result<()> {
        let Some(access) = &self.access else { return Ok(()) };
        let has_row = match &mut self.state {
            State::Scanning(rows, count) => {
                let before = self.seen;
                let has_row = rows.advance(&mut self.seen)?;
                if self.seen != before {
                    shared.note(&access.table, self.seen);
                }
                *count += 1;
                has_row
            }
            State::Indexed(entries) => {
                let next = entries.next().zip(access.index.get());
                next.map(|(entry, index)| index.read(entry, &mut self.row)).transpose()?.is_some()
            }
            State::Done => false,
        };
        if !has_row {
            self.stop();
        }
        Ok(())
    }

    fn stop(&mut self) {
        if let (State::Scanning(_, count), Some(access)) =
            (std::mem::take(&mut self.state), &self.access)
        {
            access.spent.fetch_add(count, Ordering::Relaxed);
        }
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.state, State::Done)
    }

    #[inline]
    pub(super) fn get(&self, column: usize) -> Value<'_> {
        let position = self.positions.get(column).copied().unwrap_or(usize::MAX);
        match &self.state {
            State::Scanning(rows, _) => rows.get(position),
            _ => self.row.get(position),
        }
    }
}
